-- The names that projects had before a rename or a merge.

CREATE TABLE aliases (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT
);
CREATE INDEX idx_aliases_project ON aliases (project);
