"""An exhibit as papers print it: its lines down the side, and its panels across the top."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from matchlift.data.numbers import MISSING, number, probability
from matchlift.data.results.estimates import EffectRow, Estimate
from matchlift.reports import claims
from matchlift.reports.document import DAGGER, Cell, Table
from matchlift.reports.presenter import withheld
from matchlift.reports.presenter.exhibit import Exhibit, is_mean

MOST_PANELS, MOST_LINES = 10, 60
POOLED = "Means are as observed, and each model's effect is pooled with the others'."

type Column = Callable[[Estimate], str | Cell]


def table(exhibit: Exhibit, most_panels: int = MOST_PANELS) -> Table:
    """With the further columns that the display and the study's `table_columns` ask for."""
    arranged = exhibit.arranged(most_panels)
    panels, shown = arranged.panels(), arranged.ordered()
    lines = {shown.line(row): row for row in shown.rows}
    wanted = _wanted(shown, len(panels))
    shared = _shared_controls(shown) if "control" in wanted and len(panels) > 1 else {}
    crowded = len(panels) > (1 if shown.typed else 3)
    if shared or (crowded and (shown.typed or shown.view.study.report.table_columns is None)):
        wanted -= {"control"}

    columns: list[tuple[str, str, dict[tuple[str, ...], str | Cell]]] = []
    if shared:
        columns.append(("", "Control", shared))
    for labels, panel in panels.items():
        parts = {
            head: {shown.line(row): write(row) for row in panel.rows}
            for head, write in _columns(shown, wanted, _best(panel)).items()
        }
        parts = {head: cells for head, cells in parts.items() if _has_any(cells.values())}
        if len(parts) == 1 and labels:
            columns.append((", ".join(labels[:-1]), labels[-1], parts.popitem()[1]))
        else:
            columns += [(", ".join(labels), head, cells) for head, cells in parts.items()]

    weakened = {shown.line(row) for row in shown.rows if id(row) in shown.weakened}
    body = [
        [
            *line[:-1],
            line[-1] + (DAGGER if line in weakened else ""),
            *(cells.get(line, MISSING) for _, _, cells in columns),
        ]
        for line in lines
    ]
    side = [_heading(shown, key) for key in shown.line_keys]
    over = [*[""] * len(side), *(above for above, _, _ in columns)]
    bold = any(isinstance(cell, Cell) and cell.best for line in body for cell in line)
    pooled = any(row.estimate != row.observed for row in claims.of_single_models(shown.rows))
    notes = [
        POOLED
        if pooled and shown.view.models[1:] and any(c[1] == "Control" for c in columns)
        else "",
        _bold_note(shown) if bold else "",
        "" if shown.typed else withheld.note(shown),
    ]
    return Table(
        exhibit.name,
        shown.caption(*notes),
        [*side, *(head for _, head, _ in columns)],
        body,
        labels=len(side),
        most=MOST_LINES,
        over=over if any(over) else (),
        total=shown.side == ["model"] and is_mean(shown.rows[-1]),
    )


def full_table(exhibit: Exhibit) -> Table:
    """A line for each estimate, with its unpooled value and what it rests on."""
    every = replace(exhibit, down=exhibit.keys if exhibit.varying else exhibit.down)
    wanted = {"interval", "unpooled", "probability", "items", "verdict", "asked"}
    columns = {
        head: [write(row) for row in every.rows] for head, write in _columns(every, wanted).items()
    }
    columns = {head: cells for head, cells in columns.items() if _has_any(cells)}
    side = [_heading(every, key) for key in every.line_keys]
    body = []
    for row, *cells in zip(every.rows, *columns.values(), strict=True):
        *first, last = every.line(row)
        body.append([*first, last + (DAGGER if id(row) in every.weakened else ""), *cells])
    caption = every.caption(withheld.note(every))
    return Table(f"{exhibit.name}-full", caption, [*side, *columns], body, len(side), MOST_LINES)


def _heading(exhibit: Exhibit, key: str) -> str:
    if key == "group":
        return exhibit.view.study.columns.by_name
    return exhibit.noun(key) if exhibit.typed else claims.capital(exhibit.noun(key))


def _has_any(cells: Iterable[str | Cell]) -> bool:
    return any(str(cell) not in ("", MISSING) for cell in cells)


def _wanted(exhibit: Exhibit, panels: int) -> set[str]:
    chosen = exhibit.view.study.report.table_columns
    alone = {"treated", "asked"} if panels == 1 else set()
    if exhibit.display.ranked and panels == 1 and exhibit.side == ["model"]:
        alone.add("ranks")
    if chosen is None or exhibit.typed or exhibit.display.section != "effects":
        return {"control", "interval", *alone}
    return set(chosen) if isinstance(exhibit.rows[0], EffectRow) else {"interval"} & set(chosen)


