-- What hooks remember within a conversation.

CREATE TABLE memos (
    id string PRIMARY KEY,
    project string,
    created_at string,
    conversation string,
    kind string,
    subject string,
    value string
);
CREATE INDEX ON memos (conversation, kind, subject);
CREATE INDEX ON memos (created_at);
