"""Tables and text for a LaTeX manuscript. They need only the booktabs package."""

import re
from itertools import batched

from matchlift.reports.document import Cite, Code, Inline, See, Strong, Table, Text, pieces
from matchlift.reports.names import printable

# A float cannot break over pages, so a longer table is several.
ROWS_IN_A_FLOAT = 42

_MATH = {"−": "-", "×": r"\times", "±": r"\pm", "≥": r"\geq", "≤": r"\leq", "·": r"\cdot"}
_MATH |= {"→": r"\rightarrow", "α": r"\alpha", "†": r"^\dagger", "<": "<", ">": ">", "|": "|"}
_SIGNS = (
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"\\ensuremath{{{math}}}" for sign, math in _MATH.items()}
    # After a row's end, a bracket or a star would be read as its argument.
    | {sign: f"{{{sign}}}" for sign in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"`": r"\textasciigrave{}", '"': r"\texttt{\char34}", "“": "``", "”": "''", "–": "--"}
)


def escape(text: str) -> str:
    """LaTeX that prints exactly this text."""
    apart = re.split(r"(?<=-)(?=-)|(?<=')(?=')", printable(text))
    return "{}".join("".join(_SIGNS.get(sign, sign) for sign in part) for part in apart)


def inline(text: Text) -> str:
    """Pieces of text, joined."""
    return "".join(map(_piece, pieces(text)))


def _piece(piece: Inline) -> str:
    match piece:
        case Strong(text):
            return f"\\textbf{{{escape(text)}}}"
        case Code(text):
            return f"\\texttt{{{escape(text)}}}"
        case Cite(key):
            return f"\\cite{{{key}}}"
        case See(kind, name):
            return f"\\ref{{{kind}:{name}}}"
        case _:
            return escape(piece)


def table(source: Table) -> str:
    """The table with its caption, labelled `tbl:<name>`."""
    columns = "l" * source.labels + "r" * (len(source.header) - source.labels)
    lines = []
    for index, rows in enumerate(list(batched(source.rows, ROWS_IN_A_FLOAT)) or [()]):
        caption = f"\\caption{{{escape(source.caption)}}}\\label{{tbl:{source.name}}}"
        header, *body = (" & ".join(map(escape, row)) + r" \\" for row in (source.header, *rows))
        lines += [
            r"\begin{table}[htbp]",
            f"Table~\\ref{{tbl:{source.name}}}, continued.\\par\\smallskip" if index else caption,
            r"\centering\small",
            f"\\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        # LaTeX holds only so many floats at once.
        lines += [r"\clearpage"] * (index % 8 == 7)
    return "\n".join(lines) + "\n"
