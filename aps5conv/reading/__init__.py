"""From a file as the user saved it to clean lines: the layer that every input plugin shares."""
