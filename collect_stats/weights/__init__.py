"""Finds the tensors of a model's source in its module, by their content."""
