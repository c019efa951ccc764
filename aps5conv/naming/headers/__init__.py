"""What the gate reads of each kind of file."""
