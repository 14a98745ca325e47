"""Bytes to model. Readers never print."""
