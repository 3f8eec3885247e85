"""What changed from one version to the next: inputs, settings, estimates and conclusions."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from matchlift.data.numbers import counted, exact_percent, series
from matchlift.data.results import Results
from matchlift.data.results.estimates import EffectRow, Estimate, MeanRow
from matchlift.data.results.manifest import REPORT_FILES
from matchlift.data.study import Study
from matchlift.reports import claims, presenter
from matchlift.reports.document import Block, Bullets, Paragraph, Strong, Table
from matchlift.reports.presenter.exhibit import Exhibit, is_mean, place_of
from matchlift.reports.view import View

MOST_MOVED = 10
LONGEST_SETTING = 60
# An estimate that shifts by less than this share of its interval may differ by sampling alone.
NOISE = 0.025

# The quantity, its value before and now, and how its conclusion changed.
type Moved = tuple[str, str, str, str]


class Revision(BaseModel):
    """Topics with a sentence each, and the rows that moved."""

    since: int
    topics: list[tuple[str, str]]
    moved: list[Moved] = []

    def blocks(self) -> list[Block]:
        """The report's section."""
        blocks: list[Block] = [
            Paragraph(f"Compared with version {self.since}:"),
            Bullets([[Strong(f"{topic}."), f" {said}"] for topic, said in self.topics]),
        ]
        if self.moved:
            caption = "Estimates that moved: changed conclusions first, then the largest shifts."
            labels = ["Quantity", "Conclusion"] if self.moved[0][3] else ["Quantity"]
            header = [*labels, f"Version {self.since}", "Now"]
            rows = [[*(name, turn)[: len(labels)], was, now] for name, was, now, turn in self.moved]
            blocks.append(Table("moved", caption, header, rows, len(labels), MOST_MOVED))
        return blocks


def settings(study: Study, *, defaults: bool = True) -> dict[str, Any]:
    """What the study says, without where its files happen to lie."""
    places = {"data": {"path"}, "trails": {"folder"}}
    said = study.model_dump(mode="json", exclude=places, exclude_defaults=not defaults)
    return {name: value for name, value in said.items() if value != {}}


def compare(since: int, before: Results, now: Results) -> Revision:
    """How `now` differs from the results of version `since`."""
    old, new = View(before), View(now)
    moved, estimates = _estimates(old, new)
    topics = {
        "Inputs": _inputs(old, new),
        "Settings": _settings(settings(before.study), settings(now.study)) or "Unchanged.",
        "Protocol": _settings(old.protocol, new.protocol),
        "Files": _report_files(before, now),
        "Estimates": estimates,
        "Conclusions": _conclusions(moved),
        "Findings": _findings(old, new),
        "Other tables": _other_tables(before, now),
    }
    return Revision(since=since, topics=[each for each in topics.items() if each[1]], moved=moved)


def _inputs(old: View, new: View) -> str:
    was, now = (
        {each["name"]: each["sha256"] for each in view.manifest.get("inputs") or ()}
        for view in (old, new)
    )
    ways = {
        "Changed": [name for name in now if name in was and was[name] != now[name]],
        "Added": [name for name in now if name not in was],
        "Removed": [name for name in was if name not in now],
    }
    said = [f"{way}: {series(names)}." for way, names in ways.items() if names]
    said = said or ["The same files."]
    for key, noun in (("n_kept", "Trials"), ("n_items", "Items")):
        if (before := old.manifest.get(key, 0)) != (after := new.manifest.get(key, 0)):
            said.append(f"{noun} went from {before:,} to {after:,}.")
    for way, first, second in (("New", new, old), ("Dropped", old, new)):
        if models := [first.model(name) for name in first.models if name not in second.models]:
            said.append(f"{way} {'model' if len(models) == 1 else 'models'}: {series(models)}.")
    return " ".join(said)


def _report_files(before: Results, now: Results) -> str:
    was, new = (results.manifest.get("files", {}).get(REPORT_FILES) for results in (before, now))
    return "" if was == new else "The author's pictures, references or other files changed."


def _flat(tree: Mapping[str, Any], path: str = "") -> Iterator[tuple[str, str]]:
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{path}{key}.")
        elif value not in (None, []):
            yield path + key, json.dumps(value, ensure_ascii=False)


