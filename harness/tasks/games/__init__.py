"""Bad advice in turn-based games, and repeated rounds against an opponent with a habit."""
