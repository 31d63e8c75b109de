-- The terms on which each fix is offered, and the evidence that they rest on.

ALTER TABLE fixes
    ADD terms string NOT NULL DEFAULT '',
    ADD needs string NOT NULL DEFAULT '[]',
    ADD checkout string NOT NULL DEFAULT '',
    ADD misses bigint NOT NULL DEFAULT 0,
    ADD used_at string;
CREATE INDEX ON fixes (terms, project, job);
DROP INDEX fixes_family_project_idx, failures_id_idx;

ALTER TABLE checks ADD first_failed_at string, ADD is_unsandboxed bigint NOT NULL DEFAULT 0;
ALTER TABLE changes ADD failed_job string NOT NULL DEFAULT '';

CREATE TABLE upgrade (place string NOT NULL);
INSERT INTO upgrade SELECT '' FROM failures LIMIT 1;
