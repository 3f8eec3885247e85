"""From the command line: a fault withholds the effect, and the flags offered give the truth."""

import runpy
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from matchlift.data.findings import Finding
from matchlift.data.messages import word
from matchlift.data.results import folder

FAULTS = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "faults.py"))


@pytest.mark.parametrize(
    ("fault", "size", "check"),
    [
        ("code", 0.25, "special-value"),
        ("percent", 1, "mixed-units"),
        ("cut_replies", 0.4, "truncation"),
        ("hidden_factor", 6, "hidden-factor"),
        ("shuffled_ids", 1, "item-identity"),
        ("tiny_overlap", 0.03, "item-overlap"),
    ],
)
def test_the_first_reading_gives_the_true_effect(cli, tmp_path, fault, size, check):
    case = FAULTS[fault](np.random.default_rng(0), 200, size)
    case.trials.write_csv(tmp_path / "trials.csv")

    def analysed(*flags):
        outcome = [] if "--outcome" in flags else ["--outcome", "y"]
        options = [*outcome, "--factor", "condition=control", *flags, "--out", tmp_path / "out"]
        ran = cli("analyze", tmp_path / "trials.csv", *options)
        assert ran.code == 0, ran.err
        results = folder.read(tmp_path / "out")[0]
        return results.tables["effects"].filter(model="a"), results.rows_of(Finding)

    effects, findings = analysed()
    assert effects.select("withheld", "estimate").rows() == [(check, None)]
    assert "skew" not in {finding.check for finding in findings}
    finding = next(finding for finding in findings if finding.withholds)
    effects, _ = analysed(*shlex.split(word(finding).readings[0][1]))
    assert effects.select(pl.lit(case.truth).is_between("lower", "upper").all()).item()
    assert not effects["estimate"].has_nulls()
