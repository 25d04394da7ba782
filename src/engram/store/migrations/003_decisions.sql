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
