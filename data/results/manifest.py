"""manifest.json, which marks a folder as results and holds the hash of each of its files."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from matchlift.data.errors import InputError
from matchlift.data.files import mismatch, read_checksummed_json

FORMAT = 2
MANIFEST = "manifest.json"
POSTERIOR = "posterior.nc"
TRIALS = "trials.parquet"  # only where the trials came as a frame, and so exist nowhere else
REPORT_FILES = "report-files.zip"  # copies of the files that [report] names
TRIALS_PAGE = "trials.html"  # not in the manifest, so that it can be left out of what is shared
VERSIONS = "versions"

type Manifest = Mapping[str, Any]

_FILE_NAME = re.compile(r"\w[\w.-]*")


def holds_results(folder: Path) -> bool:
    """Whether the folder has a manifest that matchlift wrote."""
    return "matchlift" in read_checksummed_json(folder / MANIFEST)[0]


def read_manifest(folder: Path) -> tuple[Manifest, bool]:
    """The folder's manifest, and whether it still matches its own checksum."""
    path = folder / MANIFEST
    manifest, intact = read_checksummed_json(path)
    if "matchlift" not in manifest:
        raise InputError(
            f"{folder} is not a results folder: it has no readable {MANIFEST} from matchlift. "
            "Name the folder that was given as --out."
        )
    if manifest.get("format") not in range(1, FORMAT + 1):
        raise InputError(
            f"{path} has format {manifest.get('format')}, written by matchlift "
            f"{manifest['matchlift']}; this matchlift reads up to format {FORMAT}. "
            "Upgrade matchlift."
        )
    files = manifest.get("files")
    if not isinstance(files, dict) or not all(map(_FILE_NAME.fullmatch, files)):
        raise InputError(
            f'{path} is damaged: "files" must list files of that folder. '
            "Restore it, or analyse again into another --out."
        )
    return manifest, intact


def damaged_files(folder: Path, skip: Collection[str] = ()) -> list[str]:
    """A line for each of the folder's own files that is not as it was written."""
    manifest, intact = read_manifest(folder)
    if not intact:
        return [f"{folder / MANIFEST} no longer matches its hash"]
    hashes = manifest["files"]
    problems = (mismatch(folder / name, hashes[name]) for name in hashes if name not in skip)
    return [problem for problem in problems if problem]
