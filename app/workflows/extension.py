"""What a program adds to a report: settings of `[report]`, the files that they name, and charts."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from matchlift.data.errors import InputError, quoted
from matchlift.data.study.file import build_study
from matchlift.reports import authored
from matchlift.workflows.analysis import Analysis

if TYPE_CHECKING:
    import altair as alt


def extended(
    analysis: Analysis, settings: Mapping[str, Any], charts: "Mapping[str, alt.TopLevelMixin]"
) -> tuple[Analysis, dict[str, bytes]]:
    """The analysis with these settings of `[report]`, and the caller's files by their paths."""
    study = analysis.results.study
    added = build_study({"report": _paths_as_text(settings)}, "report()").report
    update = {key: getattr(added, key) for key in added.model_fields_set}
    replaced = {section.title for section in added.sections}
    kept = [section for section in study.report.sections if section.title not in replaced]
    spec = study.report.model_copy(update=update | {"sections": (*kept, *added.sections)})

    files = authored.named_by_caller(added)
    shown = authored.pictures(spec, files.get)
    for name, chart in charts.items():
        if not hasattr(chart, "to_dict") or not re.fullmatch(r"[^.]+(\.json)?", name):
            raise InputError(
                f"`charts` takes Altair charts, under names with no full stop, and {quoted(name)} "
                f"is given a {type(chart).__name__}. Save any other picture as a file, and write "
                "![A caption](picture.png) in the text."
            )
        if authored.picture_path(name) not in shown:
            raise InputError(
                f"No section shows the chart {quoted(name)}. Write ![A caption]({name})"
                f"{{#fig-{name}}} in the text of one of `sections`."
            )
        files[authored.picture_path(name)] = _as_json(chart)
    results = replace(analysis.results, study=study.model_copy(update={"report": spec}))
    return replace(analysis, results=results), files


def _paths_as_text(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _paths_as_text(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_paths_as_text, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _as_json(chart: "alt.TopLevelMixin") -> bytes:
    """With its data inside, however many rows and wherever Altair was told to keep them."""
    import altair as alt

    with alt.data_transformers.enable("default", max_rows=None):
        return json.dumps(chart.to_dict()).encode()
