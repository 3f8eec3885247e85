"""Tell whether a column names options by label, by letter or by position from 0 or 1."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.study import Code
from matchlift.data.trials.choices.lists import fold, letter_index, whole_number

_BASES: tuple[Code, ...] = ("from0", "from1")
_MEANINGS: dict[Code, str] = {
    "label": "the options' labels",
    "from0": "positions counted from 0",
    "from1": "positions counted from 1",
    "letter": "positions as letters",
}


@dataclass(frozen=True)
class Offer:
    """What one trial had on offer, as far as the table tells."""

    options: tuple[str, ...] | None
    size: int | None

    @cached_property
    def _places(self) -> dict[str, int]:
        shown = list(enumerate(self.options or ()))
        return {fold(name): i for i, name in shown} | {name: i for i, name in shown}

    def position(self, name: str, code: Code) -> int | None:
        """Where the option was shown, from 0; None if it was not on offer or nothing tells."""
        if code == "label":
            return self._places.get(name, self._places.get(fold(name)))
        index = letter_index(name) if code == "letter" else whole_number(name)
        if index is None:
            return None
        index -= code == "from1"
        return index if index >= 0 and (self.size is None or index < self.size) else None


@dataclass(frozen=True)
class Mentions:
    """The options that one column names: each with its trial's offer and how often.

    `minus_one` is whether a target of -1 was set aside as no target.
    """

    role: str
    column: str
    uses: Sequence[tuple[str, Offer, int]]
    minus_one: bool = False

    @cached_property
    def total(self) -> int:
        return sum(count for *_, count in self.uses)

    @cached_property
    def misses(self) -> dict[Code, int]:
        """How many mentions each coding would put outside the offer."""
        return {
            code: sum(n for name, offer, n in self.uses if offer.position(name, code) is None)
            for code in _MEANINGS
        }

    def same(self, code: Code, other: Code) -> bool:
        """Whether two codings never point at different options."""
        pairs = ((o.position(name, code), o.position(name, other)) for name, o, _ in self.uses)
        return all(first == second for first, second in pairs)

    def share(self, code: Code) -> float:
        """The share of the mentions that are on offer under a coding."""
        return 1 - self.misses[code] / self.total

    def plausible(self, codes: Sequence[Code]) -> list[Code]:
        """The codings that fit about as well as the best, since models make illegal choices."""
        best = min(self.misses[code] for code in codes)
        slack = min(4 * best, best + (self.total - best) // 4)
        return [code for code in codes if self.misses[code] <= slack]

    def indices(self, index: Callable[[str], int | None]) -> Counter[int]:
        counts = Counter[int]()
        for name, _, count in self.uses:
            if (at := index(name)) is not None:
                counts[at] += count
        return counts

    def unclear(self, codes: Iterable[Code]) -> InputError:
        codes = list(dict.fromkeys(codes))
        examples = listing(map(quoted, sorted({name for name, *_ in self.uses})), 5)
        return InputError(
            f"column {quoted(self.column)} (--{self.role}) holds {examples}, which could be "
            f"{' or '.join(_MEANINGS[code] for code in codes)}, and the results depend on which. "
            f"Say so with {' or '.join(f'--coding {code}' for code in codes)} "
            f"(--coding {self.role}={codes[0]} for this column alone), or under [coding] in the "
            f'study: {self.role} = "{codes[0]}".'
        )


def resolve_coding(
    columns: Mapping[str, Mentions], given: Mapping[str, Code | None], listed: bool
) -> dict[str, Code]:
    """Each column's coding. `listed` is whether the table lists the options."""
    columns = {role: column for role, column in columns.items() if column.total or given.get(role)}
    stated = {role: code for role in columns if (code := given.get(role))}
    if len(stated) == len(columns):
        return stated
    fits = _fits_listed(columns) if listed else _fits_unlisted(columns)
    fits |= {role: [code] for role, code in stated.items()}
    sure = {role: codes[0] for role, codes in fits.items() if len(codes) == 1}
    resolved = dict(stated)
    for role, column in columns.items():
        if role in stated:
            continue
        # One table counts one way, unless its values show otherwise.
        others = [code for other, code in sure.items() if other != role]
        codes = fits[role]
        if not listed and _is_shifted(column, columns.values()) and "from1" in codes:
            codes = list(_BASES)
        elif role == "choice" and others and (listed or set(codes) <= set(_BASES)):
            codes = _like_keys(column, codes, others[0])
        else:
            codes = [code for code in codes if code in others] or codes
        if not all(column.same(codes[0], code) for code in codes[1:]):
            raise column.unclear(codes)
        resolved[role] = codes[0]
    return {role: resolved[role] for role in columns}


def _like_keys(choice: Mentions, codes: list[Code], key: Code) -> list[Code]:
    """A habit or illegal moves can favour the wrong coding, so the keys' coding weighs more."""
    if choice.share(key) < 0.1:
        return codes
    if choice.share(key) >= 0.9 or max(map(choice.share, codes)) < 0.98:
        return [key]
    return [key, *codes]


