"""Finding Quarto, or installing it, and running it."""

import asyncio
import errno
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock

from matchlift.data.cache import cache_folder
from matchlift.data.errors import InputError
from matchlift.data.progress import Progress, silent

# The first release whose Typst places PDF figures.
OLDEST = (1, 9)
SPEC = "quarto 1.9.*"
REMEDY = (
    "Install Quarto 1.9 or later from https://quarto.org and put it on PATH, "
    "or use `matchlift analyze`, which writes the tables without it."
)


@dataclass(frozen=True)
class Quarto:
    """A program and the variables that it needs."""

    program: Path
    variables: Mapping[str, str]

    def run(self, arguments: Sequence[str], folder: Path, target: str) -> None:
        """Run a command of Quarto's in `folder`, to make the report in the format `target`."""
        done = self._run([str(self.program), *arguments], folder)
        if done.returncode:
            if os.strerror(errno.ENOSPC) in done.stderr:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))
            # Quarto's own stack trace says nothing about the report.
            lines = done.stderr.partition("Stack trace:")[0].strip().splitlines()
            raise InputError(
                f"Quarto ({self.program}) could not render the report as {target}, so no version "
                "was written. Correct what it names, try another --format, or run `quarto check`.\n"
                + "\n".join(lines[-20:])
            )

    def pandoc(self, arguments: Sequence[str], text: str) -> str:
        """What Quarto's Pandoc makes of a text, with no access to any file."""
        done = self._run([*self._pandoc, "--sandbox", *arguments], None, text)
        if done.returncode:
            raise InputError(f"Pandoc says: {done.stderr.strip()[:500]}")
        return done.stdout

    def word_template(self) -> bytes:
        """The Word file from which Pandoc takes its styles."""
        with tempfile.TemporaryDirectory(prefix="matchlift-") as scratch:
            options = ["--output=reference.docx", "--print-default-data-file=reference.docx"]
            self.run(["pandoc", *options], Path(scratch), "docx")
            return Path(scratch, "reference.docx").read_bytes()

    @property
    def _pandoc(self) -> list[str]:
        """By its path where that is known, which spares starting Quarto."""
        path = self.variables.get("QUARTO_PANDOC")
        return [path] if path else [str(self.program), "pandoc"]

    def _run(
        self, command: Sequence[str], folder: Path | None, text: str = ""
    ) -> subprocess.CompletedProcess[str]:
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("QUARTO_PROFILE", "QUARTO_PROJECT"))
        }
        # Quarto keeps its own caches under this one, on Linux.
        inherited |= {"XDG_CACHE_HOME": str(cache_folder()), "NO_COLOR": "1"}
        # Pandoc then collects garbage less often, which saves a fifth of its time.
        inherited.setdefault("GHCRTS", "-A128m")
        return subprocess.run(
            command,
            cwd=folder,
            env=inherited | dict(self.variables),
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )


def find_quarto(progress: Progress = silent) -> Quarto:
    """The Quarto on PATH if it is new enough, else our own copy, installed on first use."""
    found = shutil.which("quarto")
    if found and _release(found) >= OLDEST:
        return Quarto(Path(found), {})
    prefix = cache_folder() / "quarto-1.9"
    # Written last, so that an interrupted installation is begun again.
    finished = prefix / "installed"
    if not finished.exists():
        said = f"Installing Quarto from conda-forge into {prefix} (once, about 120 MB)"
        progress(said, 0, 1)
        with FileLock(prefix.with_name(prefix.name + ".lock")):
            if not finished.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                _install(prefix)
                finished.touch()
        progress(said, 1, 1)
    return _in_prefix(prefix)


@cache
def _release(program: str) -> tuple[int, ...]:
    try:
        said = subprocess.run([program, "--version"], capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return ()
    found = re.match(r"(\d+)\.(\d+)", said.stdout.strip())
    return tuple(map(int, found.groups())) if found else ()


def _install(prefix: Path) -> None:
    import rattler

    async def solve_and_install() -> None:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [SPEC], virtual_packages=machine)
        await rattler.install(records, target_prefix=prefix, show_progress=False)

    # A thread of its own, because a notebook already runs an event loop.
    from concurrent.futures import ThreadPoolExecutor

    try:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, solve_and_install()).result()
    except Exception as error:  # rattler's errors share no base class
        raise InputError(
            f"Quarto could not be installed from conda-forge: {error}\n{REMEDY}"
        ) from error


def _in_prefix(prefix: Path) -> Quarto:
    """What activating the conda environment would set."""
    windows = os.name == "nt"
    root = prefix / "Library" if windows else prefix
    tools = {
        "DENO": "deno",
        "PANDOC": "pandoc",
        "ESBUILD": "esbuild",
        "TYPST": "typst",
        "DART_SASS": "sass",
    }
    search = os.pathsep.join(str(folder) for folder in (root / "bin", prefix / "bin", prefix))
    variables = {
        f"QUARTO_{name}": shutil.which(tool, path=search) or tool for name, tool in tools.items()
    }
    variables["QUARTO_SHARE_PATH"] = str(root / "share" / "quarto")
    variables["QUARTO_CONDA_PREFIX"] = str(root)
    for plugin in root.glob("lib/deno_dom.*"):
        variables["QUARTO_DENO_DOM"] = str(plugin)
    program = shutil.which("quarto", path=search)
    if program is None:
        raise InputError(f"{prefix} holds no Quarto. Delete that folder and try again. {REMEDY}")
    return Quarto(Path(program), variables)
