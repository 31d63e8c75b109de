-- Indexes that answer the figures without reading whole rows.

-- Nothing filters by outcome, so with it in front no listing is lured off the timeline.
CREATE INDEX idx_reflections_kinds
    ON reflections (project, outcome, state, root_cause, role, created_at, confidence);
CREATE INDEX idx_reflections_timeline ON reflections (created_at, project, state, root_cause, role);
CREATE INDEX idx_reflections_project_timeline
    ON reflections (project, created_at, state, root_cause, role);

-- SQLite only.
CREATE INDEX idx_reflections_rank
    ON reflections (occurrences, (state = 'verified'), confidence, created_at, project, state);
-- PostgreSQL only.
CREATE INDEX ON reflections (occurrences, (state = 'verified'), confidence, created_at);

CREATE INDEX idx_failures_created_at_repeated ON failures (created_at, repeated);
-- SQLite only.
CREATE INDEX idx_failures_id_project_created_at ON failures (id, project, created_at);

-- SQLite only.
CREATE INDEX idx_model_calls_tokens
    ON model_calls (created_at, project, input_tokens, output_tokens);

CREATE INDEX idx_attempts_created_at_project_verdict ON attempts (created_at, project, verdict);
CREATE INDEX idx_reviews_created_at ON reviews (created_at);

CREATE INDEX idx_tasks_created_at ON tasks (created_at);
CREATE INDEX idx_tasks_finished_at_status_attempts ON tasks (finished_at, status, attempts);
CREATE INDEX idx_tasks_project_finished_at_status_attempts
    ON tasks (project, finished_at, status, attempts);
