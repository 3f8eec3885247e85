"""An outcome along a dose: the level means, and the line whose slope is the effect."""

from collections.abc import Sequence

from matchlift.data.results.estimates import EffectRow
from matchlift.data.results.questions import CurveRow
from matchlift.data.study import ALL_MODELS
from matchlift.reports.blocks import questions
from matchlift.reports.blocks.effects import unit
from matchlift.reports.blocks.headings import dagger_note, marked_lines, within
from matchlift.reports.charts.lines import Point, curves
from matchlift.reports.claims import capital, measure, quoted, sentences
from matchlift.reports.document import Block, Chart, Figure, Paragraph
from matchlift.reports.sections import Writer
from matchlift.reports.view import View

MOST_PANELS = 25


def headline(view: View, outcome: str, term: str) -> tuple[str, Chart] | None:
    """One curve for each group: the mean over its models, or its only model's."""
    rows = [
        row
        for group in ([view] if view.group is not None else view.split()[:MOST_PANELS])
        for row in group.rows(CurveRow, outcome=outcome, term=term, model=questions.whole(group))
    ]
    if not rows:
        return None
    several = len({row.group for row in rows}) > 1
    panels = [view.group_label(row.group) if several else "" for row in rows]
    caption = _caption(view, outcome, term, ", averaged over models" * (len(view.models) > 1))
    return _drawn(view, caption, rows, panels)


def body(view: View) -> list[Block]:
    """The primary outcome's curves."""
    return questions.of_primary(view, _of)


def appendix(view: View) -> list[Block]:
    """Those of the other outcomes."""
    if not view.detailed() and view.rows(CurveRow):
        return [Paragraph("curves.csv has each group's means at each level.")]
    return questions.of_others(view, _of)


def _of(view: View, outcome: str) -> list[Block]:
    blocks: list[Block] = []
    fmt = view.format(outcome)
    for term in dict.fromkeys(row.term for row in view.rows(CurveRow, outcome=outcome)):
        rows, name = (
            view.rows(CurveRow, outcome=outcome, term=term),
            view.name("trend", outcome, term),
        )
        drawn = list(dict.fromkeys(row.model for row in rows if row.model != ALL_MODELS))
        rows = rows if drawn[1:] else [row for row in rows if row.model != ALL_MODELS]
        shown = {ALL_MODELS, *drawn[: MOST_PANELS - 1]}
        some = sorted((r for r in rows if r.model in shown), key=lambda r: r.model != ALL_MODELS)
        caption = sentences(
            _caption(view, outcome, term, ", for each model" * (len(drawn) > 1)),
            f"{quoted(view.model(ALL_MODELS))} has only the levels that every model has."
            if len({sum(row.model == model for row in rows) for model in drawn}) > 1
            else "",
            "curves.csv has the models that are not drawn." * (len(drawn) >= MOST_PANELS),
        )
        panels = [view.model(row.model) if drawn[1:] else "" for row in some]
        blocks.append(Figure(name, *_drawn(view, caption, some, panels)))
        factor = view.terms.factor(view.results.terms[term].factor)
        blocks += questions.table(
            view,
            name,
            f"{capital(measure(view, outcome))}{within(view)} at each level of {quoted(factor)}"
            f"{unit(view, outcome, ', in percent')}, and on the least-squares line.",
            rows,
            {"Model": lambda row: view.model(row.model), factor: lambda row: row.level},
            {"Line": lambda row: fmt.plain(row.line)},
            heading="Mean [95% CI]",
            signed=False,
            most=0,
        )
    return blocks


def _caption(view: View, outcome: str, term: str, whose: str) -> str:
    factor = view.terms.factor(view.results.terms[term].factor)
    others = " Other factors are averaged over." * (len(view.study.factors) > 1)
    return (
        f"{capital(measure(view, outcome))}{within(view)} by {quoted(factor)}{whose}, with "
        f"unpooled 95% intervals. The dashed line is the least-squares line.{others}"
    )


def _drawn(
    view: View, caption: str, rows: Sequence[CurveRow], panels: Sequence[str]
) -> tuple[str, Chart]:
    """The caption and the chart. A curve is flagged where its slope is."""
    outcome, term = rows[0].outcome, view.results.terms[rows[0].term]
    slopes = {(r.group, r.model): r for r in view.rows(EffectRow, outcome=outcome, term=term.name)}
    places = zip(panels, (slopes.get((row.group, row.model)) for row in rows), strict=True)
    labels = marked_lines(view, places)
    if labels.pop("", ""):
        caption += " A warning weakens its slope."
    return caption + dagger_note([labels.values()]), curves(
        view.width,
        [
            Point(row.dose, row, labels.get(panel, ""), line=row.line)
            for row, panel in zip(rows, panels, strict=True)
        ],
        view.format(outcome),
        view.terms.factor(term.factor),
        questions.axis_title(view, outcome, effect=False),
        log=term.log,
    )


SECTION = Writer("Trends", body=body, appendix=appendix, appendix_title="Further trends")
