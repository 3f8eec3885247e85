"""`--robust` beside `analyze`, and the trial-level model beside Bambi, each on 840 trials.

    python benchmarks/robust.py

Each command runs once unmeasured, so that every compile cache is warm. Bambi is in the `bench`
dependency group.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit
from speed import timed
from worlds import Plan, logistic, simulate, table

import matchlift

PLAYERS = ("optimal", "gullible", "exploiter", "first-cell", "overthinker", "optimal", "gullible")


def speed(scratch: Path) -> float:
    """Seven scripted players on the game study's 120 trials."""
    command, study = [sys.executable, "-m", "matchlift"], scratch / "games"
    subprocess.run([*command, "init", "games", study], check=True, capture_output=True)
    with (study / "study.toml").open("a") as file:
        file.writelines(f'\n[models.p{n}]\nscripted = "{name}"\n' for n, name in enumerate(PLAYERS))
    subprocess.run([*command, "run", study], check=True, capture_output=True)
    for turn in ("cold", "warm"):
        plain = timed([*command, "analyze", str(study), f"--out={scratch}/plain-{turn}"]).wall
        robust = timed(
            [*command, "analyze", str(study), f"--out={scratch}/robust-{turn}", "--robust"]
        ).wall
    fits = pl.read_csv(scratch / "robust-warm/trial_fits.csv")
    print(f"analyze {plain:.1f} s, --robust {robust:.1f} s: {robust / plain:.1f} times as long.")
    print(f"{fits['passed'].sum()} of {fits.height} trial-level fits passed their checks.")
    return robust / plain


def agreement() -> float:
    """The largest gap from Bambi's effects, in Bambi's posterior SDs, on a simulated binary study.

    Bambi has the same random terms with its own priors, and normal tails over models.
    """
    import bambi

    plan, rng = Plan("", logistic(effect=1.0), 60, responding=7), np.random.default_rng(1)
    trials = table(plan, simulate(plan, rng))
    result = matchlift.analyze(trials, outcome="y", factors={"condition": "control"})
    ours = result.trial_model().draws["posterior"]["effect"].to_numpy().reshape(-1, plan.models)
    frame = trials.with_columns(
        x=(pl.col("condition") == "treated").cast(int),
        item=pl.col("item").cast(str),
        pair=pl.format("{}/{}", "item", "model"),
        item_cell=pl.format("{}/{}", "item", "condition"),
    )
    formula = "y ~ x + (x|model) + (1|item) + (1|item_cell) + (1|pair)"
    model = bambi.Model(formula, frame.to_pandas(), family="bernoulli")
    fitted = model.fit(inference_method="nutpie", chains=2, random_seed=1, progressbar=False)
    drawn = {n: v.to_numpy().reshape(len(ours), -1) for n, v in fitted["posterior"].items()}
    control = drawn["Intercept"] + drawn["1|model"]
    sd = np.sqrt(sum(drawn[f"1|{name}_sigma"] ** 2 for name in ("item", "item_cell", "pair")))
    items = (sd * rng.normal(size=(len(ours), 2000)))[:, None, :]
    treated = control + drawn["x"] + drawn["x|model"]
    theirs = (expit(treated[..., None] + items) - expit(control[..., None] + items)).mean(axis=-1)
    for name, draws in (("matchlift", ours), ("Bambi", theirs)):
        print(
            name, *(f"{m:.3f} ({s:.3f})" for m, s in zip(draws.mean(0), draws.std(0), strict=True))
        )
    gaps = np.abs(ours.mean(0) - theirs.mean(0))
    print(f"Largest gap: {gaps.max():.3f}, or {(gaps / theirs.std(0)).max():.2f} posterior SDs.")
    return float((gaps / theirs.std(0)).max())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(int(max(speed(Path(folder)) / 10, agreement() / 0.5) > 1))
