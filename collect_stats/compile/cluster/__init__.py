"""Compiling on a dask cluster."""
