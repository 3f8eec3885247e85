"""A run before its first request: who is asked, under which settings, and with whose consent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from matchlift.data.study import Study
from matchlift.data.study.collection import AS_WRITTEN, ModelSpec, RunSpec
from matchlift.data.study.file import STUDY_FILE, build_study, load_study
from matchlift.harness.client.roster import choose_models, is_reachable
from matchlift.harness.collect import is_finished
from matchlift.harness.consent import Asking, require_consent, task_files
from matchlift.harness.core.interface import Task
from matchlift.harness.tasks import load_task
from matchlift.harness.tasks.graders.verdicts import grader_model
from matchlift.sources import Source
from matchlift.sources.collection import check_analysable
from matchlift.sources.origins import naming_origins


@dataclass(frozen=True)
class Run:
    """Of the study's `models`, those in `asked` are asked. `graders` are those with a model.

    `concurrency` is that of the command line, which holds for the graders too.
    """

    folder: Path
    study: Study
    task: Task
    settings: RunSpec
    models: Mapping[str, ModelSpec]
    asked: Sequence[str]
    graders: Mapping[str, ModelSpec]
    concurrency: int | None

    def grader_limits(self, name: str, spent: float) -> dict[str, Any]:
        """The pace that was typed, and a cap within what the run has left after `spent`."""
        whole, own = self.settings.max_cost, self.study.graders[name].run.max_cost
        caps = [] if own is None else [own]
        if whole is not None:
            caps.append(max(whole - spent, 0))
        pace = {"concurrency": self.concurrency} if self.concurrency else {}
        return pace | {"max_cost": min(caps, default=None)}


def prepare_run(
    folder: Path,
    names: Sequence[str] = (),
    scripted: Sequence[str] = (),
    model_flags: Mapping[str, Any] | None = None,
    run_flags: Mapping[str, Any] | None = None,
    *,
    resumes: bool = True,
    trust: bool = False,
) -> Run:
    """Check all that can be checked for free, and get consent if the study came from elsewhere.

    `names`, `scripted` and the flags are what the command line gave. A run that `resumes` asks
    only what the log lacks, unlike a pilot or an amendment.
    """
    study, flags = load_study(folder / STUDY_FILE), dict(model_flags or {})
    task = cache(lambda: load_task(study, folder))
    if not (study.task or study.games or study.replay):
        task()  # It says that there is nothing to collect.
    models, asked = choose_models(folder, study, names, scripted, flags)
    limits = (study.run.model_dump(context=AS_WRITTEN) if study.run else {}) | dict(run_flags or {})
    settings = build_study({"run": limits}, "The command line").run or RunSpec()
    askings = []
    for name in asked:
        typed = flags | {"id": name} if name in names else flags
        askings.append(Asking(name, models[name], settings, study.models.get(name), typed))
    graders, files = {}, task_files(study)
    for name, grader in study.graders.items():
        spec = None if grader.tag else grader_model(name, grader, folder / grader.place(name), {})
        if spec and is_reachable(spec):
            graders[name] = spec
            askings.append(Asking(name, spec, grader.run, grader.model))
            files.append(grader.place(name))
    require_consent(
        folder,
        files,
        askings,
        scorer=study.task.scorer if study.task else None,
        trust=trust,
        is_finished=lambda: resumes and is_finished(task(), folder, asked),
    )
    with naming_origins(Source(study, folder, study_file=folder / STUDY_FILE)):
        check_analysable(task(), study)
    concurrency = (run_flags or {}).get("concurrency")
    return Run(folder, study, task(), settings, models, asked, graders, concurrency)
