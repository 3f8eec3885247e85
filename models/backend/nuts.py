"""One run of nutpie's sampler, through its compiled library alone.

Importing the package itself would load ArviZ, Matplotlib and pandas, which takes longer than a fit.
"""

import math
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from matchlift.models.backend.program import Compiled

type Array = NDArray[np.float64]

_LIBRARY = "nutpie._lib"


@dataclass(frozen=True)
class Tuning:
    """As `nutpie.sample` names them; `low_rank` is its adaptation of that name."""

    target_accept: float
    maxdepth: int
    low_rank: bool = False


@dataclass(frozen=True)
class Bound:
    """A compiled model with its data: `size` parameters, and the `shapes` of its deterministics."""

    callbacks: ModuleType
    packed: Array
    size: int
    shapes: dict[str, tuple[int, ...]]


def with_data(code: Compiled, data: Mapping[str, ArrayLike], lengths: Mapping[str, int]) -> Bound:
    """Packs the data as `compile_model` reads them."""
    signature = code.signature
    arrays = [np.asarray(data[name], dtype=np.float64) for name in signature.data]
    header = [0, *(lengths[dim] for dim in signature.dims), *(n for a in arrays for n in a.shape)]
    packed = np.concatenate([header, *(array.ravel() for array in arrays)], dtype=np.float64)
    packed[0] = len(packed)
    size = sum(math.prod(lengths[dim] for dim in dims) for dims in signature.free.values())
    shapes = {name: tuple(lengths[d] for d in dims) for name, dims in signature.outputs.items()}
    return Bound(code.callbacks, packed, size, shapes)


def nuts(
    model: Bound, tuning: Tuning, seed: int, chains: int, tune: int, draws: int
) -> tuple[dict[str, Array], int]:
    """Each deterministic as (chain, draw, ...), and the number of divergences."""
    lib = _library()
    settings = (lib.PyNutsSettings.LowRank if tuning.low_rank else lib.PyNutsSettings.Diag)(seed)
    settings.update(
        {"target_accept": tuning.target_accept, "maxdepth": tuning.maxdepth}
        | {"num_tune": tune, "num_draws": draws, "num_chains": chains}
    )
    cores, quiet = min(chains, os.cpu_count() or 1), lib.ProgressType.none()
    sampler = lib.PySampler.from_pymc(
        settings, cores, _native(lib, model), quiet, None, 100, lib.PyStorage.arrow()
    )
    try:
        sampler.wait(None)
    except BaseException:
        sampler.abort()
        raise
    values, statistics = sampler.take_results().get_arrow_trace()

    def kept(batches: list[Any], name: str) -> Array:
        columns = [pl.Series(batch.column(name))[tune:] for batch in batches]
        return np.stack([(c.explode() if c.dtype.is_nested() else c).to_numpy() for c in columns])

    found = {n: kept(values, n).reshape(chains, draws, *s) for n, s in model.shapes.items()}
    return found, int(kept(statistics, "diverging").sum())


def _native(lib: Any, model: Bound) -> Any:
    """What the result of `nutpie.compile_pymc_model` hands to the library."""
    data, names = model.packed.ctypes.data, list(model.shapes)
    count = sum(map(math.prod, model.shapes.values()))
    shapes = list(model.shapes.values())
    # Filled in with the names and lengths that nutpie gives to the axes.
    lengths: dict[str, int] = {}
    variables = lib.PyVariable.new_variables(names, ["float64"] * len(names), shapes, lengths, {})
    return lib.PyMcModel(
        lib.LogpFunc(model.callbacks.density.address, data, model),
        lib.ExpandFunc(model.size, count, model.callbacks.expand.address, data, model),
        variables,
        model.size,
        lengths,
        {},
        lambda seed: np.random.default_rng(seed).uniform(-1, 1, model.size),
        None,
    )


def _library() -> Any:
    """Under its own name, so that a later `import nutpie` finds it loaded."""
    if _LIBRARY not in sys.modules:
        package = find_spec("nutpie")
        spec = package and PathFinder.find_spec(_LIBRARY, package.submodule_search_locations)
        if spec is None or spec.loader is None:
            raise ModuleNotFoundError(_LIBRARY)
        sys.modules[_LIBRARY] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_LIBRARY])
    return sys.modules[_LIBRARY]
