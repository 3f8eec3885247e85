"""Versions. Most of these are about the folder, and stand a quick program in for Quarto."""

import json
import shutil
from dataclasses import replace

import polars as pl
import pytest

from matchlift.data.errors import InputError
from matchlift.reports import versions
from matchlift.reports.render import files as render
from matchlift.reports.versions import is_current, publish, records, verify_versions


@pytest.fixture
def quick(monkeypatch):
    """Each report is its own source."""

    def as_source(project, formats, quarto):
        return {f"report.{name}": project["report.qmd"] for name in formats}

    monkeypatch.setattr(versions, "render", as_source)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def turned(results, edited):
    """The same study, on data whose effect has the other sign."""
    effects = results.tables["effects"].with_columns(
        estimate=-pl.col("estimate"), lower=-pl.col("upper"), upper=-pl.col("lower")
    )
    inputs = [each | {"sha256": "0" * 64} for each in results.manifest["inputs"]]
    manifest = {**results.manifest, "inputs": inputs, "n_kept": 90}
    return replace(edited(results, effects=effects), manifest=manifest)


def test_a_version_holds_what_is_behind_it(published):
    names = {path.name for path in published.iterdir()}
    assert {"report.html", "report.pdf", "report.docx", "report.qmd", "figures", "tables"} < names
    assert {"effects.csv", "means.csv", "findings.csv", "study.toml", "manifest.json"} < names
    assert verify_versions(published.parents[1]) == []


def test_the_same_results_make_no_new_version(quick, unpaired, tmp_path):
    first = publish(unpaired, tmp_path)
    before = contents(tmp_path)
    elsewhere = unpaired.study.data.model_copy(update={"path": "/moved/trials.csv"})
    moved = replace(
        unpaired,
        study=unpaired.study.model_copy(update={"data": elsewhere}),
        manifest={**unpaired.manifest, "fingerprint": "other", "packages": {"pymc": "9"}},
    )
    again = publish(moved, tmp_path)
    assert (first.number, first.new, again.number, again.new) == (1, True, 1, False)
    assert contents(tmp_path) == before


def test_a_change_makes_the_next_version_and_says_what_moved(quick, unpaired, edited, tmp_path):
    first = publish(unpaired, tmp_path)
    before = contents(first.path)
    changed = turned(edited(unpaired, report={"title": "<Second>"}), edited)
    assert is_current(changed, tmp_path) is False
    second = publish(changed, tmp_path)
    assert (second.number, second.new, is_current(changed, tmp_path)) == (2, True, True)
    assert contents(first.path) == before
    topics = dict(json.loads((second.path / "version.json").read_text())["revision"]["topics"])
    assert topics["Inputs"] == "Changed: data frame. Trials went from 80 to 90."
    assert topics["Settings"] == 'report.title was set to "<Second>".'
    assert topics["Estimates"] == "Of 1 estimate in both versions, 1 moved."
    assert "length, new, solo (above zero → below zero)" in topics["Conclusions"]
    assert "above zero → below zero" in (second.path / "report.qmd").read_text(encoding="utf-8")
    index = (tmp_path / "versions" / "index.html").read_text(encoding="utf-8")
    assert index.index('href="v2/report.pdf"') < index.index('href="v1/report.pdf"')
    assert "&lt;Second&gt;" in index
    assert "<Second>" not in index


def test_a_new_title_moves_no_estimate(quick, unpaired, edited, tmp_path):
    publish(unpaired, tmp_path)
    second = publish(edited(unpaired, report={"title": "New"}), tmp_path)
    topics = dict(json.loads((second.path / "version.json").read_text())["revision"]["topics"])
    assert (topics["Estimates"], topics["Conclusions"]) == ("None moved.", "None changed.")
    assert publish(unpaired, tmp_path).number == 3


def test_a_further_format_joins_the_same_version(quick, unpaired, tmp_path):
    first = publish(unpaired, tmp_path, ["html"])
    before = contents(first.path)
    later = publish(unpaired, tmp_path, ["pdf", "html"])
    assert (later.number, later.new, later.added) == (1, False, ("pdf",))
    assert before.items() < contents(first.path).items()
    # Only the web page's links to the other formats differ.
    source = later.reports["pdf"].read_bytes().replace("[PDF](report.pdf) · ".encode(), b"")
    assert source == before[first.path / "report.qmd"]
    assert verify_versions(tmp_path) == []
    later.reports["pdf"].write_text("other")
    assert verify_versions(tmp_path) == [f"{later.reports['pdf']} no longer matches its hash"]


