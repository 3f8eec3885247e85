"""The level means behind each slope, and whether a straight line describes them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from matchlift.analysis.design import Design
from matchlift.analysis.design.contrasts import Contrast
from matchlift.analysis.design.observed import measure_all
from matchlift.analysis.design.panel import Array, Panel
from matchlift.analysis.design.quantities import Effect, Quantity, average, effects
from matchlift.analysis.design.regression import FAMILIES, Regression
from matchlift.analysis.estimates.forms import Form
from matchlift.analysis.estimates.measurement import Asked
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.results.questions import CurveRow
from matchlift.data.scale import Range
from matchlift.data.study import ALL_MODELS
from matchlift.data.terms import cells_of

# A line that leaves no more of the variance between level means than this describes them well.
UNEXPLAINED = 0.1

# One model's mean at each level, in the order of their doses.
type _Curve = Mapping[str, Quantity]

UNEVEN_RANGES = FindingKind(
    "trend-fit",
    "qualify",
    "The slopes cover different ranges of {factor} ({ranges}), so they are not the same quantity.",
    remedy="Keep the levels that all models have with --where.",
)
UNEVEN_SETTINGS = FindingKind(
    "trend-fit",
    "qualify",
    "For {model}, only some settings of the other factors have {factor}={levels}.",
    "The slope averages lines over different levels, and the curve leaves those out.",
    remedy="Keep the levels that all settings have with --where.",
)
BENT = FindingKind(
    "trend-fit",
    "qualify",
    "A straight line fits {outcome} along {factor} badly for {models:model}. At {factor}={level}, "
    "the mean of {worst:model} differs from its line by {gap:difference}.",
    "The slope is only an average over these levels.",
    remedy="Report the curve, or narrow the range with --where.",
)


def ask(design: Design) -> Iterator[Asked]:
    trends = [term for term in design.terms if term.kind == "trend"]
    for group, outcome, term in product(design.groups, design.trials.study.outcomes, trends):
        level_of = {
            cell: setting[term.factor] for cell, setting in cells_of(group.trials.levels).items()
        }
        form = Form(group, outcome)
        curves = _curves(form.panel, term, level_of)
        if curves:
            yield from _points(form, term, level_of, curves)
        for finding in (
            *_uneven(term, form.effects(term.name), level_of, curves),
            *_lack_of_fit(form.panel, term, curves),
        ):
            yield replace(finding, group=group.group, outcome=outcome, term=term.name)


def _curves(panel: Panel, term: Contrast, level_of: Mapping[str, str]) -> dict[str, _Curve]:
    """Means averaged over the other factors, each on the items that the slope uses.

    A level that some of their settings lack is left out: it would step by their difference.
    """
    curves: dict[str, _Curve] = {}
    for model, effect in effects(panel, term.name).items():
        strata: dict[str, list[Quantity]] = {level: [] for level in term.doses}
        for part in (part for parts in effect.strata.values() for part in parts):
            for key in part:
                block = {panel.column[model, other]: float(other == key) for other in part}
                strata[level_of[key[0]]].append([block])
        whole = {
            k: average(means) for k, means in strata.items() if len(means) == len(effect.strata)
        }
        if len({term.doses[level] for level in whole}) > 1:
            curves[model] = whole
    return curves


def _points(
    form: Form, term: Contrast, level_of: Mapping[str, str], curves: Mapping[str, _Curve]
) -> Iterator[Asked]:
    """`(all)` has the levels that every model has."""

    def at(level: str, panel: Panel) -> dict[str, Quantity]:
        drawn = curves if panel is form.panel else _curves(panel, term, level_of)
        return {model: curve[level] for model, curve in drawn.items() if level in curve}

    points = {}
    for level, x in term.doses.items():
        dose = round(float(np.exp(x)), 9) if term.log else x
        row = CurveRow(outcome=form.outcome, term=term.name, level=level, dose=dose)
        points[level] = form.measurement(row, partial(at, level), level=True)
    shared = _shared(term, curves)
    lines: dict[tuple[str, ...], dict[str, float]] = {}

    def line(level: str, model: str, models: Sequence[str]) -> dict[str, float | None]:
        if models and (model, *models) not in lines:
            levels = shared if model == ALL_MODELS else list(curves[model])
            means = [[points[k].measured[m].estimate for m in models] for k in levels]
            x = np.array([term.doses[k] for k in levels])
            fitted = _fitted(x, np.mean(means, axis=1), form.panel.bounds)
            lines[model, *models] = dict(zip(levels, fitted.tolist(), strict=True))
        return {"line": lines[model, *models][level] if models else None}

    for level, point in points.items():
        measured = replace(point, by_model=point.measured, columns=partial(line, level))
        yield replace(measured, overall=level in shared, compare=False)


def _shared(term: Contrast, curves: Mapping[str, _Curve]) -> list[str]:
    levels = [level for level in term.doses if all(level in curve for curve in curves.values())]
    return levels if len({term.doses[level] for level in levels}) > 1 else []


def _residual(x: Array) -> Array:
    """The matrix from the means to their distances from the least-squares line."""
    centred = x - x.mean()
    line = 1 / len(x) + np.outer(centred, centred) / (centred @ centred)
    return np.asarray(np.eye(len(x)) - line)


def _fitted(x: Array, means: Array, bounds: Range | None) -> Array:
    """The least-squares line, or the logistic curve where that line would leave the scale."""
    straight = means - _residual(x) @ means
    if bounds is None or np.allclose(straight, np.clip(straight, *bounds)):
        return np.asarray(np.clip(straight, *bounds) if bounds else straight)
    (low, high), binomial = bounds, FAMILIES["binomial"]
    matrix = np.column_stack([np.ones(len(x)), (x - x.mean()) / x.std()])
    shares = np.clip((means - low) / (high - low), 0, 1)
    fit = Regression(matrix, shares, binomial, np.arange(len(x)), len(x))
    return low + (high - low) * binomial.mean(matrix @ fit.coefficients)


def _uneven(
    term: Contrast,
    model_effects: Mapping[str, Effect],
    level_of: Mapping[str, str],
    curves: Mapping[str, _Curve],
) -> Iterator[Finding]:
    ranges = [f"{first} to {last}" for first, *_, last in curves.values()]
    if len(set(ranges)) > 1:
        yield UNEVEN_RANGES(factor=term.factor, ranges=list(dict.fromkeys(ranges)))
    for model, effect in model_effects.items():
        levels = [
            {level_of[cell] for part in parts for cell, _ in part}
            for parts in effect.strata.values()
        ]
        if some := set.union(*levels) - set.intersection(*levels):
            lacking = [level for level in term.doses if level in some]
            yield UNEVEN_SETTINGS(model=model, factor=term.factor, levels=lacking)


def _lack_of_fit(panel: Panel, term: Contrast, curves: Mapping[str, _Curve]) -> Iterator[Finding]:
    """Each level's distance from the line is tested, and the curvature, with Bonferroni's bound."""
    every = dict(curves)
    if len(curves) > 1:
        shared = _shared(term, curves)
        every[ALL_MODELS] = {k: average([curve[k] for curve in curves.values()]) for k in shared}
    bent = {
        m: curve for m, curve in every.items() if len({term.doses[level] for level in curve}) > 2
    }
    tests = sum(len(curve) + 1 for curve in bent.values())
    worst: dict[str, tuple[float, str]] = {}
    for model, curve in bent.items():
        x = np.array([term.doses[level] for level in curve])
        y = np.array([mean.estimate for mean in measure_all(panel, list(curve.values()))])
        residual = _residual(x)
        gaps = residual @ y
        large = gaps @ gaps > UNEXPLAINED * len(y) * y.var()
        if not large or np.abs(gaps).max() <= (panel.spec.rope or 0):
            continue
        curvature = residual @ ((x - x.mean()) / x.std()) ** 2
        departures = measure_all(panel, [_weighted(curve, w) for w in (*residual, curvature)])
        if any(departure.p_value < 0.05 / tests for departure in departures):
            at = int(np.abs(gaps).argmax())
            worst[model] = float(gaps[at]), list(curve)[at]
    if worst:
        model = max(worst, key=lambda name: abs(worst[name][0]))
        yield BENT(
            model=model if len(worst) == 1 and model != ALL_MODELS else "",
            models=list(worst),
            worst=model,
            factor=term.factor,
            gap=worst[model][0],
            level=worst[model][1],
            is_share=panel.scale.is_share,
        )


def _weighted(curve: _Curve, weights: Array) -> Quantity:
    return [
        {column: w * weight for column, w in block.items()}
        for weight, mean in zip(weights, curve.values(), strict=True)
        for block in mean
    ]
