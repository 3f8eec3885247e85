"""Tables, figures and text for a LaTeX manuscript. They need only booktabs and graphicx."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from matchlift.reports.document import (
    Behind,
    Cell,
    Cite,
    Code,
    Figure,
    Inline,
    See,
    Strong,
    Table,
    Text,
    pieces,
)
from matchlift.reports.names import printable
from matchlift.reports.tables import layout
from matchlift.reports.tables.layout import Layout

# The inches of a column and of a page in a two-column paper.
COLUMN, PAGE = 3.3, 6.5
# A float cannot break over pages, so a longer table is several.
LINES_IN_A_FLOAT = 38

_MATH = {"−": "-", "×": r"\times", "±": r"\pm", "≥": r"\geq", "≤": r"\leq", "·": r"\cdot"}
_MATH |= {"→": r"\rightarrow", "†": r"^\dagger", "<": "<", ">": ">", "|": "|", "≈": r"\approx"}
_MATH |= {"α": r"\alpha", "β": r"\beta", "θ": r"\theta", "μ": r"\mu", "ρ": r"\rho", "σ": r"\sigma"}
_MATH |= {"τ": r"\tau", "‡": r"^\ddagger", "√": r"\surd", "′": "'", "∞": r"\infty"}
_SIGNS = (
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"\\ensuremath{{{math}}}" for sign, math in _MATH.items()}
    # After a row's end, a bracket or a star would be read as its argument.
    | {sign: f"{{{sign}}}" for sign in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"`": r"\textasciigrave{}", '"': r"\texttt{\char34}", "“": "``", "”": "''", "–": "--"}
)
_TRANSLATION = str.maketrans(_SIGNS)
# The paper's own font and width are not known here, so what still sticks out is scaled to fit.
_SHRINK = (
    r"\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi"
)


@lru_cache(maxsize=10_000)
def escape(text: str) -> str:
    """LaTeX that prints exactly this text."""
    apart = re.split(r"(?<=-)(?=-)|(?<=')(?=')", printable(text))
    return "{}".join(part.translate(_TRANSLATION) for part in apart)


def _breakable(text: str) -> str:
    """The same where a long name may break, so that it stays inside a narrow column."""

    def word(whole: str) -> str:
        bits = re.findall(r"[^/_=]{1,14}[/_=]?|[/_=]", whole) if len(whole) > 20 else [whole]
        return r"\allowbreak{}".join(map(escape, bits))

    return " ".join(map(word, printable(text).split(" ")))


def inline(text: Text, prefix: str = "") -> str:
    """Pieces of text, joined."""
    return "".join(_piece(piece, prefix) for piece in pieces(text))


def _piece(piece: Inline, prefix: str) -> str:
    match piece:
        case Strong(text):
            return f"\\textbf{{{escape(text)}}}"
        case Code(text):
            return f"\\texttt{{{escape(text)}}}"
        case Cite(key):
            return f"\\cite{{{key}}}"
        case See(kind, name):
            return f"\\ref{{{_label(kind, prefix, name)}}}"
        case Behind():
            return ""
        case _:
            return _breakable(piece)


def _label(kind: str, prefix: str, name: str) -> str:
    return f"{kind}:{prefix}-{name}" if prefix else f"{kind}:{name}"


def figure(source: Figure, files: Sequence[str], inches: float, prefix: str = "") -> str:
    """A float for each of the figure's files, the first with the caption and label `fig:<name>`."""
    folder, star = f"\\{prefix or 'ml'}Folder", "*" if inches > COLUMN + 0.2 else ""
    label = _label("fig", prefix, source.name)
    width = rf"\ifdim\linewidth<{inches:g}in\linewidth\else {inches:g}in\fi"
    size = rf"width={width},height=0.82\textheight,keepaspectratio"
    lines = [
        f"% {_where(star, inches, len(files))}",
        f"% Define {folder} as the path of this version's folder.",
        rf"\providecommand{{{folder}}}{{.}}",
    ]
    for index, name in enumerate(files):
        caption = rf"\caption{{{_breakable(source.caption)}}}\label{{{label}}}"
        lines += [
            rf"\begin{{figure{star}}}[{'tp' if star else 'htbp'}]",
            r"\centering",
            rf"\includegraphics[{size}]{{{folder}/figures/{name}.pdf}}\par",
            rf"Figure~\ref{{{label}}}, continued." if index else caption,
            rf"\end{{figure{star}}}",
        ]
    return "\n".join(lines) + "\n"


def _where(star: str, inches: float, floats: int) -> str:
    said = f"{'Uses the width of the page' if star else 'Fits one column'} ({inches:g} in)"
    return said + (f", and breaks into {floats} floats." if floats > 1 else ".")


