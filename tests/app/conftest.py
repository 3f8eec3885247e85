import shutil
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "trials.csv"


@pytest.fixture(scope="session")
def analysed_once(cli, tmp_path_factory):
    place = tmp_path_factory.mktemp("project")
    shutil.copy(EXAMPLE, place)
    flags = ["--outcome", "followed", "--factor", "condition=neutral"]
    ran = cli("analyze", place / "trials.csv", *flags, "--out", place / "out")
    assert ran.code == 0, ran.err
    return place


@pytest.fixture
def project(analysed_once, tmp_path, monkeypatch):
    """The working directory, with the example's `trials.csv` and its results in `out`."""
    place = shutil.copytree(analysed_once, tmp_path / "project")
    monkeypatch.chdir(place)
    return place


@pytest.fixture
def no_fit(monkeypatch):
    """Fail the test if anything is fitted."""
    monkeypatch.setattr(
        "matchlift.workflows.analysis._fit", lambda *_: pytest.fail("it fitted again")
    )


@pytest.fixture(scope="session")
def contents():
    """Every file under a folder, by name."""

    def read(folder):
        files = (path for path in Path(folder).rglob("*") if path.is_file())
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}

    return read
