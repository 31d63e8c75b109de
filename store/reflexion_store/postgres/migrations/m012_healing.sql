-- What a task's healer is doing, and when it last said so.

ALTER TABLE tasks ADD phase string, ADD alive_at string;
CREATE INDEX ON tasks (alive_at) WHERE alive_at IS NOT NULL;
