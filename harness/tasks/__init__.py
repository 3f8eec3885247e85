"""From a study to its task, and to the parts of it that the lock holds."""

import copy
from pathlib import Path
from typing import Any

from matchlift.data.errors import InputError
from matchlift.data.runs.lock import differences
from matchlift.data.study import FOLLOWED, Study
from matchlift.harness.task import Json, Task

_TASKS = {"games", "task", "replay"}


def load_task(study: Study, folder: Path) -> Task:
    """The study's task. None of the study's own code is run until a reply is scored."""
    declared = [f"[{name}]" for name in sorted(_TASKS) if getattr(study, name) is not None]
    if len(declared) > 1:
        raise InputError(f"The study has {' and '.join(declared)}. Keep one of them.")
    if study.games is not None:
        from matchlift.harness.tasks.games.advice import AdviceTask
        from matchlift.harness.tasks.games.rounds import RoundsTask

        rounds = study.games.rounds
        return RoundsTask(rounds, study.seed) if rounds else AdviceTask(study.games, study.seed)
    if study.task is not None:
        from matchlift.harness.tasks.custom import CustomTask

        return CustomTask(study.task, folder, study.seed)
    if study.replay is not None:
        from matchlift.harness.tasks.replay import task as replay

        return replay.load_task(study, folder)
    raise InputError(
        f"The study in {folder} has no [games], [task] or [replay], so there is nothing to "
        "collect. Start one with: matchlift init games DIR"
    )


def design(study: Study) -> dict[str, Any]:
    """The declaration behind the task."""
    return study.model_dump(mode="json", include={"seed", *_TASKS}, exclude_none=True)


def analysis_plan(study: Study) -> dict[str, Any]:
    """What decides the results: not the sampler's length, the coders or the report's words."""
    plan = study.model_dump(
        mode="json",
        include={
            **dict.fromkeys(("columns", "coding", "factors", "outcomes", "contrasts"), True),
            **dict.fromkeys(("composite", "priors", "trails"), True),
            "data": {"where", "constants", "map", "ok", "merge_labels"},
        },
        exclude={
            "trails": {"folder": True, "quotes": True, "codebook": {"coders", "run"}},
        },
        exclude_defaults=True,
    )
    plan.setdefault("columns", {}).setdefault("status", "status")
    outcomes = plan.setdefault("outcomes", {})
    if study.columns.choice and study.columns.target:
        outcomes.setdefault(FOLLOWED, {})
    elif study.columns.choice and study.columns.correct and not outcomes:
        outcomes["correct"] = {}
    for tag in study.trails.tags if study.trails else ():
        outcomes.setdefault(tag, {})
    return {name: part for name, part in plan.items() if part}


def departures(locked: Json, plan: Json) -> list[str]:
    """How an analysis plan differs from the locked one.

    An analysis fills in the coding and the kinds of outcome, so they count only where locked.
    """
    now = copy.deepcopy(dict(plan))
    coding = now.pop("coding", {})
    if "coding" in locked:
        now["coding"] = {role: coding.get(role) for role in locked["coding"]}
    for name, outcome in now.get("outcomes", {}).items():
        if "kind" not in locked.get("outcomes", {}).get(name, {}):
            outcome.pop("kind", None)
    return differences(locked, now)
