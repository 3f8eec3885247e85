"""Results as a section reads them: one group or all, with the author's labels and order."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from statistics import median
from typing import Any, cast

from matchlift.data.findings import Finding
from matchlift.data.numbers import SHARE, NumberFormat, digits_for
from matchlift.data.results import Results, declared
from matchlift.data.results.estimates import MEAN, EffectRow, Estimate, LeaderboardRow, MeanRow
from matchlift.data.rows import Row
from matchlift.data.scale import Scale
from matchlift.data.study import ALL_MODELS, COMPOSITE, SHARED_CONTROL, Study
from matchlift.data.values import natural_key
from matchlift.reports.names import slug
from matchlift.reports.terms import Terms

# With more groups than this, sections show them side by side instead of one after another.
MOST_DETAILED = 3
PIXELS_PER_INCH = 96
# A habit acts on both sides of a paired effect, and so leaves it standing.
CANCELLED_BY_PAIRING = ("position-bias", "target-imbalance", "habit-confound")


def ordered(names: Iterable[str], first: Sequence[str]) -> list[str]:
    """Those of `names` that are in `first`, in that order, and then the rest as they came."""
    rest = dict.fromkeys(names)
    return list(dict.fromkeys(name for name in first if name in rest) | rest)


def _printable[R: Row](row: R) -> R:
    """A withheld row keeps its keys and its counts, and no other number."""
    if not isinstance(row, Estimate) or not row.withheld:
        return row
    numbers = [
        column.name for column in fields(row) if isinstance(getattr(row, column.name), float)
    ]
    hidden: dict[str, Any] = {name: None for name in numbers if name not in row.KEYS}
    return replace(row, **hidden)


@dataclass(frozen=True)
class View:
    """`group` is None for the whole study."""

    results: Results
    group: str | None = None
    _rows: dict[type[Row], Sequence[Row]] = field(default_factory=dict, init=False, compare=False)
    _made: dict[object, Any] = field(default_factory=dict, init=False, compare=False)
    _formats: dict[str, NumberFormat] = field(default_factory=dict, init=False, compare=False)

    @property
    def study(self) -> Study:
        """The resolved study."""
        return self.results.study

    @property
    def manifest(self) -> dict[str, Any]:
        """What was read, and with what."""
        return dict(self.results.manifest)

    @property
    def protocol(self) -> dict[str, Any]:
        """How the trials were collected; empty unless matchlift collected them."""
        return dict(self.results.manifest.get("protocol") or {})

    @property
    def width(self) -> int:
        """The pixels that a figure may take, labels included."""
        return round(self.study.report.figure_width * PIXELS_PER_INCH)

    def once[T, *Rest](self, make: Callable[["View", *Rest], T], *rest: *Rest) -> T:
        """What `make` gives for this view and the rest, worked out only the first time."""
        if (make, rest) not in self._made:
            self._made[make, rest] = make(self, *rest)
        return cast(T, self._made[make, rest])

    def rows[R: Row](self, kind: type[R], /, **equal: object) -> list[R]:
        """This group's rows whose fields have these values, with models in the report's order.

        The report reads every row through here, and so cannot print a number that is withheld.
        """
        if kind not in self._rows:
            place = {model: index for index, model in enumerate(self.models)}
            self._rows[kind] = sorted(
                map(_printable, self._in_group(kind)),
                key=lambda row: place.get(getattr(row, "model", ""), len(place)),
            )
        rows = list(cast(Sequence[R], self._rows[kind]))
        for name, value in equal.items():
            rows = [row for row in rows if getattr(row, name) == value]
        return rows

    def _in_group[R: Row](self, kind: type[R]) -> list[R]:
        return [row for row in self.results.rows_of(kind) if self.group in (None, row.group)]

    def findings(self, *checks: str) -> list[Finding]:
        """What these checks (or all) found in this group or in the study as a whole."""
        return [
            finding
            for finding in self.results.rows_of(Finding)
            if (self.group is None or finding.group in ("", self.group))
            and (not checks or finding.check in checks)
        ]

    @cached_property
    def warnings(self) -> list[Finding]:
        """The findings that are warnings or errors."""
        return [finding for finding in self.findings() if finding.severity != "note"]

    def weakening(self, row: Estimate) -> list[Finding]:
        """The warnings that bear on a row which is printed, apart from those on other models."""
        outcomes, composite = {row.key("outcome")}, self.study.composite
        if composite and row.key("outcome") == COMPOSITE:
            outcomes |= set(composite.outcomes)
        is_paired = row.key("term") not in ("", MEAN) and getattr(row, "paired", True) is not False
        models = dict.fromkeys(("", SHARED_CONTROL, row.key("model")))
        return [
            finding
            for model in models
            for finding in self._warnings_of.get(model, ())
            if not (is_paired and finding.check in CANCELLED_BY_PAIRING)
            and any(
                finding.touches(
                    group=row.group,
                    outcome=outcome,
                    cells=[row.key("cell")] if row.key("cell") else (),
                    term=row.term_name,
                    table=row.TABLE,
                    keys={key: row.key(key) for key in row.KEYS},
                )
                for outcome in outcomes
            )
        ]

    @cached_property
    def _warnings_of(self) -> dict[str, list[Finding]]:
        by_model: dict[str, list[Finding]] = {}
        for finding in self.warnings:
            # What is withheld, widened or unplanned says so in its own place.
            marked = finding.consequence == "widen" or finding.check == "unplanned-analysis"
            if not finding.withholds and not marked:
                by_model.setdefault(finding.model, []).append(finding)
        return by_model

    def is_withheld(self, group: str, outcome: str, model: str) -> bool:
        """Whether any effect or mean of the model is, so that counts must not give it away."""
        return (group, outcome, model) in self._withheld

    @cached_property
    def _withheld(self) -> set[tuple[str, str, str]]:
        rows: list[EffectRow | MeanRow] = [*self.rows(EffectRow), *self.rows(MeanRow)]
        return {(row.group, row.outcome, row.model) for row in rows if row.withheld}

    def is_unplanned(self, setting: str = "", outcome: str = "", term: str = "") -> bool:
        """Whether the locked plan lacks this setting, outcome or contrast, or has it otherwise."""
        changed = self.protocol.get("unplanned_settings")
        if not changed:
            return False
        # What the estimate rests on. A change to the rows or their roles bears on every one.
        paths = [["data"], ["columns"], [setting], ["outcomes", outcome]]
        if contrast := self.results.terms.get(term):
            section = {"named": "contrasts", "trend": "trend"}.get(contrast.kind, "compare")
            paths += [["factors", factor] for factor in contrast.levels]
            paths += (
                [] if contrast.levels else [[section] if section == "trend" else [section, term]]
            )
        # These add a question about an outcome, and leave its other estimates as planned.
        others = {"scale", "grades", "pass_k", "threshold"} - {setting}
        return any(
            all(path) and all(a == b for a, b in zip(path, change, strict=False))
            for path in paths
            for change in changed
            if change[0] != "outcomes" or others.isdisjoint(change[2:3])
        )

    def is_mute(self, group: str, outcome: str, model: str) -> bool:
        """Whether the model has trials there and none is valid, even if they were given a score."""
        return self._valid.get((group, outcome, model)) == 0

    def mute(self, outcome: str) -> list[str]:
        """The models with no valid trial in any group."""
        return [
            model
            for model in self.models
            if {self._valid.get((group, outcome, model)) for group in self.groups} - {None} == {0}
        ]

    @cached_property
    def _valid(self) -> Counter[tuple[str, str, str]]:
        valid = Counter[tuple[str, str, str]]()
        rows = [row for row in self._in_group(MeanRow) if row.n_trials]
        # A control that all models share is no reply of theirs. Only there does (all) count less.
        beyond_all = Counter[tuple[str, ...]]()
        for row in rows if self.findings("shared-control") else ():
            sign = -1 if row.model == ALL_MODELS else 1
            beyond_all[row.group, row.outcome, row.cell, row.against] += sign * row.n_trials
        for row in rows:
            if beyond_all[row.group, row.outcome, row.cell, row.against] <= 0:
                valid[row.group, row.outcome, row.model] += row.n_trials - row.n_invalid
        return valid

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
        return [name for name in names if name not in (ALL_MODELS, SHARED_CONTROL)]

    @cached_property
    def outcomes(self) -> list[str]:
        """The outcomes that have rows, in the author's order or else the study's."""
        return self._values("outcome", [*self.study.report.order.outcomes, *self.study.outcomes])

    def _values(self, column: str, first: Sequence[str]) -> list[str]:
        # Other tables have some of the same values, unless the study has no outcome.
        main: list[type[Estimate]] = [MeanRow, EffectRow, LeaderboardRow]
        for kinds in (main, declared()):
            rows = [row for kind in kinds for row in self._in_group(kind)]
            if rows:
                break
        names = {getattr(row, column) for row in rows if hasattr(row, column)}
        return ordered(sorted(names, key=natural_key), first)

    @cached_property
    def terms(self) -> Terms:
        """Terms and cells in words."""
        return Terms(self.results)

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

    def in_group(self, name: str) -> str:
        """`in tic-tac-toe`, or `for round 3` where the label alone would say nothing."""
        label = self.group_label(name)
        if not label or label[0].isalpha():
            return label and f"in {label}"
        return f"for {self.study.columns.by_name} {label}"

    @property
    def within(self) -> str:
        """` (task: sports)` for a view of one group."""
        return f" ({self.study.columns.by_name}: {self.group_label()})" if self.group else ""

    def scale(self, outcome: str) -> Scale:
        """What kind of number the outcome is."""
        return self.results.scale(outcome)

    def is_change(self, outcome: str) -> bool:
        """Whether the outcome is analysed as a change from its baseline."""
        return self.scale(outcome).is_change

    def format(self, outcome: str) -> NumberFormat:
        """How the outcome is written, alike in every group."""
        if outcome not in self._formats:
            self._formats[outcome] = self._format(outcome)
        return self._formats[outcome]

    def _format(self, outcome: str) -> NumberFormat:
        if self.scale(outcome).is_share:
            return SHARE
        composite = outcome == COMPOSITE and outcome not in self.study.outcomes
        rows_of = self.results.rows_of
        tables: list[Sequence[EffectRow | MeanRow | LeaderboardRow]] = (
            [rows_of(LeaderboardRow)] if composite else [rows_of(EffectRow), rows_of(MeanRow)]
        )
        for rows in tables:
            widths = [
                row.upper - row.lower
                for row in rows
                if row.outcome == outcome and row.upper is not None and row.lower is not None
            ]
            if widths:
                return NumberFormat(digits=digits_for(median(widths) / 2))
        return NumberFormat(digits=2)

    def name(self, *parts: str) -> str:
        """A file's name for a figure or table of this group: `name("effects", outcome)`."""
        return "-".join(slug(part) for part in (*parts, self.group) if part)
