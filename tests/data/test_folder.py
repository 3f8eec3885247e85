import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

from matchlift.data.errors import InputError
from matchlift.data.results import Results, folder
from matchlift.data.results.encoding import storable, table_types
from matchlift.data.results.manifest import damaged_files
from matchlift.data.study import Study


def save(out, seed, names=("effects", "means"), study_file=None):
    tables = {name: pl.DataFrame({"model": ["=a"], "seed": [seed]}) for name in names}
    manifest = {"format": 1, "matchlift": "0.1.0", "tables": table_types(tables)}
    results = Results(Study(seed=seed), tables, manifest)
    with folder.locked(out):
        folder.write(out, results, {"posterior.nc": bytes([seed])}, study_file)


def seeds(out):
    """The run that each file came from."""
    with folder.reading(out):
        results, attachments = folder.read(out)
    found = {table["seed"].item() for table in results.tables.values()}
    return found | {results.study.seed, attachments["posterior.nc"][0]}


def listed(out):
    return {path.name for path in out.iterdir()} - {".matchlift"}


def test_stale_tables_go_and_a_users_own_file_stays(tmp_path):
    save(tmp_path, 1, ["effects", "shares"])
    (tmp_path / "notes.csv").write_text("mine")
    save(tmp_path, 2, ["effects"])
    kept = {"effects.csv", "manifest.json", "notes.csv", "posterior.nc", "study.toml"}
    assert listed(tmp_path) == kept | {".gitattributes"}
    assert (tmp_path / "notes.csv").read_text() == "mine"
    assert seeds(tmp_path) == {2}


def test_a_users_file_with_the_name_of_a_new_table_is_not_overwritten(tmp_path):
    save(tmp_path, 1, ["effects"])
    (tmp_path / "means.csv").write_text("mine")
    with pytest.raises(InputError, match=r"did not write.*means\.csv"):
        save(tmp_path, 2)
    assert (tmp_path / "means.csv").read_text() == "mine"
    assert seeds(tmp_path) == {1}


def test_another_programs_manifest_is_not_ours(tmp_path):
    (tmp_path / "manifest.json").write_text('{"format": 1, "files": {}}')
    with pytest.raises(InputError, match=r"did not write.*manifest\.json"):
        folder.check_writable(tmp_path, None)


def test_an_edited_study_is_overwritten_only_by_its_own_analysis(tmp_path):
    save(tmp_path, 1)
    (tmp_path / "study.toml").write_text("seed = 7")
    with pytest.raises(InputError, match=r"was edited.*add --study"):
        save(tmp_path, 2)
    save(tmp_path, 7, study_file=tmp_path / "study.toml")
    assert seeds(tmp_path) == {7}


def test_a_full_disk_leaves_the_earlier_results(tmp_path, monkeypatch):
    save(tmp_path, 1)

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space.*\.(toml|csv)"):
        patch.setattr(os, "fsync", full)
        save(tmp_path, 2)
    assert seeds(tmp_path) == {1}
    assert listed(tmp_path / ".matchlift") <= {"lock", ".gitignore"}


class Killed(BaseException):
    """Like kill -9, nothing catches it."""


def stop_at(monkeypatch, step, stop):
    moves = iter(range(100))

    def move(self, target):
        if not self.name.startswith(".partial") and next(moves) == step:
            raise stop
        return os.replace(self, target)  # noqa: PTH105

    monkeypatch.setattr(Path, "rename", move)
    monkeypatch.setattr(Path, "replace", move)


@pytest.mark.parametrize("first_run", [False, True])
@pytest.mark.parametrize("step", range(6))
def test_a_run_killed_at_any_step_leaves_one_whole_set(tmp_path, monkeypatch, step, first_run):
    if not first_run:
        save(tmp_path, 1, ["effects", "shares"])
    with monkeypatch.context() as patch, pytest.raises(Killed):
        stop_at(patch, step, Killed)
        save(tmp_path, 2)
    if step or not first_run:
        assert seeds(tmp_path) == {2 if step else 1}
    save(tmp_path, 3)
    assert seeds(tmp_path) == {3}
    assert "shares.csv" not in listed(tmp_path)


def test_ctrl_c_while_files_move_finishes_the_move(tmp_path, monkeypatch):
    save(tmp_path, 1)
    stop_at(monkeypatch, 3, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        save(tmp_path, 2)
    assert damaged_files(tmp_path) == []
    assert (tmp_path / "posterior.nc").read_bytes() == bytes([2])


def test_runs_at_once_never_mix(tmp_path):
    def run(seed):
        save(tmp_path, seed)
        return seeds(tmp_path)

    with ThreadPoolExecutor(4) as pool:
        assert [len(found) for found in pool.map(run, range(8))] == [1] * 8


def edit_manifest(out, **changes):
    path = out / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_newer_format_is_neither_read_nor_overwritten(tmp_path):
    save(tmp_path, 1)
    edit_manifest(tmp_path, format=3, matchlift="9.0")
    for action in (folder.read, lambda out: save(out, 2)):
        with pytest.raises(InputError, match=r"format 3, written by matchlift 9\.0.*Upgrade"):
            action(tmp_path)


def test_a_manifest_cannot_name_files_outside_its_folder(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    save(tmp_path / "out", 1)
    edit_manifest(tmp_path / "out", files={"../thesis.tex": ""})
    with pytest.raises(InputError, match="must list files of that folder"):
        save(tmp_path / "out", 2)
    assert (tmp_path / "thesis.tex").exists()


def test_stored_tables_have_four_types_and_no_null_text():
    frame = pl.DataFrame(
        {"a": [None, "x"], "b": [float("nan"), 0.1 + 0.2], "c": pl.Series([1, 2], dtype=pl.UInt8)}
    )
    assert storable(frame).rows() == [("", None, 1), ("x", 0.3, 2)]
