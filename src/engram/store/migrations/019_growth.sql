-- These let a build look up what new commits concern, without reading all of a history or an organisation.
CREATE INDEX changes_by_sha ON changes (repository_id, sha);
CREATE INDEX changes_from_forks ON changes (repository_id) WHERE fork_owner != '';
CREATE INDEX commits_by_time ON commits (repository_id, committed_at);
DROP INDEX code_commits_by_sha;
CREATE INDEX code_commits_by_sha ON code_commits (sha, repository_id, position);
DROP INDEX file_versions_by_blob;
CREATE INDEX file_versions_by_blob ON file_versions (repository_id, blob);
CREATE INDEX thread_changes_by_repository ON thread_changes (repository_id, change_id);
CREATE INDEX decisions_by_repository ON decisions (repository_id);
CREATE INDEX authorship_by_repository ON authorship (repository_id, file_id, digest);

-- A file that has not changed keeps the kind that `files` has for it.
DROP TABLE blobs;

-- What `people/leaving/survey.py` needs of each source file, so that it reads only those that changed.
CREATE TABLE file_surveys (
    repository_id INTEGER NOT NULL REFERENCES repositories ON DELETE CASCADE,
    path TEXT NOT NULL,
    -- Its blob, and the versions of what read it.
    stamp TEXT NOT NULL,
    distinct_lines INTEGER NOT NULL,
    -- Whether most of those have no name in them.
    is_table INTEGER NOT NULL,
    -- The CRC-32 of each name that it uses, as a sorted array.
    names BLOB NOT NULL,
    UNIQUE (repository_id, path)
);

-- A step's inputs now say how far it has read.
DELETE FROM meta WHERE key GLOB 'substance:*';
