-- The confidence that a pattern had when a person decided on it.

ALTER TABLE decisions ADD confidence REAL;
