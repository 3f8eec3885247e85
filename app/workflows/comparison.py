"""A further comparison, asked of an analysis that is already done."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from matchlift.data.errors import InputError, listing
from matchlift.data.findings import Finding
from matchlift.data.results.estimates import EffectRow
from matchlift.data.results.manifest import TRIALS
from matchlift.data.study import Study
from matchlift.data.trials import Trials
from matchlift.sources.options import apply_options
from matchlift.sources.reading import read_trials
from matchlift.workflows.analysis import Analysis


def compare(analysis: Analysis, asked: Sequence[str]) -> tuple[pl.DataFrame, bool]:
    """The rows that `--compare` would have added to the effects, and whether their fit passed."""
    from matchlift.analysis.checks import review
    from matchlift.analysis.design import Design
    from matchlift.analysis.estimates.estimate import estimate

    study = analysis.results.study
    names = apply_options(study.model_copy(update={"compare": None}), {"compare": asked}).compare
    if not names:
        raise InputError('Name a comparison, as in compare("NAME: a=1,b=0 vs a=0,b=0").')
    added = study.model_copy(update={"compare": {**(study.compare or {}), **names}})
    design = Design(same_trials(analysis, added))
    # The stored findings know nothing of the new terms.
    findings = [*analysis.results.rows_of(Finding), *review(design).findings]
    estimates = estimate(design, findings=findings)
    effects = estimates.part.tables[EffectRow.TABLE].filter(pl.col("term").is_in(list(names)))
    if lacking := [name for name in names if name not in effects["term"]]:
        raise InputError(
            f"No target was urged in the cells of {listing(lacking)}, so there is nothing to "
            "follow. Compare a cell that has targets."
        )
    return effects, estimates.passed


def same_trials(analysis: Analysis, study: Study) -> Trials:
    """Results keep no item's values, so their trials are read again."""
    source = replace(analysis.source, study=study)
    if not isinstance(source.data, Path):
        return read_trials(source)[0]
    if TRIALS in analysis.attachments:
        return read_trials(replace(source, data=pl.read_parquet(analysis.attachments[TRIALS])))[0]
    if not source.data.exists():
        raise InputError(
            f"This needs the trials, which are not at {source.data}. Put them back, "
            "or analyse them where they are."
        )
    trials, rows = read_trials(source)
    now, then = (
        sorted(each["sha256"] for each in inputs if each.get("kind") != "trails")
        for inputs in (rows.inputs, analysis.results.manifest["inputs"])
    )
    if now != then:
        raise InputError(
            f"The trials at {source.data} have changed since these results were made. Analyse "
            "them again."
        )
    return trials
