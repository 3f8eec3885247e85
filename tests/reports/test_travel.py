"""Results and reports on another machine, on a full disk, and with a damaged cache."""

import errno
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import matchlift
from matchlift.cli import main
from matchlift.data.cache import cached_files
from matchlift.data.files import mismatch, sha256
from matchlift.data.numbers import SHARE, Interval
from matchlift.data.results import folder
from matchlift.data.results.manifest import damaged_files
from matchlift.reports.charts import drawing, plots, theme
from matchlift.reports.versions import verify_versions

RELEASED = Path(__file__).parents[1] / "formats/results-1"


@pytest.fixture
def cloned(program, tmp_path):
    """A folder as Git on Windows checks it out."""

    def clone(source):
        settings = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        for command in (
            ["init"],
            ["add", "."],
            ["commit", "--no-gpg-sign", "-m", "Add results"],
            ["clone", "-c", "core.autocrlf=true", ".", tmp_path / "clone"],
        ):
            git = [program("git"), *settings, *command]
            subprocess.run(git, cwd=source, check=True, capture_output=True)
        return tmp_path / "clone"

    return clone


def test_git_changes_no_byte_of_a_results_folder(awkward, published, cloned, tmp_path):
    out = tmp_path / "paper" / "out"
    with folder.locked(out):
        folder.write(out, awkward, {}, None)
    shutil.copytree(published.parent, out / "versions")
    copy = cloned(out.parent) / "out"
    assert damaged_files(copy) == verify_versions(copy) == []
    for name in ("effects.csv", "versions/v1/report.html", "versions/v1/numbers.tex"):
        assert (copy / name).read_bytes() == (out / name).read_bytes()


def test_released_results_and_their_trials_verify_with_other_line_ends(cloned, tmp_path):
    source = shutil.copytree(RELEASED, tmp_path / "paper")
    copy = cloned(source)
    assert b"\r\n" in (copy / "results/effects.csv").read_bytes()
    assert main(["verify", str(copy / "results")]) == 0
    assert matchlift.load(copy).effects.equals(matchlift.load(source).effects)


def test_other_line_ends_in_a_pdf_are_damage(tmp_path):
    (tmp_path / "a.pdf").write_bytes(b"a\r\nb")
    assert "no longer matches" in mismatch(tmp_path / "a.pdf", sha256(b"a\nb"))


def test_a_full_disk_names_the_path_and_the_remedy(tmp_path, monkeypatch, capsys):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    # Without their trials the stored results are used, so nothing is fitted.
    source = shutil.copytree(RELEASED / "results", tmp_path / "results")
    monkeypatch.setattr(os, "fsync", full)
    assert main(["analyze", str(source), "--out", str(tmp_path / "out")]) == 2
    said = capsys.readouterr().err
    assert str(tmp_path / "out") in said
    assert "No space left on device. What was finished is kept. Free some space" in said


def test_a_control_character_in_a_name_is_drawn_as_text():
    tile = plots.Tile("model\x0bA", "c\x01", 1.0, "1", "detail\x02", "panel\x1b")
    mark = plots.Mark("model\x0bA", Interval(0.2, 0.1, 0.3), "panel\x1b")
    for chart in (plots.heatmap(400, [tile], "t\x03"), plots.intervals(400, [mark], SHARE, "t")):
        files = drawing.draw(theme.specification(chart), 400)
        assert rb"panel\x1b" in files["svg"]
        assert files["pdf"].startswith(b"%PDF")


def test_whatever_byte_of_a_cached_file_is_damaged_it_is_never_used(tmp_path, monkeypatch):
    monkeypatch.setenv("MATCHLIFT_CACHE", str(tmp_path))
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    files = {"a.js": b"first", "b.js": b"second"}
    assert cached_files("scripts", "key", lambda: files) == files
    assert cached_files("scripts", "key", pytest.fail) == files
    (entry,) = (tmp_path / "scripts").iterdir()
    whole = entry.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            entry.write_bytes(damaged)
            assert cached_files("scripts", "key", lambda: files) == files
