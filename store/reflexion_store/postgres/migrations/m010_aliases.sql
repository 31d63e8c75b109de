-- The names that projects had before a rename or a merge.

CREATE TABLE aliases (
    id string PRIMARY KEY,
    project string,
    created_at string
);
CREATE INDEX ON aliases (project);
