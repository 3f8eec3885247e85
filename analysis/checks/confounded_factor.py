"""`confounded-factor`: a level differs from its control in more than the factor."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import chdtrc

from matchlift.analysis.checks import columns
from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.selected_on_outcome import selected_cells
from matchlift.analysis.checks.verdict import CHANCE, NEEDS_FACTOR, Verdict, skipped
from matchlift.data.findings import Finding, Severity
from matchlift.data.numbers import counted, rough_percent
from matchlift.data.trials import level_column, term_name
from matchlift.data.trials.columns import match_column, snake_case
from matchlift.data.trials.names import NUISANCE

NAME = "confounded-factor"
# The share of a level's items that lack the control, and Goodman and Kruskal's tau.
UNPAIRED_SIZE = 0.10
SIZE = 0.30
# Where the level was stored, and its own text.
LABEL = re.compile(r"(^|_)(file|filename|path|log|prompt|instructions?|message)$")
OTHER_SIZE = 0.80


def check(context: Context) -> Verdict:
    """Warn when levels share no items, or another column predicts the level beyond `SIZE`."""
    if not context.varied:
        return NEEDS_FACTOR
    findings = [
        finding
        for factor in context.varied
        for finding in _models(context, factor) or _items(context, factor)
    ]
    frame = context.originals
    if context.trials.study.carries or selected_cells(context):
        # The items that were not run again take no part in any difference.
        run = context.frame.unique(["model", "row"], keep="first")
        again = run.filter(pl.col("cell").n_unique().over("model", "item") > 1)
        frame = frame.filter(pl.col("row").is_in(again["row"].implode()))
    frame = columns.some_items(frame)
    rivals = list(_columns(context, frame))
    doubts = ["Some levels have their own items."] if selected_cells(context) else []
    for factor in context.varied:
        findings += _predictors(context, frame, factor, rivals, doubts)
    others = counted(len(rivals) - 1, "other column")
    if context.trials.study.data.independent:
        compared = f"Independent runs share no items. Each factor was compared with {others}."
        if len(rivals) == 1 and not findings:
            return skipped("Needs other columns: only random assignment protects independent runs.")
    else:
        others = f", and with {others}" * (len(rivals) > 1)
        compared = f"Each level was compared with its control for shared items{others}."
    detail = (
        f"{' '.join([*doubts[:1], compared])} The practical sizes are "
        f"{rough_percent(UNPAIRED_SIZE)} of items unpaired, and a column that removes "
        f"{rough_percent(SIZE)} of the errors in guessing the level."
    )
    return Verdict(detail, findings, sure=not doubts)


def _items(context: Context, factor: str) -> Iterator[Finding]:
    control = context.trials.levels[factor][0]
    if context.trials.study.data.independent:
        return
    pairing = _pairing(context, factor)
    selected = context.frame.filter(pl.col("cell").is_in(selected_cells(context)))
    for level, (shared, total) in pairing.items():
        term, controls = term_name({factor: level}), pairing[control][1]
        if level in selected[level_column(factor)]:
            continue
        if total - shared <= UNPAIRED_SIZE * total:
            if controls - shared > UNPAIRED_SIZE * controls:
                message = (
                    f"{factor}={level} was run on only {shared:,} of the control's {controls:,} "
                    "items. The effect is about those alone."
                )
                yield Finding(NAME, "note", message, term=term)
            continue
        if shared:
            message = (
                f"Only {shared:,} of the {total:,} items with {factor}={level} also have the "
                f"control, {control}. The effect is about those alone."
            )
        else:
            message = (
                f"{factor}={level} shares no item with the control, {control}, in any model. "
                "Unless items were assigned to levels at random, the effect may be a difference "
                "between the items."
            )
        message += " Run every item at every level"
        message += "." if shared else "; if each row is a run of its own, give --independent."
        yield Finding(NAME, "warning", message, term=term)


def _pairing(context: Context, factor: str) -> dict[str, tuple[int, int]]:
    """For each level, if the control occurs: its items on which some model has the control too,
    and all its items."""
    level, control = pl.col(level_column(factor)), context.trials.levels[factor][0]
    counts = (
        context.frame.select("model", "item", level)
        .unique()
        .with_columns(shared=(level == control).any().over("model", "item"))
        .group_by("item", level)
        .agg(pl.col("shared").any())
        .group_by(level)
        .agg(pl.col("shared").sum(), pl.len())
    )
    rows = {name: (shared, total) for name, shared, total in counts.iter_rows()}
    return {name: rows[name] for name in context.levels[factor] if control in rows}


def _models(context: Context, factor: str) -> list[Finding]:
    levels = context.frame.group_by("model").agg(pl.col(level_column(factor)).n_unique())
    if (levels[level_column(factor)] > 1).any():
        return []
    message = (
        f"Each model has only one level of {factor}, so its effect cannot be told from the "
        "difference between models. Run each model at every level."
    )
    return [Finding(NAME, "error", message)]


def _columns(context: Context, frame: pl.DataFrame) -> Iterator[tuple[str, str, pl.Series]]:
    """The name, kind and values of each column that could stand in for a factor."""
    study = context.trials.study
    for factor in context.varied:
        yield factor, "factor", frame[level_column(factor)]
    if context.has("template"):
        yield str(study.columns.template), "template", frame["template"]
    if context.has("n_options"):
        yield "the number of options", "design", frame["n_options"]
    if context.has("correct_positions"):
        yield "the right answer's position", "design", frame["correct_positions"].list.min()
    # Paired items are in every level alike, but independent runs of a kind may heap in one.
    for name in dict.fromkeys(study.subgroup or ()):
        if column := match_column(context.trials.table.columns, name):
            yield column, "design", context.trials.table[column].gather(frame["row"])
    for values in columns.few_valued(context, frame):
        # A column with no role may be a result or a label of the level, so its name decides.
        words = snake_case(values.name)
        if LABEL.search(words):
            continue
        known = columns.suggests(words, NUISANCE)
        yield values.name, "design" if known else "unknown", values


def _predictors(
    context: Context,
    frame: pl.DataFrame,
    factor: str,
    rivals: list[tuple[str, str, pl.Series]],
    doubts: list[str],
) -> list[Finding]:
    """Adds to `doubts` what is large enough to matter but could be chance."""
    level = frame[level_column(factor)]
    units = frame.select("cluster", level_column(factor)).n_unique()
    findings = []
    for name, kind, values in rivals:
        if kind == "factor" and name == factor:
            continue
        counts = pl.DataFrame({"value": values, "level": level}).group_by("value", "level").len()
        if kind != "factor" and _only_at_some_levels(counts):
            continue
        if kind == "template":
            # A level's own wordings are the level; only those that levels share can be uneven.
            counts = counts.filter(pl.len().over("value") > 1, pl.col("value").is_not_null())
        tau, chance = association(counts, units)
        aliased = kind == "factor" and tau == 1
        if not aliased and chance > CHANCE / (len(rivals) * len(context.varied) * context.groups):
            if kind != "unknown" and tau >= SIZE:
                doubts.append(f"{name} goes with {factor} in these few trials, perhaps by chance.")
            continue
        severity: Severity
        if kind != "unknown" and tau >= SIZE:
            severity = "error" if aliased else "warning"
        elif tau >= OTHER_SIZE and not _is_label(counts):
            severity = "note"
        else:
            continue
        message = _message(name, factor, tau, severity)
        terms = [term_name({factor: one}) for one in context.levels[factor][1:]]
        terms = terms if len(context.varied) > 1 else [""]
        findings += [Finding(NAME, severity, message, term=term) for term in terms]
    return findings


def _message(name: str, factor: str, tau: float, severity: Severity) -> str:
    how = "exactly" if tau == 1 else f"(it removes {rough_percent(tau)} of the errors in guessing)"
    seen = f"The level of {factor} is predicted by {name} {how}"
    if severity == "note":
        return f"{seen}. Unless that is a result or a part of the level, the two are confounded."
    follows = "cannot be told apart" if tau == 1 else "are partly mixed"
    return f"{seen}, so their effects {follows}. Cross it evenly with {factor}."


def association(counts: pl.DataFrame, units: int) -> tuple[float, float]:
    """Goodman and Kruskal's tau for predicting `level` from `value`, less its bias among `units`
    independent ones, and the chance of so large a tau (Light and Margolin 1971)."""
    n_values, n_levels = counts["value"].n_unique(), counts["level"].n_unique()
    if min(n_values, n_levels) < 2:
        return 0.0, 1.0
    share = pl.col("len") / pl.col("len").sum()
    knowing, blind = counts.select(
        knowing=(share * pl.col("len") / pl.col("len").sum().over("value")).sum(),
        blind=(share * pl.col("len").sum().over("level") / pl.col("len").sum()).sum(),
    ).row(0)
    tau = (knowing - blind) / (1 - blind)
    df = (n_values - 1) * (n_levels - 1)
    chance = float(chdtrc(df, max(tau, 0) * (units - 1) * (n_levels - 1)))
    bias = (n_values - 1) / (units - 1)
    adjusted = 1.0 if tau > 1 - 1e-9 else (tau - bias) / (1 - bias) if bias < 1 else 0.0
    return float(np.clip(adjusted, 0, 1)), chance


def _only_at_some_levels(counts: pl.DataFrame) -> bool:
    """A column that one level leaves empty describes the others, as a message's author does."""
    return bool(counts.group_by("level").agg(pl.col("value").is_null().all())["value"].any())


def _is_label(counts: pl.DataFrame) -> bool:
    """Whether the column spells out the level, or has gaps as a result does."""
    pairs = counts.select("value", "level").rows()
    spelled = all(level.casefold() in str(value).casefold() for value, level in pairs)
    return spelled or counts["value"].has_nulls()
