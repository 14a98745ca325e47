"""The frozen records at which reading, analysis and rendering meet."""
