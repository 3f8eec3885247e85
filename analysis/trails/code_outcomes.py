"""Codes as outcomes of the trials whose trails the coders read."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from matchlift.analysis.trails.codes import voted_codes
from matchlift.data.errors import InputError, quoted
from matchlift.data.study import Outcome, Study
from matchlift.data.trials import Trials, invalid_column
from matchlift.data.trials.columns import match_column
from matchlift.data.trials.prepare import prepare


def prepare_with_codes(table: pl.DataFrame, study: Study, base: Path) -> Trials:
    """As `prepare`, with the codebook's `outcomes` once it has been applied.

    The sample is random within each model and cell, so a trial outside it is not invalid.
    """
    if study.trails is None or study.trails.codebook is None or not study.codes:
        return prepare(table, study)
    for code in study.codes:
        if match_column(table.columns, code):
            raise InputError(f"The trials already have a column {quoted(code)}. Rename the code.")
    # A trail is known by its trial's model and item, so the trials are needed first.
    others = {name: spec for name, spec in study.outcomes.items() if name not in study.codes}
    plain = prepare(table, study.model_copy(update={"outcomes": others}))
    voted = voted_codes(plain, study.trails.codebook, base / study.trails.folder)
    if voted is None:
        return plain
    empty = pl.Series(dtype=pl.Float64).clear(table.height)
    table = table.with_columns(
        empty.clone().scatter(voted["row"], voted[f"code:{code}"]).alias(code)
        for code in study.codes
    )
    outcomes = study.outcomes | {code: study.outcomes.get(code, Outcome()) for code in study.codes}
    if scored := [code for code in study.codes if outcomes[code].invalid is not None]:
        raise InputError(
            f"{quoted(scored[0])} is a code, which is unobserved outside the coded sample and "
            "cannot be given a score there. Remove the invalid rule for it."
        )
    trials = prepare(table, study.model_copy(update={"outcomes": outcomes}))
    unread = {invalid_column(code): pl.lit(False) for code in study.codes}
    return replace(trials, frame=trials.frame.with_columns(**unread))
