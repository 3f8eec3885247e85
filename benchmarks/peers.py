"""Whole commands beside what a user would run instead, on simulated tables, in one run.

    python benchmarks/peers.py [--only NAME]... [--release PYTHON] [--cpu]

Bambi needs the `bench` dependency group. With --release, the Python of an environment that has
release 0.2.0, four million rows are timed there too. Exits with 1 if a target is missed.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit
from speed import Cost, timed

BAMBI = """
import bambi, pandas, sys
model = bambi.Model("y ~ arm * x + (arm * x | model) + (1 | item)", pandas.read_csv(sys.argv[1]),
                    family="bernoulli")
model.fit(inference_method="nutpie", chains=2, cores=2, tune=400, draws=1000, progressbar=False)
"""
EVALICA = """
import evalica, pandas, sys
rows = pandas.read_csv(sys.argv[1])
sides = {"left": evalica.Winner.X, "right": evalica.Winner.Y, "tie": evalica.Winner.Draw}
evalica.bootstrap(evalica.bradley_terry, rows["left"], rows["right"], rows["winner"].map(sides),
                  n_resamples=1000, bootstrap_method="percentile")
"""
GROUP_BY = """
import polars, sys
polars.read_csv(sys.argv[1]).group_by("model", "item", "arm").agg(polars.col("y").mean())
"""
# The measured command, its peer, and the most that it may cost as a ratio to that.
TARGETS = (
    ("formula", "Bambi", 1 / 5),
    ("statistic", "plain analyze", 2),
    ("ratings", "evalica", 1),
    ("four million rows", "release", 1 / 2),
    ("four million rows", "group-by", None),
)


def trials(models: int, items: int, levels: int, repetitions: int = 1) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    model, item, arm, _ = np.indices((models, items, levels, repetitions)).reshape(4, -1)
    x = rng.normal(size=items)[item]
    latent = x + rng.normal(size=items)[item] + rng.normal(size=models)[model]
    latent += arm * rng.normal(0.3, 0.2, models)[model]
    columns = {"model": model, "item": item, "arm": arm, "y": rng.binomial(1, expit(latent))}
    frame = pl.DataFrame(columns | {"x": x, "confidence": expit(latent + rng.normal(size=len(x)))})
    return frame.with_columns(model=pl.format("model-{}", "model"), item=pl.format("q{}", "item"))


def battles(models: int, count: int, prompts: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    left = rng.integers(models, size=count)
    right, rating = (left + rng.integers(1, models, count)) % models, rng.normal(size=models)
    lead = rating[left] - rating[right] + 0.2 + rng.logistic(size=count)
    winner = np.array(["right", "tie", "left"])[np.digitize(lead, [-0.3, 0.3])]
    prompt = rng.integers(prompts, size=count)
    return pl.DataFrame({"prompt": prompt, "left": left, "right": right, "winner": winner})


def commands(name: str, table: Path, release: str | None) -> Iterator[tuple[str, list[str]]]:
    """Writes the table, and gives each command that is timed on it."""

    def analyze(*flags: str, python: str = sys.executable) -> list[str]:
        out = tempfile.mkdtemp(dir=table.parent)
        return [python, "-m", "matchlift", "analyze", str(table), *flags, f"--out={out}"]

    def script(code: str) -> list[str]:
        return [sys.executable, "-c", code, str(table)]

    plain = ("--outcome=y", "--factor=arm=0")
    if name == "formula":
        trials(13, 130, 2).write_csv(table)
        yield "warming up", analyze(*plain)
        yield name, analyze("--formula=y ~ arm * x")
        yield "warming up", script(BAMBI.replace("400", "5").replace("1000", "5"))
        yield "Bambi", script(BAMBI)
    elif name == "statistic":
        trials(14, 2500, 2).drop("x").write_csv(table)
        yield "plain analyze", analyze(*plain)
        yield name, analyze("--statistic=auroc(confidence, y)", "--factor=arm=0")
    elif name == "ratings":
        battles(100, 200_000, 20_000).write_csv(table)
        yield name, analyze("--pairwise=left,right", "--winner=winner")
        yield "evalica", script(EVALICA)
    else:
        trials(20, 25_000, 4, 2).drop("x", "confidence").write_csv(table)
        yield name, analyze(*plain)
        yield "group-by", script(GROUP_BY)
        if release:
            yield "release", analyze(*plain, python=release)


def main() -> int:
    names = list(dict.fromkeys(name for name, _, _ in TARGETS))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=names)
    parser.add_argument("--release")
    parser.add_argument("--cpu", action="store_true", help="compare processor time, not wall time")
    options = parser.parse_args()
    costs: dict[str, Cost] = {}
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only or names:
            for label, command in commands(name, Path(folder, "table.csv"), options.release):
                cost = costs[label] = timed(command)
                print(
                    f"{label:18} {cost.wall:6.1f} s {cost.cpu:6.1f} CPU-s {cost.gigabytes:5.2f} GB"
                )
    missed = False
    for name, peer, most in (target for target in TARGETS if costs.keys() >= set(target[:2])):
        ours, theirs = (costs[n].cpu if options.cpu else costs[n].wall for n in (name, peer))
        holds = (most is None or ours <= most * theirs) and costs[name].gigabytes < 2
        missed |= not holds
        print(f"{name} / {peer}: {ours / theirs:.2f}{'' if holds else ' MISSED'}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
