"""Reports over time, in one SQLite file."""
