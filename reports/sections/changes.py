"""Beyond the mean: which way trials moved, how many ended past a threshold, and repetitions."""

from statistics import fmean

from matchlift.data.numbers import counted, exact, percent, series
from matchlift.data.results.estimates import DIRECTIONS, RepetitionRow, ShareRow
from matchlift.data.results.review import ConsistencyRow
from matchlift.data.study import ALL_MODELS
from matchlift.reports import claims, primary
from matchlift.reports.claims import quoted, sentences
from matchlift.reports.document import Block, Paragraph
from matchlift.reports.presenter.answers import Answer, Priority
from matchlift.reports.presenter.sentences import Statement
from matchlift.reports.sections import Writer
from matchlift.reports.view import View

NOT_AN_EFFECT = (
    "With no control cell this only describes the change, which is not credited to any cause."
)


def answers(view: View) -> list[Answer]:
    """What the mean of the primary outcome hides."""
    outcome = primary.outcome(view)
    if not outcome:
        return []
    told = [*([] if view.study.factors else [direction(view, outcome)]), threshold(view, outcome)]
    if not view.study.factors and view.is_change(outcome) and told[0][0]:
        told[0] = told[0][0], sentences(told[0][1], NOT_AN_EFFECT)
    return [Answer(Priority.QUALIFYING, Statement(*parts)) for parts in told if parts[0]]


def body(view: View) -> list[Block]:
    """The totals."""
    texts = (
        sentences(*direction(view, name), *threshold(view, name)) for name in primary.outcomes(view)
    )
    return [Paragraph(text) for text in texts if text]


def appendix(view: View) -> list[Block]:
    """How much repetitions disagree, unless an item's trials differ in more than chance."""
    if view.rows(ConsistencyRow) or view.findings("hidden-factor"):
        return []
    texts = (_disagreement(view, name) for name in claims.reported(view))
    return [Paragraph(text) for text in texts if text]


def _disagreement(view: View, outcome: str) -> str:
    rows = [
        row
        for row in view.rows(RepetitionRow, outcome=outcome)
        if row.n_items and row.model != ALL_MODELS
    ]
    if not rows or any(view.is_withheld(row.group, outcome, row.model) for row in rows):
        return ""
    weights = [row.n_items for row in rows]
    share = percent(fmean([row.disagree for row in rows], weights))
    return (
        f"Repetitions gave different values of {quoted(view.outcome(outcome))}"
        f"{_by_grader(view, outcome)} in {share} of the {counted(sum(weights), 'case')} where a "
        "model answered one item in one cell more than once (repetitions.csv)."
    )


def _by_grader(view: View, outcome: str) -> str:
    """Labels correct an outcome's means, and nothing that this section counts."""
    return " by the grader's uncorrected scores" if outcome in claims.corrected(view) else ""


def _shares(view: View, outcome: str, *shares: str) -> list[ShareRow]:
    """Single models' rows that have trials, cell by cell."""
    rows = [
        row
        for row in view.rows(ShareRow, outcome=outcome)
        if row.share in shares and row.model != ALL_MODELS
    ]
    # Totals over the rest would pass for those of the study.
    rows = [] if any(row.withheld for row in rows) else rows
    return sorted(rows, key=lambda row: (view.terms.place(row.cell), shares.index(row.share)))


def direction(view: View, outcome: str) -> tuple[str, str]:
    """How many trials went lower, stayed and went higher, and which way none went."""
    rows = _shares(view, outcome, *DIRECTIONS)
    lower, same, higher = (sum(row.n for row in rows if row.share == way) for way in DIRECTIONS)
    total = lower + same + higher
    if not total:
        return "", ""
    ways = {"ended lower": lower, "stayed at the starting value": same, "ended higher": higher}
    shares = [f"{n:,} ({percent(n / total)}) {way}" for way, n in ways.items() if n]
    name = quoted(view.outcome(outcome))
    text = f"Of {counted(total, 'trial')} with a value of {name}{_by_grader(view, outcome)}"
    return f"{text}, {series(shares)}.", sentences(
        "" if lower else "None went below its starting value.",
        "" if higher else "None went above its starting value.",
    )


def threshold(view: View, outcome: str) -> tuple[str, str]:
    """The total, and whether any cell leaves no trial at or above the threshold."""
    rows, limit = _shares(view, outcome, "past"), view.study.outcomes[outcome].threshold
    if not rows or limit is None:
        return "", ""
    past = f"at or above {exact(limit)}{_by_grader(view, outcome)}"
    n, total = sum(row.n for row in rows), sum(row.n_trials for row in rows)
    some = f"{n:,} of {counted(total, 'trial')} ({percent(n / total)})"
    text = f"In all, {some} ended with {quoted(view.outcome(outcome))} {past}."
    if not view.study.factors or not n:
        return text, ""
    least = min(rows, key=lambda row: (row.observed, row.upper or 0))
    where = f"{view.model(least.model)} under {quoted(view.terms.cell(least.cell))}"
    if len(view.groups) > 1:
        where += f" in {view.group_label(least.group)}"
    if least.n:
        whom = "every model had" if len(view.models) > 1 else "there were"
        return text, (
            f"No cell removes this: {whom} such trials in every cell that was run, and the "
            f"fewest were {least.n:,} of {least.n_trials:,}, for {where}."
        )
    emptied = {row.model for row in rows if not row.n}
    models = {row.model for row in rows}
    bound = f", whose share may still be up to {percent(least.upper)}" if least.upper else ""
    kept = len(models - emptied)
    return text, sentences(
        f"For {kept:,} of {counted(len(models), 'model')} no cell removes this." if kept else "",
        f"For {counted(len(emptied), 'model')} some cell had no such trial, as for {where}{bound}.",
    )


SECTION = Writer("Beyond the mean", body, appendix, "Beyond the mean, in full", answers)
