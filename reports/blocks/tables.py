"""Tables as papers print them: models down the side, and contrasts or conditions across the top."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from matchlift.data.numbers import MISSING, Interval, NumberFormat, probability
from matchlift.data.results.estimates import EffectRow, MeanRow
from matchlift.data.study import ALL_MODELS
from matchlift.reports.blocks.effects import by_effect, estimate_cell, items_text, line_label, noun
from matchlift.reports.blocks.headings import dagger_note, marked_lines
from matchlift.reports.claims import comparable, of_groups, own, point, resolved, sentences, shown
from matchlift.reports.document import Cell, Table
from matchlift.reports.view import View

# With more contrasts or conditions than this, and than models, they go down the side instead.
MOST_ACROSS = 6
NO_CELL = Cell(MISSING)


@dataclass(frozen=True)
class _Place[R]:
    """A result in a table: its line, its column, and the heading over that column."""

    line: str
    over: str
    column: str
    row: R


@dataclass(frozen=True)
class _Column:
    over: str
    head: str
    cells: Mapping[str, str | Cell]


def paper_table(
    view: View, outcome: str, terms: Mapping[str, list[EffectRow]], name: str, caption: str
) -> Table:
    """Each term's effect for each model, with the study's choice of further columns.

    A few groups are set side by side. Of many, each has a line with the mean over its models.
    """
    rows = [row for each in terms.values() for row in shown(each)]
    if not view.detailed():
        rows = [row for each in terms.values() for row in of_groups(view, each)]
    side, places = _placed(view, by_effect(view, rows), lambda row: view.terms.term(row.term))
    order = [view.terms.term(term) for term in terms]
    blocks = _blocks(view, places, order)
    default = ("control", "interval", *["treated"] * (len(blocks) == 1))
    chosen = view.study.report.table_columns
    wanted = set[str](default if chosen is None else chosen)
    shared = _shared_controls(view, outcome, blocks) if "control" in wanted else {}
    if shared or (chosen is None and len(blocks) > 3):
        wanted -= {"control"}
    columns, bold = [], False
    for (over, head), block in blocks.items():
        if over in shared:
            columns.append(shared.pop(over))
        best = _best(resolved(_rivals(block)), lambda row: abs(point(row)), block, view, outcome)
        bold |= best is not None
        parts = _effect_columns(view, outcome, block, best, wanted)
        if len(parts) == 1 and len(blocks) > 1:
            columns.append(_Column(over, head, *parts.values()))
        else:
            # A contrast that every column shares is named in the caption.
            several = len({head for _, head in blocks}) > 1
            above = ": ".join(filter(None, (over, head * several)))
            columns += [_Column(above, *part) for part in parts.items()]
    said = sentences(
        caption,
        "Brackets hold 95% credible intervals." if "interval" in wanted else "",
        "Bold marks a column's largest effect among those whose interval excludes zero." * bold,
    )
    return _table(view, name, said, side, places, columns, order)


def means_table(
    view: View, outcome: str, rows: Sequence[MeanRow], name: str, caption: str
) -> Table:
    """Each model's mean in each condition, the best of each condition in bold."""
    fmt, change = view.format(outcome), view.is_change(outcome)
    rows = sorted(rows, key=lambda row: (view.terms.place(row.cell), view.terms.place(row.against)))
    if view.detailed():
        rows = [each for g in view.groups for each in comparable([r for r in rows if r.group == g])]
    else:
        cells: dict[tuple[str, str], list[MeanRow]] = {}
        for row in rows:
            cells.setdefault((row.cell, row.against), []).append(row)
        rows = [row for each in cells.values() for row in of_groups(view, each)]
    order = list(dict.fromkeys(condition(view, row) for row in rows))
    first = {model: index for index, model in enumerate([*view.models, ALL_MODELS])}
    rows.sort(key=lambda row: first[row.model] if view.detailed() else view.groups.index(row.group))
    side, places = _placed(view, rows, lambda row: condition(view, row))
    lowest = outcome in view.study.report.lower_is_better
    chosen = view.study.report.table_columns
    intervals = chosen is None or "interval" in chosen
    columns, bold = [], False
    for (over, head), block in _blocks(view, places, order).items():
        best = _best(_rivals(block), lambda row: point(row) * (-1) ** lowest, block, view, outcome)
        bold |= best is not None
        written = {
            line: _marked(estimate_cell(fmt, row, signed=change), row is best, intervals)
            for line, row in block.items()
        }
        columns.append(_Column(over, head if view.study.factors else "Mean", written))
    said = sentences(
        caption,
        "Brackets hold 95% credible intervals." * intervals,
        f"Bold marks a column's {'lowest' if lowest else 'highest'} estimate." * bold,
    )
    return _table(view, name, said, side, places, columns, order)


def condition(view: View, row: MeanRow) -> str:
    """A mean's cell, with whose target it is scored against if that is another's."""
    label = view.terms.cell(row.cell)
    if row.against and row.against != row.cell:
        return f"{label} (target of {view.terms.cell(row.against)})"
    return label


