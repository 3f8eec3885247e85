"""The checked trials as one plain table, to read or to take to another program."""

import re
from pathlib import Path

import polars as pl

from matchlift.data.trials import (
    OK,
    Trials,
    drawn_column,
    invalid_column,
    label_column,
    level_column,
    outcome_column,
    ungraded_column,
    value_column,
)
from matchlift.data.trials.columns import snake_case
from matchlift.data.trials.failures import REPLY_COLUMN
from matchlift.data.values import labels

# The headers under which a source may hold each text, the likeliest first.
_TEXTS = {
    "prompt": ("prompt_text", "prompt", r"((user|full|raw)_)?(prompt|input)|question(_text)?"),
    "reply": ("reply", r"((model|raw|llm)_)?(response|completion|output)", REPLY_COLUMN.pattern),
}


def trial_table(trials: Trials, folder: Path | None = None) -> pl.DataFrame:
    """A row for each trial that the study keeps, once, in the cell where it was run.

    Parameters
    ----------
    trials : Trials
    folder : path, optional
        The folder of a collected study, whose prompts are then rendered again.

    Returns
    -------
    polars.DataFrame
        `model` and `item`; `group` and `cluster` if the study has them; `cell` and each factor's
        level if it has factors; `status`; each outcome as a number, with `NAME_change` from its
        baseline and `label_NAME`; `prompt` and `reply`, empty where the source has none; and then
        the source's other columns. One of those that has such a name and other values is kept as
        `NAME (source)`. Beside a factor called `prompt`, the text is `prompt_text`.
    """
    frame, study = trials.originals(), trials.study
    source = trials.table.drop(pl.selectors.object())[frame["row"]]
    checked = frame.select(**_checked_columns(trials))
    if folder and not (study.replay and study.replay.recorded):
        from matchlift.harness.tasks.materials import exchanges

        source = source.with_columns(exchanges(folder, source).get_columns())
        if "tool_calls" in source:
            said = pl.concat_str("reply", "tool_calls", separator="\n", ignore_nulls=True)
            source = source.with_columns(reply=said.str.strip_chars()).drop("tool_calls")
    for name, patterns in _TEXTS.items():
        header = _text_column(trials, source, patterns)
        text = source[header] if header else pl.repeat(None, frame.height, dtype=pl.String)
        checked = checked.with_columns(text.alias(f"{name}_text" if name in checked else name))
    others = []
    for column in source.drop("prompt_text", strict=False):
        if column.name not in checked:
            others.append(_typed(column))
        elif column.dtype.is_nested() or not labels(column).equals(labels(checked[column.name])):
            others.append(_typed(column).alias(f"{column.name} (source)"))
    return checked.with_columns(others)


def _checked_columns(trials: Trials) -> dict[str, pl.Expr]:
    study, frame = trials.study, trials.frame
    present = {
        "group": study.columns.by,
        "model": True,
        "item": True,
        "cluster": study.columns.cluster,
        "cell": trials.levels,
    }
    columns = {name: pl.col(name) for name, wanted in present.items() if wanted}
    columns |= {factor: pl.col(level_column(factor)) for factor in trials.levels}
    status = pl.col("status") if "status" in frame else pl.lit(OK)
    ungraded = dict.fromkeys(study.outcomes, pl.lit(False))
    ungraded |= {name: pl.col(ungraded_column(name)) for name in trials.labelled}
    if study.outcomes:
        unusable = pl.all_horizontal(pl.col(invalid_column(n)) | ungraded[n] for n in ungraded)
        status = pl.when(unusable, status == OK).then(pl.lit("invalid")).otherwise(status)
    columns["status"] = status
    for name, spec in study.outcomes.items():
        value, analysed = pl.col(value_column(name)), pl.col(outcome_column(name))
        columns[name] = pl.when(~ungraded[name]).then(value)
        if spec.baseline:
            columns[f"{name}_change"] = pl.when(~ungraded[name]).then(analysed)
        if name in trials.labelled:
            # The score that a rule gives an invalid trial is nobody's label.
            is_given = pl.col(drawn_column(name)) | ~pl.col(invalid_column(name))
            label = pl.col(label_column(name)) + (value - analysed)
            columns[f"label_{name}"] = pl.when(is_given).then(label)
    return columns


def _text_column(trials: Trials, source: pl.DataFrame, patterns: tuple[str, ...]) -> str | None:
    study = trials.study
    taken = {*study.factors, *study.outcomes, study.columns.correct, *trials.added}
    # A plain `answer` is as often the key.
    taken = (taken | {"answer"}) - {"reply", "prompt_text"}
    texts = [name for name in source.select(pl.selectors.string()).columns if name not in taken]
    fitting = (name for form in patterns for name in texts if re.fullmatch(form, snake_case(name)))
    return next(fitting, None)


def _typed(column: pl.Series) -> pl.Series:
    """Text as numbers where it holds nothing else. `007` stays text, and so does a long id."""
    if column.dtype != pl.String or column.null_count() == len(column):
        return column
    known = column.drop_nulls()
    if not known.str.contains(r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?$").all():
        return column
    return column.cast(pl.Float64 if known.str.contains("[.eE]").any() else pl.Int64, strict=False)
