"""Everything that the study asks of its trails."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from matchlift.analysis.trails import cautions
from matchlift.analysis.trails.attributes import attribute_levels, by_attribute
from matchlift.analysis.trails.codes import coded
from matchlift.analysis.trails.failures import failure_map, question
from matchlift.analysis.trails.labels import sheets
from matchlift.analysis.trails.pairs import Layout
from matchlift.analysis.trails.quotes import quotes
from matchlift.analysis.trails.shrinkage import shrinkage
from matchlift.analysis.trails.validation import validate
from matchlift.data.progress import Progress, silent
from matchlift.data.results import Part
from matchlift.data.results.trail_tables import TAGS
from matchlift.data.runs.codes import CODES
from matchlift.data.study import Study
from matchlift.data.study.trails import TrailsSpec
from matchlift.data.trials import Trials, outcome_column

if TYPE_CHECKING:
    from matchlift.analysis.estimates.estimate import Estimates


def stored_files(study: Study, base: Path) -> list[Path]:
    """The labels and codes that `explain` reads. `base` is the study file's folder."""
    if study.trails is None:
        return []
    folder = base / study.trails.folder
    codes = [folder / CODES] if study.trails.codebook and (folder / CODES).is_file() else []
    return [path for tag in study.trails.tags for path in sheets(folder, tag)] + codes


def explain(
    trials: Trials, estimates: "Estimates", base: Path, progress: Progress = silent
) -> Part:
    """The tables and findings of `[trails]`. `base` is the study file's folder.

    Labels and codes are only read: nothing here sends a request or runs a study's code.
    """
    spec = trials.study.trails
    if spec is None:
        return Part()
    progress("Reading the reasoning trails", 0, 1)
    folder = base / spec.folder
    parts = [Part(findings=tuple(cautions.echoes(trials))), validate(trials, folder)]
    parts += _by_group(trials, spec, estimates)
    parts += [coded(trials, spec.codebook, folder)] if spec.codebook else []
    tables: dict[str, list[pl.DataFrame]] = {}
    for part in parts:
        for name, frame in part.tables.items():
            tables.setdefault(name, []).append(frame)
    joined = {name: pl.concat(frames) for name, frames in tables.items()}
    return Part(
        {name: frame for name, frame in joined.items() if len(frame)},
        tuple(finding for part in parts for finding in part.findings),
    )


def _by_group(trials: Trials, spec: TrailsSpec, estimates: "Estimates") -> Iterator[Part]:
    asked = question(trials, spec.failure) if spec.failure else None
    levels = {name: attribute_levels(trials, name, rule) for name, rule in spec.attributes.items()}
    for group, own in trials.groups():
        layout = Layout(own)
        if spec.tags or spec.codebook:
            yield Part(findings=tuple(cautions.missing_reasoning(own, group)))
        if spec.tags:
            yield Part({"tags": _counts(own, spec), "quotes": quotes(own, group)})
            yield Part({"shrinkage": shrinkage(layout, group, list(spec.tags))})
        if asked:
            yield failure_map(layout, group, asked, estimates.draws)
        yield by_attribute(layout, group, levels)


def _counts(trials: Trials, spec: TrailsSpec) -> pl.DataFrame:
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
    return pl.concat(counts).select(list(TAGS)).cast(pl.Schema(TAGS))
