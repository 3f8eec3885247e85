"""Trusted labels for a graded outcome, on the trials that have one."""

from collections.abc import Mapping

import polars as pl

from matchlift.data.errors import InputError, quoted
from matchlift.data.findings import FindingKind
from matchlift.data.numbers import exact
from matchlift.data.scale import Scale
from matchlift.data.study import Outcome
from matchlift.data.trials import (
    drawn_column,
    invalid_column,
    label_column,
    ungraded_column,
    value_column,
)
from matchlift.data.trials.columns import Rows
from matchlift.data.trials.outcomes import as_numbers, outcome_columns
from matchlift.data.values import TRUTHS, as_text, blank_out, parse_numbers, trimmed

UNGRADED = FindingKind(
    "grader-bias",
    "repair",
    "{outcome} has no grade in {n:#trial}, of which {labelled} {labelled:has/have} a label.",
    "These trials are kept, and their labels stand for the others.",
)


def read_labels(rows: Rows, frame: pl.DataFrame, name: str, spec: Outcome) -> list[pl.Series]:
    """The labels as the outcome is analysed, after its baseline, and which trials were drawn.

    Trials with no grade stay in the analysis if labels reach their kind. The correction allows any
    stand-in for their grade, and the mean of those labels is the best.
    """
    assert spec.label is not None
    scale = Scale.of(spec)
    if scale.is_matched:
        raise InputError(
            f"--label cannot correct {quoted(name)}, which follows from the choice and the target. "
            "Name the grader's own score as the --outcome, and label that."
        )
    wanted, purpose = frame["collected"], f"the labels of {name}"
    written = rows.column_or_sql(spec.label, "--label", wanted)
    label = as_numbers(rows, _scored(written, rows.study.verdicts_of(name)), purpose, wanted)
    _check_scale(rows, name, scale, label)
    grade, invalid = frame[value_column(name)], frame[invalid_column(name)]
    if not (label.is_not_null() & grade.is_not_null()).any():
        raise InputError(
            f"no trial has both a value for {quoted(name)} and a label in {quoted(spec.label)}. "
            "Label a random part of the items (`matchlift sheet` draws one), or leave out --label."
        )
    baseline = pl.zeros(len(label), eager=True)
    if spec.baseline:
        baseline = as_numbers(rows, rows.column(spec.baseline, "a baseline"), "a baseline", wanted)
    label = blank_out(label, baseline.is_null() | (grade.is_null() & ~invalid))
    given, lacking = label.is_not_null(), invalid & baseline.is_not_null()
    kind = frame.get_column("status", default=wanted)
    reached = lacking & kind.is_in(kind.filter(lacking & given).unique().implode())
    # Where there was nothing to label, the rule for invalid trials is the truth as well.
    label = label.fill_null(blank_out(grade, ~invalid | reached))
    # Somebody may have labelled every trial that the grader failed on, besides the sample.
    drawn = given & ~reached if (given | ~reached).all() else given
    ungraded = reached & grade.is_null()
    if ungraded.any():
        rows.notice(UNGRADED(outcome=name, n=ungraded.sum(), labelled=(ungraded & given).sum()))
        stand_in = pl.lit(label.filter(ungraded).sort()).mean()
        grade = pl.select(pl.when(ungraded).then(stand_in).otherwise(grade)).to_series()
    return [
        *outcome_columns(name, grade - baseline, invalid & ~ungraded, grade),
        (label - baseline).alias(label_column(name)),
        drawn.alias(drawn_column(name)),
        ungraded.alias(ungraded_column(name)),
    ]


def disagree(one: pl.Series, other: pl.Series, verdicts: Mapping[str, float]) -> pl.Series:
    """Where two written labels stand for different scores; null where either is empty."""
    words = [_scored(label, verdicts).str.to_lowercase() for label in (one, other)]
    truths = {word: str(int(truth)) for word, truth in TRUTHS.items()}
    first, second = (parse_numbers(each.replace(truths), None) for each in words)
    return (first != second).fill_null(words[0] != words[1])


def _scored(label: pl.Series, verdicts: Mapping[str, float]) -> pl.Series:
    """A grader's words as their scores, since its yes may be 0. A number is a score already."""
    if not verdicts or label.dtype.is_numeric() or label.dtype == pl.Boolean:
        return label
    scores = {word.strip().lower(): score for word, score in verdicts.items()}
    truths = {TRUTHS[word]: score for word, score in scores.items() if word in TRUTHS}
    scores = {word: truths[truth] for word, truth in TRUTHS.items() if truth in truths} | scores
    text = trimmed(as_text(label))
    spelled = {word: str(score) for word, score in scores.items()}
    scored = text.str.to_lowercase().replace_strict(spelled, default=None, return_dtype=pl.String)
    return blank_out(scored, parse_numbers(text, None).is_not_null()).fill_null(text)


def _check_scale(rows: Rows, name: str, scale: Scale, label: pl.Series) -> None:
    if scale.ends is None:
        return
    outside = ~label.is_between(*scale.ends)
    if outside.any():
        low, high = map(exact, scale.ends)
        raise InputError(
            f"the labels of {quoted(name)} lie outside its scale, {low} to {high}, in "
            f"{rows.place(outside, label)}. Put both on one scale with SQL, as in "
            f'--label "{name}=rating >= 3", or give --bounds.'
        )
