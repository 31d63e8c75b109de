-- Decisions on patterns, accepted lessons, and the last mining of each scope.

CREATE TABLE decisions (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    status TEXT,
    lesson_id TEXT,
    reflection_ids TEXT
);
CREATE INDEX idx_decisions_project ON decisions (project);

CREATE TABLE lessons (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    is_global INTEGER,
    text TEXT,
    theme TEXT,
    keywords TEXT,
    roles TEXT
);

CREATE TABLE surveys (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    occurrences INTEGER,
    patterns TEXT
);
