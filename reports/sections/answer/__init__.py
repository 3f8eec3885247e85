"""Page one: what was asked, at most three findings, one figure, and the cautions that matter."""

from collections.abc import Sequence
from dataclasses import replace

from matchlift.data.numbers import counted, series
from matchlift.data.study import COMPOSITE
from matchlift.reports import claims, primary
from matchlift.reports.claims import quoted, sentences
from matchlift.reports.document import Block, Bullets, Figure, Paragraph, Text, plain
from matchlift.reports.sections import Answer, Priority, Writer, writers
from matchlift.reports.sections.answer import cautions
from matchlift.reports.terms import ABSENCE
from matchlift.reports.view import View

MOST_ANSWERS = 3
# Beyond this many words a secondary answer is left out, and a main one is only its lead.
MOST_WORDS = 155


def section(view: View) -> list[Block]:
    """A fault of the whole design comes before the answers, and other cautions after them."""
    told = answers(view)
    blocks: list[Block] = [
        Paragraph(sentences(question(view, told), _size(view))),
        *cautions.before(view, told),
        Bullets([_qualified(view, answer).text for answer in told]),
    ]
    if draw := next((answer.figure for answer in told if answer.figure), None):
        blocks.append(Figure("headline", *draw()))
    return [*blocks, *cautions.after(view, told)]


def _qualified(view: View, answer: Answer) -> Answer:
    if not cautions.undermined(view, answer):
        return answer
    return replace(answer, lead=f"{answer.lead.removesuffix('.')}, but see the error above.")


def answers(view: View) -> list[Answer]:
    """What the sections offer, by priority and then in their order, as far as there is room."""
    offered = [answer for writer in writers().values() for answer in writer.answers(view)]
    told: list[Answer] = []
    for answer in sorted(offered, key=lambda answer: answer.priority):
        words = sum(len(plain(each.text).split()) for each in (*told, answer))
        if not told or words <= MOST_WORDS or answer.priority == Priority.QUALIFYING:
            told.append(answer)
        elif answer.priority < Priority.SECONDARY:
            told.append(replace(answer, detail=""))
    return told[:MOST_ANSWERS]


def statements(view: View) -> list[Text]:
    """The findings of page one."""
    return [answer.text for answer in answers(view)]


def question(view: View, told: Sequence[Answer]) -> str:
    """The author's question, or one made from the design."""
    if (given := view.study.report.question) and given.strip():
        return given.strip()
    return sentences(_asked(view), *dict.fromkeys(answer.question for answer in told))


def _asked(view: View) -> str:
    outcome = primary.outcome(view)
    if not outcome:
        return ""
    thing, terms = claims.measure(view, outcome), primary.contrasts(view, outcome)
    if not view.study.factors:
        return f"What is {thing}{', and how do models differ' * (len(view.models) > 1)}?"
    if len(terms) == 1:
        (term,) = terms
        if view.results.terms[term].kind == "trend":
            return f"Does {thing} change with {quoted(view.terms.dose(term))}?"
        if view.results.terms[term].kind == "custom":
            first, second = (quoted(view.terms.side(term, number)) for number in (0, 1))
            return f"Does {thing} differ between {first} and {second}?"
        against = view.terms.against(term)
        aside = "" if against == ABSENCE else f", compared with {against}"
        return f"Does {quoted(view.terms.term(term))} affect {thing}{aside}?"
    factors = [quoted(view.terms.factor(name)) for name in view.study.factors]
    return f"{'Do' if factors[1:] else 'Does'} {series(factors, 4)} affect {thing}?"


def _size(view: View) -> str:
    manifest, by = view.manifest, view.study.columns.by_name
    said = f"The study has {counted(manifest.get('n_kept', 0), 'trial')}"
    said += f" of {counted(len(view.models), 'model')}"
    if view.study.data.independent:
        said += ", as independent runs"
    elif manifest.get("n_items"):
        said += f" on {counted(manifest['n_items'], 'item')}"
    if by and not view.detailed():
        said += f", in {counted(len(view.groups), 'group')} by {quoted(by)}"
    if view.study.carries:
        said += "; what was not tried again at a level keeps its latest outcome"
    return sentences(f"{said}.", _corrected(view), "Brackets are 95% credible intervals.")


def _corrected(view: View) -> str:
    if not (names := claims.corrected(view)):
        return ""
    return sentences(
        f"Effects and means of {series((quoted(view.outcome(name)) for name in names), 4)} are a "
        "grader's, corrected by trusted labels on a part of the trials.",
        "Other outcomes are not corrected."
        * bool(set(claims.reported(view)) - {*names, COMPOSITE}),
    )


SECTION = Writer("Summary", body=section)
