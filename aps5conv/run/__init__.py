"""One run of the program: its settings, its plugins and its way to the user."""
