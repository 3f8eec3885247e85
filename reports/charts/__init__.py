"""Charts, and their files."""
