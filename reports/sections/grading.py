"""A graded outcome against its labels: the correction, and where the grader errs."""

from collections.abc import Sequence
from typing import NamedTuple

from matchlift.data.numbers import SHARE, series
from matchlift.data.results.estimates import EffectRow
from matchlift.data.results.grading import GradingRow, Measure
from matchlift.data.study import ALL_MODELS
from matchlift.reports import primary
from matchlift.reports.blocks.effects import by_effect, estimate_cell, model_label, unit
from matchlift.reports.blocks.figures import forests
from matchlift.reports.blocks.headings import within
from matchlift.reports.charts import plots
from matchlift.reports.claims import corrected, estimated, own, point, quoted, side, with_interval
from matchlift.reports.document import Block, Cell, Cite, Findings, Inline, Paragraph, See, Table
from matchlift.reports.sections import Answer, Priority, Writer
from matchlift.reports.view import View

type Place = tuple[str, str]

HEADINGS: dict[Measure, str] = {
    "corrected": "Corrected",
    "uncorrected": "Grader alone",
    "labels-only": "Labels alone",
}


class Move(NamedTuple):
    """One effect in one group, without and with the labels."""

    view: View
    uncorrected: GradingRow
    corrected: GradingRow


def body(view: View) -> list[Block]:
    """The method, and each outcome's effects with and without the correction."""
    if not (outcomes := corrected(view)):
        return []
    names = series((quoted(view.outcome(name)) for name in outcomes), 8)
    blocks: list[Block] = [
        Paragraph(
            [
                "Trusted labels on a part of the items correct the grader's scores, by "
                "prediction-powered inference ",
                Cite("angelopoulos2023"),
                f" on each item's contrast. The effects, means and comparisons of {names} "
                "estimate what the labels would have shown on all items, provided that the "
                "labelled ones were drawn at random.",
            ]
        ),
        Findings(view.findings("grader-bias")),
    ]
    for outcome in outcomes:
        blocks.append(_summary(view, outcome))
        for group in view.detailed():
            blocks += _effects(group, outcome)
    return blocks


def appendix(view: View) -> list[Block]:
    """Agreement and mean error in each cell."""
    return [
        _agreement(group, outcome)
        for group in view.detailed()
        for outcome in corrected(group)
        if group.rows(GradingRow, outcome=outcome, measure="agreement")
    ]


def answers(view: View) -> list[Answer]:
    """The effect that the correction changes most, if the grader's lies outside its interval."""
    outcome = primary.outcome(view)
    moved = [
        one for one in _moves(view, outcome) if not _inside(point(one.uncorrected), one.corrected)
    ]
    if turned := [one for one in moved if side(one.uncorrected) != side(one.corrected)]:
        lead = "The grader alone would mislead."
        return [Answer(Priority.QUALIFYING, lead, f"For {_told(turned[0])}.")]
    lead = "The labels change the size of an effect."
    return [Answer(Priority.SECONDARY, lead, f"For {_told(one)}.") for one in moved[:1]]


def _moves(view: View, outcome: str) -> list[Move]:
    """Each primary effect by the grader alone and corrected, the furthest apart first."""
    moves = [
        Move(group, rows["uncorrected"], rows["corrected"])
        for group in view.split()
        for rows in _by_place(group, outcome).values()
        if {"corrected", "uncorrected"} <= rows.keys()
    ]
    return sorted(moves, key=lambda one: -abs(point(one.uncorrected) - point(one.corrected)))


def _told(move: Move) -> str:
    view, raw, fixed = move
    fmt = view.format(raw.outcome)
    who = "the mean over models" if raw.model == ALL_MODELS else view.model(raw.model)
    several = len(primary.contrasts(view, raw.outcome)) > 1
    term = f" of {quoted(view.terms.term(raw.term))}" * several
    return (
        f"{who}{within(view)}, the effect{term} is {with_interval(fmt, raw)} by the grader alone "
        f"and {with_interval(fmt, fixed)} once corrected"
    )


