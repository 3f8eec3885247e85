"""The trial-level model: a generalised linear mixed model of every trial, as a second opinion.

For a trial of model m on item i in cell c, on the scale of the family's link:

    η = level[m] + effect[m, c]                         Student-t over models; 0 in the control
      + item[i] + item_effect[i, c]                     normal, each with an SD of its own
      + pair[i, m] + pair_effect[i, m, c]
      + cluster[g] + cluster_effect[g, c] + wording[w]  where the study has them

Items and models are crossed random effects (Baayen, Davidson and Bates 2008). Means are averaged
over the normal terms (Zeger, Liang and Albert 1988), which puts them on the outcome's own scale.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from matchlift.models.backend import plain
from matchlift.models.backend.sampling import Sample, Settings

if TYPE_CHECKING:
    import pymc as pm

type Array = NDArray[np.float64]
type Index = NDArray[np.int64]
type Family = Literal["bernoulli", "ordinal", "count", "continuous"]

WORDING = "wording"
REPLICATES = 100


@dataclass(frozen=True)
class Labelled:
    """Each trial's place among `names`."""

    names: Sequence[str]
    index: Index


@dataclass(frozen=True)
class Inputs:
    """One value of `y` for each trial. The first cell is the control.

    `varying` has the normal terms, by their names in the equation. `grades` are the values of an
    ordinal outcome, lowest first, and `ends` the two values of a Bernoulli one.
    """

    family: Family
    y: Array
    model: Labelled
    cell: Labelled
    varying: Mapping[str, Labelled]
    grades: Sequence[float] = ()
    ends: tuple[float, float] = (0.0, 1.0)

    @property
    def centre(self) -> float:
        return float(self.y.mean())

    @property
    def unit(self) -> float:
        return float(self.y.std()) or 1.0


def build(inputs: Inputs) -> "pm.Model":
    """The model, whose observed variable is `y`. A Bernoulli or ordinal `y` counts from 0."""
    import pymc as pm
    import pytensor.tensor as pt

    def index(name: str, labelled: Labelled) -> Any:
        return pm.Data(f"{name}_of", labelled.index, dims="trial")

    coords = {"model": inputs.model.names, "treated": inputs.cell.names[1:]}
    coords |= {f"{name}_id": term.names for name, term in inputs.varying.items()}
    with pm.Model(coords=coords | {"trial": range(len(inputs.y))}, check_bounds=False) as model:
        level_mean = pm.Normal("level_mean", 0, 2)
        level_spread = pm.LogNormal("level_spread", np.log(0.7), 0.7)
        level = level_mean + level_spread * _student_t(pm.Logistic("level_x", dims="model"), pt)

        effect_mean = pm.Normal("effect_mean", 0, 2.5, dims="treated")
        effect_spread = pm.LogNormal("effect_spread", np.log(0.4), 0.6, dims="treated")
        effect_t = _student_t(pm.Logistic("effect_x", dims=("model", "treated")), pt)
        effect = effect_mean + effect_spread * effect_t

        by_cell = pt.concatenate([level[:, None], level[:, None] + effect], axis=1)
        eta = by_cell[index("model", inputs.model), index("cell", inputs.cell)]
        for name, term in inputs.varying.items():
            z = pm.Normal(f"{name}_z", dims=f"{name}_id")
            eta += pm.HalfNormal(f"{name}_sd", 1) * z[index(name, term)]
        _likelihood(model, inputs, eta)
    return model


def _student_t(logistic: Any, math: Any) -> Any:
    """Exactly Student's t with 2 degrees of freedom, from a standard logistic variable.

    The tails are heavy because the model that alone responds is usually the finding. In this form
    the sampler crosses them in a few steps.
    """
    return np.sqrt(2) * math.sinh(logistic / 2)


def _likelihood(model: "pm.Model", inputs: Inputs, eta: Any) -> None:
    import pymc as pm
    import pytensor.tensor as pt

    def observed(values: NDArray[Any]) -> dict[str, Any]:
        return {"observed": pm.Data("y_seen", values, dims="trial"), "dims": "trial"}

    match inputs.family:
        case "bernoulli":
            high = inputs.y == inputs.ends[1]
            pm.Bernoulli("y", logit_p=eta, **observed(high.astype(np.int64)))
        case "ordinal":
            # The cuts sum to zero, so that the level alone says how high the grades lie.
            model.add_coord("inner_grade", inputs.grades[1:-1])
            gap = pm.LogNormal("gap", 0, 1, dims="inner_grade")
            cuts = pt.concatenate([[0.0], pt.cumsum(gap)])
            grade = np.searchsorted(inputs.grades, inputs.y)
            pm.OrderedLogistic("y", eta, cuts - cuts.mean(), compute_p=False, **observed(grade))
        case "count":
            # The cap is beyond any data, and keeps the far tails of the prior countable.
            mean = pm.Data("centre", inputs.centre) * pt.exp(pt.minimum(eta, 20))
            shape = pm.LogNormal("shape", np.log(5), 1.5)
            pm.NegativeBinomial("y", mu=mean, alpha=shape, **observed(inputs.y.astype(np.int64)))
        case "continuous":
            unit = pm.Data("unit", inputs.unit)
            mean = pm.Data("centre", inputs.centre) + unit * eta
            pm.Normal("y", mean, unit * pm.HalfNormal("noise", 1), **observed(inputs.y))


