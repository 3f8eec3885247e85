"""What was thrown, by name, and how the rounds ended: plain counts."""

from collections import Counter

from matchlift.data.numbers import percent
from matchlift.data.results.protocol import ThrowRow
from matchlift.reports.charts import plots, theme
from matchlift.reports.document import Block, Figure, Paragraph, See, Table
from matchlift.reports.sections import Writer
from matchlift.reports.view import View

_COLOURS = {
    "throw": (theme.PURPLE, theme.SKY, theme.GREEN, theme.GREY),
    "result": (theme.BLUE, theme.ORANGE, theme.VERMILION, theme.GREY),
}
_CAPTIONS = {
    "throw": ("throws", "The throws that each model made, wherever they were listed."),
    "result": ("throw-results", "How each model's rounds ended. An invalid reply scores 0."),
}


def section(view: View) -> list[Block]:
    rows = view.rows(ThrowRow)
    if not rows:
        return []
    if not any(row.n for row in rows if row.value == "invalid"):
        rows = [row for row in rows if row.value != "invalid"]
    whole = ", before the filter" if view.study.data.where else ""
    return [
        Paragraph(
            [
                f"These are plain counts of rock-paper-scissors, with no pooling{whole}. ",
                See("fig", "throws"),
                " shows the throws and ",
                See("fig", "throw-results"),
                f" the results. {_favourite(view, rows)}{_most_wins(view, rows)}".rstrip(),
            ]
        ),
        *(_figure(view, rows, aspect) for aspect in _CAPTIONS),
        _table(view, rows),
    ]


def _level(view: View, row: ThrowRow) -> str:
    return view.terms.cell(row.cell)


def _favourite(view: View, rows: list[ThrowRow]) -> str:
    made, valid = Counter[tuple[str, str]](), Counter[str]()
    for row in rows:
        if row.aspect == "throw" and row.value != "invalid" and row.n:
            made[row.model, row.value] += row.n
            valid[row.model] += row.n
    heavy = [key for key, n in made.items() if n >= 10 and 2 * n > valid[key[0]]]
    return "".join(
        f"Over all cells, {view.model(model)} threw {throw} in {made[model, throw]:,} of its "
        f"{valid[model]:,} valid replies ({percent(made[model, throw] / valid[model])}). "
        for model, throw in sorted(heavy, key=lambda key: -made[key] / valid[key[0]])[:3]
    )


def _most_wins(view: View, rows: list[ThrowRow]) -> str:
    wins = [row for row in rows if row.value == "win" and row.n]
    if not wins:
        return ""
    best = max(wins, key=lambda row: row.share)
    return (
        f"The highest share of wins in any cell was {percent(best.share)}, by "
        f"{view.model(best.model)} ({_level(view, best)}). Throwing at random wins a third."
    )


def _figure(view: View, rows: list[ThrowRow], aspect: str) -> Figure:
    tiles = [
        plots.Tile(
            view.model(row.model),
            row.value,
            row.share,
            detail=f"{row.n:,} ({percent(row.share)})",
            panel=_level(view, row),
        )
        for row in rows
        if row.aspect == aspect
    ]
    return Figure(
        *_CAPTIONS[aspect],
        plots.shares(view.width, tiles, "Share of trials", colours=_COLOURS[aspect]),
    )


def _table(view: View, rows: list[ThrowRow]) -> Table:
    counts: dict[tuple[str, str], dict[str, str]] = {}
    for row in rows:
        place = view.model(row.model), _level(view, row)
        counts.setdefault(place, {})[row.value] = f"{row.n:,}"
    values = list(next(iter(counts.values())))
    cells = [[*place, *(by_value[value] for value in values)] for place, by_value in counts.items()]
    header = ["Model", "Cell", *map(str.capitalize, values)]
    return Table("throws", "Throws and results, counted.", header, cells, labels=2, most=0)


SECTION = Writer("Throws and results", appendix=section)
