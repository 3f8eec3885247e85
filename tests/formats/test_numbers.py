"""What release 0.2.0 gave for published studies: a sample of the rows of each table."""

import shlex
import tomllib
from pathlib import Path

import polars as pl
import pytest

PINNED = Path(__file__).with_name("numbers-2")
STUDIES = tomllib.loads((PINNED / "studies.toml").read_text())
NUMBERS = ("estimate", "lower", "upper", "observed", "observed_lower", "observed_upper")
# Monte Carlo error, as a share of the interval's width. Its ends are noisier than its middle.
MIDDLE, ENDS = 0.03, 0.08


def compared(table, key):
    """The columns to compare in a row. Where a method changed on purpose, fewer are."""
    # A cell's mean followed the pooled effect in 0.2.0, and is now what was observed.
    if table == "means":
        return ("observed",)
    # A difference between subgroups is now pooled by itself, as an interaction is.
    if table == "subgroups" and key["against"]:
        return NUMBERS[3:]
    # With four events in a control a ratio now has the exact interval, and pools no other.
    if table == "ratios" and key["group"] == "safe" and key["model"] != "(all)":
        return ("observed",)
    return NUMBERS


def has_moved(column, was, now):
    if was[column] is None or now[column] is None:
        return was[column] != now[column]
    if column == "observed":
        return float(now[column]) != pytest.approx(float(was[column]), rel=1e-8, abs=1e-10)
    width = float(was["upper"]) - float(was["lower"])
    allowed = width * (MIDDLE if column == "estimate" else ENDS)
    return abs(float(now[column]) - float(was[column])) > allowed


@pytest.mark.parametrize("study", STUDIES)
def test_the_numbers_are_those_of_the_release(study, cli, datasets, tmp_path):
    source, *flags = shlex.split(STUDIES[study])
    ran = cli("analyze", datasets / source, *flags, "--out", tmp_path)
    assert ran.code == 0, ran.err
    pinned = pl.read_csv(PINNED / "numbers.csv", infer_schema=False).filter(study=study)
    moved = []
    for (table,), rows in pinned.group_by("table", maintain_order=True):
        written = pl.read_csv(tmp_path / f"{table}.csv", infer_schema=False)
        names = [name for name in rows.columns if name in written.columns and name not in NUMBERS]
        by_key = written.rows_by_key(names, named=True, unique=True)
        for key, was in rows.rows_by_key(names, named=True, unique=True).items():
            moved += [
                f"{table} {key} {column}: {was[column]} → {by_key[key][column]}"
                for column in compared(table, dict(zip(names, key, strict=True)))
                if has_moved(column, was, by_key[key])
            ]
    assert pinned.height
    assert not moved, "\n".join(moved)
