"""Finds a build's inputs, and joins them into a report's entries."""
