-- The terms on which each fix is offered, and the evidence that they rest on.

ALTER TABLE fixes ADD terms TEXT NOT NULL DEFAULT '';
ALTER TABLE fixes ADD needs TEXT NOT NULL DEFAULT '[]';
ALTER TABLE fixes ADD checkout TEXT NOT NULL DEFAULT '';
ALTER TABLE fixes ADD misses INTEGER NOT NULL DEFAULT 0;
ALTER TABLE fixes ADD used_at TEXT;
CREATE INDEX idx_fixes_terms_project_job ON fixes (terms, project, job);

-- SQLite only.
DROP INDEX idx_fixes_family_project;
-- SQLite only.
DROP INDEX idx_failures_flaky;
-- PostgreSQL only.
DROP INDEX fixes_family_project_idx, failures_id_idx;

ALTER TABLE checks ADD first_failed_at TEXT;
ALTER TABLE checks ADD is_unsandboxed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE changes ADD failed_job TEXT NOT NULL DEFAULT '';

CREATE TABLE upgrade (place TEXT NOT NULL);
INSERT INTO upgrade
    SELECT '' WHERE EXISTS (SELECT 1 FROM failures) OR EXISTS (SELECT 1 FROM reflections);
