"""Effects as a forest plot, a heat map or a table."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean

from matchlift.data.numbers import Estimated, NumberFormat, counted, probability
from matchlift.data.results.estimates import EffectRow, MeanRow
from matchlift.data.study import ALL_MODELS
from matchlift.reports.blocks.figures import heatmaps
from matchlift.reports.blocks.headings import dagger_note, marked, marked_lines
from matchlift.reports.charts import plots
from matchlift.reports.charts.plots import Mark, Tile
from matchlift.reports.claims import estimated, of_groups, own, point, resolved, shown
from matchlift.reports.document import Block, Cell, Chart, Table
from matchlift.reports.view import View


def noun(view: View, outcome: str) -> str:
    """What an effect on this outcome is called."""
    return "Lift" if view.scale(outcome).is_matched else "Effect"


def unit(view: View, outcome: str, form: str) -> str:
    """The unit of a difference within `form`, or nothing if it has no name."""
    name = view.format(outcome).unit
    return form.format(name) if name else ""


def by_effect(view: View, rows: Sequence[EffectRow]) -> list[EffectRow]:
    """With the models of the greatest mean effect first, unless the study orders them.

    The mean over models comes last. Where each line is a group, the groups are sorted instead.
    """
    order, groups = view.study.report.order, not view.detailed()

    def line(row: EffectRow) -> str:
        return row.group if groups else row.model

    if order.groups if groups else order.models:
        names = view.groups if groups else view.models
    else:
        # Terms that only some lines have would decide the order by their presence.
        counts = Counter(row.term for row in rows)
        effects: dict[str, list[float]] = {line(row): [] for row in rows}
        for row in estimated(rows):
            effects[line(row)] += [point(row)] * (counts[row.term] == max(counts.values()))
        names = sorted(effects, key=lambda name: -fmean(effects[name] or [-math.inf]))
    place = {name: index for index, name in enumerate(names) if groups or name != ALL_MODELS}
    return sorted(rows, key=lambda row: place.get(line(row), len(names)))


def effect_marks(view: View, terms: Mapping[str, list[EffectRow]]) -> list[Mark]:
    """A row for each group, else for each model, else for each term."""
    panels = {term: view.terms.term(term) if len(terms) > 1 else "" for term in terms}
    if len(view.groups) > 1:
        rows = [row for each in terms.values() for row in of_groups(view, each)]
        return [
            Mark(view.group_label(row.group), row, panels[row.term])
            for row in _in_panels(view, rows)
        ]
    rows = shown([row for each in terms.values() for row in each])
    if len({row.model for row in own(rows)}) == 1:
        return [Mark(view.terms.term(row.term), row) for row in rows]
    return [
        Mark(line_label(view, row, rows), row, panels[row.term]) for row in _in_panels(view, rows)
    ]


def _in_panels(view: View, rows: Sequence[EffectRow]) -> list[EffectRow]:
    terms = list(dict.fromkeys(row.term for row in rows))
    return sorted(by_effect(view, rows), key=lambda row: terms.index(row.term))


def effect_chart(view: View, outcome: str, marks: Sequence[Mark], name: str = "") -> Chart:
    """The marks about a line at zero, the models in order of their effects."""
    fmt, name = view.format(outcome), name or noun(view, outcome)
    title = f"{name} (points)" if fmt.share else f"{name} on {view.outcome(outcome)}"
    rope = view.study.outcomes[outcome].rope
    labels = {id(mark.row): mark.label for mark in marks}
    rows = by_effect(view, [mark.row for mark in marks if isinstance(mark.row, EffectRow)])
    return plots.intervals(
        view.width,
        marks,
        fmt,
        title,
        reference=0,
        signed=True,
        band=rope,
        order=[labels[id(row)] for row in rows],
        unpooled=view.study.report.unpooled_marks,
    )


def tiled(
    view: View, outcome: str, name: str, caption: str, places: Sequence[tuple[str, str, EffectRow]]
) -> list[Block]:
    """Effects as a heat map, each at its row and column."""
    fmt = view.format(outcome)
    lines = marked_lines(view, ((label, row) for label, _, row in places))
    tiles = [
        Tile(
            lines[label],
            column,
            point(row) * fmt.factor,
            fmt.plain(row.estimate, signed=True) + ("*" if resolved([row]) else ""),
            fmt.cell(row),
        )
        for label, column, row in places
    ]
    top = max((abs(tile.value or 0) for tile in tiles), default=0)
    title = "Effect (points)" if fmt.share else "Effect"
    return heatmaps(
        name,
        f"{caption} An asterisk marks a 95% credible interval that excludes zero."
        + dagger_note([lines.values()]),
        tiles,
        lambda some: plots.heatmap(view.width, some, title, diverging=True, top=top),
    )


def estimate_cell(fmt: NumberFormat, row: Estimated, *, signed: bool = True) -> Cell:
    """A row's estimate with its interval."""
    known = row.estimate is not None and row.lower is not None
    return Cell(fmt.plain(row.estimate, signed=signed), fmt.bracket(row) if known else "")


def effects_table(
    view: View, outcome: str, name: str, caption: str, rows: Sequence[EffectRow], most: int = 45
) -> Table:
    """Effects with their unpooled values, without a label that is the same in every row."""
    fmt = view.format(outcome)
    labels = {
        view.study.columns.by_name: [view.group_label(row.group) for row in rows],
        "Contrast": [view.terms.term(row.term) for row in rows],
        "Model": [model_label(view, row) for row in rows],
    }
    kept = [(head, cells) for head, cells in labels.items() if len(set(cells)) > 1]
    kept = kept or [("Model", labels["Model"])]
    last = [marked(view, label, row) for label, row in zip(kept[-1][1], rows, strict=True)]
    columns: list[tuple[str, Sequence[str | Cell]]] = [*kept[:-1], (kept[-1][0], last)]
    numbers: dict[str, list[str | Cell]] = {
        f"{noun(view, outcome)} [95% CrI]": [estimate_cell(fmt, row) for row in rows],
        "Unpooled [95% CI]": [estimate_cell(fmt, row.unpooled) for row in rows],
        "P(> 0)": [probability(row.p_positive) for row in rows],
        "Items": [items_text(row) for row in rows],
        "Verdict": [row.verdict or "" for row in rows],
    }
    columns += [(head, cells) for head, cells in numbers.items() if any(cells)]
    body = list(zip(*(cells for _, cells in columns), strict=True))
    header = [head for head, _ in columns]
    return Table(name, caption + dagger_note([last]), header, body, len(kept), most)


def model_label(view: View, row: EffectRow | MeanRow) -> str:
    """A model's label, which says so if a mean is over fewer than all."""
    fewer = row.model == ALL_MODELS and row.n_models != len(view.models)
    return f"Mean of {counted(row.n_models, 'model')}" if fewer else view.model(row.model)


def line_label[R: (EffectRow, MeanRow)](view: View, row: R, rows: Sequence[R]) -> str:
    """The same where the means among `rows` share one line of a figure."""
    if row.model != ALL_MODELS:
        return view.model(row.model)
    means = {model_label(view, each) for each in rows if each.model == ALL_MODELS}
    return means.pop() if len(means) == 1 else "Mean over models"


def items_text(row: EffectRow) -> str:
    """How many items an effect rests on."""
    items = f"{row.n_items:,}"
    return f"{items}, unpaired" if row.paired is False else items
