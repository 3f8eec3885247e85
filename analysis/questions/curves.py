"""The level means behind each slope, and whether a straight line describes them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from matchlift.analysis.design import Design
from matchlift.analysis.design.contrasts import Contrast
from matchlift.analysis.design.observed import measure_all
from matchlift.analysis.design.panel import Array, Panel
from matchlift.analysis.design.quantities import Effect, Quantity, average
from matchlift.analysis.questions.answers import columns
from matchlift.data.errors import listing
from matchlift.data.findings import Finding
from matchlift.data.numbers import rough_difference
from matchlift.data.results import Part
from matchlift.data.results.questions import CurveRow
from matchlift.data.study import ALL_MODELS
from matchlift.data.terms import cells_of

CHECK = "trend-fit"
# A line that leaves no more of the variance between level means than this describes them well.
UNEXPLAINED = 0.1


@dataclass(frozen=True)
class _Curve:
    """One model's mean at each level, and those levels' places."""

    means: Mapping[str, Quantity]
    x: Array

    @property
    def residual(self) -> Array:
        """The matrix from the means to their distances from the least-squares line."""
        centred = self.x - self.x.mean()
        return np.asarray(
            np.eye(len(centred))
            - 1 / len(centred)
            - np.outer(centred, centred) / (centred @ centred)
        )

    def weighted(self, weights: Array) -> Quantity:
        return [
            {column: w * weight for column, w in block.items()}
            for weight, mean in zip(weights, self.means.values(), strict=True)
            for block in mean
        ]


def curves(design: Design) -> Part:
    rows: list[CurveRow] = []
    findings: list[Finding] = []
    for outcome in design.trials.study.outcomes if design.trials.study.trend else ():
        panel = design.panel(outcome)
        for term in (each for each in design.terms if each.kind == "trend"):
            found = _curves(design, panel, term)
            own = {
                m: _rows(design, panel, term, m, curve, len(found)) for m, curve in found.items()
            }
            rows += (row for each in own.values() for row in each)
            findings += _uneven_ranges(design, outcome, term, found)
            findings += _uneven_settings(design, outcome, term)
            findings += _lack_of_fit(design, panel, term, found, own)
    return Part(rows=rows, findings=tuple(findings))


def _curves(design: Design, panel: Panel, term: Contrast) -> dict[str, _Curve]:
    """Each model's, and their mean over the levels that all of them have."""
    level_of = {cell: each[term.factor] for cell, each in cells_of(design.trials.levels).items()}
    means = {
        model: _means(panel, effect, level_of)
        for model, effect in design.effects(panel.outcome, term.name).items()
    }
    shared = [level for level in term.doses if means and all(level in m for m in means.values())]
    means[ALL_MODELS] = {level: average([m[level] for m in means.values()]) for level in shared}
    found = {}
    for model, own in means.items():
        doses = {level: x for level, x in term.doses.items() if level in own}
        if len(set(doses.values())) > 1:
            found[model] = _Curve(
                {level: own[level] for level in doses}, np.array([*doses.values()])
            )
    return found


def _means(panel: Panel, effect: Effect, level_of: Mapping[str, str]) -> dict[str, Quantity]:
    """Averaged over the other factors, each on the items that the slope uses.

    A level that some of their settings lack is left out: it would step by their difference.
    """
    strata: dict[str, list[Quantity]] = {}
    for part in (part for parts in effect.strata.values() for part in parts):
        for key in part:
            block = {panel.column[effect.model, other]: float(other == key) for other in part}
            strata.setdefault(level_of[key[0]], []).append([block])
    return {
        level: average(blocks)
        for level, blocks in strata.items()
        if len(blocks) == len(effect.strata)
    }


def _rows(
    design: Design, panel: Panel, term: Contrast, model: str, curve: _Curve, count: int
) -> list[CurveRow]:
    measured = measure_all(panel, list(curve.means.values()))
    y = np.array([each.estimate for each in measured])
    return [
        CurveRow(
            group=design.group,
            outcome=panel.outcome,
            model=model,
            term=term.name,
            level=level,
            dose=round(float(np.exp(x)), 9) if term.log else x,
            line=line,
            n_models=count - 1 if model == ALL_MODELS else 1,
            **columns(each),
        )
        for level, x, each, line in zip(
            curve.means, curve.x, measured, y - curve.residual @ y, strict=True
        )
    ]


