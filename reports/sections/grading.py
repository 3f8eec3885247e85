"""A graded outcome against its labels: the correction, and where the grader errs."""

from collections.abc import Sequence

from matchlift.data.numbers import SHARE, counted
from matchlift.data.results.grading import GradingRow, Measure
from matchlift.data.study import ALL_MODELS
from matchlift.reports import primary
from matchlift.reports.blocks.effects import estimate_cell, unit
from matchlift.reports.blocks.figures import forests
from matchlift.reports.blocks.headings import within
from matchlift.reports.charts import plots
from matchlift.reports.claims import point, quoted, side, with_interval
from matchlift.reports.document import Block, Cell, Cite, Findings, Paragraph, See, Table
from matchlift.reports.sections import Answer, Priority, Writer
from matchlift.reports.view import View

type Place = tuple[str, str]

HEADINGS: dict[Measure, str] = {
    "corrected": "Corrected",
    "uncorrected": "Grader alone",
    "labels-only": "Labels alone",
}


def body(view: View) -> list[Block]:
    """The method, and each outcome's effects with and without the correction."""
    if not (outcomes := _outcomes(view)):
        return []
    blocks: list[Block] = [
        Paragraph(
            [
                "Trusted labels on a part of the items correct the grader's scores, by "
                "prediction-powered inference ",
                Cite("angelopoulos2023"),
                " on each item's contrast. The effects, means and comparisons in this report "
                "estimate what the labels would have shown on all items, provided that the "
                "labelled ones were drawn at random.",
            ]
        ),
        Findings(view.findings("grader-bias")),
    ]
    for group in view.detailed():
        for outcome in outcomes:
            blocks += _effects(group, outcome)
    return blocks


def appendix(view: View) -> list[Block]:
    """Agreement and mean error in each cell."""
    return [
        _agreement(group, outcome)
        for group in view.detailed()
        for outcome in _outcomes(group)
        if group.rows(GradingRow, outcome=outcome, measure="agreement")
    ]


def answers(view: View) -> list[Answer]:
    """The effect that the correction changes most, if it changes any conclusion."""
    outcome = primary.outcome(view)
    changed = [
        (group, rows["uncorrected"], rows["corrected"])
        for group in view.split()
        for rows in _by_place(group, outcome).values()
        if {"corrected", "uncorrected"} <= rows.keys()
        and rows["corrected"].estimate is not None
        and side(rows["uncorrected"]) != side(rows["corrected"])
        and not _inside(point(rows["uncorrected"]), rows["corrected"])
    ]
    if not changed:
        return []
    group, raw, fixed = max(changed, key=lambda found: abs(point(found[1]) - point(found[2])))
    fmt = view.format(outcome)
    detail = (
        f"For {view.model(raw.model)}{within(group)} it gives {with_interval(fmt, raw)}; corrected "
        f"by labels, the effect is {with_interval(fmt, fixed)}."
    )
    return [Answer(Priority.QUALIFYING, "The grader alone would mislead.", detail)]


def _inside(value: float, row: GradingRow) -> bool:
    return row.lower is not None and row.upper is not None and row.lower <= value <= row.upper


def _outcomes(view: View) -> list[str]:
    return list(dict.fromkeys(row.outcome for row in view.rows(GradingRow)))


def _by_place(view: View, outcome: str) -> dict[Place, dict[Measure, GradingRow]]:
    """The primary contrasts' rows by term and model; one model needs no mean over models."""
    found: dict[Place, dict[Measure, GradingRow]] = {}
    for term in primary.contrasts(view, outcome):
        rows = view.rows(GradingRow, outcome=outcome, term=term)
        models = {row.model for row in rows if row.estimate is not None}
        for row in rows:
            if row.model in models and (row.model != ALL_MODELS or len(models) > 2):
                found.setdefault((term, row.model), {})[row.measure] = row
    return found


def _effects(view: View, outcome: str) -> list[Block]:
    places, fmt = _by_place(view, outcome), view.format(outcome)
    if not places:
        return []
    several = len({term for term, _ in places}) > 1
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
                view.model(model),
                *(estimate_cell(fmt, rows[each]) if each in rows else "" for each in HEADINGS),
                f"{rows['labels-only'].n_items:,}" if "labels-only" in rows else "0",
            ]
            for (term, model), rows in places.items()
        ],
        labels=1 + several,
    )
    marks = [
        plots.Mark(view.model(model), rows[each], view.terms.term(term) * several, HEADINGS[each])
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
    most = max(row.n_items for row in view.rows(GradingRow, outcome=outcome, measure="agreement"))
    said = f"Up to {counted(most, 'item')} in a cell{within(view)} have labels ("
    return [Paragraph([said, See("tbl", name), ", ", See("fig", name), ")."]), table, *figures]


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
