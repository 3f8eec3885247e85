"""A collected study's prompts: what differs between conditions, and each one in full."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import groupby

from matchlift.data.results.protocol import PromptRow
from matchlift.reports.claims import quoted
from matchlift.reports.document import (
    Block,
    Bullets,
    Inline,
    Listing,
    Paragraph,
    See,
    Strong,
    Tab,
    Tabs,
    Text,
)
from matchlift.reports.sections import Writer
from matchlift.reports.view import View

MOST_CELLS, MOST_WORDINGS = 8, 12
LONGEST_DIFFERENCE, LONGEST_SHARED = 280, 1500

# One item's prompt in each cell, as its sentences and lines. The control comes first.
type Prompts = dict[str, list[str]]


def body(view: View) -> list[Block]:
    """What differs, in the first wording of the first group."""
    # A conversation's turns, run together, would not read as anything that was said.
    turn = _first_differing_turn(view)
    wordings = next(filter(None, (_wordings(group, turn) for group in view.split())), [])
    if not wordings or len(wordings[0]) < 2:
        return []
    which = f", in the first of {len(wordings)} wordings" if wordings[1:] else ""
    differ = f"first differ at turn {turn}, in" if turn else "differ only in"
    lead = f"An item's prompts {differ} these words{which}. The whole prompts are in "
    return [
        Paragraph([lead, See("sec", "materials-appendix"), "."]),
        Bullets(_differences(view, wordings[0])),
    ]


def appendix(view: View) -> list[Block]:
    """One item's prompts in full, and what the other wordings put in their place."""
    groups = view.detailed() or view.split()[:1]
    tabs = [Tab(group.group_label(), blocks) for group in groups if (blocks := _in_full(group))]
    return [Tabs(tabs)]


def _in_full(view: View) -> list[Block]:
    if not (wordings := _wordings(view)):
        return []
    first, *others = wordings
    bold = " Bold marks what differs from the control." if len(first) > 1 else ""
    blocks: list[Block] = [Paragraph(f"The prompts of one item{view.within}.{bold}")]
    for cell in list(first)[:MOST_CELLS]:
        blocks.append(Listing(_marked(first[cell], _differing(first, cell)), view.terms.cell(cell)))
    for number, prompts in enumerate(others[: MOST_WORDINGS - 1], 2):
        blocks += [Paragraph(f"Wording {number}:"), Bullets(_differences(view, prompts))]
    if len(first) > MOST_CELLS or len(wordings) > MOST_WORDINGS:
        blocks.append(Paragraph("prompts.csv has the rest."))
    return blocks


def _first_differing_turn(view: View) -> int | None:
    texts_of: dict[tuple[int, str, str], set[str]] = {}
    for row in view.rows(PromptRow):
        texts_of.setdefault((row.turn, row.item, row.role), set()).add(row.text)
    if all(turn == 1 for turn, _, _ in texts_of):
        return None
    return min((turn for (turn, _, _), texts in texts_of.items() if len(texts) > 1), default=None)


def _wordings(view: View, turn: int | None = None) -> list[Prompts]:
    """The results hold one item for each wording."""
    by_item: dict[str, dict[str, list[PromptRow]]] = {}
    for row in view.rows(PromptRow):
        if turn in (None, row.turn):
            by_item.setdefault(row.item, {}).setdefault(row.cell, []).append(row)
    return [
        {cell: _sentences(cells[cell]) for cell in sorted(cells, key=view.terms.place)}
        for cells in by_item.values()
    ]


def _sentences(messages: Sequence[PromptRow]) -> list[str]:
    """Pieces that give the text again when joined. Roles are named where there are several."""
    text = "\n\n".join(
        f"[{row.role}]\n{row.text}" if messages[1:] else row.text for row in messages
    )
    return [piece for piece in re.split(r"(?<=\n)|(?<=[.?!] )", text) if piece]


def _unmatched(pieces: Sequence[str], other: Sequence[str]) -> set[int]:
    """The places of the `pieces` that `other` lacks."""
    first, second = ([piece.strip() for piece in side] for side in (pieces, other))
    steps = SequenceMatcher(None, first, second, autojunk=False).get_opcodes()
    places = (at for step, start, end, _, _ in steps if step != "equal" for at in range(start, end))
    return {at for at in places if pieces[at].strip()}


def _differing(prompts: Prompts, cell: str) -> set[int]:
    """A cell is set against the control, and the control against all the others."""
    control, *treated = prompts
    others = treated if cell == control else [control]
    return {at for other in others for at in _unmatched(prompts[cell], prompts[other])}


def _differences(view: View, prompts: Prompts) -> list[Text]:
    control = next(iter(prompts))
    items: list[Text] = []
    for cell in list(prompts)[:MOST_CELLS]:
        if differing := _differing(prompts, cell):
            text = _excerpt(prompts[cell], differing)
        elif cell == control:
            text = "Nothing is added."
        elif gone := _unmatched(prompts[control], prompts[cell]):
            text = f"Leaves out {_excerpt(prompts[control], gone)}"
        else:
            text = "The same as the control."
        label = view.terms.cell(cell)
        if view.terms.is_control(cell):
            label += " (control)"
        items.append([Strong(f"{label}."), f" {text}"])
    return items


def _excerpt(pieces: Sequence[str], places: Iterable[int]) -> str:
    text = " ".join(pieces[at] for at in sorted(places))
    return quoted(_cut(" ".join(text.split()), LONGEST_DIFFERENCE))


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]} […] {text[-most // 2 :]}"


def _marked(pieces: Sequence[str], places: set[int]) -> list[Inline]:
    """What differs is whole and bold; a long stretch that is shared loses its middle."""
    runs = groupby(enumerate(pieces), key=lambda piece: piece[0] in places)
    texts = ((differs, "".join(piece for _, piece in run)) for differs, run in runs)
    return [Strong(text) if differs else _cut(text, LONGEST_SHARED) for differs, text in texts]


SECTION = Writer("Conditions", body, appendix, "Materials")
