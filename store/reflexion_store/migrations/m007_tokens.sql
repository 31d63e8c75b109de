-- Bearer tokens.

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    name TEXT,
    digest TEXT,
    read_only INTEGER
);
CREATE UNIQUE INDEX idx_tokens_name ON tokens (name);
CREATE UNIQUE INDEX idx_tokens_digest ON tokens (digest);
