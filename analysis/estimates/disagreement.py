"""Findings where a pooled effect and the model's own trials give different answers."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from matchlift.analysis.design.panel import Panel
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.numbers import Interval
from matchlift.data.results.estimates import EffectRow
from matchlift.data.study import ALL_MODELS

# In half-widths of the design-based interval.
FAR, DIFFERENT = 0.6, 0.3
MOST_NAMED = 3

_BOTH = (
    "For {model}, {term} is {estimate:difference} ({lower:difference} to {upper:difference}) in "
    "the fit and {observed:difference} ({observed_lower:difference} to "
    "{observed_upper:difference}) unpooled{more:?; effects.csv has {more} more like it}."
)
APART = FindingKind(
    "interval-disagreement",
    "qualify",
    _BOTH,
    "The intervals do not overlap, so the answer rests on the model.",
    remedy="Report both.",
)
SPLIT = FindingKind(
    "interval-disagreement",
    "qualify",
    _BOTH,
    "Only one interval excludes zero.",
    remedy="Report both, or add items.",
    severity="note",
)
ZERO_BY_POOLING = FindingKind(
    "pooling",
    "qualify",
    _BOTH,
    "It is practically zero only with the other models, and so undecided.",
    severity="note",
)
MOVED_FAR = FindingKind(
    "pooling",
    "qualify",
    _BOTH,
    "The fit moved it far; if this model is an exception, trust the second.",
    severity="note",
)


class _Both(NamedTuple):
    """An effect's estimate and interval, in the fit and unpooled."""

    row: EffectRow
    pooled: tuple[float, ...]
    unpooled: tuple[float, ...]

    def gap(self, place: int = 0) -> float:
        """Between their estimates, or their ends, in unpooled half-widths."""
        width = self.unpooled[2] - self.unpooled[1]
        return 2 * abs(self.pooled[place] - self.unpooled[place]) / width if width else 0

    @property
    def apart(self) -> bool:
        return self.pooled[1] > self.unpooled[2] or self.pooled[2] < self.unpooled[1]

    @property
    def split(self) -> bool:
        """Two intervals that merely fall either side of zero by a hair do not disagree."""
        clear = [ends for ends in (self.pooled, self.unpooled) if ends[1] > 0 or ends[2] < 0]
        return len(clear) == 1 and self.gap(1 if clear[0][0] > 0 else 2) > DIFFERENT


def pooling_findings(panel: Panel, effects: Sequence[EffectRow]) -> Iterator[Finding]:
    """Where the Bayesian and the design-based answers part, the largest gaps first."""
    # A slope stands in for its factor's levels, which a reader is not shown.
    trended = {term.factor for term in panel.terms if term.kind == "trend"}
    shown = {term.name for term in panel.terms if trended.isdisjoint(term.levels)}
    rows = [
        _Both(row, _numbers(row), _numbers(row.unpooled))
        for row in effects
        if row.estimate is not None and row.kind != "cell" and row.term in shown
        if row.model != ALL_MODELS or len(panel.columns_of) > 1
    ]
    rows.sort(key=lambda both: -both.gap())
    rope = panel.spec.rope or 0
    cases = (
        (APART, [both for both in rows if both.apart]),
        (SPLIT, [both for both in rows if both.split and not both.apart]),
        (
            ZERO_BY_POOLING,
            [b for b in rows if b.row.verdict == "undecided" and max(map(abs, b.pooled)) <= rope],
        ),
        (MOVED_FAR, [b for b in rows if b.gap() > FAR and not (b.apart or b.split)]),
    )
    names = ("estimate", "lower", "upper", "observed", "observed_lower", "observed_upper")
    for kind, matching in cases:
        for place, (row, pooled, unpooled) in enumerate(matching[:MOST_NAMED], start=1):
            seen: dict[str, Any] = dict(zip(names, (*pooled, *unpooled), strict=True))
            seen["more"] = len(matching) - MOST_NAMED if place == MOST_NAMED else 0
            yield kind(model=row.model, term=row.term, is_share=panel.scale.is_share, **seen)


def _numbers(row: EffectRow | Interval) -> tuple[float, ...]:
    return tuple(value or 0 for value in (row.estimate, row.lower, row.upper))
