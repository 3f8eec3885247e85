"""What a terminal or a notebook shows of the results: about one screen, however large the study.

The words and the tables are the presenter's, as in the report. Tables have the names of the CSV
files, so that they can be typed.
"""

import shutil
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from html import escape
from typing import get_args

from matchlift.data.display import Rank
from matchlift.data.errors import listing
from matchlift.data.findings import Finding
from matchlift.data.messages import Message, merged
from matchlift.data.numbers import ascii_signs, counted
from matchlift.data.results import Results
from matchlift.data.results.review import UNSEEN, CheckRow, checks_by_state
from matchlift.display.terminal import safe, say, table_lines
from matchlift.reports import cautions, conclusions, presenter, primary
from matchlift.reports.claims import estimated
from matchlift.reports.document import Table, plain
from matchlift.reports.presenter import answers, tables, withheld
from matchlift.reports.presenter.exhibit import Exhibit
from matchlift.reports.view import View

UNTRUSTED = "Do not use these numbers: a fit failed its checks. The sampler finding says why."
MOST_LINES, MOST_PANELS, MOST_FINDINGS = 18, 4, 3
# The lines that a table takes beside its rows.
CAPTION = 4
HIDDEN = ("check", "export")
_STYLES = {"error": "bold red", "warning": "yellow", "note": "dim"}

type Line = tuple[str, str]  # text and style
type Part = Line | Table


def show(results: Results, *, verbose: bool = False) -> None:
    """Print the answer, what was withheld, and the findings that matter; or else everything."""
    for text, style in _lines(_parts(results, verbose)):
        say(text, style=style)


def show_findings(findings: Iterable[Finding]) -> None:
    """Print these findings in full."""
    for text, style in _lines(map(_finding, _ranked(findings))):
        say(text, style=style)


def as_text(results: Results) -> str:
    """What `show` prints."""
    return "\n".join(safe(text) for text, _ in _lines(_parts(results, False)))


def as_html(results: Results) -> str:
    """The same for a notebook. The classes keep MathJax from reading users' dollar signs."""
    body = "".join(map(_html, _parts(results, False)))
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def errors(results: Results) -> str:
    """The findings that are errors, a line each."""
    ranked = _ranked(each for each in results.rows_of(Finding) if each.severity == "error")
    return "\n".join(_finding(message)[0] for message in ranked[: 3 * MOST_FINDINGS])


def _parts(results: Results, verbose: bool) -> Iterator[Part]:
    view = View(results)
    if not results.manifest["diagnostics"]["passed"]:
        yield UNTRUSTED, _STYLES["error"]
    yield _size(view), ""
    told = answers.chosen(answers.offered(view))
    if told:
        yield "", ""
        yield ascii_signs(" ".join(plain(answer.statement.text) for answer in told)), ""
    shown = [each for each in presenter.exhibits(view) if each.display.rank not in HIDDEN]
    led = any(each.display.rank == "lead" for each in shown)
    asked = [
        each
        for each in shown
        if each.display.rank in ("lead", "first")
        or (each.display.rank == "main" and not (led and each.is_level))
        or (each.display.rank == "body" and each.display.setting)
    ]
    # The first outcome's effects, then what else was asked about it, and then further outcomes.
    room, left_out = MOST_LINES + 2 * CAPTION, []
    ranks, first = get_args(Rank.__value__), ("", primary.outcome(view))
    asked.sort(key=lambda each: (each.outcome not in first, ranks.index(each.display.rank)))
    # One number that has been told needs no table.
    said = {answer.exhibit.name for answer in told if answer.exhibit}
    asked = [
        each
        for each in asked
        if estimated(each.rows)
        and (each.rows[1:] or each.name not in said or each.display.rank == "main")
    ]
    for exhibit in shown if verbose else asked:
        table = _table(exhibit, verbose)
        if verbose or len(table.rows) + CAPTION <= room:
            room -= len(table.rows) + CAPTION
            yield table
        else:
            left_out.append(f"{exhibit.rows[0].TABLE}.csv")
    yield "", ""
    for held in withheld.by_check(shown):
        yield f"withheld {held.check}: {held.what}. {held.reason} {held.remedy}", _STYLES["warning"]
        yield from ((f"    {reading}: {flags}", "") for reading, flags in held.readings)
    notes = [*cautions.accepted(view), *cautions.unmeasured(view), conclusions.of_leading(view)]
    yield from ((note, "") for note in notes if note)
    yield from _findings(view, bool(withheld.by_check(shown)), verbose)
    if verbose:
        yield _coverage(results.rows_of(CheckRow)), "dim"
    elif left_out:
        yield f"More in {', '.join(dict.fromkeys(left_out))}, or with --verbose.", "dim"


