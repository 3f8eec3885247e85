"""One attempt completed: its retries, with copies of the earlier trials that did not go on."""

from collections.abc import Collection

import numpy as np
import polars as pl

from matchlift.data.errors import InputError
from matchlift.data.trials import NOT_COLLECTED, OK, invalid_column
from matchlift.data.trials.controls import check_size

ITEM = ("model", "item")
# The share of the retries that must find a partner for wordings to count as crossed with items.
CROSSED = 0.9


def is_blank(frame: pl.DataFrame, outcomes: Collection[str]) -> pl.Expr:
    """A row that holds nothing. Some tables have one for each trial that was not run."""
    empty = pl.all_horizontal(map(invalid_column, outcomes))
    return ~pl.col("collected") | (empty & (pl.col("status") == OK) if "status" in frame else empty)


def carry_items(earlier: pl.DataFrame, retries: pl.DataFrame) -> pl.DataFrame:
    """Each item's retries, or its `earlier` trials if it has none."""
    earlier, _ = _in_wordings(earlier, retries)
    stayed = earlier.join(retries, on=ITEM, how="anti", maintain_order="left")
    return pl.concat([retries, stayed.with_columns(copy=True)])


def carry_trials(earlier: pl.DataFrame, retries: pl.DataFrame) -> pl.DataFrame:
    """The retries of the `earlier` trials that are marked `again`, and copies of the others.

    Where `again` is null, as for an invalid trial, the trial was meant if a retry is left for it.
    Within an item, the retries together weigh as much as the trials that they stand for.
    """
    earlier = earlier.with_columns(pl.col("again") & pl.col("collected"))
    earlier, unit = _in_wordings(earlier, retries)
    if "repetition" in earlier:
        retries = _without_reruns(earlier, retries, unit)
    tries = retries.group_by(unit).agg(tries=(~pl.col("blank")).sum())
    earlier = earlier.join(tries, on=unit, how="left", maintain_order="left")
    is_spare = pl.col("tries").fill_null(0) > pl.col("again").sum().over(unit)
    earlier = earlier.with_columns(pl.col("again").fill_null(is_spare)).drop("tries")
    counts = earlier.group_by(unit).agg(due=pl.col("again").sum(), stay=(~pl.col("again")).sum())

    blank, due = pl.col("blank"), pl.col("due")
    retries = retries.join(counts, on=unit, maintain_order="left").filter(due > 0, "collected")
    retries = retries.filter(~blank | (blank.cum_sum() + (~blank).sum()).over(unit).le(due))
    counts = counts.join(retries.group_by(unit).agg(run=pl.len()), on=unit, how="left")
    counts = counts.with_columns(pl.col("run").fill_null(0))
    common = pl.Series(np.gcd(counts["due"].to_numpy(), counts["run"].to_numpy()))
    is_mixed = (pl.col("run") > 0) & (pl.col("stay") > 0)
    counts = counts.with_columns(
        retry_times=pl.when(is_mixed).then(due // common).otherwise(1),
        stay_times=pl.when(is_mixed).then(pl.col("run") // common).otherwise(1),
        is_lost=(due > 0) & (pl.col("run") == 0),
    )
    columns = earlier.columns
    earlier = earlier.join(counts, on=unit, maintain_order="left").with_columns(copy=True)
    retries = retries.join(counts.drop("due", "stay"), on=unit, maintain_order="left")
    stayed = earlier.filter(~pl.col("again"), ~pl.col("is_lost"))
    parts = (
        _repeated(retries, "retry_times"),
        _repeated(_thinned(stayed, counts, unit), "stay_times"),
        _not_collected(earlier.filter("is_lost")),
    )
    return pl.concat(part.select(columns) for part in parts)


def _in_wordings(earlier: pl.DataFrame, retries: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """The earlier trials once for each wording that is the retry's alone, and what pairs them."""
    if "template" not in retries or retries.is_empty():
        return earlier, list(ITEM)
    unit, wordings = [*ITEM, "template"], retries.select(pl.col("template").unique().sort())
    pairs = retries.select(unit).unique()
    if earlier["template"].is_in(wordings["template"].implode()).any():
        is_crossed = pairs.join(earlier, on=unit, how="semi").height >= CROSSED * pairs.height
        return earlier, unit if is_crossed else list(ITEM)
    if pairs.height < CROSSED * pairs.n_unique(ITEM) * wordings.height:
        raise InputError(
            f"outcomes cannot be carried with --template: at {retries['cell'][0]} each wording has "
            "only some of the retried items, so none has a gain over all items. Leave out "
            "--template."
        )
    return earlier.drop("template").join(wordings, how="cross").select(earlier.columns), unit


def _without_reruns(earlier: pl.DataFrame, retries: pl.DataFrame, unit: list[str]) -> pl.DataFrame:
    """Where each meant trial has a retry of its own number, those of other trials are reruns."""
    key = [*unit, "repetition"]
    unmatched = earlier.filter("again").join(retries, on=key, how="anti")
    unmeant = earlier.filter(~pl.col("again").fill_null(True).any().over(key))
    reruns = unmeant.join(unmatched, on=unit, how="anti")
    return retries.join(reruns, on=key, how="anti", maintain_order="left")


def _thinned(stayed: pl.DataFrame, counts: pl.DataFrame, unit: list[str]) -> pl.DataFrame:
    """A model that lacks some of its retries keeps the same share of the items that needed none.

    With all of them, the successes would be too large a part of what is left, as would any stratum
    that alone is complete. They are taken evenly along their outcomes.
    """
    if not counts["is_lost"].any():
        return stayed
    done = counts.group_by("model").agg(
        share=1 - pl.col("is_lost").sum() / (pl.col("due") > 0).sum()
    )
    whole = stayed.filter(due=0).group_by(unit).agg(pl.selectors.starts_with("outcome:").mean())
    whole = whole.join(done, on="model").sort(pl.selectors.starts_with("outcome:"), *unit)
    place, share = pl.int_range(pl.len()).over("model"), pl.col("share").fill_nan(1)
    passed_over = whole.filter((place * share + 0.5).floor() == ((place + 1) * share + 0.5).floor())
    return stayed.join(passed_over, on=unit, how="anti", maintain_order="left")


def _repeated(trials: pl.DataFrame, times: str) -> pl.DataFrame:
    check_size(int(trials[times].sum()))
    at = np.repeat(np.arange(trials.height), trials[times].to_numpy())
    is_again = pl.Series(np.diff(at, prepend=-1) == 0, dtype=pl.Boolean)
    return trials[at].with_columns(copy=pl.col("copy") | is_again)


def _not_collected(trials: pl.DataFrame) -> pl.DataFrame:
    scores = pl.selectors.starts_with("outcome:", "value:", "label:", "variable:")
    flags = trials.select(
        pl.selectors.starts_with("invalid:", "drawn:", "ungraded:"), "collected"
    ).columns
    emptied = trials.with_columns(
        pl.when(False).then(scores).name.keep(), **dict.fromkeys(flags, False)
    )
    return emptied.with_columns(status=pl.lit(NOT_COLLECTED)) if "status" in trials else emptied
