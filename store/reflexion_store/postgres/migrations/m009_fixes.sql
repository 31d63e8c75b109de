-- Fixes by cause and job, with how often they worked; and pinned lessons.
-- Each column has a default, so that a server of the release before can go on writing.

ALTER TABLE fixes
    ADD kind string NOT NULL DEFAULT 'edit',
    ADD cause string NOT NULL DEFAULT '',
    ADD family string NOT NULL DEFAULT '',
    ADD job string NOT NULL DEFAULT '',
    ADD adds string NOT NULL DEFAULT '[]',
    ADD drops string NOT NULL DEFAULT '[]',
    ADD conversations string NOT NULL DEFAULT '[]',
    ADD worked bigint NOT NULL DEFAULT 1,
    ADD failed bigint NOT NULL DEFAULT 0,
    ADD retired bigint NOT NULL DEFAULT 0,
    ADD needed_at string;
CREATE INDEX ON fixes (family, project);
CREATE INDEX ON fixes (project, created_at);

ALTER TABLE checks
    ADD job string NOT NULL DEFAULT '',
    ADD causes string NOT NULL DEFAULT '[]',
    ADD tries bigint NOT NULL DEFAULT 1;

ALTER TABLE failures ADD fix_id string;
CREATE INDEX ON failures (id) WHERE flaky = 1 AND fix_id IS NULL;

ALTER TABLE lessons ADD pinned bigint NOT NULL DEFAULT 0, ADD source_id string;
