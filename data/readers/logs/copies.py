"""Each trial once, though a retry, a new scoring, a merge or a cache writes it again."""

from collections.abc import Iterable

import polars as pl

from matchlift.data.errors import InputError, listing
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.readers.logs.record import (
    CACHED,
    FAILED,
    GRADING,
    LOG,
    REPLY_ID,
    RETRY_ID,
    REVISION,
    SETUP,
    TRIAL_ID,
    Log,
)

_COPIES = FindingKind(
    "input",
    "repair",
    "{n:#trial} in {files}{more:? and {more:#more file}} only {n:repeats/repeat} the record of "
    "another, as after a retry, a merge, a copy or a cached run. Each was counted once.",
)
_RESCORED = FindingKind(
    "input",
    "repair",
    "The replies in {old} were scored again in {new}, and the new scores were read.",
    remedy="For the old scores, name the old log alone.",
)
_RETRIED = FindingKind(
    "input",
    "repair",
    "{n:#trial} in {files} {n:was/were} run again in a retry, which was read instead.",
)


def without_copies(frame: pl.DataFrame, logs: Iterable[Log]) -> tuple[pl.DataFrame, list[Finding]]:
    """The newest record of each trial. Nothing goes unless another row stands for it."""
    logs, findings = list(logs), list[Finding]()
    frame = frame.with_row_index("\0index")
    before = frame
    for combine in dict.fromkeys(log.combine for log in logs if log.combine):
        frame, more = combine(frame)
        findings += more
    scores = sorted({name for log in logs for name in log.scores})
    frame, rescored = _newest(frame, scores)
    findings += [
        _RESCORED(old=old, new=new) for old, new in sorted(set(rescored.select(LOG, "new").rows()))
    ]
    retried = frame.filter(_was_retried())
    if retried.height:
        findings.append(_RETRIED(n=retried.height, files=sorted(set(retried[LOG]))))
    frame = frame.filter(~_was_retried()).filter(~_is_cached_copy())
    told = pl.concat([part["\0index"] for part in (frame, rescored, retried)])
    copies = before.filter(~pl.col("\0index").is_in(told.implode()))
    if copies.height:
        files = copies[LOG].unique(maintain_order=True).to_list()
        findings.append(_COPIES(n=copies.height, files=files[:3], more=len(files[3:])))
    return frame.drop("\0index"), findings


def _newest(frame: pl.DataFrame, scores: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The last revision of each trial, and the rows whose scores a `new` log replaced."""
    trial = ("model", "task", TRIAL_ID)
    scoring, revision = pl.struct("status", *scores).hash(), pl.col(REVISION).fill_null("")

    def newest(value: pl.Expr) -> pl.Expr:
        return value.sort_by(revision, descending=True, maintain_order=True).first().over(trial)

    replaced = frame.filter(pl.col(TRIAL_ID).is_not_null()).select(
        "\0index",
        LOG,
        new=newest(pl.col(LOG)),
        kept=pl.col("\0index") == newest(pl.col("\0index")),
        changed=scoring != newest(scoring),
        tied=revision == revision.max().over(trial),
    )
    if (unordered := replaced.filter("changed", "tied")).height:
        raise InputError(
            f"{listing(unordered.select('new', LOG).row(0))} hold the same replies with different "
            "scores, and nothing in them shows which scoring came last. Move one of them out of "
            "the folder, or choose with --pattern."
        )
    gone = replaced.filter(~pl.col("kept"))
    rescored = gone.filter(pl.col("changed").any().over(LOG, "new"))
    return frame.filter(~pl.col("\0index").is_in(gone["\0index"].implode())), rescored


def _was_retried() -> pl.Expr:
    """A sample that failed or whose run broke off, where a later try has that sample."""
    last = pl.col(REVISION).max().over("model", SETUP, RETRY_ID, "item", "repetition")
    failed = pl.col(RETRY_ID).is_not_null() & pl.col(FAILED)
    return (failed & (pl.col(REVISION) < last)).fill_null(False)


def _is_cached_copy() -> pl.Expr:
    """A reply from a cache is a copy only if the reply that filled its entry is here too."""
    entry, cached = pl.struct("model", SETUP, GRADING, "item", REPLY_ID), pl.col(CACHED)
    again = ~entry.is_first_distinct() | (~cached).any().over(entry)
    return cached & pl.col(REPLY_ID).is_not_null() & again
