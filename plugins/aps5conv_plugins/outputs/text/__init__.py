"""Reports for people and scripts to read."""
