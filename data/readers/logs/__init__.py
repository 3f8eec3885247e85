"""Evaluation logs as one table of trials, whichever tool wrote them.

`record` says what a format's reader gives. `copies` then counts each trial once, `setups` keeps
different experiments apart, and `scores` decides what the outcomes are.
"""

from collections.abc import Mapping

import polars as pl

from matchlift.data.findings import Finding
from matchlift.data.readers.logs.copies import without_copies
from matchlift.data.readers.logs.record import BATCH, LOG, SETUP, Log, with_private_columns
from matchlift.data.readers.logs.scores import stated_differently, with_scores
from matchlift.data.readers.logs.setups import design_columns, kept_apart
from matchlift.data.study import Study
from matchlift.data.trials.columns import match_column, named_columns

_PREFIXES = ("metadata.", "task_args.", "doc.", "vars.", "result.")


def combine_logs(
    frame: pl.DataFrame, logs: Mapping[str, Log], study: Study
) -> tuple[pl.DataFrame, Study, list[Finding], set[str]]:
    """From the rows of the `logs` end to end, each with its log's name in the column `LOG`.

    Gives the trials, the study with the roles and outcomes that it left open, what was noticed,
    and the names of the logs that are left once copies are gone.
    """
    frame = with_private_columns(frame).with_columns(pl.coalesce(BATCH, LOG))
    whole = frame
    frame, findings = without_copies(frame, logs.values())
    used = set(frame[LOG])
    logs = {name: log for name, log in logs.items() if name in used}
    findings += stated_differently(whole, logs)
    for name in named_columns(study):
        bare = name.partition(".")[2]
        if name.startswith(_PREFIXES) and name not in frame.columns and bare in frame.columns:
            frame = frame.with_columns(frame[bare].alias(name))
    frame = frame.with_columns(sample_id=frame["item"])
    # Tasks number their samples alike. They are the same items only if the task is the condition.
    varied = match_column([*study.factors, *(study.data.map or ())], "task")
    if frame["task"].n_unique() > 1 and not varied:
        frame = frame.with_columns(item=pl.format("{}/{}", "task", "item"))
    setups = {setup.key: setup for log in logs.values() for setup in log.setups}
    frame, apart = kept_apart(frame, setups, study)
    frame = _numbered_across_runs(frame, study).drop(pl.selectors.starts_with("\0"))
    roles = study.columns
    roles = roles.model_copy(
        update={"status": roles.status or "status", "repetition": roles.repetition or "repetition"}
    )
    study = study.model_copy(update={"columns": roles})
    study, scored = with_scores(frame, [*logs.values()], study)
    return frame, study, [*findings, *apart, *scored], used


def _numbered_across_runs(frame: pl.DataFrame, study: Study) -> pl.DataFrame:
    """Every run counts repetitions from 1, so a second run of the same trials must count on."""
    names = (study.columns.model, *study.columns.item)
    unit = {*design_columns(frame, study), *(match_column(frame.columns, name) for name in names)}
    columns = [name for name in frame.columns if name in unit]
    if not columns or "repetition" in columns:
        return frame
    rerun = pl.struct(LOG, SETUP).n_unique().over(*columns, "repetition") > 1
    number = pl.struct(LOG, SETUP, "repetition").rank("dense").over(columns).cast(pl.Int64)
    return frame.with_columns(repetition=number) if frame.select(rerun.any()).item() else frame
