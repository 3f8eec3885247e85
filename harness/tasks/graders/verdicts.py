"""A grader on a table: the texts that it reads, asking it, and its verdicts as a column."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.files import json_sha256
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.results import Part
from matchlift.data.results.protocol import GraderRow
from matchlift.data.runs.lock import differences, read_lock
from matchlift.data.runs.log import LOG, LogReader, trials_frame
from matchlift.data.study import Study
from matchlift.data.study.collection import ModelSpec
from matchlift.data.study.graders import Grader
from matchlift.data.trials import NOT_COLLECTED, OK
from matchlift.data.trials.columns import find_column, match_column
from matchlift.data.values import as_text
from matchlift.harness.client.roster import known_models, with_flags
from matchlift.harness.locking.disclosure import altered_log
from matchlift.harness.tasks.graders.task import VerdictTask

UNGRADED = FindingKind(
    "grader",
    "qualify",
    "{n} of the {texts:#text} {n:has/have} not been graded for {outcome}.",
    "Their trials count as invalid.",
    remedy="Run `matchlift grade`.",
)
NO_VERDICT = FindingKind(
    "grader",
    "qualify",
    "The grader gave no usable verdict on {n} of the {texts:#text} for {outcome}.",
    "Their trials count as invalid.",
    remedy="Its log holds its replies.",
)
SCRIPTED = FindingKind(
    "grader",
    "qualify",
    "{outcome} was graded by the scripted grader {grader}, and by no model.",
    severity="note",
)
AMENDED = FindingKind(
    "amended",
    "qualify",
    "The grading of {outcome} was amended after verdicts had been seen.",
    "The change may have been shaped by them. The reason given: {why:verbatim}",
    severity="note",
)


@dataclass(frozen=True)
class Texts:
    """What a grader reads. `ids` has one for each row, or null; equal texts are graded once."""

    ids: pl.Series
    values: Mapping[str, Mapping[str, str]]


def texts_of(table: pl.DataFrame, wanted: pl.Series, name: str, study: Study) -> Texts:
    """The texts of the `wanted` rows. A row with an empty cell among those shown has none."""
    grader = study.graders[name]
    columns = [as_text(table[column]) for column in shown_columns(table.columns, name, study)]
    ids: list[str | None] = []
    values = {}
    for want, *cells in zip(wanted, *columns, strict=True):
        shown = [(cell or "").replace("\r\n", "\n").strip() for cell in cells] if want else [""]
        ids.append(key := json_sha256(shown)[:20] if all(shown) else None)
        if key:
            values[key] = dict(zip(grader.shown, shown, strict=True))
    return Texts(pl.Series(ids, dtype=pl.String), dict(sorted(values.items())))


def shown_columns(columns: list[str], name: str, study: Study) -> list[str]:
    """The table's names for what the grader's prompt shows, unless one would unblind it."""
    roles, grader = study.columns, study.graders[name]
    telling = [roles.model, *study.factors, *(study.task.levels if study.task else ()), "trial"]
    for shown in grader.shown:
        if match_column(telling, shown):
            raise InputError(
                f"[graders.{name}] shows {{{shown}}}, and a grader must not know the model or the "
                "condition. Take it out of the prompt."
            )
    if not grader.tag and match_column(columns, name):
        raise InputError(f"The trials already have a column {quoted(name)}. Rename the grader.")
    remedy = "A column of the items must be listed in `keep` under [task]." if study.task else ""
    try:
        purpose = f"in the prompt of [graders.{name}]"
        return [find_column(columns, shown, purpose, remedy) for shown in grader.shown]
    except InputError as error:
        raise InputError(f"In the trials, {error}") from None


def grader_model(
    name: str, grader: Grader, log: Path, flags: Mapping[str, Any], scripted: str | None = None
) -> ModelSpec:
    """Who grades: as the study says, as its lock remembers, and as the command line overrides."""
    if scripted:
        return ModelSpec(scripted=scripted)
    spec = known_models(log, Study(models={name: grader.model}))[name]
    if "base_url" in flags:
        spec = spec.model_copy(update={"function": None, "scripted": None})
    spec = with_flags(name, spec, flags, grader.model)
    if spec.base_url and not spec.id:
        raise InputError(
            f"The grader {quoted(name)} has a URL and no model. Give --model NAME, or id under "
            f"[graders.{name}.model]."
        )
    return spec


def read_verdicts(name: str, grader: Grader, texts: Texts, log: Path) -> tuple[pl.Series, Part]:
    """Each row's score, and what a report says of the grading. Nothing is asked."""
    if not (entries := read_lock(log)):
        raise InputError(f"{log} has a {LOG} but no lock. Restore it from a copy.")
    contents = entries[-1].contents
    if changes := differences(contents.scoring, VerdictTask(grader, {}).scoring()):
        raise InputError(
            f"[graders.{name}] has changed since its verdicts were given ({listing(changes, 2)}). "
            'Undo the change, or grade again with: matchlift grade --amend "the reason"'
        )
    reader = LogReader(log, contents)
    logged = trials_frame(reader).filter(pl.col("status") != NOT_COLLECTED)
    logged = logged.filter(pl.col("trial").is_in(list(texts.values)))
    valid = logged.filter(status=OK)
    scores = {key: grader.verdicts[word] for key, word in valid["trial", "verdict"].iter_rows()}
    spec = next(iter(contents.models.values())).spec
    row = GraderRow(
        outcome=name,
        grader=spec.scripted or spec.function or spec.id or "",
        scripted=spec.scripted is not None,
        prompt=grader.prompt,
        lock=entries[-1].sha256,
        n_texts=len(texts.values),
        n_valid=valid.height,
        n_unasked=len(texts.values) - logged.height,
        cost=round(reader.cost, 9) if logged["cost"].count() else None,
    )
    reasons = [one.reason for one in entries if one.kind == "amendment" and one.replies]
    findings = (*altered_log(reader, f"the grader's {LOG}", name), *_findings(row, reasons))
    column = texts.ids.replace_strict(scores, default=None, return_dtype=pl.Float64)
    return column.alias(name), Part(rows=[row], findings=findings)


def _findings(row: GraderRow, amendments: list[str]) -> Iterator[Finding]:
    name, texts = row.outcome, row.n_texts
    if row.n_unasked:
        yield UNGRADED(outcome=name, n=row.n_unasked, texts=texts)
    if unread := texts - row.n_unasked - row.n_valid:
        yield NO_VERDICT(outcome=name, matters=unread > 0.1 * texts, n=unread, texts=texts)
    if row.scripted:
        yield SCRIPTED(outcome=name, grader=row.grader)
    for reason in amendments:
        yield AMENDED(outcome=name, why=reason)
