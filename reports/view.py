"""Results as a section reads them: one group or all, with the author's labels and order."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from matchlift.data.findings import Finding
from matchlift.data.results import Results, tables
from matchlift.data.study import ALL_MODELS, COMPOSITE, Study
from matchlift.reports.names import slug
from matchlift.reports.numbers import Scale, digits_for
from matchlift.reports.terms import Terms

type Row = dict[str, Any]

# With more groups than this, sections show them side by side instead of one after another.
MOST_DETAILED = 3
PIXELS_PER_INCH = 96
SCHEMAS = tables.ESTIMATES | {"findings": tables.FINDINGS}


def natural(name: str) -> list[tuple[int, int, str]]:
    """A sort key under which `m2` comes before `m10`."""
    parts = re.split(r"([0-9]{1,18})", name.casefold())
    return [(0, int(part), "") if index % 2 else (1, 0, part) for index, part in enumerate(parts)]


def ordered(names: Iterable[str], first: Sequence[str]) -> list[str]:
    """Those of `names` that are in `first`, in that order, and then the rest as they came."""
    rest = dict.fromkeys(names)
    return list(dict.fromkeys(name for name in first if name in rest) | rest)


@dataclass(frozen=True)
class View:
    """`group` is None for the whole study."""

    results: Results
    group: str | None = None

    @property
    def study(self) -> Study:
        """The resolved study."""
        return self.results.study

    @property
    def manifest(self) -> dict[str, Any]:
        """What was read, and with what."""
        return dict(self.results.manifest)

    @property
    def width(self) -> int:
        """The pixels that a figure may take, labels included."""
        return round(self.study.report.figure_width * PIXELS_PER_INCH)

    def table(self, name: str, **equal: object) -> pl.DataFrame:
        """This group's rows whose columns have these values; empty if there is no such table."""
        frame = self.results.tables.get(name)
        if frame is None:
            if name not in SCHEMAS:
                return pl.DataFrame()
            frame = pl.DataFrame(schema=dict(SCHEMAS[name]))
        if self.group is not None and "group" in frame.columns:
            equal["group"] = self.group
        return frame.filter(**equal) if equal else frame

    def rows(self, name: str, **equal: object) -> list[Row]:
        """The same as dicts, with models in the report's order."""
        rows = self.table(name, **equal).to_dicts()
        place = {model: index for index, model in enumerate(self.models)}
        return sorted(rows, key=lambda row: place.get(row.get("model", ""), len(place)))

    def findings(self, *checks: str) -> list[Finding]:
        """What these checks (or all) found in this group or in the study as a whole."""
        return [finding for finding in self._findings if not checks or finding.check in checks]

    @cached_property
    def warnings(self) -> list[Finding]:
        """Warnings and errors; where the review merged many, each of those instead."""
        single = (each for each in self._findings if "review_details.csv" not in each.message)
        return [
            each for each in (*single, *self._read("review_details")) if each.severity != "note"
        ]

    @cached_property
    def _findings(self) -> list[Finding]:
        return self._read("findings")

    def _read(self, name: str) -> list[Finding]:
        rows = View(self.results).table(name).fill_null("").to_dicts()
        return [
            Finding(**{name: row.get(name, "") for name in tables.FINDINGS})
            for row in rows
            if self.group is None or row["group"] in ("", self.group)
        ]

    @cached_property
    def groups(self) -> list[str]:
        """The values of `by`; one empty text without it."""
        # A composite over the groups has rows that belong to none.
        named = [name for name in self._values("group", self.study.report.order.groups) if name]
        return named or [""]

    def split(self) -> list["View"]:
        """A view of each group."""
        return self._split

    @cached_property
    def _split(self) -> list["View"]:
        return [View(self.results, group) for group in self.groups]

    def detailed(self) -> list["View"]:
        """The groups if they are few enough to go through one by one, else nothing."""
        return self.split() if len(self.groups) <= MOST_DETAILED else []

    @cached_property
    def models(self) -> list[str]:
        """Every model, with an estimate or not, without `(all)`."""
        names = self._values("model", self.study.report.order.models)
        return [name for name in names if name != ALL_MODELS]

    @cached_property
    def outcomes(self) -> list[str]:
        """The outcomes that have rows, in the author's order or else the study's."""
        return self._values("outcome", [*self.study.report.order.outcomes, *self.study.outcomes])

    def _values(self, column: str, first: Sequence[str]) -> list[str]:
        frames = (self.table(name) for name in ("means", "effects", "leaderboard"))
        names = {name for frame in frames for name in frame[column].unique()}
        return ordered(sorted(sorted(names), key=natural), first)

    @cached_property
    def terms(self) -> Terms:
        """Terms and cells in words."""
        return Terms(self.study, self.manifest.get("levels") or {})

    def model(self, name: str) -> str:
        """A model's label."""
        default = "All models" if name == ALL_MODELS else name
        return self.study.report.labels.models.get(name, default)

    def outcome(self, name: str) -> str:
        """An outcome's label."""
        return self.study.report.labels.outcomes.get(name, name)

    def group_label(self, name: str | None = None) -> str:
        """The label of a value of `by`, by default this view's."""
        name = (self.group or "") if name is None else name
        return self.study.report.labels.groups.get(name, name)

    def is_change(self, outcome: str) -> bool:
        """Whether the outcome is analysed as a change from its baseline."""
        spec = self.study.outcomes.get(outcome)
        return spec is not None and spec.baseline is not None

    def scale(self, outcome: str) -> Scale:
        """How the outcome is written, alike in every group."""
        if outcome not in self._scales:
            self._scales[outcome] = self._scale(outcome)
        return self._scales[outcome]

    @cached_property
    def _scales(self) -> dict[str, Scale]:
        return {}

    def _scale(self, outcome: str) -> Scale:
        spec = self.study.outcomes.get(outcome)
        if spec and spec.kind in ("binary", "matched") and spec.invalid in (None, 0, 1):
            return Scale(share=True)
        whole = View(self.results)
        for name in ("leaderboard",) if outcome == COMPOSITE and not spec else ("effects", "means"):
            widths = whole.table(name, outcome=outcome).select(pl.col("upper") - pl.col("lower"))
            if (width := widths.median().item()) is not None:
                return Scale(digits=digits_for(width / 2))
        return Scale(digits=2)

    def name(self, *parts: str) -> str:
        """A file's name for a figure or table of this group: `name("effects", outcome)`."""
        return "-".join(slug(part) for part in (*parts, self.group) if part)
