-- What a task's healer is doing, and when it last said so.

ALTER TABLE tasks ADD phase TEXT;
ALTER TABLE tasks ADD alive_at TEXT;
CREATE INDEX idx_tasks_alive ON tasks (alive_at) WHERE alive_at IS NOT NULL;
