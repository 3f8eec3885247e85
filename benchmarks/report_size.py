"""What a report on 300 models costs beside one on 30, in one run.

    python benchmarks/report_size.py [--format html,pdf,docx]

Both studies are simulated: a binary outcome on 30 items, under a control and one treatment. They
are analysed first, and only writing the version is timed, in processor seconds that take in
Quarto's. Every run has new trials, so that no figure comes from the cache.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import matchlift

SIZES = (30, 300)
ITEMS = 30
MOST = 5.0


def simulated(models: int) -> pl.DataFrame:
    """The treatment moves each model by an amount of its own."""
    rng = np.random.default_rng()
    model, item, treated = np.indices((models, ITEMS, 2)).reshape(3, -1)
    latent = rng.normal(size=ITEMS)[item] + rng.normal(size=models)[model]
    latent += treated * rng.normal(0.5, 0.5, models)[model] + rng.logistic(size=len(item))
    names = [f"model-{number}" for number in model]
    return pl.DataFrame({"model": names, "item": item, "treated": treated, "won": latent > 0})


def seconds(models: int, formats: str, out: Path) -> float:
    """Processor seconds for one version of the report."""
    result = matchlift.analyze(simulated(models), outcome="won", factors={"treated": 0}, out=out)
    before = sum(os.times()[:4])
    result.report(out, format=formats)
    return sum(os.times()[:4]) - before


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", default="html,pdf,docx")
    formats = parser.parse_args().format
    with tempfile.TemporaryDirectory() as scratch:
        # Imports and the converter's start would otherwise count against the smaller study.
        seconds(3, "html", Path(scratch, "warm"))
        costs = {models: seconds(models, formats, Path(scratch, str(models))) for models in SIZES}
    for models, cost in costs.items():
        print(f"{models:4} models {cost:6.1f} CPU-s")
    ratio = costs[SIZES[1]] / costs[SIZES[0]]
    print(f"ratio {ratio:.1f}, at most {MOST:g}{'' if ratio <= MOST else ' MISSED'}")
    return 0 if ratio <= MOST else 1


if __name__ == "__main__":
    sys.exit(main())
