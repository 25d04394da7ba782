-- Merged pull requests, and issues.
CREATE TABLE threads (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    repository_id INTEGER NOT NULL REFERENCES repositories ON DELETE CASCADE,
    kind TEXT NOT NULL CHECK (kind IN ('pull', 'issue')),
    number INTEGER NOT NULL,
    title TEXT NOT NULL,
    url TEXT NOT NULL,
    -- A signature; NULL for a deleted account.
    author_id INTEGER,
    opened_at INTEGER NOT NULL,
    -- When it was merged or closed; NULL for an open issue.
    closed_at INTEGER,
    -- JSON: [name, ...]
    labels TEXT NOT NULL,
    -- Differs whenever the thread or one of its posts does.
    digest TEXT NOT NULL,
    UNIQUE (repository_id, kind, number)
);

CREATE TABLE posts (
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    -- The order in time; the thread's own description is 0.
    position INTEGER NOT NULL,
    -- The host's id.
    key TEXT NOT NULL,
    kind TEXT NOT NULL CHECK (kind IN ('body', 'comment', 'review', 'inline')),
    author_id INTEGER,
    at INTEGER NOT NULL,
    -- Markdown, with secrets and addresses removed.
    body TEXT NOT NULL,
    url TEXT NOT NULL,
    -- A review's verdict, such as APPROVED; otherwise ''.
    state TEXT NOT NULL,
    -- An inline comment's file, and the key of the first comment of its discussion; otherwise ''.
    path TEXT NOT NULL,
    discussion TEXT NOT NULL,
    PRIMARY KEY (thread_id, position)
);

-- The change that each pull request landed as. A backport, or one that git does not show, has no row.
CREATE TABLE thread_changes (
    thread_id INTEGER PRIMARY KEY REFERENCES threads ON DELETE CASCADE,
    repository_id INTEGER NOT NULL REFERENCES repositories ON DELETE CASCADE,
    change_id INTEGER NOT NULL
);
