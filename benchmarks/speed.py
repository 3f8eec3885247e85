"""The whole `analyze` command beside Bambi and beside importing PyMC, in one run.

    python benchmarks/speed.py DATASETS [--repeats 3] [--cpu] [--only NAME]...

DATASETS is the folder of data sets, which has the simulated factorial study and the repeated games.
Ratios are of wall time, or with --cpu of processor time, which a busy machine disturbs less. The
study and its peers run once unmeasured, so that every compile cache is warm.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

FACTORS = ("ethical", "no_rationale", "high_stakes")
FLAGS = ["--outcome", "score", "--baseline", "start", *(f"--factor={f}=0" for f in FACTORS)]
# Models, two-level factors and items.
SHAPES = {"100x8x30": (100, 3, 30), "300x2x30": (300, 1, 30), "2x256x10": (2, 8, 10)}
GAMES = ["--outcome=points", "--item=game", "--item=seat", "--factor=opponent=act_gpt4"]
GAMES += ["--factor=round=1"]
LARGE = (*SHAPES, "repeated-games")
REPEATED = ("import", "bambi", "analyze", "again")
NAMES = (*REPEATED, "ten-times-the-items", "fifty-groups", *LARGE)


class Cost(NamedTuple):
    wall: float
    cpu: float
    gigabytes: float


def timed(command: list[str]) -> Cost:
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            output.seek(0)
            raise SystemExit(f"{' '.join(command)} failed:\n{output.read().decode()}")
    memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return Cost(seconds, usage.ru_utime + usage.ru_stime, memory)


def simulated(models: int, factors: int, items: int) -> pl.DataFrame:
    """Binary trials, in which the first factor moves each model by an amount of its own."""
    rng = np.random.default_rng(0)
    model, item, *levels = np.indices((models, items, *[2] * factors)).reshape(factors + 2, -1)
    latent = rng.normal(size=items)[item] + rng.normal(size=models)[model]
    latent += levels[0] * rng.normal(0.5, 0.5, models)[model] + rng.logistic(size=len(item))
    columns = {f"f{n}": level for n, level in enumerate(levels)}
    return pl.DataFrame({"model": model, "item": item, **columns, "y": 1 * (latent > 0)})


def command(name: str, datasets: Path, scratch: Path, out: Path) -> list[str]:
    """Writes the table, if it has one of its own."""
    source, flags, table = datasets / "simulated/factorial.csv.gz", FLAGS, None
    if name == "import":
        return [sys.executable, "-c", "import pymc, nutpie"]
    if name == "bambi":
        return [sys.executable, str(Path(__file__).with_name("speed_peer.py")), str(source)]
    if name == "repeated-games":
        source, flags = datasets / "repeated-games/trials.csv.gz", GAMES
    elif name in SHAPES:
        table = simulated(*SHAPES[name])
        flags = ["--outcome=y", *(f"--factor=f{n}=0" for n in range(SHAPES[name][1]))]
    elif name == "ten-times-the-items":
        trials = pl.read_csv(source)
        table = pl.concat(trials.with_columns(pl.col("item") + 1000 * copy) for copy in range(10))
    elif name == "fifty-groups":
        trials = pl.read_csv(source).filter(pl.col("model") < "m03", no_rationale=0, high_stakes=0)
        table = pl.concat(
            trials.filter((pl.col("item") + 2 * group) % 130 < 30).with_columns(part=group)
            for group in range(50)
        )
        flags = [*FLAGS[:5], "--by=part"]
    if table is not None:
        table.write_csv(source := scratch / f"{name}.csv")
    folder = out / ("analyze" if name == "again" else name)
    return [sys.executable, "-m", "matchlift", "analyze", str(source), *flags, f"--out={folder}"]


def measure(names: list[str], datasets: Path, scratch: Path, repeats: int) -> dict[str, Cost]:
    """Medians, with the commands taking turns so that a slow spell hits them alike."""
    runs: dict[str, list[Cost]] = {name: [] for name in names}
    for repeat in range(repeats + 1):
        for name in (name for name in names if name in REPEATED or repeat == repeats):
            cost = timed(command(name, datasets, scratch, scratch / f"out{repeat}"))
            runs[name] += [cost] if repeat else []
    return {n: Cost(*map(statistics.median, zip(*c, strict=True))) for n, c in runs.items()}


def targets(found: dict[str, Cost], clock: str) -> Iterator[tuple[str, float, str, float]]:
    seconds = {name: getattr(cost, clock) for name, cost in found.items()}
    ratios = [("bambi", "analyze", "≥", 4), ("analyze", "import", "≤", 2)]
    ratios += [(name, "analyze", "≤", 8) for name in LARGE]
    for name, other, sign, limit in [*ratios, ("ten-times-the-items", "analyze", "≤", 2)]:
        if {name, other} <= seconds.keys():
            yield f"{name} / {other}", seconds[name] / seconds[other], sign, limit
    yield "peak memory, GB", max(cost.gigabytes for cost in found.values()), "≤", 2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--only", action="append", choices=NAMES, help="besides analyze")
    options = parser.parse_args()
    names = [name for name in NAMES if name in ("analyze", *(options.only or NAMES))]
    with tempfile.TemporaryDirectory() as folder:
        found = measure(names, options.datasets, Path(folder), options.repeats)
        effects = pl.read_csv(Path(folder) / "out1/analyze/effects.csv")
    for name, cost in found.items():
        print(f"{name:20} {cost.wall:6.1f} s {cost.cpu:6.1f} CPU-s {cost.gigabytes:5.2f} GB")
    missed = False
    for name, value, sign, limit in [
        *targets(found, "cpu" if options.cpu else "wall"),
        ("least bulk ESS of an effect", effects["ess"].min(), "≥", 400),
        ("greatest R-hat of an effect", effects["rhat"].max(), "≤", 1.01),
    ]:
        holds = value >= limit if sign == "≥" else value <= limit
        missed |= not holds
        print(f"{name}: {value:.4g} ({sign} {limit}){'' if holds else ' MISSED'}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
