"""`item-overlap`: a level and its control have few items in common, or none."""

from collections.abc import Iterator

import numpy as np

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.selected_on_outcome import selected_cells
from matchlift.analysis.checks.verdict import NEEDS_FACTOR, NEEDS_REPLIES, Verdict, skipped
from matchlift.analysis.design.panel import Panel
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.numbers import rough_percent

NAME = "item-overlap"
_SEEN = "The sides of {term} share only {shared:#item}, and each has {least} or more."
TINY = FindingKind(
    NAME,
    "withhold",
    _SEEN,
    "A paired effect would rest on those and leave out the rest.",
    readings={"If items were assigned to levels at random": "--independent"},
)
PARTIAL = FindingKind(
    NAME,
    "qualify",
    "{term} rests on the {shared:#item} that all its sides have, of {most}.",
    "The effect is about those alone.",
    remedy="Run every item at every level.",
)
# The share of items that may go unpaired without a word.
SIZE = 0.10
# An overlap is an accident, such as ids that collide, if it is under this part of every side and
# too small to be a study of its own.
ACCIDENT, STUDY = 0.25, 30


def check(context: Context) -> Verdict:
    """Withhold an effect that pairs a handful of items, where each side has many more."""
    if not context.varied:
        return NEEDS_FACTOR
    if not context.outcomes:
        return NEEDS_REPLIES
    if context.trials.study.data.independent:
        return skipped("Independent runs share no items.")
    if context.trials.study.carries or selected_cells(context):
        return skipped("Some levels have their own items: see selected-on-outcome.")
    panels = [context.design.panel(outcome) for outcome in context.outcomes]
    findings = dict.fromkeys(finding for panel in panels for finding in _findings(panel))
    detail = (
        "The items of each effect's sides were compared. The practical size is "
        f"{rough_percent(SIZE)} of a side's items."
    )
    return Verdict(detail, list(findings))


def _findings(panel: Panel) -> Iterator[Finding]:
    """For each model and term, by the comparison within it that shares the fewest items."""
    if panel.planned.all():
        return
    for term in panel.terms:
        for model in panel.columns_of:
            overlaps = []
            for stratum in panel.strata[term.name]:
                if all((model, key) in panel.column for key in stratum):
                    run = panel.planned[:, [panel.column[model, key] for key in stratum]]
                    sizes = run.sum(axis=0)
                    overlaps.append((np.all(run, axis=1).sum(), sizes.min(), sizes.max()))
            # Sides that share under two items are estimated unpaired, and that is said there.
            shared, least, most = min((o for o in overlaps if o[0] >= 2), default=(0, 0, 0))
            if shared < min(ACCIDENT * least, max(STUDY, least / 20)):
                yield TINY(model=model, term=term.name, shared=shared, least=least)
            elif shared < (1 - SIZE) * most and term.is_primary:
                subset = shared >= (1 - SIZE) * least
                yield PARTIAL(
                    model=model, term=term.name, matters=not subset, shared=shared, most=most
                )
