"""From paths on the command line to one Capture."""
