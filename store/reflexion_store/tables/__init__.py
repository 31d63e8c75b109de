"""The queries of each table, in the SQL that every backend shares."""
