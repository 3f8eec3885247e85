"""A study folder as the other workflows see it: its trials, its plan, and whether it holds up."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from matchlift.data import consent
from matchlift.data.errors import InputError, listing, quoted, suggestion
from matchlift.data.files import file_sha256
from matchlift.data.results import Part
from matchlift.data.runs.lock import LOCK, hashed_path, read_lock
from matchlift.data.runs.log import LOG, UNANSWERED, USAGE, LogReader, trials_frame
from matchlift.data.study import Study, unlogged
from matchlift.data.study.collection import ModelSpec, RunSpec
from matchlift.data.study.file import load_study
from matchlift.data.study.resolve import all_outcomes, implied_outcomes
from matchlift.data.study.task import TURN
from matchlift.data.terms import terms_of
from matchlift.data.trials import NOT_COLLECTED
from matchlift.data.trials.columns import find_column, source_columns, used_columns
from matchlift.data.values import match_level
from matchlift.harness import tasks
from matchlift.harness.client.roster import known_models
from matchlift.harness.consent import task_files
from matchlift.harness.core.interface import Task
from matchlift.harness.core.plan import planned_trials
from matchlift.harness.locking.declaration import design
from matchlift.harness.locking.disclosure import disclose
from matchlift.harness.locking.verify import log_problems
from matchlift.harness.tasks.custom.conversations import conversations, with_history
from matchlift.harness.tasks.custom.probabilities import missing_probabilities
from matchlift.harness.tasks.games.counts import throw_counts
from matchlift.harness.tasks.graders.verdicts import shown_columns
from matchlift.harness.tasks.materials import shown_prompts
from matchlift.harness.tasks.replay.authors import unmatched_authors
from matchlift.harness.tasks.replay.calls import call_counts, scored_broken_calls


@dataclass(frozen=True)
class Collected:
    """`files` gives the SHA-256 of each file read. `simulated`: every model is scripted."""

    frame: pl.DataFrame
    part: Part
    protocol: dict[str, Any] | None
    files: Mapping[str, str]
    study: Study
    simulated: bool = False


def collected(folder: Path, study: Study) -> Collected:
    """The trials of the models that count, read from the lock and the log. No code is run."""
    if study.replay and study.replay.recorded:
        from matchlift.harness.tasks.replay.recorded import read_recorded

        recorded = read_recorded(folder, study)
        return Collected(recorded.frame, recorded.part, None, recorded.files, study)
    entries = read_lock(folder)
    if not entries or not (folder / LOG).exists():
        hint = " To analyse the replies that the episodes already hold, add --recorded."
        raise InputError(
            f"{folder} has no trials yet. Collect them with: matchlift run {folder} --model NAME "
            f"--base-url URL.{hint if study.replay else ''}"
        )
    contents = entries[-1].contents
    # Without its status, a trial that was never collected would be scored as invalid.
    roles = study.columns.model_copy(update={"status": study.columns.status or "status"})
    study = study.model_copy(update={"columns": roles})
    files = [folder / LOCK, hashed_path(folder, "plan", contents.plan), folder / LOG]
    files += [hashed_path(folder, "scores", contents.rescored)] if contents.rescored else []
    files += [folder / UNANSWERED]
    hashes = {
        path.relative_to(folder).as_posix(): file_sha256(path) for path in files if path.exists()
    }
    reader = LogReader(folder, contents)
    replies = trials_frame(reader)
    frame, part, protocol = disclose(replies, reader, entries, study)
    if study.replay:
        replies = replies.filter(pl.col("model").is_in(frame["model"].unique().implode()))
        found = (*unmatched_authors(frame, study), *scored_broken_calls(replies, study))
        part = Part.join([part, call_counts(frame, study), Part(findings=found)])
    if study.games:
        part = Part.join([part, throw_counts(frame, study)])
    if study.task or (study.games and not study.games.rounds):
        part = Part.join([part, Part(rows=shown_prompts(folder, contents, study))])
    if study.task and study.task.probabilities:
        used = {name: [name, *used_columns(name, spec)] for name, spec in study.outcomes.items()}
        lacking = tuple(missing_probabilities(frame, study.task, used))
        part = Part.join([part, Part(findings=lacking)])
    if study.task and study.task.follow_ups:
        frame = with_history(frame, study.task)
    simulated = set(frame["model"].unique()) <= set(protocol["scripted"])
    return Collected(frame, part, protocol, hashes, study, simulated)


def verify_log(
    folder: Path, trust: bool = False, note: Callable[[str], None] = lambda _: None
) -> list[str]:
    """The problems of a study folder's lock and log. `note` hears what was and was not checked."""
    if not ((folder / LOCK).exists() or (folder / LOG).exists()):
        return []
    try:
        study = load_study(folder)
        outside = consent.not_allowed(folder, consent.outside_files(folder, task_files(study)))
        if outside and not trust:
            note(f"The replies were not scored again: that would {outside[0].action}. Add --trust.")
            return log_problems(folder, None)
        task = tasks.load_task(study, folder)
    except InputError as error:
        return [*log_problems(folder, None), f"The replies cannot be scored again. {error}"]
    scorer = study.task.scorer if study.task and not trust else None
    run = study.run or RunSpec()
    problems = log_problems(folder, task, design=design(study), run=run, rescore=not scorer)
    if scorer:
        note(f"The replies were not scored again: that runs {scorer}. Read it, then add --trust.")
    elif not problems:
        note("Every raw reply was scored again, with the result in the log.")
    return problems


