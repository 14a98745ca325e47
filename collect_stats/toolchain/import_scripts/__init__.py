"""Importers for formats whose makers give a library. Each runs alone, under another Python.

That Python has the library, and need not have this project. A CMake project gets a copy.
"""
