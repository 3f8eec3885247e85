"""Whether an effect differs between kinds of item."""

from collections.abc import Sequence
from dataclasses import asdict

from matchlift.data.numbers import counted, series
from matchlift.data.results.estimates import EffectRow
from matchlift.data.results.questions import MEAN, SubgroupRow, SubgroupSpreadRow
from matchlift.data.results.trails import AttributeRow
from matchlift.data.study import ALL_MODELS
from matchlift.reports import primary
from matchlift.reports.blocks import questions
from matchlift.reports.blocks.effects import unit
from matchlift.reports.blocks.headings import each_outcome, within
from matchlift.reports.blocks.questions import shown_terms, subject, term_label, whole
from matchlift.reports.charts import theme
from matchlift.reports.charts.plots import Mark
from matchlift.reports.claims import (
    among,
    capital,
    deviation,
    estimated,
    quoted,
    resolved,
    sentences,
    with_interval,
)
from matchlift.reports.document import Block, Code, Findings, Paragraph
from matchlift.reports.sections import Answer, Priority, Writer
from matchlift.reports.view import View

METHOD = (
    "Each effect is estimated apart among the items of each kind. Items were not assigned their "
    "kind, so a difference says where an effect is larger, and not why. The intervals are not "
    "adjusted for their number. "
)
COUNTS = "Parentheses hold the number of items."


def answers(view: View) -> list[Answer]:
    """The primary contrast, by each column that `subgroup` names."""
    outcome = primary.outcome(view)
    return [
        answer
        for column in (view.study.subgroup or () if len(view.groups) == 1 else ())
        for term in shown_terms(view, outcome, _rows(view, outcome, column))[:1]
        if (answer := _answer(view, outcome, column, term))
    ]


def body(view: View) -> list[Block]:
    """The primary outcome, averaged over models."""
    written = questions.of_primary(view, _overall)
    return [Findings(view.findings("attribute")), *written] if written else []


def appendix(view: View) -> list[Block]:
    """The other outcomes, the differences, and each model."""
    if not any(row.against for row in estimated(_all_rows(view))):
        return [Findings(view.findings("attribute"))]

    def write(group: View, outcome: str) -> list[Block]:
        first = [] if outcome == primary.outcome(view) else _overall(group, outcome)
        return [*first, *_details(group, outcome)]

    file = "subgroups.csv" if view.rows(SubgroupRow) else "attributes.csv"
    method = Paragraph([METHOD, Code(file), " has every model and term."])
    return [method, *each_outcome(view, primary.outcomes(view), write)]


def _all_rows(view: View) -> list[SubgroupRow]:
    """Results of 0.1.0 have only the attributes' table."""
    stored = [asdict(row) for row in ([] if view.rows(SubgroupRow) else view.rows(AttributeRow))]
    return view.rows(SubgroupRow) or [
        SubgroupRow(column=row.pop("attribute"), **row) for row in stored
    ]


def _rows(view: View, outcome: str, column: str) -> list[SubgroupRow]:
    return [r for r in estimated(_all_rows(view)) if (r.outcome, r.column) == (outcome, column)]


def _columns(view: View, outcome: str) -> list[str]:
    rows = estimated(_all_rows(view))
    return list(dict.fromkeys(r.column for r in rows if r.against and r.outcome == outcome))


def _name(view: View, column: str, outcome: str, *more: str) -> str:
    declared = view.study.trails and column in view.study.trails.attributes
    return view.name("attribute" if declared else "subgroup", column, outcome, *more)


def _marks(view: View, rows: Sequence[SubgroupRow], terms: Sequence[str]) -> list[Mark]:
    levels = [row for row in rows if row.model == whole(view) and not row.against]
    return [
        Mark(
            row.level + f" ({row.n_items:,}){_of_fewer(row, levels)}" * (not terms[1:]),
            row,
            term_label(view, term) if terms[1:] else "",
        )
        for term in terms
        for row in levels
        if row.term == term
    ]


def _of_fewer(row: SubgroupRow, levels: Sequence[SubgroupRow]) -> str:
    """Says so where a kind's mean is over fewer models than another's."""
    most = max(each.n_models or 0 for each in levels if each.term == row.term)
    return f", for {row.n_models} of {most} models" * ((row.n_models or most) < most)


def _caption(view: View, outcome: str, column: str, terms: Sequence[str], whose: str = "") -> str:
    what = subject(view, outcome, terms[0])
    what = f"effects on {quoted(view.outcome(outcome))}" if terms[1:] else what
    whose = whose or ", averaged over models" * (len(view.models) > 1)
    return f"{capital(what)}{within(view)} by {quoted(column)}{whose}."


