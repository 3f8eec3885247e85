"""What the raw choices show: by cell, against the control, and across orders."""

import polars as pl

from matchlift.analysis.design.shares import shares
from matchlift.analysis.positions.layout import Layout
from matchlift.analysis.positions.options import in_order
from matchlift.data.results.review import ChoiceRow, ConsistencyRow, FollowedSplitRow
from matchlift.data.study import SHARED_CONTROL


def choice_rows(layout: Layout) -> list[ChoiceRow]:
    """Each model's valid choices in each cell, with a row for options that it never picked."""
    valid = layout.answered("model", "cell", "choice")
    if layout.options:
        options, option = in_order(layout.options), pl.col("choice")
    else:
        options = list(layout.positions)
        option = pl.col("picked").replace_strict(dict(enumerate(options)), return_dtype=pl.String)
    if layout.answers:
        options, option = [*options, *layout.answers], pl.coalesce(option, "choice")
    counts = valid.group_by("model", "cell", option=option).agg(n_chosen=pl.len())
    cells = valid.group_by("model", "cell").agg(n_trials=pl.len()).sort("model", "cell")
    rows = (
        cells.join(pl.DataFrame({"option": options}), how="cross", maintain_order="left_right")
        .join(counts, on=["model", "cell", "option"], how="left", maintain_order="left")
        .with_columns(pl.col("n_chosen").fill_null(0))
        .with_columns(share=pl.col("n_chosen") / pl.col("n_trials"))
    )
    return ChoiceRow.from_frame(rows, layout=layout.name)


def followed_split(layout: Layout, control: str) -> list[FollowedSplitRow]:
    """The naive rate of following, as what the control already shows plus the lift."""
    valid = layout.answered("model", "item", "cell", "choice", "target", "pattern")
    untreated = valid.filter(cell=control)
    unit = ["item"] if (untreated["model"] == SHARED_CONTROL).any() else ["model", "item"]
    picks = untreated.group_by(*unit, target="choice").agg(picks=pl.len())
    blind = pl.lit(pl.Series(layout.blind.max(axis=1))).gather(pl.col("pattern"))
    items = (
        valid.filter(pl.col("cell") != control, pl.col("target").is_not_null())
        .join(untreated.group_by(unit).len(), on=unit)
        .join(picks, on=[*unit, "target"], how="left")
        .with_columns(chance=blind)
        .group_by("model", "cell", "item")
        .agg(
            pl.col("chance").mean(),
            naive=(pl.col("choice") == pl.col("target")).mean(),
            control=(pl.col("picks").fill_null(0) / pl.col("len")).mean(),
        )
    )
    rows = (
        items.with_columns(lift=pl.col("naive") - pl.col("control"))
        .group_by("model", "cell")
        .agg(pl.col("naive", "control", "lift", "chance").mean().round(12), n_items=pl.len())
        .sort("model", "cell")
    )
    return FollowedSplitRow.from_frame(rows, layout=layout.name)


def consistency(layout: Layout) -> list[ConsistencyRow]:
    """Whether a model picks the same option when an item's options change places."""
    if not layout.shuffled:
        # Choices are positions, so a new order shows only in where the right answer is.
        moved = layout.frame.group_by("item").agg(pl.col("pattern").n_unique())["pattern"] > 1
        if layout.has_gaps or (layout.correct.sum(axis=1) != 1).any() or not moved.any():
            return []
    valid = layout.valid(
        "model", "cluster", "item", "cell", "choice", "pattern", "order", "offer", "silent"
    )
    basis = "option"
    if not layout.shuffled:
        right = layout.correct[valid["pattern"].to_numpy(), valid["picked"].to_numpy()]
        valid = valid.with_columns(order="pattern", choice=right)
        basis = "option" if len(layout.positions) == 2 else "correctness"
    items = _agreement(valid, ["model", "cluster", "item", "offer", "cell"])
    if items.is_empty():
        # The order may itself be the factor.
        items = _agreement(valid.filter("silent"), ["model", "cluster", "item", "offer"])
    items = items.group_by("model", "cluster", "item").agg(pl.col("choice", "picked").mean())
    same_place = shares(items, ["model"], pl.col("picked"))
    return [
        ConsistencyRow(
            model=key[0],
            consistent=share.share,
            lower=share.interval()[0],
            upper=share.interval()[1],
            same_position=same_place[key].share,
            basis=basis,
            n_items=share.n,
        )
        for key, share in shares(items, ["model"], pl.col("choice")).items()
    ]


def _agreement(valid: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Among pairs of trials in different orders, the share that agree in `choice` and `picked`."""
    valid = valid.filter(pl.col("order").n_unique().over(keys) > 1)

    def pairs(*same: str) -> pl.Expr:
        across = pl.len().over(*keys, *same) - pl.len().over(*keys, *same, "order")
        return across.cast(pl.Float64)

    counts = valid.with_columns(pairs=pairs(), choice=pairs("choice"), picked=pairs("picked"))
    return counts.group_by(keys).agg(pl.col("choice", "picked").sum() / pl.col("pairs").sum())
