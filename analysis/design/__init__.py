"""What is estimated: contrasts, pairing, each item's value and cluster errors."""
