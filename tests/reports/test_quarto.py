"""Which Quarto is used. The real installation runs whenever a machine first renders a report."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from matchlift.data.errors import InputError
from matchlift.reports.render import quarto


def program(folder, script):
    folder.mkdir(parents=True)
    (folder / "quarto").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "quarto").chmod(0o755)
    return folder / "quarto"


@pytest.fixture
def installs(tmp_path, monkeypatch):
    """The installations begun, on a machine with an empty cache and an empty PATH."""
    begun = []

    def install(prefix):
        begun.append(prefix)
        time.sleep(0.05)
        program(prefix / "bin", "echo 1.9.38")

    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("MATCHLIFT_CACHE", str(tmp_path))
    monkeypatch.setattr(quarto, "_install", install)
    return begun


@pytest.mark.parametrize(("release", "used"), [("1.10.2", True), ("1.8.9", False), ("?", False)])
def test_the_quarto_on_path_is_used_if_new_enough(installs, tmp_path, release, used):
    own = program(tmp_path / "bin", f"echo '{release}'")
    assert (quarto.find_quarto().program == own) is used
    assert len(installs) == (not used)


def test_two_callers_install_once_over_an_interrupted_attempt(installs, tmp_path):
    program(tmp_path / "quarto-1.9" / "bin", "exit 1")
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: quarto.find_quarto(), range(2))
    assert len(installs) == 1
    assert first == second
    assert "1.9.38" in first.program.read_text()


def test_a_failed_render_says_what_quarto_said(tmp_path):
    broken = quarto.Quarto(program(tmp_path / "bin", "echo 'no Typst' >&2; exit 1"), {})
    with pytest.raises(InputError, match=r"(?s)no version was written.*no Typst"):
        broken.run(["typst", "compile", "report.typ"], tmp_path, "typst")
