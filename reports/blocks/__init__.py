"""What sections are built from: figures of any size, and call-outs."""
