"""Where options were shown, and each model's preference for a position."""
