"""What questions share that work on single trials, and not on a panel of item means."""

import polars as pl

from matchlift.data.findings import Finding, FindingKind
from matchlift.data.trials import Trials

# Models are set side by side only if each has this share of the items that any of them has.
ALIKE = 0.9

UNLIKE_ITEMS = FindingKind(
    "no-data",
    "qualify",
    "{model} has only {share:percent} of the items, so models are not compared or ranked on "
    "{subject}.",
    "Each number is about the items that its model had.",
    remedy="Keep the items that all models have, with --where.",
)


def numbered(trials: Trials) -> tuple[pl.DataFrame, int]:
    """The collected trials with `cluster` as a number from 0, and how many clusters there are."""
    frame = trials.frame.filter("collected")
    cluster = frame["cluster"].cast(pl.String).rank("dense").cast(pl.Int64) - 1
    return frame.with_columns(cluster), cluster.n_unique()


def unlike_items(trials: Trials, group: str, subject: str) -> Finding | None:
    """The reason not to set the models side by side, if there is one."""
    if trials.study.data.independent:
        return None
    counts = trials.frame.group_by("model").agg(pl.col("item").n_unique()).sort("item", "model")
    model, fewest = counts.row(0)
    share = fewest / trials.frame["item"].n_unique()
    if share >= ALIKE:
        return None
    return UNLIKE_ITEMS(group=group, model=model, share=share, subject=subject)
