"""What a report is made of. A `str` is always plain text, whatever it holds and in every format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import altair as alt

from matchlift.data.findings import Finding

type Chart = (
    alt.Chart
    | alt.LayerChart
    | alt.FacetChart
    | alt.HConcatChart
    | alt.VConcatChart
    | alt.ConcatChart
)


@dataclass(frozen=True)
class Strong:
    """Bold text."""

    text: str


@dataclass(frozen=True)
class Code:
    """A flag, file or column, in a fixed-width font."""

    text: str


@dataclass(frozen=True)
class Cite:
    """A citation, by its key in references.bib."""

    key: str


@dataclass(frozen=True)
class See:
    """A cross-reference, printed as "Figure 2", "Table 1" or "Section 3"."""

    kind: Literal["fig", "tbl", "sec"]
    name: str


type Inline = str | Strong | Code | Cite | See
# Pieces are joined with nothing between them.
type Text = Inline | Sequence[Inline]


@dataclass(frozen=True)
class Paragraph:
    """Running text."""

    text: Text


@dataclass(frozen=True)
class Heading:
    """A heading within a section, one or two levels below it."""

    text: str
    depth: Literal[1, 2] = 1


@dataclass(frozen=True)
class Bullets:
    """A list."""

    items: Sequence[Text]


@dataclass(frozen=True)
class Quote:
    """Someone else's words, with where they come from."""

    text: str
    source: str = ""


@dataclass(frozen=True)
class Table:
    """Formatted cells. The first `labels` columns are set left and the rest right.

    The report prints `most` rows and says so; the exported `tables/<name>.*` hold them all.
    With `most` at zero the table is only exported.
    """

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    most: int = 45


@dataclass(frozen=True)
class Figure:
    """A chart without a theme, exported as `figures/<name>.*` and offered under that name."""

    name: str
    caption: str
    chart: Chart


@dataclass(frozen=True)
class Notice:
    """A call-out."""

    severity: Literal["note", "warning", "error"]
    title: str
    items: Sequence[Text]


@dataclass(frozen=True)
class Findings:
    """Findings as call-outs, gravest first. Of each check the first `most` are printed."""

    findings: Sequence[Finding]
    most: int = 3


@dataclass(frozen=True)
class Markdown:
    """The author's own Markdown, of which only the formatting is honoured, after a bold `lead`."""

    source: str
    lead: str = ""


type Block = Paragraph | Heading | Bullets | Quote | Table | Figure | Notice | Findings | Markdown


@dataclass(frozen=True)
class Section:
    """A numbered part of the report."""

    name: str
    title: str
    blocks: Sequence[Block] = field(default_factory=tuple)


def pieces(text: Text) -> Sequence[Inline]:
    """Text as a sequence, however it was given."""
    return [text] if isinstance(text, str | Strong | Code | Cite | See) else text


def plain(text: Text) -> str:
    """Text without its formatting."""
    return "".join(
        piece if isinstance(piece, str) else getattr(piece, "text", "") for piece in pieces(text)
    )
