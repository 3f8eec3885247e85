"""The two C functions through which nutpie calls a compiled model.

Each model gets a copy of this file in the cache folder, beside which Numba keeps the machine code.
A later process loads that code without importing PyMC. `packed` holds its own length and then the
data.
"""

from typing import Any

import numba
import numpy as np

# Set by the loader before this file runs, and only when there is no machine code yet.
_density: Any = globals().get("_density")
_expand: Any = globals().get("_expand")

_DOUBLES = numba.types.CPointer(numba.types.double)
_SIZE, _STATUS = numba.types.uint64, numba.types.int64
_NOT_FINITE, _FAILED = 3, -2


def _density_callback(size: Any, point: Any, gradient: Any, result: Any, packed: Any) -> int:
    try:
        value, slope = _density(numba.carray(point, size), numba.carray(packed, int(packed[0])))
        result[0] = value.item()
        for index in range(size):
            gradient[index] = slope[index]
        return 0 if np.isfinite(result[0] + slope.sum()) else _NOT_FINITE
    except Exception:
        return _FAILED


def _expand_callback(size: Any, count: Any, point: Any, result: Any, packed: Any) -> int:
    try:
        (values,) = _expand(numba.carray(point, size), numba.carray(packed, int(packed[0])))
        if len(values) != count:
            return _FAILED
        for index in range(count):
            result[index] = values[index]
        return 0
    except Exception:
        return _FAILED


density = numba.cfunc(_STATUS(_SIZE, *[_DOUBLES] * 4), cache=True)(_density_callback)
expand = numba.cfunc(_STATUS(_SIZE, _SIZE, *[_DOUBLES] * 3), cache=True)(_expand_callback)
