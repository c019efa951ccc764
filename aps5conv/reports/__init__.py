"""One typed result for each question. Any output can draw one, and none works it out again."""
