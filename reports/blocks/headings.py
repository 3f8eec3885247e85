"""Headings and labels that several sections write alike."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from matchlift.data.results.estimates import EffectRow, LeaderboardRow, MeanRow
from matchlift.reports.charts.plots import Mark
from matchlift.reports.claims import weakens
from matchlift.reports.document import DAGGER, Block, Heading, Tab, Tabs
from matchlift.reports.view import View

DAGGER_NOTE = "A † marks an estimate that a warning weakens."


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


def is_flagged(view: View, row: object) -> bool:
    """Whether the row is an effect, a mean or a score that a warning weakens."""
    return isinstance(row, EffectRow | MeanRow | LeaderboardRow) and any(
        weakens(view, each, row) for each in view.warnings
    )


def marked(view: View, label: str, row: object) -> str:
    """The label, with a dagger if the row is flagged."""
    return label + DAGGER * is_flagged(view, row)


def marked_lines(view: View, places: Iterable[tuple[str, object]]) -> dict[str, str]:
    """Each label of a line, with a dagger if any row on that line is flagged."""
    labels: dict[str, str] = {}
    for line, row in places:
        if labels.get(line, line) == line:
            labels[line] = marked(view, line, row)
    return labels


def dagger_note(rows: Iterable[Iterable[object]]) -> str:
    """What to add to a caption if any cell has a dagger."""
    found = any(str(cell).endswith(DAGGER) for row in rows for cell in row)
    return f" {DAGGER_NOTE}" if found else ""


def flagged(view: View, caption: str, marks: Sequence[Mark]) -> tuple[str, list[Mark]]:
    """A forest plot's caption and marks, with the daggers that its table has."""
    found = [replace(mark, flagged=is_flagged(view, mark.row)) for mark in marks]
    return caption + f" {DAGGER_NOTE}" * any(mark.flagged for mark in found), found
