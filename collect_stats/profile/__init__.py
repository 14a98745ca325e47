"""Watching a compile from outside, to tell which phase and which kernel its time goes to."""
