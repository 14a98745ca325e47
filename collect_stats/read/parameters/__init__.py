"""The files that hold a model's weights."""