def planned(folder: Path, study: Study | None = None) -> pl.DataFrame:
    """A row for each trial of one model, with `prompt_chars` and `prompt_tokens`."""
    return planned_trials(tasks.load_task(study or load_study(folder), folder))


def planned_models(folder: Path, study: Study) -> dict[str, ModelSpec]:
    """The study's models and those that runs have added, without the excluded."""
    return {name: spec for name, spec in known_models(folder, study).items() if not spec.excluded}


def check_analysable(task: Task, study: Study) -> None:
    """Refuse an analysis plan that cannot be carried out, before it is locked and paid for."""
    trials = task.trials()
    names = {name for index in {0, len(trials) - 1} for name in trials[index].columns}
    known = {"model", "trial", "status", "reply", "reasoning", *USAGE, *names, *task.outputs()}
    known = _with_derived(known, study)
    known |= set(study.data.constants or ())
    for mapped in (study.data.map or {}).values():
        known = known.union(*mapped.values())
    roles = study.columns
    needed = dict.fromkeys(study.factors, "a factor") | dict.fromkeys(roles.item, "columns.item")
    needed |= dict.fromkeys(roles.by_columns, "columns.by")
    needed |= {name: f"columns.{role}" for role, name in roles if isinstance(name, str)}
    trended = [unlogged(text)[0] for text in study.trend or ()]
    needed |= dict.fromkeys(trended, "trend")
    needed |= dict.fromkeys(study.subgroup_columns.values(), "subgroup")
    needed |= {unlogged(text)[0]: "trait" for text in study.trait or ()}
    derived = implied_outcomes(study)
    derived += study.codes
    for name, spec in all_outcomes(study).items():
        if spec.sql and set(re.findall(r"[^\W\d]\w*", spec.sql)) <= known:
            continue  # The SQL parser is slow to load, and could find nothing missing.
        if spec.sql or "=" in name:
            needed |= dict.fromkeys(used_columns(name, spec), f"in the outcome {name}")
        elif name not in derived:
            needed[name] = "an outcome"
    for name in study.column or ():
        needed |= dict.fromkeys(source_columns(study, [name]), f"in the column {name}")
        known.add(name)
    try:
        for name, purpose in needed.items():
            find_column(sorted(known), name, purpose)
        levels = {
            factor: sorted({str(trial.columns.get(factor)) for trial in trials})
            for factor in dict.fromkeys([*study.factors, *trended])
            if factor in names
        }
        for factor in levels.keys() & study.factors.keys():
            _check_levels(factor, study.factors[factor], set(levels[factor]), study)
        if (study.compare or study.trend) and levels.keys() >= {*study.factors, *trended}:
            terms_of(study, levels)
    except InputError as error:
        raise InputError(f"The study's trials could not be analysed: {error}") from None


def _with_derived(columns: set[str], study: Study) -> set[str]:
    """The columns that an analysis adds to those of the log, by adding them to one empty trial."""
    spec = study.task if study.task and study.task.follow_ups else None
    if not (spec or study.graders):
        return columns
    frame = pl.DataFrame({name: [None] for name in columns}, dict.fromkeys(columns, pl.Int64))
    frame = frame.with_columns(status=pl.lit(NOT_COLLECTED))
    if spec:
        turns = pl.DataFrame({TURN: range(1, spec.turns + 1)})
        frame = with_history(frame.drop(TURN).join(turns, how="cross"), spec)
    for name, grader in study.graders.items():
        if not grader.tag:
            shown_columns(frame.columns, name, study)
            frame = frame.with_columns(pl.lit(None, pl.Float64).alias(name))
    return set((conversations(frame, study) if spec else frame).columns)


def _check_levels(factor: str, control: str, levels: set[str], study: Study) -> None:
    named = [c.levels for c in study.contrasts.values() if c.factor == factor]
    for level in (control, *chain(*named)):
        if match_level(level, sorted(levels)) is None:
            raise InputError(
                f"{quoted(factor)} has no level {quoted(level)}. It has: {listing(sorted(levels))}."
                f"{suggestion(level, levels)} Correct [factors] or [contrasts]."
            )
