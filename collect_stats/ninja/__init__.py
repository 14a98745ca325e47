"""What ninja leaves in a build folder."""
