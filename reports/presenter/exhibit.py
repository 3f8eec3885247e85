"""The rows that one table and one figure show: their labels, their layout and their unit."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from statistics import median

from matchlift.data.display import Display, Unit
from matchlift.data.findings import Finding
from matchlift.data.numbers import SHARE, NumberFormat, counted, digits_for, exact, series
from matchlift.data.results.beyond_means import OVERALL
from matchlift.data.results.estimates import MEAN, Estimate, LeaderboardRow
from matchlift.data.study import ALL_MODELS
from matchlift.reports import claims, primary
from matchlift.reports.claims import quoted
from matchlift.reports.document import Behind
from matchlift.reports.view import View

REFERENCES: dict[Unit, float] = {
    "effect": 0,
    "difference": 0,
    "points": 0,
    "coefficient": 0,
    "ratio": 1,
}
NOUNS = {"term": "contrast", "cell": "condition"}
UNPLANNED = " ‡"
FEW_PANELS = 4


@dataclass(frozen=True)
class Exhibit:
    """Rows of one table of estimates, each of which has a number or is withheld.

    The values of the keys in `down` are its lines, and those of the other keys that vary are its
    panels. If it is `averaged`, each row stands for all models. A `typed` one has the names of the
    CSV files in place of the report's labels, and a `brief` one is for page one.
    """

    view: View
    display: Display
    name: str
    rows: Sequence[Estimate]
    keys: tuple[str, ...]
    down: tuple[str, ...]
    averaged: bool = False
    typed: bool = False
    brief: bool = False
    # The ids of the rows that a warning weakens.
    weakened: frozenset[int] = field(default=frozenset(), repr=False)

    @property
    def outcome(self) -> str:
        """Empty where the question has none."""
        return self.rows[0].key("outcome")

    def only(self, rows: Iterable[Estimate]) -> "Exhibit":
        """The same for some of the rows."""
        return replace(self, rows=list(rows))

    # Labels

    def label(self, row: Estimate, key: str) -> str:
        """The row's value of a key, as a reader sees it."""
        view, value = self.view, row.group if key == "group" else row.key(key)
        if key in self.display.labels:
            return self.display.labels[key](row)
        if key == "model":
            if value == ALL_MODELS and 0 < row.n_models < len(view.models):
                some = counted(row.n_models, "model")
                return f"(all {row.n_models:,})" if self.typed else f"Mean of {some}"
            name = value if self.typed else view.model(value)
            return f"{name} (reference)" if value in (view.study.reference or ()) else name
        if key == "cell" and row.key("against") not in ("", value):
            return f"{view.terms.cell(value)} (target of {view.terms.cell(row.key('against'))})"
        if not value or self.typed:
            return value
        if isinstance(number := getattr(row, key), float):
            return exact(number)
        words = {
            "group": view.group_label,
            "other": view.model,
            "outcome": view.outcome,
            "term": view.terms.term,
            "cell": view.terms.cell,
        }
        return words.get(key, str)(value)

    def noun(self, key: str) -> str:
        """What one value of a key is called."""
        return self.display.nouns.get(key) or NOUNS.get(key, key)

    @cached_property
    def varying(self) -> dict[str, int]:
        """The keys in which the rows differ, with the number of their values."""
        counts = {key: len({self.label(row, key) for row in self.rows}) for key in self.keys}
        return {key: count for key, count in counts.items() if count > 1}

    @cached_property
    def side(self) -> list[str]:
        """The keys that tell its lines apart."""
        return [key for key in self.down if key in self.varying]

    @property
    def line_keys(self) -> list[str]:
        """The same, or for a single line the key that names it."""
        return self.side or [*self.down, "model"][:1]

    @cached_property
    def across(self) -> list[str]:
        """The keys that tell its panels apart."""
        return [key for key in self.varying if key not in self.down]

    def labels(self, row: Estimate, keys: Iterable[str]) -> tuple[str, ...]:
        """The row's labels in a table or a figure, where an unplanned comparison is marked."""
        unplanned = self.view.is_unplanned(term=row.key("term"))
        return tuple(
            self.label(row, key) + (UNPLANNED if key == "term" and unplanned else "")
            for key in keys
        )

    def line(self, row: Estimate) -> tuple[str, ...]:
        """The labels of the row's line, which name its models if other lines have others."""
        *first, last = self.labels(row, self.line_keys)
        if len(self._whose) > 1 and self._models(row) != self._whose[0]:
            last += f" ({self._models(row)})"
        return (*first, last)

    def _models(self, row: Estimate) -> str:
        if row.key("model") == ALL_MODELS:
            return counted(row.n_models, "model") if row.n_models else "models"
        return self.view.model(row.key("model"))

    @cached_property
    def _whose(self) -> list[str]:
        """The sets of models behind averaged rows, the largest first."""
        rows = claims.estimated(self.rows) if self.averaged and self.view.models[1:] else []
        rows.sort(key=lambda row: (row.key("model") != ALL_MODELS, -row.n_models))
        return list(dict.fromkeys(map(self._models, rows)))

    @property
    def whose(self) -> str:
        """`averaged over 3 models`, or `for gpt-4`, where no line or panel names the models."""
        if not self._whose:
            alone = "model" in self.keys and "model" not in self.varying and self.view.models[1:]
            return f"for {self.label(self.rows[0], 'model')}" if alone else ""
        if all(row.key("model") != ALL_MODELS for row in claims.estimated(self.rows)):
            return f"for {series(self._whose, 3)}"
        return f"averaged over {self._whose[0]}" + (" unless stated" if self._whose[1:] else "")

    def fill(self, template: str, **words: str) -> str:
        """One of the display's texts, for what all these rows have in common."""
        values = {**self._words, **words}

        def optional(part: re.Match[str]) -> str:
            known = all(values.get(key) for key in re.findall(r"\{(\w+)\}", part[1]))
            return part[1] if known else ""

        chosen = re.sub(r"\[([^\]]*)\]", optional, template)
        return re.sub(r"\{(\w+)\}", lambda place: values.get(place[1], ""), chosen)

    @cached_property
    def _words(self) -> dict[str, str]:
        view, row = self.view, self.rows[0]
        fixed = {key: self.label(row, key) for key in row.KEYS if key not in self.varying}
        # Names from the data are set off from the sentence around them.
        plain = ("model", "other", *self.display.labels)
        if row.key("term") in (MEAN, OVERALL):
            fixed.pop("term", None)
        words = {
            key: label if key in plain else quoted(label) for key, label in fixed.items() if label
        }
        quantity = claims.measure(view, self.outcome) if self.outcome else ""
        cause, effect = claims.cause(view, {member.key("term") for member in self.rows}, quantity)
        if "other" in self.varying:
            words["other"] = "each reference"
        return {**words, "quantity": quantity, "cause": cause, "effect": effect}

    def behind(self, rows: Sequence[Estimate]) -> Behind:
        """The trials behind these rows, by the keys that they share."""
        places = {(row.group, *map(row.key, ("outcome", "model", "term", "cell"))) for row in rows}
        return Behind.common(
            ["" if name in (ALL_MODELS, MEAN) else name for name in place] for place in places
        )

    @property
    def subject(self) -> str:
        """What the rows estimate, as a noun."""
        return self.fill(self.display.subject)

    # Layout

    def panels(self) -> dict[tuple[str, ...], "Exhibit"]:
        """The rows of each panel, under its labels."""
        rows: dict[tuple[str, ...], list[Estimate]] = {}
        for row in self.rows:
            rows.setdefault(self.labels(row, self.across), []).append(row)
        return {labels: self.only(members) for labels, members in rows.items()}

    def overall(self) -> "Exhibit":
        """Only the rows that stand for all models, if the question has them."""
        if "model" not in self.keys:
            return self
        places = by_place(self.rows).values()
        rows = [members[-1] for members in places if not members[1:] or is_mean(members[-1])]
        if len(rows) < len(places):
            return self
        keys, down = (
            tuple(key for key in held if key != "model") for held in (self.keys, self.down)
        )
        return replace(self, rows=rows, keys=keys, down=down, averaged=True)

    def arranged(self, most: int, *, in_lines: bool = True) -> "Exhibit":
        """In at most so many panels: models give way to their mean, and then panels become lines.

        With `in_lines`, panels that would have only one line each become lines as well.
        """
        crowded = len(self.panels()) > most
        shown = self.overall() if crowded or "model" not in self.down else self
        while shown.across and (len(shown.panels()) > most or (in_lines and not shown.side)):
            longest = max(shown.across, key=shown.varying.__getitem__)
            shown = replace(shown, down=(longest, *shown.down))
        return shown

    def leading(self) -> "Exhibit":
        """Only the contrasts that the report leads with, if it has any of them."""
        terms = {} if self.display.rank == "lead" else primary.contrasts(self.view, self.outcome)
        return self.only([row for row in self.rows if row.key("term") in terms] or self.rows)

    def asked(self) -> list["Exhibit"]:
        """The study's own comparisons and trends, if it has any beside the leading contrasts."""
        terms = self.view.results.terms.values()
        asked = {term.name for term in terms if term.kind in ("custom", "trend")}
        asked -= {row.key("term") for row in self.leading().rows}
        rows = [row for row in self.rows if row.key("term") in asked]
        return [self.only(rows)] if rows else []

    def others(self) -> list["Exhibit"]:
        """All other contrasts; or only those, where there are groups or a named contrast leads."""
        leading = {row.key("term") for row in self.leading().rows}
        if leading & self.view.study.contrasts.keys() or "group" in self.varying:
            return self.asked()
        rest = [row for row in self.rows if row.key("term") not in leading]
        return [self.only(rest)] if rest else []

    def in_brief(self) -> "Exhibit":
        """Only what is told, where groups would otherwise make many panels."""
        if "group" not in self.varying or len(self.panels()) <= FEW_PANELS:
            return self
        told = {row.key("term") for part in (self.leading(), *self.asked()) for row in part.rows}
        return self.only(row for row in self.rows if row.key("term") in told)

    def ordered(self) -> "Exhibit":
        """With the highest model or group first and the mean last, unless the study orders them."""
        order = self.view.study.report.order
        given = {"model": order.models, "group": order.groups}
        if len(self.side) != 1 or given.get(self.side[0], True) or not self.is_comparable:
            return self
        # A panel that only some lines have would decide the order by its presence.
        panels = [claims.estimated(panel.rows) for panel in self.panels().values()]
        fullest, totals = max(map(len, panels)), dict[tuple[str, ...], float]()
        for row in (row for rows in panels if len(rows) == fullest for row in rows):
            totals[self.line(row)] = totals.get(self.line(row), 0) + claims.point(row)

        def place(row: Estimate) -> tuple[bool, float]:
            last = is_mean(row) and not self.averaged
            return last, -totals.get(self.line(row), float("-inf"))

        return self.only(sorted(self.rows, key=place))

    # Numbers

    @cached_property
    def unit(self) -> Unit:
        """The display's, except that with no factor an effect is a mean."""
        if self.display.unit == "effect" and self.rows[0].key("term") == MEAN:
            return "mean"
        return self.display.unit

    @cached_property
    def reference(self) -> float | None:
        """The value that stands for no effect, if there is one."""
        if self.unit == "mean" and self.outcome and self.view.is_change(self.outcome):
            return 0
        return REFERENCES.get(self.unit)

    @property
    def is_level(self) -> bool:
        """Whether the numbers are values, and not comparisons."""
        return self.unit not in REFERENCES

    @cached_property
    def is_comparable(self) -> bool:
        """False for means from which no order may be read: their leaderboard is withheld, or has
        another order, since the models met different items."""
        board = self.view.rows(LeaderboardRow, outcome=self.outcome) if self.unit == "mean" else []
        if self.display.ranked or "model" not in self.varying:
            return True
        return not (any(row.withheld for row in board) or self.is_reordered)

    @property
    def is_reordered(self) -> bool:
        """Whether these are the means of a study without factors, in another order than the
        leaderboard's."""
        if self.display.ranked or self.unit != "mean" or self.view.study.factors:
            return False
        board = claims.estimated(self.view.rows(LeaderboardRow, outcome=self.outcome))
        scores = {(row.group, row.key("model")): row.observed or 0 for row in board}
        places = [
            (row.group, round(row.observed or 0, 9), round(scores[row.group, row.key("model")], 9))
            for row in claims.estimated(self.rows)
            if (row.group, row.key("model")) in scores
        ]
        return any(low[0] == high[0] and low[2] > high[2] for low, high in pairwise(sorted(places)))

    @property
    def signed(self) -> bool:
        """Whether a number is written with its sign."""
        return self.reference == 0

    def format(self, row: Estimate | None = None) -> NumberFormat:
        """How a row is written; by default the first."""
        row = row or self.rows[0]
        width = self.view.once(_widths, type(row)).get(place_of(row)[1:])
        if self.unit in ("share", "points"):
            return SHARE
        if self.unit == "ratio":
            least = 2 if (row.lower or 0) < 10 else 0
            needed = max(digits_for(row.estimate), digits_for(5 * (width or 1)) if least else 0)
            return NumberFormat(digits=min(max(least, needed), 5))
        if self.unit in ("coefficient", "number"):
            return NumberFormat(digits=digits_for(width and width / 2))
        usual = self.view.format(self.outcome)
        # A slope can be far smaller than the outcome's other numbers.
        needed = digits_for(width * usual.factor) - 1 if width and not self.is_level else 0
        return replace(usual, digits=max(usual.digits, min(needed, usual.digits + 4)))

    @property
    def unit_name(self) -> str:
        """`percent`, `percentage points`, or nothing."""
        if not self.format().share:
            return ""
        return "percent" if self.unit in ("mean", "share") else "percentage points"

    @cached_property
    def heading(self) -> str:
        """One word for the numbers, over their column or under their axis."""
        if self.unit == "effect":
            terms = [self.view.results.terms.get(row.key("term")) for row in self.rows]
            if all(term and term.kind == "trend" for term in terms):
                return "Slope"
            return "Lift" if self.view.scale(self.outcome).is_matched else "Effect"
        words = {"points": "Effect", "number": "Estimate", "spread": "SD"}
        words |= {"coefficient": "Estimate"}
        return words.get(self.unit, self.unit.capitalize())

    def caption(self, *notes: str, intervals: bool = True) -> str:
        """What is shown, in what unit, and what its marks mean."""
        view, rows = self.view, self.rows
        keys = [key for key in (*self.side, *self.across) if key not in ("term", "model")]
        group = "" if "group" in self.varying else view.in_group(rows[0].group)
        nouns = [view.study.columns.by_name if key == "group" else self.noun(key) for key in keys]
        parts = [
            f"{self.subject} {group}".rstrip(", "),
            f"by {series(nouns)}" if keys else "",
            self.whose,
            f"in {self.unit_name}" if self.unit_name else "",
            "with 95% intervals" if intervals else "",
        ]
        marks = {
            "† A warning weakens this estimate.": any(id(row) in self.weakened for row in rows),
            "‡ Not in the locked plan.": "term" in self.varying and self.unplanned,
            "This was not in the locked plan.": "term" not in self.varying and self.unplanned,
            "Widened intervals cover the worst case of the lost replies.": any(
                row.widened for row in rows
            ),
        }
        first = claims.capital(", ".join(filter(None, parts))) + "."
        return claims.sentences(first, *notes, *(note for note, used in marks.items() if used))

    @property
    def findings(self) -> list[Finding]:
        """What the question itself found about these rows, under the name of its setting."""
        terms = {"", *(row.key("term") for row in self.rows)}
        findings = self.view.findings(self.display.setting) if self.display.setting else []
        return [
            finding
            for finding in findings
            if finding.outcome in ("", self.outcome) and finding.term in terms
        ]

    @property
    def unplanned(self) -> bool:
        """Whether some of it was asked for only after the plan was locked."""
        terms = {row.key("term") for row in self.rows}
        return any(
            self.view.is_unplanned(self.display.setting, self.outcome, term) for term in terms
        )


def _widths(view: View, kind: type[Estimate]) -> dict[tuple[str, ...], float]:
    """The usual width of each quantity's intervals, so that a column has one number of digits."""
    widths: dict[tuple[str, ...], list[float]] = {}
    for row in view.results.rows_of(kind):
        if row.lower is not None and row.upper is not None:
            widths.setdefault(place_of(row)[1:], []).append(row.upper - row.lower)
    return {place: median(values) for place, values in widths.items()}


def is_mean(row: Estimate) -> bool:
    """Whether it is the mean over models."""
    return row.key("model") == ALL_MODELS


def place_of(row: Estimate) -> tuple[str, ...]:
    """What a row estimates, whatever the model."""
    return (row.group, *(row.key(key) for key in row.KEYS if key != "model"))


def by_place(rows: Iterable[Estimate]) -> dict[tuple[str, ...], list[Estimate]]:
    """The models' rows for each quantity, and last their mean."""
    places: dict[tuple[str, ...], list[Estimate]] = {}
    for row in rows:
        places.setdefault(place_of(row), []).append(row)
    return {place: sorted(members, key=is_mean) for place, members in places.items()}
