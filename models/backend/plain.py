"""Any PyMC model for nutpie, through the public functions of both.

`nutpie.compile_pymc_model` compiles again for each model and size, at 20 to 70 seconds a time. A
function from `pm.compile` takes data of any size and is kept in PyTensor's own cache.
"""

import math
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from matchlift.models.backend.nuts import Tuning
from matchlift.models.backend.program import cache_variables
from matchlift.models.backend.sampling import Sample, Settings, until_converged

if TYPE_CHECKING:
    import pymc as pm

type Array = NDArray[np.float64]

# Divergences need smaller steps, and not more draws.
CAREFUL = Tuning(target_accept=0.97, maxdepth=8)
RUNS = ((1, Tuning(target_accept=0.9, maxdepth=7)), (1, CAREFUL), (3, CAREFUL))

_DENSITIES: dict[object, Callable[..., Any]] = {}


def use_cache(folder: Path) -> None:
    """Load PyTensor with its cache in `folder`, unless the caller has it loaded with their own."""
    if "pytensor" in sys.modules or "PYTENSOR_FLAGS" in os.environ:
        return
    os.environ["PYTENSOR_FLAGS"] = cache_variables(folder)["PYTENSOR_FLAGS"]
    try:
        import pytensor  # noqa: F401
    finally:
        del os.environ["PYTENSOR_FLAGS"]


def sample(
    model: "pm.Model", settings: Settings, *, watch: Callable[[Mapping[str, Array]], Array]
) -> Sample:
    """Draws of the free variables, checked on what `watch` makes of them.

    The model's data must be `pm.Data`, and its free variables scalars or given `dims`. Two models
    whose variables have the same names and distributions must differ in their data alone.
    """
    import nutpie

    compiled = _for_nutpie(model)

    def run(
        tuning: Tuning, seed: int, chains: int, tune: int, draws: int
    ) -> tuple[dict[str, Array], int]:
        job = nutpie.sample(
            compiled,
            chains=chains,
            tune=tune,
            draws=draws,
            seed=seed,
            target_accept=tuning.target_accept,
            maxdepth=tuning.maxdepth,
            # A PyTensor function serves one thread at a time.
            cores=1,
            progress_bar=False,
            save_warmup=False,
            # When it blocks, nutpie answers Ctrl-C with the draws so far.
            blocking=False,
        )
        try:
            trace = job.wait()
        except BaseException:
            job.cancel()
            raise
        values = {
            each.name: _on_own_scale(model, each.name, trace.posterior[each.name].to_numpy())
            for each in model.free_RVs
        }
        return values, int(trace.sample_stats["diverging"].sum())

    return until_converged(run, RUNS, settings, watch)


def simulate(
    model: "pm.Model", draws: Mapping[str, Array] | None, count: int, seed: int
) -> NDArray[Any]:
    """The observed variable `count` times over: from these draws of the rest, or from the prior."""
    import pymc as pm

    (observed,) = model.observed_RVs
    given = [model[name] for name in draws or ()]
    # Plain Python is quicker than a compile, for so few calls.
    function = pm.compile(
        given, observed, mode="FAST_COMPILE", on_unused_input="ignore", random_seed=seed
    )
    flat = [each.reshape(-1, *each.shape[2:]) for each in (draws or {}).values()]
    chosen = np.linspace(0, len(flat[0]) - 1 if flat else 0, count).astype(int)
    return np.array([function(*(each[k] for each in flat)) for k in chosen])


def _for_nutpie(model: "pm.Model") -> Any:
    from nutpie.compiled_pyfunc import from_pyfunc

    shapes = _shapes(model)
    ends = np.cumsum([0, *map(math.prod, shapes)]).tolist()
    places = [(slice(*ends[k : k + 2]), shape) for k, shape in enumerate(shapes)]
    key = tuple(
        (name, str(each.owner and each.owner.op)) for name, each in model.named_vars.items()
    )
    if key not in _DENSITIES:
        _DENSITIES[key] = _density(model)
    density, data = _DENSITIES[key], [each.get_value() for each in _shared(model)]

    def split(point: Array) -> list[Array]:
        return [point[place].reshape(shape) for place, shape in places]

    def log_density(point: Array) -> tuple[float, Array]:
        value, gradient = density(*split(point), *data)
        return float(value), gradient

    names = [each.name for each in model.free_RVs]
    return from_pyfunc(
        ends[-1],
        lambda: log_density,
        lambda *_: lambda point: dict(zip(names, split(point.copy()), strict=True)),
        [np.dtype(float)] * len(names),
        shapes,
        names,
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-1, 1, ends[-1]),
    )


def _on_own_scale(model: "pm.Model", name: str, draws: Array) -> Array:
    """Draws of a free variable, from the scale on which it was sampled."""
    import pytensor.tensor as pt

    transform = model.rvs_to_transforms[model[name]]
    if transform is None:
        return draws
    return np.asarray(transform.backward(pt.as_tensor(draws)).eval(mode="FAST_COMPILE"))


def _shapes(model: "pm.Model") -> list[tuple[int, ...]]:
    return [
        tuple(len(model.coords[dim]) for dim in model.named_vars_to_dims.get(each.name, ()))
        for each in model.free_RVs
    ]


def _shared(model: "pm.Model") -> list[Any]:
    return [*model.data_vars, *model.dim_lengths.values()]


def _density(model: "pm.Model") -> Callable[..., Any]:
    """The log density and its gradient, as a function of the free variables and then the data."""
    import pymc as pm
    from pytensor import config
    from pytensor.graph import graph_replace

    free = [model.rvs_to_values[each] for each in model.free_RVs]
    data = {each: each.type() for each in _shared(model)}
    outputs = graph_replace([model.logp(), model.dlogp(model.free_RVs)], data, strict=False)
    inputs = [*free, *data.values()]
    # With fast math, new code rounds otherwise than the same code from the cache, and a seed's
    # first fit would have other draws than its later ones.
    with config.change_flags(numba__fastmath=False):
        function: Callable[..., Any] = pm.compile(
            inputs, outputs, mode="NUMBA", on_unused_input="ignore", trust_input=True
        )
        # Numba compiles at the first call.
        function(*map(np.zeros, _shapes(model)), *(each.get_value() for each in data))
    return function
