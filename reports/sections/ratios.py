"""Effects as ratios of means, odds ratios and ratios of geometric means."""

from collections.abc import Sequence

from matchlift.data.numbers import series
from matchlift.data.results.questions import RATIO_NAMES, RatioRow, ratio_format
from matchlift.data.study import ALL_MODELS, RatioScale
from matchlift.reports import primary
from matchlift.reports.blocks import questions
from matchlift.reports.blocks.effects import estimate_cell
from matchlift.reports.blocks.figures import forests
from matchlift.reports.blocks.headings import within
from matchlift.reports.charts import plots
from matchlift.reports.charts.plots import Mark
from matchlift.reports.claims import FEW, capital, ends, estimated, measure, quoted, sentences
from matchlift.reports.document import Block, Cell, Chart, Code, Paragraph
from matchlift.reports.sections import Answer, Priority, Writer
from matchlift.reports.view import View

METHODS: dict[RatioScale, str] = {
    "ratio": "A ratio of means divides the treated mean by the control's.",
    "odds": "An odds ratio divides the odds of the treated mean by those of the control's; it is "
    "marginal, not conditional on the item.",
    "log": "A ratio of geometric means is the effect on each trial's natural logarithm, "
    "exponentiated.",
}
OF_MEANS = (
    "The error of its logarithm is that of the delta method, or of the jackknife over items or "
    "clusters where that is larger."
)


def answers(view: View) -> list[Answer]:
    """The primary contrasts over all models, on the first scale that was asked for."""
    outcome = primary.outcome(view)
    rows = _overall(view, outcome) if len(view.groups) == 1 else []
    leading = primary.contrasts(view, outcome)
    rows = [row for row in rows if row.term in leading and row.scale == rows[0].scale]
    return [_answer(view, rows)] if 0 < len(rows) <= FEW else []


def body(view: View) -> list[Block]:
    """The primary outcome; of many groups, a line for each, and every outcome."""
    if not view.detailed():
        return [block for outcome in primary.outcomes(view) for block in _of(view, outcome)]
    return questions.of_primary(view, _of) if view.rows(RatioRow) else []


def appendix(view: View) -> list[Block]:
    """The method, and the other outcomes."""
    used = dict.fromkeys(row.scale for row in view.rows(RatioRow))
    if not used:
        return []
    method = sentences(
        *(METHODS[scale] for scale in used if scale != "log"),
        OF_MEANS * (list(used) != ["log"]),
        METHODS["log"] * ("log" in used),
        "Log ratios are pooled over models as effects are. That for all models is the ratio of "
        "the means over models." * (len(view.models) > 1),
    )
    return [
        Paragraph([f"{method} ", Code("ratios.csv"), " has every ratio."]),
        *questions.of_others(view, _of),
    ]


def _terms(view: View, outcome: str, rows: Sequence[RatioRow]) -> list[str]:
    """A slope has no ratio of means, so the levels that it stands for are shown."""
    levels = [row.term for row in estimated(rows) if view.results.terms[row.term].is_primary]
    shown = questions.shown_terms(view, outcome, rows)
    return shown or list(dict.fromkeys(levels))[: questions.MOST_TERMS]


def _overall(view: View, outcome: str) -> list[RatioRow]:
    rows = estimated(view.rows(RatioRow, outcome=outcome, model=questions.whole(view)))
    terms = _terms(view, outcome, rows)
    return [row for term in terms for row in rows if row.term == term]


def _answer(view: View, rows: Sequence[RatioRow]) -> Answer:
    first, label = rows[0], quoted(view.outcome(rows[0].outcome))
    what = {"odds": f"the odds of {label}", "log": f"the geometric mean of {label}"}
    factors = [
        f"{ratio_format(row).cell(row, signed=False)} with {quoted(view.terms.term(row.term))}"
        for row in rows
    ]
    averaged = "Over all models" if first.n_models > 1 else "Against the control"
    detail = (
        f"{averaged}, {what.get(first.scale) or measure(view, first.outcome)} "
        f"{'were' if first.scale == 'odds' else 'was'} multiplied by {series(factors)}."
    )
    noun = f"The {RATIO_NAMES[first.scale]}"
    sides = {
        "above 1": [row for row in rows if ends(row)[0] > 1],
        "below 1": [row for row in rows if ends(row)[1] < 1],
    }
    said = [
        f"{way} for {series(quoted(view.terms.term(row.term)) for row in own)}"
        for way, own in sides.items()
        if own
    ]
    lead = f"{noun} is {', and '.join(said)}." if said else f"{noun} could be above or below 1."
    return Answer(Priority.SECONDARY, lead, detail)


def _cell(row: RatioRow) -> Cell:
    return estimate_cell(ratio_format(row), row, signed=False)


def _of(view: View, outcome: str) -> list[Block]:
    scales = dict.fromkeys(row.scale for row in view.rows(RatioRow, outcome=outcome))
    return [block for scale in scales for block in _on(view, outcome, scale)]


def _on(view: View, outcome: str, scale: RatioScale) -> list[Block]:
    rows = questions.each_model(view.rows(RatioRow, outcome=outcome, scale=scale))
    by_group = not view.detailed()
    rows = [row for row in rows if not by_group or row.model == questions.whole(view)]
    terms = _terms(view, outcome, rows)
    rows = [row for term in terms for row in estimated(rows) if row.term == term]
    if not rows:
        return []
    fmt, noun = ratio_format(rows[-1]), RATIO_NAMES[scale]
    name = view.name("ratios", outcome, scale)
    caption = f"{capital(noun)} of {quoted(view.outcome(outcome))}{within(view)}"
    caption += "" if terms[1:] else f" for {quoted(view.terms.term(terms[0]))}"
    caption += ", treated over control."
    caption += " Each is over all models." * (by_group and len(view.models) > 1)
    several = by_group or len({row.model for row in rows} - {ALL_MODELS}) > 1

    def line(row: RatioRow) -> str:
        return view.group_label(row.group) if by_group else view.model(row.model)

    marks = [
        Mark(line(row), row, view.terms.term(row.term) if terms[1:] else "")
        if several
        else Mark(view.terms.term(row.term), row)
        for row in rows
    ]

    def draw(some: Sequence[Mark]) -> Chart:
        order = [*map(view.model, view.models), view.model(ALL_MODELS)]
        title = f"{capital(noun)} (log scale)"
        return plots.intervals(view.width, some, fmt, title, reference=1, order=order, log=True)

    told = [row for row in _overall(view, outcome) if row.scale == scale and not by_group]
    side = view.study.columns.by_name if by_group else "Model"
    cells = [((line(row),), view.terms.term(row.term), _cell(row)) for row in rows]
    return [
        *([Paragraph(_answer(view, told).detail)] if told else []),
        *forests(view, name, f"{caption} Lines are 95% credible intervals.", marks, draw),
        questions.crossed(name, f"{caption} {questions.BRACKETS}", [side], cells, most=0),
    ]


SECTION = Writer("Ratios", body=body, appendix=appendix, answers=answers)
