"""A second model reads replies, blind: to give a verdict, or to apply a codebook."""
