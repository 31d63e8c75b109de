-- Episodes, and what became of asking a model about a cause.

CREATE TABLE episodes (
    id string PRIMARY KEY,
    project string,
    created_at string,
    occasion string,
    cause string,
    failure_id string,
    steps string,
    stored_at string,
    passed bigint
);
CREATE INDEX ON episodes (project, created_at);
CREATE INDEX ON episodes (occasion);
CREATE INDEX ON episodes (failure_id);

ALTER TABLE struggles ADD inquiry string NOT NULL DEFAULT '';
ALTER TABLE failures ADD declined string NOT NULL DEFAULT '';
