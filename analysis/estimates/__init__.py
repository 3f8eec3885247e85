"""Effects, means and comparisons, with their intervals."""
