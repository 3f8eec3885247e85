"""Effects, means and comparisons of simulated studies."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations, product

import numpy as np
from numpy.random import Generator
from scipy.special import stdtrit
from worlds import PLANS, Array, Plan, Simulated, simulate, table

from matchlift.analysis.design import Design
from matchlift.analysis.estimates.estimate import estimate
from matchlift.data.study import Columns, Outcome, Sampler, Study
from matchlift.data.trials.prepare import prepare
from scenarios import SAMPLER, Scenario, Scored

KEYS = {
    "effects": ("model", "term"),
    "means": ("model", "cell"),
    "comparisons": ("model", "other", "term"),
}

# A quantity: where matchlift reports it, and its weights[model, cell] in pieces that are each
# paired by item.
type Quantity = tuple[str, tuple[str, ...], list[Array]]


def quantities(plan: Plan) -> Iterator[Quantity]:
    """Spelled out here, so that the truth does not depend on the code that is tested."""
    settings = [dict(zip(plan.levels, s, strict=True)) for s in product(*plan.levels.values())]
    cells = [",".join(f"{f}={level}" for f, level in s.items()) for s in settings]
    one = np.eye(len(cells))
    if len(plan.levels) == 1:
        ((factor, levels),) = plan.levels.items()
        terms = {f"{factor}[{level}]": one[n] - one[0] for n, level in enumerate(levels) if n}
    else:
        terms = {"a[1]": np.array([-1, -1, 1, 1]) / 2, "b[1]": np.array([-1, 1, -1, 1]) / 2}
        terms["a[1]:b[1]"] = np.array([1, -1, -1, 1])
        terms |= {cell: one[n] - one[0] for n, cell in enumerate(cells) if n}
    models = {f"m{n:02}": row for n, row in enumerate(np.eye(plan.models))}
    # A model with a few items beside others with many is no part of (all).
    members = list(models)[: -1 if plan.fewest and plan.fewest < 5 else None]
    for name, named in (("effects", terms), ("means", dict(zip(cells, one, strict=True)))):
        for term, weights in named.items():
            each = {model: np.outer(row, weights) for model, row in models.items()}
            yield from ((name, (model, term), [piece]) for model, piece in each.items())
            yield name, ("(all)", term), [each[model] / len(members) for model in members]
    for model, other in combinations(models, 2):
        sign = models[model] - models[other]
        yield "comparisons", (model, other, "mean"), [np.outer(sign, c) / len(cells) for c in one]
        for term, weights in terms.items():
            yield "comparisons", (model, other, term), [np.outer(sign, weights)]


def unpooled(means: Array, cluster: Array, pieces: list[Array]) -> tuple[float, float, float]:
    """The paired t interval, with the usual cluster-robust standard error. Cells that share no
    item are taken one by one."""
    centre, error, used = 0.0, np.zeros(int(cluster.max()) + 1), set()
    for weights in pieces:
        values = means[:, weights != 0] @ weights[weights != 0]
        valid = ~np.isnan(values)
        if not valid.any():
            apart = [
                w * cell for w in pieces for cell in np.eye(means.shape[2]) if (w * cell).any()
            ]
            return unpooled(means, cluster, apart)
        centre += values[valid].mean()
        residual = (values[valid] - values[valid].mean()) / valid.sum()
        groups = set(cluster[valid])
        error += np.bincount(cluster[valid], residual, len(error)) / np.sqrt(1 - 1 / len(groups))
        used |= groups
    half = stdtrit(len(used) - 1, 0.975) * np.linalg.norm(error)
    return centre, centre - half, centre + half


def analysed(plan: Plan, simulated: Simulated, rng: Generator) -> Iterator[Scored]:
    """Each quantity of one study, with both analyses and the truth."""
    study = Study(
        seed=int(rng.integers(2**31)),
        sampler=Sampler(**SAMPLER),
        columns=Columns(cluster="cluster" if plan.clusters else None),
        factors={factor: levels[0] for factor, levels in plan.levels.items()},
        outcomes={"y": Outcome(baseline="start" if plan.change else None)},
    )
    result = estimate(Design(prepare(table(plan, simulated), study)))
    found = {
        (name, row[:-3]): row[-3:]
        for name, columns in KEYS.items()
        for row in result.part.tables[name].select(*columns, "estimate", "lower", "upper").rows()
    }
    skewed = any(finding.check == "skew" for finding in result.part.findings)
    means = np.ma.masked_invalid(simulated.values).mean(axis=3).filled(np.nan)
    failed = not result.passed
    for name, key, pieces in quantities(plan):
        if found[name, key][0] is None:
            continue
        truth = float((sum(pieces) * simulated.truth).sum())
        numbers = (truth, *found[name, key], *unpooled(means, simulated.cluster, pieces))
        kinds = [name]
        if key[0] == "(all)":
            kinds = ["(all)" if name == "effects" else "(all) means"]
        elif name == "effects" and plan.responding and plan.twins is None:
            kinds.append("responding" if int(key[0][1:]) < plan.responding else "null")
        elif name == "comparisons" and key[:2] == plan.pair:
            kinds.append("pair")
        yield from (Scored(kind, *numbers, skewed and name == "means", failed) for kind in kinds)


def _study(plan: Plan, rng: Generator) -> Iterator[Scored]:
    return analysed(plan, simulate(plan, rng), rng)


SCENARIOS = {
    name: Scenario(
        plan.about,
        partial(_study, plan),
        {"responding": 0.9 * (plan.responding == 1)},
        no_worse=("pair",) if name in ("checkpoints", "overlap") else (),
    )
    for name, plan in PLANS.items()
}
