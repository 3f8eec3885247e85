"""Precision and power of a planned study."""
