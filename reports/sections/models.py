"""Models against each other, on the items and cells that they share."""

from collections.abc import Sequence
from dataclasses import replace

from matchlift.data.numbers import counted, exact, number, probability, series
from matchlift.data.results.estimates import (
    EVERY_CELL,
    ComparisonRow,
    LeaderboardRow,
    MeanRow,
    RankRow,
)
from matchlift.data.study import COMPOSITE
from matchlift.reports import claims, primary
from matchlift.reports.blocks.figures import forests
from matchlift.reports.blocks.headings import dagger_note, marked, titled, within
from matchlift.reports.charts import plots
from matchlift.reports.charts.plots import Mark, Tile
from matchlift.reports.claims import MEAN, measure, own, quoted, sentences, with_interval
from matchlift.reports.document import Block, Figure, Paragraph, Tab, Table, Tabs
from matchlift.reports.sections import Answer, Priority, Writer
from matchlift.reports.sections.effects import wording
from matchlift.reports.view import View

# A model this likely to be the highest is called the highest.
SURE = 0.95
# Ranks and pairs are drawn for this many models; a few pairs are printed as a table.
MAPPED = range(3, 21)
MOST_PAIRS = 12
HOW = (
    "Models are compared only on the items and cells that they share, with cells weighing equally. "
    "These means are not pooled, and so can differ a little from those beside the effects. Rank 1 "
    "is the highest value, which need not be the most desirable."
)


def _first(view: View) -> list[tuple[View, str]]:
    """The leaderboards of the body: the composite's, or else the primary outcome's."""
    if scopes := composite_scopes(view):
        return [(scope, COMPOSITE) for scope in scopes]
    return [(group, primary.outcome(view)) for group in view.detailed()]


def answers(view: View) -> list[Answer]:
    """Which model leads a composite; or else how models differ in response and to begin with."""
    scopes = composite_scopes(view)
    if len(scopes) == 1 and (rows := _ranked(scopes[0], COMPOSITE)) and rows[0].p_best >= SURE:
        lead = f"{view.model(rows[0].model)} has the highest composite score."
        top, second = (with_interval(view.format(COMPOSITE), row, signed=False) for row in rows[:2])
        detail = f"It scores {top}, and {view.model(rows[1].model)} {second}."
        return [Answer(Priority.SECONDARY, lead, detail, rows[:2])]
    if not view.study.factors or len(view.groups) > 1:
        return []
    return [*_in_response(view), *_under_control(view)]


def _in_response(view: View) -> list[Answer]:
    """Several contrasts are told by their means over models, which hide this."""
    outcome = primary.outcome(view)
    terms = primary.contrasts(view, outcome)
    pairs = [row for row in _claimable_pairs(view, outcome) if row.term in terms]
    if len(terms) <= wording.TOLD_SINGLY or not (clear := claims.jointly_resolved(pairs)):
        return []
    top, fmt = clear[0], view.format(outcome)
    rows = [row for name in (top.model, top.other) for row in terms[top.term] if row.model == name]
    detail = (
        f"The widest gap is in the effect of {quoted(view.terms.term(top.term))}: "
        f"{view.model(top.model)} minus {view.model(top.other)} is {claims.with_joint(fmt, top)}."
    )
    return [Answer(Priority.SECONDARY, "Models respond differently.", detail, rows)]


def _under_control(view: View) -> list[Answer]:
    outcome = primary.outcome(view)
    rows = [
        row
        for row in own(view.rows(MeanRow, outcome=outcome, against=""))
        if view.terms.is_control(row.cell) and not view.is_mute(row.group, outcome, row.model)
    ]
    if len(rows) <= claims.FEW:
        return []
    low, high = (pick(rows, key=lambda row: row.observed or 0) for pick in (min, max))
    pairs = claims.jointly_resolved(view.rows(ComparisonRow, outcome=outcome, term=MEAN))
    differ = any({pair.model, pair.other} == {low.model, high.model} for pair in pairs)
    if not differ or claims.ends(low)[1] >= claims.ends(high)[0]:
        return []
    fmt = view.format(outcome)
    write = fmt.difference if view.is_change(outcome) else fmt.value
    control = quoted(view.terms.cell(low.cell)) if len(view.study.factors) == 1 else "the control"
    lead = f"Models differ in {measure(view, outcome)} to begin with."
    detail = (
        f"Under {control}, observed values run from {write(low.observed)} for "
        f"{view.model(low.model)} to {write(high.observed)} for {view.model(high.model)}."
    )
    return [Answer(Priority.SECONDARY, lead, detail, [low, high])]


