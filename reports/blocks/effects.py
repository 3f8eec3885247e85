"""Effects as a forest plot, a heat map or a table."""

from collections.abc import Mapping, Sequence

from matchlift.data.numbers import counted, probability
from matchlift.data.results.estimates import EffectRow
from matchlift.data.study import ALL_MODELS
from matchlift.reports.blocks.figures import heatmaps
from matchlift.reports.blocks.headings import dagger_note, marked
from matchlift.reports.charts import plots
from matchlift.reports.charts.plots import Mark, Tile
from matchlift.reports.claims import of_groups, own, point, resolved, shown
from matchlift.reports.document import Block, Chart, Table
from matchlift.reports.view import View


def noun(view: View, outcome: str) -> str:
    """What an effect on this outcome is called."""
    return "Lift" if view.scale(outcome).is_matched else "Effect"


def unit(view: View, outcome: str, form: str) -> str:
    """The unit of a difference within `form`, or nothing if it has no name."""
    name = view.format(outcome).unit
    return form.format(name) if name else ""


def effect_marks(view: View, terms: Mapping[str, list[EffectRow]]) -> list[Mark]:
    """A row for each group, else for each model, else for each term."""
    panels = {term: view.terms.term(term) if len(terms) > 1 else "" for term in terms}
    if len(view.groups) > 1:
        return [
            Mark(view.group_label(row.group), row, panels[term])
            for term, rows in terms.items()
            for row in of_groups(view, rows)
        ]
    rows = shown([row for each in terms.values() for row in each])
    if len({row.model for row in own(rows)}) == 1:
        return [Mark(view.terms.term(row.term), row) for row in rows]
    return [Mark(view.model(row.model), row, panels[row.term]) for row in rows]


def effect_chart(view: View, outcome: str, marks: Sequence[Mark], name: str = "") -> Chart:
    """The marks about a line at zero."""
    fmt, name = view.format(outcome), name or noun(view, outcome)
    title = f"{name} (points)" if fmt.share else f"{name} on {view.outcome(outcome)}"
    rope = view.study.outcomes[outcome].rope
    order = [*map(view.model, view.models), *map(view.group_label, view.groups)]
    return plots.intervals(
        view.width, marks, fmt, title, reference=0, signed=True, band=rope, order=order
    )


def tiled(
    view: View, outcome: str, name: str, caption: str, places: Sequence[tuple[str, str, EffectRow]]
) -> list[Block]:
    """Effects as a heat map, each at its row and column."""
    fmt = view.format(outcome)
    tiles = [
        Tile(
            label,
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
        f"{caption} An asterisk marks a 95% credible interval that excludes zero.",
        tiles,
        lambda some: plots.heatmap(view.width, some, title, diverging=True, top=top),
    )


def effects_table(
    view: View, outcome: str, name: str, caption: str, rows: Sequence[EffectRow], most: int = 45
) -> Table:
    """Effects with their unpooled values, without a label that is the same in every row."""
    fmt = view.format(outcome)
    labels = {
        view.study.columns.by_name: [view.group_label(row.group) for row in rows],
        "Contrast": [view.terms.term(row.term) for row in rows],
        "Model": [_model(view, row) for row in rows],
    }
    kept = [(head, cells) for head, cells in labels.items() if len(set(cells)) > 1]
    kept = kept or [("Model", labels["Model"])]
    last = [marked(view, label, row) for label, row in zip(kept[-1][1], rows, strict=True)]
    columns = [*kept[:-1], (kept[-1][0], last)]
    numbers: dict[str, list[str]] = {
        f"{noun(view, outcome)} [95% CrI]": [fmt.cell(row) for row in rows],
        "Unpooled [95% CI]": [fmt.cell(row.unpooled) for row in rows],
        "P(> 0)": [probability(row.p_positive) for row in rows],
        "Items": [_items(row) for row in rows],
        "Verdict": [row.verdict or "" for row in rows],
    }
    columns += [(head, cells) for head, cells in numbers.items() if any(cells)]
    body = list(zip(*(cells for _, cells in columns), strict=True))
    header = [head for head, _ in columns]
    return Table(name, caption + dagger_note(body), header, body, len(kept), most)


def _model(view: View, row: EffectRow) -> str:
    fewer = row.model == ALL_MODELS and row.n_models != len(view.models)
    return f"Mean of {counted(row.n_models, 'model')}" if fewer else view.model(row.model)


def _items(row: EffectRow) -> str:
    items = f"{row.n_items:,}"
    return f"{items}, unpaired" if row.paired is False else items
