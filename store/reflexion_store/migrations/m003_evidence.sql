-- Runs, the checks that are watched, the fixes that they find, and reflections' stories.

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    role TEXT,
    cycle INTEGER,
    task_id TEXT,
    failure_id TEXT,
    exit_code INTEGER,
    duration_ms INTEGER,
    timed_out INTEGER,
    heat REAL,
    folder TEXT,
    command TEXT,
    signals TEXT
);
CREATE INDEX idx_runs_created_at ON runs (created_at);
CREATE INDEX idx_runs_project_created_at ON runs (project, created_at);
CREATE INDEX idx_runs_task_id ON runs (task_id);

CREATE TABLE checks (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    agent TEXT,
    folder TEXT,
    command TEXT,
    failure_id TEXT,
    signature TEXT,
    tests INTEGER,
    snapshot TEXT
);
CREATE INDEX idx_checks_project_agent ON checks (project, agent);

CREATE TABLE changes (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    agent TEXT,
    path TEXT,
    command TEXT
);
CREATE INDEX idx_changes_project_created_at ON changes (project, created_at);

CREATE TABLE fixes (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    failure_id TEXT,
    signature TEXT,
    run_id TEXT,
    commands TEXT,
    files TEXT,
    diff TEXT
);
CREATE INDEX idx_fixes_failure_id ON fixes (failure_id);
CREATE INDEX idx_fixes_project_signature ON fixes (project, signature);

CREATE TABLE events (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    reflection_id TEXT,
    kind TEXT,
    failure_id TEXT,
    occasion TEXT,
    state TEXT,
    cause TEXT
);
CREATE INDEX idx_events_reflection_id_created_at ON events (reflection_id, created_at);
CREATE INDEX idx_events_failure_id ON events (failure_id);