def body(view: View) -> list[Block]:
    """One leaderboard, in a sentence and a table."""
    tabs = [
        Tab(
            titled(scope, outcome),
            [
                Paragraph(_standing(scope, outcome, rows)),
                _table(scope, outcome, rows),
                *_of_pairs(scope, outcome),
            ],
        )
        for scope, outcome in _first(view)
        if (rows := _ranked(scope, outcome))
    ]
    blocks: list[Block] = [Tabs(tabs)] if tabs else []
    if not _first(view):
        blocks = _over_groups(view, primary.outcome(view))
    return [Paragraph(HOW), *blocks] if blocks else []


def appendix(view: View) -> list[Block]:
    """Ranks and pairs for the body's leaderboard, and the other outcomes in sentences."""
    first = {(scope.group, outcome) for scope, outcome in _first(view)}
    boards = [(scope, COMPOSITE) for scope in composite_scopes(view)]
    boards += [(group, name) for group in view.detailed() for name in primary.outcomes(view)]
    tabs = [
        Tab(titled(scope, name), written)
        for scope, name in boards
        if (written := _outcome(scope, name, in_body=(scope.group, name) in first))
    ]
    rest = [] if view.detailed() else primary.outcomes(view)[0 if first else 1 :]
    return [Tabs(tabs), *(block for name in rest for block in _over_groups(view, name))]


def composite_scopes(view: View) -> list[View]:
    """The whole study where the composite spans the groups, or else each of a few groups."""
    if view.study.composite is None:
        return []
    spanning = bool(view.rows(LeaderboardRow, outcome=COMPOSITE, group=""))
    return [view] if spanning else view.detailed()


def _ranked(view: View, outcome: str) -> list[LeaderboardRow]:
    rows = sorted(own(view.rows(LeaderboardRow, outcome=outcome)), key=lambda row: -row.estimate)
    return rows if len(rows) > 1 else []


def _uneven(view: View, outcome: str) -> bool:
    """Whether some models lack a cell that others have."""
    cells: dict[str, set[str]] = {}
    for row in own(view.rows(MeanRow, outcome=outcome)):
        cells.setdefault(row.model, set()).add(row.cell)
    return len(set(map(frozenset, cells.values()))) > 1


def _cells(view: View, cells: str) -> str:
    """The cells behind an overall mean; empty if they are all, or results of 0.1.0 do not say."""
    listed = f"; {cells}; "
    return series(
        (quoted(view.terms.cell(c)) for c in view.results.cells if f"; {c}; " in listed), 4
    )


def _shared(view: View, outcome: str, row: LeaderboardRow) -> str:
    if _uneven(view, outcome):
        named = _cells(view, row.cells) or f"the {counted(row.n_cells, 'cell')}"
        return f"On shared items, under only {named}, which every model has,"
    if view.scale(outcome).is_matched:
        return "On shared items, where an option was pushed,"
    if view.findings("shared-control") and row.cells not in ("", EVERY_CELL):
        return "On shared items, without the control that belongs to no model,"
    return "On shared items" + (", over all conditions," if view.study.factors else "")


def claim(view: View, outcome: str) -> str:
    """Which model is the highest, and how surely."""
    rows = _ranked(view, outcome)
    if not rows:
        return ""
    fmt, signed = view.format(outcome), view.is_change(outcome)
    first, second = rows[:2]
    top, next_ = (
        f"{view.model(row.model)} ({with_interval(fmt, row, signed=signed)})" for row in rows[:2]
    )
    said = f"{_shared(view, outcome, first)} {measure(view, outcome)} is"
    chances = [probability(row.p_best) for row in (first, second)]
    if (first.p_best or 0) >= SURE:
        return f"{said} highest for {top}, with probability {chances[0]}, and next for {next_}."
    return (
        f"{said} estimated highest for {top}, then {next_}, but first place is not settled: their "
        f"probabilities of it are {series(chances)}."
    )


def _standing(view: View, outcome: str, rows: Sequence[LeaderboardRow]) -> str:
    naive = "These are naive rates, with no control subtracted: a habit can raise them as well."
    mute = view.mute(primary.outcome(view) if outcome == COMPOSITE else outcome)
    scored = series(view.model(row.model) for row in rows if row.model in mute)
    return sentences(
        _weights(view, outcome),
        claim(view, outcome),
        naive if view.scale(outcome).is_matched else "",
        f"The place of {scored} reflects invalid replies, and not skill." if scored else "",
        _left_out(view, rows),
    )


