"""Sampling with nutpie. Every fit is checked, and run longer if it must be."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from matchlift.models.backend.program import Compiled, Program, compiled

type Array = NDArray[np.float64]

MAX_RHAT = 1.01
MIN_ESS = 400
MAX_DIVERGENT_SHARE = 0.001
# How many times longer each run is than the first, and its settings. The first gives up early on
# a narrow ridge, which the low-rank mass matrix of the later ones can follow.
RUNS: tuple[tuple[int, dict[str, Any]], ...] = (
    (1, {"target_accept": 0.9, "maxdepth": 6}),
    (2, {"target_accept": 0.95, "maxdepth": 8, "adaptation": "low_rank"}),
    (4, {"target_accept": 0.99, "maxdepth": 9, "adaptation": "low_rank"}),
)


@dataclass(frozen=True)
class Settings:
    """`cache` is the folder that keeps compiled models; `tune` and `draws` are for each chain."""

    cache: Path
    seed: int
    chains: int = 2
    tune: int = 400
    draws: int = 1500


@dataclass(frozen=True)
class Sample:
    """The last run: each deterministic as (chain, draw, ...), and R-hat and bulk ESS of what was
    watched."""

    values: Mapping[str, Array]
    rhat: Array
    ess: Array
    divergences: int
    chains: int
    tune: int
    draws: int
    runs: int

    @property
    def passed(self) -> bool:
        return bool(
            np.all(self.rhat <= MAX_RHAT)
            and np.all(self.ess >= MIN_ESS)
            and self.divergences <= MAX_DIVERGENT_SHARE * self.chains * self.draws
        )


def sample(
    program: Program,
    data: Mapping[str, ArrayLike],
    lengths: Mapping[str, int],
    settings: Settings,
    *,
    watch: Callable[[Mapping[str, Array]], Array],
) -> Sample:
    """Sample until the quantities that `watch` returns, as (chain, draw, quantity), converge."""
    import nutpie

    model = with_data(compiled(program, settings.cache), data, lengths)
    chains, tune, draws = settings.chains, settings.tune, settings.draws
    for run, (longer, tuning) in enumerate(RUNS, start=1):
        job = nutpie.sample(
            model,
            chains=chains,
            tune=tune * longer,
            draws=draws * longer,
            seed=int(np.random.SeedSequence([settings.seed, run]).generate_state(1)[0]),
            progress_bar=False,
            save_warmup=False,
            # When it blocks, nutpie answers Ctrl-C with the draws so far.
            blocking=False,
            **tuning,
        )
        try:
            trace = job.wait()
        except BaseException:
            job.cancel()
            raise
        values = {name: trace.posterior[name].to_numpy() for name in model.shapes}
        rhat, ess = diagnose(watch(values))
        divergences = int(trace.sample_stats["diverging"].sum())
        result = Sample(values, rhat, ess, divergences, chains, tune * longer, draws * longer, run)
        if result.passed:
            break
    return result


def diagnose(watched: Array) -> tuple[Array, Array]:
    """Rank-normalised split R-hat and bulk ESS (Vehtari et al. 2021) of (chain, draw, quantity)."""
    from arviz_stats.base import array_stats

    by_quantity = np.ascontiguousarray(np.moveaxis(watched, -1, 0))
    with np.errstate(all="ignore"):
        rhat = array_stats.rhat(by_quantity)
        ess = array_stats.ess(by_quantity, method="bulk")
    return np.asarray(rhat, dtype=float), np.asarray(ess, dtype=float)


def with_data(code: Compiled, data: Mapping[str, ArrayLike], lengths: Mapping[str, int]) -> Any:
    """What `nutpie.compile_pymc_model` would return for data of this shape."""
    from nutpie.compile_pymc import CompiledPyMCModel

    signature = code.signature
    arrays = [np.asarray(data[name], dtype=np.float64) for name in signature.data]
    header = [0, *(lengths[dim] for dim in signature.dims), *(n for a in arrays for n in a.shape)]
    packed = np.concatenate([header, *(array.ravel() for array in arrays)], dtype=np.float64)
    packed[0] = len(packed)

    size = sum(math.prod(lengths[dim] for dim in dims) for dims in signature.free.values())
    shapes = {name: tuple(lengths[d] for d in dims) for name, dims in signature.outputs.items()}
    return CompiledPyMCModel(
        compiled_logp_func=code.callbacks.density,
        compiled_expand_func=code.callbacks.expand,
        initial_point_func=lambda seed: np.random.default_rng(seed).uniform(-1, 1, size),
        user_data=packed,
        n_expanded=sum(math.prod(shape) for shape in shapes.values()),
        shape_info=(list(shapes), None, list(shapes.values())),
        _n_dim=size,
        _shapes=shapes,
        _coords={},
        dims={},
        reparameterized_names=[],
        shared_data={},
        shared_var_keys={},
        logp_func=None,
        expand_func=None,
    )
