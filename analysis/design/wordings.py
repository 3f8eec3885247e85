"""Each wording of some cells as a design of its own."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import polars as pl

from matchlift.analysis.design import Design
from matchlift.data.trials import level_column


def by_wording(design: Design, factor: str) -> Iterator[tuple[str, Design]]:
    """Each template of the factor's treated levels, with its trials and their controls."""
    is_control = pl.col(level_column(factor)) == design.trials.levels[factor][0]
    for template in (
        design.trials.frame.filter(~is_control)["template"].drop_nulls().unique().sort()
    ):
        yield template, _worded(design, template, ~is_control, is_control)


def in_wording(
    design: Design, template: str, treated: Collection[str], controls: Collection[str]
) -> Design:
    """With only this template in the `treated` cells. Cells that are not named stay whole."""
    return _worded(design, template, *(pl.col("cell").is_in(list(c)) for c in (treated, controls)))


def _worded(design: Design, template: str, treated: pl.Expr, control: pl.Expr) -> Design:
    """An item's control is the one in the same wording if it has one, and otherwise any."""
    same = pl.col("template").eq(template)
    partnered = same.any().over("model", "item", "cell")
    frame = design.trials.frame.filter(same | ~(treated | (control & partnered)))
    return Design(replace(design.trials, frame=frame), design.group)
