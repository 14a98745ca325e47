"""Where a report's bytes go, and which of them could be saved."""
