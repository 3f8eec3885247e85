"""What somebody changed by hand in a results folder is copied aside before it is written again."""

import shutil
from itertools import count
from pathlib import Path

from matchlift.data.errors import InputError
from matchlift.data.files import mismatch, sha256, write_durably
from matchlift.data.results.manifest import MANIFEST, holds_results, read_manifest

EDITED = "edited"
_SEAL = b"<!-- sha256 "


def keep_edits(out: Path) -> list[str]:
    """Copy aside each file that differs from the folder's manifest, and give a note for each."""
    if not holds_results(out):
        return []
    manifest, intact = read_manifest(out)
    edited = [name for name, digest in manifest["files"].items() if mismatch(out / name, digest)]
    if not intact:
        edited.append(MANIFEST)
    return [_copy_aside(out / name, out) for name in edited if (out / name).is_file()]


def write_page(path: Path, content: bytes, out: Path) -> list[str]:
    """Write a web page of the results folder `out` that no manifest lists, with notes as above.

    Its last line holds the hash of the rest, which is how a later run sees an edit.
    """
    present = path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else None
    sealed = _sealed(content.replace(b"\r\n", b"\n"))
    if present == sealed:
        return []
    notes = []
    if present is not None and present != _sealed(present.rpartition(_SEAL)[0]):
        notes.append(_copy_aside(path, out))
    write_durably(path, sealed)
    return notes


def _sealed(content: bytes) -> bytes:
    return content + _SEAL + sha256(content).encode() + b" -->\n"


def _copy_aside(path: Path, out: Path) -> str:
    folder = out / EDITED
    if folder.is_symlink() or folder.is_file():
        raise InputError(
            f"{path} was edited, and {folder}, where a copy would be kept, is not a folder. "
            "Move it away."
        )
    folder.mkdir(exist_ok=True)
    names = (path.with_stem(f"{path.stem}-{n}").name if n > 1 else path.name for n in count(1))
    copy = next(
        folder / name for name in names if not (folder / name).exists(follow_symlinks=False)
    )
    shutil.copy2(path, copy, follow_symlinks=False)
    return f"{path} was written again. It may have held edits of yours, so it is kept as {copy}."
