"""`--statistic`: any statistic of each model's trials in each cell, and its contrasts."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.contrasts import Contrast
from matchlift.analysis.design.observed import Measured, combine
from matchlift.analysis.design.panel import Array
from matchlift.analysis.design.trial_sets import ALIKE, numbered, unlike_items
from matchlift.analysis.estimates.measurement import Asked, Measurement
from matchlift.analysis.estimates.standing import FEW
from matchlift.analysis.questions.losses import LOST, uneven_loss
from matchlift.analysis.statistics import functions, points
from matchlift.analysis.statistics.resampling import Resamples, exponential
from matchlift.data.errors import InputError, quoted
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.results.beyond_means import OVERALL, StatisticPointRow, StatisticRow
from matchlift.data.statistics import Kind, Statistic, parse_statistic
from matchlift.data.terms import cells_of
from matchlift.data.trials import OK, Trials, outcome_column, variable_column
from matchlift.data.trials.columns import match_column
from matchlift.data.trials.variables import typed_table

type OfWeights = Callable[[Array], Array]
type Place = tuple[str, str]  # a model and a cell
type Items = frozenset[str] | None  # None stands for all

_RENAMED = {"median": "quantile", "distance": "total_variation", "perplexity": "log_perplexity"}
# What each kind of column must hold, in words and as its least and most.
_RANGES = {
    "yes or no": ("0 or 1", 0, 1),
    "probability": ("from 0 to 1", 0, 1),
    "log-likelihood": ("0 or less, as a log-likelihood is", -math.inf, 1e-3),
}
# With fewer trials than this beyond a quantile, resamples do not show how far it may lie.
FEWEST_BEYOND = 3
# With more classes, no one pair of them weighs much.
MOST_CLASSES = 5

UNDEFINED = FindingKind(
    "no-data",
    "qualify",
    "{statistic} has no estimate for {model}{cells:? in {cells}}: there its trials are too few, "
    "or a column that it needs to vary does not, or a distance has no baseline.",
    remedy="Check those columns, or add items.",
    tables=(StatisticRow.TABLE,),
)
LEFT_OUT = FindingKind(
    "invalid-outputs",
    "qualify",
    "{statistic} leaves out {n:#trial} of {total}, which {n:is/are} invalid or lack a value.",
    severity="note",
    tables=(StatisticRow.TABLE,),
)
FAR_QUANTILE = FindingKind(
    "few-items",
    "withhold",
    "{statistic} has no interval for {model}{cells:? in {cells}}: of its {n:#trial}, fewer than "
    "{fewest} lie beyond it.",
    remedy="Add items, or ask for a quantile nearer the middle.",
    tables=(StatisticRow.TABLE,),
)


@dataclass(frozen=True)
class _Asked:
    """A statistic's valid `trials`, and what makes it `of_weights` on some of them."""

    name: str
    trials: pl.DataFrame
    of_weights: Callable[[pl.DataFrame], OfWeights]
    outcomes: tuple[str, ...] = ()
    built_in: Statistic | None = None
    macro: bool = False


def ask(design: Design) -> Iterator[Asked]:
    """Each statistic in each cell, then its contrasts, then the points of its plot."""
    study = design.trials.study
    for group in design.groups if study.statistic else ():
        frame, n_clusters = numbered(group.trials)
        resamples = Resamples(n_clusters, study.seed)
        if unlike := unlike_items(group.trials, group.group, "the statistics"):
            yield unlike
        for name in dict.fromkeys(study.statistic or ()):
            if name in study.functions:
                asked = _in_python(group.trials, frame, name)
                own = Resamples(n_clusters, study.seed, halves=True)
            else:
                asked, own = _built_in(design.trials, frame, parse_statistic(name)), resamples
            if (lost := frame.height - asked.trials.height) and not asked.outcomes:
                yield LEFT_OUT(group=group.group, statistic=name, n=lost, total=frame.height)
                yield from _losses(group, asked, frame)
            yield from _measurements(group, asked, frame, own, alike=not unlike)


