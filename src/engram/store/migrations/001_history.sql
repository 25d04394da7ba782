CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO meta VALUES ('store_id', lower(hex(randomblob(8)))), ('address_key', lower(hex(randomblob(16))));

CREATE TABLE projects (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    module_depth INTEGER NOT NULL DEFAULT 3
);

-- Counts the writes to each topic of a project. The token tells apart two copies of a store that
-- have each been written the same number of times.
CREATE TABLE revisions (
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    topic TEXT NOT NULL,
    writes INTEGER NOT NULL,
    token TEXT NOT NULL,
    PRIMARY KEY (project_id, topic)
) WITHOUT ROWID;

CREATE TABLE repositories (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    name TEXT NOT NULL,
    -- What to build again: a folder or a URL.
    source TEXT NOT NULL,
    folder TEXT NOT NULL,
    git_folder TEXT NOT NULL,
    -- The web address, or '' for a repository that is not hosted.
    url TEXT NOT NULL,
    head TEXT NOT NULL DEFAULT '',
    shallow INTEGER NOT NULL DEFAULT 0,
    -- Everything that the derived tables depend on; a build with the same fingerprint has nothing to do.
    fingerprint TEXT NOT NULL DEFAULT '',
    UNIQUE (project_id, name)
);

-- One spelling of a person. Signatures are never deleted, and a person's id is the id of their first
-- signature, so a stored signature id leads to the right person whatever is merged later.
CREATE TABLE signatures (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    name TEXT NOT NULL,
    -- A keyed hash. It starts with '~' for a placeholder that many share, and is '' for no address.
    address_hash TEXT NOT NULL,
    login TEXT NOT NULL,
    -- GitHub's numeric id, or 0.
    account_id INTEGER NOT NULL,
    bot INTEGER NOT NULL,
    first_seen INTEGER NOT NULL,
    last_seen INTEGER NOT NULL,
    person_id INTEGER NOT NULL,
    UNIQUE (project_id, name, address_hash, login, account_id)
);
CREATE INDEX signatures_by_person ON signatures (person_id);

CREATE TABLE people (
    id INTEGER PRIMARY KEY,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    handle TEXT NOT NULL,
    -- Whether the handle is a login rather than a slug of the name.
    has_login INTEGER NOT NULL,
    name TEXT NOT NULL,
    bot INTEGER NOT NULL,
    excluded INTEGER NOT NULL,
    departed_at INTEGER,
    UNIQUE (project_id, handle)
);

-- What users said about people. `value` is the other signature for 'merge', a group number for
-- 'split', and a time for 'depart'.
CREATE TABLE corrections (
    signature_id INTEGER NOT NULL REFERENCES signatures ON DELETE CASCADE,
    kind TEXT NOT NULL CHECK (kind IN ('merge', 'split', 'exclude', 'depart', 'human')),
    value INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (signature_id, kind, value)
) WITHOUT ROWID;

CREATE TABLE mailmap (
    repository_id INTEGER NOT NULL REFERENCES repositories ON DELETE CASCADE,
    signature_id INTEGER NOT NULL,
    proper_id INTEGER NOT NULL,
    PRIMARY KEY (repository_id, signature_id)
) WITHOUT ROWID;

-- Commits as git gave them, so that a later build reads only new ones.
CREATE TABLE commits (
    repository_id INTEGER NOT NULL REFERENCES repositories ON DELETE CASCADE,
    sha TEXT NOT NULL,
    parents TEXT NOT NULL,
    author_id INTEGER NOT NULL,
    committed_at INTEGER NOT NULL,
    message TEXT NOT NULL,
    -- JSON: [[role, signature id], ...]
    credits TEXT NOT NULL,
    -- JSON: [[action, path, former path], ...]
    files TEXT NOT NULL,
    UNIQUE (repository_id, sha)
);

-- Whether each current file's content says that it is generated, so that only new content is read.
CREATE TABLE blobs (
    repository_id INTEGER NOT NULL REFERENCES repositories ON DELETE CASCADE,
    sha TEXT NOT NULL,
    generated INTEGER NOT NULL,
    PRIMARY KEY (repository_id, sha)
) WITHOUT ROWID;

-- JSON: where the derivation of the tables below stopped. Without a row, the next one starts from the first commit.
CREATE TABLE checkpoints (
    repository_id INTEGER PRIMARY KEY REFERENCES repositories ON DELETE CASCADE,
    basis TEXT NOT NULL,
    state TEXT NOT NULL
);

-- The tables below are derived from the commits. Their ids stay the same while history only grows,
-- but not across a force-push: what must last points at a commit id or a path instead.
CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    repository_id INTEGER NOT NULL REFERENCES repositories ON DELETE CASCADE,
    -- The commit that landed it.
    sha TEXT NOT NULL,
    -- The pull request's number, if git shows one.
    number INTEGER,
    kind TEXT NOT NULL CHECK (kind IN ('commit', 'squash', 'merge')),
    title TEXT NOT NULL,
    at INTEGER NOT NULL,
    -- The files it changed in earnest: not vendored, generated, merely moved or reformatted.
    size INTEGER NOT NULL,
    fork_owner TEXT NOT NULL,
    -- Its other commits, oldest first, separated by spaces.
    commits TEXT NOT NULL
);
CREATE INDEX changes_by_number ON changes (repository_id, number);
CREATE INDEX changes_by_time ON changes (repository_id, at);

CREATE TABLE participation (
    change_id INTEGER NOT NULL,
    role TEXT NOT NULL,
    signature_id INTEGER NOT NULL,
    repository_id INTEGER NOT NULL REFERENCES repositories ON DELETE CASCADE,
    PRIMARY KEY (repository_id, change_id, role, signature_id)
) WITHOUT ROWID;

-- A file keeps its id through renames. `path` is its latest.
CREATE TABLE files (
    id INTEGER PRIMARY KEY,
    repository_id INTEGER NOT NULL REFERENCES repositories ON DELETE CASCADE,
    path TEXT NOT NULL,
    kind TEXT NOT NULL CHECK (kind IN ('code', 'doc', 'test', 'other', 'vendored', 'generated')),
    hub INTEGER NOT NULL,
    valid_from INTEGER NOT NULL,
    valid_to INTEGER NOT NULL
);
CREATE INDEX files_by_path ON files (repository_id, path);

-- Where a file stood, and when. A deleted file keeps its last place, so that the work done on it
-- still counts for that folder.
CREATE TABLE places (
    repository_id INTEGER NOT NULL REFERENCES repositories ON DELETE CASCADE,
    file_id INTEGER NOT NULL,
    valid_from INTEGER NOT NULL,
    valid_to INTEGER NOT NULL,
    -- When the file left this path, by a move or a deletion.
    gone_at INTEGER NOT NULL,
    path TEXT NOT NULL,
    module TEXT NOT NULL,
    PRIMARY KEY (repository_id, file_id, valid_from)
) WITHOUT ROWID;

CREATE TABLE touches (
    repository_id INTEGER NOT NULL REFERENCES repositories ON DELETE CASCADE,
    change_id INTEGER NOT NULL,
    file_id INTEGER NOT NULL,
    -- How much the change teaches about this file, from 0 to 1.
    weight REAL NOT NULL,
    PRIMARY KEY (repository_id, change_id, file_id)
) WITHOUT ROWID;
