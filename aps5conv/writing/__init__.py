"""From results to files: the last stage."""
