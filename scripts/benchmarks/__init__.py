"""The benchmarks behind scripts/bench. Each prints its figures beside its goal."""
