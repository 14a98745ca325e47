"""The view of a diff."""
