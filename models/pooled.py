"""The model that pools one contrast over language models. docs/statistics.md states it in full.

    observed[m] ~ Normal(effect[m], error[m])
    effect[m]   ~ Normal(centre, sqrt((error[m]² + spread²) / precision[m] − error[m]²))
    precision[m] = 1 for a typical model, and Beta(½, 1) for an exceptional one

The second line is the robust prior of Berger (1980), whose tails are a Cauchy's, so a model far
from the rest is left where it is. Effects and precisions integrate out exactly, into the mixture
of a normal and a quasi-Cauchy of Johnstone and Silverman (2005). NUTS therefore samples two numbers
for each contrast, and `shrinkage` draws the rest given those.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from matchlift.models.backend.program import Program
from matchlift.models.backend.sampling import Sample, Settings, sample

if TYPE_CHECKING:
    import pymc as pm

type Array = NDArray[np.float64]

PROGRAM = Program(__name__, "pooled")


@dataclass(frozen=True)
class Priors:
    """`effect` multiplies the scale of the centre. `spread` multiplies that of the spread, and the
    odds that a model is exceptional."""

    spread: float = 1.0
    effect: float = 1.0
    # The SD of the log of the spread.
    spread_sigma: float = 0.7

    @property
    def typical(self) -> float:
        """The probability that a model is typical. More would leave a lone responder outside its
        interval too often, and less would give up the gain of pooling."""
        return 1 / (1 + 5 * self.spread)

    def centre_sd(self, reach: float) -> float:
        """`reach` is the largest effect that the outcome's range allows."""
        return 5 * reach * self.effect

    @property
    def spread_weights(self) -> tuple[float, float]:
        """What the spread's median takes of the usual error, and of the scatter beyond it."""
        return self.spread / 10, self.spread / 2

    def spread_median(self, observed: Array, error: Array) -> float:
        """A tenth of an error where models agree, and wider where they differ: a prior that held
        the spread small there would give the centre a mode at each camp."""
        usual = float(np.median(error))
        of_error, of_scatter = self.spread_weights
        return of_error * usual + of_scatter * max(_scatter(observed) - usual, 0)


def _scatter(observed: Array) -> float:
    return float(np.abs(observed - np.median(observed)).mean())


@dataclass(frozen=True)
class Contrast:
    """Each model's observed effect, and the SD of its error."""

    observed: Array
    error: Array
    reach: float


class Inputs[T](NamedTuple):
    """What the PyMC model is given. The first three are by effect, the next three by contrast."""

    observed: T
    error: T
    contrast_of: T
    centre_mean: T
    centre_sd: T
    spread_median: T
    spread_sigma: T
    typical: T


def pooled(inputs: Inputs[Any] | None = None) -> "pm.Model":
    """The model of several contrasts, which share nothing. Without inputs it is a template."""
    import pymc as pm
    import pytensor.tensor as pt

    def simulate(centre: Any, scale: Any, typical: Any, size: Any) -> Any:
        is_typical = pm.Bernoulli.dist(typical, size=size)
        precision = pt.where(is_typical, 1, pm.Beta.dist(0.5, 1, size=size))
        return pm.Normal.dist(centre, scale / pt.sqrt(precision), size=size)

    def log_density(value: Any, centre: Any, scale: Any, typical: Any) -> Any:
        normal, quasi_cauchy = _densities((value - centre) / scale, pt)
        return pt.log((typical * normal + (1 - typical) * quasi_cauchy) / scale)

    if inputs is None:
        inputs = inputs_of([Contrast(np.zeros(2), np.ones(2), 1.0)] * 2, Priors())[0]
    with pm.Model() as model:
        model.add_coord("effect", length=len(inputs.observed))
        model.add_coord("contrast", length=len(inputs.centre_sd))
        data = Inputs(*(pm.Data(name, value) for name, value in inputs._asdict().items()))

        centre = pm.Normal("centre", data.centre_mean, data.centre_sd, dims="contrast")
        spread = pm.LogNormal(
            "spread", pt.log(data.spread_median), data.spread_sigma, dims="contrast"
        )
        pm.CustomDist(
            "observed_effect",
            centre[data.contrast_of],
            pt.sqrt(data.error**2 + spread[data.contrast_of] ** 2),
            data.typical,
            dist=simulate,
            logp=log_density,
            observed=data.observed,
            dims="effect",
        )
        pm.Deterministic("centres", centre, dims="contrast")
        pm.Deterministic("spreads", spread, dims="contrast")
    return model


