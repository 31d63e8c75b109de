"""`import` and `export`: backups, rows of other tools' files, and trajectories."""
