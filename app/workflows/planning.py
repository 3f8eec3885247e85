"""A study before any request: its design review, its cost and its precision."""

import json
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from matchlift.analysis.checks import review
from matchlift.analysis.design import Design
from matchlift.analysis.power.plan import Precision, Question, precision
from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.files import sha256, write_durably
from matchlift.data.findings import Finding
from matchlift.data.progress import Progress, silent
from matchlift.data.readers import read_table
from matchlift.data.results import Part
from matchlift.data.results.export import to_csv
from matchlift.data.results.planning import PowerRow
from matchlift.data.study import Study
from matchlift.data.study.collection import ModelSpec
from matchlift.data.study.resolve import with_graded
from matchlift.data.study.task import TURN
from matchlift.data.trials import Trials
from matchlift.data.trials.prepare import prepare, prepare_planned
from matchlift.sources import Source, collection, locate
from matchlift.sources.reading import read_trials
from matchlift.workflows.cost import EACH_MODEL, planned_cost

FORMAT = 1
INDEX = "plan.json"
# With more groups than this, precision is worked out for the one with the fewest items.
MOST_GROUPS = 3


@dataclass(frozen=True)
class Plan:
    """`part` has the review and, where it applies, the cost. `preview` shows a replay's edits."""

    trials: Trials
    part: Part
    precisions: list[Precision]
    preview: list[str]


