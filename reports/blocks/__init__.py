"""What sections are built from: headings, figures, effects and call-outs."""
