-- The ids of deleted lessons, which no other lesson may be given.

CREATE TABLE erased_lessons (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT
);