def make_plan(
    source: Source,
    question: Question,
    pilot_path: Path | None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Plan:
    """Sends nothing, locks nothing and runs none of the study's code."""
    study, parts, preview = source.study, [], []
    pilot = _pilot(pilot_path, study) if pilot_path else None
    progress("Planning the trials", 0, 1)
    findings, n_models = [], 1
    if source.collected and isinstance(source.data, Path):
        if study.replay:
            from matchlift.harness.tasks.replay.preview import preview as preview_edits

            edits = preview_edits(study, source.data)
            preview, findings = edits.lines, list(edits.part.findings)
            parts.append(edits.part)
        frame = collection.planned(source.data, study)
        models = collection.planned_models(source.data, study)
        if pilot and not models:
            # The models of a pilot that named them on the command line.
            models = dict.fromkeys(pilot.frame["model"].unique().sort(), ModelSpec())
        n_models = max(len(models), 1)
        seen = pilot.table[pilot.frame["row"]].with_columns(pilot.frame["model"]) if pilot else None
        parts.append(Part(rows=planned_cost(frame, study, models, seen)))
        frame = frame.with_columns(pl.lit(EACH_MODEL).alias(study.columns.model))
    else:
        rows = read_table(source.data, study)
        frame, study = rows.frame, _with_kinds(rows.frame, rows.study)
    trials = prepare_planned(*_as_analysed(frame, study))
    design = Design(trials)
    checked = review(design, progress)
    findings += [*trials.findings, *checked.findings]
    part = replace(Part.join([*parts, checked]), findings=tuple(findings))

    groups = design.groups
    if len(groups) > MOST_GROUPS and not (study.task and study.task.kind):
        groups = (min(groups, key=lambda one: one.trials.frame["item"].n_unique()),)
    precisions = []
    for group in groups:
        seen_group = _same_group(pilot, group.group)
        if found := precision(group, question, seen_group, executor, progress, n_models):
            precisions.append(found)
    return Plan(trials, part, precisions, preview)


def _as_analysed(frame: pl.DataFrame, study: Study) -> tuple[pl.DataFrame, Study]:
    """A conversation as one trial, and the outcomes that are declared to be yes or no as binary."""
    study = with_graded(study, [name for name, one in study.graders.items() if not one.tag])
    binary = [name for name, one in study.graders.items() if one.is_binary]
    if task := study.task:
        binary += [name for name, kind in task.outputs.items() if kind == "binary"]
        if task.follow_ups and not study.by_turn and TURN in frame.columns:
            frame = frame.filter(pl.col(TURN) == task.turns)
    outcomes = {
        name: spec.model_copy(update={"kind": "binary"})
        if name in binary and not spec.kind
        else spec
        for name, spec in study.outcomes.items()
    }
    return frame, study.model_copy(update={"outcomes": outcomes})


def _with_kinds(frame: pl.DataFrame, study: Study) -> Study:
    """A table that already has outcomes shows which of them are binary."""
    try:
        outcomes = prepare(frame, study).study.outcomes
    except InputError:
        return study
    return study.model_copy(update={"outcomes": outcomes})


def _pilot(path: Path, study: Study) -> Trials:
    source = locate(path)
    if source.study_file is None:
        # A bare table is read as the study will read its own trials.
        columns = set(read_table(source.data).frame.columns) if study.graders else set()
        study = with_graded(study, [name for name in study.graders if name in columns])
        harness: dict[str, object] = {
            "games": None,
            "task": None,
            "replay": None,
            "trails": None,
            "graders": {},
        }
        outcomes = {name: spec for name, spec in study.outcomes.items() if name not in study.tags}
        source = replace(source, study=study.model_copy(update=harness | {"outcomes": outcomes}))
    elif source.study.factors.keys() == study.factors.keys():
        # The pilot may be older than the question.
        asked = {"contrasts": study.contrasts, "compare": study.compare, "trend": study.trend}
        with suppress(InputError):
            return read_trials(replace(source, study=source.study.model_copy(update=asked)))[0]
    return read_trials(source)[0]


def _same_group(pilot: Trials | None, group: str) -> Design | None:
    if pilot is None:
        return None
    groups = {one.group: one for one in Design(pilot).groups}
    if group not in groups and len(groups) > 1:
        raise InputError(
            f"The pilot is split by {pilot.study.columns.by_name} ({listing(groups)}), and has no "
            f"group {quoted(group)}. Give a pilot that is split as the study is, or not at all."
        )
    return groups.get(group) or next(iter(groups.values()))


def check_out(out: Path, source: Source) -> set[str]:
    """The files of an earlier plan in `out`. Anything else there is refused."""
    if (
        not source.collected
        and isinstance(source.data, Path)
        and out.resolve().is_relative_to(source.data.resolve())
    ):
        raise InputError(f"{out} is among the study's own tables. Give an --out elsewhere.")
    if not out.exists():
        return set()
    try:
        index = json.loads((out / INDEX).read_bytes())
        newer, known = index["format"] > FORMAT, dict(index["files"])
    except (OSError, ValueError, TypeError, KeyError):
        newer, known = False, None
    if newer:
        raise InputError(
            f"{out / INDEX} is from a newer matchlift. Upgrade, or give another --out."
        )
    present = [path for path in out.iterdir() if not path.name.startswith(".")]
    foreign = sorted(
        path.name
        for path in present
        if path.is_symlink()
        or not path.is_file()
        or known is None
        or (path.name != INDEX and known.get(path.name) != sha256(path.read_bytes()))
    )
    if foreign:
        raise InputError(
            f"{out} holds files that `matchlift plan` did not write, or that have changed since "
            f"({listing(foreign, 4)}). Move them, or give another --out."
        )
    return {path.name for path in present}


def write_plan(plan: Plan, out: Path, source: Source) -> list[Path]:
    """The tables as CSV, and the chart in three formats."""
    tables = {**plan.part.tables, Finding.TABLE: Finding.to_frame(plan.part.findings)}
    files = {f"{name}.csv": to_csv(frame) for name, frame in tables.items()}
    if plan.precisions:
        from matchlift.reports.charts.drawing import PIXELS_PER_INCH, draw
        from matchlift.reports.charts.power import power_chart
        from matchlift.reports.charts.theme import specification

        files["power.csv"] = to_csv(
            PowerRow.to_frame(row for one in plan.precisions for row in (*one.rows, *one.labelled))
        )
        width = round(plan.trials.study.report.figure_width * PIXELS_PER_INCH)
        chart = power_chart([(one.rows, one.is_share) for one in plan.precisions], width)
        drawn = draw(specification(chart), width)
        files |= {f"power.{extension}": content for extension, content in drawn.items()}
    index = {"format": FORMAT, "files": {name: sha256(content) for name, content in files.items()}}
    for name in check_out(out, source) - {INDEX}:
        (out / name).unlink()
    out.mkdir(parents=True, exist_ok=True)
    # The index goes first, so that a run which is cut short leaves only files that it lists.
    for name, content in {INDEX: json.dumps(index, indent=2).encode(), **files}.items():
        write_durably(out / name, content)
    return [out / name for name in files]
