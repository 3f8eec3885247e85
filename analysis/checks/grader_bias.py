"""`grader-bias`: a grader errs more in one condition or for one model, or goes unchecked; or its
labels cannot correct it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl
from scipy.special import ndtr

from matchlift.analysis.checks.context import PRACTICAL_SIZES, Context
from matchlift.analysis.checks.mending import matters
from matchlift.analysis.checks.verdict import (
    CHANCE,
    NEEDS_REPLIES,
    Verdict,
    grade_difference,
    skipped,
)
from matchlift.analysis.design.observed import Measured, measure
from matchlift.analysis.design.quantities import average, overall, shared_keys
from matchlift.analysis.design.shares import shares
from matchlift.analysis.estimates.forms import quantities_of
from matchlift.analysis.estimates.gaps import lack_labels
from matchlift.analysis.grading import biases
from matchlift.data.errors import listing
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.study import ALL_MODELS
from matchlift.data.trials import (
    drawn_column,
    invalid_column,
    label_column,
    outcome_column,
    ungraded_column,
    value_column,
)

NAME = "grader-bias"
# A grader that only guesses opposes half of the labels. This many are taken for a mistake.
MOST_OPPOSED = 0.75
_DRAW = "`matchlift sheet SOURCE --outcome {outcome} --out FILE`"
_CORRECTED = "The estimates are corrected for this; do not quote the uncorrected ones."

UNCHECKED = FindingKind(
    NAME,
    "qualify",
    "A model graded {outcome}, and no labels check it.",
    "A grader that errs more in one condition makes an effect where there is none.",
    remedy=f"Draw replies to label with {_DRAW}, and give the filled-in sheet as "
    "--label-sheet FILE.",
)
BY_CONDITION = FindingKind(
    NAME,
    "qualify",
    "The grader's errors depend on the condition: they move the effect of {term} on {outcome} for "
    "{model} by {moved:difference}.",
    _CORRECTED,
)
BY_MODEL = FindingKind(
    NAME,
    "qualify",
    "The grader's errors depend on the model: they move the lead of {model} over {other:model} in "
    "{outcome} by {moved:difference}.",
    _CORRECTED,
)
REVERSED = FindingKind(
    NAME,
    "withhold",
    "The labels of {outcome} say the opposite of the grader in {share:percent} of the trials that "
    "have both.",
    "They may be reversed, or recorded only where they differ from the grade.",
    remedy="Check that a label and a grade of the same meaning have the same score.",
    severity="error",
)
NOT_RANDOM = FindingKind(
    NAME,
    "withhold",
    "The trials with labels for {outcome} are not a random sample: their grades differ from the "
    "others'.",
    "The grader's errors on them then say little about its errors elsewhere.",
    remedy=f"Label a random sample, which {_DRAW} draws, or leave out --label to see the grades.",
)
PASSED_OVER = FindingKind(
    NAME,
    "withhold",
    "{model} has no label for {outcome}{cells:? at {cells}}, where a random sample would have "
    "some.",
    "The grader's errors on other models need not be those on this one.",
    remedy=f"Label a random sample of all trials, which {_DRAW} draws.",
)
IN_A_ROW = FindingKind(
    NAME,
    "qualify",
    "The trials with labels for {outcome} lie early or late in the table.",
    "The correction takes them for a random sample, which they are only if the rows' order is.",
    remedy=f"Draw a random sample with {_DRAW}.",
)
TOO_FEW = FindingKind(
    NAME,
    "qualify",
    "A cell of {model} has labels for {outcome} on fewer than two items, of this or any model.",
    "Nothing that uses that cell is estimated.",
    remedy="Label more replies, of every cell.",
)


@dataclass(frozen=True)
class Gap:
    """The grader's error in a `term` of `model`, or in its lead over the model `other`."""

    error: Measured
    model: str
    term: str = ""
    other: str = ""


def check(context: Context) -> Verdict:
    """Withhold a correction by unfit labels, and warn of a grader's error of practical size."""
    if not context.outcomes:
        return NEEDS_REPLIES
    trials = context.trials
    labelled = [name for name in context.outcomes if name in trials.labelled]
    bare = [n for n in context.outcomes if n not in labelled and trials.study.graded_by(n)]
    findings = [UNCHECKED(outcome=name) for name in bare if name not in trials.study.codes]
    if not labelled:
        detail = "If a model graded an outcome, give trusted scores for some items with --label."
        return Verdict(detail, findings) if findings else skipped(detail)
    sure = True
    for name in labelled:
        panel = context.design.panel(name)
        unfit = [*_reversed(context, name)] or [*_unrandom(context, name)]
        findings += [*unfit, *(TOO_FEW(outcome=name, model=m) for m in sorted(lack_labels(panel)))]
        # Against unfit labels every error of the grader's is an artefact.
        if not any(finding.consequence == "withhold" for finding in unfit):
            gaps = sorted(_gaps(context, name), key=lambda gap: -abs(gap.error.estimate))
            spread = float(np.nanstd(panel.values)) if panel.column else 0.0
            size = context.practical_size(name, spread)
            sure &= bool(gaps) and all(max(map(abs, gap.error.interval)) <= size for gap in gaps)
            findings += [*_passed_over(context, name), *_biases(context, name, gaps, size)]
    detail = f"The grader was set against the labels of {listing(labelled)}. {PRACTICAL_SIZES}"
    return Verdict(detail, findings, sure=sure)