def _outcome(view: View, outcome: str, *, in_body: bool) -> list[Block]:
    """Tables of an outcome that the body leaves out are only exported."""
    rows = _ranked(view, outcome)
    pairs = claims.estimated(view.rows(ComparisonRow, outcome=outcome))
    blocks: list[Block] = []
    if rows and not in_body:
        blocks += [Paragraph(_standing(view, outcome, rows)), _table(view, outcome, rows)]
    if in_body and len(rows) > 2:
        # With factors, the means have been drawn already.
        if outcome == COMPOSITE or not view.study.factors:
            blocks += _forest(view, outcome, rows)
        blocks += _ranks(view, outcome, rows)
    if pairs:
        blocks += [*([] if in_body else _of_pairs(view, outcome)), _pairs(view, outcome, pairs)]
    if in_body:
        return blocks
    return [replace(each, most=0) if isinstance(each, Table) else each for each in blocks]


def _weights(view: View, outcome: str) -> str:
    spec = view.study.composite
    if outcome != COMPOSITE or spec is None:
        return ""

    def weighted(weights: dict[str, float]) -> str:
        named = (f"{quoted(view.outcome(name))} ({exact(each)})" for name, each in weights.items())
        return series(named)

    said = f"The composite score is the weighted mean of {weighted(spec.outcomes)}"
    if list(spec.outcomes.values()) == [1]:
        said = f"The composite score is {measure(view, *spec.outcomes)}"
    if spec.task:
        tasks = f"weighted as {weighted(spec.tasks)}" if spec.tasks else "weighing equally"
        said += f", with the values of {quoted(spec.task)} {tasks}"
    return said + "."


def _left_out(view: View, rows: Sequence[LeaderboardRow]) -> str:
    ranked = {row.model for row in rows}
    missing = [view.model(name) for name in view.models if name not in ranked]
    return f"Not ranked, for want of usable items in common: {series(missing)}." if missing else ""


def _table(view: View, outcome: str, rows: Sequence[LeaderboardRow]) -> Table:
    fmt, signed = view.format(outcome), view.is_change(outcome)
    body = [
        [
            marked(view, view.model(row.model), row),
            fmt.cell(row, signed=signed),
            fmt.plain(row.observed, signed=signed),
            probability(row.p_best),
            "–".join(dict.fromkeys(number(end, 0) for end in (row.rank_lower, row.rank_upper))),
        ]
        for row in rows
    ]
    shared = counted(rows[0].n_items, "item")
    if view.study.factors:
        shared += f" and {counted(rows[0].n_cells, 'cell')}"
    caption = (
        f"Models by {measure(view, outcome)}{within(view)}"
        f"{', in percent' if fmt.share else ''}, on the {shared} that all of them have."
    )
    header = ["Model", "Mean [95% CrI]", "Observed", "P(highest)", "Rank, 95% CrI"]
    # The sentence above has said all there is about two models.
    most = 50 if len(rows) > 2 else 0
    caption += dagger_note(body)
    return Table(view.name("leaderboard", outcome), caption, header, body, most=most)


def _forest(view: View, outcome: str, rows: Sequence[LeaderboardRow]) -> list[Block]:
    fmt, thing = view.format(outcome), measure(view, outcome) + within(view)
    title = view.outcome(outcome) + (" (%)" if fmt.share else "")
    signed = view.is_change(outcome)
    return forests(
        view,
        view.name("leaderboard", outcome),
        f"Models by {thing}, on shared items.",
        [Mark(view.model(row.model), row) for row in rows],
        lambda marks: plots.intervals(
            view.width, marks, fmt, f"Change in {title}" if signed else title, signed=signed
        ),
    )


def _ranks(view: View, outcome: str, rows: Sequence[LeaderboardRow]) -> list[Block]:
    thing = measure(view, outcome) + within(view)
    place = {row.model: index for index, row in enumerate(rows)}
    ranks = [row for row in view.rows(RankRow, outcome=outcome) if row.model in place]
    ranks.sort(key=lambda row: (place[row.model], row.rank))
    if ranks and len(rows) in MAPPED:
        known = {(row.model, row.rank): row.probability for row in ranks}
        tiles = [
            _rank_tile(view.model(model), rank, known.get((model, rank)) or 0)
            for model in place
            for rank in range(1, len(place) + 1)
        ]
        caption = f"Probability of each rank by {thing}, in percent; blank is below 0.5."
        chart = plots.heatmap(view.width, tiles, "Probability (%)", top=100)
        return [Figure(view.name("ranks", outcome), caption, chart)]
    return []


