"""How effects go with a property of the models: an association among these models."""

import math
from collections.abc import Sequence
from statistics import fmean

from matchlift.data.numbers import counted
from matchlift.data.results.estimates import EffectRow
from matchlift.data.results.questions import MEAN, SLOPE, TraitEffectRow, TraitRow, TraitValueRow
from matchlift.data.study import ALL_MODELS, unlogged
from matchlift.reports import primary
from matchlift.reports.blocks import questions
from matchlift.reports.blocks.effects import estimate_cell, unit
from matchlift.reports.blocks.headings import within
from matchlift.reports.blocks.questions import shown_terms, subject, term_label
from matchlift.reports.charts.lines import Point, curves
from matchlift.reports.charts.plots import Mark
from matchlift.reports.claims import ABOVE, BELOW, capital, point, quoted, side, with_interval
from matchlift.reports.document import Block, Chart, Figure, Findings, Paragraph
from matchlift.reports.sections import Answer, Priority, Writer
from matchlift.reports.view import View

METHOD = (
    "Each model's unpooled estimate is regressed on its trait by least squares. The interval "
    "allows for the choice of items and for the models' scatter; that for “these models” only for "
    "the items. Models differ in many ways at once, and related ones are not independent, so this "
    "is an association and not the effect of a trait."
)
MOST_NAMED = 4


def answers(view: View) -> list[Answer]:
    """The primary contrast, against each trait."""
    outcome = primary.outcome(view)
    found = []
    for trait in _traits(view, outcome) if len(view.groups) == 1 else ():
        rows = view.rows(TraitRow, outcome=outcome, trait=trait)
        for term in shown_terms(view, outcome, rows)[:1]:
            found.append(_answer(view, [row for row in rows if row.term == term]))
    return found


def body(view: View) -> list[Block]:
    """The primary outcome."""
    if not view.study.trait:
        return []
    written = questions.of_primary(view, _of)
    rest = [] if view.detailed() else [Paragraph("traits.csv has each group's estimates.")]
    return [Paragraph(METHOD), Findings(view.findings("trait")), *written, *rest]


def appendix(view: View) -> list[Block]:
    """The other outcomes."""
    return questions.of_others(view, _of)


def _traits(view: View, outcome: str) -> list[str]:
    return list(dict.fromkeys(row.trait for row in view.rows(TraitRow, outcome=outcome)))


def _of(view: View, outcome: str) -> list[Block]:
    blocks: list[Block] = []
    fmt = view.format(outcome)
    for trait in _traits(view, outcome):
        rows, name = (
            view.rows(TraitRow, outcome=outcome, trait=trait),
            view.name("trait", trait, outcome),
        )
        terms = {t: [r for r in rows if r.term == t] for t in shown_terms(view, outcome, rows)}
        if not terms:
            continue
        blocks += [Paragraph(_answer(view, own).text) for own in list(terms.values())[:3]]
        blocks.append(Figure(name, *_figure(view, next(iter(terms.values())))))
        first = rows[0].level
        blocks += questions.table(
            view,
            name,
            f"Estimates for {quoted(view.outcome(outcome))}{within(view)} against {quoted(trait)}"
            f"{unit(view, outcome, ', in {}')}.",
            [row for own in terms.values() for row in own if row.against in ("", first)],
            {
                "Contrast": lambda row: term_label(view, row.term),
                trait: lambda row: " − ".join(filter(None, (row.level, row.against))),
            },
            {"These models": lambda row: estimate_cell(fmt, row.unpooled)},
        )
    return blocks


def _is_slope(view: View, row: TraitRow) -> bool:
    values = view.rows(TraitValueRow, trait=row.trait)
    return row.level == SLOPE and all(each.number is not None for each in values)


def _answer(view: View, rows: Sequence[TraitRow]) -> Answer:
    first, fmt = rows[0], view.format(rows[0].outcome)
    levels, gaps = [row for row in rows if not row.against], [row for row in rows if row.against]
    among = f"Among these {counted(sum(row.n_models for row in levels), 'model')}"
    what, (column, log) = subject(view, first.outcome, first.term), unlogged(first.trait)
    if _is_slope(view, first):
        verb = {ABOVE: "rises", BELOW: "falls"}.get(side(first), "does not clearly change")
        lead = f"{among}, {what} {verb} with {'the logarithm of ' * log}{quoted(column)}."
        detail = f"The slope is {with_interval(fmt, first)} for each unit"
        tenfold = fmt.difference(point(first) * math.log(10))
        detail += f" of natural log: {tenfold} for each tenfold step." if log else "."
    else:
        each = (
            f"{quoted(row.level)} {with_interval(fmt, row, signed=first.term != MEAN)}"
            for row in levels[:MOST_NAMED]
        )
        detail = "; ".join(each) + ("; the table has the rest." if levels[MOST_NAMED:] else ".")
        lead = f"{among}, {what} by {quoted(column)}:"
        if len(gaps) == 1:
            verb = "differs" if side(gaps[0]) in (ABOVE, BELOW) else "does not clearly differ"
            lead = f"{among}, {what} {verb} by {quoted(column)}."
            detail += f" The difference is {with_interval(fmt, gaps[0])}."
    if any((f.outcome, f.term) == (first.outcome, first.term) for f in view.findings("trait")):
        detail += " It rests only on the cells that these models share."
    return Answer(
        Priority.ASKED,
        lead,
        f"{detail} This is an association, not a cause.",
        rows=view.rows(EffectRow, outcome=first.outcome, term=first.term, model=ALL_MODELS),
        figure=lambda: _figure(view, rows),
        question=f"Does that go with the models' {quoted(column)}?",
    )


def _figure(view: View, rows: Sequence[TraitRow]) -> tuple[str, Chart]:
    outcome, term, trait = rows[0].outcome, rows[0].term, rows[0].trait
    column, log = unlogged(trait)
    what = f"{capital(subject(view, outcome, term))}{within(view)}"
    if not _is_slope(view, rows[0]):
        marks = [Mark(f"{r.level} ({r.n_models:,})", r) for r in rows if not r.against]
        caption = f"{what}, averaged over the models of each {quoted(column)} (their number)."
        return caption, questions.intervals(view, outcome, marks)
    numbers = {row.model: row.number or 0.0 for row in view.rows(TraitValueRow, trait=trait)}
    own = view.rows(TraitEffectRow, outcome=outcome, term=term, trait=trait)
    seen = {row.model: row.unpooled for row in own}
    x = {model: math.log(numbers[model]) if log else numbers[model] for model in seen}
    start = fmean(point(seen[model]) - point(rows[0]) * x[model] for model in seen)
    points = [
        Point(numbers[model], row, name=view.model(model), line=start + point(rows[0]) * x[model])
        for model, row in seen.items()
    ]
    chart = curves(
        view.width,
        points,
        view.format(outcome),
        column,
        questions.axis_title(view, outcome, effect=term != MEAN),
        log=log,
        reference=None if term == MEAN else 0,
        signed=term != MEAN,
        joined=False,
    )
    caption = (
        f"{what} against {quoted(column)}. Each point is one model, with its unpooled 95% "
        "interval, and the dashed line is the least-squares line."
    )
    return caption, chart


SECTION = Writer(
    "Traits of the models",
    body=body,
    appendix=appendix,
    appendix_title="Traits and further outcomes",
    answers=answers,
)
