-- Tasks, their attempts, and reviews at gates.

CREATE TABLE tasks (
    id string PRIMARY KEY,
    project string,
    created_at string,
    role string,
    cycle bigint,
    conversation string,
    parent_id string,
    status string,
    attempts bigint,
    earlier_attempts bigint,
    finished_at string,
    max_attempts bigint,
    timeout_ms bigint,
    buffer_cap bigint,
    options string,
    folder string,
    command string,
    goal string,
    success_criteria string
);
CREATE INDEX ON tasks (project, created_at);
CREATE INDEX ON tasks (project, cycle);
CREATE INDEX ON tasks (parent_id);

CREATE TABLE attempts (
    id string PRIMARY KEY,
    project string,
    created_at string,
    task_id string,
    number bigint,
    verdict string,
    run_id string,
    failure_id string,
    reflection_id string,
    tried string,
    reason string
);
CREATE INDEX ON attempts (project, created_at);
CREATE INDEX ON attempts (task_id, number);

CREATE TABLE reviews (
    id string PRIMARY KEY,
    project string,
    created_at string,
    role string,
    task_id string,
    gate string,
    iteration bigint,
    verdict string,
    model string,
    corrections string,
    reasoning string,
    plan string
);
CREATE INDEX ON reviews (project, created_at);
CREATE INDEX ON reviews (task_id, gate);
