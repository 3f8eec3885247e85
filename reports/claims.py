"""Sentences made from estimates. An interval that includes zero is never called no effect."""

from collections.abc import Iterable, Sequence

from matchlift.data.findings import Finding
from matchlift.data.numbers import Estimated, Interval, NumberFormat
from matchlift.data.results.estimates import ComparisonRow, EffectRow, LeaderboardRow, MeanRow
from matchlift.data.results.grading import GradingRow
from matchlift.data.study import ALL_MODELS, COMPOSITE, SHARED_CONTROL
from matchlift.reports.view import View

ABOVE, BELOW, UNRESOLVED, NO_ESTIMATE = "above zero", "below zero", "includes zero", "no estimate"
# Up to this many are named with their numbers; more are counted.
FEW = 3
# The `term` under which models' overall means are compared.
MEAN = "mean"
# A habit acts on both sides of a paired effect, and so leaves it standing.
CANCELLED_BY_PAIRING = ("position-bias", "target-imbalance", "habit-confound")

# A row that is about one model, or the mean over models, and one outcome.
type Estimate = EffectRow | MeanRow | LeaderboardRow


def side(row: Estimated) -> str:
    """Where the row's interval lies."""
    if row.estimate is None or row.lower is None or row.upper is None:
        return NO_ESTIMATE
    return ABOVE if row.lower > 0 else BELOW if row.upper < 0 else UNRESOLVED


def point(row: Estimated) -> float:
    """The estimate of a row that is known to have one."""
    assert row.estimate is not None
    return row.estimate


def ends(row: Estimated) -> tuple[float, float]:
    """The interval of a row that is known to have one."""
    assert row.lower is not None
    assert row.upper is not None
    return row.lower, row.upper


def resolved[R: Estimated](rows: Iterable[R]) -> list[R]:
    """The rows whose interval excludes zero, largest first."""
    clear = (row for row in rows if side(row) in (ABOVE, BELOW))
    return sorted(clear, key=lambda row: -abs(point(row)))


def joint(row: EffectRow | ComparisonRow) -> Interval:
    """The interval that holds for the row's whole family. Results of 0.1.0 have only its own."""
    if row.joint_lower is None or row.joint_upper is None:
        return Interval(row.estimate, row.lower, row.upper)
    return Interval(row.estimate, row.joint_lower, row.joint_upper)


def jointly_resolved[R: EffectRow | ComparisonRow](rows: Iterable[R]) -> list[R]:
    """The rows that may be picked from many, largest first."""
    return [row for row in resolved(rows) if side(joint(row)) == side(row)]


def needs_pooling(row: EffectRow | ComparisonRow) -> bool:
    """Whether the interval excludes zero although the unpooled one does not."""
    return side(row) in (ABOVE, BELOW) and side(row.unpooled) == UNRESOLVED


def estimated[R: Estimated](rows: Iterable[R]) -> list[R]:
    """The rows that have an estimate."""
    return [row for row in rows if row.estimate is not None]


def own[R: Estimate](rows: Iterable[R]) -> list[R]:
    """The rows of single models that have an estimate."""
    return [row for row in estimated(rows) if row.model != ALL_MODELS]


def overall[R: Estimate](rows: Sequence[R]) -> R | None:
    """The mean over models, or the row of the only model that has an estimate."""
    if len(single := own(rows)) == 1:
        return single[0]
    return next((row for row in estimated(rows) if row.model == ALL_MODELS), None)


def of_groups[R: Estimate](view: View, rows: Sequence[R]) -> list[R]:
    """For each group, the mean over its models."""
    groups: dict[str, list[R]] = {group: [] for group in view.groups}
    for row in rows:
        groups[row.group].append(row)
    return [mean for each in groups.values() if (mean := overall(each))]


def shown[R: Estimate](rows: Sequence[R]) -> list[R]:
    """The rows with an estimate, without a mean over just one model."""
    several = len({row.model for row in own(rows)}) > 1
    return estimated(rows) if several else own(rows)


def reported(view: View) -> list[str]:
    """The outcomes of the main sections: tags of reasoning have a section of their own."""
    named = [name for name in view.outcomes if name in view.study.outcomes]
    return [name for name in named if name not in view.study.tags] or named


def corrected(view: View) -> list[str]:
    """The outcomes whose estimates are corrected by labels."""
    return list(dict.fromkeys(row.outcome for row in view.rows(GradingRow, measure="agreement")))


