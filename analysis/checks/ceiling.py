"""`ceiling`: a model sits at one end of the scale in every cell, with no room to move."""

import polars as pl

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.verdict import NEEDS_REPLIES, Verdict, probably_below
from matchlift.analysis.design.shares import shares
from matchlift.analysis.positions.choices import followed_split
from matchlift.data.errors import listing
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.numbers import rough_percent
from matchlift.data.study import FOLLOWED
from matchlift.data.trials import invalid_column, value_column

CEILING = FindingKind(
    "ceiling",
    "qualify",
    "{model} is at the {side} of {outcome}{varied:? in every cell}, with {room:percent} of "
    "{on_scale:?the scale left}{on_scale:!its trials off it}.",
    "It has little room to {move}, so {varied:?an effect near zero does not show that the change "
    "does nothing}{varied:!it is hard to tell from other models there}.",
    remedy="Use items on which it is not already at the end.",
)
SIZE = 0.05
# Room for more trials than this is five standard errors wide, and an effect would show in it.
FEW_TRIALS = 25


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
    low, high = scale.ends or valid.select(low=value.min(), high=value.max()).row(0)
    # Unbounded values have no end but where trials pile up. Continuous ones can always come
    # closer to theirs, as a probability of 0.98 can, so the same holds for them.
    on_scale = bool(scale.ends and scale.step)
    # Never following is resistance, and a message can only raise it.
    ends = [high] if name == FOLLOWED or scale.is_matched else sorted({low, high})
    rooms = [
        (value - end).abs() / (high - low) if on_scale else (value != end).cast(pl.Float64)
        for end in ends
    ]
    means = valid.group_by("model", "cell").agg(
        room.mean().round(12).alias(str(at)) for at, room in enumerate(rooms)
    )
    findings = []
    for at, (end, room) in enumerate(zip(ends, rooms, strict=True)):
        by_cell, tight = means.select("model", "cell", room=str(at)), pl.col("room") <= SIZE
        starts = by_cell.filter(tight, cell=context.control)["model"].implode()
        if by_cell.filter(pl.col("model").is_in(starts), pl.col("room") > 4 * SIZE).height:
            # A model that starts at this end leaves it, so the study looks the other way.
            continue
        stuck = by_cell.group_by("model").agg(tight.all()).filter("room")["model"].to_list()
        if stuck and scale.is_matched:
            stuck = _also_under_control(context, stuck)
        if not stuck:
            continue
        left = shares(valid.filter(pl.col("model").is_in(stuck)), ["model"], room)
        findings += [
            CEILING(
                model=model,
                outcome=name,
                matters=probably_below(share, SIZE),
                side="top" if end == high else "bottom",
                move="rise" if end == high else "fall",
                room=share.share,
                on_scale=on_scale,
                varied=by_cell.filter(model=model).height > 1,
            )
            for (model,), share in left.items()
            if share.share * share.effective <= FEW_TRIALS
        ]
    return findings


def _also_under_control(context: Context, models: list[str]) -> list[str]:
    """A control trial has no target of its own, so it is scored against the treated ones."""
    rows = [row for layout in context.layouts for row in followed_split(layout, context.control)]
    room = {row.model for row in rows if row.control < 1 - SIZE}
    return sorted({row.model for row in rows}.intersection(models) - room)
