"""Headline numbers under names that a manuscript can keep using."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from matchlift.data.numbers import (
    SHARE,
    Estimated,
    Interval,
    NumberFormat,
    exact,
    number,
    probability,
)
from matchlift.data.results.estimates import (
    ComparisonRow,
    EffectRow,
    LeaderboardRow,
    MeanRow,
    ShareRow,
    SpreadRow,
)
from matchlift.data.results.grading import GradingRow
from matchlift.data.results.questions import (
    MEAN,
    SLOPE,
    CurveRow,
    DistributionRow,
    GradeRow,
    PassEffectRow,
    PassRow,
    RatioRow,
    SubgroupRow,
    SubgroupSpreadRow,
    TraitRow,
    WordingRow,
    ratio_format,
)
from matchlift.data.results.review import PositionRow
from matchlift.data.results.robustness import RobustnessRow
from matchlift.data.study import ALL_MODELS
from matchlift.reports.claims import estimated
from matchlift.reports.names import fingerprint, slug
from matchlift.reports.view import View

DIGITS = ("Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine")
SPELT = {ord(str(digit)): word for digit, word in enumerate(DIGITS)}
# Of a longer table only the means over models are named, which TeX's memory can hold.
MOST_ROWS = 1500

type Asked = CurveRow | SubgroupRow | SubgroupSpreadRow | TraitRow | WordingRow
type Rate = GradeRow | DistributionRow | PassRow | PassEffectRow
type Named = (
    EffectRow
    | MeanRow
    | LeaderboardRow
    | SpreadRow
    | ShareRow
    | ComparisonRow
    | PositionRow
    | Asked
    | GradingRow
    | RobustnessRow
    | RatioRow
    | Rate
)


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


def headlines(view: View, earlier: Mapping[str, str] | None = None) -> list[Headline]:
    """Every number. `earlier` maps `about` to the last version's name, which is kept.

    Any other name that would not be unique gets letters that depend only on what it stands for.
    """
    earlier, prefix = earlier or {}, view.study.report.prefix or ""
    found = [
        replace(each, name=earlier.get(each.about, each.name), prefix=prefix) for each in _all(view)
    ]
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
    for word, rows in _tables(view).items():
        named = estimated(rows)
        if len(named) > MOST_ROWS:
            named = [row for row in named if getattr(row, "model", "") == ALL_MODELS][:MOST_ROWS]
        for row in named:
            about = [word, row.group, *_keys(row)]
            name = _name(about, row)
            for suffix, text in _texts(view, row).items():
                yield Headline(f"{name}-{suffix}".rstrip("-"), json.dumps([*about, suffix]), text)


def _tables(view: View) -> dict[str, Sequence[Named]]:
    """Each table under the first word of its names."""
    return {
        "effect": view.rows(EffectRow),
        "mean": view.rows(MeanRow),
        "score": view.rows(LeaderboardRow),
        "spread": view.rows(SpreadRow),
        "share": view.rows(ShareRow),
        "difference": view.rows(ComparisonRow),
        "position": view.rows(PositionRow),
        "curve": view.rows(CurveRow),
        "subgroup": view.rows(SubgroupRow),
        "subgroup-spread": view.rows(SubgroupSpreadRow),
        "trait": view.rows(TraitRow),
        "wording": view.rows(WordingRow),
        "grading": [row for row in view.rows(GradingRow) if row.term],
        "robust": view.rows(RobustnessRow),
        "ratio": view.rows(RatioRow),
        "grade": view.rows(GradeRow),
        "distribution": view.rows(DistributionRow),
        "pass": view.rows(PassRow),
        "pass-effect": view.rows(PassEffectRow),
    }


def _keys(row: Named) -> tuple[str, ...]:
    """The rest of a name."""
    match row:
        case EffectRow():
            return row.outcome, row.term, row.model
        case MeanRow():
            return row.outcome, row.cell, row.against, row.model
        case LeaderboardRow():
            return row.outcome, row.model
        case SpreadRow():
            return row.outcome, row.term
        case ShareRow():
            return row.outcome, row.share, row.cell, row.model
        case ComparisonRow():
            return row.outcome, row.term, row.model, row.other
        case PositionRow():
            return row.model, row.position
        case CurveRow():
            return row.outcome, row.term, row.level, row.model
        case SubgroupRow():
            return row.outcome, row.term, row.column, row.level, row.against, row.model
        case SubgroupSpreadRow():
            return row.outcome, row.term, row.column, row.model
        case TraitRow():
            return row.outcome, row.term, row.trait, row.level, row.against
        case GradingRow():
            return row.outcome, row.term, row.measure, row.model
        case RobustnessRow():
            return row.outcome, row.term, row.analysis, row.model
        case WordingRow():
            return row.outcome, row.term, row.template, row.model
        case RatioRow():
            return row.outcome, row.scale, row.term, row.model
        case GradeRow():
            return row.outcome, exact(row.grade).replace("−", "minus "), row.term, row.model
        case DistributionRow():
            return row.outcome, exact(row.grade).replace("−", "minus "), row.cell, row.model
        case PassRow() | PassEffectRow():
            where = row.cell if isinstance(row, PassRow) else row.term
            rule = "any" if row.metric == "pass@k" else "all"
            return row.outcome, rule, str(row.k), where, row.model


def _name(about: Sequence[str], row: Named) -> str:
    parts = list(about)
    if isinstance(row, MeanRow) and row.against and row.against == row.cell:
        parts.remove(row.against)
    return "-".join(slug(part) for part in parts if part)


def _is_level(view: View, row: Named) -> bool:
    """Whether the number is a mean or a share, and no difference or change."""
    if isinstance(row, ShareRow | PositionRow | DistributionRow | PassRow):
        return True
    mean = isinstance(row, MeanRow | LeaderboardRow | CurveRow)
    if isinstance(row, SubgroupRow | TraitRow | WordingRow) and row.term == MEAN:
        mean = not getattr(row, "against", "") and getattr(row, "level", "") != SLOPE
    return mean and not view.is_change(row.outcome)


def _format(view: View, row: Named) -> NumberFormat:
    if isinstance(
        row, ShareRow | PositionRow | DistributionRow | PassRow | GradeRow | PassEffectRow
    ):
        return SHARE
    return ratio_format(row) if isinstance(row, RatioRow) else view.format(row.outcome)


def _texts(view: View, row: Named) -> dict[str, str]:
    """Written as in the report: a share with its percent sign, a difference of shares in points."""
    fmt = _format(view, row)
    write = fmt.value if _is_level(view, row) else fmt.plain
    texts = {"": write(row.estimate)}
    intervals: dict[str, Estimated] = {"": row}
    if isinstance(
        row,
        EffectRow
        | MeanRow
        | ComparisonRow
        | CurveRow
        | SubgroupRow
        | TraitRow
        | WordingRow
        | RatioRow
        | GradeRow
        | PassEffectRow
        | DistributionRow
        | PassRow,
    ):
        intervals["observed-"] = row.unpooled
    if isinstance(row, EffectRow | ComparisonRow):
        intervals["joint-"] = Interval(row.estimate, row.joint_lower, row.joint_upper)
    for kind, interval in intervals.items():
        if interval.lower is not None:
            texts[f"{kind}lower"], texts[f"{kind}upper"] = (
                write(interval.lower),
                write(interval.upper),
            )
            texts[f"{kind}interval"] = fmt.bracket(interval)
    if not isinstance(row, SpreadRow) and row.observed is not None:
        texts["observed"] = write(row.observed)
    if isinstance(row, EffectRow | ComparisonRow) and row.p_positive is not None:
        texts["p-positive"] = probability(row.p_positive)
    if isinstance(row, LeaderboardRow):
        texts["p-best"] = probability(row.p_best)
    if isinstance(row, EffectRow) and row.control is not None and row.treated is not None:
        texts |= {"control": fmt.value(row.control), "treated": fmt.value(row.treated)}
    return texts