def _size(view: View) -> str:
    """How much data there is, and how much of it could not be used."""
    results, manifest = view.results, view.manifest
    noun = "battle" if view.study.pairwise else "trial"
    counts = [counted(manifest["n_kept"], f"simulated {noun}" if manifest["simulated"] else noun)]
    if not view.study.pairwise:
        items = counted(manifest["n_items"], "item")
        counts.append("independent" if view.study.data.independent else items)
    text = ", ".join([*counts, counted(len(view.models) or manifest["n_models"], "model")])
    if dropped := manifest["n_read"] - manifest["n_kept"]:
        text += f"; {counted(dropped, 'row')} of {manifest['n_read']:,} left out"
    if manifest["n_uncollected"]:
        text += f"; {manifest['n_uncollected']:,} not collected"
    # A reply with no reasoning has no tag, which does not make it invalid.
    tags = results.study.trails.tags if results.study.trails else {}
    counts = manifest["n_invalid"].items()
    if invalid := [f"{n:,} for {name}" for name, n in counts if n and name not in tags]:
        text += f"; invalid: {listing(invalid)}"
    if labelled := [name for name, spec in results.study.outcomes.items() if spec.label]:
        text += f"; corrected by labels: {listing(labelled)}"
    return f"{text}."


def _table(exhibit: Exhibit, verbose: bool) -> Table:
    """With as many panels as fit across the screen."""
    typed = replace(exhibit if verbose else exhibit.in_brief(), typed=True)
    for most in range(MOST_PANELS, 0, -1):
        table = tables.table(typed, most)
        if max(map(len, _aligned(table))) <= _screen_width():
            break
    if verbose or len(table.rows) <= MOST_LINES:
        return table
    half = MOST_LINES // 2
    rows = [*table.rows[:half], *table.rows[-half:]]
    rest = (
        f"These are the first and the last {half} of {len(table.rows):,} lines; "
        f"{exhibit.rows[0].TABLE}.csv has them all."
    )
    return replace(table, rows=rows, caption=f"{table.caption} {rest}")


def _findings(view: View, any_withheld: bool, verbose: bool) -> Iterator[Line]:
    """Warnings, errors and repairs, without those that have been given as a reason to withhold."""
    ranked = _ranked(view.findings())
    if verbose:
        yield from map(_finding, ranked)
        return
    ranked = [each for each in ranked if not (any_withheld and each.first.withholds)]
    matter = [m for m in ranked if m.first.severity != "note" or m.first.consequence == "repair"]
    firsts = {message.first.check: message for message in reversed(matter)}
    shown = [message for message in matter if message is firsts[message.first.check]]
    yield from map(_finding, shown[:MOST_FINDINGS])
    rest = Counter(m.first.check for m in ranked if not any(m is s for s in shown[:MOST_FINDINGS]))
    if rest:
        kinds = ", ".join(check if n == 1 else f"{check} ({n})" for check, n in rest.items())
        yield f"More in findings.csv, or with --verbose: {kinds}.", "dim"
    elif not view.findings():
        yield "No findings.", ""


def _ranked(findings: Iterable[Finding]) -> list[Message]:
    return merged(sorted(findings, key=lambda finding: finding.gravity))


def _finding(message: Message) -> Line:
    first = message.first
    return f"{first.severity} {first.check}: {message.text}", _STYLES[first.severity]


def _screen_width() -> int:
    return max(shutil.get_terminal_size((120, 24)).columns, 40)


def _aligned(table: Table) -> list[str]:
    header, sides = table.full_header, table.labels
    rows = [[str(cell).replace("−", "-").replace("–", "-") for cell in row] for row in table.rows]
    return [f"  {line}" for line in table_lines(header, rows, right=header[sides:])]


def _lines(parts: Iterable[Part]) -> Iterator[Line]:
    for part in parts:
        if isinstance(part, Table):
            header, *rows = _aligned(part)
            yield from [
                ("\n" + _wrapped(part.caption), ""),
                (header, "bold"),
                ("\n".join(rows), ""),
            ]
        elif part[0].startswith(" "):
            # Flags stay on one line, to be copied.
            yield part
        else:
            yield _wrapped(part[0], "    " if part[1] in ("bold red", "yellow") else ""), part[1]


def _wrapped(text: str, indent: str = "") -> str:
    width = min(_screen_width(), 100)
    return textwrap.fill(
        text, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _html(part: Part) -> str:
    if not isinstance(part, Table):
        text, style = part
        alarm = ' style="color:#b00020;font-weight:bold"' if style == _STYLES["error"] else ""
        return f"<p{alarm}>{escape(text)}</p>" if text else ""

    def row(cells: Iterable[object], tag: str) -> str:
        sides = ["left"] * part.labels + ["right"] * len(part.header)
        written = (
            f'<{tag} style="text-align:{side}">{escape(str(cell))}</{tag}>'
            for cell, side in zip(cells, sides, strict=False)
        )
        return f"<tr>{''.join(written)}</tr>"

    body = "".join(row(cells, "td") for cells in part.rows)
    return (
        f"<p><b>{escape(part.caption)}</b></p>"
        f"<table><thead>{row(part.full_header, 'th')}</thead><tbody>{body}</tbody></table>"
    )


def _coverage(rows: Iterable[CheckRow]) -> str:
    """What the checks without a finding did and did not see, in a few sentences."""
    states = checks_by_state(rows)
    parts = [f"{counted(len(states['sound']), 'check')} sound."] if "sound" in states else []
    parts += [
        f"{UNSEEN[state]}: {', '.join(states[state])}." for state in UNSEEN if state in states
    ]
    return " ".join([*parts, "The checks table says why."] if states.keys() & UNSEEN else parts)
