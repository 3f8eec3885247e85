"""Headings and labels that several sections write alike."""

from collections.abc import Callable, Sequence

from matchlift.reports.claims import Estimate, weakens
from matchlift.reports.document import Block, Heading, Tab, Tabs
from matchlift.reports.view import View

DAGGER = "† marks an estimate that a finding weakens."


def each_outcome(
    view: View, outcomes: Sequence[str], write: Callable[[View, str], list[Block]]
) -> list[Block]:
    """`write` for each outcome in each of a few groups, in tabs if there are several."""
    parts = [(group, name, write(group, name)) for group in view.detailed() for name in outcomes]
    parts = [part for part in parts if part[2]]
    if len(parts) == 1 and parts[0][0].group:
        return [Heading(titled(*parts[0][:2])), *parts[0][2]]
    return (
        [Tabs([Tab(titled(group, name), written) for group, name, written in parts])]
        if parts
        else []
    )


def titled(view: View, outcome: str) -> str:
    """An outcome's heading, with the group if the view has one."""
    return view.outcome(outcome) + within(view)


def within(view: View) -> str:
    """` (task: sports)` for a view of one group."""
    return f" ({view.study.columns.by_name}: {view.group_label()})" if view.group else ""


def marked(view: View, label: str, row: Estimate) -> str:
    """The label, with a dagger if a finding weakens the row."""
    return label + " †" if any(weakens(view, each, row) for each in view.warnings) else label


def dagger_note(rows: Sequence[Sequence[object]]) -> str:
    """What to add to a caption if any cell has a dagger."""
    return f" {DAGGER}" if any(str(cell).endswith(" †") for row in rows for cell in row) else ""
