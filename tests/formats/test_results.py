"""Results and report versions that a release wrote."""

import polars as pl
import pytest

import matchlift


@pytest.fixture
def study(released):
    return released("results-1")


def test_format_1_loads(study):
    result = matchlift.load(study)
    row = result.effects.filter(model="sim-compliant").row(0, named=True)
    assert (row["term"], row["n_items"]) == ("condition[notice]", 12)
    assert row["observed"] == pytest.approx(4 / 12)
    draws = result.posterior["posterior"]["effect"]
    assert draws.mean(["chain", "draw"]).values == pytest.approx(result.effects["estimate"])
    assert "sim-steady" in repr(result)
    assert all(chart.to_dict() for chart in result.charts.values())


def test_format_1_verifies(study, cli):
    assert cli("verify", study).out.endswith("Everything matches.\n")


def test_format_1_is_used_without_its_trials(study):
    (study / "trials.csv").unlink()
    assert matchlift.analyze(study / "results").effects.equals(matchlift.load(study).effects)


@pytest.mark.parametrize("name", ["report-1", "report-2"])
def test_a_version_loads_and_verifies(released, cli, name):
    study = released(name)
    version = matchlift.load(study / "results/versions/v1")
    stored = pl.read_csv(study / "results/versions/v1/effects.csv")
    assert version.effects["estimate"].to_list() == stored["estimate"].to_list()
    assert cli("verify", study).out.endswith("Everything matches.\n")


def test_a_new_version_leaves_the_old_one_and_keeps_its_names(released, cli):
    study = released("report-1")
    old, new = (study / "results/versions" / name for name in ("v1", "v2"))
    files = {path.relative_to(old): path.read_bytes() for path in old.rglob("*") if path.is_file()}
    ran = cli("report", study, "--format", "pdf", "--title", "Another title")
    assert ran.code == 0, ran.err
    assert all((old / name).read_bytes() == content for name, content in files.items())
    assert [name for name in files if not (new / name).exists()] == []
    for name in (name for name in files if name.suffix == ".csv" and len(name.parts) == 1):
        was, now = (pl.read_csv(folder / name, n_rows=0).columns for folder in (old, new))
        assert now[: len(was)] == was, name
    was, now = (pl.read_csv(folder / "numbers.csv")["variable", "macro"] for folder in (old, new))
    assert set(was.rows()) <= set(now.rows())
    assert cli("verify", study).out.endswith("Everything matches.\n")
