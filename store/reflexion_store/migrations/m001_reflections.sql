-- Failures, reflections, their occurrences and links, and calls to a model.

-- Ids and times are text that must sort by its bytes, whatever the database's language.
-- PostgreSQL only.
CREATE DOMAIN string AS text COLLATE "C";

-- Long text comes last, so that reading the other columns never has to step over it.
CREATE TABLE failures (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    role TEXT,
    cycle INTEGER,
    task_id TEXT,
    signature TEXT,
    captured INTEGER,
    repeated INTEGER,
    flaky INTEGER,
    exit_code INTEGER,
    command TEXT,
    task TEXT,
    previous_attempts TEXT,
    error TEXT,
    stack_trace TEXT,
    code TEXT
);
CREATE INDEX idx_failures_project_signature_created_at ON failures (project, signature, created_at);
CREATE INDEX idx_failures_project_created_at_repeated_id
    ON failures (project, created_at, repeated, id);
CREATE INDEX idx_failures_project_cycle ON failures (project, cycle);
CREATE INDEX idx_failures_task_id ON failures (task_id);
CREATE INDEX idx_failures_captured_created_at ON failures (captured, created_at);

CREATE TABLE reflections (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    role TEXT,
    cycle INTEGER,
    outcome TEXT,
    root_cause TEXT,
    confidence REAL,
    state TEXT,
    occurrences INTEGER,
    model TEXT,
    lesson_key TEXT,
    tags TEXT,
    lesson TEXT,
    why_it_failed TEXT,
    next_time_approach TEXT,
    what_worked TEXT
);
CREATE INDEX idx_reflections_project_lesson_key ON reflections (project, lesson_key);

CREATE TABLE occurrences (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    role TEXT,
    cycle INTEGER,
    reflection_id TEXT,
    failure_id TEXT,
    task_id TEXT,
    outcome TEXT,
    cached INTEGER,
    task TEXT
);
CREATE INDEX idx_occurrences_reflection_id_created_at ON occurrences (reflection_id, created_at);
CREATE INDEX idx_occurrences_failure_id ON occurrences (failure_id);
CREATE INDEX idx_occurrences_project_cycle ON occurrences (project, cycle);
CREATE INDEX idx_occurrences_task_id ON occurrences (task_id);

CREATE TABLE links (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    type TEXT,
    from_id TEXT,
    to_id TEXT
);
CREATE UNIQUE INDEX idx_links_from_id_type_to_id ON links (from_id, type, to_id);
CREATE INDEX idx_links_to_id_created_at ON links (to_id, created_at);

CREATE TABLE model_calls (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    subject_id TEXT,
    model TEXT,
    input_tokens INTEGER,
    output_tokens INTEGER
);
CREATE INDEX idx_model_calls_created_at ON model_calls (created_at);
CREATE INDEX idx_model_calls_subject_id ON model_calls (subject_id);
