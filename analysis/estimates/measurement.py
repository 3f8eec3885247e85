"""What a question hands to the shared path: one quantity, measured for each model."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from matchlift.analysis.design.observed import Measured, combine, mean_of, t_quantile
from matchlift.analysis.design.panel import Array
from matchlift.data.findings import Finding
from matchlift.data.results.estimates import Estimate
from matchlift.data.rows import Row

# A model, another, and the first minus the second; None if they have nothing in common.
type Pair = tuple[str, str, Measured | None]
# What a question yields. Rows that are not measurements are stored as they are, unless withheld.
type Asked = Measurement | Row | Finding


class Link(NamedTuple):
    """From the scale of measuring to that of the report, for a value and for a difference."""

    value: Callable[[Array], Array]
    difference: Callable[[Array], Array]


IDENTITY = Link(np.asarray, np.asarray)
LOG = Link(np.exp, np.exp)


def with_interval(like: Measured, lower: float, upper: float) -> Measured:
    """A value whose 95% interval some other method gave. Its errors keep their correlations."""
    down, up = max(like.estimate - lower, 1e-9), max(upper - like.estimate, 1e-9)
    half = min(down, up)
    scale = half / t_quantile(like.df) / like.error
    errors = replace(like, influence=like.influence * scale, se=like.se * scale)
    return replace(errors, unseen=like.unseen * scale**2, move=0, slack=(down - half, up - half))


@dataclass(frozen=True, eq=False)
class Measurement:
    """One quantity, `by_model`. A model that has None gets a row with no numbers.

    `row` has the group and the keys but `model`. A question that has no key `model` gives one
    value, under the name "". All values of one table, group and outcome share their clusters.

    Attributes:
        pool: Whether models are pooled; a fraction takes them that part of the way.
        level: Whether it is a level and no contrast. Then it is never pooled, and its interval is
            Wilson's within its limits.
        link: The scale on which it is reported.
        overall, compare: Whether there is a row for `(all)`, and one for each pair of models.
        rank: Whether the models are ranked.
        outcomes, cells: What it rests on, for findings; by default the row's outcome and all cells.
        terms, baselines: Other terms and other models that it rests on, for findings.
        apart, alone: Models that are left out of `(all)`, and out of pooling.
        columns: The row's own columns, given its model and the models that it rests on.
        mean: The mean over some models, if that is not just the mean of their values.
        pairs: The differences between some models, if those are not just of their values.
        pair_row: The keys of those differences, if they have a table of their own.
        worst: A model's least and most, with its invalid trials at the ends of the scale. Without
            it, a finding that would widen the interval withholds it.

    Example:
        Measurement(MedianRow(group=group, outcome="tokens"), {"a": Measured.of(3.1, errors, 49)})
    """

    row: Estimate
    by_model: Mapping[str, Measured | None]
    _: KW_ONLY
    pool: float = True
    level: bool = False
    link: Link = IDENTITY
    overall: bool = True
    compare: bool = True
    rank: bool = True
    outcomes: Sequence[str] = ()
    cells: Collection[str] = ()
    terms: Collection[str] = ()
    baselines: Collection[str] = ()
    apart: Collection[str] = ()
    alone: Collection[str] = ()
    columns: Callable[[str, Sequence[str]], Mapping[str, Any]] | None = None
    mean: Callable[[Sequence[str]], Measured | None] | None = None
    pairs: Callable[[Sequence[str]], Iterable[Pair]] | None = None
    pair_row: Estimate | None = None
    worst: Callable[[str], Sequence[Measured]] | None = None

    @property
    def measured(self) -> dict[str, Measured]:
        """The models that have a value."""
        return {model: value for model, value in self.by_model.items() if value}

    def mean_over(self, models: Sequence[str]) -> Measured | None:
        """The value of `(all)`, if these are its models."""
        if self.mean:
            return self.mean(models)
        measured = self.measured
        return mean_of([measured[model] for model in models])

    def minus(self, other: "Measurement", row: Estimate) -> "Measurement":
        """The difference of two quantities, for each model that has both."""

        def gap(first: Measured | None, second: Measured | None) -> Measured | None:
            return combine([(1, first), (-1, second)]) if first and second else None

        def worst(model: str) -> list[Measured]:
            assert self.worst and other.worst
            ends = zip(self.worst(model), reversed(other.worst(model)), strict=True)
            return [combine([(1, first), (-1, second)]) for first, second in ends]

        return Measurement(
            row,
            {
                model: gap(value, other.by_model.get(model))
                for model, value in self.by_model.items()
            },
            pool=0 if self.level else min(self.pool, other.pool),
            cells={*self.cells, *other.cells},
            mean=lambda models: gap(self.mean_over(models), other.mean_over(models)),
            worst=worst if self.worst and other.worst else None,
        )