def _built_in(trials: Trials, frame: pl.DataFrame, statistic: Statistic) -> _Asked:
    """`trials` are the whole study's, and `frame` has one group's."""
    outcomes, columns = [], {}
    for place, (column, holds) in enumerate(statistic.arguments):
        if column not in statistic.outcomes:
            columns[str(place)] = pl.col(variable_column(column, statistic.name))
            continue
        outcomes.append(str(match_column(list(trials.study.outcomes), column)))
        columns[str(place)] = pl.col(outcome_column(outcomes[-1]))
        _check_values(trials, statistic, outcomes[-1], holds)
    name = _RENAMED.get(statistic.function, statistic.function)
    # Decided on all trials, so that no model's or group's F1 is of another kind than the rest's.
    macro = name == "f1" and not all(
        np.isin(_numbers(column.drop_nulls()), (0, 1)).all()
        for column in trials.frame.select(**columns)
    )
    function = getattr(functions, "macro_f1" if macro else name)
    if statistic.level:
        function = partial(function, level=statistic.level)
    names = [*columns, *(["is_baseline"] if statistic.kind.is_distance else [])]

    def of_weights(rows: pl.DataFrame) -> OfWeights:
        values = [_numbers(rows[name]) for name in names]
        return lambda weights: function(weights, *values)

    valid = frame.select("row", "model", "cell", "item", "cluster", **columns).drop_nulls()
    return _Asked(statistic.name, valid, of_weights, tuple(outcomes), statistic, macro)


def _check_values(trials: Trials, statistic: Statistic, outcome: str, holds: str) -> None:
    asked, values = quoted(statistic.name, 200), trials.frame[outcome_column(outcome)]
    if outcome in trials.labelled:
        raise InputError(
            f"--statistic {asked} cannot correct {quoted(outcome)} by its labels. Name the labels' "
            "own column, or leave out --label to use the grades."
        )
    if holds not in _RANGES:
        return
    wanted, least, most = _RANGES[holds]
    fits = values.is_in([0.0, 1.0]) if holds == "yes or no" else values.is_between(least, most)
    if not fits.all():
        raise InputError(
            f"--statistic {asked} needs {quoted(outcome)} to be {wanted}, and it has "
            f"{values.filter(~fits)[0]:g}. The columns go in the order "
            f'{", ".join(statistic.kind.columns)}; --column "NAME=SQL" rescales one.'
        )


def _losses(design: Design, asked: _Asked, frame: pl.DataFrame) -> Iterator[Finding]:
    """Contrasts of cells that lose replies unevenly. The review sees those of outcomes alone."""
    kind, keys = replace(LOST, tables=(StatisticRow.TABLE,)), {"statistic": asked.name}
    frame = frame.with_columns(
        side="cell", lost=~pl.col("row").is_in(asked.trials["row"].implode())
    )
    terms = [term for term in design.terms if term.kind != "cell"]
    for (model,), rows in frame.sort("model").group_by("model", maintain_order=True):
        for term in terms:
            sides = rows.filter(pl.col("cell").is_in(list(_weights(term))))
            if seen := uneven_loss(sides, len(terms) * len(design.models)):
                seen |= {"group": design.group, "model": model, "term": term.name}
                yield kind(keys=keys, subject=asked.name, **seen)


def _numbers(column: pl.Series) -> Array:
    """Words become their numbers from 2 on, so that none passes for a yes or a no."""
    is_worded = isinstance(column.dtype, pl.Enum)
    return (column.to_physical().cast(pl.Float64) + 2 * is_worded).to_numpy()


def _in_python(trials: Trials, frame: pl.DataFrame, name: str) -> _Asked:
    function, outcomes = trials.study.functions[name], tuple(trials.study.outcomes)
    valid = frame.filter(status=OK) if "status" in frame else frame
    table = typed_table(trials.table)

    def of_weights(rows: pl.DataFrame) -> OfWeights:
        own = table[rows["row"]].with_columns(rows[outcome_column(o)].alias(o) for o in outcomes)

        def once(weights: Array) -> float:
            if not weights.any():
                return math.nan
            value: Any = function(own[np.repeat(np.arange(own.height), weights.astype(int))])
            try:
                return math.nan if value is None else float(value)
            except (TypeError, ValueError):
                raise InputError(
                    f"The statistic {quoted(name)} gave a {type(value).__name__}. It must give "
                    "one number, or None where it is undefined."
                ) from None

        return lambda weights: np.array([once(row) for row in weights])

    valid = valid.drop_nulls([outcome_column(outcome) for outcome in outcomes])
    return _Asked(name, valid, of_weights, outcomes=outcomes)


