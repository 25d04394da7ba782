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
    updated_at INTEGER NOT NULL DEFAULT 0,
    -- The rest is for pull requests. The merger is a signature, and NULL where the source does not say.
    merger_id INTEGER,
    merge_sha TEXT NOT NULL DEFAULT '',
    head_sha TEXT NOT NULL DEFAULT '',
    base_branch TEXT NOT NULL DEFAULT '',
    -- 0 if unknown.
    commit_count INTEGER NOT NULL DEFAULT 0,
    -- Whether its title, description or branch calls it a backport or cherry-pick.
    copied INTEGER NOT NULL DEFAULT 0,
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

-- What each signature did in a thread, and when it first did.
CREATE TABLE thread_roles (
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    role TEXT NOT NULL CHECK (role IN ('REVIEWED', 'COMMENTED', 'ASSIGNED')),
    signature_id INTEGER NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (thread_id, role, signature_id)
) WITHOUT ROWID;

-- The issues that a pull request closes, by the host's link or by a keyword.
CREATE TABLE thread_links (
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    -- 'owner/name' in lower case, or '' for its own.
    repository TEXT NOT NULL,
    number INTEGER NOT NULL,
    PRIMARY KEY (thread_id, repository, number)
) WITHOUT ROWID;

-- The signatures that were met in threads. The host gives an account's login of today, unlike a commit.
CREATE TABLE accounts (signature_id INTEGER PRIMARY KEY REFERENCES signatures ON DELETE CASCADE);

-- The files of a backup that were read, so that a later build reads only those that changed.
CREATE TABLE backup_files (
    repository_id INTEGER NOT NULL REFERENCES repositories ON DELETE CASCADE,
    name TEXT NOT NULL,
    stamp TEXT NOT NULL,
    PRIMARY KEY (repository_id, name)
) WITHOUT ROWID;

-- How far the fetch of each list has come. A page is stored together with its row here.
CREATE TABLE fetches (
    repository_id INTEGER NOT NULL REFERENCES repositories ON DELETE CASCADE,
    kind TEXT NOT NULL CHECK (kind IN ('pull', 'issue')),
    -- The list's address; a row for another one is void.
    source TEXT NOT NULL,
    -- Everything last updated before this time is stored; 0 until a first pass has ended.
    synced_at INTEGER NOT NULL,
    -- The pass under way: when it began by the host's clock (0 for none), and where it goes on.
    started_at INTEGER NOT NULL,
    cursor TEXT,
    page_size INTEGER NOT NULL,
    -- JSON: the numbers of the threads that could not be fetched whole.
    gaps TEXT NOT NULL,
    PRIMARY KEY (repository_id, kind)
) WITHOUT ROWID;

-- The tables below are derived from the threads and the history. This one lists the repositories whose
-- threads have changed since.
CREATE TABLE unjoined (repository_id INTEGER PRIMARY KEY REFERENCES repositories ON DELETE CASCADE);

-- The change that each pull request landed as. A backport, or one that git does not show, has no row.
-- Pull requests into a branch that was later merged as one share a change.
CREATE TABLE thread_changes (
    thread_id INTEGER PRIMARY KEY REFERENCES threads ON DELETE CASCADE,
    repository_id INTEGER NOT NULL REFERENCES repositories ON DELETE CASCADE,
    change_id INTEGER NOT NULL
);
CREATE INDEX thread_changes_by_change ON thread_changes (change_id);

CREATE TABLE fixes (
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    change_id INTEGER NOT NULL,
    issue_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    PRIMARY KEY (project_id, change_id, issue_id)
) WITHOUT ROWID;
