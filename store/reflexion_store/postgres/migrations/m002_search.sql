-- The search's own tables.

CREATE TABLE search_entries (
    number bigint PRIMARY KEY,
    subject_id string,
    document_id string,
    project string,
    role string,
    root_cause string,
    confidence double precision,
    state string,
    error_key bigint,
    task_key bigint,
    model string
);
CREATE INDEX ON search_entries (subject_id, error_key);
CREATE INDEX ON search_entries (project);
CREATE INDEX ON search_entries (model);

CREATE TABLE search_profiles (
    number bigint PRIMARY KEY,
    statement string,
    lesson string,
    terms bytea
);

CREATE TABLE search_vectors (
    number bigint PRIMARY KEY,
    vector bytea
);

CREATE TABLE search_signatures (
    number bigint,
    signature string,
    document_id string,
    PRIMARY KEY (number, signature)
);
CREATE INDEX ON search_signatures (signature, number);

CREATE TABLE search_counter (
    last_number bigint
);

CREATE TABLE search_rarity (
    revision string,
    last_number bigint,
    entries bigint,
    counts bytea
);

INSERT INTO search_counter VALUES (0);
INSERT INTO search_rarity VALUES ('', 0, 0, '');

-- Each look-up of a term would read the whole list of pending inserts, so none is kept.
CREATE TABLE search_terms (
    number bigint PRIMARY KEY,
    terms integer[]
);
CREATE INDEX ON search_terms USING gin (terms) WITH (fastupdate = off);
