"""Mean outcomes: control beside treated, every cell, or all there is where no factor varies."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from matchlift.data.numbers import counted, number, series
from matchlift.data.results.estimates import MeanRow
from matchlift.reports import claims
from matchlift.reports.blocks.effects import estimate_cell, line_label, model_label
from matchlift.reports.blocks.figures import forests, heatmaps
from matchlift.reports.blocks.headings import dagger_note, marked, marked_lines, within
from matchlift.reports.blocks.tables import condition, means_table
from matchlift.reports.charts import plots, theme
from matchlift.reports.charts.plots import Mark, Tile
from matchlift.reports.claims import capital, measure, own, sentences, with_interval
from matchlift.reports.document import Block, Chart, Table
from matchlift.reports.sections import Answer, Priority
from matchlift.reports.sections.effects import headline
from matchlift.reports.view import View

NOT_AN_EFFECT = (
    "With no control cell this only describes the change, which is not credited to any cause."
)


def _entries(view: View, outcome: str) -> list[tuple[str, MeanRow]]:
    rows = view.rows(MeanRow, outcome=outcome)
    if len(view.groups) == 1:
        return [(view.model(row.model), row) for row in own(rows)]
    return [(view.group_label(row.group), row) for row in claims.of_groups(view, rows)]


def answers(view: View, outcome: str) -> list[Answer]:
    """The means of a study with no factor."""
    entries, fmt = _entries(view, outcome), view.format(outcome)
    entries = [each for each in entries if not view.is_mute(each[1].group, outcome, each[1].model)]
    if not entries:
        return []
    entries.sort(key=lambda entry: -claims.point(entry[1]))
    change, noun = view.is_change(outcome), "model" if len(view.groups) == 1 else "group"
    write = fmt.difference if change else fmt.value
    lead = capital(measure(view, outcome))
    if change:
        lead += f" from {claims.quoted(view.study.outcomes[outcome].baseline or '')}"
    high, low = (write(entries[end][1].estimate) for end in (0, -1))
    said = []
    if len(entries) == 1:
        lead += f" is {with_interval(fmt, entries[0][1], signed=change)}."
    else:
        lead += f" runs from {low} to {high} over {counted(len(entries), noun)}."
    if 1 < len(entries) <= claims.FEW + 1:
        each = (f"{with_interval(fmt, row, signed=change)} in {name}" for name, row in entries)
        said.append(f"It is {series(each)}.")
    elif len(entries) > 1:
        said.append(f"The estimate is lowest in {entries[-1][0]} and highest in {entries[0][0]}.")
    mean = claims.overall(view.rows(MeanRow, outcome=outcome))
    if noun == "model" and len(entries) > 1 and mean:
        said.append(f"The mean over models is {with_interval(fmt, mean, signed=change)}.")
    detail = sentences(*said, NOT_AN_EFFECT if change else "")
    draw = partial(headline.of_means, view, outcome, entries, _axis(view, outcome))
    return [Answer(Priority.MAIN, lead, detail, [row for _, row in entries], draw)]


def without_factor(view: View, outcome: str) -> list[Block]:
    """A forest plot and a table of each model's mean, or of each group's."""
    rows, change = claims.shown(view.rows(MeanRow, outcome=outcome)), view.is_change(outcome)
    if not rows:
        return []
    name = view.name("means", outcome)
    caption = capital(measure(view, outcome)) + within(view)
    if len(view.groups) > 1:
        marks = [Mark(*entry) for entry in _entries(view, outcome)]
        caption += ", by group" + (" and averaged over models." if len(view.models) > 1 else ".")
    else:
        marks = [Mark(line_label(view, row, rows), row) for row in rows]
        caption += ", for each model on its own items."

    def draw(some: Sequence[Mark]) -> Chart:
        fmt, title = view.format(outcome), _axis(view, outcome)
        line = 0 if change else None
        return plots.intervals(
            view.width,
            some,
            fmt,
            title,
            reference=line,
            signed=change,
            unpooled=view.study.report.unpooled_marks,
        )

    figures = forests(view, name, caption, marks, draw)
    return [*figures, *_tables(view, outcome, rows, 60)]


def by_cell(view: View, outcome: str) -> list[Block]:
    """Control against treated for one factor, and a map of the cells for several."""
    rows = claims.shown(view.rows(MeanRow, outcome=outcome))
    rows.sort(key=lambda row: (view.terms.place(row.cell), view.terms.place(row.against)))
    if not rows:
        return []
    if len(view.groups) > 1:
        return _tables(view, outcome, rows, 0)
    draw = _beside_control if len(view.study.factors) == 1 else _map
    return [*draw(view, outcome, rows), *_tables(view, outcome, rows, 0 if view.group else 60)]


def _axis(view: View, outcome: str) -> str:
    label = view.outcome(outcome)
    if view.is_change(outcome):
        return f"Change in {label}" + (" (points)" if view.format(outcome).share else "")
    return f"{label} (%)" if view.format(outcome).share else f"Mean {label}"


def _beside_control(view: View, outcome: str, rows: Sequence[MeanRow]) -> list[Block]:
    controls = [row for row in rows if view.terms.is_control(row.cell)]
    treated = [row for row in rows if not view.terms.is_control(row.cell)]
    cells = list(dict.fromkeys(row.cell for row in treated))
    if not controls or not cells:
        return _map(view, outcome, rows)
    control = f"Control ({view.terms.cell(controls[0].cell)})"
    places: list[tuple[MeanRow, str, str]] = []
    for cell in cells:
        label = view.terms.cell(cell)
        panel, name = (label, "Treated") if len(cells) > 1 else ("", f"Treated ({label})")
        having = {row.model for row in treated if row.cell == cell}
        pair = [row for row in controls if row.against in ("", cell)]
        pair += [row for row in treated if row.cell == cell]
        places += [
            (row, panel, name if row.cell == cell else control)
            for row in claims.comparable(pair)
            if row.model in having
        ]
    drawn = [row for row, _, _ in places]
    marks = [Mark(line_label(view, row, drawn), row, panel, name) for row, panel, name in places]
    caption = (
        f"{capital(measure(view, outcome))}{within(view)} under the control and under "
        f"{'each' if len(cells) > 1 else 'the treated'} level, with 95% credible intervals."
    )

    def draw(some: Sequence[Mark]) -> Chart:
        return plots.intervals(
            view.width,
            some,
            view.format(outcome),
            _axis(view, outcome),
            reference=0 if view.is_change(outcome) else None,
            signed=view.is_change(outcome),
            colours=(theme.GREY, theme.VERMILION),
            order=list(map(view.model, view.models)),
        )

    return forests(view, view.name("means", outcome), caption, marks, draw)


def _map(view: View, outcome: str, rows: Sequence[MeanRow]) -> list[Block]:
    fmt, change = view.format(outcome), view.is_change(outcome)
    rows = claims.comparable(rows)
    lines = marked_lines(view, ((line_label(view, row, rows), row) for row in rows))
    tiles = [
        Tile(
            lines[line_label(view, row, rows)],
            condition(view, row),
            claims.point(row) * fmt.factor,
            fmt.plain(row.estimate, signed=change),
            fmt.cell(row, signed=change),
        )
        for row in rows
    ]
    values = [tile.value or 0 for tile in tiles]
    title, top = _axis(view, outcome), max(map(abs, values))
    return heatmaps(
        view.name("means", outcome),
        f"{capital(measure(view, outcome))}{within(view)} in each cell."
        + dagger_note([lines.values()]),
        tiles,
        lambda some: plots.heatmap(view.width, some, title, diverging=min(values) < 0, top=top),
    )


def _tables(view: View, outcome: str, rows: Sequence[MeanRow], most: int) -> list[Block]:
    """Models by conditions, and for export every row with its unpooled value and its counts."""
    fmt, change = view.format(outcome), view.is_change(outcome)
    labels = [("Model", [marked(view, model_label(view, row), row) for row in rows])]
    if view.study.factors:
        labels.insert(0, ("Cell", [condition(view, row) for row in rows]))
    if len(view.groups) > 1:
        labels.insert(
            0, (view.study.columns.by_name, [view.group_label(row.group) for row in rows])
        )
    columns = [
        *labels,
        ("Mean [95% CrI]", [estimate_cell(fmt, row, signed=change) for row in rows]),
        ("Unpooled [95% CI]", [estimate_cell(fmt, row.unpooled, signed=change) for row in rows]),
        ("Trials", [number(row.n_trials, 0) for row in rows]),
        ("Invalid", [number(row.n_invalid, 0) for row in rows]),
    ]
    body = list(zip(*(cells for _, cells in columns), strict=True))
    caption = capital(measure(view, outcome)) + within(view)
    caption += ", in percent." if fmt.share else "."
    if view.study.factors:
        caption += " Each mean is over its cell's items, paired or not."
    name = view.name("means", outcome)
    header = [head for head, _ in columns]
    return [
        replace(means_table(view, outcome, rows, name, caption), most=most),
        Table(f"{name}-full", caption + dagger_note(body), header, body, len(labels), 0),
    ]
