"""Finished compiles, kept under a digest of what went into them."""
