"""An ordered score's distribution in each condition, and the effect on reaching each grade."""

from collections.abc import Sequence
from statistics import fmean

from matchlift.data.numbers import SHARE, exact, percent, series
from matchlift.data.results.questions import DistributionRow, GradeRow
from matchlift.reports import primary
from matchlift.reports.blocks import questions
from matchlift.reports.blocks.effects import estimate_cell
from matchlift.reports.blocks.figures import forests
from matchlift.reports.blocks.headings import each_outcome, within
from matchlift.reports.charts import plots, theme
from matchlift.reports.charts.plots import Mark, Tile
from matchlift.reports.claims import (
    ABOVE,
    BELOW,
    among,
    estimated,
    point,
    quoted,
    side,
    with_interval,
)
from matchlift.reports.document import Block, Chart, Code, Paragraph
from matchlift.reports.sections import Writer
from matchlift.reports.view import View

METHOD = (
    "Reaching a grade, that is, having it or a higher one, is analysed as a yes-or-no outcome. So "
    "nothing assumes that grades are evenly spaced, or that the effect is alike at each. "
)


def body(view: View) -> list[Block]:
    """Over all models."""
    if not view.detailed():
        return [block for outcome in _graded(view) for block in _by_group(view, outcome)]
    return each_outcome(view, _graded(view), _overall)


def appendix(view: View) -> list[Block]:
    """The method, and each model."""
    if not (graded := _graded(view)):
        return []
    files = (Code("distribution.csv"), " and ", Code("grades.csv"), " have every number.")
    return [Paragraph([METHOD, *files]), *each_outcome(view, graded, _by_model)]


def _graded(view: View) -> list[str]:
    return [name for name in primary.outcomes(view) if view.rows(DistributionRow, outcome=name)]


def _by_group(view: View, outcome: str) -> list[Block]:
    name, rows = view.name("distribution", outcome), view.rows(DistributionRow, outcome=outcome)
    caption = f"The share of trials at each grade of {quoted(view.outcome(outcome))}"
    return questions.by_group(view, name, caption, rows, lambda row: exact(row.grade))


def _reaching(row: GradeRow) -> str:
    return f"≥ {exact(row.grade)}"


def _overall(view: View, outcome: str) -> list[Block]:
    model, label = questions.whole(view), quoted(view.outcome(outcome))
    tiles, whose = _mean_tiles(view, outcome)
    caption = f"The distribution of {label}{within(view)} in each condition{whose}."
    blocks = _bars(view, view.name("distribution", outcome), caption, tiles)

    averaged = ", averaged over models" * (len(view.models) > 1)
    effects = estimated(view.rows(GradeRow, outcome=outcome, model=model))
    terms = questions.shown_terms(view, outcome, effects)
    effects = [row for term in terms for row in effects if row.term == term]
    marks = [Mark(_reaching(row), row, view.terms.term(row.term)) for row in effects]
    caption = (
        f"The effect on reaching each grade of {label}{within(view)}{averaged}, with 95% credible "
        "intervals."
    )

    def draw(some: Sequence[Mark]) -> Chart:
        title = "Effect on the share at or above the grade (points)"
        return plots.intervals(view.width, some, SHARE, title, reference=0, signed=True)

    return [
        *([Paragraph(_told(view, effects, terms[:4]))] if effects else []),
        *blocks,
        *forests(view, view.name("grades", outcome), caption, marks, draw),
    ]


def _mean_tiles(view: View, outcome: str) -> tuple[list[Tile], str]:
    """Bars that can be compared: over the models that have every condition, if any has."""
    rows = [row for row in view.rows(DistributionRow, outcome=outcome) if row.model in view.models]
    cells, places = {row.cell for row in rows}, {(row.model, row.cell) for row in rows}
    complete = [model for model in view.models if all((model, cell) in places for cell in cells)]
    shares: dict[tuple[str, float], list[float]] = {}
    for row in questions.in_cells(view, rows):
        if row.model in (complete or view.models):
            shares.setdefault((row.cell, row.grade), []).append(point(row))
    tiles = [
        Tile(view.terms.cell(cell), exact(grade), fmean(each))
        for (cell, grade), each in shares.items()
    ]
    if not complete:
        return tiles, ", averaged over the models that have it"
    some = ", which have every condition" * (1 < len(complete) < len(view.models))
    return tiles, among(view, complete).rstrip(",") + some


def _told(view: View, rows: Sequence[GradeRow], terms: Sequence[str]) -> str:
    """The top grade, which no estimate chose, and any change of sign."""
    top = max(row.grade for row in rows)
    moves = [
        f"{with_interval(SHARE, row)} with {quoted(view.terms.term(row.term))}"
        for row in rows
        if row.grade == top and row.term in terms
    ]
    said = f"The share of trials at the top grade, {exact(top)}, changed by {series(moves)}."
    for term in terms:
        own = [row for row in rows if row.term == term]
        up, down = ([exact(row.grade) for row in own if side(row) == way] for way in (ABOVE, BELOW))
        if up and down:
            said += (
                f" With {quoted(view.terms.term(term))}, more trials reached {series(up)} and "
                f"fewer reached {series(down)}, which a mean hides."
            )
    return said


def _by_model(view: View, outcome: str) -> list[Block]:
    label = f"{quoted(view.outcome(outcome))}{within(view)}"
    rows = questions.each_model(view.rows(DistributionRow, outcome=outcome))
    rows = questions.in_cells(view, rows)
    blocks: list[Block] = []
    if len(view.models) > 1:
        own = [row for row in rows if row.model in view.models]
        tiles = [_tile(view.model(row.model), row, view.terms.cell(row.cell)) for row in own]
        name = view.name("distribution", outcome, "by-model")
        blocks += _bars(view, name, f"Each model's distribution of {label}.", tiles)
    shares = [
        (questions.model_and_cell(view, row), exact(row.grade), percent(row.estimate))
        for row in questions.model_by_model(view, rows)
    ]
    caption = f"The share of trials at each grade of {label}."
    name = view.name("distribution", outcome)
    blocks.append(questions.crossed(name, caption, ["Model", "Condition"], shares, most=0))

    effects = estimated(questions.each_model(view.rows(GradeRow, outcome=outcome)))
    terms = questions.shown_terms(view, outcome, effects)
    cells = [
        ((view.terms.term(term), view.model(row.model)), _reaching(row), estimate_cell(SHARE, row))
        for term in terms
        for row in effects
        if row.term == term
    ]
    if cells:
        caption = f"The effect on reaching each grade of {label}, in points. {questions.BRACKETS}"
        name = view.name("grades", outcome)
        blocks.append(questions.crossed(name, caption, ["Contrast", "Model"], cells, most=24))
    return blocks


def _tile(label: str, row: DistributionRow, panel: str = "") -> Tile:
    detail = with_interval(SHARE, row, signed=False)
    return Tile(label, exact(row.grade), row.estimate, detail=detail, panel=panel)


def _bars(view: View, name: str, caption: str, tiles: Sequence[Tile]) -> list[Block]:
    colours = theme.ramp(len({tile.column for tile in tiles}))
    return forests(
        view,
        name,
        caption,
        tiles,
        lambda some: plots.shares(view.width, some, "Share of trials", colours=colours),
    )


SECTION = Writer("Grades", body=body, appendix=appendix)
