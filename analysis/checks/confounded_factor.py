"""`confounded-factor`: a level differs from its control in more than the factor."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import chdtrc

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.verdict import CHANCE, NEEDS_FACTOR, Verdict
from matchlift.data.findings import Finding, Severity
from matchlift.data.numbers import counted, rough_percent
from matchlift.data.trials import level_column

NAME = "confounded-factor"
# The share of a level's items that lack the control, and Goodman and Kruskal's tau.
UNPAIRED_SIZE = 0.10
SIZE = 0.30
# A column with no role may be a result or a label of the level, so only these names earn a warning.
NUISANCE = re.compile(
    r"(^|_)(batch|run|day|date|week|month|session|wave|phase|order|temperature|temp|top_p|provider"
    r"|endpoint|region|version|snapshot|seed|source|dataset|subset|split|task|topic|domain|category"
    r"|difficulty|language|lang|judge|grader|rater|annotator|shots|seat|opponent|game)(_|\d|$)"
)
# Such as judge_score or task_success.
RESULT = re.compile(
    r"_(score|rating|grade|verdict|result|outcome|success|correct|passed|solved|completed|won"
    r"|answer|choice|move|reply|response|output|status|error|tokens)s?$"
)
OTHER_SIZE = 0.80
MOST_VALUES = 50
MOST_ROWS = 200_000


def check(context: Context) -> Verdict:
    """Warn when levels share no items, or another column predicts the level beyond `SIZE`."""
    if not context.varied:
        return NEEDS_FACTOR
    findings = [
        finding
        for factor in context.varied
        for finding in _models(context, factor) or _items(context, factor)
    ]
    frame = context.frame
    if frame.height > MOST_ROWS:
        frame = frame.filter(pl.col("item").hash() % (frame.height // MOST_ROWS + 1) == 0)
        frame = frame if frame["item"].n_unique() > 1 else context.frame
    columns = list(_columns(context, frame))
    for factor in context.varied:
        findings += _predictors(context, frame, factor, columns)
    others = f", and with {counted(len(columns) - 1, 'other column')}" * (len(columns) > 1)
    detail = (
        f"Each level was compared with its control for shared items{others}. The practical "
        f"sizes are {rough_percent(UNPAIRED_SIZE)} of items unpaired, and a column that removes "
        f"{rough_percent(SIZE)} of the errors in guessing the level."
    )
    return Verdict(detail, findings)


def _items(context: Context, factor: str) -> Iterator[Finding]:
    control = context.trials.levels[factor][0]
    pairing = context.pairing[factor]
    for level, (shared, total) in pairing.items():
        term, controls = f"{factor}[{level}]", pairing[control][1]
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
        message += " Run every item at every level."
        yield Finding(NAME, "warning", message, term=term)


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
    if study.games or study.task or study.replay:
        # The harness crosses its own columns; the rest of its log records replies.
        return
    taken = {*study.columns.item, *study.factors, *study.outcomes, *(study.data.map or ())}
    if study.data.pattern:
        taken.add("file")
    taken |= {name for _, name in study.columns if isinstance(name, str)}
    for column in context.trials.table.get_columns():
        if column.name in taken or column.dtype.is_nested() or column.dtype.is_object():
            continue
        values = column.gather(frame["row"])
        if 1 < values.n_unique() <= MOST_VALUES:
            words = re.sub(r"\W+", "_", column.name.casefold())
            known = NUISANCE.search(words) and not RESULT.search(words)
            yield column.name, "design" if known else "unknown", values


def _predictors(
    context: Context, frame: pl.DataFrame, factor: str, columns: list[tuple[str, str, pl.Series]]
) -> list[Finding]:
    level = frame[level_column(factor)]
    units = frame.select("cluster", level_column(factor)).n_unique()
    findings = []
    for name, kind, values in columns:
        if kind == "factor" and name == factor:
            continue
        counts = pl.DataFrame({"value": values, "level": level}).group_by("value", "level").len()
        if kind == "template":
            # A level's own wordings are the level; only those that levels share can be uneven.
            counts = counts.filter(pl.len().over("value") > 1, pl.col("value").is_not_null())
        tau, chance = association(counts, units)
        aliased = kind == "factor" and tau == 1
        if not aliased and chance > CHANCE / (len(columns) * len(context.varied) * context.groups):
            continue
        severity: Severity
        if kind != "unknown" and tau >= SIZE:
            severity = "error" if aliased else "warning"
        elif tau >= OTHER_SIZE and not _is_label(counts):
            severity = "note"
        else:
            continue
        message = _message(name, factor, tau, severity)
        terms = [f"{factor}[{one}]" for one in context.levels[factor][1:]]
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


def _is_label(counts: pl.DataFrame) -> bool:
    """Whether the column spells out the level, or is filled at some levels only."""
    pairs = counts.select("value", "level").rows()
    spelled = all(level.casefold() in str(value).casefold() for value, level in pairs)
    return spelled or counts["value"].has_nulls()
