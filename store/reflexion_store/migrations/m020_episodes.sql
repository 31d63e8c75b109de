-- Episodes, and what became of asking a model about a cause.

CREATE TABLE episodes (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    occasion TEXT,
    cause TEXT,
    failure_id TEXT,
    steps TEXT,
    stored_at TEXT,
    passed INTEGER
);
CREATE INDEX idx_episodes_project_created_at ON episodes (project, created_at);
CREATE INDEX idx_episodes_occasion ON episodes (occasion);
CREATE INDEX idx_episodes_failure_id ON episodes (failure_id);

ALTER TABLE struggles ADD inquiry TEXT NOT NULL DEFAULT '';
ALTER TABLE failures ADD declined TEXT NOT NULL DEFAULT '';
