"""The design review: what was flagged, what was found sound, and what could not be told."""

from collections.abc import Sequence

from matchlift.data.numbers import counted, series
from matchlift.data.results.review import UNSEEN, CheckRow, State, checks_by_state
from matchlift.reports.document import Block, Bullets, Heading, Paragraph, Strong, Text
from matchlift.reports.sections import Writer
from matchlift.reports.view import View

HEADINGS: dict[State, str] = {
    "flagged": "Flagged",
    "noted": "Noted, without a warning",
    "inconclusive": UNSEEN["inconclusive"],
    "sound": "Checked and found sound",
    "skipped": UNSEEN["skipped"],
}
MEANINGS: dict[State, str] = {
    "inconclusive": "These found no fault, but had too little to go on to rule one out.",
    "skipped": "These lacked what they need, so they say nothing about the study.",
}


def section(view: View) -> list[Block]:
    """Each check under its gravest state in any group."""
    rows = view.rows(CheckRow)
    by_state = checks_by_state(rows)
    states = {state: by_state[state] for state in HEADINGS if state in by_state}
    if not states:
        return []
    total = counted(sum(map(len, states.values())), "check")
    tally = series(
        f"{len(names)} {UNSEEN.get(state, state).lower()}" for state, names in states.items()
    )
    blocks: list[Block] = [Paragraph(f"Of {total} of the design: {tally}.")]
    for state, checks in states.items():
        items: list[Text] = [
            [Strong(f"{check}."), f" {_detail(view, [r for r in rows if r.check == check], state)}"]
            for check in checks
        ]
        meaning = [Paragraph(MEANINGS[state])] if state in MEANINGS else []
        blocks += [Heading(HEADINGS[state], 2), *meaning, Bullets(items)]
    return blocks


def _detail(view: View, rows: Sequence[CheckRow], state: State) -> str:
    alike = [row for row in rows if row.state == state]
    detail = alike[0].detail
    if len({(row.state, row.detail) for row in rows}) == 1:
        scope = "In each group: " if len(rows) > 1 and state != "skipped" else ""
        return f"{scope}{detail}"
    groups = [view.group_label(row.group) for row in alike]
    where = "both groups" if len(rows) == 2 else f"all {len(rows):,} groups"
    if len(alike) < len(rows):
        where = f"{len(alike):,} of {len(rows):,} groups ({series(groups, 5)})"
    if len(alike) == 1:
        return f"In {where}: {detail}"
    return f"In {where}; in {groups[0]}, for example: {detail}"


SECTION = Writer("Design review", appendix=section)
