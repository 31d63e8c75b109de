-- Fixes by cause and job, with how often they worked; and pinned lessons.
-- Each column has a default, so that a server of the release before can go on writing.

ALTER TABLE fixes ADD kind TEXT NOT NULL DEFAULT 'edit';
ALTER TABLE fixes ADD cause TEXT NOT NULL DEFAULT '';
ALTER TABLE fixes ADD family TEXT NOT NULL DEFAULT '';
ALTER TABLE fixes ADD job TEXT NOT NULL DEFAULT '';
ALTER TABLE fixes ADD adds TEXT NOT NULL DEFAULT '[]';
ALTER TABLE fixes ADD drops TEXT NOT NULL DEFAULT '[]';
ALTER TABLE fixes ADD conversations TEXT NOT NULL DEFAULT '[]';
ALTER TABLE fixes ADD worked INTEGER NOT NULL DEFAULT 1;
ALTER TABLE fixes ADD failed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE fixes ADD retired INTEGER NOT NULL DEFAULT 0;
ALTER TABLE fixes ADD needed_at TEXT;
CREATE INDEX idx_fixes_family_project ON fixes (family, project);
CREATE INDEX idx_fixes_project_created_at ON fixes (project, created_at);

ALTER TABLE checks ADD job TEXT NOT NULL DEFAULT '';
ALTER TABLE checks ADD causes TEXT NOT NULL DEFAULT '[]';
ALTER TABLE checks ADD tries INTEGER NOT NULL DEFAULT 1;

ALTER TABLE failures ADD fix_id TEXT;
CREATE INDEX idx_failures_flaky ON failures (id) WHERE flaky = 1 AND fix_id IS NULL;

ALTER TABLE lessons ADD pinned INTEGER NOT NULL DEFAULT 0;
ALTER TABLE lessons ADD source_id TEXT;
