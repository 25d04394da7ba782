-- How far along the main line a repository's ownership files, teams and proposals have been read.
CREATE TABLE governance_readings (
    repository_id INTEGER PRIMARY KEY REFERENCES repositories ON DELETE CASCADE,
    -- The readers' version and the host, which decides the dialect.
    method TEXT NOT NULL,
    head TEXT NOT NULL,
    commits INTEGER NOT NULL
);

-- One thing that a file said, and for how long. A new version of the file adds only what differs.
CREATE TABLE governance_facts (
    repository_id INTEGER NOT NULL REFERENCES repositories ON DELETE CASCADE,
    -- A path; or 'CODEOWNERS', for whichever such file was in force.
    file TEXT NOT NULL,
    kind TEXT NOT NULL,
    -- JSON: [value, ...]
    fact TEXT NOT NULL,
    valid_from INTEGER NOT NULL,
    valid_to INTEGER NOT NULL,
    -- The commit that first said it, and its line in the last version that did.
    sha TEXT NOT NULL,
    line INTEGER NOT NULL,
    PRIMARY KEY (repository_id, file, kind, fact, valid_from)
) WITHOUT ROWID;

-- The passage that each current proposal is quoted by, so that only changed texts are read again.
CREATE TABLE proposal_quotes (
    repository_id INTEGER NOT NULL REFERENCES repositories ON DELETE CASCADE,
    file TEXT NOT NULL,
    -- The Markdown file, and the ids of the blobs that were read.
    text_file TEXT NOT NULL,
    blobs TEXT NOT NULL,
    quote TEXT NOT NULL,
    PRIMARY KEY (repository_id, file)
) WITHOUT ROWID;

CREATE TABLE implementations (
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    change_id INTEGER NOT NULL,
    proposal TEXT NOT NULL,
    how TEXT NOT NULL,
    PRIMARY KEY (project_id, change_id, proposal)
) WITHOUT ROWID;

-- The state of each pull request that its approvals were worked out from.
CREATE TABLE approval_readings (
    thread_id INTEGER PRIMARY KEY REFERENCES threads ON DELETE CASCADE,
    digest TEXT NOT NULL
);

CREATE TABLE approvals (
    thread_id INTEGER NOT NULL REFERENCES approval_readings ON DELETE CASCADE,
    signature_id INTEGER NOT NULL,
    at INTEGER NOT NULL,
    how TEXT NOT NULL CHECK (how IN ('prow', 'command', 'review', 'ack')),
    PRIMARY KEY (thread_id, signature_id)
) WITHOUT ROWID;

-- The writes to history and threads that the tables above have caught up with.
CREATE TABLE governance_stamps (
    project_id INTEGER PRIMARY KEY REFERENCES projects ON DELETE CASCADE,
    stamp TEXT NOT NULL
);
