"""Effects in plain sentences, the same on page one and in the body.

A direction needs an interval that excludes zero. Where one estimate is picked from many, its joint
interval must too, and that is the interval quoted for the largest.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

from matchlift.data.numbers import NumberFormat, counted, series
from matchlift.data.results.estimates import EffectRow, MeanRow
from matchlift.data.study import ALL_MODELS
from matchlift.reports import claims
from matchlift.reports.claims import (
    ABOVE,
    BELOW,
    capital,
    overall,
    point,
    quoted,
    resolved,
    sentences,
    side,
    with_interval,
)
from matchlift.reports.sections import Answer, Priority
from matchlift.reports.terms import ABSENCE
from matchlift.reports.view import View

# Up to this many estimates are all given; of more, only the extremes.
LISTED = 4
# Up to this many terms are told one by one, and model by model.
TOLD_SINGLY = 2
NEGLIGIBLE = "practically zero"
UNPAIRED = (
    "The comparison is unpaired: the levels have different items, and a difference between those "
    "would look the same."
)

type Rows = Sequence[EffectRow]


def told(view: View, outcome: str, terms: Mapping[str, Rows]) -> list[Answer]:
    """An answer for each of a few terms, what moved first, or one answer for them all.

    Each is `MAIN` if it has something to report, and `SECONDARY` if not.
    """
    words = _Words(view, outcome)
    usable = {term: rows for term, each in terms.items() if (rows := words.usable(each))}
    asked = any(rows[0].kind in ("trend", "custom") for rows in usable.values())
    if asked or len(usable) <= TOLD_SINGLY + (len(view.groups) > 1):
        answers = [words.of_term(rows) for rows in usable.values()]
    else:
        answers = [words.of_terms(usable)]
    answers = [
        replace(answer, detail=sentences(answer.detail, UNPAIRED))
        if any(isinstance(row, EffectRow) and row.paired is False for row in answer.rows)
        else answer
        for answer in answers
    ]
    return sorted(answers, key=lambda answer: answer.priority)


def _sure(rows: Rows) -> list[EffectRow]:
    """The rows that can be said to have moved, largest first."""
    return resolved(rows) if len(rows) <= claims.FEW else claims.jointly_resolved(rows)


def _negligible(rows: Rows) -> bool:
    return bool(rows) and all(row.verdict == NEGLIGIBLE for row in rows)


def _speaks_for(mean: EffectRow, rows: Rows) -> bool:
    """Whether a mean is what the models did, and not the work of a few of them."""
    if not (sure := _sure(rows)):
        return True
    if len(rows) <= claims.FEW:
        return [side(row) for row in sure] == [side(mean)] * len(rows)
    return median(map(point, rows)) / point(mean) > 0.5


def _share(n: int, total: int, noun: str) -> str:
    """`both models`, `all 9 models`, `2 of 4 models`."""
    if n < total:
        return f"{n:,} of {counted(total, noun)}"
    return f"{'both' if total == 2 else f'all {total:,}'} {noun}s"


@dataclass(frozen=True)
class _Words:
    view: View
    outcome: str

    @property
    def fmt(self) -> NumberFormat:
        return self.view.format(self.outcome)

    @property
    def thing(self) -> str:
        return claims.measure(self.view, self.outcome)

    def usable(self, rows: Rows) -> list[EffectRow]:
        """Without models that gave no valid reply, whose scores say nothing about them."""
        kept = [row for row in rows if not self.view.is_mute(row.group, row.outcome, row.model)]
        return claims.estimated(kept) if claims.own(kept) else []

    def of_term(self, rows: Rows) -> Answer:
        """One term, model by model; group by group where that says it better."""
        single, means = claims.own(rows), claims.of_groups(self.view, rows)
        if len(self.view.groups) == 1:
            return self._among(single, overall(rows), "model")
        sure = _sure(single)
        if self.view.detailed() and (len(single) <= LISTED or 0 < len(sure) <= LISTED):
            return self._among(single, None, "model")
        answer = self._among(means, None, "group")
        over = "Each is a mean over models." if len(single) > len(means) else ""
        return self._with_exceptions(
            replace(answer, detail=sentences(answer.detail, over)), single, means
        )

    def _among(self, rows: Rows, mean: EffectRow | None, noun: str) -> Answer:
        sure = _sure(rows)
        cited = [*rows, *([mean] if mean else [])]
        matters = any(row.verdict != NEGLIGIBLE for row in sure)
        if _negligible(rows) or (mean and _negligible([mean]) and not matters):
            return Answer(Priority.MAIN, *self._practically_zero(rows, mean, noun), cited)
        if mean and resolved([mean]) and _speaks_for(mean, rows):
            return Answer(Priority.MAIN, *self._in_general(rows, mean), cited)
        if sure:
            return Answer(Priority.MAIN, *self._in_some(rows, mean, noun), rows)
        return Answer(Priority.SECONDARY, *self._undetected(rows, mean, noun), cited)

    def _practically_zero(self, rows: Rows, mean: EffectRow | None, noun: str) -> tuple[str, str]:
        lead = f"{self._subject(rows[0])} made practically no difference to {self.thing}"
        lead += "." if _negligible(rows) else " on average."
        inside = [row for row in rows if row.verdict == NEGLIGIBLE]
        if mean is None:
            return lead, f"Every interval lies {self._rope()}."
        what = "slope" if mean.kind == "trend" else "effect"
        whose = f"The mean {what} over models" if len(rows) > 1 else f"The {what}"
        each = ""
        if len(rows) > 1:
            each = f"The same holds for {_share(len(inside), len(rows), noun)} singly"
            each += "." if _negligible(rows) else "; for the rest it is undecided."
        return lead, sentences(f"{whose} is {self._amount(mean)}, {self._rope()}.", each)

    def _in_general(self, rows: Rows, mean: EffectRow) -> tuple[str, str]:
        sure, way = _sure(rows), side(mean)
        along = [row for row in sure if side(row) == way]
        lead = self._did(mean, way)
        if len(rows) == 1:
            whose = f" in {self._name(mean, 'model')}" * (len(self.view.models) > 1)
            return f"{lead}{whose}.", f"It {self._went(mean)}."
        everyone = len(along) == len(rows)
        lead += f" in {_share(len(rows), len(rows), 'model')}." if everyone else " on average."
        if everyone and len(rows) <= claims.FEW:
            return lead, capital(f"{self._moves(sure, 'model')}.")
        said = [f"Over {counted(mean.n_models, 'model')} it {self._went(mean)}."]
        if along:
            # More of the table's intervals than these may exclude zero.
            how = "By joint intervals the" if len(rows) > claims.FEW else "The"
            clear = f"{how} change is clear in {len(along):,} of them, and" * (not everyone)
            said.append(f"{clear or 'The change is'} largest in {self._picked(along[0], 'model')}.")
        else:
            said.append("No single model's change is clear.")
        if against := [row for row in sure if side(row) != way]:
            said.append(capital(f"{self._moves(against, 'model')}."))
        return lead, sentences(*said, self._by_pooling(along))

    def _in_some(self, rows: Rows, mean: EffectRow | None, noun: str) -> tuple[str, str]:
        sure = _sure(rows)
        moved, every = ({getattr(row, noun) for row in each} for each in (sure, rows))
        where = f" in {_share(len(moved), len(every), noun)}" if len(every) > 1 else ""
        if len(set(map(side, sure))) == 1:
            lead = f"{self._did(sure[0], side(sure[0]))}{where}."
        else:
            lead = f"{self._did(sure[0], '')}{where}, in opposite directions."
        rest = [row for row in rows if row not in sure]
        return lead, sentences(
            capital(f"{self._moves(sure, noun)}."),
            self._by_pooling(sure) if len(sure) > LISTED else "",
            self._others(rest),
            # A mean of opposite moves, or of one move, describes no model.
            f"The mean over {mean.n_models:,} is {self._amount(mean)}."
            if mean and len(set(map(side, sure))) == 1 < len(sure)
            else "",
        )

    def _undetected(self, rows: Rows, mean: EffectRow | None, noun: str) -> tuple[str, str]:
        lead = f"{self._subject(rows[0])} had no detectable effect on {self.thing}."
        if mean and len(rows) == 1:
            return lead, f"The estimate is {self._amount(mean)}, which leaves its direction open."
        return lead, sentences(
            f"The mean over {counted(mean.n_models, noun)} is {self._amount(mean)}."
            if mean
            else "",
            f"Single intervals leave room for {self._reach(rows)}.",
            self._not_jointly(rows),
        )

    def of_terms(self, terms: Mapping[str, Rows]) -> Answer:
        """Many terms, each by its mean over models."""
        means = [mean for rows in terms.values() for mean in claims.of_groups(self.view, rows)]
        single = [row for rows in terms.values() for row in claims.own(rows)]
        listed = len(means) <= LISTED
        found = resolved(means) if listed else claims.jointly_resolved(means)
        sure = [row for row in found if row.verdict != NEGLIGIBLE]
        every = counted(len(means), "contrast")
        inside = sum(row.verdict == NEGLIGIBLE for row in means)
        if _negligible(means):
            lead = f"{self._factors()} made practically no difference to {self.thing}."
            said = [f"{self._over(means)}all {every} lie {self._rope()}."]
        elif not sure:
            lead = f"{self._factors()} had no detectable effect on {self.thing}."
            said = [f"{self._over(means)}the {every} leave room for {self._reach(means)}."]
            said.append(self._not_jointly([row for row in means if row.verdict != NEGLIGIBLE]))
        elif listed:
            lead = self._each_did(sure, means)
            each = (
                f"{self._amount(row)} for {self._name(row, 'term')}"
                for row in sorted(means, key=lambda row: -abs(point(row)))
            )
            said = [f"{self._over(means)}the change is {series(each)}."]
        else:
            ways = set(map(side, sure))
            did = self._verb(sure[0], ways.pop() if len(ways) == 1 else "")
            share = _share(len(sure), len(means), "contrast")
            lead = f"{self._factors()} {did} {self.thing} in {share}."
            said = [f"{self._over(means)}{self._moves(sure, 'term')}."]
            said.append(self._others([row for row in means if row not in sure]))
        if 0 < inside < len(means) and not sure:
            said.append(f"{inside:,} of them lie {self._rope()}.")
        priority = Priority.MAIN if sure or _negligible(means) else Priority.SECONDARY
        answer = Answer(priority, lead, sentences(*map(capital, said)), means)
        return self._with_exceptions(answer, single, means)

    def _with_exceptions(self, answer: Answer, single: Rows, means: Rows) -> Answer:
        """With the models that moved although their mean did not, or moved the other way."""
        ways = {
            (row.group, row.term): "" if row.verdict == NEGLIGIBLE else side(row) for row in means
        }
        hidden = [
            row
            for row in claims.jointly_resolved(single)
            if side(row) != ways.get((row.group, row.term)) and row.verdict != NEGLIGIBLE
        ]
        if not hidden:
            return answer
        most = f"in {counted(len(hidden), 'case')}, most " if hidden[1:] else ""
        top = hidden[0]
        said = (
            f"Single models depart from this {most}for {self._name(top, 'model')} under "
            f"{quoted(self.view.terms.term(top.term))} ({claims.with_joint(self.fmt, top)})."
        )
        lead = f"{answer.lead.removesuffix('.')} on average."
        return Answer(Priority.MAIN, lead, sentences(answer.detail, said), [*answer.rows, top])

    def _each_did(self, sure: Rows, means: Rows) -> str:
        """`“a” and “b” lowered X; “c” had no detectable effect.`"""
        ways = set(map(side, sure))
        if len(sure) == len(means) and len(ways) == 1 and len(self.view.study.factors) == 1:
            did = self._verb(sure[0], ways.pop())
            every = _share(len(sure), len(sure), "level")
            return capital(f"{every} of {self._factors()} {did} {self.thing}.")
        clauses: list[str] = []
        for way in dict.fromkeys(map(side, sure)):
            names = series(self._name(row, "term") for row in sure if side(row) == way)
            clauses.append(f"{names} {self._verb(sure[0], way)} {'it' if clauses else self.thing}")
        if rest := [row for row in means if row not in sure]:
            what = (
                "made practically no difference"
                if _negligible(rest)
                else "had no detectable effect"
            )
            clauses.append(f"{series(self._name(row, 'term') for row in rest)} {what}")
        return "; ".join(clauses) + "."

    def _factors(self) -> str:
        return series((quoted(self.view.terms.factor(name)) for name in self.view.study.factors), 4)

    def _over(self, means: Rows) -> str:
        """`Averaged over 11 models and compared with “prompt0” (2.31), `."""
        said = []
        if sizes := {row.n_models for row in means if row.model == ALL_MODELS}:
            models = counted(sizes.pop(), "model") if len(sizes) == 1 else "models"
            said.append(f"averaged over {models}")
        controls = {self.view.terms.against(row.term) for row in means}
        if len(controls) == 1 and (against := controls.pop()) != ABSENCE:
            levels = {self._level(row.control) for row in means if row.control is not None}
            said.append(
                f"compared with {against}" + (f" ({levels.pop()})" if len(levels) == 1 else "")
            )
        return f"{' and '.join(said)}, " if said else ""

    def _subject(self, row: EffectRow) -> str:
        terms = self.view.terms
        if row.kind == "trend":
            term = self.view.results.terms[row.term]
            low, *_, high = sorted(term.doses, key=term.doses.__getitem__)
            span = f" from {low} to {high}" * self._all_have(row, term.factor, {low, high})
            return f"Increasing {quoted(terms.factor(term.factor))}{span}"
        if row.kind == "custom":
            return f"Compared with {terms.against(row.term)}, {quoted(terms.side(row.term, 0))}"
        return quoted(terms.term(row.term))

    def _all_have(self, row: EffectRow, factor: str, levels: set[str]) -> bool:
        """Whether every model with this slope was run at these levels."""
        means = claims.own(self.view.rows(MeanRow, outcome=self.outcome))
        run = {(each.model, self.view.results.cells[each.cell][factor]) for each in means}
        slopes = claims.own(self.view.rows(EffectRow, outcome=self.outcome, term=row.term))
        return all((each.model, level) in run for each in slopes for level in levels)

    def _verb(self, row: EffectRow, way: str) -> str:
        if row.paired is False:
            return {ABOVE: "went with a rise in", BELOW: "went with a fall in"}.get(
                way, "went with a change in"
            )
        return {ABOVE: "raised", BELOW: "lowered"}.get(way, "changed")

    def _did(self, row: EffectRow, way: str) -> str:
        return f"{self._subject(row)} {self._verb(row, way)} {self.thing}"

    def _name(self, row: EffectRow, noun: str) -> str:
        view = self.view
        if noun == "group":
            return view.group_label(row.group)
        name = view.model(row.model) if noun == "model" else quoted(view.terms.term(row.term))
        if noun == "term" and row.model != ALL_MODELS and len(view.models) > 1:
            name += f" in {view.model(row.model)} alone"
        return name + (f" in {view.group_label(row.group)}" if len(view.groups) > 1 else "")

    def _level(self, mean: float) -> str:
        """With the digits of the tables, where an estimate near 100% is not written as >99.9%."""
        if self.view.is_change(self.outcome):
            return self.fmt.difference(mean)
        return self.fmt.plain(mean) + "%" * self.fmt.share

    def _amount(self, row: EffectRow) -> str:
        unit = f" per unit of {self.view.terms.dose(row.term)}" if row.kind == "trend" else ""
        return (
            with_interval(self.fmt, row) + unit + " (only with pooling)" * claims.needs_pooling(row)
        )

    def _from_to(self, row: EffectRow, where: str = "") -> str:
        """`from 59.6% to 23.3% (−36.3 points [−38.7, −34.0])`."""
        if row.control is None or row.treated is None:
            return f"by {self._amount(row)}{where}"
        amount = with_interval(self.fmt, row) + ", only with pooling" * claims.needs_pooling(row)
        return f"from {self._level(row.control)} to {self._level(row.treated)}{where} ({amount})"

    def _way(self, row: EffectRow) -> str:
        return "rose" if side(row) == ABOVE else "fell"

    def _went(self, row: EffectRow) -> str:
        verb = self._way(row) if row.control is not None else "changed"
        return f"{verb} {self._from_to(row)}"

    def _picked(self, row: EffectRow, noun: str) -> str:
        return f"{self._name(row, noun)} ({claims.with_joint(self.fmt, row)})"

    def _moves(self, sure: Rows, noun: str) -> str:
        """`for a it rose from …; for b it fell from …`; of many, the extreme on each side."""
        if len(sure) > LISTED:
            ways = (
                [row for row in sure if side(row) == way] for way in dict.fromkeys(map(side, sure))
            )
            said = "it " + ", and ".join(
                f"{self._way(rows[0])} {'most ' * (len(rows) > 1)}for {self._picked(rows[0], noun)}"
                for rows in ways
            )
            alike = len(set(map(side, sure))) == 1
            return said + f" and least for {self._picked(sure[-1], noun)}" * alike
        if noun != "model" or len(self.view.groups) == 1:
            return "; ".join(f"for {self._name(row, noun)} it {self._went(row)}" for row in sure)
        clauses = []
        for model, way in dict.fromkeys((row.model, side(row)) for row in sure):
            rows = [row for row in sure if (row.model, side(row)) == (model, way)]
            each = (self._from_to(row, f" in {self.view.group_label(row.group)}") for row in rows)
            clauses.append(f"for {self.view.model(model)} it {self._way(rows[0])} {series(each)}")
        return "; ".join(clauses)

    def _others(self, rest: Rows) -> str:
        if not rest:
            return ""
        if _negligible(rest):
            return "Elsewhere the effect is practically zero."
        return sentences(
            f"Other intervals lie within {self._reach(rest)}.", self._not_jointly(rest)
        )

    def _reach(self, rows: Rows) -> str:
        low = min(claims.ends(row)[0] for row in rows)
        high = max(claims.ends(row)[1] for row in rows)
        return f"{self.fmt.plain(low, signed=True)} to {self.fmt.difference(high)}"

    def _not_jointly(self, rest: Rows) -> str:
        n = len(resolved(rest))
        what = counted(n, "interval excludes", "intervals exclude")
        return f"{what} zero, but not once the number of comparisons is allowed for." if n else ""

    def _by_pooling(self, sure: Rows) -> str:
        n = sum(map(claims.needs_pooling, sure))
        return f"In {n:,} it is clear only with pooling." if n else ""

    def _rope(self) -> str:
        rope = self.fmt.stated(self.view.study.outcomes[self.outcome].rope or 0)
        return f"within the ±{rope} that the study takes as negligible"
