"""What the edits do, summed over the episodes: their reach, size, phrases and side effects."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from matchlift.data.errors import InputError, listing
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.results.replay import EditRow, PhraseRow
from matchlift.harness.tasks.replay.edits.editor import Change, Editor, spliced
from matchlift.harness.tasks.replay.edits.passages import Passage, passages
from matchlift.harness.tasks.replay.edits.substitution import line_around
from matchlift.harness.tasks.replay.episodes.episode import Episode

# A phrase is the new text with the rest of its word, and up to three words before and one after.
BEFORE = re.compile(r"(?:[\w'’-]+ ){0,3}[\w'’‑-]{0,20}\Z")
AFTER = re.compile(r"[\w'’‑-]{0,20}(?: [\w'’-]+)?")

PARTIAL_EDIT = FindingKind(
    "partial-edit",
    "qualify",
    "In {n} of the {total} episodes, {edit} changes nothing.",
    "They count towards its factor's effect all the same, and dilute it.",
    remedy="Leave them out to get the effect where the edit applies.",
)
EMPTY_MESSAGE = FindingKind(
    "empty-message",
    "qualify",
    "In {n} of the episodes, {edit} leaves a message empty.",
    "Some endpoints refuse that, in the treated cells only.",
    remedy="Replace the lines instead.",
)
UNUSED_TERM = FindingKind(
    "unused-term",
    "qualify",
    "The substitution of {factor} never meets {words}.",
    remedy="Terms match whole words, and never a name: check the spelling.",
    severity="note",
)
OVERLAP = FindingKind(
    "edit-overlap",
    "qualify",
    "The text that {adding} adds holds {words}, which {substituting} substitutes everywhere else.",
    "Added text is never substituted, so cells with both still have it, which can pass for an "
    "interaction.",
    remedy="Reword the added text.",
)


class EditCounts:
    """Counts for each edit. It keeps no prompt."""

    def __init__(self, editor: Editor, cells: Sequence[Mapping[str, str]]) -> None:
        self.editor = editor
        self.cells = cells
        self.lengths: list[int] = []
        self._shares: dict[int, list[float]] = defaultdict(list)
        self._changes: Counter[int] = Counter()
        self._missed: dict[int, list[str]] = defaultdict(list)
        self._hidden: set[int] = set()
        self._emptied: Counter[int] = Counter()
        self._terms: set[tuple[int, str]] = set()
        self._phrases: Counter[tuple[int, str, str]] = Counter()
        self._phrase_episodes: Counter[tuple[int, str, str]] = Counter()

    def add(self, episode: Episode, changes: Sequence[Change]) -> None:
        """Count one episode's changes."""
        texts = passages(episode.messages, episode.tools)
        length = sum(len(passage.text) for passage in texts)
        self.lengths.append(length)
        in_cells = [{c.step for c in self.editor.in_cell(changes, cell)} for cell in self.cells]
        for index, step in enumerate(self.editor.steps):
            alone = self.editor.alone(changes, index)
            having = zip(self.cells, in_cells, strict=True)
            if not all(
                index in made for cell, made in having if cell[step.factor] == step.edit.level
            ):
                self._missed[index].append(episode.id)
                if any(change.step == index for change in changes):
                    self._hidden.add(index)
            if alone:
                size = sum(max(c.end - c.start, len(c.text)) for c in alone)
                self._shares[index].append(size / max(length, 1))
                self._changes[index] += len(alone)
                self._add_texts(index, alone, texts)

    def check(self) -> None:
        """Refuse an edit that would leave a treated prompt as it was."""
        total = len(self.lengths)
        for index, missed in sorted(self._missed.items()):
            step = self.editor.steps[index]
            if step.edit.optional and len(missed) < total:
                continue
            if index in self._hidden:
                remedy = (
                    "Its matches lie in lines that another edit removes or replaces: narrow that."
                )
            elif len(missed) < total:
                remedy = "Widen the edit, or set optional = true to replay those without it."
            elif step.edit.anchor.startswith("^") and not step.edit.regex:
                remedy = "Set regex = true if that is a regular expression."
            else:
                remedy = "Copy the text from a prompt into study.toml; its case and spaces count."
            some = f"{len(missed)} of the {total} episodes ({listing(missed, 3)})"
            where = some if len(missed) < total else f"any of the episodes ({total})"
            raise InputError(f"[replay.edits]: {step} matches nothing in {where}. {remedy}")

    def findings(self) -> Iterator[Finding]:
        """Where an edit does less, or more, than its author may think."""
        steps = self.editor.steps
        for index, missed in sorted(self._missed.items()):
            yield PARTIAL_EDIT(n=len(missed), total=len(self.lengths), edit=str(steps[index]))
        for index, n in sorted(self._emptied.items()):
            yield EMPTY_MESSAGE(n=n, edit=str(steps[index]))
        for index, terms in self.editor.terms.items():
            if unused := [term for term in terms.terms if (index, term) not in self._terms]:
                yield UNUSED_TERM(factor=steps[index].factor, words=unused[:8])
            yield from self._reintroduced(index)

    def edit_rows(self) -> list[EditRow]:
        return [
            EditRow(
                factor=step.factor,
                level=step.edit.level,
                edit=step.number,
                kind=step.edit.kind,
                description=step.description,
                n_episodes=len(self._shares[index]),
                n_changes=self._changes[index],
                share_median=median(self._shares[index]),
                share_max=max(self._shares[index]),
            )
            for index, step in enumerate(self.editor.steps)
        ]

    def phrase_rows(self) -> list[PhraseRow]:
        """The commonest first."""
        steps = self.editor.steps
        return [
            PhraseRow(
                factor=steps[index].factor,
                level=steps[index].edit.level,
                before=before,
                after=after,
                n=n,
                n_episodes=self._phrase_episodes[index, before, after],
            )
            for (index, before, after), n in sorted(
                self._phrases.items(), key=lambda counted: (-counted[1], counted[0])
            )
        ]

    def _add_texts(self, index: int, changes: Sequence[Change], texts: Sequence[Passage]) -> None:
        if changes[0].term:
            places = {(c.passage, *_phrase(texts[c.passage].text, c, changes)) for c in changes}
            phrases = [(index, before, after) for *_, before, after in places]
            self._phrases.update(phrases)
            self._phrase_episodes.update(set(phrases))
            self._terms.update((index, change.term) for change in changes)
        elif self.editor.steps[index].edit.kind == "remove":
            self._emptied[index] += any(
                not spliced(texts[at].text, [c for c in changes if c.passage == at]).strip()
                for at in {change.passage for change in changes}
                if not texts[at].encoded and texts[at].place != "descriptions"
            )
            self._emptied = +self._emptied

    def _reintroduced(self, index: int) -> Iterator[Finding]:
        substitution = self.editor.steps[index]
        for step in self.editor.steps:
            added = Passage("user", step.edit.insert or step.edit.by or "")
            words = {term for *_, term, _ in self.editor.terms[index].find(added, frozenset())}
            if words and step.factor != substitution.factor:
                yield OVERLAP(adding=step.factor, substituting=substitution.factor, words=words)


def _phrase(text: str, change: Change, changes: Sequence[Change]) -> tuple[int, str, str]:
    """Where the words around a substitution start, and those words as recorded and as sent."""
    first, last = line_around(text, change.start, change.end)
    before = BEFORE.search(text, max(first, change.start - 80), change.start)
    after = AFTER.match(text, change.end, last)
    start, end = before.start() if before else change.start, after.end() if after else change.end
    inside = [
        c for c in changes if c.passage == change.passage and start <= c.start <= c.end <= end
    ]
    return start, text[start:end], spliced(text[start:end], inside, offset=start)