def _with_unseen_pairs(value: Measured, asked: _Asked, rows: pl.DataFrame) -> Measured:
    """No resample has a pair of classes that the sample lacks, though up to three such trials
    could have been expected (Hanley and Lippman-Hand 1983). The interval takes that in."""
    classes = pl.concat([rows["0"], rows["1"]]).unique().sort()
    if len(classes) > MOST_CLASSES:
        return value
    seen = rows.select("0", "1")
    every = classes.to_frame("0").join(classes.to_frame("1"), how="cross")
    unseen = every.join(seen, on=["0", "1"], how="anti")
    if unseen.is_empty():
        return value
    weights = np.hstack([np.ones((unseen.height, seen.height)), 3 * np.eye(unseen.height)])
    moved, (lower, upper) = asked.of_weights(pl.concat([seen, unseen]))(weights), value.interval
    down, up = max(lower - np.nanmin(moved), 0), max(np.nanmax(moved) - upper, 0)
    return replace(value, slack=(value.slack[0] + down, value.slack[1] + up))


def _measurements(
    design: Design, asked: _Asked, frame: pl.DataFrame, resamples: Resamples, alike: bool
) -> Iterator[Asked]:
    study, cells = design.trials.study, list(cells_of(design.trials.levels))
    samples = _by_place(asked.trials)
    if asked.built_in:
        yield from _points(design, asked.built_in, asked.trials, samples)
        yield from _far_quantiles(design, asked.built_in, samples)
    kind_of = asked.built_in.kind if asked.built_in else Kind(asked.name, {})
    baselines = _baselines(design, asked.name, samples) if kind_of.is_distance else {}
    places = set(baselines if kind_of.is_distance else samples)
    ran = {place: frozenset(rows["item"]) for place, rows in _by_place(frame).items()}

    def on(place: Place, items: Items) -> pl.DataFrame:
        rows = samples[place]
        return rows if items is None else rows.filter(pl.col("item").is_in(list(items)))

    @cache
    def measure(place: Place, items: Items) -> Measured | None:
        rows = on(place, items)
        if not (n_items := rows["item"].n_unique()):
            return None
        if place in baselines:
            sides = rows, on(baselines[place], items)
            rows = pl.concat(side.with_columns(is_baseline=n) for n, side in enumerate(sides))
        cluster = rows["cluster"].to_numpy()
        value = resamples.measure(asked.of_weights(rows), cluster, kind_of.limits, n_items)
        if value and kind_of.columns.get("PREDICTED"):
            value = _with_unseen_pairs(value, asked, rows)
        return exponential(value) if value and kind_of.is_logged else value

    def measurement(
        term: str, kind: str, weights: Mapping[str, float], constant: float = 0
    ) -> Iterator[Measurement]:
        """Of the statistic weighed over cells, less a constant, for each model that has them."""
        values, counts = {}, {}
        for model in design.models:
            own = [(model, cell) for cell in weights]
            if not own or not places.issuperset(own):
                continue
            items = None if study.data.independent else _shared([ran[place] for place in own])
            parts = [part for place in own if (part := measure(place, items))]
            if len(parts) == len(own):
                weighed = list(zip(weights.values(), parts, strict=True))
                values[model] = combine(weighed).less(constant)
                counts[model] = sum(on(place, items).height for place in own)
        if not values:
            return
        reference = (study.reference or ()) if baselines else ()
        control = cells[:1] if baselines and not reference else []
        yield Measurement(
            StatisticRow(
                group=design.group,
                statistic=asked.name,
                term=term,
                kind=kind,
                baseline=next(iter([*reference, *control]), ""),
                macro=asked.macro,
            ),
            values,
            # A score interval never reaches a limit that the estimate is not at.
            level=kind == "level" and not kind_of.is_gap,
            pool=kind != "level",
            compare=alike,
            rank=alike,
            outcomes=asked.outcomes,
            cells={*weights, *control},
            baselines=reference,
            columns=lambda _, models: {"n_trials": sum(counts[model] for model in models)},
        )

    for model, cell in sorted(ran):
        is_baseline = kind_of.is_distance and (model, cell) == _baseline(design, model, cell)
        if not is_baseline and not ((model, cell) in places and measure((model, cell), None)):
            yield UNDEFINED(
                group=design.group,
                model=model,
                cells=filter(None, [cell]),
                keys={"statistic": asked.name},
                statistic=asked.name,
            )
    for cell in cells:
        yield from measurement(cell or OVERALL, "level", {cell: 1.0})
    # A cell's own name is taken, so its difference from the control has no row.
    for term in (term for term in design.terms if term.kind != "cell"):
        yield from measurement(term.name, term.kind, _weights(term), term.constant)


