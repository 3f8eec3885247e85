"""From a table and a study to checked trials."""

import polars as pl

from matchlift.data import limits
from matchlift.data.errors import InputError, listing
from matchlift.data.scale import Scale
from matchlift.data.study import Coding, Outcome, Study
from matchlift.data.study.resolve import resolve, with_definitions
from matchlift.data.trials import (
    NOT_COLLECTED,
    OK,
    Doubt,
    Trials,
    outcome_column,
    ungraded_column,
    value_column,
)
from matchlift.data.trials.applicable import check_applicable
from matchlift.data.trials.battles import read_battles, with_battle_roles
from matchlift.data.trials.choices import read_choices
from matchlift.data.trials.columns import Rows, match_column, named_columns
from matchlift.data.trials.composite import resolve_composite
from matchlift.data.trials.controls import share_control
from matchlift.data.trials.design import read_design, resolve_contrasts, with_cluster
from matchlift.data.trials.failures import recorded_failures
from matchlift.data.trials.kinds import where_it_applies
from matchlift.data.trials.labels import read_labels
from matchlift.data.trials.outcomes import (
    outcome_columns,
    read_outcome,
)
from matchlift.data.trials.questions import (
    check_comparisons,
    check_percentages,
    check_trends,
    with_trend_factors,
)
from matchlift.data.trials.retries import carry_forward
from matchlift.data.trials.status import read_status
from matchlift.data.trials.unscored import unscored
from matchlift.data.trials.variables import (
    check_formula_outcome,
    read_variables,
    with_formula_roles,
)
from matchlift.data.trials.where import kept_rows


def prepare(frame: pl.DataFrame, study: Study) -> Trials:
    """Check a table, typed or all text, against a study and resolve what the study left open.

    The resolved study gives the same trials again.
    """
    return _named(frame, study, planned=False)


def prepare_planned(frame: pl.DataFrame, study: Study) -> Trials:
    """As `prepare`, for trials that have no status, choice or outcome yet.

    Those columns are null and no trial is collected. An outcome of no stated kind is numeric.
    """
    return _named(frame, study, planned=True)


def _named(frame: pl.DataFrame, study: Study, planned: bool) -> Trials:
    try:
        return _prepare(frame, resolve(with_definitions(study, frame.columns)), planned)
    except InputError as error:
        message = str(error)
        path = study.data.path
        raise InputError(
            f"{path}: {message}" if path else message[0].upper() + message[1:]
        ) from None


def _prepare(table: pl.DataFrame, study: Study, planned: bool) -> Trials:
    if table.is_empty():
        raise InputError("the table is empty. It needs a header and one row for each trial.")
    if table.height > limits.ROWS:
        raise InputError(
            f"the table has {table.height:,} rows, and the limit is {limits.ROWS:,}. Split it."
        )
    rows = kept_rows(table, study)
    for with_roles in (with_trend_factors, with_cluster, with_formula_roles, with_battle_roles):
        rows.study = with_roles(rows)
    table, study, outcomes = rows.table, rows.study, study.outcomes
    if study.needs_outcome and not outcomes and not planned:
        raise InputError(
            "no outcome is named. Give --outcome, or --choice with --target. "
            f"The columns are: {listing(table.columns, 30)}."
        )
    frame, levels = read_design(rows)
    if planned:
        frame, coding = _with_choices(rows, frame, rows.constant(NOT_COLLECTED), planned)
        frame, outcomes = _without_outcomes(frame, study, outcomes)
    else:
        frame, coding, outcomes = _with_results(rows, frame)
    resolved = study.model_copy(
        update={
            "coding": coding,
            "factors": {factor: names[0] for factor, names in levels.items()},
            "outcomes": outcomes,
            "contrasts": resolve_contrasts(study, levels),
        }
    )
    check_comparisons(resolved, levels, set(frame["cell"].unique()))
    check_percentages(resolved, frame)
    check_trends(resolved, levels, frame)
    composite, task = resolve_composite(rows, resolved)
    if task is not None:
        frame = frame.with_columns(task=task)
    resolved = resolved.model_copy(update={"composite": composite})
    table = _as_named(table, resolved)
    scales = {name: Scale.of(spec, _graded(frame, name)) for name, spec in outcomes.items()}
    for name, spec in () if planned else outcomes.items():
        check_applicable(rows, frame, name, spec, scales[name])
    frame = share_control(rows, frame)
    doubts: list[Doubt] = []
    if study.carries and not planned:
        frame, doubts = carry_forward(rows, frame, levels)
    findings = tuple(rows.findings)
    return Trials(
        frame, table, resolved, levels, table.height, findings, scales, doubts=tuple(doubts)
    )


