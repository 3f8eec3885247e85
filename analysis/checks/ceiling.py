"""`ceiling`: a model sits at one end of the scale in every cell, with no room to move."""

import polars as pl

from matchlift.analysis.checks.design import Design
from matchlift.analysis.checks.evidence import Share, shares
from matchlift.analysis.checks.phrases import percent
from matchlift.analysis.checks.verdict import NEEDS_REPLIES, Verdict
from matchlift.analysis.positions.choices import split_table
from matchlift.data.errors import listing
from matchlift.data.findings import Finding
from matchlift.data.study import FOLLOWED
from matchlift.data.trials import invalid_column, value_column

NAME = "ceiling"
SIZE = 0.05


def check(design: Design) -> Verdict:
    """Warn when a model probably has under `SIZE` of the scale left at one end."""
    if not design.outcomes:
        return NEEDS_REPLIES
    findings = [finding for name in design.outcomes for finding in _outcome(design, name)]
    models = len({finding.model for finding in findings})
    detail = (
        f"{models or 'No'} model{'s are' if models > 1 else ' is'} left without room to move. The "
        f"practical size is {percent(SIZE)} of the scale."
    )
    specs = design.trials.study.outcomes
    if free := [n for n in design.outcomes if not (specs[n].bounds or design.is_share(n))]:
        detail += (
            f" Without --bounds for {listing(free, 4)}, only trials that pile up on "
            "the most extreme value count."
        )
    return Verdict(detail, findings)


def _outcome(design: Design, name: str) -> list[Finding]:
    spec, value = design.trials.study.outcomes[name], pl.col(value_column(name))
    valid = design.collected.select("model", "cell", "cluster", value, invalid_column(name))
    valid = valid.filter(~pl.col(invalid_column(name)), value.is_not_null())
    if valid.is_empty():
        return []
    bounds = spec.bounds or ((0.0, 1.0) if design.is_share(name) else None)
    low, high = bounds or valid.select(low=value.min(), high=value.max()).row(0)
    findings = []
    # Never following is resistance, and a message can only raise it.
    for end in {high} if name == FOLLOWED or spec.kind == "matched" else sorted({low, high}):
        # With no bounds, the only sign of a limit is that trials pile up on the extreme.
        room = (value - end).abs() / (high - low) if bounds else (value != end).cast(pl.Float64)
        by_cell = valid.group_by("model", "cell").agg(room=room.mean().round(12))
        tight = pl.col("room") <= SIZE
        starts = by_cell.filter(tight, cell=design.control)["model"].implode()
        if by_cell.filter(pl.col("model").is_in(starts), pl.col("room") > 4 * SIZE).height:
            # A model that starts at this end leaves it, so the study looks the other way.
            continue
        stuck = by_cell.group_by("model").agg(tight.all()).filter("room")["model"].to_list()
        if stuck and spec.kind == "matched":
            stuck = _also_under_control(design, stuck)
        if stuck:
            rooms = shares(valid.filter(pl.col("model").is_in(stuck)), ["model"], room)
            side = "top" if end == high else "bottom"
            findings += [
                _finding(design, name, model, share, side, bool(bounds))
                for (model,), share in rooms.items()
            ]
    return findings


def _also_under_control(design: Design, models: list[str]) -> list[str]:
    """A control trial has no target of its own, so it is scored against the treated ones."""
    splits = [split_table(layout, design.control, design.group) for layout in design.layouts]
    if not splits:
        return []
    least = pl.concat(splits).group_by("model").agg(pl.col("control").min())
    return [model for model, rate in least.iter_rows() if model in models and rate >= 1 - SIZE]


def _finding(
    design: Design, name: str, model: str, room: Share, side: str, bounded: bool
) -> Finding:
    where = " in every cell" if design.varied else ""
    if not room.count:
        seen = f"is at the {side} of {name} in all {room.n:,} valid trials"
    elif bounded:
        seen = f"is at the {side} of {name}{where}, with {percent(room.share)} of the scale left"
    else:
        seen = f"is at the {side} of {name}{where}: {percent(room.share)} of trials are off it"
    move = "rise" if side == "top" else "fall"
    follows = (
        f"It has no room to {move}, so an effect near zero does not show that the change is idle."
        if design.varied
        else f"It has no room to {move}, so it cannot be told from other models there."
    )
    if not room.probably_below(SIZE):
        return Finding(NAME, "note", f"{model} {seen}. It may have no room to {move}.", model, name)
    remedy = "Use items on which it is not already at the end."
    return Finding(NAME, "warning", f"{model} {seen}. {follows} {remedy}", model, name)
