"""From paths to one Capture: the first stage."""
