"""Each wording's effect, and how far an effect carries to other wordings."""

from matchlift.data.numbers import counted
from matchlift.data.results.questions import MEAN, POPULATION, WordingRow
from matchlift.reports import primary
from matchlift.reports.blocks import questions
from matchlift.reports.blocks.effects import unit
from matchlift.reports.blocks.headings import within
from matchlift.reports.blocks.questions import shown_terms, subject, term_label, whole
from matchlift.reports.charts.plots import Mark
from matchlift.reports.claims import capital, quoted, resolved, with_interval
from matchlift.reports.document import Block, Code, Paragraph, Table, walk
from matchlift.reports.sections import Answer, Priority, Writer
from matchlift.reports.view import View

LIKE_THESE = "Wordings like these"
METHOD = (
    "Every other interval in this report takes the wordings that were used as fixed. That for "
    f"“{LIKE_THESE.lower()}” takes them as a random sample of the ways to say the same thing, "
    "so it also allows for their scatter, which only more wordings narrow. "
)


def answers(view: View) -> list[Answer]:
    """The first primary contrast. It qualifies the main answer if that may not carry over."""
    outcome = primary.outcome(view)
    if len(view.groups) > 1 or not (rows := _population(view, outcome)):
        return []
    leading = list(primary.contrasts(view, outcome)) or [MEAN]
    return [_answer(view, row) for row in rows if row.term in leading][:1]


def appendix(view: View) -> list[Block]:
    """The primary outcome, averaged over models."""
    if not view.rows(WordingRow):
        return []
    method = Paragraph([METHOD, Code("wordings.csv"), " has every model."])
    exported = walk(questions.of_others(view, _of))
    return [
        method,
        *questions.of_primary(view, _of),
        *(block for block in exported if isinstance(block, Table)),
    ]


def _population(view: View, outcome: str) -> list[WordingRow]:
    rows = view.rows(WordingRow, outcome=outcome, model=whole(view), template=POPULATION)
    return [row for term in shown_terms(view, outcome, rows) for row in rows if row.term == term]


def _answer(view: View, row: WordingRow) -> Answer:
    fmt, what = view.format(row.outcome), subject(view, row.outcome, row.term)
    effect, used = row.term != MEAN, counted(row.n_wordings, "wording")
    lost = effect and bool(resolved([row.unpooled])) and not resolved([row])
    if lost:
        lead = f"{capital(what)} is shown only for the {used} used."
    elif effect and resolved([row]):
        lead = f"{capital(what)} carries over to wordings like these."
    else:
        lead = f"{capital(what)} was measured with {used}."
    detail = (
        f"For wordings like these it is {with_interval(fmt, row, signed=effect)}. For these very "
        f"ones, measured wording by wording, the interval is {fmt.bracket(row.unpooled)}."
    )
    return Answer(Priority.QUALIFYING if lost else Priority.SECONDARY, lead, detail)


def _label(row: WordingRow) -> str:
    return LIKE_THESE if row.template == POPULATION else row.template


def _of(view: View, outcome: str) -> list[Block]:
    rows = view.rows(WordingRow, outcome=outcome, model=whole(view))
    if not (terms := shown_terms(view, outcome, rows)):
        return []
    rows = [row for term in terms for row in rows if row.term == term]
    what = subject(view, outcome, terms[0])
    what = f"effects on {quoted(view.outcome(outcome))}" if terms[1:] else what
    caption = f"{capital(what)}{within(view)} by wording"
    caption += ", averaged over models" * (len(view.models) > 1)
    marks = [
        Mark(_label(row), row, term_label(view, row.term) if terms[1:] else "")
        for row in sorted(rows, key=lambda row: row.template == POPULATION)
    ]
    name = view.name("wordings", outcome)
    # Other outcomes have only their exported table.
    printed = outcome == primary.outcome(view)
    return [
        *(Paragraph(_answer(view, row).text) for row in _population(view, outcome)[:3] if printed),
        *questions.forest(view, outcome, name, f"{caption}.", marks if printed else []),
        *questions.table(
            view,
            name,
            f"{caption}{unit(view, outcome, ', in {}')}.",
            rows,
            {"Contrast": lambda row: term_label(view, row.term), "Wording": _label},
            signed=terms != [MEAN],
            most=24 * printed,
        ),
    ]


SECTION = Writer("Wordings", appendix=appendix, answers=answers)
