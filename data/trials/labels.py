"""Trusted labels for a graded outcome, on the trials that have one."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from matchlift.data.errors import InputError, quoted
from matchlift.data.findings import Finding
from matchlift.data.numbers import counted, exact
from matchlift.data.scale import Scale
from matchlift.data.study import Outcome
from matchlift.data.trials import (
    drawn_column,
    invalid_column,
    label_column,
    outcome_column,
    value_column,
)
from matchlift.data.trials.columns import Rows
from matchlift.data.trials.outcomes import as_numbers
from matchlift.data.values import TRUTHS, as_text, blank_out, parse_numbers, trimmed

# What may have been drawn whole for labelling, the largest first.
_UNITS = (("item",), ("item", "model"), ("item", "cell"), ("item", "model", "cell"))


def read_labels(rows: Rows, frame: pl.DataFrame, name: str, spec: Outcome) -> list[pl.Series]:
    """The labels as the outcome is analysed, after its baseline, and which trials were drawn."""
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
    grade, invalid = pl.col(value_column(name)), pl.col(invalid_column(name))
    frame = frame.with_columns(label=label)
    given = pl.col("label").is_not_null()
    if not frame.select((given & grade.is_not_null()).any()).item():
        raise InputError(
            f"no trial has both a value for {quoted(name)} and a label in {quoted(spec.label)}. "
            "Label a random part of the items (`matchlift sheet` draws one), or leave out --label."
        )
    if lost := frame.select((given & grade.is_null()).sum()).item():
        rows.notice(
            Finding(
                "grader-bias",
                "note",
                f"{name} has no grade in {counted(lost, 'labelled trial')}. Those with none are "
                f"left out, labelled or not. To keep them, give --invalid {name}=0: labels then "
                "correct that score like any other.",
                outcome=name,
            )
        )
    # Where there was nothing to label, the rule for invalid trials is the truth as well.
    drawn, by_trial = _drawn(frame.with_columns(given=given, invalid=invalid), rows.study.seed)
    if by_trial and spec.invalid is not None:
        _doubt_lots(rows, name, frame.with_columns(added=~given & drawn))
    ruled = pl.when(drawn).then(grade)
    baseline = grade - pl.col(outcome_column(name))
    label = frame.select(pl.col("label").fill_null(ruled) - baseline).to_series()
    return [label.alias(label_column(name)), drawn.alias(drawn_column(name))]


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


def _drawn(frame: pl.DataFrame, seed: int) -> tuple[pl.Series, bool]:
    """The trials `given` a label, and the `invalid` ones that the same draw would have reached.

    The sample is random only if an invalid trial is as likely to be in it as a valid one. So it
    follows the unit that was labelled whole, and where that tells nothing, it is drawn by lot.
    Also whether that unit is the single trial.
    """
    given, invalid = pl.col("given"), pl.col("invalid")
    if not frame["invalid"].any():
        return frame["given"], False
    valid, cell = pl.col("collected") & ~invalid, ("group", "model", "cell")
    # Trials that differ only in this are exchangeable, so the rows' order changes no estimate.
    frame = frame.with_columns(
        nth=pl.int_range(pl.len()).over(*cell, "item", "invalid", "collected"),
        is_open=given.any().over(cell) | ~valid.any().over(cell),
    )
    unit = _unit(frame.filter(valid, "is_open"))
    frame = frame.with_columns(
        reached=given.any().over(unit),
        # A sheet that is partly filled in has its labels on some of the items only.
        near=pl.when(valid.sum().over("item") > valid.sum().over(unit)).then(
            given.sum().over("item") > given.sum().over(unit)
        ),
        unknown=invalid & ~valid.any().over(unit),
        lot=pl.struct(unit).rank("dense") - 1,
    )
    rate = given.filter(valid).mean()
    rate = pl.coalesce(
        pl.when(pl.col("near").is_not_null()).then(rate.over(*cell, "near")), rate.over(cell), rate
    )
    lots = pl.Series(np.random.default_rng(seed).random(frame.height)).gather(frame["lot"])
    # If such trials have labels of their own, the draw did not pass them by.
    kind = "status" if "status" in frame.columns else "collected"
    passed_by = pl.col("unknown") & ~(pl.col("unknown") & given).any().over(kind)
    added = pl.col("reached") | (passed_by & (rate > lots))
    return frame.select(given | (invalid & pl.col("is_open") & added)).to_series(), "nth" in unit


def _doubt_lots(rows: Rows, name: str, frame: pl.DataFrame) -> None:
    """Lots match a draw of each trial by itself, and not one of so many repetitions an item."""
    repeated = pl.len().over("group", "model", "item", "cell") > 1
    if frame.select((pl.col("added") & repeated).any()).item():
        rows.notice(
            Finding(
                "grader-bias",
                "warning",
                f"The labels of {name} are on single repetitions, so invalid ones joined by "
                "lot. That is right only if each trial was drawn alone: with a fixed number for "
                "each item, the effect is biased. Label whole items, or give --repetition if "
                "the labels are on the same repetition of each.",
                outcome=name,
            )
        )


def _unit(valid: pl.DataFrame) -> tuple[str, ...]:
    """The columns that name the largest unit whose valid trials have labels all or none."""
    given = pl.col("given")
    numbered = (
        [(*unit, "repetition") for unit in ((), *_UNITS[:3])] if "repetition" in valid else []
    )
    for unit in (*_UNITS, *numbered):
        if valid.select((given == given.any().over(unit)).all()).item():
            return unit
    return ("group", "item", "model", "cell", "invalid", "collected", "nth")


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
