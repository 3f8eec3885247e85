"""What a replay would send, for `plan`: each edit's diff and size, and every new phrase."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from matchlift.data.numbers import percent
from matchlift.data.results import Part
from matchlift.data.results.replay import EditRow, EpisodesRow, PhraseRow, SelectionRow
from matchlift.data.study import Study
from matchlift.harness.tasks.replay.edits.editor import Change, spliced
from matchlift.harness.tasks.replay.edits.passages import passages
from matchlift.harness.tasks.replay.edits.substitution import line_around
from matchlift.harness.tasks.replay.episodes.episode import storable
from matchlift.harness.tasks.replay.task import ReplayTask, load_task

SHOWN_LINES = 4
WIDTH = 200


@dataclass(frozen=True)
class Preview:
    """`lines` are plain text for a terminal; `part` holds the same figures."""

    lines: list[str]
    part: Part


def preview(study: Study, folder: Path) -> Preview:
    """Read the episodes and locate the edits, sending nothing."""
    task = load_task(study, folder)
    part = task.about()
    (about,) = part.rows_of(EpisodesRow)
    lines = [
        f"Episodes: {about.n_episodes:,} (from {about.n_records:,} recorded), with a median "
        f"of {about.n_chars:,} characters. Cells: {about.n_cells}.",
        *(f"  {row.n:>6,}  {row.description}" for row in part.rows_of(SelectionRow)),
    ]
    for index, edit in enumerate(part.rows_of(EditRow)):
        lines += ["", *_summary(edit), *_diff(task, index)]
    phrases: dict[str, list[PhraseRow]] = {}
    for row in part.rows_of(PhraseRow):
        phrases.setdefault(f"{row.factor}={row.level}", []).append(row)
    for level, rows in phrases.items():
        lines += ["", f"Every phrase that {level} produces ({len(rows)}), and how often:"]
        lines += [f"  {row.n:>6,}  {row.before} → {row.after}" for row in rows]
    return Preview(list(map(storable, lines)), part)


def _summary(edit: EditRow) -> list[str]:
    unit = "Matches" if edit.kind == "substitute" else "Lines"
    return [
        f"{edit.factor}={edit.level}, edit {edit.edit}: {edit.description}",
        f"  {unit}: {edit.n_changes:,}. Episodes: {edit.n_episodes:,}. Share of the prompt: "
        f"median {percent(edit.share_median, 2)}, at most {percent(edit.share_max, 2)}.",
    ]


def _diff(task: ReplayTask, index: int) -> Iterator[str]:
    """The edit's first few lines, in the first episode that it changes."""
    step = task.editor.steps[index]
    kept = next(kept for kept in task.episodes if task.editor.alone(kept.changes, index))
    texts = passages(*task.prompt(kept))
    by_line: dict[tuple[int, int], list[Change]] = {}
    for change in task.editor.alone(kept.changes, index):
        first, _ = line_around(texts[change.passage].text, change.start, change.start)
        start = first if change.term else change.start
        by_line.setdefault((change.passage, start), []).append(change)
    place = None
    for (at, _), changes in list(by_line.items())[:SHOWN_LINES]:
        if texts[at].place != place:
            place = texts[at].place
            yield f"  @@ {kept.id}, {place}"
        yield from (f"  {line}" for line in _hunk(texts[at].text, changes, step.edit.after is None))
    if len(by_line) > SHOWN_LINES:
        yield f"  … and {len(by_line) - SHOWN_LINES} more in this episode"


def _hunk(text: str, changes: list[Change], anchor_follows: bool) -> Iterator[str]:
    change = changes[0]
    if change.start == change.end:
        at = change.start if anchor_follows else min(change.start - 1, len(text))
        anchor = f"  {_cut(text[slice(*line_around(text, at, at))])}"
        added = [f"+ {line}" for line in change.text.splitlines()]
        yield from [*added, anchor] if anchor_follows else [anchor, *added]
        return
    first, last = line_around(text, change.start, change.start)
    old = text[first:last]
    if not change.term:
        yield f"- {_cut(old)}"
        yield from (f"+ {line}" for line in change.text.splitlines())
        return
    new = spliced(old, changes, offset=first)
    skipped = max(0, change.start - first - WIDTH // 2)
    yield f"- {_cut(old, skipped)}"
    yield f"+ {_cut(new, skipped)}"


def _cut(line: str, skipped: int = 0) -> str:
    line = line.removesuffix("\r")
    shown = line[skipped : skipped + WIDTH]
    return ("…" if skipped else "") + shown + ("…" if len(line) > skipped + WIDTH else "")
