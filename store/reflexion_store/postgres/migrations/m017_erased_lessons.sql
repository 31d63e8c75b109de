-- The ids of deleted lessons, which no other lesson may be given.

CREATE TABLE erased_lessons (
    id string PRIMARY KEY,
    project string,
    created_at string
);
