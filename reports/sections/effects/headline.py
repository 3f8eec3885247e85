"""The figure of page one: the estimates that its first finding quotes, and no others."""

from collections.abc import Mapping, Sequence

from matchlift.data.results.estimates import EffectRow, MeanRow
from matchlift.data.study import ALL_MODELS
from matchlift.reports import claims
from matchlift.reports.blocks.effects import line_label, noun
from matchlift.reports.blocks.headings import flagged
from matchlift.reports.charts import plots
from matchlift.reports.charts.plots import Mark
from matchlift.reports.claims import Estimate, own, point, quoted, sentences
from matchlift.reports.document import Chart
from matchlift.reports.sections import trends
from matchlift.reports.view import View, ordered

MOST_ROWS, MOST_PANELS = 16, 4


def of_effects(
    view: View,
    outcome: str,
    terms: Mapping[str, Sequence[EffectRow]],
    quoted_rows: Sequence[Estimate],
) -> tuple[str, Chart]:
    """Models down the side where they fit; else groups, or terms.

    A trend is drawn as its mean curve, unless the finding is about single models.
    """
    about_mean = len(view.models) == 1 or any(row.model == ALL_MODELS for row in quoted_rows)
    if about_mean and len(terms) == 1 and (curve := trends.headline(view, outcome, *terms)):
        return curve
    fmt, words = view.format(outcome), view.terms
    rows = [row for each in terms.values() for row in claims.shown(each)]
    rows = [row for row in rows if not view.is_mute(row.group, outcome, row.model)]
    means = [mean for each in terms.values() for mean in claims.of_groups(view, each)]

    def panel(term: str, group: str) -> str:
        named = [words.term(term)] * (len(terms) > 1) + [view.group_label(group)] * bool(group)
        return ", ".join(named)

    by_model = len({row.model for row in own(rows)}) > 1
    if not view.detailed() and len(terms) <= MOST_PANELS:
        marks = [Mark(view.group_label(row.group), row, panel(row.term, "")) for row in means]
    elif by_model and len(terms) * len(view.groups) <= MOST_PANELS:
        rows.sort(key=lambda row: view.groups.index(row.group))
        marks = [Mark(line_label(view, row, rows), row, panel(row.term, row.group)) for row in rows]
    elif view.detailed():
        marks = [Mark(words.term(row.term), row, view.group_label(row.group)) for row in means]
    else:
        marks = [Mark(panel(row.term, row.group), row) for row in means]
    labels = {mark.label for mark in marks}
    averaged = ", averaged over models" * (
        by_model and labels.isdisjoint(map(view.model, view.models))
    )
    ordinal = labels <= set(map(words.term, terms))
    order, note = _order(view, marks, keep=ordinal)
    rope = view.study.outcomes[outcome].rope
    what = quoted(words.term(next(iter(terms)))) if len(terms) == 1 else "each contrast"
    if len(terms) == 1 and view.results.terms[term := next(iter(terms))].kind == "trend":
        what = f"one unit of {quoted(words.dose(term))}"
    caption = sentences(
        f"Effect of {what} on {claims.measure(view, outcome)}{averaged}.",
        f"The band is the negligible range, ±{fmt.stated(rope)}." if rope else "",
        note,
    )
    title = noun(view, outcome) + (" (points)" if fmt.share else "")
    caption, kept = flagged(view, caption, [mark for mark in marks if mark.label in order])
    chart = plots.intervals(
        view.width,
        kept,
        fmt,
        title,
        reference=0,
        signed=True,
        band=rope,
        order=order,
        unpooled=False,
    )
    return caption, chart


def of_means(
    view: View, outcome: str, entries: Sequence[tuple[str, MeanRow]], title: str
) -> tuple[str, Chart]:
    """Where no factor varies."""
    change = view.is_change(outcome)
    marks = [Mark(*entry) for entry in entries]
    order, note = _order(view, marks)
    caption = sentences(claims.capital(claims.measure(view, outcome)) + ".", note)
    caption, kept = flagged(view, caption, [mark for mark in marks if mark.label in order])
    line = 0 if change else None
    chart = plots.intervals(
        view.width,
        kept,
        view.format(outcome),
        title,
        reference=line,
        signed=change,
        order=order,
        unpooled=False,
    )
    return caption, chart


def _order(view: View, marks: Sequence[Mark], *, keep: bool = False) -> tuple[list[str], str]:
    """The rows, highest first and then their mean; of too many, those at the two ends."""
    values: dict[str, list[float]] = {}
    for mark in marks:
        values.setdefault(mark.label, []).append(point(mark.row))
    mean = [mark.label for mark in marks if getattr(mark.row, "model", "") == ALL_MODELS]
    # The rows are models if just one of several is a mean over them.
    mean = mean[:1] if len(set(mean)) == 1 < len(values) and not keep else []
    values = {label: each for label, each in values.items() if label not in mean}
    ranked = sorted(values, key=lambda label: -sum(values[label]) / len(values[label]))
    if len(ranked) <= MOST_ROWS:
        given = view.study.report.order
        first = [*map(view.model, given.models), *map(view.group_label, given.groups)]
        return [*ordered(values if keep else ranked, first), *mean], ""
    half = MOST_ROWS // 2 - 1
    note = f"The {half} highest and {half} lowest of {len(ranked):,}."
    return [*ranked[:half], *ranked[-half:], *mean], note
