"""Posterior draws of every effect and mean, by name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from matchlift.analysis.design.panel import Array

if TYPE_CHECKING:
    import xarray as xr

EFFECT_KEYS = ("group", "outcome", "model", "term")
MEAN_KEYS = ("group", "outcome", "model", "cell", "against")


@dataclass(frozen=True)
class Draws:
    """Arrays of (chain, draw), keyed by `EFFECT_KEYS` and by `MEAN_KEYS`.

    Draws are joint within one group and outcome. A quantity with no estimate has none.
    """

    effect: dict[tuple[str, ...], Array] = field(default_factory=dict)
    mean: dict[tuple[str, ...], Array] = field(default_factory=dict)


def posterior_tree(draws: Draws) -> "xr.DataTree":
    """For ArviZ: `effect` and `mean`, each along one dimension that has its keys as coordinates.

    A fit that ran longer than the others is thinned to their length.
    """
    import xarray as xr

    length = min((array.shape[1] for array in draws.mean.values()), default=0)
    posterior = xr.Dataset(
        {
            "effect": _variable("effect", draws.effect, EFFECT_KEYS, length),
            "mean": _variable("mean", draws.mean, MEAN_KEYS, length),
        }
        if draws.effect
        else {"mean": _variable("mean", draws.mean, MEAN_KEYS, length)}
    )
    return xr.DataTree.from_dict({"posterior": posterior})


def _variable(
    name: str, arrays: Mapping[tuple[str, ...], Array], keys: tuple[str, ...], length: int
) -> "xr.DataArray":
    import xarray as xr

    thinned = [array[:, :: array.shape[1] // length] for array in arrays.values()]
    values = np.stack(thinned, axis=-1) if thinned else np.zeros((0, 0, 0))
    dim = f"{name}_id"
    labels = np.array([" | ".join(filter(None, key)) for key in arrays], dtype=object)
    parts = {
        f"{name}_{part}": (dim, np.array([key[index] for key in arrays], dtype=object))
        for index, part in enumerate(keys)
    }
    coords = {"chain": np.arange(len(values)), "draw": np.arange(length), dim: labels}
    return xr.DataArray(values, dims=("chain", "draw", dim), coords=coords | parts)
