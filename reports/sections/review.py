"""The design review: what was flagged, what was found sound, and what could not be checked."""

from collections.abc import Sequence

from matchlift.data.numbers import counted, series
from matchlift.data.results.review import CheckRow
from matchlift.reports.document import Block, Bullets, Heading, Paragraph, Strong, Text
from matchlift.reports.sections import Writer
from matchlift.reports.view import View

STATES = {
    "flagged": "Flagged",
    "noted": "Noted, without a warning",
    "sound": "Checked and found sound",
    "skipped": "Not checked",
}


def section(view: View) -> list[Block]:
    """Each check under its gravest state in any group."""
    checks: dict[str, list[CheckRow]] = {}
    for row in view.rows(CheckRow):
        checks.setdefault(row.check, []).append(row)
    if not checks:
        return []
    states: dict[str, list[Text]] = {state: [] for state in STATES}
    for check, rows in checks.items():
        state = next(each for each in STATES if any(row.state == each for row in rows))
        states[state].append([Strong(f"{check}."), f" {_detail(view, rows, state)}"])
    tally = series(f"{len(items)} {state}" for state, items in states.items() if items)
    blocks: list[Block] = [Paragraph(f"Of {counted(len(checks), 'check')} of the design: {tally}.")]
    for state, items in states.items():
        if items:
            blocks += [Heading(STATES[state], 2), Bullets(items)]
    return blocks


def _detail(view: View, rows: Sequence[CheckRow], state: str) -> str:
    alike = [row for row in rows if row.state == state]
    if len({(row.state, row.detail) for row in rows}) == 1:
        each = "In each group: " if len(rows) > 1 and state != "skipped" else ""
        return f"{each}{alike[0].detail}"
    groups = [view.group_label(row.group) for row in alike]
    where = "both groups" if len(rows) == 2 else f"all {len(rows):,} groups"
    if len(alike) < len(rows):
        where = f"{len(alike):,} of {len(rows):,} groups ({series(groups, 5)})"
    if len(alike) == 1:
        return f"In {where}: {alike[0].detail}"
    return f"In {where}; in {groups[0]}, for example: {alike[0].detail}"


SECTION = Writer("Design review", appendix=section)
