"""One outcome as an array of items by columns, a column being one model in one cell."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from matchlift.analysis.design.contrasts import Contrast, contrasts
from matchlift.analysis.design.correction import Correction, Labels, correct, label_parts
from matchlift.analysis.design.entries import Entries
from matchlift.analysis.design.scores import Key, scores
from matchlift.data.findings import Finding
from matchlift.data.scale import Range, Scale
from matchlift.data.study import Outcome
from matchlift.data.trials import Trials, value_column

type Array = NDArray[np.float64]
type Mask = NDArray[np.bool_]
type Index = NDArray[np.intp]


@dataclass(frozen=True)
class Counts:
    """The trials behind one model's cell."""

    n_trials: int = 0
    n_invalid: int = 0
    n_uncollected: int = 0
    observed: float | None = None


@dataclass(frozen=True)
class Panel:
    """`values[item, column]` is the mean of the valid repetitions, NaN where there is none.

    Only a model's cell with valid trials in two clusters or more has a column, since less says
    nothing of the spread between items. `counts` covers the others too. `planned` marks the
    entries that had any trial, `cluster` numbers each item's cluster, and items are sorted by it;
    `items` and `clusters` are their names.
    `bounds` are the outcome's known limits, and `span` those or else the range that was `seen`.
    """

    outcome: str
    spec: Outcome
    scale: Scale
    models: tuple[str, ...]
    keys: tuple[Key, ...]
    terms: tuple[Contrast, ...]
    strata: dict[str, list[dict[Key, float]]]
    column: dict[tuple[str, Key], int]
    counts: dict[tuple[str, Key], Counts]
    values: Array
    planned: Mask
    cluster: Index
    items: pl.Series
    clusters: pl.Series
    bounds: tuple[float, float] | None
    span: tuple[float, float]
    seen: Range
    findings: tuple[Finding, ...]
    # Whether each run is an item of its own, and the cells whose trials all models share.
    independent: bool = False
    shared: frozenset[str] = frozenset()
    # With labels, `values` are those that the `correction` completed.
    labels: Labels | None = None
    correction: Correction | None = None

    @property
    def has_range(self) -> bool:
        """False for an outcome with one value and no bounds, which gives no interval a scale."""
        return self.span[0] < self.span[1]

    @cached_property
    def recorded(self) -> Array:
        """The values as the table has them, before labels correct any."""
        return self.labels.grade if self.labels else self.values

    @cached_property
    def valid(self) -> Mask:
        return ~np.isnan(self.values)

    @cached_property
    def size(self) -> Array:
        """Items in each column."""
        return np.asarray(self.valid.sum(axis=0), dtype=float)

    @cached_property
    def mean(self) -> Array:
        return np.asarray(np.nansum(self.values, axis=0) / self.size)

    @cached_property
    def pattern(self) -> list[int]:
        """Equal for columns that have the same items."""
        seen: dict[bytes, int] = {}
        return [seen.setdefault(np.packbits(mask).tobytes(), len(seen)) for mask in self.valid.T]

    @cached_property
    def columns_of(self) -> dict[str, list[int]]:
        """Each model that has any, with its columns."""
        by_model: dict[str, set[int]] = {}
        for (model, _), index in self.column.items():
            by_model.setdefault(model, set()).add(index)
        return {model: sorted(indices) for model, indices in by_model.items()}

    @cached_property
    def _cluster_starts(self) -> Index:
        return np.flatnonzero(np.diff(self.cluster, prepend=-1))

    @cached_property
    def ends(self) -> Range:
        """What no mean can pass. Without known bounds an end lies beyond the extreme value, by ten
        times its distance from the third most extreme (after Robson and Whitlock 1964). So a value
        on which items pile up is an end, whatever the unit, and any other end is far away."""
        if self.scale.ends or not self.column:
            return self.span
        return self._ends(self.span, _extremes(self.values[self.valid]))

    def _ends(self, span: Range, extremes: Array) -> Range:
        low, high = span
        if self.scale.is_change:
            return low - 10 * (high - low), high + 10 * (high - low)
        third = min(2, len(extremes) - 1)
        least, most = extremes[[third, -1 - third]].tolist()
        return low - 10 * (least - low), high + 10 * (high - most)

    @cached_property
    def _cells(self) -> tuple[dict[int, Key], dict[Key, Array]]:
        """Each column's cell, and the extremes of all models' values in each cell."""
        key_of: dict[int, Key] = {}
        columns: dict[Key, list[int]] = {}
        for (_, key), column in self.column.items():
            if column not in key_of:
                key_of[column] = key
                columns.setdefault(key, []).append(column)
        return key_of, {
            key: _extremes(self.values[:, in_cell][self.valid[:, in_cell]])
            for key, in_cell in columns.items()
        }

    @cached_property
    def _ranges(self) -> dict[frozenset[Key], tuple[Range, Range]]:
        return {}

    def ranges_of(self, columns: Collection[int]) -> tuple[Range, Range]:
        """The span and the ends for a sum of these columns.

        Unless the study states bounds, a contrast's span comes from its own cells, so that no other
        cell bears on it. Ends that the values only suggest limit it, and do not stretch that span:
        one value that touched an end would otherwise change every interval.
        """
        if self.spec.bounds or self.scale.is_share or not columns or self.seen[0] == self.seen[1]:
            return self.span, self.ends
        key_of, extremes = self._cells
        cells = frozenset(key_of[column] for column in columns)
        if cells not in self._ranges:
            outermost = _extremes(np.concatenate([extremes[key] for key in cells]))
            span = float(outermost[0]), float(outermost[-1])
            self._ranges[cells] = self.seen, self.ends
            if len(cells) > 1 and span[0] < span[1]:
                self._ranges[cells] = (
                    span,
                    self.ends if self.scale.ends else self._ends(span, outermost),
                )
        return self._ranges[cells]

    def by_cluster(self, values: Array | Mask) -> Array:
        """Sums over the items of each cluster, along the first axis."""
        numbers = np.asarray(values, dtype=float)
        if len(self._cluster_starts) == len(self.cluster):
            return numbers
        return np.add.reduceat(numbers, self._cluster_starts, axis=0)

    def total(self, key: Key) -> Counts:
        """The trials of all models in one cell. A control that they share counts once."""
        by_model = [self.counts.get((model, key), Counts()) for model in self.models]
        by_model = by_model[:1] if key[0] in self.shared else by_model
        counts = [(count.n_trials, count.n_invalid, count.n_uncollected) for count in by_model]
        return Counts(*map(sum, zip(*counts, strict=True)))

    def n_clusters(self, items: Mask) -> int:
        return int(np.count_nonzero(self.by_cluster(items)))

    def on_axes_of(self, whole: "Panel") -> "Panel":
        """With the items and clusters of a larger panel, so that their errors can be combined."""
        rows = self.items.replace_strict(whole.items, np.arange(len(whole.items))).to_numpy()

        def placed(unplaced: Array) -> Array:
            values = np.full((len(whole.items), unplaced.shape[1]), np.nan, order="F")
            values[rows] = unplaced
            return values

        values = placed(self.values)
        planned = np.zeros(values.shape, dtype=bool, order="F")
        planned[rows] = self.planned
        axes = replace(self, cluster=whole.cluster, items=whole.items, clusters=whole.clusters)
        labels = self.labels and Labels(*map(placed, self.labels))
        return _corrected(replace(axes, values=values, planned=planned), labels, apart=True)

    def among(self, places: pl.DataFrame) -> "Panel":
        """Only these pairs of `model` and `item`. Items and clusters keep their numbers."""
        inside = np.zeros(self.values.shape, dtype=bool, order="F")
        for model, columns in self.columns_of.items():
            model_items = places.filter(model=model)["item"].unique()
            inside[:, columns] = self.items.is_in(model_items.implode()).to_numpy()[:, None]
        enough = np.count_nonzero(self.by_cluster(self.valid & inside), axis=0) >= 2
        if self.labels:
            cells, drawn = self._numbers[1], (self.labels.drawn > 0) & inside & enough
            enough &= [self.n_clusters(drawn[:, cells == cell].any(axis=1)) >= 2 for cell in cells]
        kept = np.flatnonzero(enough)
        number = {int(old): new for new, old in enumerate(kept)}

        def cut(values: Array) -> Array:
            return np.where(inside, values, np.nan)[:, kept]

        part = replace(
            self,
            column={place: number[old] for place, old in self.column.items() if old in number},
            values=cut(self.values),
            planned=(self.planned & inside)[:, kept],
        )
        return _corrected(part, self.labels and Labels(*map(cut, self.labels)), apart=True)

    @cached_property
    def _numbers(self) -> tuple[Index, Index]:
        """Each column's model and cell, by number."""
        places = sorted(self.column, key=self.column.__getitem__)
        models = np.unique([model for model, _ in places], return_inverse=True)[1]
        cells = np.unique([key[0] for _, key in places], return_inverse=True)[1]
        return models, cells


