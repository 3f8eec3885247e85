"""A quick seeded part of benchmarks/calibration.py."""

import importlib
from pathlib import Path

import polars as pl
import pytest

STUDIES = 8


@pytest.fixture(scope="module")
def summary():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[3] / "benchmarks")
        calibration = importlib.import_module("calibration")
        calibration.every()
    rows = calibration.run(["few-items", "repetitions", "spikes", "clusters"], STUDIES, seed=0)
    assert not rows["failed"].any()
    return calibration.summarise(rows).filter(pl.col("kind").is_in(calibration.NO_WORSE))


def test_intervals_cover_the_truth(summary):
    for cover in summary.group_by("kind").agg(pl.col("cover").mean())["cover"]:
        assert cover >= 0.88
    assert 0.92 <= summary["cover"].mean() <= 0.99


def test_pooling_beats_the_unpooled_analysis(summary):
    for name in ("score", "error"):
        assert (summary[name] / summary[f"peer_{name}"]).mean() < 1
