"""Edits that compose: each is located in the recorded prompt, and a cell applies its own at once.

No edit ever sees another's text, so an intervention is the same in every cell that has it,
whatever the order of the factors.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, compress, count

from matchlift.data.errors import InputError
from matchlift.data.study.replay import Edit
from matchlift.harness.tasks.replay.edits.passages import Passage, names, passages, rewritten
from matchlift.harness.tasks.replay.edits.substitution import Terms, line_around
from matchlift.harness.tasks.replay.episodes.episode import Episode
from matchlift.harness.tasks.replay.episodes.messages import Message

PLACES = {
    "system": "the system prompt",
    "user": "the user's messages",
    "assistant": "the assistant's messages",
    "tool": "tools' results",
    "descriptions": "tools' descriptions",
}


@dataclass(frozen=True, slots=True)
class Change:
    """The characters `start:end` of a passage become `text`. `step` indexes the edits."""

    passage: int
    start: int
    end: int
    text: str
    step: int
    term: str = ""


@dataclass(frozen=True)
class Step:
    """An edit with its factor, and its number among that factor's edits."""

    factor: str
    number: int
    edit: Edit

    def __str__(self) -> str:
        return f"edit {self.number} of {self.factor} ({self.description})"

    @property
    def description(self) -> str:
        """What the edit does, in words."""
        edit = self.edit
        has = "match" if edit.regex else "hold"
        which = {"one": "the line", "all": "every line"}.get(edit.matches)
        line = f"{which or f'the {edit.matches} line'} that {'matches' if edit.regex else 'holds'}"
        line += f" “{edit.anchor}”"
        terms = ", ".join(f"“{old}” by “{new}”" for old, new in edit.substitute.items())
        kept = ", ".join(f"“{phrase}”" for phrase in edit.keep)
        text = {
            "insert": f"insert “{edit.insert}” {'after' if edit.after else 'before'} {line}",
            "replace": f"replace {line} by “{edit.by}”",
            "remove": f"remove the lines that {has} “{edit.anchor}”",
            "substitute": f"substitute {terms}" + (f", but not in {kept}" if kept else ""),
        }[edit.kind]
        places = " and ".join(PLACES[place] for place in edit.within)
        return f"in {places}, {text}" if places else text

    def meets(self, other: "Step") -> bool:
        """Whether some cell has both."""
        return self.factor != other.factor or self.edit.level == other.edit.level


class Editor:
    """A study's edits."""

    def __init__(self, edits: Mapping[str, Sequence[Edit]]) -> None:
        self.steps = [
            Step(factor, number, edit)
            for factor, listed in edits.items()
            for number, edit in enumerate(listed, 1)
        ]
        self.terms = {
            index: Terms(step.edit.substitute, step.edit.keep)
            for index, step in enumerate(self.steps)
            if step.edit.substitute
        }

    def locate(self, episode: Episode) -> list[Change]:
        """What every edit would change in the episode. Edits that collide are refused."""
        texts = passages(episode.messages, episode.tools)
        protected = names(episode.messages, episode.tools)
        changes: list[Change] = []
        for index, step in enumerate(self.steps):
            places = step.edit.within
            searched = [(at, p) for at, p in enumerate(texts) if p.place in places or not places]
            if index in self.terms:
                changes += [
                    Change(at, start, end, new, index, term)
                    for at, passage in searched
                    for start, end, term, new in self.terms[index].find(passage, protected)
                ]
            else:
                changes += [
                    _line_change(step.edit, texts[at].text, at, start, end, index)
                    for at, start, end in _anchored(step, searched, episode)
                ]
        changes.sort(key=_position)
        self._check(changes, texts, episode)
        return [c for c in changes if texts[c.passage].text[c.start : c.end] != c.text]

    def in_cell(self, changes: Iterable[Change], cell: Mapping[str, str]) -> list[Change]:
        """The changes that a cell makes. A word in a line that goes, goes with it."""
        made: list[Change] = []
        reach = (-1, 0)
        for change in changes:
            step = self.steps[change.step]
            if cell.get(step.factor) != step.edit.level:
                continue
            if change.start == change.end or (change.passage, change.start) >= reach:
                made.append(change)
                reach = max(reach, (change.passage, change.end))
        return made

    def alone(self, changes: Iterable[Change], index: int) -> list[Change]:
        """The changes of one edit, in the cell that has no other factor."""
        step = self.steps[index]
        made = self.in_cell(changes, {step.factor: step.edit.level})
        return [change for change in made if change.step == index]

    def _check(self, changes: Sequence[Change], texts: Sequence[Passage], episode: Episode) -> None:
        open_: list[Change] = []
        for change in changes:
            if change.start == change.end:
                continue
            open_ = [c for c in open_ if (c.passage, c.end) > (change.passage, change.start)]
            for earlier in open_:
                first, second = self.steps[earlier.step], self.steps[change.step]
                if first.meets(second) and _collide(first, second, earlier, change):
                    text = texts[change.passage].text
                    line = text[slice(*line_around(text, change.start, change.start))]
                    raise InputError(
                        f"{episode.where}: {first} and {second} both change {line[:120]!r}, so a "
                        "cell with both would lose one of them. Narrow one, or make them two "
                        "levels of one factor."
                    )
            open_.append(change)


