"""The report's sections.

Each is a module here that defines `SECTION`. Its name is a line of `Place` in data/study/report.py,
which gives the order, and which a study's own sections refer to.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import get_args

from matchlift.data.study.report import Place
from matchlift.reports.document import Block, Text
from matchlift.reports.view import View


@dataclass(frozen=True)
class Writer:
    """How to write one section. With no block it is left out.

    `headline` gives the sentences that it adds to the summary.
    """

    title: str | Callable[[View], str]
    write: Callable[[View], Sequence[Block]]
    headline: Callable[[View], Sequence[Text]] = lambda _: ()


def writers() -> dict[str, Writer]:
    """Every section by name, in order."""
    names = get_args(Place.__value__)
    return {name: import_module(f"{__name__}.{name}").SECTION for name in names}
