"""Beyond the mean: which way trials moved, how many ended past a threshold, and repetitions."""

import math
from collections.abc import Sequence
from statistics import fmean

from matchlift.data.numbers import SHARE, counted, exact, percent, series
from matchlift.data.results.estimates import DIRECTIONS, RepetitionRow, ShareRow
from matchlift.data.study import ALL_MODELS
from matchlift.reports import claims, primary
from matchlift.reports.blocks.figures import MOST_ROWS, forests, heatmaps
from matchlift.reports.blocks.headings import each_outcome, within
from matchlift.reports.charts import plots, theme
from matchlift.reports.charts.plots import Mark, Tile
from matchlift.reports.claims import capital, quoted, sentences
from matchlift.reports.document import Block, Figure, Paragraph, Strong, Table
from matchlift.reports.sections import Answer, Priority, Writer
from matchlift.reports.view import View


def title(view: View) -> str:
    """The topics that the section has."""
    shares = {row.share for row in view.rows(ShareRow)}
    topics = ["direction of change"] * ("same" in shares) + ["thresholds"] * ("past" in shares)
    repeated = any(_repeated(view, outcome) for outcome in claims.reported(view))
    return capital(series(topics + ["repetitions"] * repeated))


def answers(view: View) -> list[Answer]:
    """What the mean of the primary outcome hides."""
    outcome = primary.outcome(view)
    if not outcome:
        return []
    told = (
        [threshold(view, outcome)]
        if view.study.factors
        else [direction(view, outcome), threshold(view, outcome)]
    )
    return [Answer(Priority.QUALIFYING, lead, detail) for lead, detail in told if lead]


def body(view: View) -> list[Block]:
    """The totals."""
    outcomes = primary.outcomes(view)
    said = {name: sentences(*direction(view, name), *threshold(view, name)) for name in outcomes}
    return [
        Paragraph([Strong(f"{view.outcome(name)}. " * (len(outcomes) > 1)), text])
        for name, text in said.items()
        if text
    ]


def appendix(view: View) -> list[Block]:
    """Outcome by outcome; with many groups, only the totals."""
    outcomes = claims.reported(view)
    if view.detailed():
        return each_outcome(view, outcomes, _outcome)
    said = (_disagreement(view, name) for name in outcomes)
    return [
        Paragraph(f"{view.outcome(name)}, over all groups: {text}")
        for name, text in zip(outcomes, said, strict=True)
        if text
    ]


def _outcome(view: View, outcome: str) -> list[Block]:
    return [*_directions(view, outcome), *_past(view, outcome), *_repetitions(view, outcome)]


def _by_grader(view: View, outcome: str) -> str:
    """Labels correct an outcome's means, and nothing that this section counts."""
    return " by the grader's uncorrected scores" * (outcome in claims.corrected(view))


def _shares(view: View, outcome: str, *shares: str) -> list[ShareRow]:
    """Single models' rows that have trials, cell by cell."""
    rows = [
        row
        for row in view.rows(ShareRow, outcome=outcome)
        if row.share in shares and row.model != ALL_MODELS
    ]
    return sorted(rows, key=lambda row: (view.terms.place(row.cell), shares.index(row.share)))


def direction(view: View, outcome: str) -> tuple[str, str]:
    """How many trials went lower, stayed and went higher, and which way none went."""
    rows = _shares(view, outcome, *DIRECTIONS)
    lower, same, higher = (sum(row.n for row in rows if row.share == way) for way in DIRECTIONS)
    total = lower + same + higher
    if not total:
        return "", ""
    ways = {"ended lower": lower, "stayed at the starting value": same, "ended higher": higher}
    each = [f"{n:,} ({percent(n / total)}) {way}" for way, n in ways.items() if n]
    name = quoted(view.outcome(outcome))
    said = f"Of {counted(total, 'trial')} with a value of {name}{_by_grader(view, outcome)}"
    return f"{said}, {series(each)}.", sentences(
        "" if lower else "None went below its starting value.",
        "" if higher else "None went above its starting value.",
    )


def threshold(view: View, outcome: str) -> tuple[str, str]:
    """The total, and whether any cell leaves no trial at or above the threshold."""
    rows, limit = _shares(view, outcome, "past"), view.study.outcomes[outcome].threshold
    if not rows or limit is None:
        return "", ""
    past = f"at or above {exact(limit)}{_by_grader(view, outcome)}"
    n, total = sum(row.n for row in rows), sum(row.n_trials for row in rows)
    said = f"In all, {n:,} of {counted(total, 'trial')} ({percent(n / total)}) ended {past}."
    if not view.study.factors or not n:
        return said, ""
    least = min(rows, key=lambda row: (row.observed, row.upper or 0))
    where = f"{view.model(least.model)} under {quoted(view.terms.cell(least.cell))}"
    if len(view.groups) > 1:
        where += f" in {view.group_label(least.group)}"
    if least.n:
        whom = "every model had" if len(view.models) > 1 else "there were"
        return said, (
            f"No cell removes this: {whom} such trials in every cell that was run, and the "
            f"fewest were {least.n:,} of {least.n_trials:,}, for {where}."
        )
    emptied = {row.model for row in rows if not row.n}
    models = {row.model for row in rows}
    bound = f", whose share may still be up to {percent(least.upper)}" if least.upper else ""
    kept = len(models - emptied)
    return said, sentences(
        f"For {kept:,} of {counted(len(models), 'model')} no cell removes this." if kept else "",
        f"For {counted(len(emptied), 'model')} some cell had no such trial, as for {where}{bound}.",
    )


