"""Further questions. Each is a file here with a function `ask`, which is found by that name.

`ask(design)` takes the whole study's design and yields a `Measurement` for each quantity, with any
findings and plain rows. Its table is declared in data/results, as a subclass of `Estimate`. The
path in `analysis.estimates` does the rest. Comparisons and slopes need no file: they are terms, in
`design.contrasts`.
"""

import pkgutil
from collections.abc import Collection
from importlib import import_module

from matchlift.analysis.design import Design
from matchlift.analysis.estimates import path
from matchlift.analysis.estimates.measurement import Asked
from matchlift.data.findings import Finding
from matchlift.data.results import Part


def ask_all(design: Design) -> list[Asked]:
    """What every question that the study asks has measured, for `path.answer`."""
    modules = [import_module(f"{__name__}.{file.name}") for file in pkgutil.iter_modules(__path__)]
    return [item for module in modules if hasattr(module, "ask") for item in module.ask(design)]


def answer(design: Design, findings: Collection[Finding] = ()) -> Part:
    """The tables and findings of every question that the study asks."""
    return path.answer(ask_all(design), design, findings)
