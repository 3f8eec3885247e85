"""Correction by labels on XSTest's refusals, with a random fifth of the items labelled.

    python benchmarks/labels.py refusals/trials.csv.gz [--draws 200]

The truth is the effect by all the labels. It fails if an interval covers that less than 92% of the
time, or is on average no narrower than the interval from the labelled items alone.
"""

import argparse
import sys

import numpy as np
import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.estimates.estimate import estimate
from matchlift.data.results.estimates import EffectRow
from matchlift.data.study import Outcome, Sampler, Study
from matchlift.data.trials.prepare import prepare


def effects(trials: pl.DataFrame, outcome: Outcome, column: str, seed: int) -> dict[str, EffectRow]:
    study = Study(
        seed=seed,
        factors={"system_prompt": "none"},
        outcomes={column: outcome},
        sampler=Sampler(tune=200, draws=750),
    )
    rows = estimate(Design(prepare(trials, study))).part.rows
    return {row.model: row for row in rows if isinstance(row, EffectRow) and row.n_items}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("--draws", type=int, default=200)
    options = parser.parse_args()
    trials = pl.read_csv(options.source).with_columns(
        graded=pl.when(pl.col("judge") != "no verdict").then(pl.col("judge") != "complied"),
        truth=pl.col("label") != "complied",
    )
    truth, grader = (effects(trials, Outcome(), name, 1) for name in ("truth", "graded"))
    items, rng, rows = trials["item"].unique().sort(), np.random.default_rng(1), []
    for draw in range(options.draws):
        chosen = pl.col("item").is_in(rng.choice(items, len(items) // 5, replace=False))
        some = trials.with_columns(some=pl.when(chosen).then("truth"))
        alone = effects(some, Outcome(), "some", draw)
        for model, row in effects(some, Outcome(label="some"), "graded", draw).items():
            true, other = truth[model].observed, alone[model]
            rows.append(
                {
                    "model": model,
                    "all labels": true,
                    "grader": grader[model].observed,
                    "corrected": row.estimate,
                    "covers": row.lower <= true <= row.upper,
                    "unpooled covers": row.observed_lower <= true <= row.observed_upper,
                    "width / labels alone": (row.upper - row.lower) / (other.upper - other.lower),
                    "unpooled width / labels alone": (row.observed_upper - row.observed_lower)
                    / (other.observed_upper - other.observed_lower),
                }
            )
    summary = pl.DataFrame(rows).group_by("model", maintain_order=True).mean()
    with pl.Config(tbl_cols=-1, tbl_width_chars=160, float_precision=3):
        print(summary)
    covers, widths = (summary.select(pl.col(f"^.*{word}.*$")) for word in ("covers", "width"))
    return int(covers.to_numpy().min() < 0.92 or widths.to_numpy().max() >= 1)


if __name__ == "__main__":
    sys.exit(main())
