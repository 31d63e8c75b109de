-- What hooks remember within a conversation.

CREATE TABLE memos (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    conversation TEXT,
    kind TEXT,
    subject TEXT,
    value TEXT
);
CREATE INDEX idx_memos_conversation_kind_subject ON memos (conversation, kind, subject);
CREATE INDEX idx_memos_created_at ON memos (created_at);