def _graded(frame: pl.DataFrame, name: str) -> pl.Series:
    values = frame[value_column(name)]
    return (
        values.filter(~frame[ungraded_column(name)]) if ungraded_column(name) in frame else values
    )


def _with_results(
    rows: Rows, design: pl.DataFrame
) -> tuple[pl.DataFrame, Coding, dict[str, Outcome]]:
    """Status, choices, outcomes and labels. Only the scores can show that some are placeholders,
    so they are first read without their limits, which a placeholder may break, and then again."""
    stated, declared = read_status(rows), rows.study.outcomes
    check_formula_outcome(rows, stated == OK)
    noticed = len(rows.findings)
    unlimited = {
        name: spec.model_copy(update={"bounds": None, "kind": None})
        for name, spec in declared.items()
        if spec.kind != "matched"
    }
    frame, coding = _with_choices(rows, design, stated)
    frame, outcomes = _with_outcomes(rows, frame, stated == OK, declared | unlimited)
    failures, read = recorded_failures(rows, frame), len(rows.findings)
    frame = frame.with_columns(failures)
    status, stale = unscored(rows, frame, stated)
    is_repaired = not status.equals(stated)
    if is_repaired:
        del rows.findings[noticed:read]
        rows.index, status = rows.index.filter(~stale), status.filter(~stale)
        frame, coding = _with_choices(rows, design.with_columns(failures).filter(~stale), status)
        frame = frame.with_columns(status=status)
    if is_repaired or any(declared[name].bounds or declared[name].kind for name in unlimited):
        frame, outcomes = _with_outcomes(rows, frame, status == OK, declared)
    for name, spec in outcomes.items():
        if spec.label:
            frame = frame.with_columns(read_labels(rows, frame, name, spec))
    further = [*read_variables(rows, status == OK), *read_battles(rows, status == OK)]
    return frame.with_columns(further), coding, outcomes


def _with_choices(
    rows: Rows, frame: pl.DataFrame, status: pl.Series, planned: bool = False
) -> tuple[pl.DataFrame, Coding]:
    frame = frame.with_columns(collected=status != NOT_COLLECTED)
    if rows.study.columns.status:
        frame = frame.with_columns(status=status)
    choices, coding = read_choices(rows, status == OK, planned)
    return frame.with_columns(choices.get_columns()), coding


def _with_outcomes(
    rows: Rows, frame: pl.DataFrame, valid: pl.Series, outcomes: dict[str, Outcome]
) -> tuple[pl.DataFrame, dict[str, Outcome]]:
    roles = rows.study.columns
    if roles.choice:
        chose = frame["choice"].is_not_null()
        if roles.options or roles.n_options:
            # A table may mix in tasks that offer nothing to choose from.
            chose |= frame["n_options"].is_null() & frame["n_options"].is_not_null().any()
        valid &= chose
    resolved = {}
    for name, spec in outcomes.items():
        columns, resolved[name] = read_outcome(rows, frame, valid, name, spec)
        frame = where_it_applies(rows, frame.with_columns(columns), name, spec)
    empty = all(frame[outcome_column(name)].is_null().all() for name in outcomes)
    if outcomes and empty and not roles.status:
        raise InputError(
            f"no trial has a value for {listing(outcomes)}. Check the columns that are named as "
            "outcome, baseline, choice and target."
        )
    return frame, resolved


def _without_outcomes(
    frame: pl.DataFrame, study: Study, outcomes: dict[str, Outcome]
) -> tuple[pl.DataFrame, dict[str, Outcome]]:
    if study.columns.choice:
        frame = frame.with_columns(choice=pl.lit(None, pl.String), position=pl.lit(None, pl.Int64))
    resolved = {}
    for name, spec in outcomes.items():
        nothing = pl.lit(None, pl.Float64)
        frame = frame.with_columns(outcome_columns(name, nothing, pl.lit(False), nothing))
        kind = "numeric" if spec.baseline else spec.kind or "numeric"
        resolved[name] = spec.model_copy(update={"kind": kind})
    return frame, resolved


def _as_named(table: pl.DataFrame, study: Study) -> pl.DataFrame:
    """The table with the study's spelling of each header that the study names."""
    names = named_columns(study)
    for name in names:
        found = match_column(table.columns, name)
        if found is not None and found != name:
            table = table.with_columns(table[found].alias(name)).drop({found} - set(names))
    return table
