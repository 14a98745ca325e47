"""`record`. Every compile of a build waits for these imports, so they are few and small."""
