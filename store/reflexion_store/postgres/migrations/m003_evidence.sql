-- Runs, the checks that are watched, the fixes that they find, and reflections' stories.

CREATE TABLE runs (
    id string PRIMARY KEY,
    project string,
    created_at string,
    role string,
    cycle bigint,
    task_id string,
    failure_id string,
    exit_code bigint,
    duration_ms bigint,
    timed_out bigint,
    heat double precision,
    folder string,
    command string,
    signals string
);
CREATE INDEX ON runs (created_at);
CREATE INDEX ON runs (project, created_at);
CREATE INDEX ON runs (task_id);

CREATE TABLE checks (
    id string PRIMARY KEY,
    project string,
    created_at string,
    agent string,
    folder string,
    command string,
    failure_id string,
    signature string,
    tests bigint,
    snapshot string
);
CREATE INDEX ON checks (project, agent);

CREATE TABLE changes (
    id string PRIMARY KEY,
    project string,
    created_at string,
    agent string,
    path string,
    command string
);
CREATE INDEX ON changes (project, created_at);

CREATE TABLE fixes (
    id string PRIMARY KEY,
    project string,
    created_at string,
    failure_id string,
    signature string,
    run_id string,
    commands string,
    files string,
    diff string
);
CREATE INDEX ON fixes (failure_id);
CREATE INDEX ON fixes (project, signature);

CREATE TABLE events (
    id string PRIMARY KEY,
    project string,
    created_at string,
    reflection_id string,
    kind string,
    failure_id string,
    occasion string,
    state string,
    cause string
);
CREATE INDEX ON events (reflection_id, created_at);
CREATE INDEX ON events (failure_id);
