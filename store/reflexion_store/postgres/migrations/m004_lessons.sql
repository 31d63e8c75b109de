-- Decisions on patterns, accepted lessons, and the last mining of each scope.

CREATE TABLE decisions (
    id string PRIMARY KEY,
    project string,
    created_at string,
    status string,
    lesson_id string,
    reflection_ids string
);
CREATE INDEX ON decisions (project);

CREATE TABLE lessons (
    id string PRIMARY KEY,
    project string,
    created_at string,
    is_global bigint,
    text string,
    theme string,
    keywords string,
    roles string
);

CREATE TABLE surveys (
    id string PRIMARY KEY,
    project string,
    created_at string,
    occurrences bigint,
    patterns string
);
