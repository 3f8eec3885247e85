"""The files that a study names for its report: pictures, charts, text, references and themes.

Nothing else reads them from the disk. A results folder keeps copies in one archive, so that its
next version has them wherever the study has gone.
"""

import io
import os
import posixpath
import re
import zipfile
from collections.abc import Callable, Mapping
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

from matchlift.data import consent
from matchlift.data.errors import InputError, quoted
from matchlift.data.files import sha256
from matchlift.data.results.manifest import REPORT_FILES
from matchlift.data.study.report import ReportSpec
from matchlift.data.text import decode, read_bytes

PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".json")
STYLE_SHEETS = (".scss", ".css")
MOST_BYTES = 100 * 2**20
MOST_INCLUDED = 200

# A file's content by the path that the study gives, or None where there is none to be had.
type Reader = Callable[[str], bytes | None]

_PICTURE = re.compile(
    r"""(?:!\[(?:(?:[^\[\]]|\[[^\[\]]*\])*|.*?)\]\(|^ {0,3}\[(?!\^)[^\[\]]+\]:)\s*<?"""
    r"""([^<>"\n]+?(?:\.\w+)?)>?(?:\s+["'][^\n]*?["'])?[ ]*(?:\)(?![\w.]*\.\w+\))|$)""",
    re.MULTILINE,
)
_INCLUDE = re.compile(r"""^\{\{< *include +"?([^"\n]+?\.q?md)"? *>\}\} *$""", re.MULTILINE)
_IMPORT = re.compile(r"""^[ \t]*@import +["']([^"':\n]+)["'] *;""", re.MULTILINE)
# Sass is a language, and can spell `url(` in pieces. So a sheet is plain only if each bracket and
# each `@` in it is known to be harmless.
_HARMLESS = re.compile(
    r"(?<![\w-])(?:rgba?|hsla?|var|calc|min|max|clamp|lighten|darken|mix|repeat|minmax|not|is|has"
    r"|nth-child|nth-of-type|linear-gradient|@media|and) ?\(|@media\b"
)
_PROGRAM = re.compile(r"[(@<\\]|font.path")


def texts(spec: ReportSpec) -> list[str]:
    """The author's Markdown."""
    return [spec.abstract or "", *(section.text for section in spec.sections)]


def picture_path(address: str) -> str:
    """The file that an image's address names. A bare name is a chart's."""
    path = unquote(address)
    return path if posixpath.splitext(path)[1] else f"{path}.json"


def with_includes(text: str, read: Reader) -> str:
    """Markdown with the text of each file that an `include` shortcode names."""
    return _spliced(text, _INCLUDE, "", lambda _, name: [name], read)


def style_sheet(path: str, read: Reader) -> str:
    """A theme's file with those that it imports, which lie beside it."""

    def candidates(importer: str, name: str) -> list[str]:
        folder, stem = posixpath.split(posixpath.join(posixpath.dirname(importer), name))
        names = [stem] if stem.endswith(STYLE_SHEETS) else [f"{stem}.scss", f"_{stem}.scss"]
        return [posixpath.join(folder, name) for name in names]

    return _spliced(text_of(read(path) or b"", path), _IMPORT, path, candidates, read)


def _spliced(
    text: str,
    pattern: re.Pattern[str],
    path: str,
    candidates: Callable[[str, str], list[str]],
    read: Reader,
) -> str:
    included: list[str] = []

    def splice(text: str, importer: str) -> str:
        def content(match: re.Match[str]) -> str:
            for name in candidates(importer, match[1]):
                if (stored := read(name)) is not None:
                    included.append(name)
                    if len(included) > MOST_INCLUDED:
                        raise InputError(f"{quoted(name)} includes itself. Remove that line.")
                    return splice(text_of(stored, name), name)
            return match[0]

        return pattern.sub(content, text)

    return splice(text, path)


def text_of(content: bytes, name: str) -> str:
    """A text file's content, whatever its encoding and line ends."""
    try:
        return decode(content, name).utf8.decode().replace("\r\n", "\n")
    except InputError:  # Its remedy is for a table.
        raise InputError(f"{quoted(name)} is not a text file. Save it as UTF-8.") from None


