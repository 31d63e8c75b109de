-- The format of each entry of the index. An earlier release names none, so its entries get 1.

ALTER TABLE search_entries ADD format bigint NOT NULL DEFAULT 1;
CREATE INDEX ON search_entries (format);
