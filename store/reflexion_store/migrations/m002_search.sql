-- The search's own tables.

CREATE TABLE search_entries (
    number INTEGER PRIMARY KEY,
    subject_id TEXT,
    document_id TEXT,
    project TEXT,
    role TEXT,
    root_cause TEXT,
    confidence REAL,
    state TEXT,
    error_key INTEGER,
    task_key INTEGER,
    model TEXT
);
CREATE INDEX idx_search_entries_subject_id_error_key ON search_entries (subject_id, error_key);
CREATE INDEX idx_search_entries_project ON search_entries (project);
CREATE INDEX idx_search_entries_model ON search_entries (model);

CREATE TABLE search_profiles (
    number INTEGER PRIMARY KEY,
    statement TEXT,
    lesson TEXT,
    terms BLOB
);

CREATE TABLE search_vectors (
    number INTEGER PRIMARY KEY,
    vector BLOB
);

CREATE TABLE search_signatures (
    number INTEGER,
    signature TEXT,
    document_id TEXT,
    PRIMARY KEY (number, signature)
);
CREATE INDEX idx_search_signatures_signature_number ON search_signatures (signature, number);

CREATE TABLE search_counter (
    last_number INTEGER
);

CREATE TABLE search_rarity (
    revision TEXT,
    last_number INTEGER,
    entries INTEGER,
    counts BLOB
);

INSERT INTO search_counter VALUES (0);
INSERT INTO search_rarity VALUES ('', 0, 0, CAST('' AS BLOB));

-- Ranking happens elsewhere, so the index keeps no text, positions or lengths.
-- SQLite only.
CREATE VIRTUAL TABLE search_terms
    USING fts5(terms, content='', detail=none, columnsize=0, tokenize=ascii);

-- An id is never reused, so that a process can read just the rows that it has not seen.
-- SQLite only.
CREATE TABLE search_signs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    number INTEGER NOT NULL UNIQUE,
    model TEXT NOT NULL,
    signs BLOB NOT NULL
);

-- PostgreSQL only.
CREATE TABLE search_terms (
    number bigint PRIMARY KEY,
    terms integer[]
);

-- Each look-up of a term would read the whole list of pending inserts, so none is kept.
-- PostgreSQL only.
CREATE INDEX ON search_terms USING gin (terms) WITH (fastupdate = off);
