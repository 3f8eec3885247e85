import io
import os
import re
import runpy
import shutil
import subprocess
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest

from matchlift.data.cache import cache_folder
from matchlift.models.backend.program import cache_variables

# Tests that import PyMC themselves then share their compiles with the workers that others start.
os.environ.setdefault("PYTENSOR_FLAGS", cache_variables(cache_folder())["PYTENSOR_FLAGS"])


@pytest.fixture(scope="session")
def datasets():
    """The folder of published data sets, which are other people's and not in this repository."""
    named = os.environ.get("MATCHLIFT_DATASETS")
    if not named:
        pytest.skip("needs the published data sets: set MATCHLIFT_DATASETS to their folder")
    if not Path(named).is_dir():
        pytest.fail(f"MATCHLIFT_DATASETS is {named}, which is not a folder")
    return Path(named).resolve()


class Ran(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(scope="session")
def cli():
    """Run the command line in this process: `cli("analyze", path)` has `code`, `out` and `err`."""
    from matchlift.cli import main

    def run(*args):
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            code = main([str(arg) for arg in args])
        return Ran(code, out.getvalue(), err.getvalue())

    return run


@pytest.fixture(scope="session")
def program():
    """Find a system program. Without it the test skips, or fails in CI, which installs it."""

    def find(name):
        if path := shutil.which(name):
            return path
        return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name} on PATH")

    return find


@pytest.fixture(scope="session")
def loopback():
    """The class of tests/loopback.py, for a server that outlives one test: `with loopback() as`."""
    return runpy.run_path(str(Path(__file__).with_name("loopback.py")))["Loopback"]


@pytest.fixture
def server(loopback):
    """An OpenAI-style server on loopback."""
    with loopback() as running:
        yield running


@pytest.fixture(scope="session")
def in_two_columns(program, tmp_path_factory):
    """Compile every table and figure of a version in an article, and give LaTeX's complaints."""

    def compile_all(version):
        folder = tmp_path_factory.mktemp("paper")
        floats = [*sorted(version.glob("tables/*.tex")), *sorted(version.glob("figures/*.tex"))]
        assert len(floats) > 3
        lines = [
            r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}",
            rf"\newcommand{{\mlFolder}}{{{version}}}\input{{{version}/numbers.tex}}",
            # The last resort of scaling a table down must be a slight one.
            r"\let\scaled\resizebox\renewcommand{\resizebox}{"
            r"\ifdim\wd0>1.1\linewidth\typeout{Shrunk from \the\wd0}\fi\scaled}",
            r"\begin{document}",
            *(rf"\input{{{path}}}" + r"\clearpage" * (n % 6 == 5) for n, path in enumerate(floats)),
            r"\end{document}",
        ]
        (folder / "paper.tex").write_text("\n".join(lines))
        command = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "paper"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
        return re.findall(r"(?:Overfull|Float too large|Shrunk).*", done.stdout)

    return compile_all
