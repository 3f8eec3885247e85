"""Statistics beyond the mean."""
