"""From a Capture to a Profile: finds each binary, checks it at the gate, and asks the symbol sources."""
