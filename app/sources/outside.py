"""Consent to trials that a study takes from outside its folder.

What an analysis reads ends up in its results, which may go back to whoever sent the study.
"""

from collections.abc import Iterator
from pathlib import Path

from matchlift.data import consent
from matchlift.data.files import mismatch
from matchlift.data.readers.folder import list_files
from matchlift.data.results.manifest import read_manifest
from matchlift.harness.consent import task_files
from matchlift.sources import Source
from matchlift.sources.reading import input_path


def allow_reading(source: Source, trust: bool) -> None:
    """Return if the source's trials may be read; ask, or raise `InputError`, if they may not.

    A path that the user typed needs no consent, and nor do the trials that results were made from.
    """
    if folder := source.declared_in:
        outside = consent.not_allowed(folder, _outside(folder, source))
        if outside and not _are_its_own_trials(source):
            consent.require(folder, outside, trust)
    if folder := source.study_folder:
        consent.require(folder, consent.outside_files(folder, task_files(source.study)), trust)
    if source.study.data.studies and isinstance(source.data, Path) and source.data.exists():
        for member in source.members().values():
            allow_reading(member, trust)


def allow_again(out: Path, source: Source) -> None:
    """Let the results in `out` read the trials that they were just made from."""
    consent.allow(out, _outside(out, source))


def _outside(folder: Path, source: Source) -> Iterator[consent.Reach]:
    data = source.data
    if not (isinstance(data, Path) and data.exists()):
        return
    paths = [data / name for name in source.study.data.studies or ()] or [data]
    if paths == [data] and data.resolve() == folder.resolve():
        # Only the files that are read: a virtual environment beside them is full of links.
        paths = [] if source.collected else [data / name for name in list_files(data)]
    yield from consent.outside_files(folder, [path.absolute() for path in paths])


def _are_its_own_trials(source: Source) -> bool:
    """Whether the source is stored results, of the study around them or of unchanged files."""
    if not (source.home and isinstance(source.data, Path)):
        return False
    if source.collected and source.home.resolve().is_relative_to(source.data.resolve()):
        return True
    inputs = [entry for entry in read_manifest(source.home)[0]["inputs"] if "kind" not in entry]
    files = {input_path(source, entry).resolve(): entry["sha256"] for entry in inputs}
    return any(file.is_relative_to(source.data.resolve()) for file in files) and not any(
        mismatch(*file) for file in files.items()
    )
