"""Estimates in plain sentences, the same on page one, in the body and in the terminal.

A direction needs an interval that leaves out the reference. Where one estimate is picked from many,
its joint interval must too. An interval that includes zero is never called no effect.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from matchlift.data.numbers import (
    NumberFormat,
    counted,
    digits_for,
    exact,
    exact_percent,
    probability,
    series,
)
from matchlift.data.results.estimates import EffectRow, Estimate
from matchlift.reports import claims
from matchlift.reports.claims import FEW, capital, ends, joint, point, quoted, sentences
from matchlift.reports.document import Behind, Inline, Strong
from matchlift.reports.presenter.exhibit import Exhibit, by_place, is_mean, place_of

NEGLIGIBLE = "practically zero"
# A model this likely to be the highest is called the highest.
SURE = 0.95
DIRECTIONS = {
    1: {"above": "above", "rises": "rises", "raised": "raised", "higher": "higher"},
    -1: {"above": "below", "rises": "falls", "raised": "lowered", "higher": "lower"},
    0: {"above": "different from", "rises": "changes", "raised": "changed", "higher": "different"},
}
WITHOUT_PAIRING = {1: "went with a rise in", -1: "went with a fall in", 0: "went with a change in"}
UNPAIRED = (
    "The comparison is unpaired: the levels have different items, and a difference between those "
    "would look the same."
)

type Rows = Sequence[Estimate]


@dataclass(frozen=True)
class Statement:
    """A `lead` sentence, and then the numbers. It is `decided` if it has something to report."""

    lead: str
    detail: str = ""
    decided: bool = True
    behind: Behind | None = None

    @property
    def text(self) -> list[Inline]:
        """The lead in bold, and the rest."""
        link = [self.behind] if self.behind else []
        return [Strong(self.lead), f" {self.detail}".rstrip(), *link]


def statements(exhibit: Exhibit) -> list[Statement]:
    """One for each of a few panels, those that are decided first, or else one for them all."""
    if not exhibit.display.clear:
        return []
    usable = measured(exhibit)
    if not claims.estimated(usable):
        withheld = any(row.withheld for row in exhibit.rows)
        return [Statement(f"{capital(exhibit.subject)} is withheld.")] if withheld else []
    whole = exhibit.only(usable)
    told = _told(whole, FEW)
    if told[1:] and not any(statement.decided for statement in told):
        told = _told(whole, 1)
    told.sort(key=lambda statement: not statement.decided)
    unpaired = any(getattr(row, "paired", None) is False for row in usable)
    remarks = (
        UNPAIRED if unpaired and not exhibit.view.study.data.independent else "",
        exhibit.fill(exhibit.display.remark),
    )
    return [
        *(
            replace(statement, detail=sentences(statement.detail, *remarks))
            for statement in told[:1]
        ),
        *told[1:],
    ]


def _told(whole: Exhibit, most: int) -> list[Statement]:
    arranged = whole.arranged(most, in_lines=False)
    if whole.display.ranked and not arranged.averaged and arranged.side[1:]:
        # Ranks within each of many groups add up to no one sentence.
        return []
    panels = list(arranged.panels().values())
    told = [_Teller(panel).statement() for panel in panels]
    if not arranged.averaged or "model" not in whole.down or whole.is_level:
        return told
    places = by_place(whole.rows)
    members = ([row for mean in panel.rows for row in places[place_of(mean)]] for panel in panels)
    return [
        _Teller(whole.only(rows)).with_single_models(statement)
        for statement, rows in zip(told, members, strict=True)
    ]


def measured(exhibit: Exhibit) -> list[Estimate]:
    """Without models that gave no valid reply, whose scores say nothing about them."""
    view = exhibit.view
    return [
        row
        for row in exhibit.rows
        if not view.is_mute(row.group, row.key("outcome"), row.key("model"))
    ]


def disagreement(exhibit: Exhibit) -> Statement | None:
    """A second analysis of an effect, where it does not reach the main one's conclusion."""
    estimated = claims.estimated(exhibit.view.rows(EffectRow, outcome=exhibit.outcome))
    effects = {(row.group, row.term, row.model): row for row in estimated}
    places = by_place(estimated)
    for row in sorted(claims.estimated(measured(exhibit)), key=lambda row: not is_mean(row)):
        main = effects.get((row.group, row.key("term"), row.key("model")))
        if main is None or claims.side(main) == claims.side(row):
            continue
        # Among many models some intervals will just cross zero, which is no disagreement.
        apart = not ends(row)[0] <= point(main) <= ends(row)[1]
        models = claims.of_single_models(places[place_of(main)])
        if apart or len(models) <= 1 or (is_mean(row) and _is_typical(main, models)):
            teller = _Teller(exhibit.only([row]).overall())
            detail = (
                f"The estimate is {teller.amount(row)}, against {teller.amount(main)} in the main "
                "analysis."
            )
            return Statement(teller.statement().lead, detail)
    return None


