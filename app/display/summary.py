"""The overview of the results, set for a terminal or a notebook."""

import shutil
import textwrap
from collections.abc import Iterable, Iterator
from html import escape
from itertools import islice

from matchlift.data.findings import Finding
from matchlift.data.results import Results
from matchlift.data.results.review import CheckRow, coverage
from matchlift.display import overview
from matchlift.display.terminal import safe, say, table_lines

_STYLES = {"error": "bold red", "warning": "yellow", "note": "dim"}

type Line = tuple[str, str]  # text and style


def show(results: Results) -> None:
    """Print the effects and the findings."""
    for text, style in _lines(results):
        say(text, style=style)


def show_findings(findings: Iterable[Finding]) -> None:
    """Print the gravest findings."""
    for text, style in _finding_lines(findings):
        say(text, style=style)


def as_text(results: Results) -> str:
    """What `show` prints."""
    return "\n".join(safe(text) for text, _ in _lines(results))


def _lines(results: Results) -> Iterator[Line]:
    if not results.manifest["diagnostics"]["passed"]:
        yield overview.UNTRUSTED, _STYLES["error"]
    yield _wrapped(overview.headline(results)) + "\n", ""
    for table in (_fitting(results), *overview.answers(results)):
        yield from _table_lines(table)
    if said := overview.robustness(results):
        yield _wrapped(said) + "\n", ""
    yield from _finding_lines(results.rows_of(Finding))
    yield _wrapped(coverage(results.rows_of(CheckRow))), "dim"


def _table_lines(table: overview.Excerpt) -> Iterator[Line]:
    header, *rows = _aligned(table)
    yield _wrapped(table.caption), ""
    yield header, "bold"
    remaining = iter(rows)
    for heading, section in table.sections.items():
        if heading:
            yield heading, "bold cyan"
        yield "\n".join(islice(remaining, len(section))), ""
    if table.rest:
        yield table.rest, "dim"
    yield "", ""


def _aligned(table: overview.Excerpt) -> list[str]:
    lines = table_lines(table.header, table.rows, right=table.header[table.first_number :])
    return [f"  {line}" for line in lines]


def _fitting(results: Results) -> overview.Excerpt:
    """The excerpt with as many terms as fit across the screen."""
    for most_terms in range(overview.MOST_TERMS, 0, -1):
        table = overview.excerpt(results, most_terms)
        if max(map(len, _aligned(table))) <= _screen_width():
            break
    return table


def _screen_width() -> int:
    return max(shutil.get_terminal_size((120, 24)).columns, 40)


def _finding_lines(findings: Iterable[Finding]) -> Iterator[Line]:
    shown, rest = overview.chosen_findings(findings)
    for message in shown:
        text = f"{overview.finding_title(message)}: {message.text}"
        yield _wrapped(text, indent="    "), _STYLES[message.first.severity]
    if rest or not shown:
        yield _wrapped(rest or "No findings."), ""


def _wrapped(text: str, indent: str = "") -> str:
    width = min(_screen_width(), 100)
    return textwrap.fill(
        text, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def as_html(results: Results) -> str:
    """The same for a notebook. The classes keep MathJax from reading users' dollar signs."""
    tables = (overview.excerpt(results), *overview.answers(results))
    shown, rest = overview.chosen_findings(results.rows_of(Finding))

    findings = "".join(
        f"<li><b>{escape(overview.finding_title(found))}</b>: {escape(found.text)}</li>"
        for found in shown
    )
    alarm = (
        f'<p style="background:#b00020;color:white;padding:0.6em"><b>{overview.UNTRUSTED}</b></p>'
    )
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"{'' if results.manifest['diagnostics']['passed'] else alarm}"
        f"<p>{escape(overview.headline(results))}</p>{''.join(map(_html_table, tables))}"
        f"<p>{escape(overview.robustness(results))}</p><ul>{findings}</ul>"
        f"<p>{escape(rest if shown else 'No findings.')}</p>"
        f"<p>{escape(coverage(results.rows_of(CheckRow)))}</p></div>"
    )


def _html_table(table: overview.Excerpt) -> str:
    def row(cells: list[str], tag: str) -> str:
        sides = ["left"] * table.first_number + ["right"] * len(cells)
        parts = (
            f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=False)
        )
        return f"<tr>{''.join(parts)}</tr>"

    def section(heading: str, rows: list[list[str]]) -> str:
        span = f'colspan="{len(table.header)}" style="text-align:left"'
        title = f"<tr><th {span}>{escape(heading)}</th></tr>" if heading else ""
        return f"<tbody>{title}{''.join(row(cells, 'td') for cells in rows)}</tbody>"

    return (
        f"<p><b>{escape(table.caption)}</b></p>"
        f"<table><thead>{row(table.header, 'th')}</thead>"
        f"{''.join(section(*each) for each in table.sections.items())}</table>"
        f"<p>{escape(table.rest)}</p>"
    )
