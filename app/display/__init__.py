"""Results, progress and messages, for a terminal or a notebook."""
