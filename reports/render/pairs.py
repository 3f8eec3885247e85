"""The differences between models, ready for the web page on which a reader picks any two."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import polars as pl

from matchlift.data.numbers import SHARE, Interval, NumberFormat, digits_for
from matchlift.data.results import declared
from matchlift.data.results.beyond_means import WinChanceRow
from matchlift.data.results.estimates import MEAN, ComparisonRow, DifferenceRow
from matchlift.reports import claims, primary
from matchlift.reports.presenter.exhibit import Exhibit
from matchlift.reports.view import View

_NUMBERS = ("estimate", "lower", "upper", "joint_lower", "joint_upper")
_NO_DIFFERENCE = {"difference": 0, "ratio": 1, "chance": 50}
_PLACE = ("group", "table", "outcome", "term", "keys")


@dataclass(frozen=True)
class _Quantity:
    """What is compared, with a row for each pair.

    The page shows the quantities of one `topic` at a time.
    """

    topic: str
    label: str
    rows: pl.DataFrame
    fmt: NumberFormat
    kind: Literal["difference", "ratio", "chance"] = "difference"

    @property
    def unit(self) -> str:
        points = " (points)" if self.fmt.share else ""
        return {"difference": points, "ratio": " (divided)", "chance": " (percent)"}[self.kind]


def pairs(view: View) -> dict[str, Any] | None:
    """For style/page.js: the models' labels, and for each quantity its differences by pair.

    A pair is two places among the models, such as `0 3`, and its difference is the first minus the
    second: the estimate, its interval, its joint interval and the items, or else why it has none.
    """
    quantities = [*_of_outcomes(view), *_asked(view), *_of_battles(view)]
    named = {name for each in quantities for side in ("model", "other") for name in each.rows[side]}
    models = sorted(named, key=lambda name: ([*view.models, name].index(name), name))
    if not models:
        return None
    places = {model: place for place, model in enumerate(models)}
    return {
        "models": list(map(view.model, models)),
        "quantities": [
            {
                "topic": quantity.topic,
                "label": quantity.label + quantity.unit,
                "reference": _NO_DIFFERENCE[quantity.kind],
                "pairs": dict(_differences(view, quantity, places)),
            }
            for quantity in quantities
        ],
    }


def _of_outcomes(view: View) -> Iterator[_Quantity]:
    frame = view.results.frame_of(ComparisonRow)
    if frame.is_empty():
        return
    first = pl.col("outcome") == primary.outcome(view)
    for rows in frame.sort(~first, maintain_order=True).partition_by("group", "outcome", "term"):
        group, outcome, name = rows.select("group", "outcome", "term").row(0)
        what, term = (
            f"effect of {claims.quoted(view.terms.term(name))}",
            view.results.terms.get(name),
        )
        if name == MEAN:
            what = "mean over the conditions that both have" if view.study.factors else "mean"
        elif term and term.kind == "cell":
            what += " against the all-control cell"
        label = f"{view.outcome(outcome)} {view.in_group(group)}".strip()
        yield _Quantity(label, claims.capital(what), rows, view.format(outcome))


def _asked(view: View) -> Iterator[_Quantity]:
    """The other questions that the report's body tells of."""
    stored = view.results.frame_of(DifferenceRow).partition_by(*_PLACE, as_dict=True)
    for kind in declared():
        if not any(table == kind.TABLE for _, table, *_ in stored):
            continue
        for row in view.rows(kind):
            template = DifferenceRow.of(row)
            rows = stored.pop(tuple(getattr(template, key) for key in _PLACE), None)
            display = next((each for each in kind.DISPLAYS if each.where(row)), None)
            if rows is None or not display or display.rank not in ("lead", "first", "body"):
                continue
            exhibit = Exhibit(view, display, "", [row], kind.KEYS, ())
            subject = exhibit.fill(display.subject, model="")
            keys = [key for key in kind.KEYS if key not in ("model", "outcome")]
            labels = (exhibit.label(row, key) for key in keys)
            unsaid = ", ".join(dict.fromkeys(label for label in labels if label not in subject))
            label = claims.capital(subject) + (f": {unsaid}" if unsaid else "")
            parts = (display.title or display.section, exhibit.label(row, "outcome"))
            topic = f"{': '.join(filter(None, parts))} {view.in_group(row.group)}".strip()
            quantity = _Quantity(topic, label, rows, exhibit.format())
            yield replace(quantity, kind="ratio") if display.unit == "ratio" else quantity


def _of_battles(view: View) -> Iterator[_Quantity]:
    frame = view.results.frame_of(WinChanceRow).with_columns(outcome=pl.lit(""))
    for rows in frame.partition_by("group"):
        topic = f"battles {view.in_group(rows['group'][0])}".strip()
        yield _Quantity(topic, "Chance that the first beats the second", rows, SHARE, "chance")


def _differences(
    view: View, quantity: _Quantity, places: dict[str, int]
) -> Iterator[tuple[str, str | list[str | int]]]:
    rows, fmt = quantity.rows, quantity.fmt
    # A slope's differences can be far smaller than the outcome's other numbers.
    width = rows.select((pl.col("upper") - pl.col("lower")).median() * fmt.factor).item()
    fmt = replace(fmt, digits=min(max(fmt.digits, digits_for(width) - 1), fmt.digits + 4))
    group, outcome = rows.select("group", "outcome").row(0)
    mute = {model for model in places if view.is_mute(group, outcome, model)}

    def written(numbers: list[Any], n_items: int) -> list[str | int]:
        estimate, lower, upper, *joint = numbers
        ends = [*fmt.ends(Interval(None, lower, upper)), *fmt.ends(Interval(None, *joint))]
        return [fmt.plain(estimate, signed=quantity.kind == "difference"), *ends, n_items]

    columns = rows.select("model", "other", "withheld", "n_items", *_NUMBERS)
    for model, other, withheld, n_items, *numbers in columns.iter_rows():
        pair = f"{places[model]} {places[other]}"
        if withheld:
            yield pair, f"withheld by the check “{withheld}”"
        elif model in mute or other in mute:
            yield pair, f"{view.model(model if model in mute else other)} gave no valid reply"
        elif numbers[0] is None:
            yield pair, "the two have too few items in common in these conditions"
        else:
            yield pair, written(numbers, n_items)
            # For the other order the page changes the sign, which is right only for a difference.
            if quantity.kind != "difference":
                mirror = [_mirrored(numbers[at], quantity.kind) for at in (0, 2, 1, 4, 3)]
                yield f"{places[other]} {places[model]}", written(mirror, n_items)


def _mirrored(value: float | None, kind: str) -> float | None:
    if value is None:
        return None
    if kind == "chance":
        return 1 - value
    return 1 / value if value else None
