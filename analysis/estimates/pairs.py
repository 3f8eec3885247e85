"""The measured difference between every two models, on the cells and items that both have."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import batched, combinations, compress

import numpy as np

from matchlift.analysis.design.observed import Measured, measure_all, measure_values, ranges, summed
from matchlift.analysis.design.panel import Array, Panel
from matchlift.analysis.design.quantities import Quantity, addends
from matchlift.analysis.estimates.measurement import Pair

# Values of pairs of models that are measured together.
AT_ONCE = 100_000


def pairs_of_models(
    panel: Panel,
    quantities: Mapping[str, tuple[Quantity, object]],
    difference: Callable[[str, str], Quantity],
    models: Sequence[str],
) -> Iterator[Pair]:
    """Each of these models minus each later one.

    `quantities` has each model's, with what says which cells it uses. Two models that have one
    value for each item, from the same cells, need only have those subtracted.
    """
    values: dict[str, Array] = {}
    for model in models if not (panel.independent or panel.labels) else ():
        parts = addends(panel, quantities[model][0])
        if len(parts) == 1:
            values[model] = np.where(parts[0].items, parts[0].values, np.nan)
    doubled = {
        model: [summed([(1, ends), (-1, ends)]) for ends in ranges(panel, quantities[model][0])]
        for model in values
    }

    def subtracted(pairs: Sequence[tuple[str, str]]) -> dict[tuple[str, str], Measured]:
        alike = [
            (a, b)
            for a, b in pairs
            if a in values and b in values and quantities[a][1] == quantities[b][1]
        ]
        if not alike:
            return {}
        gaps = np.array([values[model] - values[other] for model, other in alike]).T
        enough = np.count_nonzero(panel.by_cluster(~np.isnan(gaps)), axis=0) >= 2
        kept = list(compress(alike, enough))
        if not kept:
            return {}
        spans, limits = zip(*(doubled[model] for model, _ in kept), strict=True)
        gaps = gaps if enough.all() else gaps[:, enough]
        return dict(zip(kept, measure_values(gaps, panel.cluster, spans, limits), strict=True))

    for pairs in batched(combinations(models, 2), AT_ONCE // (len(panel.items) + 1) + 1):
        differences = subtracted(pairs)
        built = {pair: difference(*pair) for pair in pairs if pair not in differences}
        built = {pair: quantity for pair, quantity in built.items() if quantity}
        differences |= zip(built, measure_all(panel, list(built.values())), strict=True)
        yield from ((*pair, differences.get(pair)) for pair in pairs)
