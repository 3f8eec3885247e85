"""Each wording of a factor's levels as a design of its own."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from matchlift.analysis.design import Design
from matchlift.data.trials import level_column


def by_wording(design: Design, factor: str) -> Iterator[tuple[str, Design]]:
    """Each template of the treated levels, with its trials and their controls.

    An item's control is the one in the same wording if it has one, and otherwise any.
    """
    trials = design.trials
    is_control = pl.col(level_column(factor)) == trials.levels[factor][0]
    control = trials.frame.filter(is_control)
    treated = trials.frame.filter(~is_control).drop_nulls("template")
    for (template,), own in sorted(treated.partition_by("template", as_dict=True).items()):
        same = pl.col("template") == template
        partners = control.filter(same | ~same.any().over("model", "item", "cell"))
        yield template, Design(replace(trials, frame=pl.concat([partners, own])), design.group)
