-- Every decision, whatever its origin. The columns are those of `decisions.record.Decision`.
CREATE TABLE decisions (
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    id TEXT NOT NULL,
    origin TEXT NOT NULL,
    source TEXT NOT NULL,
    repository_id INTEGER REFERENCES repositories ON DELETE CASCADE,
    statement TEXT NOT NULL,
    quote TEXT NOT NULL,
    title TEXT NOT NULL,
    url TEXT NOT NULL,
    -- A signature.
    author_id INTEGER,
    confidence REAL NOT NULL,
    valid_from INTEGER NOT NULL,
    valid_to INTEGER NOT NULL,
    ending TEXT NOT NULL,
    landed_as TEXT NOT NULL,
    reverts INTEGER NOT NULL,
    -- JSON: [path, ...] and [decision id, ...]
    paths TEXT NOT NULL,
    supersedes TEXT NOT NULL,
    PRIMARY KEY (project_id, id)
);

-- What users said of a decision. It outlasts the decision's row, in case a later build finds that again.
CREATE TABLE verdicts (
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    decision_id TEXT NOT NULL,
    verdict TEXT NOT NULL CHECK (verdict IN ('confirmed', 'rejected')),
    PRIMARY KEY (project_id, decision_id)
) WITHOUT ROWID;

-- What each reader (the rules, a language model) found in each change, so that a build reads only what is new.
CREATE TABLE readings (
    repository_id INTEGER NOT NULL REFERENCES repositories ON DELETE CASCADE,
    reader TEXT NOT NULL,
    -- The commit that landed the change.
    sha TEXT NOT NULL,
    -- Differs whenever the reader, the change's commits or its threads do.
    stamp TEXT NOT NULL,
    -- JSON: a list of `decisions.discussions.Finding`.
    findings TEXT NOT NULL,
    PRIMARY KEY (repository_id, reader, sha)
) WITHOUT ROWID;

-- What the newest version of each doc says.
CREATE TABLE docs (
    repository_id INTEGER NOT NULL REFERENCES repositories ON DELETE CASCADE,
    path TEXT NOT NULL,
    -- Its blob, and the version of the reader.
    stamp TEXT NOT NULL,
    -- JSON: the paths that it names, as written. NULL for a stub, or a doc that is not kept current.
    mentions TEXT,
    -- The terms that it dwells on, separated by spaces.
    subjects TEXT NOT NULL,
    PRIMARY KEY (repository_id, path)
) WITHOUT ROWID;

-- The state of the history and threads that a repository's decisions and docs were last read from.
CREATE TABLE decisions_read (
    repository_id INTEGER PRIMARY KEY REFERENCES repositories ON DELETE CASCADE,
    stamp TEXT NOT NULL
);
