-- Keyed hashes of the spellings of people who were removed, by which a later build erases them again.
CREATE TABLE removal_marks (
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    mark TEXT NOT NULL,
    PRIMARY KEY (project_id, mark)
) WITHOUT ROWID;

-- The state of the project in which they were last erased.
CREATE TABLE erasures (project_id INTEGER PRIMARY KEY REFERENCES projects ON DELETE CASCADE, stamp TEXT NOT NULL);
