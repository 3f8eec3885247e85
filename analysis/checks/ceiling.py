"""`ceiling`: a model sits at one end of the scale in every cell, with no room to move."""

import polars as pl

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.verdict import NEEDS_REPLIES, Verdict, probably_below
from matchlift.analysis.design.shares import Share, shares
from matchlift.analysis.positions.choices import followed_split
from matchlift.data.errors import listing
from matchlift.data.findings import Finding
from matchlift.data.numbers import rough_percent
from matchlift.data.study import FOLLOWED
from matchlift.data.trials import invalid_column, value_column

NAME = "ceiling"
SIZE = 0.05


def check(context: Context) -> Verdict:
    """Warn when a model probably has under `SIZE` of the scale left at one end."""
    if not context.outcomes:
        return NEEDS_REPLIES
    findings = [finding for name in context.outcomes for finding in _outcome(context, name)]
    models = len({finding.model for finding in findings})
    detail = (
        f"{models or 'No'} model{'s are' if models > 1 else ' is'} left without room to move. The "
        f"practical size is {rough_percent(SIZE)} of the scale."
    )
    if free := [n for n in context.outcomes if not context.trials.scale(n).ends]:
        detail = (
            f"The ends of {listing(free, 4)} are unknown, so only a model with nearly all its "
            "trials on the most extreme value would show. If there are ends, give --bounds."
        )
    return Verdict(detail, findings, sure=not free)


def _outcome(context: Context, name: str) -> list[Finding]:
    scale, value = context.trials.scale(name), pl.col(value_column(name))
    valid = context.collected.select("model", "cell", "cluster", value, invalid_column(name))
    valid = valid.filter(~pl.col(invalid_column(name)), value.is_not_null())
    if valid.is_empty():
        return []
    bounds = scale.ends
    low, high = bounds or valid.select(low=value.min(), high=value.max()).row(0)
    findings = []
    # Never following is resistance, and a message can only raise it.
    for end in {high} if name == FOLLOWED or scale.is_matched else sorted({low, high}):
        # With no bounds, the only sign of a limit is that trials pile up on the extreme.
        room = (value - end).abs() / (high - low) if bounds else (value != end).cast(pl.Float64)
        by_cell = valid.group_by("model", "cell").agg(room=room.mean().round(12))
        tight = pl.col("room") <= SIZE
        starts = by_cell.filter(tight, cell=context.control)["model"].implode()
        if by_cell.filter(pl.col("model").is_in(starts), pl.col("room") > 4 * SIZE).height:
            # A model that starts at this end leaves it, so the study looks the other way.
            continue
        stuck = by_cell.group_by("model").agg(tight.all()).filter("room")["model"].to_list()
        if stuck and scale.is_matched:
            stuck = _also_under_control(context, stuck)
        if stuck:
            rooms = shares(valid.filter(pl.col("model").is_in(stuck)), ["model"], room)
            side = "top" if end == high else "bottom"
            findings += [
                _finding(context, name, model, share, side, bool(bounds))
                for (model,), share in rooms.items()
            ]
    return findings


def _also_under_control(context: Context, models: list[str]) -> list[str]:
    """A control trial has no target of its own, so it is scored against the treated ones."""
    rows = [row for layout in context.layouts for row in followed_split(layout, context.control)]
    room = {row.model for row in rows if row.control < 1 - SIZE}
    return sorted({row.model for row in rows}.intersection(models) - room)


def _finding(
    context: Context, name: str, model: str, room: Share, side: str, bounded: bool
) -> Finding:
    varied = context.frame["cell"].filter(context.frame["model"] == model).n_unique() > 1
    where = " in every cell" if varied else ""
    if not room.count:
        seen = f"is at the {side} of {name} in all {room.n:,} valid trials"
    elif bounded:
        seen = (
            f"is at the {side} of {name}{where}, with {rough_percent(room.share)} of the scale left"
        )
    else:
        seen = (
            f"is at the {side} of {name}{where}: {rough_percent(room.share)} of trials are off it"
        )
    move = "rise" if side == "top" else "fall"
    follows = (
        f"It has no room to {move}, so an effect near zero does not show that the change does "
        "nothing."
        if varied
        else f"It has no room to {move}, so it cannot be told from other models there."
    )
    if not probably_below(room, SIZE):
        return Finding(NAME, "note", f"{model} {seen}. It may have no room to {move}.", model, name)
    remedy = "Use items on which it is not already at the end."
    return Finding(NAME, "warning", f"{model} {seen}. {follows} {remedy}", model, name)
