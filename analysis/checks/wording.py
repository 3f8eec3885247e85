"""`wording`: one template carries an effect that the level's other wordings do not show."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import stdtrit

from matchlift.analysis.checks.context import PRACTICAL_SIZES, Context
from matchlift.analysis.checks.verdict import (
    NEEDS_FACTOR,
    PROBABLY,
    Verdict,
    grade_difference,
    skipped,
)
from matchlift.analysis.design.observed import measure
from matchlift.analysis.design.panel import Array
from matchlift.analysis.design.quantities import item_values, side
from matchlift.analysis.design.wordings import by_wording
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.numbers import counted
from matchlift.data.study import ALL_MODELS
from matchlift.data.trials import level_column, outcome_column, term_name

NAME = "wording"
STRONGEST = FindingKind(
    NAME,
    "qualify",
    "The effect of {term} on {outcome} for {model} is {strongest:difference} with the template "
    "{template:quoted} and {rest:difference} with {others:#other}.",
    "{carries:?It is about that wording.}",
    remedy="{carries:?Report each template, and add wordings.}",
)
SINGLE = FindingKind(
    NAME,
    "qualify",
    "Only one wording is used at {levels}, so the effect is that of this wording.",
    remedy="Add paraphrases to claim more.",
    severity="note",
)
FEWEST = 3
MOST_TEMPLATES = 100
KEYS = ("model", "level", "template", "cluster")


@dataclass(frozen=True)
class Gap:
    """The effect with the strongest template, and with the level's others."""

    template: str
    own: float
    rest: float
    error: float
    df: float
    templates: int


def check(context: Context) -> Verdict:
    """Warn when one template's effect is probably far above the others', and twice theirs."""
    if not context.has("template"):
        return skipped("Needs the wording that each trial used: give --template COL.")
    if not context.varied:
        return NEEDS_FACTOR
    findings = _single_wordings(context)
    if not context.outcomes:
        return Verdict(
            "Only the number of wordings can be judged before replies.", findings, ran=False
        )
    tests = [test for name in context.outcomes for test in _tests(context, name)]
    if not tests and not findings:
        return skipped(f"Needs two wordings of a level, each on {FEWEST} items or more.")
    unsure = 0
    comparisons = sum(gap.templates for *_, gap in tests) * context.groups
    for name, term, model, size, gap in sorted(tests, key=lambda test: test[2] != ALL_MODELS):
        difference = gap.own - gap.rest
        severity = grade_difference(
            difference, gap.error, gap.df, size=size, comparisons=comparisons
        )
        if not severity:
            most = abs(difference) + stdtrit(gap.df, PROBABLY) * gap.error
            unsure += most > max(size, abs(gap.own) / 2)
            continue
        carries = severity == "warning" and gap.rest * gap.own < gap.own**2 / 2
        findings.append(
            STRONGEST(
                model=model,
                outcome=name,
                term=term,
                matters=carries,
                carries=carries,
                template=gap.template,
                strongest=gap.own,
                rest=gap.rest,
                others=gap.templates - 1,
                is_share=context.trials.scale(name).is_share,
            )
        )
    detail = f"The strongest wording was set against the rest in {counted(len(tests), 'effect')}."
    if unsure:
        detail += f" In {unsure:,} of them there are too few items to rule out that it carries it."
    return Verdict(f"{detail} {PRACTICAL_SIZES}", findings, sure=not unsure)


def _wordings(context: Context, factor: str) -> dict[str, int]:
    """How many templates each treated level has."""
    counts = context.frame.group_by(level_column(factor)).agg(
        pl.col("template").drop_nulls().n_unique()
    )
    found = dict(counts.iter_rows())
    return {level: found[level] for level in context.trials.levels[factor][1:] if level in found}


def _single_wordings(context: Context) -> list[Finding]:
    single = []
    for factor in context.varied:
        wordings = _wordings(context, factor)
        # A level with no wording of its own, such as silence, is exempt beside levels that vary.
        if all(count <= 1 for count in wordings.values()):
            single += [f"{factor}={level}" for level, count in wordings.items() if count]
    return [SINGLE(levels=single)] if single else []