def _share(n: int, total: int, noun: str) -> str:
    """`both models`, `all 9 models`, `2 of 4 models`."""
    if n < total:
        return f"{n:,} of {counted(total, noun)}"
    return f"{'both' if total == 2 else f'all {total:,}'} {noun}s"


def _is_typical(mean: Estimate, models: Rows, reference: float = 0) -> bool:
    """Whether the median model goes at least half as far as the mean."""
    move = point(mean) - reference
    return (median(map(point, models)) - reference) * move > move**2 / 2


def _negligible(rows: Rows) -> bool:
    return bool(rows) and all(getattr(row, "verdict", "") == NEGLIGIBLE for row in rows)


class _Teller:
    """Tells one panel: its `lines`, and their `mean` if the lines are models."""

    def __init__(self, panel: Exhibit) -> None:
        self.panel, self.view = panel, panel.view
        rows = claims.estimated(panel.rows)
        means = [row for row in rows if is_mean(row) and not panel.averaged]
        self.lines = [row for row in rows if panel.averaged or not is_mean(row)] or means
        self.mean = means[0] if means and len(self.lines) > 1 else None
        self.noun = "case" if panel.line_keys[1:] else panel.noun(panel.line_keys[0])
        self.many = len(self.lines) > FEW
        clear = [row for row in self.lines if self.way(row, picked=self.many)]
        self.clear = sorted(clear, key=lambda row: -abs(point(row) - (panel.reference or 0)))

    def statement(self) -> Statement:
        if not self.lines:
            return Statement(self.opening(f"{self.panel.subject} is withheld"))
        told = self.of_levels() if self.panel.is_level else self.of_comparisons()
        withheld = [self.name(row) for row in self.panel.rows if row.withheld]
        detail = sentences(
            told.detail,
            f"The estimate for {series(withheld, 3)} is withheld." if withheld else "",
            "This was not in the locked plan." if self.panel.unplanned else "",
        )
        return replace(told, detail=detail, behind=self.panel.behind(self.lines))

    def of_levels(self) -> Statement:
        lines = sorted(self.lines, key=point, reverse=True)
        subject, top = self.panel.subject, lines[0]
        if len(lines) == 1:
            return Statement(self.opening(f"{subject} is {self.amount(top)}"))
        low, high = (self.level(point(row), row) for row in (lines[-1], top))
        lead = f"{subject} runs from {low} to {high} over {counted(len(lines), self.noun)}"
        if low == high:
            lead = f"{subject} is {low} in {_share(len(lines), len(lines), self.noun)}"
        detail, ranked = "", self.panel.display.ranked and self.noun == "model"
        if not self.panel.is_comparable:
            detail = "These are not measured alike, so they do not rank the models."
        elif low == high and len(lines) > FEW + 1:
            detail = ""
        elif len(lines) <= FEW + 1:
            listed = lines if self.noun == "model" else self.lines
            detail = f"It is {series(f'{self.amount(r)} for {self.name(r)}' for r in listed)}."
        else:
            first, last = (f"{self.amount(row)} for {self.name(row)}" for row in (top, lines[-1]))
            detail = f"It is {first} and {last}, with the others between."
            detail = f"The highest is {first}, and the lowest {last}." if ranked else detail
        best = max(lines, key=lambda row: row.p_best or 0)
        if ranked and best.p_best is not None:
            chance = (
                f"{self.name(best)} is the highest with probability {probability(best.p_best)}."
            )
            detail += f" {chance}" if best.p_best >= SURE else f" First place is open: {chance}"
        return Statement(self.opening(lead), sentences(detail, self.of_mean()))

    def of_comparisons(self) -> Statement:
        lines, mean, clear = self.lines, self.mean, self.clear
        if _negligible(lines) or (mean and _negligible([mean]) and _negligible([mean, *clear])):
            return self.of_negligible()
        ways = {self.way(row) for row in clear}
        way = ways.pop() if len(ways) == 1 else 0
        share = f" in {_share(len(clear), len(lines), self.noun)}" if lines[1:] else ""
        if share and any(row.withheld for row in self.panel.rows):
            share += " with an estimate"
        if mean and self.way(mean) and self.speaks_for(mean):
            everyone = way == self.way(mean) and len(clear) == len(lines)
            lead = self.claim(self.way(mean), share if everyone else " on average")
            if not self.many:
                return Statement(lead, self.listed(clear or lines))
            count = (
                f"Taken one by one, and allowing for their number, it is clear in "
                f"{len(clear) or 'none'} of the {len(lines):,} models."
            )
            first = self.listed([mean])
            return Statement(lead, sentences(first, "" if everyone else count, self.extremes()))
        if not clear:
            lost = any(row.widened for row in lines)
            claim = "lost replies leave the direction of {subject} open"
            lead = self.opening(self.fill(claim if lost else self.panel.display.unclear))
            detail = self.listed(lines) if len(lines) < FEW else self.room("The intervals", lines)
            return Statement(lead, sentences(detail, self.of_mean()), decided=False)
        rest = [row for row in lines if id(row) not in set(map(id, clear))]
        detail = self.extremes() if len(clear) > FEW + 1 else self.listed(clear)
        others = self.room("The other intervals" if rest[1:] else "The other interval", rest)
        up = sum(self.way(row) > 0 for row in clear)
        split = f" ({up:,} up, {len(clear) - up:,} down)" if clear[2:] else ""
        lead = self.claim(way, share if way else f"{share}, in opposite directions{split}")
        return Statement(lead, sentences(detail, others))

    def of_negligible(self) -> Statement:
        rope = self.view.study.outcomes[self.panel.outcome].rope or 0
        stated = self.panel.format().stated(rope)
        within = f"within the ±{stated} that the study takes as negligible"
        inside, everyone = sum(_negligible([row]) for row in self.lines), _negligible(self.lines)
        lead = self.fill("{cause} made practically no difference to {quantity}")
        if len(self.lines) == 1:
            detail = f"The estimate is {self.amount(self.lines[0])}, {within}."
        else:
            some = _share(inside, len(self.lines), self.noun)
            detail = sentences(self.of_mean(), f"In {some} the interval lies {within}.")
        return Statement(self.opening(lead + ("" if everyone else " on average")), detail)

    def with_single_models(self, told: Statement) -> Statement:
        """After a statement about means over models: those that differ from them, or move most."""
        ways = {}
        for place, (*members, mean) in by_place(claims.estimated(self.panel.rows)).items():
            typical = not members or _is_typical(mean, members, self.panel.reference or 0)
            ways[place] = self.way(mean) if typical and not _negligible([mean]) else 0
        moved = [row for row in self.clear if not _negligible([row])]
        hidden = [row for row in moved if self.way(row) != ways[place_of(row)]]
        if not moved or "model" not in self.panel.varying:
            return told
        top = (hidden or moved)[0]
        others = [self.panel.label(top, key) for key in self.panel.varying if key != "model"]
        where = f"{self.panel.label(top, 'model')} ({', '.join(others)})"
        start = "In single models the largest clear one is"
        if hidden:
            most = f" in {counted(len(hidden), 'case')}, most" if hidden[1:] else ""
            start = f"Single models depart from their mean{most}"
        single = f"{start} for {where}: {self.amount(top, picked=self.many)}."
        detail = sentences(told.detail, single)
        return replace(told, detail=detail, decided=told.decided or bool(hidden))

    def way(self, row: Estimate, *, picked: bool = False) -> int:
        """1 or -1 where the interval lies above or below the reference, and else 0."""
        if row.estimate is None or row.lower is None or self.panel.reference is None:
            return 0
        low, high = (end - self.panel.reference for end in ends(joint(row) if picked else row))
        way = 1 if low > 0 else -1 if high < 0 else 0
        # Pooling alone is no evidence that a model moved, if its own trials did not.
        unmoved = row.observed is not None and way * (row.observed - self.panel.reference) <= 0
        return 0 if unmoved else way

    def speaks_for(self, mean: Estimate) -> bool:
        """Whether a mean is what the models did, and not the work of a few of them."""
        if not self.clear:
            return True
        if not self.many:
            return [self.way(row) for row in self.clear] == [self.way(mean)] * len(self.lines)
        return _is_typical(mean, self.lines, self.panel.reference or 0)

    def fill(self, template: str, **words: str) -> str:
        reference = "zero" if self.panel.reference == 0 else "1"
        term = self.view.results.terms.get(self.lines[0].key("term"))
        alone = isinstance(self.lines[0], EffectRow) and "term" not in self.panel.varying
        if alone and term and term.is_against_number:
            fmt = self.panel.format()
            reference = exact_percent(term.constant) if fmt.share else exact(term.constant)
        return self.panel.fill(template, subject=self.panel.subject, reference=reference, **words)

    def claim(self, way: int, where: str) -> str:
        words = DIRECTIONS[way]
        unpaired = any(getattr(row, "paired", None) is False for row in self.lines)
        if unpaired and not self.view.study.data.independent:
            words = words | {"raised": WITHOUT_PAIRING[way]}
        return self.opening(self.fill(self.panel.display.clear, **words) + where)

    def opening(self, clause: str) -> str:
        """The clause as a sentence, after the group and the models that it is about."""
        group = "" if "group" in self.panel.varying else self.panel.rows[0].group
        scope = [self.view.in_group(group), self.panel.whose]
        return capital(", ".join(filter(None, [*scope, clause]))) + "."

    def name(self, row: Estimate) -> str:
        if is_mean(row) and not self.panel.averaged:
            return "the mean over models"
        named = dict(zip(self.panel.line_keys, self.panel.line(row), strict=True))
        first, *rest = (
            named[key] if key in ("model", "group") else quoted(named[key])
            for key in sorted(named, key=lambda key: key == "group")
        )
        return f"{first} ({', '.join(rest)})" if rest else first

    def format(self, row: Estimate) -> NumberFormat:
        """Whole percent, where the intervals are too wide for a decimal to mean anything."""
        usual = self.panel.format(row)
        widths = [high - low for low, high in map(ends, self.lines) if high > low]
        if not usual.share or not widths or self.panel.is_level:
            return usual
        return replace(usual, digits=min(usual.digits, digits_for(100 * median(widths))))

    def level(self, value: float, row: Estimate) -> str:
        change = self.panel.outcome and self.view.is_change(self.panel.outcome)
        on_scale = self.panel.unit in ("mean", "effect")
        return (self.format(row).difference if change and on_scale else self.format(row).value)(
            value
        )

    def amount(self, row: Estimate, *, picked: bool = False) -> str:
        """`+50.3 points [47.9, 52.6]`, with whatever must be said of that interval."""
        fmt = self.format(row)
        if self.panel.unit == "spread":
            return claims.deviation(fmt, row, " points" if fmt.share else "")
        middle = fmt.difference(row.estimate) if self.panel.signed else fmt.value(row.estimate)
        if row.lower is None:
            return middle
        if picked and ends(joint(row)) != ends(row):
            text = f"{middle}, joint interval {fmt.bracket(joint(row))}"
        else:
            text = f"{middle} {fmt.bracket(row)}"
        term = self.view.results.terms.get(row.key("term"))
        if term and term.kind == "trend" and self.panel.unit in ("effect", "difference", "points"):
            text += f" per unit of {self.view.terms.dose(term.name)}"
        text += self.panel.display.aside(row)
        if row.widened:
            return f"{text}, widened for lost replies"
        pooled = isinstance(row, EffectRow) and claims.needs_pooling(row)
        return f"{text}, clear only with pooling" if pooled else text

    def listed(self, rows: Rows) -> str:
        """A few rows, each with the two observed means behind it where it has them."""
        clauses: list[str] = []
        for row in rows:
            named = self.lines[1:] or set(self.panel.down) - {"model"}
            whom = f"for {self.name(row)} " if named and self.name(row) else ""
            if row is self.mean:
                whom = f"over {counted(row.n_models, 'model')} "
            if not isinstance(row, EffectRow) or row.control is None or row.treated is None:
                clauses.append(f"{whom}{'' if clauses else 'the estimate is '}{self.amount(row)}")
                continue
            treated, control = (self.level(mean, row) for mean in (row.treated, row.control))
            if clauses:
                clauses.append(f"{whom}{treated} against {control} ({self.amount(row)})")
                continue
            fmt, noun = self.format(row), self.panel.heading.lower()
            noun = noun if fmt.plain(row.estimate) == fmt.plain(row.observed) else f"pooled {noun}"
            clauses.append(
                f"{whom}it was {treated}, against {control} {self.view.terms.against(row.term)}: "
                f"{'an' if noun == 'effect' else 'a'} {noun} of {self.amount(row)}"
            )
        return capital("; ".join(clauses)) + "."

    def extremes(self) -> str:
        """The largest move in each direction."""
        largest = {self.way(row): row for row in reversed(self.clear)}
        named = [
            f"for {self.name(row)} ({self.amount(row, picked=True)})" for row in largest.values()
        ]
        if len(self.clear) == 1:
            return f"It is so {named[0]}."
        start = "It is" if len(self.clear) == len(self.lines) else "Where it is clear, it is"
        return f"{start} largest {', and in the other direction '.join(named)}." if named else ""

    def of_mean(self) -> str:
        if self.mean is None:
            return ""
        some = self.mean.n_models not in (0, len(self.lines))
        models = counted(self.mean.n_models, "model") if some else "models"
        return f"The mean over {models} is {self.amount(self.mean)}."

    def room(self, which: str, rows: Rows) -> str:
        """What undecided rows leave possible."""
        if not rows:
            return ""
        if _negligible(rows):
            return "Elsewhere the effect is practically zero."
        fmt, signed = self.format(rows[0]), self.panel.signed
        low, high = min(ends(row)[0] for row in rows), max(ends(row)[1] for row in rows)
        top = fmt.difference(high) if signed else fmt.plain(high)
        text = f"{which} {'lie' if rows[1:] else 'lies'} within {fmt.plain(low, signed=signed)} to "
        text += top
        if singly := sum(bool(self.way(row)) for row in rows):
            text += f"; {singly:,} would be clear if the number of comparisons were ignored"
        return f"{text}."
