"""What kind of number an outcome is. Estimates, checks and reports ask this and decide nothing."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any, Literal

import polars as pl

from matchlift.data.study import Outcome

type Kind = Literal["binary", "matched", "ordered", "count", "continuous"]
type Range = tuple[float, float]

# A rating from 0 to 10 has eleven grades.
MOST_GRADES = 11


@dataclass(frozen=True)
class Scale:
    """One outcome's kind, ends and step, which describe its values before any baseline.

    - `binary`: 0 or 1. `matched`: 0 or 1 for choosing the target, so its effects are lifts.
    - `ordered`: a few evenly spaced grades. `count`: other whole numbers from 0 up.
    - `continuous`: the rest.

    `ends` are the limits of the values, where the study states them or the values show them.
    `step` is the distance between neighbouring values, and 0 for a continuous outcome.
    `is_change` says that what is analysed is the value minus a baseline.
    """

    kind: Kind = "continuous"
    ends: Range | None = None
    step: float = 0.0
    is_change: bool = False

    @classmethod
    def of(cls, spec: Outcome, values: pl.Series | None = None) -> "Scale":
        """The scale of a resolved outcome; without `values`, as far as its settings tell."""
        if spec.kind in ("binary", "matched"):
            return cls(spec.kind, spec.bounds or (0.0, 1.0), 1.0)
        seen = pl.Series(dtype=pl.Float64) if values is None else values.drop_nulls().unique()
        ends = spec.bounds or ((0.0, 1.0) if _runs_from_0_to_1(seen) else None)
        kind, step = _grid(seen.sort().to_list(), ends)
        return cls(kind, ends, step, spec.baseline is not None)

    @property
    def is_share(self) -> bool:
        """Whether a mean is a share of trials: printed in percent, and its effects in points."""
        return self.kind in ("binary", "matched")

    @property
    def is_matched(self) -> bool:
        """Whether the control is scored against the treated trial's target."""
        return self.kind == "matched"

    @property
    def bounds(self) -> Range | None:
        """The limits of what is analysed. A change has none that its mean comes near."""
        return None if self.is_change else self.ends

    def span(self, values: pl.Series) -> Range:
        """The range that what is analysed can take: from the ends, or else from these values."""
        seen = values.drop_nulls().to_numpy()
        low, high = self.ends or ((float(seen.min()), float(seen.max())) if len(seen) else (0, 0))
        return (low - high, high - low) if self.is_change else (low, high)

    def to_json(self) -> dict[str, Any]:
        """The manifest's entry under `scales`."""
        return asdict(self) | {"ends": self.ends and list(self.ends)}


def stored_scale(manifest: Mapping[str, Any], spec: Outcome | None, outcome: str) -> Scale:
    """An outcome's scale in stored results. One with no entry has only its settings."""
    entry = manifest.get("scales", {}).get(outcome)
    if entry is None:
        return Scale.of(spec or Outcome())
    return Scale(**entry | {"ends": entry["ends"] and tuple(entry["ends"])})


def _runs_from_0_to_1(seen: pl.Series) -> bool:
    """Within 0 to 1, and reaching 1 or running from 0 to half way: a payoff, and not a cost."""
    within = seen.is_between(0, 1).all()
    return within and ((seen == 1).any() or ((seen == 0).any() and (seen >= 0.5).any()))


def _grid(seen: list[float], ends: Range | None) -> tuple[Kind, float]:
    """The kind and step that sorted, distinct values show."""
    marks = sorted({*seen, *(ends or ())})
    if len(seen) > 1 and len(marks) <= MOST_GRADES:
        step = round(min(high - low for low, high in pairwise(marks)), 9)
        places = [(mark - marks[0]) / step for mark in marks] if step else [math.inf]
        if places[-1] < MOST_GRADES - 0.5 and all(abs(x - round(x)) < 1e-6 for x in places):
            return "ordered", step
    if seen and seen[0] >= 0 and all(value.is_integer() for value in seen):
        return "count", 1.0
    return "continuous", 0.0
