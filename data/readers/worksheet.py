"""What an Excel sheet holds beside its values, which fastexcel reads as empty cells."""

import io
import re
from dataclasses import dataclass, field
from xml.etree import ElementTree

from matchlift.data.readers.archives import Archive, damaged

# A row and a column, counted from 0.
type Cell = tuple[int, int]

_WORKBOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"


@dataclass
class Marks:
    """The corners of merged ranges, errors such as `#DIV/0!`, and formulas with no value."""

    merged: list[tuple[Cell, Cell]] = field(default_factory=list)
    errors: dict[Cell, str] = field(default_factory=dict)
    uncomputed: list[Cell] = field(default_factory=list)


def read_marks(archive: Archive, title: str) -> Marks | None:
    """None for a sheet of plain values, and for other formats than .xlsx."""
    try:
        member = _member(archive, title)
        xml = archive.read(member) if member else b""
        if not re.search(rb"""[<:](mergeCell|f)[ >/]|\bt=["']e["']""", xml):
            return None
        marks, values = _scan(xml)
    except ElementTree.ParseError as error:
        raise damaged(archive.name, error) from None
    # XlsxWriter stores 0 for every formula, and asks for them to be computed on loading.
    if set(values.values()) == {"0"} and b'fullCalcOnLoad="1"' in archive.read(_WORKBOOK):
        marks.uncomputed += values
    return marks


def _member(archive: Archive, title: str) -> str | None:
    if not {_WORKBOOK, _LINKS} <= archive.sizes.keys():
        return None
    sheets = ElementTree.fromstring(archive.read(_WORKBOOK)).iterfind(".//{*}sheet")
    sheet = next((each.attrib for each in sheets if each.get("name") == title), {})
    link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
    targets = (
        e.get("Target", "")
        for e in ElementTree.fromstring(archive.read(_LINKS))
        if e.get("Id") == link
    )
    target = next(targets, "")
    member = target[1:] if target.startswith("/") else f"xl/{target}"
    return member if member in archive.sizes else None


def _scan(xml: bytes) -> tuple[Marks, dict[Cell, str]]:
    """The marks, and the stored values of the other formulas."""
    marks, values = Marks(), {}
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        tag = element.tag.rpartition("}")[2]
        if tag == "mergeCell":
            first, _, last = element.attrib["ref"].partition(":")
            marks.merged.append((_cell(first), _cell(last or first)))
        elif tag == "c" and (place := element.get("r")):
            value, kind = element.findtext("{*}v"), element.get("t")
            if kind == "e" and value:
                marks.errors[_cell(place)] = value
            elif element.find("{*}f") is not None:
                if value or (value == "" and kind == "str"):
                    values[_cell(place)] = value
                else:
                    marks.uncomputed.append(_cell(place))
        elif tag == "row":
            element.clear()
    return marks, values


def _cell(place: str) -> Cell:
    letters = place.rstrip("0123456789")
    column = sum((ord(letter) - 64) * 26**i for i, letter in enumerate(reversed(letters)))
    return int(place[len(letters) :]) - 1, column - 1
