-- Everything here is private to the store's owner, and never projected into a graph.

-- How far each transcript file has been read.
CREATE TABLE transcripts (
    -- A hash of the path.
    key TEXT PRIMARY KEY,
    -- Size, time and settings of the last reading; a file with the same stamp is not opened.
    stamp TEXT NOT NULL,
    -- JSON: where to go on, and what the reader knew there. It holds none of the conversation's text.
    bookmark TEXT NOT NULL
) WITHOUT ROWID;

-- The project that conversations held in a folder belong to, kept for when the folder is gone.
CREATE TABLE workplaces (
    folder TEXT PRIMARY KEY,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    -- Its repository's git folder and web address, where known; otherwise ''.
    git_folder TEXT NOT NULL,
    url TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE conversations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    agent TEXT NOT NULL,
    -- The agent's own id for it.
    key TEXT NOT NULL,
    -- The working folder, on whichever machine it was held; or ''.
    folder TEXT NOT NULL,
    -- Whether its prompts were written by an agent for a subagent, and so are not the person's words.
    delegated INTEGER NOT NULL,
    UNIQUE (project_id, agent, key)
);

-- A prompt and all that answered it. The last one of a conversation can grow.
CREATE TABLE exchanges (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    conversation_id INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    at INTEGER NOT NULL,
    branch TEXT NOT NULL,
    prompt TEXT NOT NULL,
    -- The agent's messages, with a blank line between them.
    reply TEXT NOT NULL,
    -- JSON: [[role, speaker, message id, length], ...], which divides the prompt and the reply into messages.
    parts TEXT NOT NULL,
    -- JSON: [name, ...]
    tools TEXT NOT NULL,
    -- The key of its latest message.
    tip INTEGER NOT NULL
);
CREATE INDEX exchanges_by_conversation ON exchanges (conversation_id);
CREATE INDEX exchanges_by_time ON exchanges (project_id, at);

CREATE TABLE exchange_files (
    exchange_id INTEGER NOT NULL REFERENCES exchanges ON DELETE CASCADE,
    -- Relative to the conversation's folder where it lies inside it; otherwise as the agent wrote it.
    path TEXT NOT NULL,
    -- The last part of the path, for matching by suffix.
    name TEXT NOT NULL,
    edited INTEGER NOT NULL,
    PRIMARY KEY (exchange_id, path)
) WITHOUT ROWID;
CREATE INDEX exchange_files_by_name ON exchange_files (name);

-- A hash of each message that was read, so that none is stored twice. One with no exchange was forgotten.
CREATE TABLE messages (
    key INTEGER PRIMARY KEY,
    exchange_id INTEGER REFERENCES exchanges ON DELETE SET NULL
);
CREATE INDEX messages_by_exchange ON messages (exchange_id);

CREATE TABLE memories (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    type TEXT NOT NULL CHECK (type IN ('fact', 'decision', 'preference', 'pattern', 'solution', 'convention')),
    text TEXT NOT NULL,
    -- From 0 to 1.
    importance REAL NOT NULL DEFAULT 0.5,
    origin TEXT NOT NULL CHECK (origin IN ('person', 'rules', 'model')),
    status TEXT NOT NULL DEFAULT 'active' CHECK (status IN ('active', 'superseded', 'archived')),
    superseded_by INTEGER REFERENCES memories ON DELETE SET NULL,
    pinned INTEGER NOT NULL DEFAULT 0,
    -- When it was first said, and when last.
    at INTEGER NOT NULL,
    confirmed_at INTEGER NOT NULL,
    confirmations INTEGER NOT NULL DEFAULT 0,
    -- When recall last returned it, and how often it has.
    used_at INTEGER,
    uses INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX memories_by_project ON memories (project_id, status);
CREATE INDEX memories_by_successor ON memories (superseded_by);

CREATE TABLE memory_sources (
    memory_id INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    exchange_id INTEGER NOT NULL REFERENCES exchanges ON DELETE CASCADE,
    -- Verbatim, from the exchange.
    quote TEXT NOT NULL,
    PRIMARY KEY (memory_id, exchange_id)
) WITHOUT ROWID;
CREATE INDEX memory_sources_by_exchange ON memory_sources (exchange_id);

-- Hashes of forgotten memories and their quotes, so that they are not extracted again.
CREATE TABLE forgotten (
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    digest INTEGER NOT NULL,
    PRIMARY KEY (project_id, digest)
) WITHOUT ROWID;

-- The one search index. Each searchable item is one or more chunks.
CREATE TABLE chunks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    kind TEXT NOT NULL CHECK (kind IN ('exchange', 'memory', 'entity', 'decision')),
    -- The item's public id, such as e12 or m3.
    item TEXT NOT NULL,
    position INTEGER NOT NULL,
    at INTEGER NOT NULL,
    -- JSON: [id, ...]
    message_ids TEXT NOT NULL,
    text TEXT NOT NULL,
    -- The stems it is found by, separated by spaces.
    terms TEXT NOT NULL,
    UNIQUE (item, project_id, position)
);
CREATE INDEX chunks_by_time ON chunks (project_id, kind, at);

CREATE VIRTUAL TABLE chunk_words USING fts5(terms, content = chunks, content_rowid = id, tokenize = ascii);

-- One signed byte a dimension. `meta` names the model under 'embedder'.
CREATE TABLE vectors (chunk_id INTEGER PRIMARY KEY REFERENCES chunks ON DELETE CASCADE, vector BLOB NOT NULL);
CREATE TABLE unembedded (chunk_id INTEGER PRIMARY KEY REFERENCES chunks ON DELETE CASCADE);

-- The signs of the vectors of 1,024 consecutive chunk ids: small enough to scan them all. NULL when out of date.
CREATE TABLE sketches (
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    kind TEXT NOT NULL,
    block INTEGER NOT NULL,
    chunk_ids BLOB,
    signs BLOB,
    UNIQUE (project_id, kind, block)
);
CREATE INDEX stale_sketches ON sketches (block) WHERE signs IS NULL;

CREATE TRIGGER chunk_added AFTER INSERT ON chunks BEGIN
    INSERT INTO chunk_words (rowid, terms) VALUES (new.id, new.terms);
    INSERT INTO unembedded VALUES (new.id);
END;

CREATE TRIGGER chunk_removed AFTER DELETE ON chunks BEGIN
    INSERT INTO chunk_words (chunk_words, rowid, terms) VALUES ('delete', old.id, old.terms);
    UPDATE sketches SET chunk_ids = NULL, signs = NULL
    WHERE project_id = old.project_id AND kind = old.kind AND block = old.id / 1024;
END;

CREATE TRIGGER vector_added AFTER INSERT ON vectors BEGIN
    DELETE FROM unembedded WHERE chunk_id = new.chunk_id;
    INSERT INTO sketches (project_id, kind, block) SELECT project_id, kind, id / 1024 FROM chunks WHERE id = new.chunk_id
    ON CONFLICT DO UPDATE SET chunk_ids = NULL, signs = NULL;
END;

CREATE TRIGGER exchange_removed AFTER DELETE ON exchanges BEGIN
    DELETE FROM chunks WHERE item = 'e' || old.id AND kind = 'exchange';
END;

CREATE TRIGGER memory_removed AFTER DELETE ON memories BEGIN
    DELETE FROM chunks WHERE item = 'm' || old.id AND kind = 'memory';
END;
