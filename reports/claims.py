"""Sentences made from estimates. An interval that includes zero is never called no effect."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from matchlift.data.findings import Finding
from matchlift.data.numbers import Estimated, NumberFormat, counted, series
from matchlift.data.results.estimates import EffectRow, LeaderboardRow, MeanRow
from matchlift.data.study import ALL_MODELS, COMPOSITE
from matchlift.reports.terms import ABSENCE
from matchlift.reports.view import View

ABOVE, BELOW, UNRESOLVED, NO_ESTIMATE = "above zero", "below zero", "includes zero", "no estimate"
VERDICTS = ("present", "practically zero", "undecided")
# Up to this many are named with their numbers; more are counted.
FEW = 3
# The `term` under which models' overall means are compared.
MEAN = "mean"

# A model, a group or a term, by its label, with its row.
type Named = tuple[str, EffectRow]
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
    return f"the {'rate of' if view.format(outcome).share else 'mean of'} {quoted(label)}"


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


def weakens(view: View, finding: Finding, row: Estimate) -> bool:
    """Whether the finding bears on this row."""
    outcomes, composite = {row.outcome}, view.study.composite
    if composite and row.outcome == COMPOSITE:
        outcomes |= set(composite.outcomes)
    term = (
        row.term if isinstance(row, EffectRow) else MEAN if isinstance(row, LeaderboardRow) else ""
    )
    return (
        finding.outcome in {"", *outcomes}
        and finding.model in ("", row.model)
        and finding.term in ("", term)
        # A composite over the groups belongs to none of them.
        and (not row.group or finding.group in ("", row.group))
    )


def cautions(view: View, rows: Sequence[Estimate]) -> str:
    """The checks that weaken these rows, with the models that they name."""
    checks: dict[str, dict[str, None]] = {}
    for finding in view.warnings:
        if any(weakens(view, finding, row) for row in rows):
            models = checks.setdefault(finding.check, {})
            if finding.model:
                models[view.model(finding.model)] = None
    named = [
        f"{check} ({series(models, 2)})" if models else check for check, models in checks.items()
    ]
    return series(named)


@dataclass(frozen=True)
class Tally:
    """Estimates of one quantity in several models or groups, which are its `noun`."""

    fmt: NumberFormat
    entries: Sequence[Named]
    noun: str = "model"

    def on(self, where: str) -> list[Named]:
        """The entries on one side of zero, largest first."""
        found = (entry for entry in self.entries if side(entry[1]) == where)
        return sorted(found, key=lambda entry: -abs(point(entry[1])))

    def among(self, where: str) -> str:
        """`in a (…) and b (…)`, or `in 9 of 13 models, most in a (…)`."""
        found, total = self.on(where), len(self.entries)
        each = [f"{name} ({with_interval(self.fmt, row)})" for name, row in found]
        if len(found) == total:
            share = "both" if total == 2 else f"all {total:,}"
        else:
            share = f"{len(found):,} of {total:,}"
        if len(found) > FEW:
            return f"in {share} {self.noun}s, most in {each[0]} and least in {each[-1]}"
        return f"in {series(each)}"

    def directions(self, up: str, down: str, thing: str) -> str:
        """`raised X in … and lowered it in …`; empty if no interval excludes zero."""
        sides = [(verb, where) for verb, where in ((up, ABOVE), (down, BELOW)) if self.on(where)]
        things = (thing, "it" if thing else "")
        clauses = (
            " ".join(filter(None, (verb, noun, self.among(where))))
            for (verb, where), noun in zip(sides, things, strict=False)
        )
        return "; it ".join(clauses) if thing else "; and ".join(clauses)

    def unresolved(self) -> str:
        """A sentence on the intervals that include zero, with how far they reach."""
        found = self.on(UNRESOLVED)
        if not found:
            return ""
        if len(found) == 1:
            name, row = found[0]
            return f"For {name} the direction is unresolved ({with_interval(self.fmt, row)})."
        names = [name for name, _ in self.entries if name in dict(found)]
        who = (
            series(names)
            if len(found) <= FEW + 1
            else f"the other {counted(len(found), self.noun)}"
        )
        return f"For {who} the direction is unresolved ({self.reach(found)})."

    def reach(self, found: Sequence[Named]) -> str:
        """What intervals that include zero leave possible."""
        low = self.fmt.plain(min(ends(row)[0] for _, row in found), signed=True)
        high = self.fmt.difference(max(ends(row)[1] for _, row in found))
        return f"intervals within {low} to {high}"

    def verdicts(self, rope: float | None) -> str:
        """A sentence on each entry's standing against the region of practical equivalence."""
        parts = []
        for verdict in VERDICTS:
            names = [name for name, row in self.entries if row.verdict == verdict]
            if names:
                who = series(names) if len(names) <= FEW else counted(len(names), self.noun)
                every = "all " * (len(names) == len(self.entries) > FEW)
                parts.append(f"{verdict} in {every}{who}")
        if rope is None or not parts:
            return ""
        return f"Taking ±{self.fmt.stated(rope)} as negligible, the effect is {'; '.join(parts)}."


def effect_claim(view: View, outcome: str, term: str, tally: Tally) -> str:
    """What a level did to an outcome."""
    level, control = quoted(view.terms.term(term)), view.terms.against(term)
    thing = measure(view, outcome)
    paired = all(row.paired is not False for _, row in tally.entries)
    verbs = ("raised", "lowered") if paired else ("went with a rise in", "went with a fall in")
    if moved := tally.directions(*verbs, thing):
        start = "" if control == ABSENCE else f"Compared with {control}, "
        said = [f"{start}{level} {moved}.", tally.unresolved()]
    else:
        aside = "" if control == ABSENCE else f", compared with {control},"
        question = f"The data do not settle whether {level}{aside} raises or lowers {thing}"
        if len(tally.entries) <= FEW:
            each = (f"{with_interval(tally.fmt, row)} in {name}" for name, row in tally.entries)
            said = [f"{question}: {series(each)}."]
        else:
            total = counted(len(tally.entries), tally.noun)
            said = [f"{question} in any of the {total} ({tally.reach(tally.entries)})."]
    said.append(tally.verdicts(view.study.outcomes[outcome].rope))
    if not paired:
        said.append(
            "Where the levels have different items the comparison is unpaired, "
            "and a difference between the items would look the same."
        )
    return sentences(*said)


def sentences(*said: str) -> str:
    """Those that are not empty, joined."""
    return " ".join(filter(None, said))


def capital(text: str) -> str:
    """With a capital first letter and the rest as it is."""
    return text[:1].upper() + text[1:]
