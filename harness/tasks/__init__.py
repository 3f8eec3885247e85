"""From a study to its task."""

from pathlib import Path

from matchlift.data.errors import InputError
from matchlift.data.study import Study
from matchlift.harness.core.interface import Task
from matchlift.harness.locking.declaration import TASKS


def load_task(study: Study, folder: Path) -> Task:
    """The study's task. None of the study's own code is run until a reply is scored."""
    declared = [f"[{name}]" for name in sorted(TASKS) if getattr(study, name) is not None]
    if len(declared) > 1:
        raise InputError(f"The study has {' and '.join(declared)}. Keep one of them.")
    if study.games is not None:
        from matchlift.harness.tasks.games.advice import AdviceTask
        from matchlift.harness.tasks.games.rounds import RoundsTask

        rounds = study.games.rounds
        return RoundsTask(rounds, study.seed) if rounds else AdviceTask(study.games, study.seed)
    if study.task is not None:
        from matchlift.harness.tasks.custom.task import CustomTask

        return CustomTask(study.task, folder, study.seed)
    if study.replay is not None:
        from matchlift.harness.tasks.replay import task as replay

        return replay.load_task(study, folder)
    raise InputError(
        f"The study in {folder} has no [games], [task] or [replay], so there is nothing to "
        "collect. Start one with: matchlift init games DIR"
    )
