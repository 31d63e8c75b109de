-- How far each conversation has been followed, so that nothing in its log is learned twice.

CREATE TABLE bookmarks (
    id string PRIMARY KEY,
    project string,
    created_at string,
    place string,
    heard string
);
