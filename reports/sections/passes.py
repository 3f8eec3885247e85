"""pass@k and pass^k: whether any, or all, of k repetitions pass."""

from collections.abc import Sequence

from matchlift.data.numbers import SHARE, series
from matchlift.data.results.questions import PassEffectRow, PassRow, pass_name
from matchlift.reports import primary
from matchlift.reports.blocks import questions
from matchlift.reports.blocks.effects import estimate_cell
from matchlift.reports.blocks.headings import each_outcome, within
from matchlift.reports.charts import theme
from matchlift.reports.charts.lines import Point, curves
from matchlift.reports.claims import estimated, quoted, with_interval
from matchlift.reports.document import Block, Code, Figure, Paragraph
from matchlift.reports.sections import Writer
from matchlift.reports.view import View

METHOD = (
    "pass@k is the chance that at least one of k repetitions of an item passes, and pass^k that "
    "all k do. With c passes among n valid repetitions they are 1 − C(n − c, k) / C(n, k) and "
    "C(c, k) / C(n, k), which are unbiased. Each is then averaged over items like any outcome. "
)
PANELS = {"pass@k": "Any of k pass (pass@k)", "pass^k": "All k pass (pass^k)"}


def body(view: View) -> list[Block]:
    """Over all models."""
    if not view.detailed():
        return [block for outcome in _asked(view) for block in _by_group(view, outcome)]
    return each_outcome(view, _asked(view), _overall)


def appendix(view: View) -> list[Block]:
    """The method, and each model."""
    if not (asked := _asked(view)):
        return []
    return [
        Paragraph([METHOD, Code("passes.csv"), " has every rate."]),
        *each_outcome(view, asked, _by_model),
    ]


def _asked(view: View) -> list[str]:
    return [name for name in primary.outcomes(view) if view.rows(PassRow, outcome=name)]


def _once[R: PassRow | PassEffectRow](rows: Sequence[R]) -> list[R]:
    """pass^1 is pass@1."""
    return [row for row in estimated(rows) if (row.metric, row.k) != ("pass^k", 1)]


def _by_group(view: View, outcome: str) -> list[Block]:
    rows = _once(view.rows(PassRow, outcome=outcome))
    caption = f"Pass rates of {quoted(view.outcome(outcome))}"
    return questions.by_group(view, view.name("passes", outcome), caption, rows, pass_name)


def _overall(view: View, outcome: str) -> list[Block]:
    """A line for each condition; or for each model, where there is only one condition."""
    model = questions.whole(view)
    whole = questions.in_cells(view, estimated(view.rows(PassRow, outcome=outcome, model=model)))
    if not whole:
        return []
    lines = [(questions.cell_label(view, row, whole), row) for row in whole]
    averaged = ", averaged over models" * (len(view.models) > 1)
    if not view.study.factors and len(view.models) <= len(theme.SHAPES):
        own = [row for row in view.rows(PassRow, outcome=outcome) if row.model in view.models]
        lines, averaged = [(view.model(row.model), row) for row in own], ""
    names = list(dict.fromkeys(name for name, _ in lines))
    drawn = names[: len(theme.SHAPES)]
    points = [
        Point(row.k, row, PANELS[metric], name)
        for metric in PANELS
        for name, row in lines
        if row.metric == metric and name in drawn
    ]
    caption = (
        f"Pass rates of {quoted(view.outcome(outcome))}{within(view)} by the number of "
        f"repetitions{averaged}. Bands are 95% intervals."
    )
    caption += f" These are the first {len(drawn)} of {len(names)} conditions." * (drawn != names)
    chart = curves(view.width, points, SHARE, "Repetitions (k)", "Items that pass (%)")
    return [
        Paragraph(_told(view, outcome, whole)),
        Figure(view.name("passes", outcome), caption, chart),
    ]


def _told(view: View, outcome: str, whole: Sequence[PassRow]) -> str:
    k = max(row.k for row in whole)
    rates = [row for row in _once(whole) if row.cell == whole[0].cell and row.k in (1, k)]
    where = f"Under {quoted(view.terms.cell(whole[0].cell))}, " if view.study.factors else ""
    said = [f"{pass_name(row)} was {with_interval(SHARE, row, signed=False)}" for row in rates]
    text = f"{where}{series(said)}."
    effects = _once(view.rows(PassEffectRow, outcome=outcome, model=questions.whole(view)))
    for term in questions.shown_terms(view, outcome, effects)[:3]:
        own = [row for row in effects if row.term == term and row.k in (1, k)]
        moved = [f"{pass_name(row)} by {with_interval(SHARE, row)}" for row in own]
        text += f" {quoted(view.terms.term(term))} changed {series(moved)}."
    return text


def _by_model(view: View, outcome: str) -> list[Block]:
    label = f"{quoted(view.outcome(outcome))}{within(view)}"
    rows = _once(questions.each_model(view.rows(PassRow, outcome=outcome)))
    rates = [
        (questions.model_and_cell(view, r), pass_name(r), estimate_cell(SHARE, r, signed=False))
        for r in questions.model_by_model(view, rows)
    ]
    effects = _once(questions.each_model(view.rows(PassEffectRow, outcome=outcome)))
    moves = [
        ((view.terms.term(term), view.model(row.model)), pass_name(row), estimate_cell(SHARE, row))
        for term in questions.shown_terms(view, outcome, effects)
        for row in effects
        if row.term == term
    ]
    tables = {
        "passes": (f"Pass rates of {label}, in percent.", ["Model", "Condition"], rates),
        "pass-effects": (f"Effects on passing {label}, in points.", ["Contrast", "Model"], moves),
    }
    return [
        questions.crossed(view.name(name, outcome), f"{caption} {questions.BRACKETS}", heads, cells)
        for name, (caption, heads, cells) in tables.items()
        if cells
    ]


SECTION = Writer("Pass rates", body=body, appendix=appendix)
