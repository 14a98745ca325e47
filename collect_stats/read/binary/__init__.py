"""Bounds-checked readers of general binary formats. They know nothing of IREE."""
