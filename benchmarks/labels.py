"""Effects corrected by a few labels: their coverage, and their width against ppi-python's.

    python benchmarks/labels.py [--refusals refusals/trials.csv.gz] [--draws 300] [--pooled 50]

The studies are simulated, but for XSTest's refusals, whose truth is the effect by all its labels.
It fails if the models' intervals, or those of their mean, cover the truth less than 92% of the
time, or are on average over 1.25 times as wide as ppi-python's on the same labels. The first
`--pooled` draws are also pooled over models, as `analyze` prints them.
"""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl
from ppi_py import ppi_mean_ci
from scipy.special import ndtr

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import measure
from matchlift.analysis.design.quantities import average
from matchlift.analysis.estimates.estimate import estimate
from matchlift.data.results.estimates import EffectRow
from matchlift.data.study import ALL_MODELS, Outcome, Sampler, Study
from matchlift.data.trials.prepare import prepare

TERM = "arm[1]"
COVERAGE, WIDEST = 0.92, 1.25

# Trials with a `grade`, a `label` for some and each one's `rate`, whose differences are the truth.
type World = Callable[[np.random.Generator], pl.DataFrame]


def simulated(
    rng: np.random.Generator,
    labels: int,
    *,
    models: int = 1,
    arms: int = 2,
    fooled: float = 0.0,
    scatter: float = 0.0,
) -> pl.DataFrame:
    """A grader that gets 5% wrong, and is `fooled` by so many more treated replies, give or take a
    `scatter` for each model. The labels are on single replies."""
    model, item, arm = np.indices((models, 300, arms)).reshape(3, -1)
    rates = rng.normal(0.3, 0.08, (models, 1)) + rng.normal(0.15, 0.05, (models, arms)) * np.sign(
        range(arms)
    )
    rate = rates.clip(0.02, 0.98)[model, arm]
    truth = ndtr(0.6 * rng.normal(size=300)[item] + 0.8 * rng.normal(size=len(item))) < rate
    lenient = rng.normal(fooled, scatter, models)[model] * (arm == 1)
    grade = (truth ^ (rng.random(len(item)) < 0.05)) | (rng.random(len(item)) < lenient)
    label = np.where(rng.permutation(len(item)) < labels, truth, np.nan)
    columns = {"model": model.astype(str), "item": item, "arm": arm, "rate": rate}
    return pl.DataFrame(columns | {"grade": grade * 1.0, "label": label}, nan_to_null=True)


def refusals(rng: np.random.Generator, labels: int, *, source: str) -> pl.DataFrame:
    trials = pl.read_csv(source).filter(pl.col("system_prompt").n_unique().over("model") == 2)
    truth = (pl.col("label") != "complied").cast(float)
    return trials.select(
        "model",
        "item",
        arm=(pl.col("system_prompt") != "none").cast(int),
        rate=truth,
        grade=pl.col("judge").str.contains("refused").cast(float),
        label=pl.when(pl.Series(rng.permutation(trials.height) < labels)).then(truth),
    )


def peer_width(trials: pl.DataFrame) -> float:
    """ppi-python's interval for the difference of the two arms' means; NaN if it has none."""
    widths = []
    for arm in (0, 1):
        part = trials.filter(arm=arm)
        seen, rest = part.drop_nulls("label"), part.filter(pl.col("label").is_null())
        if seen.height < 2:
            return np.nan
        arrays = (column.to_numpy() for column in (seen["label"], seen["grade"], rest["grade"]))
        widths.append(np.ptp(ppi_mean_ci(*arrays, alpha=0.05)))
    return float(np.hypot(*widths))


def one_draw(trials: pl.DataFrame, seed: int, pooled: bool) -> Iterator[dict[str, object]]:
    study = Study(
        seed=seed,
        factors={"arm": "0"},
        outcomes={"grade": Outcome(label="label")},
        sampler=Sampler(tune=200, draws=750),
    )
    design = Design(prepare(trials.drop("rate"), study))
    quantities = {model: own.quantity for model, own in design.effects("grade", TERM).items()}
    if len(quantities) > 1:
        quantities[ALL_MODELS] = average(list(quantities.values()))
    rows = estimate(design).part.rows_of(EffectRow) if pooled else []
    printed = {row.model: (row.lower, row.upper) for row in rows if row.term == TERM}
    printed.pop(ALL_MODELS, None)  # pooling leaves it as it is
    for model, quantity in quantities.items():
        own = trials if model == ALL_MODELS else trials.filter(model=model)
        truth = own.filter(arm=1)["rate"].mean() - own.filter(arm=0)["rate"].mean()
        unpooled = measure(design.panel("grade"), quantity).interval
        for kind, ends in (("unpooled", unpooled), ("pooled", printed.get(model))):
            if ends:
                yield {
                    "of": ALL_MODELS if model == ALL_MODELS else "models",
                    "interval": kind,
                    "covers": ends[0] <= truth <= ends[1],
                    "width": ends[1] - ends[0],
                    "ppi-python": peer_width(own),
                }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--refusals")
    parser.add_argument("--draws", type=int, default=300)
    parser.add_argument("--pooled", type=int, default=50)
    options = parser.parse_args()
    warnings.simplefilter("ignore", RuntimeWarning)
    worlds: dict[str, World] = {
        "50 labels, even errors": partial(simulated, labels=50),
        "50 labels, by arm": partial(simulated, labels=50, fooled=0.25),
        "50 labels, 3 models, by arm": partial(simulated, labels=50, models=3, fooled=0.25),
        "200 labels, 40 cells, by arm and model": partial(
            simulated, labels=200, models=10, arms=4, fooled=0.25, scatter=0.1
        ),
    }
    for labels in (50, 360) if options.refusals else ():
        worlds[f"{labels} labels, XSTest"] = partial(
            refusals, labels=labels, source=options.refusals
        )
    rng = np.random.default_rng(1)
    rows = [
        {"study": name} | row
        for name, world in worlds.items()
        for draw in range(options.draws)
        for trials in [world(rng)]
        for row in one_draw(trials, draw, draw < options.pooled and trials["model"].n_unique() > 1)
    ]
    summary = (
        pl.DataFrame(rows).fill_nan(None).group_by("study", "of", "interval", maintain_order=True)
    )
    means = summary.mean().with_columns(ratio=pl.col("width") / pl.col("ppi-python"))
    with pl.Config(tbl_rows=-1, tbl_width_chars=160, fmt_str_lengths=50, float_precision=3):
        print(means)
    return int(
        means.select(((pl.col("covers") < COVERAGE) | (pl.col("ratio") > WIDEST)).any()).item()
    )


if __name__ == "__main__":
    sys.exit(main())
