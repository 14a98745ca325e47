"""Helpers that the tests and the benchmarks share. Test modules never import each other."""
