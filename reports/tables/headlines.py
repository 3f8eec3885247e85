"""Headline numbers under names that a manuscript can keep using."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from matchlift.data.study import ALL_MODELS
from matchlift.reports.names import fingerprint, slug
from matchlift.reports.numbers import SHARE, Scale, number, probability
from matchlift.reports.view import Row, View

DIGITS = ("Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine")
SPELT = {ord(str(digit)): word for digit, word in enumerate(DIGITS)}
# For each table, the first word of a name and the columns that give the rest.
NAMED = {
    "effects": ("effect", ("outcome", "term", "model")),
    "means": ("mean", ("outcome", "cell", "against", "model")),
    "leaderboard": ("score", ("outcome", "model")),
    "spread": ("spread", ("outcome", "term")),
    "shares": ("share", ("outcome", "share", "cell", "model")),
    "comparisons": ("difference", ("outcome", "term", "model", "other")),
    "positions": ("position", ("model", "position")),
}
# Of a longer table only the means over models are named, which TeX's memory can hold.
MOST_ROWS = 1500


@dataclass(frozen=True)
class Headline:
    """`about` is what the number stands for, as JSON of the data's own names."""

    name: str
    about: str
    text: str

    @property
    def macro(self) -> str:
        """A TeX command's name holds only letters, so digits are spelt."""
        camel = "".join(map(str.capitalize, self.name.split("-")))
        return "ml" + camel.translate(SPELT)


def headlines(view: View, earlier: Mapping[str, str] | None = None) -> list[Headline]:
    """Every number. `earlier` maps `about` to the last version's name, which is kept.

    Any other name that would not be unique gets letters that depend only on what it stands for.
    """
    earlier = earlier or {}
    found = [replace(each, name=earlier.get(each.about, each.name)) for each in _all(view)]
    uses = Counter(each.macro for each in found)
    return [
        each
        if uses[each.macro] == 1 or each.about in earlier
        else replace(each, name=f"{each.name}-{fingerprint(each.about, 8)}")
        for each in found
    ]


def _all(view: View) -> Iterator[Headline]:
    counts = {"trials": "n_kept", "rows-read": "n_read", "items": "n_items", "models": "n_models"}
    for name, key in counts.items():
        if key in view.manifest:
            yield Headline(f"n-{name}", json.dumps([key]), number(view.manifest[key], 0))
    for table, (word, keys) in NAMED.items():
        rows = [row for row in view.rows(table) if row.get("estimate") is not None]
        if len(rows) > MOST_ROWS:
            rows = [row for row in rows if row.get("model") == ALL_MODELS][:MOST_ROWS]
        for row in rows:
            about = [word, row["group"], *(str(row[key]) for key in keys)]
            name = _name(about, row)
            for suffix, text in _texts(view, table, row).items():
                yield Headline(f"{name}-{suffix}".rstrip("-"), json.dumps([*about, suffix]), text)


def _name(about: Sequence[str], row: Row) -> str:
    parts = list(about)
    if row.get("against") and row["against"] == row["cell"]:
        parts.remove(row["against"])
    return "-".join(slug(part) for part in parts if part)


def _texts(view: View, table: str, row: Row) -> dict[str, str]:
    """Written as in the report: a share with its percent sign, a difference of shares in points."""
    scale: Scale = SHARE if table in ("shares", "positions") else view.scale(row["outcome"])
    difference = table in ("effects", "spread", "comparisons")
    changed = table in ("means", "leaderboard") and view.is_change(row["outcome"])
    write = scale.plain if difference or changed else scale.value
    texts = {"": write(row["estimate"])}
    if row["lower"] is not None:
        texts |= {end: write(row[end]) for end in ("lower", "upper")}
        texts["interval"] = scale.bracket(row)
    if row.get("observed") is not None:
        texts["observed"] = write(row["observed"])
    for column in ("p_positive", "p_best"):
        if row.get(column) is not None:
            texts[column.replace("_", "-")] = probability(row[column])
    if row.get("control") is not None and row.get("treated") is not None:
        texts |= {side: scale.value(row[side]) for side in ("control", "treated")}
    return texts