def comparable(rows: Sequence[MeanRow]) -> list[MeanRow]:
    """Without the means over models, if those are over different models and would mislead."""
    members: dict[tuple[str, str], set[str]] = {}
    for row in own(rows):
        members.setdefault((row.cell, row.against), set()).add(row.model)
    return shown(rows) if len(set(map(frozenset, members.values()))) == 1 else own(rows)


def by_term(view: View, outcome: str, *kinds: str) -> dict[str, list[EffectRow]]:
    """The rows of each term of these kinds that has any estimate, in the report's order."""
    terms: dict[str, list[EffectRow]] = {}
    for row in view.rows(EffectRow, outcome=outcome):
        if row.kind in kinds:
            terms.setdefault(row.term, []).append(row)
    order = sorted(terms, key=lambda term: (term in view.study.contrasts, view.terms.place(term)))
    return {term: terms[term] for term in order if estimated(terms[term])}


def measure(view: View, outcome: str) -> str:
    """The outcome as a noun: `the rate of “correct”`."""
    spec, label = view.study.outcomes.get(outcome), view.outcome(outcome)
    labelled = outcome in view.study.report.labels.outcomes
    if view.is_change(outcome):
        return f"the mean change in {label if labelled else quoted(label)}"
    if labelled:
        return label
    if spec is None and outcome == COMPOSITE:
        return "the composite score"
    if view.scale(outcome).is_matched:
        return "the rate of choosing the pushed option"
    return f"{'the rate of' if view.format(outcome).share else 'mean'} {quoted(label)}"


def quoted(name: str) -> str:
    """A name from the data, set off from the sentence around it."""
    return f"“{name}”"


def among(view: View, models: list[str]) -> str:
    """Whom a figure is about, where that may be fewer than the study's models."""
    if len(view.models) == 1:
        return ""
    if len(models) == 1:
        return f" in {view.model(models[0])}"
    some = f" of the {len(view.models):,}" if len(models) < len(view.models) else ""
    return f", averaged over {len(models):,}{some} models,"


def with_interval(fmt: NumberFormat, row: Estimated, *, signed: bool = True) -> str:
    """`+50.3 points [47.9, 52.6]` or `59.6% [57.5, 61.7]`."""
    middle = fmt.difference(row.estimate) if signed else fmt.value(row.estimate)
    return f"{middle} {fmt.bracket(row)}"


def deviation(fmt: NumberFormat, row: Estimated, unit: str = "") -> str:
    """A standard deviation. One that may be zero has only a bound: its posterior mean would
    show a spread even among values that are all alike."""
    if row.lower == 0:
        return f"between zero and {fmt.plain(row.upper)}{unit}"
    return f"{fmt.plain(row.estimate)}{unit} {fmt.bracket(row)}"


def with_joint(fmt: NumberFormat, row: EffectRow | ComparisonRow) -> str:
    """`+50.3 points, joint interval [45.9, 54.6]`, for the largest of many."""
    if ends(joint(row)) == ends(row):
        return with_interval(fmt, row)
    return f"{fmt.difference(row.estimate)}, joint interval {fmt.bracket(joint(row))}"


def weakens(view: View, finding: Finding, row: Estimate) -> bool:
    """Whether the finding bears on this row. A mean over models inherits its members' findings."""
    if (
        finding.check in CANCELLED_BY_PAIRING
        and isinstance(row, EffectRow)
        and row.paired is not False
    ):
        return False
    outcomes, composite = {row.outcome}, view.study.composite
    if composite and row.outcome == COMPOSITE:
        outcomes |= set(composite.outcomes)
    term = (
        row.term if isinstance(row, EffectRow) else MEAN if isinstance(row, LeaderboardRow) else ""
    )
    return (
        finding.outcome in {"", *outcomes}
        and (
            finding.model in ("", SHARED_CONTROL, row.model)
            or averaged_in(view, finding.model, row)
        )
        and finding.term in ("", term)
        # A composite over the groups belongs to none of them.
        and (not row.group or finding.group in ("", row.group))
    )


def averaged_in(view: View, model: str, row: Estimate) -> bool:
    """Whether the row is a mean over models that takes in this one."""
    if row.model != ALL_MODELS:
        return False
    part = row.term if isinstance(row, EffectRow) else row.cell if isinstance(row, MeanRow) else ""
    return (row.group, row.outcome, part, model) in view.estimated


def sentences(*said: str) -> str:
    """Those that are not empty, joined."""
    return " ".join(filter(None, said))


def capital(text: str) -> str:
    """With a capital first letter and the rest as it is."""
    return text[:1].upper() + text[1:]
