-- What dream makes of conversations. Like them it is private, and it goes when they are forgotten.

-- How far each exchange has been read.
CREATE TABLE extractions (
    exchange_id INTEGER PRIMARY KEY REFERENCES exchanges ON DELETE CASCADE,
    -- The exchange's tip when the rules read it, and when a language model did.
    rules_tip INTEGER NOT NULL,
    model_tip INTEGER,
    -- The length of the reply that the model has been through.
    model_read INTEGER NOT NULL DEFAULT 0
);

-- Extracted, and waiting to be consolidated.
CREATE TABLE candidates (
    id INTEGER PRIMARY KEY,
    exchange_id INTEGER NOT NULL REFERENCES exchanges ON DELETE CASCADE,
    origin TEXT NOT NULL,
    type TEXT NOT NULL,
    text TEXT NOT NULL,
    quote TEXT NOT NULL,
    importance REAL NOT NULL
);
CREATE INDEX candidates_by_exchange ON candidates (exchange_id);

-- Hashes of what a memory is about, which find the few that a new one is compared with.
CREATE TABLE memory_keys (
    memory_id INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    key INTEGER NOT NULL,
    PRIMARY KEY (memory_id, key)
) WITHOUT ROWID;
CREATE INDEX memory_keys_by_key ON memory_keys (key);

-- What a language model said of two statements, by their hash, so that it is paid for once.
CREATE TABLE judgements (digest INTEGER PRIMARY KEY, relation TEXT NOT NULL);

CREATE TABLE conflicts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    older INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    newer INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    reason TEXT NOT NULL,
    -- `superseded` is settled by Engram, and the `kept` ones by a person.
    status TEXT NOT NULL CHECK (status IN ('open', 'superseded', 'kept older', 'kept newer', 'kept both')),
    UNIQUE (older, newer)
);
CREATE INDEX conflicts_by_newer ON conflicts (newer);

CREATE TABLE entities (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    name TEXT NOT NULL,
    -- The same for all spellings of one name.
    key TEXT NOT NULL,
    kind TEXT NOT NULL,
    -- The number of its cluster in the project, and its betweenness if it joins clusters.
    topic INTEGER,
    bridge REAL NOT NULL DEFAULT 0,
    UNIQUE (project_id, name)
);
CREATE INDEX entities_by_key ON entities (project_id, key);

CREATE TABLE mentions (
    entity_id INTEGER NOT NULL REFERENCES entities ON DELETE CASCADE,
    exchange_id INTEGER NOT NULL REFERENCES exchanges ON DELETE CASCADE,
    spelling TEXT NOT NULL,
    PRIMARY KEY (entity_id, exchange_id)
) WITHOUT ROWID;
CREATE INDEX mentions_by_exchange ON mentions (exchange_id);

CREATE TABLE memory_entities (
    entity_id INTEGER NOT NULL REFERENCES entities ON DELETE CASCADE,
    memory_id INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    PRIMARY KEY (entity_id, memory_id)
) WITHOUT ROWID;
CREATE INDEX memory_entities_by_memory ON memory_entities (memory_id);

-- One row for each time that an exchange or a memory shows a relationship.
CREATE TABLE relations (
    subject INTEGER NOT NULL REFERENCES entities ON DELETE CASCADE,
    type TEXT NOT NULL,
    object INTEGER NOT NULL REFERENCES entities ON DELETE CASCADE,
    exchange_id INTEGER REFERENCES exchanges ON DELETE CASCADE,
    memory_id INTEGER REFERENCES memories ON DELETE CASCADE,
    CHECK ((exchange_id IS NULL) != (memory_id IS NULL))
);
CREATE UNIQUE INDEX relations_by_subject ON relations (subject, object, type, coalesce(exchange_id, -memory_id));
CREATE INDEX relations_by_object ON relations (object);
CREATE INDEX relations_by_exchange ON relations (exchange_id);
CREATE INDEX relations_by_memory ON relations (memory_id);

CREATE TABLE dreams (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- NULL for a dream over every project.
    project_id INTEGER REFERENCES projects ON DELETE CASCADE,
    at INTEGER NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('running', 'ok', 'degraded', 'failed', 'interrupted')),
    -- JSON: a row for each phase. It holds counts and errors, and nothing that was said.
    phases TEXT NOT NULL
);

-- An entity lasts while something names it.
CREATE TRIGGER mention_removed AFTER DELETE ON mentions BEGIN
    DELETE FROM entities WHERE id = old.entity_id
    AND NOT EXISTS (SELECT 1 FROM mentions WHERE entity_id = old.entity_id)
    AND NOT EXISTS (SELECT 1 FROM memory_entities WHERE entity_id = old.entity_id);
END;

CREATE TRIGGER memory_entity_removed AFTER DELETE ON memory_entities BEGIN
    DELETE FROM entities WHERE id = old.entity_id
    AND NOT EXISTS (SELECT 1 FROM mentions WHERE entity_id = old.entity_id)
    AND NOT EXISTS (SELECT 1 FROM memory_entities WHERE entity_id = old.entity_id);
END;

CREATE TRIGGER entity_removed AFTER DELETE ON entities BEGIN
    DELETE FROM chunks WHERE item = 'n' || old.id AND kind = 'entity';
END;

-- An exchange that moves to another project is read again there.
CREATE TRIGGER exchange_moved AFTER UPDATE OF project_id ON exchanges WHEN old.project_id != new.project_id BEGIN
    DELETE FROM memories WHERE origin != 'person' AND id IN (SELECT memory_id FROM memory_sources WHERE exchange_id = old.id)
    AND NOT EXISTS (SELECT 1 FROM memory_sources WHERE memory_id = memories.id AND exchange_id != old.id);
    DELETE FROM memory_sources WHERE exchange_id = old.id;
    DELETE FROM relations WHERE exchange_id = old.id;
    DELETE FROM mentions WHERE exchange_id = old.id;
    DELETE FROM candidates WHERE exchange_id = old.id;
    DELETE FROM extractions WHERE exchange_id = old.id;
END;
