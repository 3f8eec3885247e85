"""Models against each other: what their leaderboard rests on, and how many pairs differ."""

import polars as pl

from matchlift.data.numbers import exact, series
from matchlift.data.results.estimates import EVERY_CELL, MEAN, ComparisonRow, LeaderboardRow
from matchlift.data.study import COMPOSITE
from matchlift.reports import claims, primary
from matchlift.reports.claims import quoted, sentences
from matchlift.reports.document import Block, Paragraph
from matchlift.reports.sections import Writer
from matchlift.reports.view import View


def body(view: View) -> list[Block]:
    """For the composite, or else the primary outcome."""
    outcome = COMPOSITE if view.study.composite else primary.outcome(view)
    rows = view.rows(LeaderboardRow, outcome=outcome)
    pairs = sentences(
        *(_pairs(view, primary.outcome(view), of_means) for of_means in (False, True))
    )
    return [Paragraph(text) for text in (_basis(view, rows), pairs) if text]


def _basis(view: View, rows: list[LeaderboardRow]) -> str:
    if len({row.model for row in claims.estimated(rows)}) < 2:
        return ""
    outcome, listed = rows[0].outcome, f"; {rows[0].cells}; "
    cells = [
        quoted(view.terms.cell(cell)) for cell in view.results.cells if f"; {cell}; " in listed
    ]
    where = ""
    if view.study.factors:
        where = " over all conditions, each weighing the same"
        if len({row.cells for row in rows}) > 1:
            where = " over the conditions that all of a group's models have"
        elif rows[0].cells != EVERY_CELL and cells:
            where = f" under only {series(cells, 4)}"
    ranked = {row.model for row in claims.estimated(rows)}
    mute = [view.model(name) for name in view.mute(primary.outcome(view)) if name in ranked]
    missing = [
        view.model(name)
        for name in view.models
        if name not in (*ranked, *(view.study.reference or ()))
    ]
    return sentences(
        _composite(view) if outcome == COMPOSITE else "",
        f"Models are ranked by their mean{where}. Rank 1 is the highest value, which need not be "
        "the most desirable.",
        "These are rates with no control subtracted, which a habit can raise as well."
        if view.scale(outcome).is_matched
        else "",
        f"The place of {series(mute)} reflects invalid replies, and not skill." if mute else "",
        f"Not ranked: {series(missing)}." if missing else "",
    )


def _composite(view: View) -> str:
    spec = view.study.composite
    assert spec is not None

    def weighted(weights: dict[str, float]) -> str:
        named = (
            f"{quoted(view.outcome(name))} ({exact(weight)})" for name, weight in weights.items()
        )
        return series(named)

    text = f"The composite score is the weighted mean of {weighted(spec.outcomes)}"
    if list(spec.outcomes.values()) == [1]:
        text = f"The composite score is {claims.measure(view, *spec.outcomes)}"
    if spec.task:
        tasks = f"weighted as {weighted(spec.tasks)}" if spec.tasks else "weighing equally"
        text += f", with the values of {quoted(spec.task)} {tasks}"
    return text + "."


def _pairs(view: View, outcome: str, of_means: bool) -> str:
    """Counted in the frame, since the pairs grow as the square of the models."""
    terms, mute = [MEAN] if of_means else list(primary.contrasts(view, outcome)), view.mute(outcome)
    mute += view.study.reference or ()
    pairs = view.results.frame_of(ComparisonRow).filter(
        pl.col("estimate").is_not_null(),
        pl.col("term").is_in(terms),
        ~pl.col("model").is_in(mute) & ~pl.col("other").is_in(mute),
        outcome=outcome,
    )
    if pairs.is_empty():
        return ""
    lower, upper = (
        pl.coalesce(f"joint_{end}", end) if pairs.height > 1 else pl.col(end)
        for end in ("lower", "upper")
    )
    clear = pairs.filter((lower > 0) | (upper < 0)).sort(
        -pl.col("estimate").abs(), maintain_order=True
    )
    (top,) = ComparisonRow.from_frame((clear if clear.height else pairs).head(1))
    fmt, quantity = view.format(outcome), claims.measure(view, outcome)
    what = quantity if of_means else claims.cause(view, terms, quantity)[1]
    places = [view.terms.term(top.term) if terms[1:] else "", view.group_label(top.group)]
    where = f" ({', '.join(filter(None, places))})" if any(places) else ""
    pair = f"{view.model(top.model)} minus {view.model(top.other)}{where}"
    if pairs.height == 1:
        return f"For {what}, {pair} is {claims.with_interval(fmt, top)}."
    text = f"Of {pairs.height:,} differences between two models in {what}"
    if clear.is_empty():
        return f"{text}, none is clear."
    return (
        f"{text}, {clear.height:,} {'is' if clear.height == 1 else 'are'} clear by joint "
        f"intervals. The largest is {pair}: {claims.with_interval(fmt, claims.joint(top))}."
    )


SECTION = Writer("Models compared", body, appendix_title="Models compared on other outcomes")
