"""The parts of a study that the lock holds, and how a study differs from them.

A key at its default is no part of either, so a key that a later release adds changes no lock.
"""

import copy
from collections.abc import Callable
from typing import Any

from matchlift.data.errors import InputError
from matchlift.data.runs.lock import differences
from matchlift.data.study import Outcome, Study
from matchlift.data.study.collection import RunSpec
from matchlift.data.study.file import build_study
from matchlift.data.study.resolve import all_outcomes, with_graded
from matchlift.harness.core.interface import Json

TASKS = {"games", "task", "replay"}
# The settings that go into a request.
SENT = ("max_tokens", "temperature", "top_p", "parameters", "response_format")

# Every other key decides the results, and so is part of the analysis plan.
_NOT_ANALYSIS: dict[str, Any] = {
    **dict.fromkeys(("format", "seed", "sampler", "report", "run", "models", *TASKS), True),
    # It only adds to the planned analysis.
    "robust": True,
    "data": {"path", "simulated", "pattern", "sheet", "encoding", "decimal", "distinct_labels"}
    | {"label_sheet"},
    "trails": {"folder": True, "quotes": True, "codebook": {"coders", "run"}},
    "graders": {"__all__": {"model", "run", "folder"}},
}

_PRIMARY = {"primary_outcome", "primary_contrast"}


def locked_settings(settings: RunSpec) -> dict[str, Any]:
    """The settings that shape a reply or its score. Pace and spending are free to change."""
    return settings.model_dump(mode="json", include={*SENT, "allow_think"})


def design(study: Study) -> dict[str, Any]:
    """The declaration behind the task."""
    return study.model_dump(mode="json", include={"seed", *TASKS}, exclude_none=True)


def design_changes(locked: Json, now: Json) -> list[str]:
    return differences(_read_again(locked, design), now)


def analysis_plan(study: Study) -> dict[str, Any]:
    """What decides the results: not the sampler's length, who grades or the report's words."""
    study = with_graded(study, [name for name, one in study.graders.items() if not one.tag])
    study = study.model_copy(
        update={"outcomes": dict.fromkeys(study.codes, Outcome()) | all_outcomes(study)}
    )
    plan = study.model_dump(mode="json", exclude=_NOT_ANALYSIS, exclude_defaults=True)
    plan["report"] = study.report.model_dump(include=_PRIMARY, exclude_none=True)
    plan.setdefault("columns", {}).setdefault("status", "status")
    return {name: part for name, part in plan.items() if part != {}}


def departures(locked: Json, plan: Json) -> list[str]:
    """How an analysis plan differs from the locked one."""
    return differences(*comparable_plans(locked, plan))


def comparable_plans(locked: Json, plan: Json) -> tuple[Json, Json]:
    """The locked analysis plan and another, without what is no departure.

    Some keys count only where they are locked. An analysis fills in the coding and the kinds of
    outcome. Labels are made after the replies, and are reported beside the uncorrected result.
    """
    locked, now = _read_again(locked, analysis_plan), copy.deepcopy(dict(plan))
    coding = now.pop("coding", {})
    if "coding" in locked:
        now["coding"] = {role: coding.get(role) for role in locked["coding"]}
    for name, outcome in now.get("outcomes", {}).items():
        for key in {"kind", "label"} - locked.get("outcomes", {}).get(name, {}).keys():
            outcome.pop(key, None)
    if "report" not in locked:
        now.pop("report", None)
    planned = locked.get("outcomes", {})
    # An outcome that is left out is one change, however many settings it had.
    kept: Json = {
        name: planned[name] if name in now.get("outcomes", {}) else {} for name in planned
    }
    return {**locked, "outcomes": kept} if kept else locked, now


def _read_again(locked: Json, part: Callable[[Study], Json]) -> Json:
    """A locked part as this release would write it, with the defaults of any newer keys."""
    try:
        return part(build_study(locked)) if locked else locked
    except InputError:
        return locked
