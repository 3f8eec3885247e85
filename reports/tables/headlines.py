"""Headline numbers under names that a manuscript can keep using."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import polars as pl

from matchlift.data.display import Display
from matchlift.data.numbers import SHARE, Estimated, Interval, exact, number, probability
from matchlift.data.results import declared
from matchlift.data.results.estimates import EffectRow, Estimate, MeanRow
from matchlift.data.results.review import PositionRow
from matchlift.data.study import ALL_MODELS, COMPOSITE
from matchlift.reports import primary
from matchlift.reports.names import fingerprint, slug
from matchlift.reports.presenter.exhibit import Exhibit
from matchlift.reports.view import View

DIGITS = ("Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine")
SPELT = {ord(str(digit)): word for digit, word in enumerate(DIGITS)}
# Of a longer table only the means over models are named, which TeX's memory can hold.
MOST_ROWS = 1500
# Unless every number is asked for, a table of more rows than this has only these endings.
FEW_ROWS, USUAL = 60, ("", "interval")
_WORDS = {"pass@k": "any", "pass^k": "all"}


@dataclass(frozen=True)
class Headline:
    """`about` is what the number stands for, as JSON of the data's own names."""

    name: str
    about: str
    text: str
    prefix: str = ""

    @property
    def variable(self) -> str:
        """Its name in Quarto."""
        return f"{self.prefix}-{self.name}" if self.prefix else self.name

    @cached_property
    def macro(self) -> str:
        """A TeX command's name holds only letters, so digits are spelt."""
        camel = "".join(map(str.capitalize, self.name.split("-")))
        return (self.prefix or "ml") + camel.translate(SPELT)


def headlines(
    view: View, earlier: Mapping[str, str] | None = None, every: bool = False
) -> list[Headline]:
    """The numbers that an author is likely to quote, or `every` one.

    `earlier` maps `about` to the last version's name, which is kept. Any other name that would not
    be unique gets letters that depend only on what it stands for.
    """
    earlier, prefix = earlier or {}, view.study.report.prefix or ""
    numbers = [
        (replace(headline, name=earlier.get(headline.about, headline.name), prefix=prefix), usual)
        for headline, usual in _all(view)
    ]
    # Over all of them, so that a name does not depend on how many are written.
    uses = Counter(headline.macro for headline, _ in numbers)
    return [
        headline
        if uses[headline.macro] == 1 or headline.about in earlier
        else replace(headline, name=f"{headline.name}-{fingerprint(headline.about, 8)}")
        for headline, usual in numbers
        if every or usual or headline.about in earlier
    ]


def _all(view: View) -> Iterator[tuple[Headline, bool]]:
    """Each number, and whether it is written without being asked for."""
    counts = {"trials": "n_kept", "rows-read": "n_read", "items": "n_items", "models": "n_models"}
    for name, key in counts.items():
        if key in view.manifest:
            yield Headline(f"n-{name}", json.dumps([key]), number(view.manifest[key], 0)), True
    for kind in declared():
        yield from _of_table(view, kind) if kind.DISPLAYS else ()
    for row in view.rows(PositionRow)[:MOST_ROWS]:
        texts = {"": SHARE.value(row.estimate), "observed": SHARE.value(row.observed)}
        texts |= {"lower": SHARE.value(row.lower), "upper": SHARE.value(row.upper)}
        texts["interval"] = SHARE.bracket(row)
        about = ["position", row.group, row.model, row.position]
        yield from ((headline, end in USUAL) for end, headline in _named(about, about, texts))


def _of_table(view: View, kind: type[Estimate]) -> Iterator[tuple[Headline, bool]]:
    frame = view.results.frame_of(kind)
    if frame.filter(pl.col("estimate").is_not_null()).height <= MOST_ROWS:
        rows = view.rows(kind)
    elif "model" in kind.KEYS and ALL_MODELS in frame["model"]:
        rows = view.rows(kind, model=ALL_MODELS)[:MOST_ROWS]
    else:
        return
    rows = [row for row in rows if row.estimate is not None or row.withheld]
    last = sorted(kind.KEYS, key=lambda key: key == "model")
    usual = kind.DISPLAYS[0].macro or (kind.TABLE.replace("_", "-"), *last)
    first = (primary.outcome(view), COMPOSITE, "")
    for row in rows:
        display = next(
            (candidate for candidate in kind.DISPLAYS if candidate.where(row)), kind.DISPLAYS[0]
        )
        word, *keys = display.macro or usual
        about = [word, row.group, *(_spelt(row, key) for key in keys)]
        name = list(about)
        if isinstance(row, MeanRow) and row.against and row.against == row.cell:
            name.remove(row.against)
        leads = row.key("outcome") in first
        whole = len(rows) <= FEW_ROWS or (leads and display.rank in ("first", "main"))
        brief = display.section == "effects" or (
            leads and ("model" in display.down or row.key("model") in ("", ALL_MODELS))
        )
        for end, headline in _named(about, name, _texts(view, display, row)):
            yield headline, whole or (brief and end in USUAL)


def _named(
    about: Sequence[str], name: Sequence[str], texts: Mapping[str, str]
) -> Iterator[tuple[str, Headline]]:
    stem = "-".join(slug(part) for part in name if part)
    for end, text in texts.items():
        yield end, Headline(f"{stem}-{end}".rstrip("-"), json.dumps([*about, end]), text)


def _spelt(row: Estimate, key: str) -> str:
    value = getattr(row, key)
    if isinstance(value, float):
        return exact(value).replace("−", "minus ")
    return _WORDS[value] if key == "metric" and value in _WORDS else str(value)


def _texts(view: View, display: Display, row: Estimate) -> dict[str, str]:
    """Written as in the report: a share with its percent sign, a difference of shares in points."""
    if row.withheld:
        # A manuscript that quotes the number still compiles, and shows that it is gone.
        limits = map("".join, product(("", "observed-", "joint-"), ("lower", "upper", "interval")))
        sides = ("control", "treated") if isinstance(row, EffectRow) else ()
        chances = ("p-positive", "p-best") if display.ranked else ("p-positive",)
        return dict.fromkeys(("", *limits, "observed", *chances, *sides), "withheld")
    alone = Exhibit(view, display, "", [row], (), ())
    fmt = alone.format()
    write = fmt.value if alone.unit in ("mean", "share") and not alone.signed else fmt.plain
    texts = {"": write(row.estimate)}
    joint = Interval(row.estimate, row.joint_lower, row.joint_upper)
    intervals: dict[str, Estimated] = {"": row, "observed-": row.unpooled, "joint-": joint}
    for kind, interval in intervals.items():
        if interval.lower is not None:
            ends = {"lower": write(interval.lower), "upper": write(interval.upper)}
            texts |= {f"{kind}{end}": text for end, text in ends.items()}
            texts[f"{kind}interval"] = fmt.bracket(interval)
    if row.observed is not None:
        texts["observed"] = write(row.observed)
    probabilities = {
        "p-positive": row.p_positive if alone.signed else None,
        "p-best": row.p_best if display.ranked else None,
    }
    texts |= {end: probability(p) for end, p in probabilities.items() if p is not None}
    if isinstance(row, EffectRow) and row.control is not None and row.treated is not None:
        side = view.format(row.outcome).value
        texts |= {"control": side(row.control), "treated": side(row.treated)}
    return texts
