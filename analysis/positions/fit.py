"""Fits the choice model of models/choice.py."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from matchlift.analysis.positions.layout import Array
from matchlift.analysis.positions.patterns import FEATURES, Patterns
from matchlift.data.study import Study
from matchlift.models.backend.program import Program
from matchlift.models.backend.sampling import Sample, sample

PROGRAM = Program("matchlift.models.choice", "choice")

# Prior scales in log odds: of a model around the centre, and of the centre around zero.
TASTE, TASTE_CENTRE = 0.75, 0.3
SKILL, SKILL_CENTRE = 2.5, 1.5
TAILS = 3.0
SLAB = 5.0
# Patterns × positions that are evaluated exactly, over all models, and the fewest for one model.
EXACT_TERMS, FEWEST_EXACT = 2500, 16


@dataclass(frozen=True)
class ChoiceFit:
    """`share` and `expected` are (draw, model, place); the last place is the first open one."""

    share: Array
    expected: Array
    sample: Sample


def fit_choices(models: Sequence[Patterns], study: Study) -> ChoiceFit:
    """Each model's share of each place, as fitted and with its tastes set to zero."""
    size = models[0].open.shape[1]
    kept = np.r_[np.zeros(size + 1), 1, 1]
    latest: list[Array] = []

    def watch(values: Mapping[str, Array]) -> Array:
        weights = values["weights"]
        draws = weights.reshape(-1, *weights.shape[2:])
        latest[:] = [
            np.stack([own.shares(draws[:, m] * factor) for m, own in enumerate(models)], axis=1)
            for factor in (1, kept)
        ]
        excess = (latest[0] - latest[1]).reshape(*weights.shape[:2], -1)
        # A place that is never on offer has no variance, and so no R-hat.
        return np.asarray(excess[..., np.ptp(latest[0], axis=0).ravel() > 0])

    result = sample(
        PROGRAM,
        model_data(models, study),
        {"model": len(models), "weight": size + FEATURES},
        watch=watch,
        seed=study.seed,
        **study.sampler.model_dump(),
    )
    return ChoiceFit(latest[0], latest[1], result)


def prior_scales(size: int, study: Study) -> tuple[Array, Array]:
    """Of each weight around its centre, and of the centres."""
    scale = np.r_[np.full(size + 1, TASTE), SKILL, SKILL] * study.priors.spread
    centre = np.r_[np.full(size + 1, TASTE_CENTRE), SKILL_CENTRE, SKILL_CENTRE]
    return scale, centre * study.priors.effect


def model_data(models: Sequence[Patterns], study: Study) -> dict[str, Array]:
    """The inputs of the PyMC model, every model padded to the same number of patterns."""
    size = models[0].open.shape[1]
    scale, centre_scale = prior_scales(size, study)
    most = max(FEWEST_EXACT, EXACT_TERMS // (len(models) * size))
    rows = min(most, max(len(own.open) for own in models))
    each = [_own_data(own, rows, np.hypot(scale, centre_scale)) for own in models]
    return {name: np.stack([own[name] for own in each]) for name in each[0]} | {
        "scale": scale,
        "centre_scale": centre_scale,
        "tails": np.array(TAILS),
        "slab": np.array(SLAB),
    }


def _own_data(own: Patterns, rows: int, scale: Array) -> dict[str, Array]:
    mode, precision = _mode(own, scale)
    values, vectors = np.linalg.eigh(precision)
    exact = own[:rows]
    _, gradient, curvature = own[rows:].expansion(mode)

    def padded(array: np.ndarray, fill: float = 0) -> Array:
        widths = [(0, rows - len(array))] + [(0, 0)] * (array.ndim - 1)
        return np.pad(array.astype(float), widths, constant_values=fill)

    return {
        "mode": mode,
        "root": vectors / np.sqrt(values),
        "linear": exact.total(exact.picks) + gradient,
        "curvature": curvature,
        "count": padded(exact.count),
        "open": padded(exact.open, 1),
        **dict(zip(("first", "right", "urged"), map(padded, exact.features), strict=True)),
    }


def _mode(own: Patterns, scale: Array) -> tuple[Array, Array]:
    """The model's posterior mode by itself and the precision there, by damped Newton steps."""

    def posterior(weights: Array) -> tuple[float, Array, Array]:
        value, gradient, hessian = own.expansion(weights)
        prior = (TAILS + 1) / (TAILS * scale**2 + weights**2) + 1 / SLAB**2
        value -= (TAILS + 1) / 2 * np.log1p((weights / scale) ** 2 / TAILS).sum()
        value -= ((weights / SLAB) ** 2).sum() / 2
        return value, gradient - prior * weights, hessian + np.diag(prior)

    weights = np.zeros(len(scale))
    value, gradient, precision = posterior(weights)
    for _ in range(100):
        step = np.linalg.solve(precision, gradient)
        if step @ gradient < 1e-5:
            break
        while (trial := posterior(weights + step))[0] < value and np.abs(step).max() > 1e-9:
            step /= 2
        weights += step
        value, gradient, precision = trial
    return weights, precision
