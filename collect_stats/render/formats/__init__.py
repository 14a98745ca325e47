"""A view as bytes."""
