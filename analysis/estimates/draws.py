"""Posterior draws of every effect and mean, by name."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields

import numpy as np

from matchlift.analysis.design.panel import Array
from matchlift.analysis.design.scores import Key
from matchlift.analysis.estimates.fit import Posterior
from matchlift.data.results.netcdf import Tree, Variable

EFFECT_KEYS = ("group", "outcome", "model", "term")
MEAN_KEYS = ("group", "outcome", "model", "cell", "against")
CONTRAST_KEYS = ("group", "outcome", "term")

type Named = dict[tuple[str, ...], Array]


@dataclass(frozen=True)
class Draws:
    """Arrays of (chain, draw). They are joint within one group and outcome.

    `effect` is keyed by `EFFECT_KEYS`, as are each `observed` effect and the observed effects that
    the fit would have `replicated`. `mean` is keyed by `MEAN_KEYS`, and the `centre` and `spread`
    of the models by `CONTRAST_KEYS`. A quantity with no estimate has none.
    """

    effect: Named = field(default_factory=dict)
    mean: Named = field(default_factory=dict)
    centre: Named = field(default_factory=dict)
    spread: Named = field(default_factory=dict)
    observed: Named = field(default_factory=dict)
    replicated: Named = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        about: tuple[str, str],
        effects: Mapping[str, Posterior],
        means: Mapping[Key, Posterior],
        chains: int,
    ) -> "Draws":
        """The draws of the group and outcome that they are `about`."""
        draws = cls()
        for term, posterior in effects.items():
            # Two draws on, so that a replicate's error is not the one that made its effect.
            errors = np.roll(posterior.errors, 2, axis=0).T
            for (model, value), model_draws, error in zip(
                posterior.evidence.measured.items(), posterior.draws().T, errors, strict=True
            ):
                key = (*about, model, term)
                draws.effect[key] = model_draws.reshape(chains, -1)
                draws.observed[key] = np.asarray(value.estimate)
                draws.replicated[key] = np.clip(model_draws + error, *value.limits).reshape(
                    chains, -1
                )
            if posterior.pooling:
                draws.centre[*about, term] = posterior.pooling.centre.reshape(chains, -1)
                draws.spread[*about, term] = posterior.pooling.spread.reshape(chains, -1)
        for cell, posterior in means.items():
            for model, model_draws in zip(posterior.column, posterior.draws().T, strict=True):
                draws.mean[*about, model, *cell] = model_draws.reshape(chains, -1)
        return draws

    def update(self, other: "Draws") -> None:
        for kind in fields(self):
            getattr(self, kind.name).update(getattr(other, kind.name))


def posterior_tree(draws: Draws) -> Tree:
    """The groups that ArviZ expects. Each variable runs along one dimension, which has its keys as
    coordinates."""
    effect = _labels("effect", draws.effect, EFFECT_KEYS)
    chains, length = next(iter(draws.mean.values()), np.zeros((0, 0))).shape
    samples = {"chain": Variable(("chain",), np.arange(chains))}
    samples["draw"] = Variable(("draw",), np.arange(length))

    def variable(dim: str, arrays: Named, kind: type = np.float64) -> Variable:
        values: Array = np.array(list(arrays.values()), kind).reshape(len(arrays), chains, length)
        return Variable(("chain", "draw", f"{dim}_id"), np.moveaxis(values, 0, -1))

    posterior = samples | _labels("mean", draws.mean, MEAN_KEYS)
    posterior["mean"] = variable("mean", draws.mean)
    if not draws.effect:
        return {"posterior": posterior}
    posterior = {"effect": variable("effect", draws.effect)} | posterior | effect
    if draws.centre:
        posterior |= _labels("contrast", draws.centre, CONTRAST_KEYS)
        posterior["centre"] = variable("contrast", draws.centre)
        posterior["spread"] = variable("contrast", draws.spread)
    observed = Variable(("effect_id",), np.array(list(draws.observed.values())))
    replicated = variable("effect", draws.replicated, np.float32)
    return {
        "posterior": posterior,
        "observed_data": effect | {"observed_effect": observed},
        "posterior_predictive": samples | effect | {"observed_effect": replicated},
    }


def _labels(name: str, arrays: Named, keys: tuple[str, ...]) -> dict[str, Variable]:
    dim = f"{name}_id"
    columns = {f"{name}_{part}": [key[n] for key in arrays] for n, part in enumerate(keys)}
    columns[dim] = [" | ".join(filter(None, key)) for key in arrays]
    return {
        title: Variable((dim,), np.array(texts, dtype=object)) for title, texts in columns.items()
    }
