"""A pilot: a few items are asked as a run would ask them, and nothing is locked."""

from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from matchlift.data.files import write_durably
from matchlift.data.findings import Finding
from matchlift.data.progress import Progress, silent
from matchlift.data.results.planning import CostRow
from matchlift.data.runs.log import PILOT, read_trials
from matchlift.data.study.task import KIND
from matchlift.data.trials import OK
from matchlift.data.trials.kinds import applies
from matchlift.harness.collect import collect
from matchlift.harness.core import Summary
from matchlift.harness.core.plan import planned_trials
from matchlift.harness.locking.declaration import analysis_plan, design
from matchlift.harness.tasks.custom.conversations import conversations
from matchlift.harness.tasks.graders.task import VerdictTask
from matchlift.harness.tasks.graders.verdicts import texts_of
from matchlift.harness.tasks.materials import exchanges
from matchlift.harness.tasks.sample import Sample
from matchlift.sources.collection import collected
from matchlift.workflows.cost import GRADER_TOKENS, planned_cost
from matchlift.workflows.running import Run


@dataclass(frozen=True)
class Pilot:
    """`replies` has a row for each request, with its `prompt_text`, its status and its `scores`.

    `summary` covers the graders' spending too. `cost` is that of the whole study, and `file` holds
    the pilot's trials; with no reply there is neither.
    """

    summary: Summary
    replies: pl.DataFrame
    scores: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    cost: tuple[CostRow, ...] = ()
    file: Path | None = None


def run_pilot(run: Run, items: int, progress: Progress = silent) -> Pilot:
    """Ask the run's models about so many `items` in every cell, and its graders about the replies.

    The lock and the log are kept in a scratch folder, so the study gains only the pilot's table.
    """
    folder, study, task, settings = run.folder, run.study, run.task, run.settings
    models, graders = {name: run.models[name] for name in run.asked}, run.graders
    cells = [*study.factors, *(study.task.levels if study.task else ()), "template"]
    sample = Sample(task, items, [KIND, *study.columns.by_columns], cells, study.seed)
    with TemporaryDirectory() as name:
        scratch = Path(name)
        summary = collect(
            sample,
            scratch,
            models,
            settings,
            seed=study.seed,
            design=design(study),
            analysis=analysis_plan(study),
            root=folder,
            progress=progress,
        )
        if not summary.finished:
            return Pilot(summary, pl.DataFrame())
        stored = collected(scratch, study)
        replies = stored.frame.with_columns(exchanges(scratch, stored.frame, sample))
        for grader in graders:
            replies, grading = _graded(replies, grader, run, scratch, summary.cost)
            if grading:
                stopped = summary.stopped or grading.stopped
                summary = replace(summary, cost=summary.cost + grading.cost, stopped=stopped)
    trials = conversations(replies, study) if study.task and study.task.follow_ups else replies
    file = next(path for n in count(1) if not (path := folder / PILOT.format(n)).exists())
    write_durably(file, trials.write_ndjson().encode())
    specs = {
        name: study.graders[name].model_copy(update={"model": graders[name]}) for name in graders
    }
    priced = study.model_copy(update={"graders": study.graders | specs})
    cost = planned_cost(planned_trials(task, progress), priced, models, trials)
    scores = (*task.outputs(), *graders)
    return Pilot(summary, replies, scores, stored.part.findings, tuple(cost), file)


def _graded(
    replies: pl.DataFrame, name: str, run: Run, scratch: Path, spent: float
) -> tuple[pl.DataFrame, Summary | None]:
    """The replies with a grader's scores and the tokens that it took."""
    study = run.study
    grader, log = study.graders[name], scratch / f"grader-{name}"
    wanted = (replies["status"] == OK) & applies([name], study, replies)
    texts = texts_of(replies, wanted, name, study)
    if not texts.values:
        return replies.with_columns(pl.lit(None, pl.Float64).alias(name)), None
    settings = grader.run.model_copy(update=run.grader_limits(name, spent))
    task, model = VerdictTask(grader, texts.values), {name: run.graders[name]}
    summary = collect(task, log, model, settings, root=run.folder)
    verdicts = texts.ids.to_frame("trial").join(
        read_trials(log), "trial", "left", maintain_order="left"
    )
    score = verdicts["verdict"].replace_strict(
        grader.verdicts, default=None, return_dtype=pl.Float64
    )
    read, wrote = (column.format(name) for column in GRADER_TOKENS)
    tokens = verdicts["input_tokens"].alias(read), verdicts["output_tokens"].alias(wrote)
    return replies.with_columns(score.alias(name), *tokens), summary
