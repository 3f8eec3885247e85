"""The trial-level model of `--robust`, on worlds of effects.py. It is held to no coverage."""

from collections.abc import Iterator
from functools import partial

from numpy.random import Generator
from worlds import PLANS, Plan, simulate, table

from matchlift.analysis.design import Design
from matchlift.analysis.estimates.estimate import estimate
from matchlift.analysis.robustness.second_opinion import second_opinions
from matchlift.analysis.robustness.variations import Headline
from matchlift.data.results.estimates import EffectRow
from matchlift.data.results.robustness import RobustnessRow
from matchlift.data.study import Columns, Outcome, Sampler, Study
from matchlift.data.trials.prepare import prepare
from scenarios import Scenario, Scored
from scenarios.effects import quantities

WORLDS = ("few-items", "exceptional-12x1", "payoffs", "invalid-trials", "clusters", "spikes")
KINDS = ("effects", "(all)", "responding", "null")


def _study(plan: Plan, rng: Generator) -> Iterator[Scored]:
    simulated = simulate(plan, rng)
    study = Study(
        seed=int(rng.integers(2**31)),
        sampler=Sampler(tune=300),
        columns=Columns(cluster="cluster" if plan.clusters else None),
        factors={factor: levels[0] for factor, levels in plan.levels.items()},
        outcomes={"y": Outcome(baseline="start" if plan.change else None)},
    )
    design = Design(prepare(table(plan, simulated), study))
    rows = estimate(design).part.rows
    effects = [row for row in rows if isinstance(row, EffectRow) and row.kind == "main"]
    found = second_opinions([Headline.of(design, "y", effects)]).rows_of(RobustnessRow)
    truths = {key: (sum(w) * simulated.truth).sum() for _, key, w in quantities(plan)}
    for effect, row in zip(effects, found, strict=True):
        if row.estimate is None:
            yield Scored("failed fits", 0, 0, 0, 0, failed=True)
            continue
        numbers = (row.estimate, row.lower, row.upper)
        peer = (effect.observed, effect.observed_lower, effect.observed_upper)
        kinds = ["(all)"]
        if row.model != "(all)":
            kinds = ["effects", "responding" if int(row.model[1:]) < plan.responding else "null"]
        yield from (Scored(k, float(truths[row.model, row.term]), *numbers, *peer) for k in kinds)


SCENARIOS = {
    f"trial-level-{name}": Scenario(
        f"the trial-level model: {PLANS[name].about}",
        partial(_study, PLANS[name]),
        dict.fromkeys(KINDS, 0),
    )
    for name in WORLDS
}
