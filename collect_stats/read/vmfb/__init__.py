"""A `.vmfb` module: its wrapping, its FlatBuffer, its segments and its size tree."""
