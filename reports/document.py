"""What a report is made of. A `str` is always plain text, whatever it holds and in every format."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from matchlift.data.findings import Finding

# The terminal writes documents too, and should not wait for Altair.
if TYPE_CHECKING:
    import altair as alt

type Chart = (
    alt.Chart
    | alt.LayerChart
    | alt.FacetChart
    | alt.HConcatChart
    | alt.VConcatChart
    | alt.ConcatChart
)

# After the label of an estimate that a warning weakens.
DAGGER = " †"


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


@dataclass(frozen=True)
class Behind:
    """The trials behind an estimate or a finding, by their names in the data. Empty means any.

    As a piece of text it is a link to them, which only the web page shows.
    """

    group: str = ""
    outcome: str = ""
    model: str = ""
    term: str = ""
    cell: str = ""

    @classmethod
    def common(cls, places: Iterable[Sequence[str]]) -> "Behind":
        """The names that several places share, each of which has a name for every field."""
        fields = zip(*places, strict=True)
        return cls(*(names[0] if len(set(names)) == 1 else "" for names in fields))


type Inline = str | Strong | Code | Cite | See | Behind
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
class Listing:
    """A prompt or other text whose line breaks matter. Its `Strong` pieces are highlighted."""

    text: Text
    title: str = ""


@dataclass(frozen=True)
class Cell:
    """An estimate in a table. Its interval goes beside it or under it, as there is room.

    On the web page it is a link to the trials `behind` it.
    """

    estimate: str
    interval: str = ""
    best: bool = False
    behind: Behind | None = None

    def __str__(self) -> str:
        return f"{self.estimate} {self.interval}".strip()


@dataclass(frozen=True)
class Table:
    """Formatted cells. The first `labels` columns are set left and the rest right.

    The report prints `most` rows and says so; the exported `tables/<name>.*` hold them all.
    With `most` at zero the table is only exported, and with no name it is only printed.
    `over` has a second heading for each column, and neighbours that share one are spanned by it.
    With `total`, the last row sums up the others, and is set off from them.
    """

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    labels: int = 1
    most: int = 45
    over: Sequence[str] = ()
    total: bool = False

    @property
    def full_header(self) -> list[str]:
        """Each column's heading with the one over it, for formats that have one line of them."""
        pairs = zip(self.over or [""] * len(self.header), self.header, strict=True)
        return [": ".join(filter(None, pair)) for pair in pairs]


@dataclass(frozen=True)
class Figure:
    """A chart without a theme, exported as `figures/<name>.*` and offered under that name.

    `chart` always has the whole content. If it is too large for a page, `parts` are printed in its
    place. A figure that is not `printed` is only exported.
    """

    name: str
    caption: str
    chart: Chart
    parts: Sequence[Chart] = ()
    printed: bool = True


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


@dataclass(frozen=True)
class PageBreak:
    """A new page in the PDF and in Word."""


@dataclass(frozen=True)
class Tab:
    """One of some `Tabs`."""

    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Tabs:
    """Alternatives, such as outcomes: tabs on a screen, and headings of this depth in print."""

    tabs: Sequence[Tab]
    depth: Literal[1, 2] = 1


type Block = (
    Paragraph
    | Heading
    | Bullets
    | Quote
    | Listing
    | Table
    | Figure
    | Notice
    | Findings
    | Markdown
    | PageBreak
    | Tabs
)


@dataclass(frozen=True)
class Section:
    """A part of the report.

    The summary has no number and the first page to itself. The appendix follows the references,
    has letters, and is folded on a screen.
    """

    name: str
    title: str
    blocks: Sequence[Block] = field(default_factory=tuple)
    part: Literal["summary", "body", "appendix"] = "body"


def walk(blocks: Sequence[Block]) -> Iterator[Block]:
    """Every block in order, with those inside tabs."""
    for block in blocks:
        yield block
        if isinstance(block, Tabs):
            yield from walk([each for tab in block.tabs for each in tab.blocks])


def rewritten(blocks: Sequence[Block], rewrite: Callable[[Block], Sequence[Block]]) -> list[Block]:
    """With each block replaced by any number of others. Tabs left empty are dropped."""
    found: list[Block] = []
    for block in blocks:
        if isinstance(block, Tabs):
            tabs = [Tab(tab.title, rewritten(tab.blocks, rewrite)) for tab in block.tabs]
            if tabs := [tab for tab in tabs if tab.blocks]:
                found.append(replace(block, tabs=tabs))
        else:
            found += rewrite(block)
    return found


def pieces(text: Text) -> Sequence[Inline]:
    """Text as a sequence, however it was given."""
    return [text] if isinstance(text, str | Strong | Code | Cite | See | Behind) else text


def plain(text: Text) -> str:
    """Text without its formatting."""
    return "".join(
        piece if isinstance(piece, str) else getattr(piece, "text", "") for piece in pieces(text)
    )
