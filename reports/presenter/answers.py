"""What the estimates answer, for page one and the terminal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto

from matchlift.data.results.estimates import EffectRow, Estimate
from matchlift.reports import claims, primary
from matchlift.reports.document import plain
from matchlift.reports.presenter import exhibits, leading, sentences
from matchlift.reports.presenter.exhibit import Exhibit
from matchlift.reports.presenter.sentences import Statement
from matchlift.reports.view import View

MOST_ANSWERS = 4
# Beyond this many words a secondary answer is left out, and any other is only its lead.
MOST_WORDS = 150


class Priority(IntEnum):
    """The order in which answers claim their places."""

    # The primary contrast on the primary outcome.
    MAIN = auto()
    # The study asked for this on top of its effects, as it does with a trait.
    ASKED = auto()
    # Without this, a reader would take the main answer wrongly.
    QUALIFYING = auto()
    # Told where there is room.
    SECONDARY = auto()


@dataclass(frozen=True)
class Answer:
    """A statement with its claim to a place, and the exhibit that it is about, if any."""

    priority: Priority
    statement: Statement
    exhibit: Exhibit | None = None

    @property
    def rows(self) -> Sequence[Estimate]:
        """The estimates that it rests on."""
        return self.exhibit.rows if self.exhibit else ()


def offered(view: View) -> list[Answer]:
    """An answer from each exhibit that the study asked for, or that has something to add."""
    answers: list[Answer] = []
    first, sections = primary.outcome(view), set[str]()
    led = bool(leading(view))
    for whole in exhibits(view):
        exhibit, rank = whole.leading(), whole.display.rank
        leads = exhibit.outcome == first or exhibit.outcome not in view.study.outcomes
        if claims.is_tag(view, exhibit.outcome) or (led and rank == "main"):
            continue
        if rank == "lead":
            answers += [Answer(Priority.MAIN, told, whole) for told in sentences.statements(whole)]
        elif rank == "check":
            differs = sentences.disagreement(exhibit) if leads else None
            answers += [Answer(Priority.QUALIFYING, differs)] if differs else []
        elif leads and rank in ("first", "main"):
            priority = Priority.MAIN if _is_primary(exhibit) else Priority.ASKED
            parts = [(priority, exhibit)]
            parts += [(Priority.ASKED, part) for part in whole.asked() if rank == "main"]
            answers += [
                Answer(claim, told, part)
                for claim, part in parts
                for told in sentences.statements(part)
            ]
        elif exhibit.display.ranked and leads and _has_other_order(answers):
            order = sentences.statements(exhibit)[:1]
            answers += [Answer(Priority.QUALIFYING, told, exhibit) for told in order]
        elif rank not in ("appendix", "export"):
            # What was asked for by name is told once, for the first outcome that has it.
            asked = bool(exhibit.display.setting) and exhibit.display.section not in sections
            adds = leads and not exhibit.display.setting and not exhibit.is_level
            answers += [
                Answer(Priority.SECONDARY, told, exhibit)
                for told in sentences.statements(exhibit)[:1]
                if asked or rank == "main" or (adds and told.decided)
            ]
        sections |= {answer.exhibit.display.section for answer in answers if answer.exhibit}
    # It comes before the further outcomes.
    return sorted(answers, key=lambda a: not (a.exhibit and a.exhibit.display.setting))


def _has_other_order(answers: Sequence[Answer]) -> bool:
    """Whether the means that were told would mislead without the leaderboard."""
    return any(answer.exhibit and answer.exhibit.is_reordered for answer in answers)


def _is_primary(exhibit: Exhibit) -> bool:
    """Whether it has the effects that the report leads with, or the means where there are none."""
    terms, row = primary.contrasts(exhibit.view, exhibit.outcome), exhibit.rows[0]
    return row.term in terms if isinstance(row, EffectRow) else exhibit.display.rank == "main"


def chosen(answers: Sequence[Answer]) -> list[Answer]:
    """By priority, as far as there is room. Each exhibit is heard before any is heard twice."""
    ranked = sorted(answers, key=lambda answer: answer.priority)
    needed = [answer for answer in ranked if answer.priority < Priority.SECONDARY]
    firsts = {id(answer.exhibit or answer): id(answer) for answer in reversed(needed)}.values()
    told: dict[int, Answer] = {}
    for answer in sorted(ranked, key=lambda answer: id(answer) not in firsts):
        words = sum(len(plain(given.statement.text).split()) for given in (*told.values(), answer))
        if words <= MOST_WORDS or id(answer) in firsts or not told:
            told[id(answer)] = answer
        elif answer.priority < Priority.SECONDARY:
            told[id(answer)] = replace(answer, statement=replace(answer.statement, detail=""))
    kept = list(told)[:MOST_ANSWERS]
    return [told[id(answer)] for answer in ranked if id(answer) in kept]
