"""`grader-bias`: a grader errs more in one condition or for one model, or goes unchecked."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl
from scipy.special import ndtr

from matchlift.analysis.checks.context import PRACTICAL_SIZES, Context
from matchlift.analysis.checks.verdict import (
    CHANCE,
    NEEDS_REPLIES,
    Verdict,
    grade_difference,
    skipped,
)
from matchlift.analysis.design.correction import FEWEST_FOR_SLOPE
from matchlift.analysis.design.observed import Measured, measure
from matchlift.analysis.design.quantities import overall, shared_keys
from matchlift.analysis.design.shares import shares
from matchlift.analysis.estimates.gaps import lack_labels
from matchlift.analysis.grading import biases, unpooled
from matchlift.data.errors import listing
from matchlift.data.findings import Finding
from matchlift.data.numbers import rough_difference, rough_percent
from matchlift.data.study import ALL_MODELS
from matchlift.data.trials import invalid_column, label_column, outcome_column, value_column

NAME = "grader-bias"
# A grader that only guesses opposes half of the labels. This many are taken for a mistake.
REVERSED = 0.75


@dataclass(frozen=True)
class Gap:
    """The grader's error in a `term` of `model`, or in its lead over the model `other`."""

    error: Measured
    model: str
    term: str = ""
    other: str = ""


def check(context: Context) -> Verdict:
    """Warn when the grader's error in an effect or a comparison is probably of practical size."""
    if not context.outcomes:
        return NEEDS_REPLIES
    trials = context.trials
    labelled = [name for name in context.outcomes if name in trials.labelled]
    bare = [n for n in context.outcomes if n not in labelled and trials.study.graded_by(n)]
    findings = [_unlabelled(name) for name in bare if name not in trials.study.codes]
    if not labelled:
        detail = "If a model graded an outcome, give trusted scores for some items with --label."
        return Verdict(detail, findings) if findings else skipped(detail)
    sure = True
    for name in labelled:
        gaps = sorted(_gaps(context, name), key=lambda gap: -abs(gap.error.estimate))
        values = context.design.panel(name).values
        size = context.practical_size(name, float(np.nanstd(values)) if values.size else 0.0)
        sure &= bool(gaps) and all(max(map(abs, gap.error.interval)) <= size for gap in gaps)
        findings += [*_unrandom(context, name), *_unseen(context, name), *_few(context, name)]
        mirrored = _reversed(context, name)
        # Against reversed labels every error of the grader's is an artefact.
        findings += [mirrored] if mirrored else _biases(context, name, gaps, size)
    detail = f"The grader was set against the labels of {listing(labelled)}. {PRACTICAL_SIZES}"
    return Verdict(detail, findings, sure=sure)


def _unlabelled(name: str) -> Finding:
    message = (
        f"A model graded {name}, and no labels check it. A grader that errs more in one condition "
        "makes an effect where there is none. Draw replies to label with "
        f"{_sheet_command(name)}, and give the filled-in sheet as --label-sheet FILE."
    )
    return Finding(NAME, "warning", message, outcome=name)


def _sheet_command(name: str) -> str:
    return f"`matchlift sheet SOURCE --outcome {shlex.quote(name)} --out FILE`"


def _reversed(context: Context, name: str) -> Finding | None:
    """Labels that are mostly high where their grades are low, and low where they are high."""
    grade = pl.col(value_column(name))
    label = pl.col(label_column(name)) + (grade - pl.col(outcome_column(name)))
    frame = context.frame.filter(label.is_not_null(), ~pl.col(invalid_column(name)))
    product = (grade - grade.mean()) * (label - label.mean())
    # A grader that is only lenient opposes most labels too, and yet rises with them.
    if frame.select(product.sum() >= 0).item():
        return None
    if context.trials.scale(name).is_share:
        product = (grade - 0.5) * (label - 0.5)
    frame = frame.with_columns(product=product).filter(pl.col("product") != 0)
    opposed = shares(frame, ["group"], pl.col("product") < 0)
    for share in opposed.values():
        if share.share >= REVERSED and share.chance_below(0.5) <= CHANCE / context.groups:
            message = (
                f"The labels of {name} are probably reversed: they say the opposite of the grader "
                f"in {rough_percent(share.share)} of the trials that have both. The estimates "
                "follow the labels, so their signs may be wrong. Check that a label and a grade "
                "of the same meaning have the same score."
            )
            return Finding(NAME, "error", message, outcome=name)
    return None


