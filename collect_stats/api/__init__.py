"""The Python API: a function for each command, and its result."""
