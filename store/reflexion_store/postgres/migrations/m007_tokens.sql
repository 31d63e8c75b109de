-- Bearer tokens.

CREATE TABLE tokens (
    id string PRIMARY KEY,
    project string,
    created_at string,
    name string,
    digest string,
    read_only bigint
);
CREATE UNIQUE INDEX ON tokens (name);
CREATE UNIQUE INDEX ON tokens (digest);
