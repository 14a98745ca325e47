"""Running a module, and the memory that it needs to run."""
