"""The results folder, written so that no failure damages what was there.

New files are written to `.matchlift/new`. Renaming that to `.matchlift/ready` is the one step at
which they count; they are then moved into place, the manifest last. Whoever takes the lock next
finishes a move that was cut short.
"""

import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from matchlift.data.errors import InputError, listing
from matchlift.data.files import checksummed_json, mismatch, read_as_written, sha256, write_durably
from matchlift.data.progress import Progress, silent
from matchlift.data.results import Results
from matchlift.data.results.encoding import decode, encode
from matchlift.data.results.manifest import (
    MANIFEST,
    POSTERIOR,
    REPORT_FILES,
    TRIALS,
    VERSIONS,
    damaged_files,
    holds_results,
    read_manifest,
)
from matchlift.data.study import Study
from matchlift.data.study.file import STUDY_FILE

_STATE = ".matchlift"
# Git is to leave line ends alone, since the files are hashed, and to leave out the lock.
_FOR_GIT = {".gitattributes": b"* -text\n", f"{_STATE}/.gitignore": b"*\n"}
_HARMLESS = {
    _STATE,
    ".gitattributes",
    ".DS_Store",
    ".gitignore",
    ".gitkeep",
    "Thumbs.db",
    "desktop.ini",
}


def is_version(folder: Path) -> bool:
    """Whether this is a version of a report, or anything else under a results folder's versions."""
    folder = folder.resolve()
    return any(
        place.name == VERSIONS and holds_results(place.parent)
        for place in (folder, *folder.parents)
    )


def is_ours(folder: Path) -> bool:
    """Whether results were written here, whatever has become of them since."""
    return holds_results(folder) or (folder / _STATE).is_dir()


def check_writable(out: Path, study_file: Path | None, names: Collection[str] = ()) -> None:
    """Refuse an `out` where writing results, and the files `names`, would lose someone's work.

    `study_file` is the study being analysed: if it is the folder's own, its edits are not lost.
    """
    if is_version(out):
        raise InputError(f"{out} is among a report's versions, which never change. Give --out.")
    nearest = next(place for place in (out, *out.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"--out {out}: {nearest.name} is a file. Name a new or empty folder.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"--out {out}: you may not write to {nearest}. Name another folder.")
    if nearest != out:
        return
    present = {path.name for path in out.iterdir()} - _HARMLESS
    if not holds_results(out):
        _refuse_foreign(out, present)
        return
    written = read_manifest(out)[0]["files"]
    _refuse_foreign(out, present.intersection(names).difference(written, [MANIFEST]))
    study = out / STUDY_FILE
    edited = study.is_file() and mismatch(study, written.get(STUDY_FILE, ""))
    if edited and not (study_file and study_file.samefile(study)):
        raise InputError(
            f"{study} was edited after matchlift wrote it, and this run would overwrite it. "
            f"To use the edits, add --study {study}; to drop them, delete the file."
        )


def _refuse_foreign(out: Path, names: Collection[str]) -> None:
    if names:
        raise InputError(
            f"--out {out} holds files that matchlift did not write, or that no readable "
            f"{MANIFEST} lists: {listing(sorted(names))}. Nothing was changed. "
            "Name a new or empty folder."
        )


@contextmanager
def locked(folder: Path, progress: Progress = silent) -> Iterator[None]:
    """Hold the folder against other runs, creating it if need be."""
    state = folder / _STATE
    if any(path.is_symlink() for path in (state, state / "new", state / "ready")):
        raise InputError(f"{state} is or holds a link, which matchlift did not make. Delete it.")
    state.mkdir(parents=True, exist_ok=True)
    lock = FileLock(state / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        progress(f"Waiting for another run that is writing to {folder}", 0, 1)
        lock.acquire()
    try:
        _move_into_place(folder)
        yield
    finally:
        lock.release()


@contextmanager
def reading(folder: Path, progress: Progress = silent) -> Iterator[None]:
    """Hold the folder for reading. One that is read-only, or not ours, is left as it is."""
    if os.access(folder / _STATE, os.W_OK):
        with locked(folder, progress):
            yield
    else:
        yield


def write(
    out: Path, results: Results, attachments: Mapping[str, bytes], study_file: Path | None
) -> Results:
    """Replace the results in a locked folder, and give them with the files' hashes added."""
    files = {**encode(results), **attachments}
    check_writable(out, study_file, files)
    hashes = {name: sha256(content) for name, content in sorted(files.items())}
    manifest = {**results.manifest, "files": hashes}
    files[MANIFEST] = checksummed_json(manifest)

    new = out / _STATE / "new"
    shutil.rmtree(new, ignore_errors=True)
    try:
        new.mkdir()
        for name, content in _FOR_GIT.items():
            if not (out / name).exists():
                write_durably(out / name, content, new)
        for name, content in files.items():
            if name == MANIFEST or mismatch(out / name, hashes[name]):
                write_durably(new / name, content)
        new.rename(new.with_name("ready"))
        _move_into_place(out)
    except KeyboardInterrupt:
        _move_into_place(out)
        raise
    finally:
        shutil.rmtree(new, ignore_errors=True)
    return Results(results.study, results.tables, manifest)


def _move_into_place(out: Path) -> None:
    """Safe to repeat: until the old manifest is replaced, it says which files are stale."""
    ready = out / _STATE / "ready"
    if not ready.is_dir():
        return
    if (ready / MANIFEST).exists():
        wanted = read_manifest(ready)[0]["files"]
        earlier = read_manifest(out)[0]["files"] if holds_results(out) else {}
        for name in earlier.keys() - wanted.keys():
            (out / name).unlink(missing_ok=True)
        for name in (*wanted, MANIFEST):
            if (ready / name).exists():
                (ready / name).replace(out / name)
    shutil.rmtree(ready)


def give_versions_their_trials(out: Path) -> None:
    """Copy a saved frame into each version that rests on it, so that it outlasts the next save."""
    saved = out / TRIALS
    for version in (out / VERSIONS).glob("v[0-9]*") if saved.is_file() else ():
        if version.is_symlink() or (version / TRIALS).exists() or not holds_results(version):
            continue
        if not mismatch(saved, read_manifest(version)[0]["files"].get(TRIALS, "")):
            write_durably(version / TRIALS, saved.read_bytes(), out / _STATE)


def read(folder: Path, study: Study | None = None) -> tuple[Results, dict[str, bytes]]:
    """The stored results, and the other files that belong to them. Changed files are refused.

    A `study` takes the place of the folder's own, which may then have been edited. A version
    of a report keeps no draws.
    """
    attached = (POSTERIOR, TRIALS, REPORT_FILES)
    skip = [STUDY_FILE] if study else []
    if is_version(folder):
        skip += [name for name in attached if not (folder / name).exists()]
    if problems := damaged_files(folder, skip):
        raise InputError(
            f"{'; '.join(problems)}. Restore the folder, or run: matchlift analyze {folder}"
        )
    manifest = read_manifest(folder)[0]
    files = {
        name: read_as_written(folder / name, expected)
        for name, expected in manifest["files"].items()
        if name not in skip
    }
    attachments = {name: files[name] for name in attached if name in files}
    return decode(files, manifest, study), attachments
