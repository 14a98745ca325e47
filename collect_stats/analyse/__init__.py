"""Model to model. Analyses never open files."""