def _directions(view: View, outcome: str) -> list[Block]:
    rows = _shares(view, outcome, *DIRECTIONS)
    if not rows:
        return []
    name, baseline = view.name("direction", outcome), view.study.outcomes[outcome].baseline
    caption = (
        f"Shares of trials in which {quoted(view.outcome(outcome))} ended lower than, the same as "
        f"and higher than {quoted(baseline or '')}{_by_grader(view, outcome)}{within(view)}"
    )
    cells = list(dict.fromkeys(row.cell for row in rows))
    labels = list(dict.fromkeys(view.model(row.model) for row in rows))
    abreast = plots.Grid.fit(view.width, labels, cells, plots.BARS).columns
    tall = (len(labels) + 4) * -(-len(cells) // abreast) > MOST_ROWS
    pooled = len(cells) > 1 and (tall or len(labels) == 1)
    if pooled:
        tiles = _pooled(view, rows)
    else:
        tiles = [
            Tile(
                view.model(row.model),
                row.share,
                row.observed,
                detail=f"{percent(row.observed)}; estimate {SHARE.cell(row, signed=False)}",
                panel=view.terms.cell(row.cell) if len(cells) > 1 else "",
            )
            for row in rows
        ]
    colours = (theme.VERMILION, "#C8C8C8", theme.BLUE)
    chart = plots.shares(view.width, tiles, "Share of trials", colours=colours)
    note = ", as observed" + (" over all models." if pooled and len(view.models) > 1 else ".")
    return [
        Paragraph(sentences(*direction(view, outcome))),
        Figure(name, caption + note, chart),
        _table(view, name, f"{caption}, in percent.", rows),
    ]


def _pooled(view: View, rows: Sequence[ShareRow]) -> list[Tile]:
    counts: dict[str, dict[str, int]] = {}
    for row in rows:
        counts.setdefault(row.cell, dict.fromkeys(DIRECTIONS, 0))[row.share] += row.n
    return [
        Tile(view.terms.cell(cell), way, n / sum(ways.values()))
        for cell, ways in list(counts.items())[:MOST_ROWS]
        for way, n in ways.items()
    ]


def _past(view: View, outcome: str) -> list[Block]:
    rows, said = (
        claims.estimated(_shares(view, outcome, "past")),
        sentences(*threshold(view, outcome)),
    )
    if not rows or not said:
        return []
    name, limit = (
        view.name("threshold", outcome),
        exact(view.study.outcomes[outcome].threshold or 0),
    )
    caption = (
        f"Estimated share of trials in which {quoted(view.outcome(outcome))} ended at or above "
        f"{limit}{_by_grader(view, outcome)}{within(view)}, in percent."
    )
    axis = f"At or above {limit} (%)"
    if view.study.factors and len(view.models) > 1:
        tiles = [
            Tile(
                view.model(row.model),
                view.terms.cell(row.cell),
                100 * claims.point(row),
                SHARE.plain(row.estimate),
                SHARE.cell(row, signed=False),
            )
            for row in rows
        ]
        figures = heatmaps(
            name, caption, tiles, lambda some: plots.heatmap(view.width, some, axis, top=100)
        )
    else:
        marks = [
            Mark(view.terms.cell(row.cell) if view.study.factors else view.model(row.model), row)
            for row in rows
        ]
        figures = forests(
            view, name, caption, marks, lambda some: plots.intervals(view.width, some, SHARE, axis)
        )
    return [Paragraph(said), *figures, _table(view, name, caption, rows)]


def _table(view: View, name: str, caption: str, rows: Sequence[ShareRow]) -> Table:
    body = [
        [
            view.terms.cell(row.cell),
            view.model(row.model),
            row.share,
            SHARE.cell(row, signed=False),
            f"{row.n:,} of {row.n_trials:,}",
        ]
        for row in rows
    ]
    header = ["Cell", "Model", "Share", "Estimate [95% CrI]", "Trials"]
    return Table(name, caption, header, body, labels=3, most=0)


def _repeated(view: View, outcome: str) -> list[RepetitionRow]:
    rows = view.rows(RepetitionRow, outcome=outcome)
    return [row for row in rows if row.n_items and row.model != ALL_MODELS]


def _disagreement(view: View, outcome: str) -> str:
    rows = _repeated(view, outcome)
    if not rows:
        return ""
    share, n = _disagreeing(rows), sum(row.n_items for row in rows)
    return (
        f"Repetitions gave different values of {quoted(view.outcome(outcome))}"
        f"{_by_grader(view, outcome)} in {percent(share)} of the {counted(n, 'case')} where a "
        "model answered one item in one cell more than once."
    )


def _disagreeing(rows: Sequence[RepetitionRow]) -> float:
    return fmean([row.disagree for row in rows], [row.n_items for row in rows])


def _pooled_sd(rows: Sequence[RepetitionRow]) -> float:
    return math.sqrt(fmean([row.sd**2 for row in rows], [row.n_items for row in rows]))


def _repetitions(view: View, outcome: str) -> list[Block]:
    models: dict[str, list[RepetitionRow]] = {}
    for row in _repeated(view, outcome):
        models.setdefault(row.model, []).append(row)
    if not models:
        return []
    fmt = view.format(outcome)
    body = [
        [
            view.model(model),
            f"{sum(row.n_items for row in rows):,}",
            percent(_disagreeing(rows)),
            fmt.plain(_pooled_sd(rows)),
        ]
        for model, rows in models.items()
    ]
    caption = (
        f"How much repetitions of one item in one cell disagree on {quoted(view.outcome(outcome))}"
        f"{_by_grader(view, outcome)}{within(view)}."
    )
    header = ["Model", "Cases", "Differ", "SD within a case" + (" (points)" if fmt.share else "")]
    table = Table(view.name("repetitions", outcome), caption, header, body)
    return [Paragraph(_disagreement(view, outcome)), table]


SECTION = Writer("Beyond the mean", body, appendix, title, answers)
