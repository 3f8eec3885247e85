"""What the reasoning says about an effect: tags, their validation, codes and ways to fail."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.estimates.path import answer
from matchlift.analysis.trails import cautions
from matchlift.analysis.trails.code_outcomes import prepare_with_codes
from matchlift.analysis.trails.codes import coded
from matchlift.analysis.trails.failures import failure_map, question
from matchlift.analysis.trails.labels import sheets
from matchlift.analysis.trails.quotes import quotes
from matchlift.analysis.trails.shrinkage import shrinkage
from matchlift.analysis.trails.tags import add_tags
from matchlift.analysis.trails.validation import validate
from matchlift.data.findings import Finding
from matchlift.data.progress import Progress, silent
from matchlift.data.results import Part
from matchlift.data.results.trails import TagRow
from matchlift.data.runs.codes import CODES
from matchlift.data.study import Study
from matchlift.data.study.trails import TrailsSpec
from matchlift.data.trials import Trials, outcome_column

if TYPE_CHECKING:
    from matchlift.analysis.estimates.estimate import Estimates

__all__ = ["add_tags", "explain", "prepare_with_codes", "stored_files"]


def stored_files(study: Study, base: Path) -> list[Path]:
    """The labels and codes that `explain` reads. `base` is the study file's folder."""
    if study.trails is None:
        return []
    folder = base / study.trails.folder
    codes = [folder / CODES] if study.trails.codebook and (folder / CODES).is_file() else []
    return [path for tag in study.trails.tags for path in sheets(folder, tag)] + codes


def explain(
    design: Design,
    estimates: "Estimates",
    base: Path,
    progress: Progress = silent,
    *,
    findings: Collection[Finding] = (),
) -> Part:
    """The tables and findings of `[trails]`. `base` is the study file's folder.

    Labels and codes are only read: nothing here sends a request or runs a study's code.
    """
    trials = design.trials
    spec = trials.study.trails
    if spec is None:
        return Part()
    progress("Reading the reasoning trails", 0, 1)
    folder = base / spec.folder
    parts = [Part(findings=tuple(cautions.echoes(trials))), validate(trials, folder)]
    parts += _by_group(design, spec, estimates)
    if spec.tags:
        parts.append(answer((m for one in design.groups for m in shrinkage(one)), design, findings))
    if spec.codebook:
        parts.append(coded(trials, spec.codebook, folder, findings))
    return Part.join(parts)


def _by_group(design: Design, spec: TrailsSpec, estimates: "Estimates") -> Iterator[Part]:
    asked = question(design, spec.failure) if spec.failure else None
    for one in design.groups:
        own, group = one.trials, one.group
        if spec.tags or spec.codebook:
            yield Part(findings=tuple(cautions.missing_reasoning(own, group)))
        if spec.tags:
            yield Part(rows=[*_counts(own, spec), *quotes(own, group)])
        if asked:
            yield failure_map(one, asked, estimates.draws)


def _counts(trials: Trials, spec: TrailsSpec) -> list[TagRow]:
    cells = trials.frame.group_by("group", "model", "cell")
    counts = (
        cells.agg(
            tag=pl.lit(tag),
            n_trials=pl.col("collected").sum(),
            n_trails=pl.col(outcome_column(tag)).count(),
            n_tagged=pl.col(outcome_column(tag)).sum(),
        ).sort("model", "cell")
        for tag in spec.tags
    )
    return TagRow.from_frame(pl.concat(counts).cast({"n_tagged": pl.Int64}))
