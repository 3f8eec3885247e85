"""Factors together: interactions, and every cell against the all-control cell."""

from collections.abc import Sequence
from typing import Literal

from matchlift.data.findings import Finding
from matchlift.data.numbers import counted, series
from matchlift.data.results.estimates import EffectRow
from matchlift.data.study import ALL_MODELS
from matchlift.reports import claims
from matchlift.reports.blocks.effects import effect_chart, effect_marks, effects_table, tiled, unit
from matchlift.reports.blocks.figures import forests
from matchlift.reports.blocks.headings import within
from matchlift.reports.charts.plots import Mark
from matchlift.reports.claims import by_term, overall, own, quoted, sentences, with_interval
from matchlift.reports.document import Block, Chart, Findings, Heading, Paragraph
from matchlift.reports.sections import Answer, Priority
from matchlift.reports.sections.effects import wording
from matchlift.reports.view import View


def answers(view: View, outcome: str) -> list[Answer]:
    """An interaction qualifies the main effects, where its mean over models has a direction."""
    mean = _means(view, outcome)
    clear = claims.resolved(mean) if len(mean) <= wording.LISTED else claims.jointly_resolved(mean)
    if not (clear := [row for row in clear if row.verdict != wording.NEGLIGIBLE]):
        return []
    names = series(
        (quoted(view.terms.factor(name)) for name, _ in view.terms.in_term(clear[0].term))
    )
    return [
        Answer(
            Priority.SECONDARY,
            f"The effects of {names} do not simply add.",
            _of_means(view, outcome),
            clear,
        )
    ]


def _means(view: View, outcome: str) -> list[EffectRow]:
    terms = by_term(view, outcome, "interaction") if len(view.groups) == 1 else {}
    return [row for rows in terms.values() if (row := overall(rows))]


def _named(view: View, row: EffectRow, *, picked: bool) -> str:
    write = claims.with_joint if picked else with_interval
    pooling = ", only with pooling" * claims.needs_pooling(row)
    return f"{quoted(view.terms.term(row.term))} ({write(view.format(row.outcome), row)}{pooling})"


def _of_means(view: View, outcome: str) -> str:
    mean = _means(view, outcome)
    many = len(mean) > wording.LISTED
    start = "averaged over models, " if mean[0].model == ALL_MODELS else ""
    if clear := claims.jointly_resolved(mean) if many else claims.resolved(mean):
        named = series((_named(view, row, picked=many) for row in clear), 3)
        said = f"{start}there is an interaction of {named}"
        if rest := len(mean) - len(clear):
            said += f"; {counted(rest, 'other is', 'others are')} unresolved"
    elif len(mean) == 1:
        named = _named(view, mean[0], picked=False)
        said = f"{start}the direction of the interaction {named} is unresolved"
    else:
        said = f"{start}none of the {counted(len(mean), 'interaction')} has a clear direction"
    return claims.capital(said) + "."


def claim(view: View, outcome: str) -> str:
    """Which interactions have a settled direction, on average and in single models."""
    if not _means(view, outcome):
        return ""
    single = own(view.rows(EffectRow, outcome=outcome, kind="interaction"))
    each = ""
    if len({row.model for row in single}) > 1 and (clear := claims.jointly_resolved(single)):
        each = (
            f"In single models {len(clear):,} of {counted(len(single), 'interaction')} "
            f"{'is' if len(clear) == 1 else 'are'} clear; the largest is "
            f"{_named(view, clear[0], picked=True)} in {view.model(clear[0].model)}."
        )
    return sentences(_of_means(view, outcome), each)


def blocks(view: View, outcome: str, findings: Sequence[Finding]) -> list[Block]:
    """Both, where the design has several factors."""
    cells = by_term(view, outcome, "cell")
    return [
        *_interactions(view, outcome),
        Findings([each for each in findings if each.term not in cells]),
        *_cells(view, outcome),
        Findings([each for each in findings if each.term in cells]),
    ]


def _interactions(view: View, outcome: str) -> list[Block]:
    terms = by_term(view, outcome, "interaction")
    if not terms:
        return []
    name = view.name("interactions", outcome)
    which = f" {quoted(view.terms.term(*terms))}" if len(terms) == 1 else "s"
    caption = f"Interaction{which} in {claims.measure(view, outcome)}{within(view)}"
    rows = [row for each in terms.values() for row in claims.shown(each)]

    def draw(marks: Sequence[Mark]) -> Chart:
        return effect_chart(view, outcome, marks, "Interaction")

    return [
        Heading("Interactions", _depth(view)),
        *([Paragraph(_meaning(view))] if outcome == claims.reported(view)[0] else []),
        *forests(view, name, f"{caption}.", effect_marks(view, terms), draw),
        effects_table(view, outcome, name, f"{caption}{unit(view, outcome, ', in {}')}.", rows, 0),
    ]


def _meaning(view: View) -> str:
    return sentences(
        "An interaction is a difference of differences: how much one factor's effect changes when "
        "another is applied, averaged over any others. Below zero, the factors together give less "
        "than the sum of their separate effects; above zero, more.",
        "An interaction of three is how much that of two changes with the third."
        if len(view.study.factors) > 2
        else "",
    )


def _cells(view: View, outcome: str) -> list[Block]:
    terms, fmt = by_term(view, outcome, "cell"), view.format(outcome)
    if not terms:
        return []
    name, thing = view.name("cells", outcome), claims.measure(view, outcome)
    caption = f"Each cell against the all-control cell, in {thing}{within(view)}"
    caption += f"{unit(view, outcome, ', in {}')}."
    rows = claims.shown([row for each in terms.values() for row in each])
    mean = [row for each in terms.values() if (row := overall(each))]
    found: list[Block] = [Heading("Cells", _depth(view))]
    if len(mean) > 1:
        low, *_, high = (
            f"{with_interval(fmt, row)} for {quoted(view.terms.term(row.term))}"
            for row in sorted(mean, key=claims.point)
        )
        start = " and averaged over models" if len(view.models) > 1 else ""
        said = f"Against the all-control cell{start}, the differences run from {low} to {high}."
        found.append(Paragraph(said))
    if len({row.model for row in rows}) == 1:
        found += forests(
            view,
            name,
            caption,
            effect_marks(view, terms),
            lambda marks: effect_chart(view, outcome, marks),
        )
    else:
        places = [(view.model(row.model), view.terms.term(row.term), row) for row in rows]
        found += tiled(view, outcome, name, caption, places)
    return [*found, effects_table(view, outcome, name, caption, rows, 0)]


def _depth(view: View) -> Literal[1, 2]:
    """Below the outcome's own heading, if it has one."""
    return 2 if len(claims.reported(view)) > 1 or view.group else 1
