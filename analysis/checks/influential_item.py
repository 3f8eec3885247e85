"""`influential-item`: one item, or one cluster, stands apart and carries an estimate."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr

from matchlift.analysis.checks.context import PRACTICAL_SIZES, Context
from matchlift.analysis.checks.verdict import CHANCE, NEEDS_REPLIES, Verdict, grade, skipped
from matchlift.analysis.design.panel import Panel
from matchlift.analysis.design.quantities import Quantity, addends
from matchlift.analysis.design.skew import SKEWED, skewness
from matchlift.data.findings import FindingKind
from matchlift.data.numbers import rough_difference

OUTLIER = FindingKind(
    "influential-item",
    "qualify",
    "Without {unit} {name}, the {term:?effect of {term} on}{term:!mean of} {outcome} for {model} "
    "is {after:difference} and not {before:difference}.",
    "That {unit} lies far from the rest.",
    remedy="Check its trials, and report the result with and without it.",
)
FEWEST = 5
# The part of an estimate that one item must carry.
CARRIED = 1 / 3


@dataclass(frozen=True)
class Influence:
    """Leaving out `cluster` moves `estimate` by `-shift`. `chance` is that of any cluster's lying
    so far from the rest, and `spread` the outcome's SD without it."""

    cluster: str
    estimate: float
    shift: float
    chance: float
    spread: float


def check(context: Context) -> Verdict:
    """Warn when leaving out an outlying item moves an estimate by more than the practical size."""
    if not context.outcomes:
        return NEEDS_REPLIES
    tests = [
        (name, term, model, found)
        for name in context.outcomes
        for term, model, quantity in _quantities(context, name)
        if (found := influence(context.design.panel(name), quantity))
    ]
    unit = "cluster" if context.trials.study.columns.cluster else "item"
    if not tests:
        return skipped(f"Needs an estimate that rests on {FEWEST} {unit}s or more.")
    findings, doubt = [], ""
    for name, term, model, found in sorted(tests, key=lambda test: test[3].chance):
        size = context.practical_size(name, found.spread)
        # A mean's distance from zero says nothing, so only its size counts.
        carries = not term or abs(found.shift) >= CARRIED * abs(found.estimate)
        clear = carries and found.chance <= CHANCE / (len(tests) * context.groups)
        severity = grade(abs(found.shift) > size, clear and abs(found.shift) > size / 2)
        share = context.trials.scale(name).is_share
        if not severity:
            if carries and abs(found.shift) > size + 1e-9 and not doubt:
                doubt = (
                    f"One {unit} moves an estimate for {model} by "
                    f"{rough_difference(-found.shift, share)}, but there are too few to call it an "
                    "outlier. "
                )
            continue
        findings.append(
            OUTLIER(
                model=model,
                outcome=name,
                term=term,
                severity=severity,
                unit=unit,
                name=found.cluster,
                before=found.estimate,
                after=found.estimate - found.shift,
                is_share=share,
            )
        )
    detail = f"Each {unit} was left out of {len(tests):,} estimates in turn. {PRACTICAL_SIZES}"
    return Verdict(doubt + detail, findings, sure=not doubt)


def _quantities(context: Context, name: str) -> list[tuple[str, str, Quantity]]:
    """Main effects and named contrasts, or with no factor each model's mean, unless withheld."""
    if not context.varied:
        return [
            ("", model, [{columns[0]: 1.0}])
            for model, columns in context.design.panel(name).columns_of.items()
            if not context.is_withheld(name, model)
        ]
    return [
        (term.name, model, effect.quantity)
        for term in context.design.terms
        if term.is_primary
        for model, effect in context.design.effects(name, term.name).items()
        if not context.is_withheld(name, model, term.name, [cell for cell, _ in effect.keys])
    ]


def influence(data: Panel, quantity: Quantity) -> Influence | None:
    """The cluster whose removal moves the quantity most. Where the other clusters are skewed it
    must stand apart in logarithms too, or the tail of any count would be an outlier."""
    found = _grubbs(data, quantity)
    if not found or found.chance > CHANCE or data.scale.is_share or data.labels or data.span[0] < 0:
        return found
    others = data.values[data.cluster != data.clusters.index_of(found.cluster)]
    if skewness(others)[0] <= SKEWED:
        return found
    step = data.scale.step or float(np.nanmin(np.where(data.values > 0, data.values, np.nan)))
    logged = _grubbs(replace(data, values=np.log(data.values + step), bounds=None), quantity)
    same = logged and logged.cluster == found.cluster
    return replace(found, chance=max(found.chance, logged.chance) if logged and same else 1.0)


def _grubbs(data: Panel, quantity: Quantity) -> Influence | None:
    """By Grubbs' test for one outlier."""
    estimate, shift = 0.0, np.zeros(data.cluster[-1] + 1)
    used = np.zeros(len(data.values), dtype=bool)
    for addend in addends(data, quantity):
        residual = data.by_cluster(np.where(addend.items, addend.values - addend.mean, 0))
        shift += residual / (addend.items.sum() - data.by_cluster(addend.items))
        estimate += addend.mean
        used |= addend.items
    sizes = data.by_cluster(used)
    n = int(np.count_nonzero(sizes))
    if n < FEWEST:
        return None
    worst = int(np.argmax(np.abs(shift)))
    # Each cluster's mean distance from the estimate.
    distance = shift * (used.sum() - sizes) / np.maximum(sizes, 1)
    rest = distance[(sizes > 0) & (np.arange(len(sizes)) != worst)]
    columns = sorted({column for block in quantity for column in block})
    others = data.values[np.ix_(data.cluster != worst, columns)]
    spread = float(np.nanstd(others))
    noise = max(float(rest.std(ddof=1)), _least_noise(data, spread))
    gap = abs(distance[worst] - rest.mean()) / (noise * np.sqrt(n / (n - 1)))
    chance = min(1.0, 2 * n * float(stdtr(n - 2, -gap)))
    return Influence(data.clusters[worst], estimate, float(shift[worst]), chance, spread)


def _least_noise(data: Panel, spread: float) -> float:
    """Items that all agree do not make one odd reply an outlier: allow for a trial's worth."""
    trials = sum(counts.n_trials for counts in data.counts.values()) / len(data.counts)
    repetitions = max(trials / float(data.size.mean()), 1)
    if data.bounds is not None:
        scale = (data.bounds[1] - data.bounds[0]) / 3
    else:
        # Unbounded steps, such as counts: half the smallest one.
        steps = np.diff(np.unique(data.values[:2000][data.valid[:2000]]))
        scale = max(spread, float(steps.min()) if steps.size else 1) / 2
    return max(scale / np.sqrt(repetitions), 1e-12)
