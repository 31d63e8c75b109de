-- Tasks, their attempts, and reviews at gates.

CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    role TEXT,
    cycle INTEGER,
    conversation TEXT,
    parent_id TEXT,
    status TEXT,
    attempts INTEGER,
    earlier_attempts INTEGER,
    finished_at TEXT,
    max_attempts INTEGER,
    timeout_ms INTEGER,
    buffer_cap INTEGER,
    options TEXT,
    folder TEXT,
    command TEXT,
    goal TEXT,
    success_criteria TEXT
);
CREATE INDEX idx_tasks_project_created_at ON tasks (project, created_at);
CREATE INDEX idx_tasks_project_cycle ON tasks (project, cycle);
CREATE INDEX idx_tasks_parent_id ON tasks (parent_id);

CREATE TABLE attempts (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    task_id TEXT,
    number INTEGER,
    verdict TEXT,
    run_id TEXT,
    failure_id TEXT,
    reflection_id TEXT,
    tried TEXT,
    reason TEXT
);
CREATE INDEX idx_attempts_project_created_at ON attempts (project, created_at);
CREATE INDEX idx_attempts_task_id_number ON attempts (task_id, number);

CREATE TABLE reviews (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    role TEXT,
    task_id TEXT,
    gate TEXT,
    iteration INTEGER,
    verdict TEXT,
    model TEXT,
    corrections TEXT,
    reasoning TEXT,
    plan TEXT
);
CREATE INDEX idx_reviews_project_created_at ON reviews (project, created_at);
CREATE INDEX idx_reviews_task_id_gate ON reviews (task_id, gate);