def _columns(exhibit: Exhibit, wanted: set[str], best: Estimate | None = None) -> dict[str, Column]:
    """Each wanted column under its heading. A withheld row has only that word."""
    view, signed = exhibit.view, exhibit.signed

    def estimate(row: Estimate) -> Cell:
        if row.withheld:
            return Cell("withheld")
        fmt, interval = exhibit.format(row), ""
        if row.lower is not None and "interval" in wanted:
            interval = fmt.bracket(row) + (" widened" if row.widened else "")
        return Cell(
            fmt.plain(row.estimate, signed=signed), interval, row is best, exhibit.behind([row])
        )

    def unpooled(row: Estimate) -> Cell:
        fmt = exhibit.format(row)
        interval = "" if row.observed_lower is None else fmt.bracket(row.unpooled)
        return Cell(fmt.plain(row.observed, signed=signed), interval)

    def joint(row: Estimate) -> str:
        return (
            MISSING if row.joint_lower is None else exhibit.format(row).bracket(claims.joint(row))
        )

    def items(row: Estimate) -> str:
        unpaired = getattr(row, "paired", None) is False and not view.study.data.independent
        return f"{row.n_items:,}{', unpaired' if unpaired else ''}" if row.n_items else ""

    def rank(row: Estimate) -> str:
        return "–".join(dict.fromkeys(number(end, 0) for end in (row.rank_lower, row.rank_upper)))

    columns: list[tuple[str, str, Column]] = [
        ("control", "Control", lambda row: _side(exhibit, row, "control")),
        ("treated", "Treated", lambda row: _side(exhibit, row, "treated")),
        ("", exhibit.heading, estimate),
        ("unpooled", "Unpooled", unpooled),
        ("joint", "Joint 95%", joint),
        ("probability", "P(> 0)", lambda row: probability(row.p_positive if signed else None)),
        ("ranks", "P(highest)", lambda row: probability(row.p_best)),
        ("ranks", "Rank, 95%", rank),
        ("items", "Runs" if view.study.data.independent else "Items", items),
        ("verdict", "Verdict", lambda row: getattr(row, "verdict", "")),
        *(
            ("asked", head, _unless_withheld(write))
            for head, write in exhibit.display.columns.items()
        ),
    ]
    return {head: write for key, head, write in columns if not key or key in wanted}


def _unless_withheld(write: Column) -> Column:
    return lambda row: "" if row.withheld else write(row)


def _side(exhibit: Exhibit, row: Estimate, name: str) -> str:
    """The observed mean on one side of an effect."""
    if not isinstance(row, EffectRow):
        return MISSING
    view = exhibit.view
    return view.format(row.outcome).plain(getattr(row, name), signed=view.is_change(row.outcome))


def _shared_controls(exhibit: Exhibit) -> dict[tuple[str, ...], str | Cell]:
    """Each line's control mean, if all its panels have the same one."""
    controls: dict[tuple[str, ...], str | Cell] = {}
    for row in claims.estimated(exhibit.rows):
        text = _side(exhibit, row, "control")
        if text == MISSING or controls.setdefault(exhibit.line(row), text) != text:
            return {}
    return controls


def _best(panel: Exhibit) -> Estimate | None:
    """The model that stands out in a column; none where the printed digits show a tie."""
    rivals: Sequence[Estimate] = [row for row in claims.estimated(panel.rows) if not is_mean(row)]
    if panel.side != ["model"] or panel.unit not in ("effect", "mean") or len(rivals) < 2:
        return None
    if not panel.is_comparable:
        return None
    if panel.is_level:
        lowest = panel.outcome in panel.view.study.report.lower_is_better
        best = (min if lowest else max)(rivals, key=claims.point)
    elif clear := claims.resolved(rivals):
        best = clear[0]
    else:
        return None
    printed = [panel.format(row).plain(row.estimate) for row in rivals]
    return best if printed.count(panel.format(best).plain(best.estimate)) == 1 else None


def _bold_note(exhibit: Exhibit) -> str:
    if exhibit.typed:
        return ""
    if not exhibit.is_level:
        return "Bold marks a column's largest effect among those whose interval excludes zero."
    lowest = exhibit.outcome in exhibit.view.study.report.lower_is_better
    return f"Bold marks a column's {'lowest' if lowest else 'highest'} estimate."
