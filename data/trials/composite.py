"""The outcomes and tasks that a composite weighs, checked against the trials."""

import polars as pl

from matchlift.data.errors import InputError, listing, quoted, suggestion
from matchlift.data.study import COMPOSITE, Composite, Study
from matchlift.data.trials.columns import Rows
from matchlift.data.values import match_level, natural_key


def resolve_composite(rows: Rows, study: Study) -> tuple[Composite | None, pl.Series | None]:
    """The composite with its names spelled as the trials spell them, and each trial's task."""
    composite = study.composite
    if composite is None:
        return None, None
    if COMPOSITE in study.outcomes:
        raise InputError(f'an outcome is called "{COMPOSITE}", as the composite is. Rename it.')
    for name in composite.outcomes:
        if name not in study.outcomes:
            raise InputError(
                f"the composite weighs {quoted(name)}, which is not an outcome. The outcomes are: "
                f"{listing(study.outcomes)}.{suggestion(name, study.outcomes)}"
            )
    if not any(composite.outcomes.values()):
        raise InputError("every weight of the composite is 0. Give an outcome some weight.")
    if composite.task is None:
        if composite.tasks:
            raise InputError('the composite weighs tasks but names no column. Add task = "…".')
        return composite, None
    task = rows.key(composite.task, "the composite's task")
    known = sorted(task.unique(), key=natural_key)
    weights = {}
    for wanted, weight in composite.tasks.items():
        found = match_level(wanted, known)
        if found is None:
            raise InputError(
                f"the composite weighs the task {quoted(wanted)}, which is not in column "
                f"{quoted(composite.task)}. It has: {listing(known)}.{suggestion(wanted, known)}"
            )
        weights[found] = weight
    if weights and (left := [name for name in known if name not in weights]):
        raise InputError(
            f"the composite gives no weight to these tasks: {listing(left)}. Weigh every task, "
            "or none for equal weights, or leave these out with --where."
        )
    return composite.model_copy(update={"tasks": weights}), task
