-- The format of each entry of the index. An earlier release names none, so its entries get 1.

ALTER TABLE search_entries ADD format INTEGER NOT NULL DEFAULT 1;
CREATE INDEX idx_search_entries_format ON search_entries (format);