def _answer(view: View, outcome: str, column: str, term: str) -> Answer | None:
    """Of three kinds or more only their spread is judged, so no largest gap is picked."""
    rows = [r for r in _rows(view, outcome, column) if (r.model, r.term) == (whole(view), term)]
    levels, gaps = [r for r in rows if not r.against], [r for r in rows if r.against]
    about = {"outcome": outcome, "column": column, "term": term, "model": whole(view)}
    spread, fmt = next(iter(view.rows(SubgroupSpreadRow, **about)), None), view.format(outcome)
    each = "; ".join(
        f"{quoted(row.level)} {with_interval(fmt, row, signed=term != MEAN)}"
        + _of_fewer(row, levels)
        for row in levels
    )
    if spread and len(levels) > 3:
        above = sum((row.lower or 0) > 0 for row in levels)
        below = sum((row.upper or 0) < 0 for row in levels)
        counts = {"above": above, "below": below}
        clearly = series([f"{where} zero in {count:,}" for where, count in counts.items() if count])
        each = f"It is clearly {clearly} of {len(levels):,}" if clearly and term != MEAN else ""
    if spread:
        clear = spread.lower > 0
        detail = sentences(
            f"Its standard deviation over {counted(spread.n_levels, 'kind')} of item"
            f"{' with five items or more' * (spread.n_levels < len(levels))} is "
            f"{deviation(fmt, spread, ' points' * fmt.share)}.",
            each and f"{each}.",
        )
    elif len(gaps) == 1:
        clear = bool(resolved(gaps))
        detail = f"{each}. The difference is {with_interval(fmt, gaps[0])}."
    else:
        return None
    verb = "differs" if clear else "does not clearly differ"
    marks = _marks(view, rows, [term])
    compared = (r.model for r in _rows(view, outcome, column) if r.against and r.term == term)
    models = sorted(set(compared) - {ALL_MODELS})
    whose = among(view, models) if 0 < len(models) < len(view.models) else ""
    return Answer(
        Priority.ASKED if clear else Priority.QUALIFYING,
        f"{capital(subject(view, outcome, term))}{whose} {verb} by {quoted(column)}.",
        detail,
        rows=view.rows(EffectRow, outcome=outcome, term=term, model=whole(view)),
        figure=lambda: (
            f"{_caption(view, outcome, column, [term])} {COUNTS}",
            questions.intervals(view, outcome, marks),
        ),
        question=f"Does that depend on {quoted(column)}?",
    )


def _overall(view: View, outcome: str) -> list[Block]:
    blocks: list[Block] = []
    for column in _columns(view, outcome):
        rows = _rows(view, outcome, column)
        if not (terms := shown_terms(view, outcome, rows)):
            continue
        rule = view.study.trails.attributes.get(column) if view.study.trails else None
        if rule and rule.is_model:
            said = f"An item is a model's own where the column {quoted(rule.column)} names it."
            blocks.append(Paragraph(said))
        told = (_answer(view, outcome, column, term) for term in terms[:3])
        blocks += [Paragraph(answer.text) for answer in told if answer]
        name, caption = (
            _name(view, column, outcome, "levels"),
            _caption(view, outcome, column, terms),
        )
        caption += f" {COUNTS}" * (not terms[1:])
        blocks += questions.forest(view, outcome, name, caption, _marks(view, rows, terms))
    return blocks


def _details(view: View, outcome: str) -> list[Block]:
    blocks: list[Block] = []
    for column in _columns(view, outcome):
        rows, name = _rows(view, outcome, column), _name(view, column, outcome)
        if not (terms := shown_terms(view, outcome, rows)):
            continue
        rows = [row for term in terms for row in rows if row.term == term]
        levels = list(dict.fromkeys(row.level for row in rows if not row.against))
        overall = [row for row in rows if row.model == whole(view)]
        caption = _caption(view, outcome, column, terms)[:-1] + unit(view, outcome, ", in {}")
        blocks += questions.table(
            view,
            f"{name}-levels",
            f"{caption}.",
            [row for row in overall if not row.against],
            {"Contrast": lambda row: term_label(view, row.term), column: lambda row: row.level},
            signed=terms != [MEAN],
        )
        blocks += questions.table(
            view,
            name,
            f"{caption}: each kind minus {quoted(levels[0])}.",
            [row for row in overall if row.against == levels[0]],
            {
                "Contrast": lambda row: term_label(view, row.term),
                column: lambda row: f"{row.level} − {row.against}",
            },
            heading="Difference [95% interval]",
        )
        caption = _caption(view, outcome, column, terms, ", for each model")
        blocks += questions.forest(view, outcome, name, caption, _by_model(view, rows, levels))
    return blocks


def _by_model(view: View, rows: Sequence[SubgroupRow], levels: Sequence[str]) -> list[Mark]:
    """A few kinds are series, with a panel for each term. More are panels, of the first term."""
    rows = [row for row in rows if not row.against and (view.models[1:] or row.model != ALL_MODELS)]
    if len(levels) <= len(theme.SHAPES) // 2 + 1:
        return [
            Mark(view.model(r.model), r, term_label(view, r.term), f"{r.column}: {r.level}")
            for r in rows
        ]
    first = sorted((r for r in rows if r.term == rows[0].term), key=lambda r: levels.index(r.level))
    several = any(row.term != rows[0].term for row in rows)
    prefix = f"{term_label(view, rows[0].term)}, " * several
    return [Mark(view.model(row.model), row, prefix + row.level) for row in first]


SECTION = Writer(
    "Effects by kind of item",
    body=body,
    appendix=appendix,
    appendix_title="Kinds of item in full",
    answers=answers,
)