def _rank_tile(model: str, rank: int, chance: float) -> Tile:
    text = "" if chance < 0.005 else ">99" if chance >= 0.995 else number(max(1, 100 * chance), 0)
    return Tile(model, str(rank), 100 * chance, text, probability(chance))


def _of_pairs(view: View, outcome: str) -> list[Block]:
    pairs = _claimable_pairs(view, outcome)
    return [Paragraph(_differences(view, outcome, pairs))] if pairs else []


def _claimable_pairs(view: View, outcome: str) -> list[ComparisonRow]:
    """Without the models that gave no valid reply."""
    mute = view.mute(primary.outcome(view) if outcome == COMPOSITE else outcome)
    pairs = claims.estimated(view.rows(ComparisonRow, outcome=outcome))
    return [row for row in pairs if row.model not in mute and row.other not in mute]


def _differences(view: View, outcome: str, pairs: Sequence[ComparisonRow]) -> str:
    fmt, said = view.format(outcome), []
    fewer = len(pairs) < len(claims.estimated(view.rows(ComparisonRow, outcome=outcome)))
    among = " between models with valid replies" * fewer
    for of_means, what in ((True, "overall means"), (False, "effects")):
        rows = [row for row in pairs if (row.term == MEAN) == of_means]
        if not rows:
            continue
        clear = claims.resolved(rows) if len(rows) == 1 else claims.jointly_resolved(rows)
        top = clear[0] if clear else rows[0]
        under = "" if of_means else f" for {quoted(view.terms.term(top.term))}"
        pair = f"{view.model(top.model)} minus {view.model(top.other)}{under}"
        value = (with_interval if len(rows) == 1 else claims.with_joint)(fmt, top)
        uneven = of_means and _uneven(view, outcome)
        shared = f", under {_cells(view, top.cells) or 'every cell that both have'}" * uneven
        of_all = f"Of {len(rows):,} pairwise differences of {what}{among}"
        if len(rows) == 1:
            unsettled = "" if clear else ", which leaves their order open"
            said.append(f"The difference of {what}, {pair}, is {value}{unsettled}.")
        elif clear:
            which = "is clear:" if len(clear) == 1 else "are clear; the largest of those is"
            said.append(f"{of_all}, {len(clear):,} {which} {pair}, {value}{shared}.")
        else:
            said.append(f"{of_all}, none is clear.")
        if uneven and len(rows) > 1:
            said.append(
                "Each pair is compared on the cells that those two have, which may be more than "
                "the leaderboard's, so the two can order a pair differently."
            )
    return sentences(*said)


def _pairs(view: View, outcome: str, pairs: Sequence[ComparisonRow]) -> Table:
    fmt, uneven = view.format(outcome), _uneven(view, outcome)

    def mean(row: ComparisonRow) -> str:
        cells = "all cells" if row.cells == EVERY_CELL else _cells(view, row.cells)
        return f"mean under {cells}" if uneven and cells else "overall mean"

    body = [
        [
            mean(row) if row.term == MEAN else view.terms.term(row.term),
            f"{view.model(row.model)} − {view.model(row.other)}",
            fmt.cell(row),
            probability(row.p_positive),
            number(row.n_items, 0),
        ]
        for row in sorted(pairs, key=lambda row: (row.term != MEAN, view.terms.place(row.term)))
    ]
    caption = f"Differences between models in {measure(view, outcome)}{within(view)}"
    caption += f", in {fmt.unit}." if fmt.unit else "."
    header = ["Quantity", "Models", "Difference [95% CrI]", "P(> 0)", "Items"]
    most = MOST_PAIRS if 2 < len(body) <= MOST_PAIRS else 0
    return Table(view.name("comparisons", outcome), caption, header, body, labels=2, most=most)


def _over_groups(view: View, outcome: str) -> list[Block]:
    fmt, signed = view.format(outcome), view.is_change(outcome)
    body = [
        [
            group.group_label(),
            view.model(rows[0].model),
            fmt.cell(rows[0], signed=signed),
            probability(rows[0].p_best),
        ]
        for group in view.split()
        if (rows := _ranked(group, outcome))
    ]
    if not body:
        return []
    caption = f"The model estimated highest in {measure(view, outcome)}, for each group"
    caption += ", in percent." if fmt.share else "."
    header = [view.study.columns.by_name, "Model", "Mean [95% CrI]", "P(highest)"]
    return [Table(view.name("leaderboard", outcome), caption, header, body, labels=2, most=50)]


SECTION = Writer("Models compared", body, appendix, "Ranks and differences between models", answers)
