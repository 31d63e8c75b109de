-- Failures, reflections, their occurrences and links, and calls to a model.

-- Ids and times are text that must sort by its bytes, whatever the database's language.
CREATE DOMAIN string AS text COLLATE "C";

CREATE TABLE failures (
    id string PRIMARY KEY,
    project string,
    created_at string,
    role string,
    cycle bigint,
    task_id string,
    signature string,
    captured bigint,
    repeated bigint,
    flaky bigint,
    exit_code bigint,
    command string,
    task string,
    previous_attempts string,
    error string,
    stack_trace string,
    code string
);
CREATE INDEX ON failures (project, signature, created_at);
CREATE INDEX ON failures (project, created_at, repeated, id);
CREATE INDEX ON failures (project, cycle);
CREATE INDEX ON failures (task_id);
CREATE INDEX ON failures (captured, created_at);

CREATE TABLE reflections (
    id string PRIMARY KEY,
    project string,
    created_at string,
    role string,
    cycle bigint,
    outcome string,
    root_cause string,
    confidence double precision,
    state string,
    occurrences bigint,
    model string,
    lesson_key string,
    tags string,
    lesson string,
    why_it_failed string,
    next_time_approach string,
    what_worked string
);
CREATE INDEX ON reflections (project, lesson_key);

CREATE TABLE occurrences (
    id string PRIMARY KEY,
    project string,
    created_at string,
    role string,
    cycle bigint,
    reflection_id string,
    failure_id string,
    task_id string,
    outcome string,
    cached bigint,
    task string
);
CREATE INDEX ON occurrences (reflection_id, created_at);
CREATE INDEX ON occurrences (failure_id);
CREATE INDEX ON occurrences (project, cycle);
CREATE INDEX ON occurrences (task_id);

CREATE TABLE links (
    id string PRIMARY KEY,
    project string,
    created_at string,
    type string,
    from_id string,
    to_id string
);
CREATE UNIQUE INDEX ON links (from_id, type, to_id);
CREATE INDEX ON links (to_id, created_at);

CREATE TABLE model_calls (
    id string PRIMARY KEY,
    project string,
    created_at string,
    subject_id string,
    model string,
    input_tokens bigint,
    output_tokens bigint
);
CREATE INDEX ON model_calls (created_at);
CREATE INDEX ON model_calls (subject_id);
