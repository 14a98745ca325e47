"""Trends over commits, and where they changed."""
