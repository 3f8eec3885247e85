"""The report's sections.

Each is a module here that defines `SECTION`. Its name is a line of `Place` in data/study/report.py,
which gives the order, and which a study's own sections refer to.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from importlib import import_module
from typing import get_args

from matchlift.data.study.report import Place
from matchlift.reports.claims import Estimate
from matchlift.reports.document import Block, Chart, Inline, Strong
from matchlift.reports.view import View


class Priority(IntEnum):
    """The order in which answers claim the three places on page one."""

    # The study asked for this on top of its effects, as it does with a trait.
    ASKED = auto()
    # The primary contrast on the primary outcome.
    MAIN = auto()
    # Without this, a reader would take the main answer wrongly.
    QUALIFYING = auto()
    # Told where there is room.
    SECONDARY = auto()


@dataclass(frozen=True)
class Answer:
    """A finding in words: a plain `lead` sentence, then the numbers.

    The warnings that weaken its `rows` become page one's cautions. The first answer with a `figure`
    gives the headline figure, as a caption and a chart. `question` adds to what was asked.
    """

    priority: Priority
    lead: str
    detail: str = ""
    rows: Sequence[Estimate] = ()
    figure: Callable[[], tuple[str, Chart]] | None = None
    question: str = ""

    @property
    def text(self) -> list[Inline]:
        """The lead in bold, and the rest."""
        return [Strong(self.lead), f" {self.detail}"]


def _nothing(_: View) -> tuple[()]:
    return ()


@dataclass(frozen=True)
class Writer:
    """How to write one section. A part with no block is left out.

    `body` is what a paper would print, and `appendix` the rest, under `appendix_title` if that
    differs. `answers` and `cautions` are offered to page one; a caution is a sentence that would
    change a conclusion and that no finding of a check says already.
    """

    title: str | Callable[[View], str]
    body: Callable[[View], Sequence[Block]] | None = None
    appendix: Callable[[View], Sequence[Block]] = _nothing
    appendix_title: str | Callable[[View], str] = ""
    answers: Callable[[View], Sequence[Answer]] = _nothing
    cautions: Callable[[View], Sequence[str]] = _nothing


def writers() -> dict[str, Writer]:
    """Every section by name, in order."""
    names = get_args(Place.__value__)
    return {name: import_module(f"{__name__}.{name}").SECTION for name in names}
