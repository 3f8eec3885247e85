"""What a study would do that needs consent, if somebody else wrote it.

There are four such things: to run its code, to send an environment variable to an address, to ask
a model that only its lock lists, and to use a file outside its folder.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from matchlift.data import consent
from matchlift.data.consent import Reach
from matchlift.data.files import file_sha256, json_sha256
from matchlift.data.runs.lock import LOCK_FOLDER
from matchlift.data.runs.log import LOG, UNANSWERED
from matchlift.data.study import Study
from matchlift.data.study.collection import ModelSpec, RunSpec
from matchlift.data.study.secrets import variables_in
from matchlift.harness.client.roster import is_reachable
from matchlift.harness.user_code import code_file


@dataclass(frozen=True)
class Asking:
    """A model that a command would ask, as `spec` and under `settings`.

    `declared` is what study.toml says of it. `typed` is what the command line says, with its name
    as `id` if that was given there.
    """

    name: str
    spec: ModelSpec
    settings: RunSpec
    declared: ModelSpec | None
    typed: Mapping[str, Any] = field(default_factory=dict)


def require_consent(
    folder: Path,
    files: Iterable[str | Path],
    askings: Iterable[Asking] = (),
    *,
    scorer: str | None = None,
    trust: bool = False,
    is_finished: Callable[[], bool] = lambda: False,
) -> None:
    """Ask once about all that a command would do with the study in `folder`, or raise.

    A collection that `is_finished` runs no code and sends nothing, and needs only its `files`.
    """
    outside = list(consent.outside_files(folder, files))
    reaches = [_running(scorer, folder)] if scorer else []
    for asking in askings:
        for reach, is_typed in _reaches(asking, folder, bool(outside)).items():
            if is_typed:
                consent.allow(folder, [reach])
            else:
                reaches.append(reach)
    if consent.not_allowed(folder, outside) or (
        consent.not_allowed(folder, reaches) and not is_finished()
    ):
        consent.require(folder, [*reaches, *outside], trust)


def task_files(study: Study) -> list[str]:
    """The files that the study's prompts are made of, and those that its replies go to."""
    named: list[str | None] = [LOG, UNANSWERED, LOCK_FOLDER]
    if study.task:
        named.append(study.task.items)
    if replay := study.replay:
        named += [replay.episodes, replay.tools]
        named.append(replay.select.trajectories if replay.select else None)
    return [path for path in named if path]


def _running(reference: str, folder: Path) -> Reach:
    """The modules beside the code count too, since it may import them."""
    file = code_file(reference, folder)
    sources = sorted(filter(Path.is_file, {file, *file.parent.glob("*.py")}))
    return Reach(f"run the Python code {reference}", json_sha256(list(map(file_sha256, sources))))


def _reaches(asking: Asking, folder: Path, uses_outside: bool) -> dict[Reach, bool]:
    """Each thing that asking this model does, and whether the command line said to do it."""
    spec, declared, typed = asking.spec, asking.declared, asking.typed
    if spec.function:
        return {_running(spec.function, folder): False}
    if not spec.base_url:
        return {}
    url, typed_url = spec.base_url, "base_url" in typed
    typed_variables = [typed.get("key_env"), *variables_in(typed.get("base_url"))]
    reaches = {
        Reach(f"send the environment variable {name} to {url}"): typed_url
        and name in typed_variables
        for name in spec.variables(asking.settings)
    }
    if not (declared and is_reachable(declared)):
        model = spec.id or asking.name
        named = model in (typed.get("id"), declared and (declared.id or asking.name))
        reaches[Reach(f"ask {model} at {url}, which only its lock lists")] = typed_url and named
    if uses_outside:
        reaches[Reach(f"send text to {url}")] = typed_url
    return reaches
