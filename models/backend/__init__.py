"""Everything that touches the insides of nutpie or Numba."""
