"""What a sheet of an .xlsx file holds that calamine reads as empty cells, and its size."""

import re
from dataclasses import dataclass, field
from xml.etree import ElementTree

from matchlift.data import limits
from matchlift.data.errors import InputError
from matchlift.data.readers.archives import Archive, damaged

# A row and a column, counted from 0.
type Cell = tuple[int, int]

_WORKBOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_FILLED = rb'<(?:\w+:)?c [^<>]*?\br="%s"[^<>]*(?<!/)>'
# A cell that is an error or has a formula, with its stored value.
_MARKED = re.compile(
    rb'(?=<[^<>]*?(?P<error> t="e")|<)'
    + _FILLED % rb"(?P<column>[A-Z]{1,3})(?P<row>\d{1,9})"
    + rb"\s*(?:<(?:\w+:)?f\b[^<>]*?(?:/>|>[^<]*<[^>]*>)|(?(error)|(?!)))"
    + rb"\s*(?:<(?:\w+:)?v>(?P<value>[^<]*))?"
)


@dataclass(frozen=True)
class Marks:
    """Errors such as `#DIV/0!`, and formulas with no value."""

    errors: dict[Cell, str] = field(default_factory=dict)
    uncomputed: dict[Cell, None] = field(default_factory=dict)


def read_marks(archive: Archive, title: str) -> Marks:
    """The marks of a sheet. One that is too large to load is refused."""
    xml = _sheet_xml(archive, title)
    _check_extent(xml, archive.name)
    marks, computed = Marks(), {}
    has_marks = re.search(rb'[<:]f[ >/]| t="e"', xml)
    for match in _MARKED.finditer(xml) if has_marks else ():
        cell, value = (int(match["row"]) - 1, _number(match["column"]) - 1), match["value"]
        if match["error"] and value:
            marks.errors[cell] = value.decode()
        elif value or b' t="str"' in match[0]:
            computed[cell] = value
        else:
            marks.uncomputed[cell] = None
    # XlsxWriter stores 0 for every formula, and asks for them to be computed on loading.
    if set(computed.values()) == {b"0"} and b'fullCalcOnLoad="1"' in archive.read(_WORKBOOK):
        marks.uncomputed.update(dict.fromkeys(computed))
    return marks


def _check_extent(xml: bytes, name: str) -> None:
    """A sheet is loaded as one block, so a stray value far from the table would fill the memory."""
    if not re.search(rb' r="[A-Z](?:[A-Z]|\d{7})', xml):
        return
    width = max(map(_number, set(re.findall(_FILLED % rb"([A-Z]{1,3})\d+", xml))), default=0)
    height = max(map(int, re.findall(_FILLED % rb"[A-Z]+(\d{1,9})", xml)), default=0)
    if height * width > limits.SHEET_CELLS:
        raise InputError(
            f"{name} has a sheet with values as far as column {width:,} and row "
            f"{height:,}, more than the limit of {limits.SHEET_CELLS:,} cells. Delete stray "
            "values, or save the trials as CSV."
        )


def _sheet_xml(archive: Archive, title: str) -> bytes:
    """Empty for other formats than .xlsx."""
    if not {_WORKBOOK, _LINKS} <= archive.sizes.keys():
        return b""
    try:
        book, links = (ElementTree.fromstring(archive.read(name)) for name in (_WORKBOOK, _LINKS))
    except ElementTree.ParseError as error:
        raise damaged(archive.name, error) from None
    [sheet] = [entry for entry in book.iterfind(".//{*}sheet") if entry.get("name") == title]
    [link] = [value for key, value in sheet.items() if key.endswith("}id")]
    [target] = [entry.attrib["Target"] for entry in links if entry.get("Id") == link]
    return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")


def _number(letters: bytes) -> int:
    """A column's number from its letters: 1 for A, 27 for AA."""
    return int(sum((code - 64) * 26**i for i, code in enumerate(reversed(letters))))
