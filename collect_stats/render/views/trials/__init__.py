"""The views of `compare` and `tune`."""
