"""Names a capture: the search for binaries, the chain of symbol sources, and what to tell the user."""