def _fits_listed(columns: Mapping[str, Mentions]) -> dict[str, list[Code]]:
    fits: dict[str, list[Code]] = {}
    for role, column in columns.items():
        if not column.total:
            continue
        codes = column.plausible(list(_MEANINGS))
        rival = max(column.share(code) for code in _MEANINGS if code != "label")
        in_order = "label" in codes and any(column.same("label", base) for base in _BASES)
        if column.share("label") > rival or not rival or in_order:
            codes = ["label"]
        elif "letter" in codes and "label" in codes:
            codes.remove("letter")
        elif role == "choice" and "label" not in codes and _could_be_illegal(column):
            codes = ["label", *codes]
        fits[role] = codes
    return fits


def _could_be_illegal(choice: Mentions) -> bool:
    """Whether choices that are mostly labels on offer are otherwise labels of other trials."""
    known = {fold(name) for _, offer, _ in choice.uses for name in offer.options or ()}
    elsewhere = sum(count for name, _, count in choice.uses if fold(name) in known)
    return choice.share("label") >= 0.5 and elsewhere >= 0.95 * choice.total


def _fits_unlisted(columns: Mapping[str, Mentions]) -> dict[str, list[Code]]:
    columns = {role: column for role, column in columns.items() if column.total}
    kinds = {role: _kind(column) for role, column in columns.items()}
    sized = any(offer.size for column in columns.values() for _, offer, _ in column.uses)
    numbered = {role: columns[role] for role, kind in kinds.items() if kind == "from0"}
    lettered = [columns[role] for role, kind in kinds.items() if kind == "letter"]
    numbers = sum((column.indices(whole_number) for column in numbered.values()), Counter[int]())
    letters = sum((column.indices(letter_index) for column in lettered), Counter[int]())
    if sized:
        on_offer = [max(map(column.share, _MEANINGS)) for column in columns.values()]
        positional = max(on_offer) >= 0.5
    else:
        positional = _like_positions(numbers, 100) and _like_positions(letters, 10)
        # -1 may stand for a choice that could not be read, but never for a right answer.
        positional &= "correct" not in columns or -1 not in columns["correct"].indices(whole_number)
        target = columns.get("target")
        if positional and -1 in numbers and target and target.minus_one and "correct" not in kinds:
            return {role: ["label", "from0" if 0 in numbers else "from1"] for role in columns}
    if "label" in kinds.values() or not positional:
        _check_comparable(columns, kinds)
        return {role: ["label"] for role in columns}
    fits: dict[str, list[Code]] = {role: ["letter"] for role in columns}
    for role, column in numbered.items():
        if sized:
            fits[role] = column.plausible(_BASES)
        elif 0 in numbers:
            fits[role] = ["from1", "from0"] if _is_shifted(column, numbered.values()) else ["from0"]
        elif letters and max(numbers) != max(letters) + 1:
            fits[role] = list(_BASES)
        else:
            fits[role] = ["from1"]
    return fits


def _kind(column: Mentions) -> Code:
    """Whether a column holds numbers (`from0`), letters or labels. A choice may hold some junk."""
    least = (0.5 if column.role == "choice" else 0.9) * column.total
    if column.indices(whole_number).total() >= least:
        return "from0"
    return "letter" if column.indices(letter_index).total() >= least else "label"


def _like_positions(used: Counter[int], most: int) -> bool:
    """Positions fill a short range from its start. Answers to sums do not, nor do Y and N."""
    counts = {index: count for index, count in used.items() if index != -1}
    if not counts:
        return True
    end = min(most, len(counts) + 8)
    inside = sum(count for index, count in counts.items() if 0 <= index < end)
    return bool({0, 1} & counts.keys()) and inside >= 0.95 * sum(counts.values())


def _is_shifted(column: Mentions, numbered: Iterable[Mentions]) -> bool:
    """A column that holds 1 to 4 beside one that holds 0 to 3 may count from either."""
    used = set(column.indices(whole_number)) - {-1}
    return len(used) > 1 and any(
        used == {index + 1 for index in other.indices(whole_number) if index >= 0}
        for other in numbered
        if 0 in other.indices(whole_number)
    )


def _check_comparable(columns: Mapping[str, Mentions], kinds: Mapping[str, Code]) -> None:
    choice = columns.get("choice")
    for role, column in columns.items():
        if choice is None or (kinds[role] == "label") == (kinds["choice"] == "label"):
            continue
        if not {fold(name) for name, *_ in column.uses} & {fold(name) for name, *_ in choice.uses}:
            raise InputError(
                f"columns {quoted(choice.column)} (--choice) and {quoted(column.column)} "
                f"(--{role}) name options differently: {quoted(choice.uses[0][0])} and "
                f"{quoted(column.uses[0][0])}. Write them alike, or list each trial's options in "
                "a column and give it as --options."
            )
