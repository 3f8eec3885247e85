"""The report's sections.

`Place` in data/study/report.py names them and gives their order. A section has what the presenter
makes of the questions that name it, after the blocks of the module here that has its name, if any.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import get_args

from matchlift.data.study.report import Place
from matchlift.reports import presenter
from matchlift.reports.document import Block
from matchlift.reports.presenter.answers import Answer
from matchlift.reports.view import View


def _nothing(_: View) -> tuple[()]:
    return ()


@dataclass(frozen=True)
class Writer:
    """A module's `SECTION`: how to write it. A part with no block is left out.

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
    """Every section by name, in order. One that only a question names follows the effects."""
    titles = {
        display.section: display.title for _, display in presenter.displays() if display.title
    }
    names = list(get_args(Place.__value__))
    at = names.index("effects") + 1
    names[at:at] = [name for name in titles if name not in names]
    return {
        name: import_module(f"{__name__}.{name}").SECTION
        if find_spec(f"{__name__}.{name}")
        else Writer(titles[name], _nothing)
        for name in names
    }
