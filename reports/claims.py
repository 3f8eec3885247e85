"""The pieces that sentences about estimates are made of."""

from collections.abc import Collection, Iterable

from matchlift.data.numbers import Estimated, Interval, NumberFormat, series
from matchlift.data.results.estimates import MEAN, Estimate
from matchlift.data.results.grading import GradingRow
from matchlift.data.study import ALL_MODELS, COMPOSITE
from matchlift.reports.view import View

ABOVE, BELOW, UNRESOLVED, NO_ESTIMATE = "above zero", "below zero", "includes zero", "no estimate"
# Up to this many are named with their numbers; more are counted.
FEW = 3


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


def joint(row: Estimate) -> Interval:
    """The interval that holds for the row's whole family, or its own if it has no family."""
    if row.joint_lower is None or row.joint_upper is None:
        return Interval(row.estimate, row.lower, row.upper)
    return Interval(row.estimate, row.joint_lower, row.joint_upper)


def needs_pooling(row: Estimate) -> bool:
    """Whether the interval excludes zero although the unpooled one does not."""
    return side(row) in (ABOVE, BELOW) and side(row.unpooled) == UNRESOLVED


def estimated[R: Estimated](rows: Iterable[R]) -> list[R]:
    """The rows that have an estimate."""
    return [row for row in rows if row.estimate is not None]


def of_single_models[R: Estimate](rows: Iterable[R]) -> list[R]:
    """The rows of single models that have an estimate."""
    return [row for row in estimated(rows) if row.key("model") != ALL_MODELS]


def reported(view: View) -> list[str]:
    """The outcomes of the main sections: tags of reasoning have a section of their own."""
    named = [name for name in view.outcomes if name in view.study.outcomes]
    return [name for name in named if name not in view.study.tags] or named


def is_tag(view: View, outcome: str) -> bool:
    """Whether it marks reasoning, beside outcomes that are the study's results."""
    return outcome in view.study.tags and outcome not in reported(view)


def corrected(view: View) -> list[str]:
    """The outcomes whose estimates are corrected by labels."""
    return list(dict.fromkeys(row.outcome for row in view.rows(GradingRow, measure="agreement")))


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


def cause(view: View, terms: Collection[str], quantity: str) -> tuple[str, str]:
    """What these contrasts change, as a sentence's subject; and their effect, as a noun."""
    known = [view.results.terms[name] for name in terms if name in view.results.terms]
    if not known or MEAN in terms:
        return "", quantity
    if all(term.kind == "weighted" for term in known):
        name = "" if known[1:] else f" {quoted(known[0].name)}"
        comparison = f"the study's comparison{name} of {quantity}"
        if name and known[0].is_against_number:
            return f"{quantity} under {quoted(view.terms.side(known[0].name, 0))}", comparison
        return comparison, comparison
    if len(known) > 1:
        varied = {factor for term in known for factor in (*term.levels, term.factor)}
        # A comparison of the study's own may rest on any factor.
        own_sides = any(term.kind in ("named", "custom", "weighted") for term in known)
        factors = [name for name in view.study.factors if own_sides or name in varied]
        names = series((quoted(view.terms.factor(name)) for name in factors), 4)
        return names, f"the effect of {names} on {quantity}"
    term = known[0]
    if term.kind == "trend":
        dose = quoted(view.terms.dose(term.name))
        return f"increasing {dose}", f"the change in {quantity} for each unit of {dose}"
    name = quoted(view.terms.term(term.name))
    return name, f"the effect of {name} on {quantity}"


def quoted(name: str) -> str:
    """A name from the data, set off from the sentence around it."""
    return f"“{name}”"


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


def sentences(*texts: str) -> str:
    """Those that are not empty, joined."""
    return " ".join(filter(None, texts))


def capital(text: str) -> str:
    """With a capital first letter and the rest as it is."""
    return text[:1].upper() + text[1:]
