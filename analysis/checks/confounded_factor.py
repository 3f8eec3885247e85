"""`confounded-factor`: a level differs from its control in more than the factor."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import chdtrc

from matchlift.analysis.checks import columns
from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.verdict import CHANCE, NEEDS_FACTOR, Verdict, skipped
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.numbers import counted, rough_percent
from matchlift.data.trials import level_column, names, term_name
from matchlift.data.trials.columns import match_column

NAME = "confounded-factor"
ONE_LEVEL_EACH = FindingKind(
    NAME,
    "qualify",
    "Each model has only one level of {factor}.",
    "Its effect cannot be told from the difference between models.",
    remedy="Run each model at every level.",
    severity="error",
)
PREDICTED = FindingKind(
    NAME,
    "qualify",
    "The level of {factor} is predicted by {column}, which removes {tau:percent} of the errors in "
    "guessing it.",
    "Unless that is a result or a part of the level, the effect is that of the two together.",
    remedy="Cross it evenly with {factor}.",
)
# Goodman and Kruskal's tau.
SIZE = 0.30


def check(context: Context) -> Verdict:
    """Warn when another column of the design predicts a factor's level beyond `SIZE`."""
    if not context.varied:
        return NEEDS_FACTOR
    frame = context.sample
    # Where levels share items, those that only one has take no part in any difference.
    paired = frame.filter(pl.col("cell").n_unique().over("model", "item") > 1)
    frame = frame if paired.is_empty() else paired
    rivals = list(_rivals(context, frame))
    findings: list[Finding] = []
    doubts = []
    for factor in context.varied:
        level = frame[level_column(factor)].alias("level")
        if (
            frame.select("model", level).n_unique() == frame["model"].n_unique()
            and not context.trials.shared_cells
        ):
            findings.append(ONE_LEVEL_EACH(factor=factor))
        units = frame.select("cluster", level).n_unique()
        terms = [term_name({factor: name}) for name in context.levels[factor][1:]]
        for column, kind, values in rivals:
            if kind == "factor" and column == factor:
                continue
            tau, chance = association(_counts(level, values, kind), units)
            aliased = kind == "factor" and tau == 1
            if aliased or (tau >= SIZE and chance <= CHANCE / len(rivals) / context.groups):
                findings += [
                    PREDICTED(
                        term=term,
                        severity="error" if aliased else "warning",
                        factor=factor,
                        column=column,
                        tau=tau,
                    )
                    for term in (terms if len(context.varied) > 1 else [""])
                ]
            elif tau >= SIZE:
                doubts.append(
                    f"{column} goes with {factor} in these few trials, perhaps by chance."
                )
    if context.trials.study.data.independent and len(rivals) == 1 and not findings:
        return skipped("Needs other columns: only random assignment protects independent runs.")
    detail = (
        f"Each factor was compared with the models and {counted(len(rivals) - 1, 'other column')}. "
        f"The practical size is {rough_percent(SIZE)} of the errors in guessing the level."
    )
    return Verdict(" ".join([*doubts[:1], detail]), findings, sure=not doubts)


def _rivals(context: Context, frame: pl.DataFrame) -> Iterator[tuple[str, str, pl.Series]]:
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
    for name in dict.fromkeys(study.subgroup_columns.values()):
        if column := match_column(context.trials.table.columns, name):
            yield column, "design", context.trials.table[column].gather(frame["row"])
    for values in columns.few_valued(context, frame):
        # A column with no role may be a result or a label of the level, so its name decides.
        if columns.is_named(values.name, names.NUISANCE):
            yield values.name, "design", values


def _counts(level: pl.Series, values: pl.Series, kind: str) -> pl.DataFrame:
    """The trials at each value and level, as far as the column could vary apart from the level."""
    counts = pl.DataFrame({"value": values, "level": level}).group_by("value", "level").len()
    if counts.group_by("level").agg(pl.col("value").is_null().all())["value"].any():
        # A column that one level leaves empty describes the others, as a message's author does.
        return counts.clear()
    if kind == "template":
        # A level's own wordings are the level; only those that levels share can be uneven.
        return counts.filter(pl.len().over("value") > 1, pl.col("value").is_not_null())
    return counts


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
