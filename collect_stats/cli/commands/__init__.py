"""A thin file for each command: its options, one call and the output."""
