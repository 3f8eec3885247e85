"""Each wording of some cells as a design of its own."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from matchlift.analysis.design import Design


def in_wording(
    design: Design, template: str, treated: Collection[str], controls: Collection[str]
) -> Design:
    """With only this template in the `treated` cells. Cells that are not named stay whole.

    An item's control is the one in the same wording if it has one, and otherwise any.
    """
    is_treated, is_control = (pl.col("cell").is_in(list(cells)) for cells in (treated, controls))
    same = pl.col("template").eq(template)
    partnered = same.any().over("model", "item", "cell")
    frame = design.trials.frame.filter(same | ~(is_treated | (is_control & partnered)))
    return Design(replace(design.trials, frame=frame), design.group)
