-- Indexes that answer the figures without reading whole rows.

CREATE INDEX ON reflections (project, outcome, state, root_cause, role, created_at, confidence);
CREATE INDEX ON reflections (created_at, project, state, root_cause, role);
CREATE INDEX ON reflections (project, created_at, state, root_cause, role);
CREATE INDEX ON reflections (occurrences, (state = 'verified'), confidence, created_at);

CREATE INDEX ON failures (created_at, repeated);

CREATE INDEX ON attempts (created_at, project, verdict);
CREATE INDEX ON reviews (created_at);

CREATE INDEX ON tasks (created_at);
CREATE INDEX ON tasks (finished_at, status, attempts);
CREATE INDEX ON tasks (project, finished_at, status, attempts);