def _tests(context: Context, name: str) -> Iterator[tuple[str, str, str, float, Gap]]:
    spread = context.frame.select(pl.col(outcome_column(name)).std()).item()
    if not spread:
        return
    size = context.practical_size(name, spread)
    for factor in context.varied:
        if not 1 < max(_wordings(context, factor).values(), default=0) <= MOST_TEMPLATES:
            continue
        contrasts = _contrasts(context, name, factor)
        if contrasts["model"].n_unique() > 1:
            pooled = contrasts.group_by("level", "template", "cluster").agg(pl.col("gap").mean())
            contrasts = pl.concat(
                [contrasts, pooled.with_columns(model=pl.lit(ALL_MODELS))], how="diagonal"
            )
        contrasts = contrasts.filter(pl.len().over("model", "level", "template") >= FEWEST)
        parts = contrasts.partition_by("model", "level", as_dict=True)
        for (model, level), own in sorted(parts.items()):
            if gap := _strongest(own, 1.0 if context.trials.scale(name).is_share else 2 * spread):
                yield name, term_name({factor: level}), model, size, gap


def _contrasts(context: Context, name: str, factor: str) -> pl.DataFrame:
    """Each cluster's mean gap from the control, for each model, level and template."""
    parts = [pl.DataFrame(schema=dict.fromkeys(KEYS, pl.String) | {"gap": pl.Float64})]
    for template, design in by_wording(context.design, factor):
        data = design.panel(name)
        for level in context.trials.levels[factor][1:]:
            for model, effect in design.effects(name, term_name({factor: level})).items():
                if effect.paired:
                    gaps = item_values(data, effect.quantity)
                else:
                    # All wordings share the control's items, so only the treated ones differ.
                    control = measure(data, side(effect.quantity, -1)).estimate
                    treated = [
                        {column: weight for column, weight in block.items() if weight > 0}
                        for block in effect.quantity
                    ]
                    gaps = item_values(data, list(filter(None, treated))) - control
                labels = (model, level, template, data.clusters.gather(data.cluster))
                parts.append(pl.DataFrame(dict(zip(KEYS, labels, strict=True)) | {"gap": gaps}))
    return pl.concat(parts).drop_nans("gap").group_by(KEYS).agg(pl.col("gap").mean())


def _strongest(own: pl.DataFrame, step: float) -> Gap | None:
    """`step` is one trial's worth of the outcome, half of which is added to each variance."""
    names = own["template"].unique().sort()
    if not 2 <= len(names) <= MOST_TEMPLATES:
        return None
    row, column = (own[key].rank("dense").to_numpy() - 1 for key in ("cluster", "template"))
    gaps = np.full((row.max() + 1, len(names)), np.nan)
    gaps[row, column] = own["gap"].to_numpy()
    best = int(np.argmax(np.abs(np.nanmean(gaps, axis=0)).round(9)))
    one, others = gaps[:, best], np.delete(gaps, best, axis=1)
    counts = (~np.isnan(others)).sum(axis=1)
    rest = np.where(counts > 0, np.nansum(others, axis=1) / np.maximum(counts, 1), np.nan)
    has, both = ~np.isnan(one), ~np.isnan(one + rest)

    def squares(values: Array) -> float:
        return float(((values - values.mean()) ** 2).sum()) + step**2 / 2

    if both.sum() >= max(FEWEST, has.sum() / 2):
        one, rest, n = one[both], rest[both], int(both.sum())
        variance, df = squares(one - rest) / (n * (n - 1)), n - 1
    else:
        one, rest = one[has], rest[~has & (counts > 0)]
        if len(rest) < FEWEST:
            return None
        df = len(one) + len(rest) - 2
        pooled = (squares(one) + squares(rest)) / df * (1 / len(one) + 1 / len(rest))
        variance = max(pooled, sum(squares(x) / (len(x) * (len(x) - 1)) for x in (one, rest)))
    return Gap(names[best], one.mean(), rest.mean(), variance**0.5, df, len(names))
