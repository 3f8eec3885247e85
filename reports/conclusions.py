"""Which conclusions hold under every analysis, in the words of the terminal and the report."""

from collections.abc import Callable, Iterable, Sequence

from matchlift.data.numbers import counted, series
from matchlift.data.results.robustness import Analysis, RobustnessRow
from matchlift.data.study import ALL_MODELS
from matchlift.reports import primary
from matchlift.reports.view import View

# Each analysis as the choice that a sentence can blame.
CHOICES: dict[Analysis, str] = {
    "unpooled": "not pooling models",
    "trial-level": "the trial-level model",
    "wider-priors": "widening the priors",
    "narrower-priors": "narrowing the priors",
    "worst-case": "giving the lost trials their worst-case values",
    "leave-one-out": "leaving out the most influential item or cluster",
    "wordings": "generalising to other wordings",
    "uncorrected": "trusting the grader without the labels",
}
# These do not pool either, so what needs pooling is not their doing, unless they leave no effect.
_UNPOOLED = ("worst-case", "leave-one-out", "wordings")


def by_effect(rows: Iterable[RobustnessRow]) -> list[dict[Analysis, RobustnessRow]]:
    """Each effect's rows, by analysis."""
    effects: dict[tuple[str, ...], dict[Analysis, RobustnessRow]] = {}
    for row in rows:
        effects.setdefault((row.group, row.outcome, row.term, row.model), {})[row.analysis] = row
    return list(effects.values())


def overturned(rows: Iterable[RobustnessRow]) -> dict[Analysis, list[RobustnessRow]]:
    """What each analysis overturns, without what it owes to another."""
    by_analysis: dict[Analysis, list[RobustnessRow]] = {name: [] for name in CHOICES}
    for effect in by_effect(rows):
        against = [name for name, row in effect.items() if row.state == "overturns"]
        for name in against:
            owed = name in _UNPOOLED and "unpooled" in against and effect[name].estimate != 0
            if not owed:
                by_analysis[name].append(effect[name])
    return {name: lost for name, lost in by_analysis.items() if lost}


def leading(view: View) -> list[RobustnessRow]:
    """The rows of the effects that the report leads with."""
    outcome = primary.outcome(view)
    rows = [row for row in view.rows(RobustnessRow, outcome=outcome) if not row.withheld]
    terms = primary.contrasts(view, outcome) if rows else {}
    return [row for row in rows if row.term in terms]


def of_leading(view: View, most: int = 3) -> str:
    """Empty without `robust`. Of the effects that an analysis overturns, `most` are named."""
    if not (rows := leading(view)):
        return ""
    several = len({row.term for row in rows}) > 1

    def name(row: RobustnessRow) -> str:
        places = [view.terms.term(row.term) if several else "", view.group_label(row.group)]
        whose = (
            "the mean effect"
            if row.model == ALL_MODELS
            else f"the effect on {view.model(row.model)}"
        )
        return whose + (f" ({', '.join(filter(None, places))})" if any(places) else "")

    return sentence(rows, name, most)


def sentence(
    rows: Sequence[RobustnessRow], name: Callable[[RobustnessRow], str], most: int = 3
) -> str:
    """Which of these effects hold in every analysis. `name` words an effect."""
    effects = by_effect(rows)
    drawn = [effect for effect in effects if effect["default"].conclusion != "undecided"]
    held = sum(all(row.state in ("", "agrees") for row in effect.values()) for effect in drawn)
    # An analysis that applies to one effect need not apply to another.
    tried = {frozenset(effect) for effect in drawn}
    analyses = (
        f"all {len(min(tried))} analyses" if len(tried) == 1 else "every analysis that applies"
    )
    if not drawn:
        clauses = ["The default analysis reaches no conclusion"]
    elif held == len(drawn):
        every = "The one conclusion holds" if held == 1 else f"All {held:,} conclusions hold"
        clauses = [f"{every} in {analyses}"]
    elif len(drawn) == 1:
        clauses = [f"The one conclusion does not hold in {analyses}"]
    else:
        verb = "holds" if held == 1 else "hold"
        clauses = [f"Of {len(drawn):,} conclusions, {held or 'none'} {verb} in {analyses}"]
    for analysis, lost in overturned(rows).items():
        clauses.append(f"{CHOICES[analysis]} overturns {series(map(name, lost), most)}")
    for analysis, choice in CHOICES.items():
        states = [row.state for row in rows if row.analysis == analysis]
        if failed := states.count("failed"):
            clauses.append(
                f"{choice} gave a fit that failed its checks, and confirms nothing about "
                f"{counted(failed, 'effect')}"
            )
        if short := states.count("inconclusive"):
            clauses.append(f"{choice}, on a sample of the items, leaves {short:,} open")
    return "; ".join(clauses) + "."
