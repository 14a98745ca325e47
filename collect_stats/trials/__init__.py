"""Trying flags and releases side by side, and searching for the best build."""
