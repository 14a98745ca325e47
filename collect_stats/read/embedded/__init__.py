"""Modules as C, and modules inside other files."""
