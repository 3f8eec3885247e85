"""The scenarios of calibration.py. Every module here has a dict of them, named `SCENARIOS`."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from numpy.random import Generator

MIN_COVERAGE = 0.92
# Half the default, for speed. A fit that needs more runs longer by itself, as any does.
SAMPLER = {"tune": 200, "draws": 750}


class Scored(NamedTuple):
    """One reported number beside its truth, and beside a simpler analysis if there is one.

    `kind` is its column in the tables. `excused` says that a finding warned against it.
    """

    kind: str
    truth: float
    estimate: float
    lower: float
    upper: float
    peer_estimate: float | None = None
    peer_lower: float | None = None
    peer_upper: float | None = None
    excused: bool = False
    failed: bool = False


@dataclass(frozen=True)
class Scenario:
    """`study` draws one study and analyses it.

    Each kind must be covered as often as `floors` says, or else 92% of the time, and exclude zero
    at least `power` times as often as the peer, where that names it. `no_worse` has further kinds
    whose score and error must be no worse than the peer's.
    """

    about: str
    study: Callable[[Generator], Iterable[Scored]]
    floors: Mapping[str, float] = field(default_factory=dict)
    power: Mapping[str, float] = field(default_factory=dict)
    no_worse: tuple[str, ...] = ()


@cache
def every() -> dict[str, Scenario]:
    modules = (f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__))
    return {k: v for name in modules for k, v in importlib.import_module(name).SCENARIOS.items()}
