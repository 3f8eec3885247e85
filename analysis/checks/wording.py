"""`wording`: one template carries an effect that the level's other wordings do not show."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from matchlift.analysis.checks.context import PRACTICAL_SIZES, Context
from matchlift.analysis.checks.verdict import NEEDS_FACTOR, Verdict, grade_difference, skipped
from matchlift.analysis.design.observed import Measured, combine, mean_of
from matchlift.analysis.estimates.measurement import Measurement
from matchlift.analysis.questions import wordings
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.numbers import counted
from matchlift.data.results.questions import POPULATION
from matchlift.data.study import ALL_MODELS
from matchlift.data.trials import level_column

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


@dataclass(frozen=True)
class Gap:
    """An effect with its `strongest` template, and its mean with the `others`."""

    outcome: str
    term: str
    model: str
    template: str
    strongest: Measured
    rest: Measured
    others: int


def check(context: Context) -> Verdict:
    """Warn when one template's effect is probably far above the others', and twice theirs."""
    if not context.has("template"):
        return skipped("Needs the wording that each trial used: give --template COL.")
    if not context.varied:
        return NEEDS_FACTOR
    findings = _single_wordings(context)
    if not context.outcomes:
        detail = "Only the number of wordings can be judged before replies."
        return Verdict(detail, findings, ran=False)
    gaps = list(_gaps(context))
    if not gaps and not findings:
        return skipped(f"Needs two wordings of a level, each on {FEWEST} items or more.")
    unsure = 0
    comparisons = sum(gap.others + 1 for gap in gaps) * context.groups
    for gap in gaps:
        spread = float(np.nanstd(context.design.panel(gap.outcome).values))
        size, strongest = context.practical_size(gap.outcome, spread), gap.strongest.estimate
        lead = combine([(1, gap.strongest), (-1, gap.rest)])
        severity = grade_difference(
            lead.estimate, lead.error, lead.df, size=size, comparisons=comparisons
        )
        if not severity:
            unsure += max(map(abs, lead.interval)) > max(size, abs(strongest) / 2)
            continue
        carries = severity == "warning" and gap.rest.estimate * strongest < strongest**2 / 2
        findings.append(
            STRONGEST(
                model=gap.model,
                outcome=gap.outcome,
                term=gap.term,
                matters=carries,
                carries=carries,
                template=gap.template,
                strongest=strongest,
                rest=gap.rest.estimate,
                others=gap.others,
                is_share=context.trials.scale(gap.outcome).is_share,
            )
        )
    detail = f"The strongest wording was set against the rest in {counted(len(gaps), 'effect')}."
    if unsure:
        detail += f" In {unsure:,} of them there are too few items to rule out that it carries it."
    return Verdict(f"{detail} {PRACTICAL_SIZES}", findings, sure=not unsure)


def _single_wordings(context: Context) -> list[Finding]:
    single = []
    for factor in context.varied:
        used = context.frame.group_by(level_column(factor))
        counts = dict(used.agg(pl.col("template").drop_nulls().n_unique()).iter_rows())
        treated = [level for level in context.trials.levels[factor][1:] if counts.get(level)]
        # A level with no wording of its own, such as silence, is exempt beside levels that vary.
        if all(counts[level] == 1 for level in treated):
            single += [f"{factor}={level}" for level in treated]
    return [SINGLE(levels=single)] if single else []


def _gaps(context: Context) -> Iterator[Gap]:
    """From the effects that wordings.csv has: over all models, and then in each."""
    effects: dict[tuple[str, str, str], dict[str, Measured]] = {}
    for asked in wordings.ask(context.design):
        if not isinstance(asked, Measurement):
            continue
        outcome, term, template = map(asked.row.key, ("outcome", "term", "template"))
        models = {name: value for name, value in asked.measured.items() if value.n_items >= FEWEST}
        if len(models) == len(context.design.models) > 1:
            models = {ALL_MODELS: mean_of(list(models.values())), **models}
        for model in models if template != POPULATION and outcome in context.outcomes else ():
            effects.setdefault((outcome, term, model), {})[template] = models[model]
    for place, by_template in effects.items():
        template = max(by_template, key=lambda name: round(abs(by_template[name].estimate), 9))
        strongest = by_template.pop(template)
        if by_template:
            rest = mean_of(list(by_template.values()))
            yield Gap(*place, template, strongest, rest, len(by_template))
