-- How far each conversation has been followed, so that nothing in its log is learned twice.

CREATE TABLE bookmarks (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    place TEXT,
    heard TEXT
);