def _densities(z: Any, math: Any) -> tuple[Any, Any]:
    """The standard normal and quasi-Cauchy densities, in NumPy or in PyTensor."""
    half_square = z**2 / 2 + 1e-9
    fall, root = math.expm1(-half_square), np.sqrt(2 * np.pi)
    return (1 + fall) / root, -fall / (2 * half_square * root)


@dataclass(frozen=True)
class Posterior:
    """One contrast's draws, with the chains end to end, and their worst R-hat and ESS."""

    contrast: Contrast
    priors: Priors
    centre: Array
    spread: Array
    rhat: float
    ess: float

    def shrinkage(self, uniform: Array) -> Array:
        """B as (draw, model), from uniform numbers of that shape. Given it,

        effect ~ Normal(observed − B · (observed − centre), error · sqrt(1 − B)).
        """
        noise = self.contrast.error**2
        variance = noise + self.spread[:, None] ** 2
        z = (self.contrast.observed - self.centre[:, None]) / np.sqrt(variance)
        normal, quasi_cauchy = _densities(z, np)
        heavy = (1 - self.priors.typical) * quasi_cauchy
        exceptional = heavy / (heavy + self.priors.typical * normal)
        # An exceptional model's precision is exponential, cut off at 1.
        rate = z**2 / 2 + 1e-9
        share = np.minimum(uniform / exceptional, 1 - 1e-12)
        precision = np.where(uniform < exceptional, -np.log1p(share * np.expm1(-rate)) / rate, 1)
        return np.asarray(precision * noise / variance)

    def log_prior(self) -> Array:
        """Of the centre and of the log of the spread, but for a constant."""
        priors, contrast = self.priors, self.contrast
        median = priors.spread_median(contrast.observed, contrast.error)
        spread_z = np.log(self.spread / median) / priors.spread_sigma
        return np.asarray(
            -(spread_z**2 + (self.centre / priors.centre_sd(contrast.reach)) ** 2) / 2
        )


def inputs_of(contrasts: Sequence[Contrast], priors: Priors) -> tuple[Inputs[Any], Array, Array]:
    """The inputs, and the origin and unit in which they give each contrast.

    These put every chain's start near the median model, whatever the outcome's unit.
    """
    origin = np.array([np.median(each.observed) for each in contrasts])
    unit = np.array([np.hypot(np.median(c.error), _scatter(c.observed)) for c in contrasts])
    index = np.repeat(np.arange(len(contrasts)), [len(each.observed) for each in contrasts])
    inputs = Inputs[Any](
        observed=(np.concatenate([c.observed for c in contrasts]) - origin[index]) / unit[index],
        error=np.concatenate([c.error for c in contrasts]) / unit[index],
        contrast_of=index,
        centre_mean=-origin / unit,
        centre_sd=[priors.centre_sd(c.reach) for c in contrasts] / unit,
        spread_median=[priors.spread_median(c.observed, c.error) for c in contrasts] / unit,
        spread_sigma=priors.spread_sigma,
        typical=priors.typical,
    )
    return inputs, origin, unit


def fit(
    contrasts: Sequence[Contrast], priors: Priors, settings: Settings
) -> tuple[list[Posterior], Sample]:
    """A run that was made longer is thinned to the draws that were asked for."""
    inputs, origin, unit = inputs_of(contrasts, priors)
    result = sample(
        PROGRAM,
        inputs._asdict(),
        {"effect": len(inputs.observed), "contrast": len(contrasts)},
        settings,
        watch=lambda values: np.concatenate([values["centres"], values["spreads"]], axis=-1),
    )
    centres, spreads = (
        result.values[name][:, :: result.draws // settings.draws].reshape(-1, len(contrasts)) * unit
        for name in ("centres", "spreads")
    )
    rhat, ess = result.rhat.reshape(2, -1).max(axis=0), result.ess.reshape(2, -1).min(axis=0)
    each = zip(contrasts, (centres + origin).T, spreads.T, rhat.tolist(), ess.tolist(), strict=True)
    return [Posterior(contrast, priors, *rest) for contrast, *rest in each], result
