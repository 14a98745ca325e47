"""Files that say what to build and what to hold it to."""