def table(source: Table, inches: float, prefix: str = "") -> str:
    """The table with its caption, labelled `tbl:<name>`, for a paper whose figures are this wide.

    It goes in a column if it can, else across the page, and else in several floats.
    """
    narrow = inches <= COLUMN + 0.2
    column, page = (inches, PAGE) if narrow else (COLUMN, inches)
    fitted = layout.fitting(source, column)
    # Only a paper known to have narrow columns is worth squeezing a table for.
    if fitted and (narrow or not (fitted.stacked or any(map(fitted.wraps, range(source.labels))))):
        parts, star = [fitted], ""
    else:
        parts, star = layout.divided(source, page), "*"
    floats = [(part, body) for part in parts for body in _pages(part)]
    label = _label("tbl", prefix, source.name)
    lines = [f"% {_where(star, page if star else column, len(floats))}"]
    for index, (part, body) in enumerate(floats):
        caption = rf"\caption{{{_breakable(source.caption)}}}\label{{{label}}}"
        lines += [
            rf"\begin{{table{star}}}[{'tp' if star else 'htbp'}]",
            rf"\centering Table~\ref{{{label}}}, continued.\par" if index else caption,
            rf"\smallskip\centering\small\setlength{{\tabcolsep}}{{{layout.GAP / 2:g}pt}}",
            rf"\sbox0{{\begin{{tabular}}{{@{{}}{_columns(part)}@{{}}}}",
            *(r"\toprule", *_header(part), r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}",
            _SHRINK,
            r"\usebox0",
            rf"\end{{table{star}}}",
        ]
        # LaTeX holds only so many floats at once.
        if index % 8 == 7:
            lines.append(r"\clearpage")
    return "\n".join(lines) + "\n"


def _columns(part: Layout) -> str:
    return "l" * part.table.labels + "r" * (len(part.widths) - part.table.labels)


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _box(lines: Sequence[str], side: str, at: str) -> str:
    """Lines of one cell, level with its neighbours at the top or the bottom."""
    if len(lines) == 1:
        return lines[0]
    return rf"\begin{{tabular}}[{at}]{{@{{}}{side}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"


def _wrapped(text: str, width: float) -> list[str]:
    return [escape(line) for line in layout.lines(text, width)]


def _header(part: Layout) -> Iterator[str]:
    if part.table.over:
        heads, rules = [], []
        for head, columns in part.spans:
            width = sum(part.widths[at] + layout.GAP for at in columns) - layout.GAP
            heads.append(
                rf"\multicolumn{{{len(columns)}}}{{c}}{{{_box(_wrapped(head, width), 'c', 'b')}}}"
            )
            rules += [rf"\cmidrule(l){{{columns[0] + 1}-{columns[-1] + 1}}}"] if head else []
        yield _row(heads) + "".join(rules)
    cells = zip(part.table.header, part.widths, _columns(part), strict=True)
    yield _row([_box(_wrapped(head, width), side, "b") for head, width, side in cells])


def _pages(part: Layout) -> list[list[str]]:
    """The rows, in as few floats as hold them and about as many in each."""
    intervals = list(map(part.interval_width, range(len(part.widths))))
    rows = [
        [_cell(*each, part.stacked) for each in zip(row, part.widths, intervals, strict=True)]
        for row in part.table.rows
    ]
    heights = [max(map(len, row)) for row in rows]
    count = -(-sum(heights) // LINES_IN_A_FLOAT) or 1
    pages: list[list[str]] = [[] for _ in range(count)]
    used, above = 0, list[str]()
    for row, height in zip(rows, heights, strict=True):
        page = pages[used * count // sum(heights)]
        used += height
        if page and part.table.labels > 1:
            # A label that holds for several rows is printed once.
            if row[0] == above:
                row[0] = [""]
            elif page[-1].startswith(" &"):
                page.append(r"\addlinespace")
        above = row[0] if row[0] != [""] else above
        page.append(_row([_box(*cell, "t") for cell in zip(row, _columns(part), strict=True)]))
    pages = [page for page in pages if page] or [[]]
    if part.table.total and len(pages[-1]) > 1:
        pages[-1].insert(-1, r"\midrule")
    return pages


def _cell(cell: str | Cell, width: float, room: float, stacked: bool) -> list[str]:
    """Its lines. Beside the estimates, every interval takes the same `room`, so they line up."""
    if isinstance(cell, str):
        return _wrapped(cell, width)
    estimate = escape(cell.estimate)
    estimate = rf"{{\bfseries\boldmath {estimate}}}" if cell.best else estimate
    if not cell.interval:
        return [estimate]
    interval = rf"{{\footnotesize {escape(cell.interval)}}}"
    return [estimate, interval] if stacked else [rf"{estimate} \makebox[{room:.0f}pt][l]{interval}"]
