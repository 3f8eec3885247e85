"""`influential-item`: one item, or one cluster, stands apart and carries an estimate."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import stdtr

from matchlift.analysis.checks.design import Design
from matchlift.analysis.checks.evidence import CHANCE, grade
from matchlift.analysis.checks.phrases import signed
from matchlift.analysis.checks.sizes import SIZES, practical_size
from matchlift.analysis.checks.verdict import NEEDS_REPLIES, Verdict, skipped
from matchlift.analysis.design.panel import Panel
from matchlift.analysis.design.quantities import Quantity, effects, items_of
from matchlift.analysis.design.scores import scores
from matchlift.data.findings import Finding

NAME = "influential-item"
FEWEST = 5
# The part of an estimate that one item must carry.
CARRIED = 1 / 3


@dataclass(frozen=True)
class Influence:
    """Leaving out `cluster` moves `estimate` by `-shift`. `chance` is that of any cluster's lying
    so far from the rest, and `spread` the outcome's SD without it."""

    cluster: int
    estimate: float
    shift: float
    chance: float
    spread: float


def check(design: Design) -> Verdict:
    """Warn when leaving out an outlying item moves an estimate by more than the practical size."""
    if not design.outcomes:
        return NEEDS_REPLIES
    tests = [
        (name, term, model, found)
        for name in design.outcomes
        for term, model, quantity in _quantities(design, design.panel(name))
        if (found := influence(design.panel(name), quantity))
    ]
    unit = "cluster" if design.trials.study.columns.cluster else "item"
    if not tests:
        return skipped(f"Needs an estimate that rests on {FEWEST} {unit}s or more.")
    findings = []
    for name, term, model, found in sorted(tests, key=lambda test: test[3].chance):
        size = practical_size(design, name, found.spread)
        # A mean's distance from zero says nothing, so only its size counts.
        carries = not term or abs(found.shift) >= CARRIED * abs(found.estimate)
        clear = carries and found.chance <= CHANCE / (len(tests) * design.groups)
        severity = grade(abs(found.shift) > size, clear and abs(found.shift) > size / 2)
        if not severity:
            continue
        share = design.is_share(name)
        before, after = (signed(found.estimate - moved, share) for moved in (0, found.shift))
        message = (
            f"Without {unit} {_name(design, name, found.cluster)}, "
            f"{f'the effect of {term} on' if term else 'the mean of'} {name} for {model} is "
            f"{after} and not {before}. That {unit} lies far from the rest."
        )
        if severity == "warning":
            message += " Check its trials, and report the result with and without it."
        findings.append(Finding(NAME, severity, message, model, name, term))
    detail = f"Each {unit} was left out of {len(tests):,} estimates in turn. {SIZES}"
    return Verdict(detail, findings)


def _quantities(design: Design, data: Panel) -> list[tuple[str, str, Quantity]]:
    """Main effects and named contrasts; with no factor, each model's mean."""
    if not design.varied:
        return [("", model, [{columns[0]: 1.0}]) for model, columns in data.columns_of.items()]
    return [
        (term.name, model, effect.quantity)
        for term in data.terms
        if term.kind in ("main", "named")
        for model, effect in effects(data, term.name).items()
    ]


def influence(data: Panel, quantity: Quantity) -> Influence | None:
    """The cluster whose removal moves the quantity most, by Grubbs' test for one outlier."""
    estimate, shift = 0.0, np.zeros(data.cluster[-1] + 1)
    used = np.zeros(len(data.values), dtype=bool)
    for block in quantity:
        items = items_of(data, block)
        values = data.values[:, list(block)] @ np.array(list(block.values()))
        mean = float(values[items].mean())
        residual = data.by_cluster(np.where(items, values - mean, 0))
        shift += residual / (items.sum() - data.by_cluster(items))
        estimate += mean
        used |= items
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
    return Influence(worst, estimate, float(shift[worst]), chance, spread)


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


def _name(design: Design, outcome: str, number: int) -> str:
    """A panel numbers the clusters of its columns in sorted order."""
    data, trials = design.panel(outcome), design.trials
    frame = scores(trials, outcome, data.terms).frame
    kept = [(model, *key) for model, key in data.column]
    keys = pl.DataFrame(kept, schema=["model", "cell", "against"], orient="row")
    return str(frame.join(keys, on=keys.columns, how="semi")["cluster"].unique().sort()[number])
