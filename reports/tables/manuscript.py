"""What a paper takes from a report: tables, named numbers and the methods paragraph."""

import json
from collections.abc import Iterator, Sequence

import polars as pl

from matchlift.data import upgrade
from matchlift.data.results.export import to_csv
from matchlift.data.study.report import ReportSpec
from matchlift.reports.document import Table
from matchlift.reports.render import markup
from matchlift.reports.sections import methods
from matchlift.reports.tables import latex
from matchlift.reports.tables.headlines import Headline
from matchlift.reports.view import View

NUMBERS = "numbers.csv"
_COLUMNS = dict.fromkeys(("variable", "macro", "text", "about", "name"), pl.String())


def table_files(table: Table, spec: ReportSpec) -> Iterator[tuple[str, bytes]]:
    """The whole table in each format."""
    stem = f"tables/{table.name}"
    grid = markup.pipe_table(table)
    yield f"{stem}.tex", latex.table(table, spec.figure_width, spec.prefix or "").encode()
    yield f"{stem}.md", f"{grid}\n\n: {markup.escape(table.caption)}\n".encode()
    header: list[str] = []
    for head in table.full_header:
        while not head or head in header:
            head += " "
        header.append(head)
    # A spreadsheet takes only a hyphen for a minus sign.
    rows = [
        [*row[: table.labels], *(str(cell).replace("−", "-") for cell in row[table.labels :])]
        for row in table.rows
    ]
    frame = pl.DataFrame(rows, schema=dict.fromkeys(header, pl.String()), orient="row")
    yield f"{stem}.csv", to_csv(frame)


def number_files(numbers: Sequence[Headline]) -> dict[str, bytes]:
    """The numbers for LaTeX, for Quarto, and as a list in which to look their names up."""
    macros = (f"\\newcommand{{\\{each.macro}}}{{{latex.escape(each.text)}}}\n" for each in numbers)
    # Quarto reads a value as Markdown, in which ">0.99" would be a quotation of 0.99.
    values = (json.dumps(each.text.replace(">", "&gt;"), ensure_ascii=False) for each in numbers)
    variables = (f"{each.variable}: {value}\n" for each, value in zip(numbers, values, strict=True))
    rows = [(each.variable, each.macro, each.text, each.about, each.name) for each in numbers]
    return {
        "numbers.tex": "".join(macros).encode(),
        "_variables.yml": "".join(variables).encode(),
        NUMBERS: to_csv(pl.DataFrame(rows, schema=_COLUMNS, orient="row")),
    }


def names_in(content: bytes) -> dict[str, str]:
    """From a version's list of numbers, the name of each by what it stands for."""
    frame = upgrade.numbers(pl.read_csv(content, infer_schema=False))
    name = pl.col("name")
    return dict(frame.filter(name.str.contains("^[a-z0-9-]+$")).select("about", name).iter_rows())


def methods_files(view: View) -> dict[str, bytes]:
    """The methods, citing references.bib."""
    texts = [methods.paragraph(view)]
    prefix = view.study.report.prefix or ""
    markdown = list(map(markup.inline, texts))
    if equations := methods.equations(view):
        markdown += (f"{each.title}:\n\n```\n{each.text}\n```" for each in equations)
    return {
        "methods.md": ("\n\n".join(markdown) + "\n").encode(),
        "methods.tex": ("\n\n".join(latex.inline(text, prefix) for text in texts) + "\n").encode(),
    }