@dataclass(frozen=True)
class Fit:
    """The model, the draws of its free variables, and the `cell_means` that follow from them."""

    inputs: Inputs
    model: "pm.Model"
    sample: Sample
    means: Array
    seed: int

    def simulated(self, source: Literal["prior", "posterior"]) -> Array:
        """Outcomes for the same trials, as (replicate, trial) on the outcome's own scale."""
        draws = self.sample.values if source == "posterior" else None
        y = plain.simulate(self.model, draws, REPLICATES, self.seed)
        values = {"bernoulli": self.inputs.ends, "ordinal": self.inputs.grades}
        own = values.get(self.inputs.family)
        return np.asarray(np.take(own, y) if own else y, dtype=float)


def fit(inputs: Inputs, settings: Settings, weights: Array) -> Fit:
    """Sample until the sums of means that `weights[model, cell, sum]` give have converged."""
    plain.use_cache(settings.cache)
    model = build(inputs)
    sample = plain.sample(
        model, settings, watch=lambda draws: np.tensordot(cell_means(inputs, draws), weights, 2)
    )
    return Fit(inputs, model, sample, cell_means(inputs, sample.values), settings.seed)


def cell_means(inputs: Inputs, draws: Mapping[str, Array]) -> Array:
    """Each model's mean in each cell over the population of items, as (chain, draw, model, cell).

    Wordings are taken as given: each weighs in a cell by its share of that cell's trials.
    """
    level, effect = (
        draws[f"{name}_mean"][:, :, None]
        + draws[f"{name}_spread"][:, :, None] * _student_t(draws[f"{name}_x"], np)
        for name in ("level", "effect")
    )
    eta = np.concatenate([level[..., None], level[..., None] + effect], axis=-1)
    variance = sum(draws[f"{name}_sd"] ** 2 for name in inputs.varying if name != WORDING)
    sd = np.sqrt(variance + np.zeros(eta.shape[:2]))[..., None]
    means = np.zeros_like(eta)
    for cell in range(eta.shape[-1]):
        for share, shift in _wordings(inputs, draws, cell):
            means[..., cell] += share * _averaged(inputs, draws, eta[..., cell] + shift, sd)
    return means


def _wordings(inputs: Inputs, draws: Mapping[str, Array], cell: int) -> list[tuple[float, Any]]:
    if WORDING not in inputs.varying:
        return [(1.0, 0.0)]
    used = inputs.varying[WORDING].index[inputs.cell.index == cell]
    shifts = draws[f"{WORDING}_sd"][..., None] * draws[f"{WORDING}_z"]
    return [(float(np.mean(used == each)), shifts[..., [each]]) for each in np.unique(used)]


def _averaged(inputs: Inputs, draws: Mapping[str, Array], eta: Array, sd: Array) -> Array:
    """The outcome's mean where η + Normal(0, sd) is its linear predictor."""
    match inputs.family:
        case "bernoulli":
            low, high = inputs.ends
            return low + (high - low) * _logistic_normal(eta, sd)
        case "ordinal":
            gaps = np.cumsum(draws["gap"], axis=-1)
            cuts = np.concatenate([np.zeros_like(sd), gaps], axis=-1)
            cuts -= cuts.mean(axis=-1, keepdims=True)
            steps = enumerate(np.diff(inputs.grades))
            above = [step * _logistic_normal(eta - cuts[..., [k]], sd) for k, step in steps]
            return np.asarray(inputs.grades[0] + np.sum(above, axis=0))
        case "count":
            return inputs.centre * np.exp(eta + sd**2 / 2)
        case "continuous":
            return inputs.centre + inputs.unit * eta


def _logistic_normal(eta: Array, sd: Array) -> Array:
    """The mean of expit(η + sd z), by Gauss-Hermite quadrature."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(41)
    return np.asarray(expit(eta[..., None] + sd[..., None] * nodes) @ weights / weights.sum())
