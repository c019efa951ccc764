"""The Python API, which the command line uses too: each function is the whole way from files to a result."""
