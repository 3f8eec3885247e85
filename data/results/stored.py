"""Results as files: the tables, the resolved study, and the manifest that holds their hashes."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from matchlift.data.errors import InputError
from matchlift.data.results import Results
from matchlift.data.results.export import from_csv, to_csv
from matchlift.data.study import Study
from matchlift.data.study.file import dump_study, parse_study

FORMAT = 1
MANIFEST = "manifest.json"
STUDY = "study.toml"
POSTERIOR = "posterior.nc"
TRIALS = "trials.parquet"  # only where the trials came as a frame, and so exist nowhere else
VERSIONS = "versions"

type Manifest = Mapping[str, Any]

_TYPES = {"text": pl.String(), "real": pl.Float64(), "count": pl.Int64(), "flag": pl.Boolean()}
_FILE_NAME = re.compile(r"\w[\w.-]*")


def sha256(content: bytes) -> str:
    """The hash that manifests hold."""
    return hashlib.sha256(content).hexdigest()


def json_sha256(value: object) -> str:
    """The order of keys counts, as it does for factors and outcomes."""
    return sha256(json.dumps(value).encode())


def file_sha256(path: Path) -> str:
    """The same hash, of a file of any size."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def storable(frame: pl.DataFrame) -> pl.DataFrame:
    """The table as it will load back: four types, no null text, no NaN.

    Twelve digits drop the noise of sums that several threads add in varying order.
    """
    return frame.cast(
        {name: _TYPES[_type_name(kind)] for name, kind in frame.schema.items()}
    ).with_columns(
        pl.col(pl.String).fill_null(""), pl.col(pl.Float64).fill_nan(None).round_sig_figs(12)
    )


def _type_name(kind: pl.DataType) -> str:
    if kind.is_numeric():
        return "count" if kind.is_integer() else "real"
    return "flag" if kind == pl.Boolean else "text"


def table_types(tables: Mapping[str, pl.DataFrame]) -> dict[str, dict[str, str]]:
    """The manifest's `tables`: each column's type, which CSV does not keep."""
    return {
        name: {column: _type_name(kind) for column, kind in frame.schema.items()}
        for name, frame in tables.items()
    }


def encode(results: Results) -> dict[str, bytes]:
    """The study and every table, by file name."""
    tables = {f"{name}.csv": to_csv(frame) for name, frame in results.tables.items()}
    return {STUDY: dump_study(results.study).encode(), **tables}


def decode(files: Mapping[str, bytes], manifest: Manifest, study: Study | None = None) -> Results:
    """The results that `encode` gave these files for, under another `study` if one is given."""
    tables = {
        name: from_csv(files[f"{name}.csv"], {key: _TYPES[kind] for key, kind in columns.items()})
        for name, columns in manifest["tables"].items()
    }
    if "findings" in tables and "n_merged" not in tables["findings"].columns:
        tables["findings"] = _with_merged_counts(tables["findings"])
    return Results(study or parse_study(files[STUDY].decode(), STUDY), tables, manifest)


def _with_merged_counts(findings: pl.DataFrame) -> pl.DataFrame:
    """Release 0.1.0 said only in its message that a finding stands for several."""
    count = pl.col("message").str.extract(
        r"(?s) This is one of (\d+) such findings.*review_details\.csv has each\.$"
    )
    return findings.with_columns(n_merged=count.cast(pl.Int64).fill_null(0))


def manifest_bytes(manifest: Manifest) -> bytes:
    """The manifest as JSON, ending with a checksum of the rest."""
    return _json({**manifest, "checksum": sha256(_json(manifest))})


def _json(value: Manifest) -> bytes:
    return (json.dumps(value, indent=2) + "\n").encode()


def _parsed(folder: Path) -> dict[str, Any] | None:
    try:
        found = json.loads((folder / MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        return None
    return found if isinstance(found, dict) and "matchlift" in found else None


def holds_results(folder: Path) -> bool:
    """Whether the folder has a manifest that matchlift wrote."""
    return _parsed(folder) is not None


def read_manifest(folder: Path) -> tuple[Manifest, bool]:
    """The folder's manifest, and whether it still matches its own checksum."""
    path, manifest = folder / MANIFEST, _parsed(folder)
    if manifest is None:
        raise InputError(
            f"{folder} is not a results folder: it has no readable {MANIFEST} from matchlift. "
            "Name the folder that was given as --out."
        )
    if manifest.get("format") != FORMAT:
        raise InputError(
            f"{path} has format {manifest.get('format')}, written by matchlift "
            f"{manifest['matchlift']}; this matchlift reads format {FORMAT}. Upgrade matchlift."
        )
    files = manifest.get("files")
    if not isinstance(files, dict) or not all(map(_FILE_NAME.fullmatch, files)):
        raise InputError(
            f'{path} is damaged: "files" must list files of that folder. '
            "Restore it, or analyse again into another --out."
        )
    checksum = manifest.pop("checksum", None)
    return manifest, checksum == sha256(_json(manifest))


def mismatch(path: Path, expected: str) -> str | None:
    """What is wrong with a file that should have this hash."""
    if not path.is_file():
        return f"{path} is missing"
    return None if file_sha256(path) == expected else f"{path} no longer matches its hash"


def damaged_files(folder: Path, skip: Collection[str] = ()) -> list[str]:
    """A line for each of the folder's own files that is not as it was written."""
    manifest, intact = read_manifest(folder)
    if not intact:
        return [f"{folder / MANIFEST} no longer matches its hash"]
    hashes = manifest["files"]
    found = (mismatch(folder / name, hashes[name]) for name in hashes if name not in skip)
    return [problem for problem in found if problem]
