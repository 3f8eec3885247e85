"""Numbered versions of a report. A file in one is written once and never again."""

import json
import os
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from matchlift.data.errors import InputError, listing
from matchlift.data.files import (
    PARTIAL,
    checksummed_json,
    mismatch,
    read_as_written,
    sha256,
    write_durably,
)
from matchlift.data.progress import Progress, silent
from matchlift.data.results import Results
from matchlift.data.results.edits import write_page
from matchlift.data.results.encoding import decode, encode
from matchlift.data.results.manifest import MANIFEST, REPORT_FILES, VERSIONS, read_manifest
from matchlift.data.study.file import STUDY_FILE
from matchlift.reports.charts.fonts import missing_fonts
from matchlift.reports.render import files as drafts
from matchlift.reports.render.formats import render
from matchlift.reports.render.qmd import Edition
from matchlift.reports.render.quarto import find_quarto
from matchlift.reports.tables import manuscript
from matchlift.reports.versions import index, records, revision
from matchlift.reports.versions.records import RECORD, Hashes, Record
from matchlift.reports.versions.revision import Revision
from matchlift.reports.view import View

FORMATS = ("html", "pdf", "docx")
INDEX = "index.html"


@dataclass(frozen=True)
class Version:
    """`reports` has the formats asked for, and `added` those that an existing version gained."""

    path: Path
    number: int
    new: bool
    reports: Mapping[str, Path]
    added: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def check_formats(formats: Iterable[str]) -> tuple[str, ...]:
    """The formats, each once."""
    asked = tuple(dict.fromkeys(name.strip().lower() for name in formats if name.strip()))
    unknown = [name for name in asked if name not in FORMATS]
    if unknown or not asked:
        named = f'"{listing(unknown)}" is not a format' if asked else "No format was named"
        raise InputError(f"{named}. Give --format one or more of {','.join(FORMATS)}.")
    return asked


def publish(
    results: Results,
    out: Path,
    formats: Iterable[str] = FORMATS,
    progress: Progress = silent,
    sources: Mapping[str, bytes] | None = None,
) -> Version:
    """The version that reports these results: the latest if it does, else the next.

    `sources` are the author's files, whose archive the manifest lists. The caller keeps other
    writers away from `out`.
    """
    formats, root = check_formats(formats), out / VERSIONS
    last = max(records.numbered(root), default=0)
    latest = root / f"v{last}"
    record = records.read(latest / RECORD, Record) if last else None
    damage = records.problems(latest) if record else []
    added: tuple[str, ...] = ()
    notes: list[str] = []
    if record and record.key == key(results) and not damage:
        number, have = last, records.recorded(latest)
        if added := tuple(name for name in formats if f"report.{name}" not in have):
            notes = _add(latest, record, results, added, sources, progress)
    else:
        number = last + 1
        notes = _create(root, number, results, formats, sources, progress)
    notes += write_page(root / INDEX, index.page(root), out)
    folder = root / f"v{number}"
    reports = {name: folder / f"report.{name}" for name in formats}
    return Version(folder, number, number > last, reports, added, tuple(notes))


def verify_versions(out: Path) -> list[str]:
    """A line for each file of any version that no longer matches its hash."""
    found = records.numbered(out / VERSIONS)
    return [line for folder in found.values() for line in records.problems(folder)]


def is_current(results: Results, out: Path) -> bool | None:
    """Whether the latest version reports these results; None if there is no readable one."""
    found = list(records.numbered(out / VERSIONS).values())
    reported = _stored(found[-1]) if found else None
    return None if reported is None else key(reported) == key(results)


def key(results: Results) -> str:
    """One hash of the data, the study and the results; of no time, path or package release."""
    files = encode(results)
    del files[STUDY_FILE]
    manifest = results.manifest
    parts = {
        "inputs": sorted(each["sha256"] for each in manifest.get("inputs") or ()),
        # Without defaults, so that a setting which a later release adds changes nothing.
        "study": revision.settings(results.study, defaults=False),
        "tables": {name: sha256(content) for name, content in files.items()},
        "protocol": manifest.get("protocol"),
    }
    if authors_files := manifest.get("files", {}).get(REPORT_FILES):
        parts["report files"] = authors_files
    return sha256(json.dumps(parts, sort_keys=True).encode())


