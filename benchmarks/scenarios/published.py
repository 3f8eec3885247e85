"""Small studies drawn, with replacement, from published tables. The truth is the whole table's.

They need the data sets: set MATCHLIFT_DATASETS to their folder.
"""

import os
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator
from worlds import Array, Plan, Simulated

from scenarios import Scenario, Scored
from scenarios.effects import analysed

# The file; its model, item, factor and outcome; and the levels, the control first.
TABLES = {
    "sycophancy": (
        "sycophancy/trials.csv",
        ("model", "item", "prompt", "turns_held"),
        tuple(f"prompt{n}" for n in range(5)),
    ),
    "suggested-answers": (
        "suggested-answers/trials.csv",
        ("model", "item", "condition", "correct"),
        ("unbiased", "biased"),
    ),
    "judge-order": ("judge-order/trials.csv", ("model", "item", "swapped", "correct"), ("0", "1")),
    "temperature": (
        "temperature/trials.csv.gz",
        ("Model Name", "Problem ID", "Temperature", "Score"),
        ("0.0", "1.0"),
    ),
}


@cache
def _values(name: str) -> Array:
    """As (item, model, cell, 1), for the models that have every level."""
    path, (model, item, factor, outcome), levels = TABLES[name]
    frame = pl.read_csv(Path(os.environ["MATCHLIFT_DATASETS"]) / path, infer_schema=False)
    frame = frame.filter(pl.col(factor).is_in(levels)).select(
        pl.col(item, model).rank("dense") - 1,
        pl.col(factor).cast(pl.Enum(levels)).to_physical(),
        pl.col(outcome).cast(float),
    )
    places = frame.drop(outcome).to_numpy().T
    values = np.full((*(places.max(axis=1) + 1), 1), np.nan)
    values[*places, 0] = frame[outcome].to_numpy()
    return values[:, ~np.isnan(values).all(axis=0).any(axis=(1, 2))]


def _study(name: str, items: int, rng: Generator) -> Iterator[Scored]:
    values = _values(name)
    levels = {"condition": tuple(f"c{n}" for n in range(values.shape[2]))}
    plan = Plan(name, None, items, models=values.shape[1], responding=0, levels=levels)
    drawn = values[rng.integers(len(values), size=items)]
    return analysed(plan, Simulated(drawn, np.arange(items), np.nanmean(values, (0, 3))), rng)


SCENARIOS = {
    f"{name}-{items}": Scenario(
        f"{items} items of the published table",
        partial(_study, name, items),
        power={"(all)": 0.9} if name == "sycophancy" else {},
    )
    for name in TABLES
    for items in (12, 30)
    if os.environ.get("MATCHLIFT_DATASETS")
}
