"""Symbol stores, the symbol cache, and the servers that fill it."""