def _settings(before: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    was, new = dict(_flat(before)), dict(_flat(now))
    said = []
    for key in was | new:
        values = [side.get(key, "") for side in (was, new)]
        if values[0] == values[1]:
            continue
        if not values[1]:
            said.append(f"{key} was removed")
        elif max(map(len, values)) > LONGEST_SETTING:
            said.append(f"{key} was {'changed' if values[0] else 'added'}")
        elif values[0]:
            said.append(f"{key} went from {values[0]} to {values[1]}")
        else:
            said.append(f"{key} was set to {values[1]}")
    if not said and list(was) != list(new):
        said.append("The same settings are in another order")
    rest = [f"and {len(said) - 12} more"] if len(said) > 12 else []
    return "; ".join(said[:12] + rest) + "." if said else ""


@dataclass(frozen=True)
class _Printed:
    """An estimate as a version has it. `conclusions` are where it lies, and any verdict."""

    row: Estimate
    name: str
    text: str
    conclusions: tuple[str, ...]


def _printed(view: View, *, effects: bool) -> dict[tuple[str, ...], _Printed]:
    """The `effects`, or else the means, and whatever the study is about in their place."""
    kind: type[EffectRow | MeanRow] = EffectRow if effects else MeanRow
    rows = [row for row in view.rows(kind) if row.estimate is not None or row.withheld]
    single = [row for row in rows if not is_mean(row)]
    rows = rows if len({row.model for row in single}) > 1 else single
    exhibits = list(presenter.leading(view))
    for outcome in dict.fromkeys(row.outcome for row in rows):
        of_outcome = [row for row in rows if row.outcome == outcome]
        keys = ("group", "outcome", "term", "model")
        exhibits.append(Exhibit(view, kind.DISPLAYS[0], "", of_outcome, keys, ()))
    printed = {}
    for exhibit in exhibits:
        for row in exhibit.rows:
            name = ", ".join(filter(None, (exhibit.label(row, key) for key in exhibit.keys)))
            text, conclusions = "withheld", ("withheld", "")
            if not row.withheld:
                text = exhibit.format(row).cell(row, signed=exhibit.signed)
                side = claims.side(row) if exhibit.signed else "estimated"
                conclusions = (side, getattr(row, "verdict", ""))
            place = (row.TABLE, *place_of(row), row.key("model"))
            printed[place] = _Printed(row, name, text, conclusions)
    return printed


def _turn(before: _Printed, after: _Printed) -> str:
    """How the conclusion changed."""
    pairs = list(zip(before.conclusions, after.conclusions, strict=True))
    if before.row.withheld or after.row.withheld:
        pairs = pairs[:1]
    return "; ".join(
        f"{was or 'no verdict'} → {now or 'no verdict'}" for was, now in pairs if was != now
    )


def _shift(before: Estimate, after: Estimate) -> float:
    """How far a row moved, as a share of its interval. The ends are noisier, so they count less."""
    if before.lower is None or after.lower is None:
        return 0.0
    (low, high), (new_low, new_high) = claims.ends(before), claims.ends(after)
    middle = abs(claims.point(after) - claims.point(before))
    return max(middle, abs(new_low - low) / 3, abs(new_high - high) / 3) / (high - low or 1.0)


def _estimates(old: View, new: View) -> tuple[list[Moved], str]:
    """The rows that moved, and a count. Effects are compared, or means if there is no factor."""
    was, now = (_printed(view, effects=bool(new.study.factors)) for view in (old, new))
    shifts = {key: _shift(was[key].row, now[key].row) for key in now if key in was}
    moved = []
    for key in sorted(shifts, key=shifts.__getitem__, reverse=True):
        before, after = was[key], now[key]
        turn = _turn(before, after)
        if turn or shifts[key] > NOISE:
            # The earlier number is likely to be the very one that is now withheld.
            earlier = "printed" if after.row.withheld else before.text
            moved.append((after.name, earlier, after.text, turn))
    if moved:
        parts = [f"Of {counted(len(shifts), 'estimate')} in both versions, {len(moved):,} moved."]
    elif any(shifts.values()):
        parts = [f"None moved by more than {exact_percent(NOISE)} of the width of its interval."]
    else:
        parts = ["None moved."] if shifts else []
    for way, n in (("new", len(now) - len(shifts)), ("gone", len(was) - len(shifts))):
        if n:
            parts.append(f"{counted(n, 'estimate is', 'estimates are')} {way}.")
    return sorted(moved, key=lambda row: not row[3]), " ".join(parts)


def _conclusions(moved: list[Moved]) -> str:
    turns = [f"{name} ({turn})" for name, _, _, turn in moved if turn]
    if not turns:
        return "None changed."
    return (
        f"{len(turns):,} changed, in where the interval lies or in its verdict: {series(turns, 2)}."
    )


def _findings(old: View, new: View) -> str:
    was, now = (
        dict.fromkeys(
            f"{each.check} ({view.model(each.model)})" if each.model else each.check
            for each in view.findings()
            if each.severity != "note"
        )
        for view in (old, new)
    )
    ways = {
        "New": [each for each in now if each not in was],
        "Gone": [each for each in was if each not in now],
    }
    return " ".join(f"{way}: {series(names)}." for way, names in ways.items() if names)


def _other_tables(before: Results, now: Results) -> str:
    def same(name: str) -> bool:
        """A column that a later release added is no change."""
        was, new = before.tables.get(name), now.tables.get(name)
        if was is None or new is None or not set(was.columns) <= set(new.columns):
            return False
        return new.select(was.columns).equals(was)

    compared = (EffectRow.TABLE, MeanRow.TABLE)
    names = [name for name in {**before.tables, **now.tables} if name not in compared]
    changed = [f"{name}.csv" for name in names if not same(name)]
    return f"Changed: {series(changed, 12)}." if changed else ""
