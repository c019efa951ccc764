"""Files for other programs to show."""
