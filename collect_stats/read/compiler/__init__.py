"""What iree-compile writes besides the module."""
