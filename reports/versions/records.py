"""What a version says about itself: version.json, and a note for each format added later."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, StringConstraints, ValidationError

from matchlift.data.errors import InputError
from matchlift.data.files import checksummed_json, mismatch, read_checksummed_json
from matchlift.reports.versions.revision import Revision

FORMAT = 1
RECORD = "version.json"

# A stranger's record may not point outside its folder.
type FileName = Annotated[str, StringConstraints(pattern=r"^(\w[\w-]*/)?\w[\w.-]*$")]


class Hashes(BaseModel):
    """Files of a version, each with its SHA-256."""

    format: int = FORMAT
    files: dict[FileName, str]

    def encode(self) -> bytes:
        """JSON that ends with a checksum of the rest."""
        return checksummed_json(self.model_dump(mode="json"))


class Record(Hashes):
    """`key` stands for the data, study and results: the same key makes no new version."""

    number: int
    key: str
    date: Annotated[str, StringConstraints(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$")]
    title: str
    revision: Revision | None = None


def addition(format: str) -> str:
    """The name of the note that holds the hash of a report rendered after its version."""
    return f"added-{format}.json"


def numbered(root: Path) -> dict[int, Path]:
    """The folders of versions, oldest first."""
    found = {
        int(path.name[1:]): path
        for path in (root.iterdir() if root.is_dir() else ())
        if re.fullmatch(r"v[1-9][0-9]{0,8}", path.name)
    }
    return dict(sorted(found.items()))


def read[T: Hashes](path: Path, kind: type[T]) -> T | None:
    """The record, or None if it is missing or not as it was written."""
    fields, intact = read_checksummed_json(path)
    if isinstance(fields.get("format"), int) and fields["format"] > FORMAT:
        raise InputError(
            f"{path} has format {fields['format']}, and this matchlift reads format {FORMAT}. "
            "Upgrade matchlift."
        )
    if not intact:
        return None
    try:
        return kind.model_validate(fields)
    except ValidationError:
        return None


def recorded(folder: Path) -> dict[str, str]:
    """The hash of every file that the version's intact records list."""
    records = (read(path, Hashes) for path in (folder / RECORD, *folder.glob(addition("*"))))
    return {name: expected for each in records if each for name, expected in each.files.items()}


def problems(folder: Path) -> list[str]:
    """A line for each of the version's files that is not as it was written."""
    found = [
        f"{path} no longer matches its hash" if path.exists() else f"{path} is missing"
        for path in (folder / RECORD, *sorted(folder.glob(addition("*"))))
        if read(path, Record if path.name == RECORD else Hashes) is None
    ]
    hashes = recorded(folder)
    if not found:
        reports = (folder / f"report.{kind}" for kind in ("html", "pdf", "docx"))
        found = [
            f"{path} has no recorded hash"
            for path in reports
            if path.exists() and path.name not in hashes
        ]
    checked = (mismatch(folder / name, expected) for name, expected in hashes.items())
    return found + [line for line in checked if line]
