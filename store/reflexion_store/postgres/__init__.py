"""The PostgreSQL backend: one schema in a database that a team shares."""
