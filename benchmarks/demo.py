"""`matchlift demo`, warm, beside that of release 0.2.0, in one run.

    python benchmarks/demo.py [--repeats 3] [--commit 688e8ab]

The release is taken from Git and runs on the packages installed here. Each demo runs once
unmeasured, so that every cache is warm, and then into a new folder each time. "new figures" is
today's demo with the cache of drawn figures emptied first, as for a study not reported before.
"""

import argparse
import io
import os
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from matchlift.data.cache import cache_folder

ROOT = Path(__file__).parents[1]
MOST_TIME, MOST_FILES = 2.0, 150


def unpacked(commit: str, folder: Path) -> Path:
    """A folder for PYTHONPATH in which `matchlift` is that commit's."""
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    package = (folder / "app").rename(folder / "matchlift")
    for name in ("data", "models", "analysis", "harness", "reports"):
        (folder / name).rename(package / name)
    return folder


def timed(out: Path, variables: dict[str, str]) -> tuple[float, float]:
    """Wall seconds and CPU seconds."""
    command = [sys.executable, "-m", "matchlift", "demo", "--out", str(out)]
    start, before = time.perf_counter(), os.times()
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--commit", default="688e8ab")
    options = parser.parse_args()
    runs: dict[str, list[tuple[float, float]]] = {"release": [], "new figures": [], "today": []}
    with tempfile.TemporaryDirectory() as scratch:
        release = {"PYTHONPATH": str(unpacked(options.commit, Path(scratch, "release")))}
        for repeat in range(options.repeats + 1):
            for name, found in runs.items():
                if name == "new figures":
                    shutil.rmtree(cache_folder() / "figures", ignore_errors=True)
                variables = release if name == "release" else {}
                found.append(timed(Path(scratch, f"{name} {repeat}"), variables))
        version = Path(scratch, "today 0", "results", "versions", "v1")
        files = sum(path.is_file() for path in version.rglob("*"))
    medians = {
        name: [statistics.median(each) for each in zip(*found[1:], strict=True)]
        for name, found in runs.items()
    }
    for name, (wall, cpu) in medians.items():
        print(f"{name:12} {wall:5.1f} s {cpu:5.1f} CPU-s  {wall / medians['release'][0]:.2f}×")
    holds = medians["today"][0] <= MOST_TIME * medians["release"][0] and files <= MOST_FILES
    print(f"{files} files in the version")
    print(f"at most {MOST_TIME:g}× and {MOST_FILES} files{'' if holds else ' MISSED'}")
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
