-- Accepted answers of exit interviews. Each is also a decision whose source is 'interview:' and its id.
CREATE TABLE answers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    -- A signature.
    author_id INTEGER NOT NULL REFERENCES signatures ON DELETE CASCADE,
    -- The part of the question's id that stands for its decision or module.
    subject TEXT NOT NULL,
    question TEXT NOT NULL,
    text TEXT NOT NULL,
    answered_at INTEGER NOT NULL,
    -- JSON: [module id, ...], as the tree stood at `tree_at`.
    modules TEXT NOT NULL,
    tree_at INTEGER NOT NULL,
    -- The decision that it explains, or ''.
    decision_id TEXT NOT NULL,
    -- The sentence that takes that decision back, or ''; and what a person made of it.
    denial TEXT NOT NULL,
    outcome TEXT NOT NULL CHECK (outcome IN ('', 'keep', 'retire')),
    UNIQUE (project_id, author_id, subject)
);

-- The latest refused text for a question, kept so that its author can add to it.
CREATE TABLE answer_drafts (
    author_id INTEGER NOT NULL REFERENCES signatures ON DELETE CASCADE,
    subject TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (author_id, subject)
) WITHOUT ROWID;