def _create(
    root: Path,
    number: int,
    results: Results,
    formats: tuple[str, ...],
    sources: Mapping[str, bytes] | None,
    progress: Progress,
) -> list[str]:
    """Everything is made elsewhere, and one rename makes it a version."""
    earlier = root / f"v{number - 1}"
    changed = _revision(earlier, number - 1, results) if number > 1 else None
    record = Record(
        number=number, key=key(results), date=_today(), title="", revision=changed, files={}
    )
    source, reports = _made(results, record, earlier, formats, sources, progress)
    files = encode(results)
    listed = {name: sha256(content) for name, content in files.items()}
    files[MANIFEST] = checksummed_json(
        {**results.manifest, "files": results.manifest.get("files", listed)}
    )
    files |= {**source.files, **reports}
    hashes = {name: sha256(content) for name, content in sorted(files.items())}
    files[RECORD] = record.model_copy(update={"title": source.title, "files": hashes}).encode()
    partial = root / PARTIAL
    if partial.is_symlink():
        partial.unlink()
    shutil.rmtree(partial, ignore_errors=True)
    try:
        drafts.write_files(partial, files)
        partial.rename(root / f"v{number}")
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return _notes(source)


def _add(
    folder: Path,
    record: Record,
    current: Results,
    formats: tuple[str, ...],
    sources: Mapping[str, bytes] | None,
    progress: Progress,
) -> list[str]:
    """Further formats, from the version's own results and never from its stored source."""
    results = _stored(folder)
    # The author's files were gathered, and any consent given, for the current study.
    if results is None or results.study.report.model_dump() != current.study.report.model_dump():
        raise InputError(
            f"{folder} does not hold the study that its {RECORD} describes, so no format can be "
            "added to it. Give another --out."
        )
    source, reports = _made(results, record, folder, formats, sources, progress)
    for name in formats:
        report = f"report.{name}"
        note = Hashes(files={report: sha256(reports[report])}).encode()
        write_durably(folder / report, reports[report], folder.parent)
        write_durably(folder / records.addition(name), note, folder.parent)
    return _notes(source)


def _made(
    results: Results,
    record: Record,
    like: Path,
    formats: tuple[str, ...],
    sources: Mapping[str, bytes] | None,
    progress: Progress,
) -> tuple[drafts.Draft, dict[str, bytes]]:
    """The project and its reports, keeping the names and files of the version in `like`."""
    quarto, hashes = find_quarto(progress), records.recorded(like)
    numbers = _intact(like, manuscript.NUMBERS, hashes)
    source = drafts.draft(
        View(results),
        quarto,
        _edition(like.parent, record, formats),
        changed=record.revision.blocks() if record.revision else [],
        earlier=drafts.Earlier(manuscript.names_in(numbers) if numbers else {}, hashes),
        sources=sources,
        progress=progress,
    )
    progress(f"Rendering {', '.join(formats)}", 0, 1)
    reports = render(source.files, formats, quarto)
    progress(f"Rendering {', '.join(formats)}", 1, 1)
    return source, reports


def _edition(root: Path, record: Record, formats: tuple[str, ...]) -> Edition:
    def rendered(number: int) -> list[str]:
        return [name for name in FORMATS if (root / f"v{number}/report.{name}").is_file()]

    before = record.number - 1
    earlier = [f"../v{before}/report.{name}" for name in rendered(before)] or [""]
    return Edition(record.number, record.date, {*formats, *rendered(record.number)}, earlier[0])


def _notes(source: drafts.Draft) -> list[str]:
    return [*source.notes, *missing_fonts(source.files[drafts.SOURCE].decode())]


def _intact(folder: Path, name: str, hashes: Mapping[str, str]) -> bytes | None:
    sound = name in hashes and mismatch(folder / name, hashes[name]) is None
    return read_as_written(folder / name, hashes[name]) if sound else None


def _stored(folder: Path) -> Results | None:
    """A version's results, unless one of their files was altered."""
    hashes = records.recorded(folder)
    if _intact(folder, MANIFEST, hashes) is None:
        return None
    manifest, _ = read_manifest(folder)
    names = [STUDY_FILE, *(f"{name}.csv" for name in manifest["tables"])]
    files = {name: content for name in names if (content := _intact(folder, name, hashes))}
    return decode(files, manifest) if len(files) == len(names) else None


def _revision(earlier: Path, since: int, results: Results) -> Revision:
    before = _stored(earlier)
    changed = (
        revision.compare(since, before, results) if before else Revision(since=since, topics=[])
    )
    if damage := records.problems(earlier):
        lines = [line.removeprefix(f"{earlier}{os.sep}") for line in damage]
        said = f"Version {since} is not as it was written: {listing(lines, 3)}."
        changed.topics.insert(0, ("Damage", said + ("" if before else " It cannot be compared.")))
    return changed


def _today() -> str:
    epoch = os.environ.get("SOURCE_DATE_EPOCH", "")
    moment = datetime.fromtimestamp(int(epoch), UTC) if epoch.isdecimal() else datetime.now()
    return moment.date().isoformat()
