"""`mixed-units`: some of an outcome's values are in another unit, such as percent."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.verdict import NEEDS_REPLIES, Verdict
from matchlift.analysis.design.panel import Array, Mask, Panel
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.trials.selection import sql_name

OTHER_UNIT = FindingKind(
    "mixed-units",
    "withhold",
    "{outcome} runs from {low:value} to {high:value} in some trials, and from {other_low:value} to "
    "{other_high:value} in others, as if in two units that differ by a factor of {factor}.",
    readings={
        "For the smaller unit, in place of the present outcome": '--outcome "{outcome}=CASE WHEN '
        '{name} > {top} THEN {name} / {factor}.0 ELSE {name} END"'
    },
)

# The tops of scales on which one score is commonly written.
SCALES = ((1, 100), (1, 10), (10, 100), (5, 100))


@dataclass(frozen=True)
class Split:
    """The `large` columns of a panel have values over `top`, which are `factor` times too large."""

    large: Mask
    top: float
    factor: int


def check(context: Context) -> Verdict:
    """Withhold the models or cells whose values are a round multiple of the others'."""
    if not context.outcomes:
        return NEEDS_REPLIES
    findings: list[Finding] = []
    for outcome in context.outcomes:
        panel = context.design.panel(outcome)
        if len(panel.mean) < 2 or panel.scale.is_share or panel.scale.is_change:
            continue
        if split := next(_splits(panel), None):
            findings += _findings(panel, split)
    detail = "The range of each model's values in each cell was compared with the others'."
    return Verdict(detail, findings)


def _splits(panel: Panel) -> Iterator[Split]:
    """Models really can differ tenfold, so the values must also fit the two units closely."""
    values, most = panel.recorded, np.nanmax(panel.recorded, axis=0)
    if np.nanmin(values) < 0:
        return

    def by_model(large: Mask) -> bool:
        return all(len(set(large[columns])) == 1 for columns in panel.columns_of.values())

    for top, other_top in SCALES:
        large, factor = most > top, other_top // top
        if most.max() > other_top or large.all() or not large.any():
            continue
        small, big = _positive(values[:, ~large]), _positive(values[:, large])
        # A treatment may multiply an amount, which then seldom ends just under both scales' tops.
        fills_both = most[~large].max() >= 0.8 * top and most.max() >= 0.8 * other_top
        # Only percent is far enough from a share to be told within a cell.
        apart = factor == 100 or ((by_model(large) or fills_both) and (big > top).mean() >= 0.9)
        uses_scale = np.nanmean(values[:, ~large]) >= top / 20 and (top > 1 or (small % 1).any())
        if not (apart and small.size and (uses_scale or set(big) == {other_top})):
            continue
        if _is_near(big[big > top].mean() / small.mean(), factor, factor**0.25):
            yield Split(large, top, factor)
    # Every cell may have some of each, with hardly a value between them.
    fractions, big = values[(values > 0) & (values < 1)], values[values > 1]
    is_split = fractions.size >= max(0.1 * big.size, 5 * big[big <= 5].size, 1)
    if is_split and 1 < most.max() <= 100 and _is_near(big.mean() / fractions.mean(), 100, 2):
        yield Split(most > 1, 1, 100)
    # Such as seconds and milliseconds.
    large = panel.mean > 30 * panel.mean.min()
    if large.any() and panel.mean.min() > 0 and by_model(large):
        ratios = panel.mean[large, None] / panel.mean[~large]
        if _is_near(np.median(ratios), 1000, 2) and ratios.max() < 5000:
            yield Split(large, float(f"{2 * most[~large].max():.1g}"), 1000)


def _positive(values: Array) -> Array:
    return values[values > 0]


def _is_near(ratio: float, factor: float, times: float) -> bool:
    return bool(factor / times <= ratio <= factor * times)


def _findings(panel: Panel, split: Split) -> Iterator[Finding]:
    """The smaller party is the odd one out. The other's numbers are right in their own unit."""
    # A cell with values in both units is never right, so then the large ones are odd.
    is_mixed = ((panel.recorded > 0) & (panel.recorded <= split.top))[:, split.large].mean(
        axis=0
    ) > 0.1
    odd = split.large if split.large.mean() <= 0.5 or is_mixed.any() else ~split.large
    small, big = panel.values[panel.values <= split.top], panel.values[panel.values > split.top]
    for model, columns in panel.columns_of.items():
        cells = [key[0] for (name, key), at in panel.column.items() if name == model and odd[at]]
        if cells:
            yield OTHER_UNIT(
                outcome=panel.outcome,
                model=model,
                cells=() if odd[columns].all() else cells,
                name=f"({panel.spec.sql})" if panel.spec.sql else sql_name(panel.outcome),
                low=small.min(),
                high=small.max(),
                other_low=big.min(),
                other_high=big.max(),
                top=split.top,
                factor=split.factor,
            )