def applied(
    messages: Sequence[Message], tools: Sequence[Message], changes: Iterable[Change]
) -> tuple[list[Message], list[Message]]:
    """The prompt with one cell's changes made."""
    by_passage = defaultdict(list)
    for change in changes:
        by_passage[change.passage].append(change)
    index = count()
    return rewritten(messages, tools, lambda part: spliced(part.text, by_passage[next(index)]))


def spliced(text: str, changes: Sequence[Change], offset: int = 0) -> str:
    """The text, which starts at `offset` in its passage, with changes that are in order."""
    if not changes:
        return text
    # Line changes assume that every line ends in a break, so the last one borrows one.
    borrowed = "" if text.endswith("\n") else line_break(text)
    text += borrowed
    pieces, at = [], 0
    for change in changes:
        pieces += [text[at : change.start - offset], change.text]
        at = max(at, change.end - offset)
    return "".join([*pieces, text[at:]]).removesuffix(borrowed)


def line_break(text: str) -> str:
    """The break that ends the text's first line."""
    return "\r\n" if text.partition("\n")[0].endswith("\r") and "\n" in text else "\n"


def _position(change: Change) -> tuple[int, int, bool, int, bool, int]:
    """Insertions first, then the widest change, so that a line comes before the words in it."""
    wide = change.start != change.end
    return change.passage, change.start, wide, -change.end, bool(change.term), change.step


def _collide(first: Step, second: Step, outer: Change, inner: Change) -> bool:
    kinds = {first.edit.kind, second.edit.kind}
    if kinds == {"remove"}:
        return first.factor != second.factor
    return not (inner.term and not outer.term and inner.end <= outer.end)


def _anchored(
    step: Step, searched: Sequence[tuple[int, Passage]], episode: Episode
) -> list[tuple[int, int, int]]:
    edit = step.edit
    lines = [(at, *span) for at, passage in searched for span in _lines(edit, passage.text)]
    if edit.kind == "remove" or edit.matches == "all" or len(lines) < 2:
        return lines
    if edit.matches == "one":
        raise InputError(
            f"{episode.where}: {step} finds {len(lines)} lines. Give more of the line's text, or "
            'set matches = "first", "last" or "all".'
        )
    return lines[:1] if edit.matches == "first" else lines[-1:]


def _lines(edit: Edit, text: str) -> Iterator[tuple[int, int]]:
    """The lines that the anchor picks, each with its break."""
    if not edit.regex and edit.anchor not in text:
        return
    search = re.compile(edit.anchor if edit.regex else re.escape(edit.anchor)).search
    lines = text.removesuffix("\n").split("\n") if text else []
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    bare = [line.removesuffix("\r") for line in lines] if "\r" in text else lines
    for index in compress(count(), map(search, bare)):
        yield starts[index], min(starts[index + 1], len(text))


def _line_change(edit: Edit, text: str, passage: int, start: int, end: int, step: int) -> Change:
    line = text[start:end]
    if line.endswith("\n"):
        ending = "\r\n" if line.endswith("\r\n") else "\n"
    else:
        ending = line_break(text)
    whole_end = end if line.endswith("\n") else end + len(ending)
    if edit.kind == "remove":
        return Change(passage, start, whole_end, "", step)
    new = (edit.insert or edit.by or "").removesuffix("\n").replace("\n", ending)
    if edit.kind == "replace":
        return Change(passage, start, whole_end - len(ending), new, step)
    at = whole_end if edit.after else start
    return Change(passage, at, at, new + ending, step)
