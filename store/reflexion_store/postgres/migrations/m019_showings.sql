-- One ledger of what agents were told, in place of three records of it; and pins that follow.

CREATE TABLE showings (
    id string PRIMARY KEY,
    project string,
    created_at string,
    lesson_id string,
    occasion string,
    agent string,
    moment string,
    key string,
    failure_id string,
    struggle_id string,
    applied string,
    characters bigint,
    on_trial bigint,
    passed bigint
);
CREATE INDEX ON showings (project, created_at);
CREATE INDEX ON showings (lesson_id);
CREATE INDEX ON showings (occasion);
CREATE INDEX ON showings (failure_id);

INSERT INTO showings SELECT id, project, created_at, '', '', '',
    CASE is_briefing WHEN 1 THEN 'briefing' ELSE 'failure' END, '', '', '', 'unknown', characters, 0, 0
    FROM additions;
INSERT INTO showings SELECT id, project, created_at, reflection_id, occasion, '', 'failure', '',
    failure_id, '', CASE WHEN helped THEN 'yes' ELSE 'unknown' END, 0, 1, helped::int
    FROM (SELECT *, EXISTS (SELECT 1 FROM events h WHERE h.kind = 'helped'
        AND h.failure_id = e.failure_id AND h.reflection_id = e.reflection_id) AS helped
        FROM events e WHERE kind = 'shown') AS shown;
INSERT INTO showings SELECT g.id || ' ' || a.value, project, created_at, a.value, occasion, agent,
    'failure', '', failure_id, g.id, CASE helped WHEN 1 THEN 'yes' ELSE 'unknown' END, 0, 0, passed
    FROM struggles g, json_array_elements_text(g.advice::text::json) AS a (value)
    WHERE NOT EXISTS (SELECT 1 FROM events e
        WHERE e.kind = 'shown' AND e.failure_id = g.failure_id AND e.reflection_id = a.value);

DELETE FROM events WHERE kind = 'shown';
DROP TABLE additions;
ALTER TABLE struggles DROP advice;
ALTER TABLE fixes ADD wording string NOT NULL DEFAULT '';
ALTER TABLE lessons ADD disputed bigint NOT NULL DEFAULT 0, ADD follows_source bigint;
INSERT INTO upgrade SELECT '' FROM lessons WHERE source_id <> '' LIMIT 1;