def _summary(view: View, outcome: str) -> Paragraph:
    """How well the grader does, and where the correction matters most."""
    cells = view.rows(GradingRow, outcome=outcome, measure="agreement")
    items = [f"{pick(row.n_items for row in cells):,}" for pick in (min, max)]
    agreed = [SHARE.value(pick(map(point, cells))) for pick in (min, max)]
    said: list[Inline] = [
        f"For {quoted(view.outcome(outcome))}, a model has labels on {_span(items)} "
        f"{'runs' if view.study.data.independent else 'items'} in a cell, and the grader agrees "
        f"with {_span(agreed)} of them"
    ]
    said += [" (", See("sec", "grading-appendix"), ")."] if view.detailed() else ["."]
    if moves := _moves(view, outcome):
        said.append(f" For {_told(moves[0])}{', the largest change' * bool(moves[1:])}.")
    return Paragraph(said)


def _span(ends: Sequence[str]) -> str:
    return " to ".join(dict.fromkeys(ends))


def _inside(value: float, row: GradingRow) -> bool:
    return row.lower is not None and row.upper is not None and row.lower <= value <= row.upper


def _by_place(view: View, outcome: str) -> dict[Place, dict[Measure, GradingRow]]:
    """The primary contrasts' estimates by term and model, in the order of the effects.

    The mean over models is left out if it is over one, or over others without the labels.
    """
    found: dict[Place, dict[Measure, GradingRow]] = {}
    for term, effects in primary.contrasts(view, outcome).items():
        rows = estimated(view.rows(GradingRow, outcome=outcome, term=term))
        models = {row.model for row in rows} - {ALL_MODELS}
        averaged = len(models) > 1 and models == {row.model for row in own(effects)}
        for model in (row.model for row in by_effect(view, effects)):
            if model in models or (model == ALL_MODELS and averaged):
                found[term, model] = {row.measure: row for row in rows if row.model == model}
    return found


def _effects(view: View, outcome: str) -> list[Block]:
    places, fmt = _by_place(view, outcome), view.format(outcome)
    if not places:
        return []
    several = len({term for term, _ in places}) > 1
    labels = {
        (row.term, row.model): model_label(view, row)
        for row in view.rows(EffectRow, outcome=outcome)
    }
    name = view.name("grading", outcome)
    caption = (
        f"Effects on {quoted(view.outcome(outcome))}{within(view)}"
        f"{unit(view, outcome, ', in {}')}, with and without the labels, and their 95% intervals."
    )
    table = Table(
        name,
        f"{caption} Those from the labels alone are not pooled.",
        [*["Contrast"] * several, "Model", *HEADINGS.values(), "Labelled items"],
        [
            [
                *[view.terms.term(term)] * several,
                labels[term, model],
                *(estimate_cell(fmt, rows[each]) if each in rows else "" for each in HEADINGS),
                f"{rows['labels-only'].n_items:,}" if "labels-only" in rows else "0",
            ]
            for (term, model), rows in places.items()
        ],
        labels=1 + several,
    )
    marks = [
        plots.Mark(labels[term, model], rows[each], view.terms.term(term) * several, HEADINGS[each])
        for (term, model), rows in places.items()
        for each in HEADINGS
        if each in rows and each != "labels-only"
    ]
    title = "Effect (points)" if fmt.share else f"Effect on {view.outcome(outcome)}"
    figures = forests(
        view,
        name,
        caption,
        marks,
        lambda some: plots.intervals(view.width, some, fmt, title, reference=0, signed=True),
    )
    said = f" has each effect{within(view)} with and without the labels."
    return [Paragraph([See("tbl", name), said]), table, *figures]


def _agreement(view: View, outcome: str) -> Table:
    fmt = view.format(outcome)
    errors = {(r.model, r.cell): r for r in view.rows(GradingRow, outcome=outcome, measure="error")}
    rows: list[Sequence[str | Cell]] = [
        [
            view.model(row.model),
            view.terms.cell(row.cell),
            estimate_cell(SHARE, row, signed=False),
            estimate_cell(fmt, error) if (error := errors.get((row.model, row.cell))) else "",
            f"{row.n_items:,}",
        ]
        for row in view.rows(GradingRow, outcome=outcome, measure="agreement")
    ]
    caption = (
        f"The grader against the labels of {quoted(view.outcome(outcome))}{within(view)}. The "
        f"error is the grade minus the label{unit(view, outcome, ', in {}')}; intervals are 95%."
    )
    header = ["Model", "Condition", "Agreement (%)", "Mean error", "Items"]
    return Table(view.name("grader-agreement", outcome), caption, header, rows, labels=2)


SECTION = Writer(
    "Correction by labels",
    body=body,
    appendix=appendix,
    appendix_title="The grader's agreement with the labels",
    answers=answers,
)