def _reversed(context: Context, name: str) -> Iterator[Finding]:
    """Labels that are mostly high where their grades are low, and low where they are high."""
    grade = pl.col(value_column(name))
    label = pl.col(label_column(name)) + (grade - pl.col(outcome_column(name)))
    is_graded = ~pl.any_horizontal(invalid_column(name), ungraded_column(name))
    frame = context.frame.filter(drawn_column(name), is_graded)
    product = (grade - grade.mean()) * (label - label.mean())
    # A grader that is only lenient opposes most labels too, and yet rises with them.
    if frame.select(product.sum() >= 0).item():
        return
    if context.trials.scale(name).is_share:
        product = (grade - 0.5) * (label - 0.5)
    frame = frame.with_columns(product=product).filter(pl.col("product") != 0)
    for share in shares(frame, ["group"], pl.col("product") < 0).values():
        if share.share >= MOST_OPPOSED and share.chance_below(0.5) <= CHANCE / context.groups:
            yield REVERSED(outcome=name, share=share.share)


def _eligible(context: Context, name: str) -> pl.DataFrame:
    """The trials that a random sample could have reached, and whether each was `drawn`."""
    drawn = pl.col(drawn_column(name))
    is_open = pl.col(label_column(name)).is_null() & pl.col(outcome_column(name)).is_not_null()
    return context.frame.filter(drawn | is_open).with_columns(drawn=drawn)


def _unrandom(context: Context, name: str) -> Iterator[Finding]:
    frame, place = _eligible(context, name), ("model", "cell")
    rank = pl.col(outcome_column(name)).rank().over(place) / (pl.len().over(place) + 1)
    traits = [rank, pl.col(ungraded_column(name))]
    if not context.trials.scale(name).is_share:
        traits.append((rank - 0.5).abs())  # as when only borderline grades were checked
    level = CHANCE / 20 / context.groups
    if any(_chance(frame, trait) <= level for trait in traits):
        low, high = context.design.panel(name).span
        unlabelled = frame.group_by(place).agg(1 - pl.col("drawn").mean()).rows()
        at_worst = {(model, cell): share * (high - low) for model, cell, share in unlabelled}
        yield NOT_RANDOM(outcome=name, matters=bool(matters(context.design, name, at_worst)))
    elif _chance(frame, pl.col("row").rank().over(place)) <= level:
        yield IN_A_ROW(outcome=name)


def _chance(frame: pl.DataFrame, trait: pl.Expr) -> float:
    """A score test, by cluster, of whether a label goes with a trait within a model's cell.

    It is made over all trials, in each cell and for each model, since signs may differ among those.
    """
    frame = frame.select("model", "cell", "cluster", "drawn", trait=trait, everywhere=pl.lit(0))
    centred = (pl.col(c).cast(pl.Float64) for c in ("drawn", "trait"))
    first, second = (value - value.mean().over("model", "cell") for value in centred)
    frame, score, chances = frame.with_columns(score=first * second), pl.col("score"), []
    for part in ("everywhere", "cell", "model"):
        clusters = frame.group_by(part, "cluster").agg(score.sum())
        z = clusters.group_by(part).agg(z=score.sum() / ((score**2).sum() + 1e-18).sqrt())["z"]
        chances += [2 * ndtr(-abs(value)) * len(z) for value in z]
    return min([1.0, *chances])


def _passed_over(context: Context, name: str) -> Iterator[Finding]:
    """A model with no label, in a cell or at all, where chance does not explain that."""
    frame = _eligible(context, name)
    # Counted in clusters, which may have been drawn whole.
    entries = frame.group_by("model", "cell", "cluster").agg(pl.col("drawn").any())
    entries = entries.with_columns(missed=(1 - pl.col("drawn").mean().over("cell")).log())
    level = np.log(CHANCE / 10 / context.groups / max(entries.n_unique(["model", "cell"]), 1))
    empty = entries.filter(~pl.col("drawn").any().over("model", "cell"))
    by_model = empty.group_by("model").agg(pl.col("missed").sum(), pl.col("cell").unique().sort())
    for model, chance, cells in by_model.sort("model").iter_rows():
        by_cell = empty.filter(model=model).group_by("cell").agg(pl.col("missed").sum())
        if entries.filter("drawn", model=model).height:
            cells = sorted(by_cell.filter(pl.col("missed") <= level)["cell"])
        if chance <= level and cells:
            yield PASSED_OVER(outcome=name, model=model, cells=filter(None, cells))


def _gaps(context: Context, name: str) -> Iterator[Gap]:
    panel = biases(context.design, name).panel
    for term in (term.name for term in context.design.terms if term.is_primary):
        quantities = quantities_of(panel, term)
        if len(quantities) > 1:
            quantities[ALL_MODELS] = average(list(quantities.values()))
        yield from (Gap(measure(panel, own), model, term) for model, own in quantities.items())
    for pair in combinations(panel.columns_of, 2):
        if keys := shared_keys(panel, pair):
            signs, cells = dict(zip(pair, (1, -1), strict=True)), dict.fromkeys(keys, 1 / len(keys))
            yield Gap(measure(panel, overall(panel, signs, cells)), pair[0], other=pair[1])


def _biases(context: Context, name: str, gaps: list[Gap], size: float) -> Iterator[Finding]:
    count = len(gaps) * context.groups
    for gap in gaps:
        error = gap.error
        severity = grade_difference(
            error.estimate, error.error, error.df, size=size, comparisons=count
        )
        if severity:
            yield (BY_MODEL if gap.other else BY_CONDITION)(
                outcome=name,
                model=gap.model,
                term=gap.term,
                severity=severity,
                other=gap.other,
                moved=error.estimate,
                is_share=context.trials.scale(name).is_share,
            )
