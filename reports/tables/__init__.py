"""Tables and named numbers for a manuscript."""
