"""`--statistic`: any statistic of each model's trials in each cell, and its contrasts."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.contrasts import Contrast
from matchlift.analysis.design.observed import Measured, combine
from matchlift.analysis.design.panel import Array
from matchlift.analysis.design.trial_sets import numbered, unlike_items
from matchlift.analysis.estimates.measurement import Asked, Measurement
from matchlift.analysis.statistics import functions, points
from matchlift.analysis.statistics.resampling import Resamples, exponential
from matchlift.data.errors import InputError, quoted
from matchlift.data.findings import FindingKind
from matchlift.data.results.beyond_means import OVERALL, StatisticPointRow, StatisticRow
from matchlift.data.statistics import Kind, Statistic, parse_statistic
from matchlift.data.terms import cells_of
from matchlift.data.trials import OK, Trials, outcome_column, variable_column
from matchlift.data.trials.columns import match_column
from matchlift.data.trials.variables import typed_table

type OfWeights = Callable[[Array], Array]
type Place = tuple[str, str]  # a model and a cell

_RENAMED = {"median": "quantile", "distance": "total_variation", "perplexity": "log_perplexity"}
# A user's function is called once for each resample, and not once for all.
PYTHON_RESAMPLES = 400

UNDEFINED = FindingKind(
    "no-data",
    "qualify",
    "{statistic} has no estimate for {model}{cells:? in {cells}}: there its trials are too few, "
    "or a column that it needs to vary does not.",
    remedy="Add items.",
    severity="note",
    tables=(StatisticRow.TABLE,),
)
LEFT_OUT = FindingKind(
    "invalid-outputs",
    "qualify",
    "{statistic} leaves out {n:#trial} of {total}, which {n:is/are} invalid or lack a value.",
    severity="note",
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
                own = Resamples(n_clusters, study.seed, PYTHON_RESAMPLES)
            else:
                asked, own = _built_in(group.trials, frame, parse_statistic(name)), resamples
            if (lost := frame.height - asked.trials.height) and not asked.outcomes:
                yield LEFT_OUT(group=group.group, statistic=name, n=lost, total=frame.height)
            yield from _measurements(group, asked, own, alike=not unlike)


def _built_in(trials: Trials, frame: pl.DataFrame, statistic: Statistic) -> _Asked:
    outcomes, columns = [], {}
    for place, (column, holds) in enumerate(statistic.arguments):
        if column not in statistic.outcomes:
            columns[str(place)] = pl.col(variable_column(column, statistic.name))
            continue
        outcomes.append(str(match_column(list(trials.study.outcomes), column)))
        columns[str(place)] = pl.col(outcome_column(outcomes[-1]))
        values = frame[outcome_column(outcomes[-1])]
        fits = {"yes or no": values.is_in([0.0, 1.0]), "probability": values.is_between(0, 1)}
        if holds in fits and not fits[holds].all():
            wanted = "0 or 1" if holds == "yes or no" else "from 0 to 1"
            raise InputError(
                f"--statistic {quoted(statistic.name, 200)} needs {quoted(column)} to be {wanted}, "
                f"and it has {values.filter(~fits[holds])[0]:g}. The columns go in the order "
                f'{", ".join(statistic.kind.columns)}; --column "NAME=SQL" rescales one.'
            )
    function = getattr(functions, _RENAMED.get(statistic.function, statistic.function))
    if statistic.level:
        function = partial(function, level=statistic.level)
    names = [*columns, *(["is_baseline"] if statistic.kind.is_distance else [])]

    def of_weights(rows: pl.DataFrame) -> OfWeights:
        values = [_numbers(rows[name]) for name in names]
        return lambda weights: function(weights, *values)

    valid = frame.select("model", "cell", "item", "cluster", **columns).drop_nulls()
    return _Asked(statistic.name, valid, of_weights, tuple(outcomes), statistic)


def _numbers(column: pl.Series) -> Array:
    """Words become their numbers from 2 on, so that none passes for a yes or a no."""
    is_worded = isinstance(column.dtype, pl.Enum)
    return column.to_physical().cast(pl.Float64).to_numpy() + 2 * is_worded


def _in_python(trials: Trials, frame: pl.DataFrame, name: str) -> _Asked:
    function, outcomes = trials.study.functions[name], tuple(trials.study.outcomes)
    valid = frame.filter(status=OK) if "status" in frame else frame
    table = typed_table(trials.table)

    def of_weights(rows: pl.DataFrame) -> OfWeights:
        own = table[rows["row"]].with_columns(rows[outcome_column(o)].alias(o) for o in outcomes)

        def once(weights: Array) -> float:
            if not weights.any():
                return math.nan
            value = function(own[np.repeat(np.arange(own.height), weights.astype(int))])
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


def _measurements(
    design: Design, asked: _Asked, resamples: Resamples, alike: bool
) -> Iterator[Asked]:
    samples: dict[Place, pl.DataFrame] = asked.trials.partition_by("model", "cell", as_dict=True)  # type: ignore[assignment]
    if asked.built_in:
        yield from _points(design, asked.built_in, asked.trials, samples)
    sizes = {place: rows.height for place, rows in samples.items()}
    kind_of = asked.built_in.kind if asked.built_in else Kind(asked.name, {})
    baseline = ""
    if kind_of.is_distance:
        baseline = next(iter(design.trials.study.reference or cells_of(design.trials.levels)))
        samples = _beside_baselines(design, asked.name, samples)
    measured: dict[Place, Measured] = {}
    for (model, cell), rows in sorted(samples.items()):
        own = rows.head(sizes[model, cell])
        value = resamples.measure(
            asked.of_weights(rows),
            rows["cluster"].to_numpy(),
            kind_of.limits,
            own["item"].n_unique(),
        )
        if value:
            measured[model, cell] = exponential(value) if kind_of.is_logged else value
        else:
            yield UNDEFINED(
                group=design.group, model=model, cells=filter(None, [cell]), statistic=asked.name
            )

    def measurement(
        term: str, kind: str, each: Mapping[str, Mapping[str, float]], constant: float = 0
    ) -> Measurement:
        """Of the statistic weighed over cells, less a constant, for each model."""
        values = {
            model: combine([(w, measured[model, cell]) for cell, w in weights.items()]).less(
                constant
            )
            for model, weights in each.items()
        }
        counts = {m: sum(sizes[m, cell] for cell in weights) for m, weights in each.items()}
        return Measurement(
            StatisticRow(
                group=design.group, statistic=asked.name, term=term, kind=kind, baseline=baseline
            ),
            values,
            # A score interval never reaches a limit that the estimate is not at.
            level=kind == "level" and not kind_of.is_gap,
            pool=kind != "level",
            compare=alike,
            outcomes=asked.outcomes,
            cells={cell for weights in each.values() for cell in weights},
            columns=lambda _, models: {"n_trials": sum(counts[model] for model in models)},
        )

    cells = {m: {cell for model, cell in measured if model == m} for m in design.models}
    for cell in cells_of(design.trials.levels):
        if each := {model: {cell: 1.0} for model, own in cells.items() if cell in own}:
            yield measurement(cell or OVERALL, "level", each)
    # A cell's own name is taken, so its difference from the control has no row.
    for term in (term for term in design.terms if term.kind != "cell"):
        if each := {model: w for model, own in cells.items() if (w := _weights(term, own))}:
            yield measurement(term.name, term.kind, each, term.constant)


def _weights(term: Contrast, present: set[str]) -> dict[str, float]:
    """The term's weight on each cell; none unless all of them are `present`."""
    weights: dict[str, float] = {}
    for stratum in term.strata:
        for cell, weight in stratum.weights.items():
            weights[cell] = weights.get(cell, 0) + weight / len(term.strata)
    return weights if weights.keys() <= present else {}


def _beside_baselines(
    design: Design, name: str, samples: Mapping[Place, pl.DataFrame]
) -> dict[Place, pl.DataFrame]:
    """Each sample followed by the reference's in that cell, or else by the model's own control."""
    reference, levels = design.trials.study.reference or (), design.trials.levels
    if len(reference) > 1 or not (reference or levels):
        raise InputError(
            f"--statistic {quoted(name, 200)} needs one distribution to measure from. Give "
            "--reference MODEL once, or --factor COL=CONTROL to measure from each model's control."
        )
    control, joined = next(iter(cells_of(levels))), {}
    for (model, cell), rows in samples.items():
        baseline = (reference[0], cell) if reference else (model, control)
        if baseline != (model, cell) and baseline in samples:
            sides = (
                rows.with_columns(is_baseline=0),
                samples[baseline].with_columns(is_baseline=1),
            )
            joined[model, cell] = pl.concat(sides)
    return joined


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