def _placed[R: (EffectRow, MeanRow)](
    view: View, rows: Sequence[R], what: Callable[[R], str]
) -> tuple[str, list[_Place[R]]]:
    """The heading of the first column, and where each row goes."""
    if not view.detailed():
        side = view.study.columns.by_name
        places = [_Place(view.group_label(row.group), "", what(row), row) for row in rows]
    else:
        side, several = "Model", len(view.groups) > 1
        places = [
            _Place(
                line_label(view, row, rows),
                view.group_label(row.group) if several else "",
                what(row),
                row,
            )
            for row in rows
        ]
    lines, columns = ({getattr(each, way) for each in places} for way in ("line", "column"))
    if len(columns) > (max(MOST_ACROSS, len(lines)) if len(lines) > 1 else 1):
        side = "Contrast" if isinstance(rows[0], EffectRow) else "Condition"
        places = [replace(each, line=each.column, column=each.line) for each in places]
    return side, places


def _blocks[R](
    view: View, places: Sequence[_Place[R]], order: Sequence[str]
) -> dict[tuple[str, str], dict[str, R]]:
    """Each column's rows by their lines: group by group, and then in `order`."""
    groups = ["", *map(view.group_label, view.groups)]
    blocks: dict[tuple[str, str], dict[str, R]] = {}
    for each in sorted(places, key=lambda each: (groups.index(each.over), _at(each.column, order))):
        blocks.setdefault((each.over, each.column), {})[each.line] = each.row
    return blocks


def _at(name: str, order: Sequence[str]) -> int:
    return order.index(name) if name in order else len(order)


def _rivals[R: (EffectRow, MeanRow)](block: Mapping[str, R]) -> list[R]:
    """The models that a column compares, if it compares any."""
    rows = own(block.values())
    return rows if len({row.model for row in rows}) == len(rows) > 1 else []


def _best[R: (EffectRow, MeanRow)](
    rows: Iterable[R], merit: Callable[[R], float], block: Mapping[str, R], view: View, outcome: str
) -> R | None:
    """None where the printed digits show a tie."""
    best, write = max(rows, key=merit, default=None), view.format(outcome).plain
    others = {write(row.estimate) for row in _rivals(block) if row is not best}
    return best if best is not None and write(best.estimate) not in others else None


def _marked(cell: Cell, best: bool, interval: bool) -> Cell:
    return Cell(cell.estimate, cell.interval * interval, best)


def _effect_columns(
    view: View,
    outcome: str,
    block: Mapping[str, EffectRow],
    best: EffectRow | None,
    wanted: set[str],
) -> dict[str, dict[str, str | Cell]]:
    """A term's columns by their headings, without any that would be empty."""
    fmt, change = view.format(outcome), view.is_change(outcome)

    def effect(row: EffectRow) -> Cell:
        return _marked(estimate_cell(fmt, row), row is best, "interval" in wanted)

    writers: dict[str, tuple[str, Callable[[EffectRow], str | Cell]]] = {
        "control": ("Control", lambda row: fmt.plain(row.control, signed=change)),
        "treated": ("Treated", lambda row: fmt.plain(row.treated, signed=change)),
        "effect": (noun(view, outcome), effect),
        "unpooled": ("Unpooled [95% CI]", lambda row: estimate_cell(fmt, row.unpooled)),
        "joint": ("Joint 95%", lambda row: _joint(fmt, row)),
        "probability": ("P(> 0)", lambda row: probability(row.p_positive)),
        "items": ("Items", items_text),
        "verdict": ("Verdict", lambda row: row.verdict or MISSING),
    }
    columns = {
        head: {line: write(row) for line, row in block.items()}
        for key, (head, write) in writers.items()
        if key in wanted or key == "effect"
    }
    return {
        head: cells for head, cells in columns.items() if set(map(str, cells.values())) != {MISSING}
    }


def _joint(fmt: NumberFormat, row: EffectRow) -> str:
    joint = Interval(row.estimate, row.joint_lower, row.joint_upper)
    return MISSING if joint.lower is None else fmt.bracket(joint)


def _shared_controls(
    view: View, outcome: str, blocks: Mapping[tuple[str, str], Mapping[str, EffectRow]]
) -> dict[str, _Column]:
    """One column of control means for each group, if all its terms have the same ones."""
    fmt, change = view.format(outcome), view.is_change(outcome)
    found: dict[str, dict[str, str]] = {}
    for (over, _), block in blocks.items():
        for line, row in block.items():
            text = fmt.plain(row.control, signed=change)
            if row.control is None or found.setdefault(over, {}).setdefault(line, text) != text:
                return {}
    if len(found) == len(blocks):
        return {}
    return {over: _Column(over, "Control", cells) for over, cells in found.items()}


def _table[R: EffectRow | MeanRow](
    view: View,
    name: str,
    caption: str,
    side: str,
    places: Sequence[_Place[R]],
    columns: Sequence[_Column],
    order: Sequence[str],
) -> Table:
    lines = sorted((each.line for each in places), key=lambda line: _at(line, order))
    labels = marked_lines(view, ((each.line, each.row) for each in places))
    caption += dagger_note([labels.values()])
    body = [
        [labels[line], *(column.cells.get(line, NO_CELL) for column in columns)]
        for line in dict.fromkeys(lines)
    ]
    over = ["", *(column.over for column in columns)]
    header = [side, *(column.head for column in columns)]
    total = side == "Model" and places[-1].row.model == ALL_MODELS
    return Table(name, caption, header, body, most=60, over=over if any(over) else (), total=total)
