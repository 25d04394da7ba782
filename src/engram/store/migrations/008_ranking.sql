-- The weights fitted to a project, and the state of its history that they were fitted to.
CREATE TABLE rankers (
    project_id INTEGER PRIMARY KEY REFERENCES projects ON DELETE CASCADE,
    stamp TEXT NOT NULL,
    -- The last moment that the fit saw; 0 for a history that is too short.
    until INTEGER NOT NULL,
    -- JSON: {task: [cases, {feature: weight}]}, without the tasks that had too few cases.
    weights TEXT NOT NULL
);

-- The latest result of each backtest of a project.
CREATE TABLE evaluations (
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    name TEXT NOT NULL,
    -- JSON, as `engram eval --output` writes it.
    result TEXT NOT NULL,
    PRIMARY KEY (project_id, name)
) WITHOUT ROWID;
