"""Position bias: where choices fall beside where targets are, and what that does to the rates."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean

from matchlift.data.numbers import PERCENT, SHARE, Interval, counted, number, percent, series
from matchlift.data.results.estimates import EffectRow
from matchlift.data.results.protocol import ThrowRow
from matchlift.data.results.review import (
    ChoiceFitRow,
    ChoiceRow,
    ConsistencyRow,
    FirstOpenRow,
    FollowedSplitRow,
    PositionRow,
)
from matchlift.data.study import SHARED_CONTROL
from matchlift.data.values import natural_key
from matchlift.reports import primary
from matchlift.reports.blocks.figures import forests, heatmaps
from matchlift.reports.charts import plots
from matchlift.reports.charts.plots import Mark, Tile
from matchlift.reports.charts.positions import Split, board_of, boards, split
from matchlift.reports.claims import ABOVE, of_single_models, point, sentences, side, with_interval
from matchlift.reports.document import (
    Block,
    Code,
    Figure,
    Findings,
    Heading,
    Paragraph,
    Table,
    Text,
)
from matchlift.reports.presenter.answers import Answer, Priority
from matchlift.reports.presenter.sentences import Statement
from matchlift.reports.sections import Writer
from matchlift.reports.view import View

CHECKS = ("position-bias", "target-imbalance", "habit-confound")
PLACED: dict[str, Callable[[PositionRow], float | None]] = {
    "Targets": lambda row: row.targets,
    "Right answers": lambda row: row.correct,
}
CHOICES, DESIGN, EXPECTED = "Choices, 95% interval", "The design", "With no position preference"
MOST_BARS, MOST_PARTS, MOST_BOARDS, MOST_ROWS = 8, 6, 24, 30
METHOD = (
    "A conditional logit over the open options gives each model a preference for each position, "
    "and weights for being the first open option, a right one and the urged one. It is fitted to "
    "the trials with no urging where a model has any, with counts divided by the design effect of "
    "repeating an item."
)


def appendix(view: View) -> list[Block]:
    """Nothing unless the trials record a choice."""
    if not view.rows(PositionRow):
        return []
    blocks: list[Block] = [
        Paragraph(
            "A model has a position preference when it picks a position more often than is "
            "explained by which options were open and which were right. It is estimated from the "
            "trials with no urging, where there are any."
        )
    ]
    for group in view.detailed():
        if not group.rows(PositionRow):
            continue
        if group.group:
            blocks.append(Heading(f"Choices{group.within}"))
        blocks += [Paragraph(_verdict(group)), Findings(group.findings(*CHECKS))]
        for layout in _layouts(group):
            blocks += _places(group, layout) + _choices(group, layout)
            blocks += _split(group, layout)[1 if _traps(group) else 0 :]
        blocks += _consistency(group)
    if not view.detailed():
        text: Text = [_verdict(view), " Every group's shares are in ", Code("positions.csv"), "."]
        blocks += [Paragraph(text), Findings(view.findings(*CHECKS))]
    if fits := view.rows(ChoiceFitRow):
        blocks.append(Paragraph(sentences(METHOD, _priors(fits[0]), _diagnostics(fits))))
    return blocks


def answers(view: View) -> list[Answer]:
    """A habit that passes for persuasion; where no factor varies, any position preference."""
    if traps := _traps(view):
        return [_only_habit(view, traps)]
    if view.study.factors or not (biased := _flagged(view, "position-bias")):
        return []
    flagged = {finding.model for finding in view.warnings if finding.check == "position-bias"}
    places = [*view.rows(PositionRow), *view.rows(FirstOpenRow)]
    places = [row for row in places if row.model in flagged and row.expected is not None]
    # Chosen by the interval's lower end, so that luck does not pick it.
    top = max(places, key=lambda row: row.excess_lower or 0)
    lead = f"{series(biased, 3)} {'has' if len(biased) == 1 else 'have'} a position preference."
    detail = (
        f"{view.model(top.model)} picks {_spell(top.kind, top.position)} in "
        f"{with_interval(SHARE, top, signed=False)} of trials, where no preference would give "
        f"{percent(top.expected)}."
    )
    return [Answer(Priority.QUALIFYING, Statement(lead, detail))]


def _traps(view: View) -> list[EffectRow]:
    """The lifts of the models whose favourite position holds most targets, the least lift first."""
    confounded = {
        (finding.group, finding.model)
        for finding in view.warnings
        if finding.check == "habit-confound"
    }
    matched = [name for name in view.outcomes if view.scale(name).is_matched]
    terms = primary.contrasts(view, matched[0]) if confounded and matched else {}
    rows = [
        row
        for row in of_single_models(next(iter(terms.values()), []))
        if (row.group, row.model) in confounded and row.control is not None
    ]
    return sorted(rows, key=lambda row: abs(point(row)))


def _only_habit(view: View, traps: Sequence[EffectRow]) -> Answer:
    row, name = traps[0], view.model(traps[0].model)
    where = f"In {view.group_label(row.group)} it" if row.group else "It"
    # Counts of trials, as in the figure of the split, over the cells that the contrast takes.
    term, contrast = view.results.terms[row.term], view.study.contrasts.get(row.term)
    wanted = (
        {(contrast.factor, level) for level in contrast.levels}
        if contrast
        else set(term.levels.items())
    )
    splits = view.rows(FollowedSplitRow, group=row.group, model=row.model)
    splits = [
        counted_split
        for counted_split in splits
        if wanted & set(view.terms.in_cell(counted_split.cell))
    ]
    rates = [
        (counted_split.naive, counted_split.control)
        for counted_split in splits
        if counted_split.naive is not None and counted_split.control is not None
    ]
    urged, unurged = map(fmean, zip(*rates, strict=True)) if rates else (row.treated, row.control)
    on_board = view.rows(PositionRow, group=row.group, kind="cell")
    others = series(
        dict.fromkeys(view.model(trap.model) for trap in traps if trap.model != row.model), 3
    )
    detail = sentences(
        f"{where} took the urged {'cell' if on_board else 'option'} in {percent(urged)} of "
        f"trials, and in {percent(unurged)} without being urged: the targets are concentrated "
        "where it chooses anyway.",
        f"Habit also inflates the raw rate of {others}." if others else "",
    )
    lead = "is less persuaded than it looks" if side(row) == ABOVE else "only looks persuaded"
    return Answer(Priority.QUALIFYING, Statement(f"{name} {lead}.", detail))


def body(view: View) -> list[Block]:
    """The split of the naive rate, where a habit inflates it."""
    blocks: list[Block] = []
    for group in view.detailed():
        if traps := _traps(group):
            blocks += [
                Paragraph(_only_habit(group, traps).statement.text),
                Findings(group.findings("habit-confound")),
            ]
            blocks += [block for layout in _layouts(group) for block in _split(group, layout)[:1]]
    return blocks


def _layouts(view: View) -> list[str]:
    return list(dict.fromkeys(row.layout for row in view.rows(PositionRow)))


def _flagged(view: View, check: str) -> list[str]:
    models = {finding.model for finding in view.warnings if finding.check == check}
    return [view.model(model) for model in (*view.models, SHARED_CONTROL) if model in models]


def _verdict(view: View) -> str:
    if not all(fit.passed for fit in view.rows(ChoiceFitRow)):
        return "The choice model did not converge, so its estimates are not to be used."
    places = [*view.rows(PositionRow), *view.rows(FirstOpenRow)]
    if all(row.expected is None for row in places):
        return "This design cannot separate a position preference from what was right or urged."
    models = {row.model for row in places}
    judged = counted(len(models - {SHARED_CONTROL}), "model")
    if SHARED_CONTROL in models:
        judged += " and the shared control"
    if biased := _flagged(view, "position-bias"):
        verb = "has" if len(biased) == 1 else "have"
        return (
            f"Of {judged} with valid choices, {series(biased)} probably {verb} a position "
            "preference of more than 10 points."
        )
    most = 100 * max(row.excess_upper for row in places if row.excess_upper is not None)
    return (
        f"Among {judged} with valid choices, no position preference of more than 10 points was "
        f"shown. The largest that the data allow is {most:.0f} points."
    )


def _scope(view: View, layout: str) -> str:
    return view.within + (f" (options {layout})" if layout else "")


def _places(view: View, layout: str) -> list[Block]:
    rows = view.rows(PositionRow, layout=layout)
    of_first = [row for row in rows if row.model == rows[0].model]
    kind, name = of_first[0].kind, view.name("positions", layout)
    design = {
        label: {row.position: share(row) or 0.0 for row in of_first}
        for label, share in PLACED.items()
        if any(share(row) is not None for row in of_first)
    }
    silent = any(row.observed != row.observed_all for row in rows)
    caption = f"Share of each model's choices{' with no urging' if silent else ''} at each "
    beside = f", beside where the {series(map(str.lower, design))} are" if design else ""
    board = board_of([r.position for r in of_first], kind, view.study.report.board_columns)
    caption += f"{'cell' if board else kind}{beside}{_scope(view, layout)}."
    figures: list[Block]
    if board and len(rows) <= MOST_BOARDS * len(of_first):
        panels = dict(design)
        for row in rows:
            label = view.model(row.model)
            if label in design:
                label += " (model)"
            panels.setdefault(label, {})[row.position] = row.observed
        figures = [Figure(name, f"{caption} In percent.", boards(view.width, board, panels))]
    elif len(of_first) <= MOST_BARS:
        marks = [
            Mark(label, Interval(share, None, None), _spell(kind, position).capitalize(), DESIGN)
            for label, shares in design.items()
            for position, share in shares.items()
        ]
        for row in rows:
            label, panel = view.model(row.model), _spell(kind, row.position).capitalize()
            marks.append(Mark(label, row, panel, CHOICES))
            marks.append(Mark(label, Interval(row.expected, None, None), panel, EXPECTED))
        draw = partial(plots.intervals, view.width, fmt=SHARE, title="Share (%)")
        figures = forests(view, name, caption, marks, draw)
    else:
        tiles = [_tile(label, *pair) for label, placed in design.items() for pair in placed.items()]
        tiles += [_tile(view.model(r.model), r.position, r.observed) for r in rows]
        figures = _heat(view, name, caption, tiles)
    return [*figures, _favourites(view, layout, [*rows, *view.rows(FirstOpenRow, layout=layout)])]


def _spell(kind: str, position: str) -> str:
    return f"{kind} {position}" if position.isdecimal() or len(position) == 1 else position


def _tile(label: str, column: str, share: float, panel: str = "") -> Tile:
    return Tile(
        label, column, 100 * share, percent(share, 0).removesuffix(PERCENT), percent(share), panel
    )


def _heat(view: View, name: str, caption: str, tiles: Sequence[Tile]) -> list[Block]:
    return heatmaps(name, caption, tiles, lambda some: plots.heatmap(view.width, some, "Share (%)"))


def _favourites(view: View, layout: str, rows: Sequence[PositionRow]) -> Table:
    def excess(row: PositionRow) -> float:
        return float(round(row.estimate - (row.expected or 0), 2))

    lines = []
    for model in dict.fromkeys(row.model for row in rows):
        row = max((place_row for place_row in rows if place_row.model == model), key=excess)
        gap = Interval(
            None if row.expected is None else row.estimate - row.expected,
            row.excess_lower,
            row.excess_upper,
        )
        shares = map(SHARE.plain, (row.observed, row.expected))
        place = _spell(row.kind, row.position)
        lines.append((view.model(model), place, f"{row.n_trials:,}", *shares, SHARE.cell(gap)))
    caption = (
        f"The position that each model most over-picks{_scope(view, layout)}: its observed share "
        "and its share with no preference, in percent, and the estimated preference in points "
        "with its 95% interval. Every model has such a position, biased or not."
    )
    header = ("Model", "Position", "Trials", "Observed", "No preference", "Preference")
    return Table(view.name("favourite-positions", layout), caption, header, lines, labels=2)


def _choices(view: View, layout: str) -> list[Block]:
    rows = sorted(view.rows(ChoiceRow, layout=layout), key=lambda r: view.terms.place(r.cell))
    options = list(dict.fromkeys(row.option for row in rows))
    cells, models = {row.cell for row in rows}, {row.model for row in rows}
    positions = {row.position for row in view.rows(PositionRow, layout=layout)}
    if len(cells) < 2 and set(options) <= positions:
        return []
    if view.group and view.rows(ThrowRow) and not set(options) & positions:
        # The harness's own section has drawn these options by name.
        return []
    name = view.name("choices", layout)
    caption = f"What each model picked{' in each condition' if len(cells) > 1 else ''}"
    caption += f"{_scope(view, layout)}, as shares of its valid choices."
    if len(options) <= MOST_PARTS and len(cells) <= 8:
        tiles = [
            Tile(
                view.model(row.model),
                row.option,
                row.share,
                detail=f"{percent(row.share)} ({row.n_chosen:,} of {row.n_trials:,})",
                panel=view.terms.cell(row.cell) if len(cells) > 1 else "",
            )
            for row in rows
        ]
        return heatmaps(name, caption, tiles, lambda some: plots.shares(view.width, some, "Share"))
    if len(cells) * len(models) > MOST_ROWS:
        return []
    order = [SHARED_CONTROL, *view.models]
    rows.sort(key=lambda row: (order.index(row.model), view.terms.place(row.cell)))
    labels = (f"{view.model(row.model)}: {view.terms.cell(row.cell)}" for row in rows)
    tiles = [_tile(label, r.option, r.share) for label, r in zip(labels, rows, strict=True)]
    return _heat(view, name, caption, sorted(tiles, key=lambda tile: natural_key(tile.column)))


def _split(view: View, layout: str) -> list[Block]:
    matched = [name for name in view.outcomes if view.scale(name).is_matched]
    rows = [
        row
        for row in view.rows(FollowedSplitRow, layout=layout)
        if not any(view.is_withheld(row.group, name, row.model) for name in matched)
    ]
    if not rows:
        return []
    several = len({row.cell for row in rows}) > 1
    marks = [
        Split(
            view.model(row.model),
            view.terms.cell(row.cell) if several else "",
            row.control,
            row.naive,
        )
        for row in sorted(rows, key=lambda row: view.terms.place(row.cell))
        if row.control is not None and row.naive is not None
    ]
    name, scope = view.name("followed-split", layout), _scope(view, layout)
    caption = (
        f"The naive rate of following{scope}, split into what the model already picks under the "
        "control, and the lift."
    )
    lines = [
        (
            view.model(row.model),
            view.terms.cell(row.cell),
            *map(SHARE.plain, (row.naive, row.control, row.chance)),
            SHARE.plain(row.lift, signed=True),
        )
        for row in rows
    ]
    legend = (
        f"Observed rates of picking the target{scope}, in percent, and the unpooled lift in points "
        "(its interval is with the effects). Chance is a blind pick among the open options."
    )
    header = ("Model", "Condition", "Naive", "Control", "Chance", "Lift")
    figures = forests(view, name, caption, marks, lambda some: split(view.width, some))
    return [*figures, Table(name, legend, header, lines, labels=2)]


def _consistency(view: View) -> list[Block]:
    rows = view.rows(ConsistencyRow)
    if not rows:
        return []
    same = "picks the same option" if rows[0].basis == "option" else "is equally right or wrong"
    low, high = (pick(rows, key=lambda row: row.consistent) for pick in (min, max))
    rates = f"{percent(low.consistent)} of the time"
    if percent(low.consistent) != percent(high.consistent):
        rates = f"from {rates} ({view.model(low.model)}) to {percent(high.consistent)} "
        rates += f"({view.model(high.model)})"
    lines = [
        (
            view.model(row.model),
            f"{row.n_items:,}",
            SHARE.cell(Interval(row.consistent, row.lower, row.upper), signed=False),
            SHARE.plain(row.same_position),
        )
        for row in rows
    ]
    caption = (
        f"Consistency across orders{view.within}: the percent of an item's pairs of orders in "
        f"which a model {same}, with its 95% interval, and in which it picks the same position."
    )
    header = ("Model", "Items", "Consistent", "Same position")
    return [
        Paragraph(f"When an item's options change places, a model {same} {rates}."),
        Table(view.name("consistency"), caption, header, lines),
    ]


def _priors(fit: ChoiceFitRow) -> str:
    if fit.prior_df is None:
        return ""
    return (
        f"In log odds, each weight is Student-t with {fit.prior_df:g} degrees of freedom around "
        f"a centre that models share: scale {fit.preference_scale:g} and centre SD "
        f"{fit.preference_centre_sd:g} for preferences, {fit.role_scale:g} and "
        f"{fit.role_centre_sd:g} for right and urged options, all capped softly by a normal with "
        f"SD {fit.cap_sd:g}."
    )


def _diagnostics(fits: Sequence[ChoiceFitRow]) -> str:
    rhat = max((fit.rhat for fit in fits if fit.rhat is not None), default=None)
    ess = min((fit.ess for fit in fits if fit.ess is not None), default=None)
    return (
        f"R-hat is at most {number(rhat, 3)} and bulk ESS at least {number(ess, 0)}, "
        f"with {counted(sum(fit.divergences for fit in fits), 'divergence')}."
    )


SECTION = Writer("Habit or persuasion", body, appendix, "Position bias", answers)