@pytest.mark.parametrize(("module", "step"), [(versions, "render"), (render, "write_files")])
def test_an_interrupted_run_leaves_no_version(quick, unpaired, tmp_path, monkeypatch, module, step):
    real = getattr(module, step)

    def interrupted(*args):
        real(*args)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(module, step, interrupted)
        publish(unpaired, tmp_path)
    assert contents(tmp_path) == {}
    # What a killed process would leave.
    (tmp_path / "versions" / ".partial").mkdir(parents=True)
    (tmp_path / "versions" / ".partial" / "stale.txt").touch()
    version = publish(unpaired, tmp_path)
    assert version.number == 1
    assert not list(tmp_path.rglob("stale.txt"))


def test_verify_names_each_altered_file(published, tmp_path):
    folder = shutil.copytree(published, tmp_path / "versions" / "v1")
    (folder / "effects.csv").write_text("edited")
    (folder / "figures" / "effects-won.png").unlink()
    assert verify_versions(tmp_path) == [
        f"{folder / 'effects.csv'} no longer matches its hash",
        f"{folder / 'figures' / 'effects-won.png'} is missing",
    ]
    record = folder / "version.json"
    record.write_text(record.read_text().replace('"number": 1', '"number": 2'))
    assert verify_versions(tmp_path) == [f"{record} no longer matches its hash"]


@pytest.mark.parametrize("name", ["report.html", "effects.csv", "version.json"])
def test_a_damaged_version_is_followed_and_not_mended(quick, unpaired, tmp_path, name):
    damaged = publish(unpaired, tmp_path).path / name
    damaged.write_text("edited")
    second = publish(unpaired, tmp_path)
    assert (second.number, damaged.read_text()) == (2, "edited")
    assert f"{name} no longer matches its hash" in (second.path / "version.json").read_text()


def test_a_newer_record_is_refused(unpaired, tmp_path):
    (tmp_path / "versions" / "v1").mkdir(parents=True)
    (tmp_path / "versions" / "v1" / "version.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match=r"has format 2.*Upgrade matchlift"):
        publish(unpaired, tmp_path)


def test_what_is_not_printed_is_written_on_request_and_then_kept(
    quick, factorial, edited, tmp_path
):
    def floats(**report):
        folder = publish(edited(factorial, report=report), tmp_path, ["html"]).path
        return {*folder.glob("tables/*"), *folder.glob("figures/*")}

    usual, every, later = (
        {path.name for path in floats(**report)} for report in ({}, {"export_all": True}, {})
    )
    assert usual < every == later


def test_an_unknown_format_is_refused():
    assert versions.check_formats(["PDF", " html", "pdf"]) == ("pdf", "html")
    with pytest.raises(InputError, match=r'"word" is not a format.*html,pdf,docx'):
        versions.check_formats(["word"])


def test_no_project_around_the_folders_is_run(unpaired, tmp_path, monkeypatch):
    """Quarto looks for a project in every folder above the one it renders in."""
    (tmp_path / "mark.lua").write_text(f"io.open([[{tmp_path / 'ran'}]], 'w'):close()")
    (tmp_path / "_quarto.yml").write_text("project: {pre-render: mark.lua}\nfilters: [mark.lua]\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    version = publish(unpaired, tmp_path / "out", ["docx"])
    assert version.reports["docx"].read_bytes().startswith(b"PK")
    assert not (tmp_path / "ran").exists()


def forge(folder, **fields):
    """What the sender of a folder can do: a record's checksum is no signature."""
    path = folder / "version.json"
    record = records.read(path, records.Record)
    path.write_bytes(record.model_copy(update=fields).encode())


def test_a_sent_record_cannot_add_settings_to_the_report(quick, unpaired, tmp_path):
    forge(publish(unpaired, tmp_path, ["html"]).path, date="today\nfilters: [sent.lua]")
    assert b"sent.lua" not in publish(unpaired, tmp_path, ["pdf"]).reports["pdf"].read_bytes()


def test_no_format_is_added_to_a_version_of_another_study(quick, unpaired, edited, tmp_path):
    other = edited(unpaired, report={"theme": ["cosmo"]})
    forge(publish(other, tmp_path, ["html"]).path, key=versions.key(unpaired))
    with pytest.raises(InputError, match="does not hold the study"):
        publish(unpaired, tmp_path, ["pdf"])
