"""The command line: a thin file for each command. Imports are late, to keep `--help` quick."""