def pictures(spec: ReportSpec, read: Reader) -> list[str]:
    """The paths of the pictures and charts that the author's text shows."""
    addresses = (_PICTURE.findall(with_includes(text, read)) for text in texts(spec))
    paths = map(picture_path, chain.from_iterable(addresses))
    return [path for path in paths if path.lower().endswith(PICTURES)]


def _collected(spec: ReportSpec, read: Reader) -> dict[str, bytes]:
    files: dict[str, bytes] = {}

    def keep(path: str) -> bytes | None:
        if path not in files and "://" not in path and (content := read(path)) is not None:
            files[path] = content
            if sum(map(len, files.values())) > MOST_BYTES:
                raise InputError(
                    f"With {quoted(path)}, the files that [report] names pass "
                    f"{MOST_BYTES // 2**20} MB. Use smaller pictures."
                )
        return files.get(path)

    for path in (*pictures(spec, keep), *spec.bibliography):
        keep(path)
    for path in spec.theme:
        if path.endswith(STYLE_SHEETS):
            style_sheet(path, keep)
    return files


def _located(folder: Path, path: str) -> Path | None:
    """The file, if there is one. Unlike `Path`, `os.path` takes any text, however long."""
    file = folder.absolute() / os.path.expanduser(path)  # noqa: PTH111
    return file if os.path.isfile(file) else None  # noqa: PTH113


def named_by_caller(spec: ReportSpec) -> dict[str, bytes]:
    """The files that a program's own arguments name, from its working folder."""

    def read(path: str) -> bytes | None:
        file = _located(Path(), path)
        return read_bytes(file, MOST_BYTES) if file else None

    return _collected(spec, read)


def gather(
    spec: ReportSpec,
    folder: Path,
    permit: Callable[[list[consent.Reach]], bool],
    given: Mapping[str, bytes] | None = None,
) -> dict[str, bytes]:
    """The files of the study in `folder`, by their paths. Those `given` are taken as they are.

    `permit` is asked before a file outside the folder is read, and before a theme that is a
    program is kept. What it refuses is left out.
    """
    given, archive = given or {}, folder / REPORT_FILES

    def copy_of(path: str) -> bytes | None:
        stored = archive.is_file() and not archive.is_symlink()
        return unpacked(archive.read_bytes()).get(path) if stored else None

    def read(path: str) -> bytes | None:
        if path in given:
            return given[path]
        file = _located(folder, path)
        if not file:
            return copy_of(path)
        outside = list(consent.outside_files(folder, [file]))
        if outside and (copy := copy_of(path)):
            return copy
        return read_bytes(file, MOST_BYTES) if permit(outside) else None

    files = _collected(spec, read)
    for path in sorted(files.keys() & set(spec.theme) - given.keys()):
        sheet = style_sheet(path, files.get)
        action = f"compile the theme {path}, whose Sass could read any file or web address"
        is_program = _PROGRAM.search(_HARMLESS.sub("", sheet))
        if is_program and not permit([consent.Reach(action, sha256(sheet.encode()))]):
            del files[path]
    return files


def packed(files: Mapping[str, bytes]) -> bytes:
    """An archive that depends only on the files. Each entry's comment is the path in the study."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for number, path in enumerate(sorted(files), 1):
            entry = zipfile.ZipInfo(f"{number}-{posixpath.basename(path)}")
            entry.comment, entry.create_system = path.encode(), 3
            archive.writestr(entry, files[path])
    return content.getvalue()


def unpacked(content: bytes) -> dict[str, bytes]:
    """What `packed` was given. It compresses nothing, so nothing here can swell."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return {
                entry.comment.decode(): archive.read(entry)
                for entry in archive.infolist()
                if entry.compress_type == zipfile.ZIP_STORED
            }
    except (zipfile.BadZipFile, EOFError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{REPORT_FILES} is damaged ({error}). Restore it, or report from the study itself."
        ) from None