def _gaps(context: Context, name: str) -> Iterator[Gap]:
    wrong = biases(context.design, name)
    panel = wrong.panel(name)
    for term in (term.name for term in wrong.terms if term.is_primary):
        found = unpooled(wrong, name, term)
        # With one model, (all) would say the same again.
        models = [model for model in found if model != ALL_MODELS or len(found) > 2]
        yield from (Gap(found[model], model, term) for model in models)
    for pair in combinations(panel.columns_of, 2):
        if keys := shared_keys(panel, pair):
            signs, cells = dict(zip(pair, (1, -1), strict=True)), dict.fromkeys(keys, 1 / len(keys))
            yield Gap(measure(panel, overall(panel, signs, cells)), pair[0], other=pair[1])


def _biases(context: Context, name: str, gaps: list[Gap], size: float) -> Iterator[Finding]:
    share, count = context.trials.scale(name).is_share, len(gaps) * context.groups
    for gap in gaps:
        one = gap.error
        severity = grade_difference(one.estimate, one.error, one.df, size=size, comparisons=count)
        if not severity:
            continue
        moved = rough_difference(one.estimate, share)
        what = (
            f"on the model: it moves the lead of {gap.model} over {gap.other} in {name}"
            if gap.other
            else f"on the condition: it moves the effect of {gap.term} on {name} for {gap.model}"
        )
        message = (
            f"The grader's errors depend {what} by {moved}. The estimates are corrected for this; "
            "do not quote the uncorrected ones."
        )
        yield Finding(NAME, severity, message, gap.model, name, gap.term)


def _unseen(context: Context, name: str) -> Iterator[Finding]:
    """A cell with grades and too few labels has no corrected estimate."""
    for model in sorted(lack_labels(context.design.panel(name))):
        message = (
            f"In some cell, {model} has labels for {name} on fewer than two items, so nothing that "
            "uses that cell is estimated. Label every model and cell of the items that you draw."
        )
        yield Finding(NAME, "warning", message, model, name)


def _few(context: Context, name: str) -> Iterator[Finding]:
    panel = context.design.panel(name)
    counts = panel.trusted.sum(axis=0)
    short = (counts < FEWEST_FOR_SLOPE) & (counts < panel.size)
    if models := [model for model, own in panel.columns_of.items() if short[own].any()]:
        message = (
            f"For {listing(models)}, {name} has labels on as few as {counts[short].min()} items in "
            f"a cell. Under {FEWEST_FOR_SLOPE}, an estimate rests on those labels alone, and the "
            "grades add nothing. Label more items."
        )
        yield Finding(NAME, "note", message, outcome=name)


def _unrandom(context: Context, name: str) -> Iterator[Finding]:
    """Score tests, by cluster, of whether having a label goes with something else in a cell."""
    grade, given = pl.col(outcome_column(name)), pl.col(label_column(name)).is_not_null()
    traits = {"their grades differ": grade, "they lie early or late in the table": pl.col("row")}
    frame = context.frame.filter(grade.is_not_null())

    def centred(value: pl.Expr) -> pl.Expr:
        return value - value.mean().over("model", "cell")

    for seen, trait in traits.items():
        score = centred(given.cast(pl.Float64)) * centred(trait.rank().over("model", "cell"))
        sums = frame.select("cluster", score=score).group_by("cluster").sum()["score"].to_numpy()
        spread = np.sqrt(sums @ sums)
        if (
            spread
            and 2 * ndtr(-abs(sums.sum()) / spread) <= CHANCE / 2 / len(traits) / context.groups
        ):
            message = (
                f"The trials with labels for {name} do not look like a random part: {seen}. The "
                "correction assumes that they are, and may be biased. Draw them with "
                f"{_sheet_command(name)}."
            )
            yield Finding(NAME, "warning", message, outcome=name)
            return
