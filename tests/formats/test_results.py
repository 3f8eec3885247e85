"""Results and report versions that a release wrote."""

import polars as pl
import pytest

import matchlift
from matchlift.data import upgrade
from matchlift.data.results.export import to_csv
from matchlift.data.results.questions import SubgroupRow
from matchlift.data.study import Subgroup
from matchlift.data.study.file import load_study

# Columns that the changelog lists as removed.
REMOVED = {"fits": ("likelihood", "reason", "method", "priors")}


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


@pytest.mark.parametrize("name", ["results-1", "report-1", "report-2", "task-2"])
def test_every_stored_value_loads(released, name):
    study = released(name)
    result = matchlift.load(study)
    for path in (study / "results").glob("*.csv"):
        stored = pl.read_csv(path, infer_schema=False).drop("n_merged", strict=False)
        loaded = result.tables[path.stem].select(stored.columns)
        assert pl.read_csv(to_csv(loaded), infer_schema=False).equals(stored), path.name
    assert result.means["withheld"].to_list() == [""] * result.means.height
    assert repr(result)


@pytest.mark.parametrize("name", ["results-1", "report-2"])
def test_results_without_their_trials_are_reported_as_stored(released, cli, name):
    study = released(name)
    effects = matchlift.load(study).effects
    (study / "trials.csv").unlink()
    ran = cli("report", study / "results", "--format", "docx")
    assert ran.code == 0, ran.err
    assert matchlift.analyze(study / "results").effects.equals(effects)
    assert "other results" not in cli("verify", study / "results").out


def test_subgroups_of_the_first_release_arrive_in_their_table():
    keys = {"outcome": "y", "attribute": "kind", "model": "m", "term": "t", "level": "a"}
    old = pl.DataFrame({"group": "", **keys, "against": "", "estimate": 0.25})
    [row] = SubgroupRow.from_frame(upgrade.tables({"attributes": old})["subgroups"])
    assert (row.column, row.level, row.estimate, row.withheld) == ("kind", "a", 0.25, "")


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
    quoted = [name for name in files if name.parts[0] != "style"]
    assert [name for name in quoted if not (new / name).exists()] == []
    for name in (name for name in files if name.suffix == ".csv" and len(name.parts) == 1):
        was, now = (pl.read_csv(folder / name, n_rows=0).columns for folder in (old, new))
        was = [column for column in was if column not in REMOVED.get(name.stem, ())]
        assert now[: len(was)] == was, name
    was, now = (pl.read_csv(folder / "numbers.csv")["variable", "macro"] for folder in (old, new))
    assert set(was.rows()) <= set(now.rows())
    assert cli("verify", study).out.endswith("Everything matches.\n")


def test_both_spellings_of_subgroups_become_one(released):
    study = released("report-2")
    assert load_study(study).subgroup == {
        "size": Subgroup(column="length", cuts=(70,)),
        "kind": Subgroup(),
    }
    keys = ["model", "column", "level", "against"]
    stored, again = (
        read(study).tables["subgroups"].sort(keys) for read in (matchlift.load, matchlift.analyze)
    )
    assert again[keys].equals(stored[keys])
    assert again["observed"].to_list() == pytest.approx(stored["observed"].to_list())
