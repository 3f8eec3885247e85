"""Page one, which reads like an abstract: the question, the answers, one figure, and cautions."""

from dataclasses import replace

from matchlift.data.numbers import counted, series
from matchlift.data.study import COMPOSITE
from matchlift.reports import cautions, claims, opening, presenter, primary
from matchlift.reports.claims import quoted, sentences
from matchlift.reports.document import Block, Figure, Inline, Paragraph
from matchlift.reports.presenter import answers, withheld
from matchlift.reports.presenter.answers import Answer, Priority
from matchlift.reports.presenter.sentences import measured
from matchlift.reports.sections import Writer, writers
from matchlift.reports.view import View


def section(view: View) -> list[Block]:
    """A fault of the whole design comes before the answers, and other cautions after them."""
    added = [answer for writer in writers().values() for answer in writer.answers(view)]
    told = answers.chosen([*answers.offered(view), *added])
    abstract: list[Inline] = []
    for answer in told:
        statement = answer.statement
        if cautions.undermined(view, answer):
            lead = f"{statement.lead.removesuffix('.')}, but see the error above."
            statement = replace(statement, lead=lead)
        abstract += [*statement.text, " "]
    return [
        Paragraph(sentences(_question(view), _size(view))),
        *cautions.before(view, told),
        *([Paragraph(abstract[:-1])] if told else []),
        *(held.notice for held in withheld.by_check(presenter.exhibits(view))),
        *_headline(told),
        *cautions.after(
            view, told, [line for w in writers().values() for line in w.cautions(view)]
        ),
    ]


def _headline(told: list[Answer]) -> list[Block]:
    """The figure of a further question that found something, or else of the first answer."""
    first = [
        answer for answer in told if answer.priority == Priority.ASKED and answer.statement.decided
    ]
    for exhibit in (answer.exhibit for answer in (*first, *told) if answer.exhibit):
        brief = replace(exhibit, rows=measured(exhibit), name="headline", brief=True)
        for block in presenter.figures(brief):
            if isinstance(block, Figure):
                return [replace(block, name="headline", parts=())]
    return []


def _question(view: View) -> str:
    """The author's question, or one made from the design."""
    if (given := view.study.report.question) and given.strip():
        return given.strip()
    outcome = primary.outcome(view)
    terms = primary.contrasts(view, outcome)
    # The title is the question of a study that is not about its effects.
    if not terms or presenter.leading(view):
        return ""
    quantity = claims.measure(view, outcome)
    cause, _ = claims.cause(view, terms, quantity)
    if any(rows[0].kind == "weighted" for rows in terms.values()):
        return f"What is {cause}?"
    return f"{'Do' if '” and “' in cause else 'Does'} {cause} affect {quantity}?"


def _size(view: View) -> str:
    by, text = view.study.columns.by_name, f"The study has {opening.extent(view)}"
    if by and not view.detailed():
        text += f", in {counted(len(view.groups), 'group')} by {quoted(by)}"
    if view.study.carries:
        text += "; what was not tried again at a level keeps its latest outcome"
    return sentences(f"{text}.", _corrected(view), "Brackets hold 95% intervals.")


def _corrected(view: View) -> str:
    if not (names := claims.corrected(view)):
        return ""
    others = set(claims.reported(view)) - {*names, COMPOSITE}
    return sentences(
        f"Effects and means of {series((quoted(view.outcome(name)) for name in names), 4)} are a "
        "grader's, corrected by trusted labels on a part of the trials.",
        "Other outcomes are not corrected." if others else "",
    )


SECTION = Writer("Summary", body=section)
