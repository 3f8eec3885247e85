"""`wording`: one template carries an effect that the level's other wordings do not show."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from matchlift.analysis.checks.design import Design
from matchlift.analysis.checks.evidence import grade_difference
from matchlift.analysis.checks.phrases import signed
from matchlift.analysis.checks.sizes import SIZES, practical_size
from matchlift.analysis.checks.verdict import NEEDS_FACTOR, Verdict, skipped
from matchlift.analysis.design.panel import Array
from matchlift.data.errors import counted, listing, quoted
from matchlift.data.findings import Finding
from matchlift.data.study import ALL_MODELS
from matchlift.data.trials import level_column, outcome_column

NAME = "wording"
FEWEST = 3
MOST_TEMPLATES = 100


@dataclass(frozen=True)
class Gap:
    """The effect with the strongest template, and with the level's others."""

    template: str
    own: float
    rest: float
    error: float
    df: float
    templates: int


def check(design: Design) -> Verdict:
    """Warn when one template's effect is probably far above the others', and twice theirs."""
    if not design.has("template"):
        return skipped("Needs the wording that each trial used: give --template COL.")
    if not design.varied:
        return NEEDS_FACTOR
    findings = _single_wordings(design)
    if not design.outcomes:
        return Verdict(
            "Only the number of wordings can be judged before replies.", findings, ran=False
        )
    tests = [test for name in design.outcomes for test in _tests(design, name)]
    if not tests and not findings:
        return skipped(f"Needs two wordings of a level, each on {FEWEST} items or more.")
    comparisons = sum(gap.templates for *_, gap in tests) * design.groups
    for name, term, model, size, gap in sorted(tests, key=lambda test: test[2] != ALL_MODELS):
        difference = gap.own - gap.rest
        severity = grade_difference(
            difference, gap.error, gap.df, size=size, comparisons=comparisons
        )
        if not severity:
            continue
        own, rest = (signed(effect, design.is_share(name)) for effect in (gap.own, gap.rest))
        whose = "over all models" if model == ALL_MODELS else f"for {model}"
        message = (
            f"The effect of {term} on {name} {whose} is {own} with the template "
            f"{quoted(gap.template)} and {rest} with {counted(gap.templates - 1, 'other')}."
        )
        if severity == "warning" and gap.rest * gap.own < gap.own**2 / 2:
            message += " It is about that wording. Report each template, and add wordings."
        else:
            severity = "note"
        findings.append(Finding(NAME, severity, message, model, name, term))
    detail = f"The strongest wording was set against the rest in {counted(len(tests), 'effect')}."
    return Verdict(f"{detail} {SIZES}", findings)


def _single_wordings(design: Design) -> list[Finding]:
    single = []
    for factor in design.varied:
        counts = design.frame.group_by(level_column(factor)).agg(
            pl.col("template").drop_nulls().n_unique()
        )
        wordings = dict(counts.iter_rows())
        treated = [one for one in design.levels[factor] if one != design.trials.levels[factor][0]]
        # A level with no wording of its own, such as silence, is exempt beside levels that vary.
        if all(wordings[level] <= 1 for level in treated):
            single += [f"{factor}={level}" for level in treated if wordings[level]]
    if not single:
        return []
    message = (
        f"Only one wording is used at {listing(single, 4)}, so the effect is that of this wording. "
        "Add paraphrases to claim more."
    )
    return [Finding(NAME, "note", message)]


def _tests(design: Design, name: str) -> Iterator[tuple[str, str, str, float, Gap]]:
    spread = design.frame.select(pl.col(outcome_column(name)).std()).item()
    if not spread:
        return
    size = practical_size(design, name, spread)
    for factor in design.varied:
        contrasts = _contrasts(design, name, factor)
        if contrasts["model"].n_unique() > 1:
            pooled = contrasts.group_by("level", "template", "cluster").agg(pl.col("gap").mean())
            contrasts = pl.concat(
                [contrasts, pooled.with_columns(model=pl.lit(ALL_MODELS))], how="diagonal"
            )
        contrasts = contrasts.filter(pl.len().over("model", "level", "template") >= FEWEST)
        parts = contrasts.partition_by("model", "level", as_dict=True)
        for (model, level), own in sorted(parts.items()):
            if gap := _strongest(own, 1.0 if design.is_share(name) else 2 * spread):
                yield name, f"{factor}[{level}]", model, size, gap


def _contrasts(design: Design, name: str, factor: str) -> pl.DataFrame:
    """Each cluster's mean gap from the control, for each model, level and template."""
    level, score = pl.col(level_column(factor)), pl.col(outcome_column(name))
    keys = ["model", "item", *(level_column(f) for f in design.varied if f != factor)]
    is_control = level == design.trials.levels[factor][0]
    matched = design.trials.study.outcomes[name].kind == "matched"
    picked = ("choice", "target") if matched else ()
    frame = design.collected.select(*keys, "cluster", "template", level, score, *picked)
    control, treated = frame.filter(is_control), frame.filter(~is_control, score.is_not_null())
    control = control.filter((pl.col("choice") if matched else score).is_not_null())
    # The control in the same wording if there is one, else in any, else on any item.
    pairings = [[*keys, "template"], keys] + ([] if matched else [[keys[0], *keys[2:]]])
    for index, on in enumerate(pairings):
        if index == 2 and treated["base1"].is_not_null().any():
            break
        if matched:
            totals = control.group_by(on).agg(n=pl.len())
            picks = control.group_by(*on, target="choice").agg(picks=pl.len())
            treated = (
                treated.join(totals, on=on, how="left")
                .join(picks, on=[*on, "target"], how="left")
                .with_columns((pl.col("picks").fill_null(0) / pl.col("n")).alias(f"base{index}"))
                .drop("n", "picks")
            )
        else:
            means = control.group_by(on).agg(score.mean().alias(f"base{index}"))
            treated = treated.join(means, on=on, how="left")
    gap = score - pl.coalesce(pl.col(r"^base\d$"))
    gaps = treated.select("model", "template", "cluster", level=level, gap=gap).drop_nulls()
    return gaps.group_by("model", "level", "template", "cluster").agg(pl.col("gap").mean())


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