def _corrected(panel: Panel, labels: Labels | None, *, apart: bool = False) -> Panel:
    """Each part of a panel is corrected by its own labels, since a grader may err more in one."""
    if not (labels and panel.column):
        return replace(panel, labels=labels, correction=None)
    correction = correct(labels, panel.cluster, *panel._numbers, np.array(panel.span))
    correction = replace(correction, apart=apart)
    return replace(panel, values=correction.values, labels=labels, correction=correction)


def _extremes(values: Array) -> Array:
    """The three lowest and the three highest, in order."""
    if len(values) > 6:
        values = np.partition(values, [2, -3])[[0, 1, 2, -3, -2, -1]]
    return np.sort(values)


def panel(trials: Trials, outcome: str, entries: Entries | None = None) -> Panel:
    """The panel of one group's trials, whose `entries` need not be numbered again."""
    terms = contrasts(trials.study, trials.levels)
    scored, labelled = scores(trials, outcome, terms), outcome in trials.labelled
    frame = scored.frame
    if trials.scale(outcome).is_matched:
        entries = Entries.of(frame, ("model", "cell", "against"))
    entries = entries or Entries.of(frame)
    places = [(m, (cell, "".join(against))) for m, cell, *against in entries.columns.iter_rows()]
    values, planned = entries.means(frame["score"]), entries.sums() > 0
    cluster = entries.items["cluster"].rle_id().to_numpy().astype(np.intp)
    enough = _n_clusters(cluster, ~np.isnan(values)) >= 2
    labels = [entries.sums(part) for part in frame.select(label_parts())] if labelled else []
    if labelled:
        # A cell needs labels in two clusters, though no one model need have any there.
        for key in {key for _, key in places}:
            in_cell = np.array([key == other for _, other in places])
            drawn = (labels[0][:, in_cell & enough] > 0).any(axis=1, keepdims=True)
            enough[in_cell] &= _n_clusters(cluster, drawn) >= 2
    counts = _counts(entries, frame, values)

    models = tuple(sorted(trials.frame["model"].unique()))
    number = {place: at for at, place in enumerate(places)}
    homes = [(model, key) for model in models for key in dict.fromkeys(scored.stored.values())]
    kept = [place for place in homes if place in number and enough[number[place]]]
    index = {place: at for at, place in enumerate(kept)}
    aliases = {(m, key): (m, home) for m in models for key, home in scored.stored.items()}
    columns = [number[place] for place in kept]
    rows = np.flatnonzero(planned[:, columns].any(axis=1))
    items = entries.items[rows]

    def narrowed[T: np.generic](array: NDArray[T]) -> NDArray[T]:
        return array.T[columns][:, rows].copy().T

    if labelled:
        graded_trials = narrowed(entries.sums(frame["score"].is_not_null()))
        labels = [
            narrowed(sums) / np.where(graded_trials, graded_trials, np.nan) for sums in labels
        ]
    scale = trials.scale(outcome)
    seen = trials.frame[value_column(outcome)]
    if len(fitted := {model for model, _ in kept}) < len(models):
        seen = seen.filter(trials.frame["model"].is_in(fitted))
    if labelled and not scale.is_change:
        seen = pl.concat([frame["score"], frame["label"]])
    graded = Panel(
        outcome=outcome,
        spec=trials.study.outcomes[outcome],
        scale=scale,
        models=models,
        keys=tuple(scored.stored),
        terms=tuple(terms),
        strata=scored.strata,
        column={place: index[home] for place, home in aliases.items() if home in index},
        counts={p: counts[number[home]] for p, home in aliases.items() if home in number},
        values=narrowed(values),
        planned=narrowed(planned),
        cluster=items["cluster"].rle_id().to_numpy().astype(np.intp),
        items=items["item"],
        clusters=items["cluster"].unique(maintain_order=True),
        bounds=scale.bounds,
        span=scale.span(seen),
        seen=replace(scale, ends=None).span(seen),
        findings=scored.findings,
        independent=bool(trials.study.data.independent),
        shared=trials.shared_cells,
    )
    return _corrected(graded, Labels(*labels)) if labels else graded


def _n_clusters(cluster: Index, has: Mask) -> Index:
    """In each column of (item, column)."""
    if len(cluster) and cluster[-1] + 1 < len(cluster):
        has = np.logical_or.reduceat(has, np.flatnonzero(np.diff(cluster, prepend=-1)))
    return np.asarray(has.sum(axis=0))


def _counts(entries: Entries, frame: pl.DataFrame, values: Array) -> list[Counts]:
    column, size = entries.index // max(entries.items.height, 1), entries.columns.height
    flags = (frame["collected"], frame["invalid"], ~frame["collected"])
    trials = np.array([np.bincount(column[flag.to_numpy()], minlength=size) for flag in flags])
    totals, items = np.nansum(values, axis=0).tolist(), (~np.isnan(values)).sum(axis=0).tolist()
    return [
        Counts(n_trials, n_invalid, n_uncollected, total / n if n else None)
        for (n_trials, n_invalid, n_uncollected), total, n in zip(
            trials.T.tolist(), totals, items, strict=True
        )
    ]
