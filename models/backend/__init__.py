"""Everything that touches the insides of nutpie, PyTensor or Numba.

- `sampling`: samples a program until its draws pass the checks of `diagnostics`;
- `nuts`: one run of nutpie's sampler;
- `program`: keeps a model's machine code in the cache;
- `compile`: turns a PyMC model into that code, for data of every shape;
- `callbacks`: the C functions through which nutpie calls it.

`plain` is apart from these: it samples the trial-level model through public functions alone.

pyproject.toml bounds the version of each library, and tests/models/test_backend.py holds the
result against nutpie's own compiler.
"""
