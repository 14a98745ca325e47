"""Compilers with their importers, and the flags that they are given."""
