-- One ledger of what agents were told, in place of three records of it; and pins that follow.

CREATE TABLE showings (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    lesson_id TEXT,
    occasion TEXT,
    agent TEXT,
    moment TEXT,
    key TEXT,
    failure_id TEXT,
    struggle_id TEXT,
    applied TEXT,
    characters INTEGER,
    on_trial INTEGER,
    passed INTEGER
);
CREATE INDEX idx_showings_project_created_at ON showings (project, created_at);
CREATE INDEX idx_showings_lesson_id ON showings (lesson_id);
CREATE INDEX idx_showings_occasion ON showings (occasion);
CREATE INDEX idx_showings_failure_id ON showings (failure_id);

INSERT INTO showings SELECT id, project, created_at, '', '', '',
    CASE is_briefing WHEN 1 THEN 'briefing' ELSE 'failure' END, '', '', '', 'unknown', characters, 0, 0
    FROM additions;

INSERT INTO showings SELECT id, project, created_at, reflection_id, occasion, '', 'failure', '',
    failure_id, '', CASE WHEN helped THEN 'yes' ELSE 'unknown' END, 0, 1, CAST(helped AS int)
    FROM (SELECT *, EXISTS (SELECT 1 FROM events h WHERE h.kind = 'helped'
        AND h.failure_id = e.failure_id AND h.reflection_id = e.reflection_id) AS helped
        FROM events e WHERE kind = 'shown') AS shown;

-- SQLite only.
CREATE VIEW advised AS SELECT g.id, a.value FROM struggles g, json_each(g.advice) a;
-- PostgreSQL only.
CREATE VIEW advised AS SELECT id, json_array_elements_text(advice::text::json) AS value
    FROM struggles;
INSERT INTO showings SELECT g.id || ' ' || a.value, project, created_at, a.value, occasion, agent,
    'failure', '', failure_id, g.id, CASE helped WHEN 1 THEN 'yes' ELSE 'unknown' END, 0, 0, passed
    FROM struggles g JOIN advised a ON a.id = g.id
    WHERE NOT EXISTS (SELECT 1 FROM events e
        WHERE e.kind = 'shown' AND e.failure_id = g.failure_id AND e.reflection_id = a.value);
DROP VIEW advised;

DELETE FROM events WHERE kind = 'shown';
DROP TABLE additions;
ALTER TABLE struggles DROP advice;
ALTER TABLE fixes ADD wording TEXT NOT NULL DEFAULT '';
ALTER TABLE lessons ADD disputed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE lessons ADD follows_source INTEGER;
INSERT INTO upgrade SELECT '' FROM lessons WHERE source_id <> '' LIMIT 1;
