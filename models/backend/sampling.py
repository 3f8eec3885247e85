"""Sampling with nutpie. Every fit is checked, and run longer if it must be."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from matchlift.models.backend.diagnostics import diagnose
from matchlift.models.backend.nuts import Tuning, nuts, with_data
from matchlift.models.backend.program import Program, compiled

type Array = NDArray[np.float64]

MAX_RHAT = 1.01
MIN_ESS = 400
MAX_DIVERGENT_SHARE = 0.001
# How many times longer each run is than the first, and its settings. The first gives up early on
# a narrow ridge, which the low-rank mass matrix of the later ones can follow.
RUNS = (
    (1, Tuning(target_accept=0.9, maxdepth=6)),
    (2, Tuning(target_accept=0.95, maxdepth=8, low_rank=True)),
    (4, Tuning(target_accept=0.99, maxdepth=9, low_rank=True)),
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
    def mixed(self) -> bool:
        return bool(np.all(self.rhat <= MAX_RHAT) and np.all(self.ess >= MIN_ESS))

    @property
    def passed(self) -> bool:
        return self.mixed and self.divergences <= MAX_DIVERGENT_SHARE * self.chains * self.draws


def sample(
    program: Program,
    data: Mapping[str, ArrayLike],
    lengths: Mapping[str, int],
    settings: Settings,
    *,
    watch: Callable[[Mapping[str, Array]], Array],
) -> Sample:
    """Sample until the quantities that `watch` returns, as (chain, draw, quantity), converge."""
    model = with_data(compiled(program, settings.cache), data, lengths)
    return until_converged(partial(nuts, model), RUNS, settings, watch)


def until_converged(
    run_once: Callable[[Tuning, int, int, int, int], tuple[dict[str, Array], int]],
    runs: Sequence[tuple[int, Tuning]],
    settings: Settings,
    watch: Callable[[Mapping[str, Array]], Array],
) -> Sample:
    """The first of the `runs` that passes its checks, or else the last.

    After chains that did not mix, a run that is no longer is passed over.
    """
    chains, tune, draws = settings.chains, settings.tune, settings.draws
    too_short = 0
    for run, (longer, tuning) in enumerate(runs, start=1):
        if longer <= too_short:
            continue
        seed = int(np.random.SeedSequence([settings.seed, run]).generate_state(1)[0])
        values, divergences = run_once(tuning, seed, chains, tune * longer, draws * longer)
        rhat, ess = diagnose(watch(values))
        result = Sample(values, rhat, ess, divergences, chains, tune * longer, draws * longer, run)
        if result.passed:
            break
        too_short = 0 if result.mixed else longer
    return result
