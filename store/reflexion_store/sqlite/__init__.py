"""The SQLite backend: one file, shared by every process of a user."""
