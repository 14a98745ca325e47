"""Supervised child processes: their clocks, limits and signals."""