def _by_place(trials: pl.DataFrame) -> dict[Place, pl.DataFrame]:
    return {(model, cell): rows for (model, cell), rows in trials.group_by("model", "cell")}


def _shared(ran: list[frozenset[str]]) -> Items:
    """The items on which to compare cells that were run on these. All of them will do where the
    cells nearly agree, and must do where they have next to none in common."""
    shared = frozenset.intersection(*ran)
    return shared if FEW <= len(shared) < ALIKE * max(map(len, ran)) else None


def _weights(term: Contrast) -> dict[str, float]:
    """The term's weight on each cell."""
    weights: dict[str, float] = {}
    for stratum in term.strata:
        for cell, weight in stratum.weights.items():
            weights[cell] = weights.get(cell, 0) + weight / len(term.strata)
    return weights


def _far_quantiles(
    design: Design, statistic: Statistic, samples: Mapping[Place, pl.DataFrame]
) -> Iterator[Finding]:
    tail = min(statistic.level, 1 - statistic.level) if statistic.level else math.inf
    for (model, cell), rows in sorted(samples.items()):
        if round(tail * rows.height, 9) < FEWEST_BEYOND:
            yield FAR_QUANTILE(
                group=design.group,
                model=model,
                cells=filter(None, [cell]),
                keys={"statistic": statistic.name},
                statistic=statistic.name,
                n=rows.height,
                fewest=FEWEST_BEYOND,
            )


def _baselines(
    design: Design, name: str, samples: Mapping[Place, pl.DataFrame]
) -> dict[Place, Place]:
    """For each sample that has one, the sample from which its distance is measured."""
    reference, levels = design.trials.study.reference or (), design.trials.levels
    if len(reference) > 1 or not (reference or levels):
        raise InputError(
            f"--statistic {quoted(name, 200)} needs one distribution to measure from. Give "
            "--reference MODEL once, or --factor COL=CONTROL to measure from each model's control."
        )
    baselines = {place: _baseline(design, *place) for place in samples}
    return {
        place: other for place, other in baselines.items() if other != place and other in samples
    }


def _baseline(design: Design, model: str, cell: str) -> Place:
    """The reference model in that cell, or else the model's own control."""
    reference = design.trials.study.reference
    return (
        (reference[0], cell) if reference else (model, next(iter(cells_of(design.trials.levels))))
    )


def _points(
    design: Design, statistic: Statistic, every: pl.DataFrame, samples: Mapping[Place, pl.DataFrame]
) -> Iterator[StatisticPointRow]:
    figure, kind = statistic.kind.figure, every["0"].dtype
    words = kind.categories if isinstance(kind, pl.Enum) else None
    if not figure or (words is not None and len(words) > points.MOST_BARS):
        return
    everyone = _numbers(every["0"])
    for (model, cell), rows in sorted(samples.items()):
        first = _numbers(rows["0"])
        second = everyone if figure == "distribution" else _numbers(rows["1"])
        plotted: pl.DataFrame = getattr(points, figure)(first, second).drop_nans()
        if words is not None:
            plotted = plotted.with_columns(answer=words.gather(plotted["x"].cast(pl.Int64) - 2))
        yield from StatisticPointRow.from_frame(
            plotted, group=design.group, statistic=statistic.name, model=model, term=cell or OVERALL
        )
