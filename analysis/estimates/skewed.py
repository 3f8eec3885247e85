"""Skewed amounts, such as counts of tokens, on few items.

Their error grows with their mean, and a sample that lacks the long tail shows too little of both.
A measured error is then least when it is most wrong, so it is not to be trusted alone, nor to
weigh a model in pooling.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from matchlift.analysis.design.observed import Measured
from matchlift.analysis.design.panel import Array, Panel
from matchlift.analysis.design.quantities import Quantity, weights
from matchlift.analysis.design.skew import SKEWED, skewness
from matchlift.data.findings import Finding, FindingKind

SKEW = FindingKind(
    "skew",
    "qualify",
    "{outcome} is skewed (skewness {skewness:.1f} within cells), so with {n:#item} the interval of "
    "a mean is too often too {right:?low}{right:!high}, and that of a large effect or difference "
    "too near zero.",
    remedy="{logged:?The ratio of geometric means does not have this fault.}"
    "{logged:!Add items, or analyse the share past a value (--threshold).}",
)
SKEW_FOR_LOG = replace(SKEW, readings={"To analyse its logarithm too": "--scale {outcome}=log"})


def needed_items(skew: float) -> float:
    """For a mean's t interval to hold (Sugden, Smith and Jones 2000)."""
    return 28 + 25 * skew**2


def skew_doubt(panel: Panel, quantities: Mapping[str, Quantity]) -> float:
    """From 0, where the errors of these quantities can be trusted, to 1. It moves gradually, so
    that no one trial makes an interval jump."""
    scale = panel.scale
    if len(quantities) < 2 or scale.ends or scale.is_change or scale.kind == "ordered":
        return 0.0
    values = panel.values[:, _columns(quantities)]
    skew, sizes = skewness(values)
    if not sizes.size:
        return 0.0
    amounts = np.abs(values - _start(values, skew))
    # Values that mostly tie at the start are rare events, which the floor for ties is for.
    spread_out = 10 * np.nanmedian(amounts) / np.nanmean(amounts)
    lacking = needed_items(skew) / float(np.median(sizes))
    return float(np.clip([abs(skew) / SKEWED - 1, lacking - 1, spread_out], 0, 1).prod())


def with_typical_error(
    panel: Panel, quantities: Mapping[str, Quantity], measured: Mapping[str, Measured], doubt: float
) -> dict[str, Measured]:
    """No model's error is less than the median model's, in proportion to their amounts."""
    values = panel.values[:, _columns(quantities)]
    start = _start(values, skewness(values)[0])
    amounts = {
        model: math.sqrt(
            np.sum((weights(panel, quantity) * (panel.mean - start)) ** 2 / panel.size)
        )
        for model, quantity in quantities.items()
    }
    relative = [measured[model].error / amount for model, amount in amounts.items() if amount]
    floors = {
        model: float(np.median(relative or [0])) * amount for model, amount in amounts.items()
    }
    return {
        model: replace(
            value,
            unseen=value.unseen + doubt * (floors[model] ** 2 - value.error**2),
            plain=value.plain or value,
        )
        if floors[model] > value.error
        else value
        for model, value in measured.items()
    }


def skew_findings(panel: Panel) -> Iterator[Finding]:
    """An outcome that is too skewed for its number of items."""
    if panel.scale.is_share or panel.scale.kind == "ordered":
        return
    skew, size = skewness(panel.values)
    if not size.size:
        return
    items, plain = float(np.median(size)), abs(skew) * np.sqrt(size.sum() / 6) > 3
    if plain and abs(skew) > SKEWED and items < needed_items(skew):
        logged = "log" in (panel.spec.scale or ())
        kind = SKEW_FOR_LOG if skew > 0 and panel.span[0] > 0 and not logged else SKEW
        yield kind(skewness=skew, n=round(items), right=skew > 0, logged=logged)


def _start(values: Array, skew: float) -> float:
    """The end of the values from which the long tail runs."""
    return float(np.nanmin(values) if skew > 0 else np.nanmax(values))


def _columns(quantities: Mapping[str, Quantity]) -> list[int]:
    return sorted(
        {column for quantity in quantities.values() for block in quantity for column in block}
    )