def _uneven_ranges(
    design: Design, outcome: str, term: Contrast, found: Mapping[str, _Curve]
) -> Iterator[Finding]:
    ranges: dict[str, list[str]] = {}
    for model in (model for model in found if model != ALL_MODELS):
        first, *_, last = found[model].means
        ranges.setdefault(f"{first} to {last}", []).append(model)
    if len(ranges) > 1:
        each = "; ".join(f"{span} for {listing(models, 3)}" for span, models in ranges.items())
        text = (
            f"The slopes cover different ranges of {term.factor} ({each}), so their mean is the "
            "slope over no one range. Keep the levels that all models have with --where."
        )
        yield Finding(CHECK, "warning", text, "", outcome, term.name, group=design.group)


def _uneven_settings(design: Design, outcome: str, term: Contrast) -> Iterator[Finding]:
    cells, lacking = cells_of(design.trials.levels), dict[str, set[str]]()
    for model, effect in design.effects(outcome, term.name).items():
        levels = [
            {cells[cell][term.factor] for part in parts for cell, _ in part}
            for parts in effect.strata.values()
        ]
        if some := set.union(*levels) - set.intersection(*levels):
            lacking[model] = some
    if lacking:
        doses = [level for level in term.doses if any(level in own for own in lacking.values())]
        text = (
            f"For {listing(lacking, 3)}, only some settings of the other factors have "
            f"{term.factor}={listing(doses, 4)}. The slope averages lines over different levels, "
            "and the curve leaves those out. Keep the levels that all settings have with --where."
        )
        yield Finding(CHECK, "warning", text, "", outcome, term.name, group=design.group)


def _lack_of_fit(
    design: Design,
    panel: Panel,
    term: Contrast,
    found: Mapping[str, _Curve],
    rows: Mapping[str, Sequence[CurveRow]],
) -> Iterator[Finding]:
    """Each level's distance from the line is tested, and the curvature, with Bonferroni's bound."""
    bent = {model: curve for model, curve in found.items() if len(set(curve.x)) > 2}
    if len(found) == 2:
        bent.pop(ALL_MODELS, None)
    tests = sum(len(curve.x) + 1 for curve in bent.values())
    worst: dict[str, tuple[float, str]] = {}
    for model, curve in bent.items():
        y = np.array([row.observed for row in rows[model]])
        gaps = curve.residual @ y
        large = gaps @ gaps > UNEXPLAINED * len(y) * y.var()
        if not large or np.abs(gaps).max() <= (panel.spec.rope or 0):
            continue
        curvature = curve.residual @ ((curve.x - curve.x.mean()) / curve.x.std()) ** 2
        departures = measure_all(panel, [curve.weighted(w) for w in (*curve.residual, curvature)])
        if any(each.p_value < 0.05 / tests for each in departures):
            at = int(np.abs(gaps).argmax())
            worst[model] = float(gaps[at]), rows[model][at].level
    if not worst:
        return
    model = max(worst, key=lambda name: abs(worst[name][0]))
    gap, level = worst[model]
    far = rough_difference(gap, panel.scale.is_share).lstrip("+-")
    names = ["the mean over models" if name == ALL_MODELS else name for name in worst]
    yield Finding(
        CHECK,
        "warning",
        f"A straight line fits {panel.outcome} along {term.factor} badly for {listing(names)}. At "
        f"{term.factor}={level}, {names[list(worst).index(model)]} is "
        f"{far} {'above' if gap > 0 else 'below'} its line. The slope is only an "
        "average over these levels: report the curve, or narrow the range with --where.",
        model if len(worst) == 1 and model != ALL_MODELS else "",
        panel.outcome,
        term.name,
        group=design.group,
    )
