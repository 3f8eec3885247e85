"""The models of a study: those in study.toml, those in the lock, and those on the command line."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matchlift.data.errors import InputError, listing, quoted, suggestion
from matchlift.data.runs.lock import read_lock
from matchlift.data.runs.log import LOG, read_lines
from matchlift.data.study import ALL_MODELS, Study
from matchlift.data.study.collection import AS_WRITTEN, ModelSpec
from matchlift.data.study.file import build_study


def known_models(folder: Path, study: Study) -> dict[str, ModelSpec]:
    """The study's word wins, but the lock remembers how to reach a model if the study does not."""
    entries = read_lock(folder)
    locked = entries[-1].contents.models if entries else {}
    models = {name: model.spec for name, model in locked.items()}
    for name, spec in study.models.items():
        if name in models and not is_reachable(spec):
            remembered = models[name].model_dump(context=AS_WRITTEN, exclude={"excluded"})
            declared = spec.model_dump(context=AS_WRITTEN, exclude_defaults=True)
            spec = ModelSpec.model_validate(remembered | declared)
        models[name] = spec
    return models


def is_reachable(spec: ModelSpec) -> bool:
    return bool(spec.base_url or spec.function or spec.scripted)


def choose_models(
    folder: Path,
    study: Study,
    names: Sequence[str],
    scripted: Sequence[str],
    flags: Mapping[str, Any],
) -> tuple[dict[str, ModelSpec], list[str]]:
    """Every model, and the names of those to ask. `flags` are settings for the endpoints asked."""
    models = known_models(folder, study)
    for name in scripted:
        if models.setdefault(name, ModelSpec(scripted=name)).scripted is None:
            raise InputError(f"The study already has a model called {quoted(name)}.")
    asked = list(dict.fromkeys([*names, *scripted])) or _by_default(folder, study, models)
    for name in asked:
        _check_name(name, models, "base_url" in flags)
        spec = models.get(name, ModelSpec())
        if spec.excluded:
            raise InputError(
                f"Model {quoted(name)} is excluded ({spec.excluded}). To ask it, list it under "
                "[models] in study.toml with no `excluded`."
            )
        if not (spec.function or spec.scripted):
            models[name] = with_flags(name, spec, flags, study.models.get(name))
    urls = sorted({url for name in asked if (url := models[name].base_url)})
    if "key_env" in flags and len(urls) > 1:
        raise InputError(
            f"--key-env would send one key to {len(urls)} endpoints: {listing(urls)}. Name the "
            "model that it is for with --model, or give each its key_env in study.toml."
        )
    return models, asked


def _by_default(folder: Path, study: Study, models: Mapping[str, ModelSpec]) -> list[str]:
    """A name from an earlier command line that never got a reply was probably a slip."""
    wanted = [name for name, spec in models.items() if not spec.excluded]
    real = set(study.models)
    if set(wanted) - real:
        real |= {str(line["model"]) for _, line in read_lines(folder / LOG)}
    if not wanted:
        raise InputError(
            "There is no model to ask. Give --model NAME --base-url URL, or list models under "
            "[models] in study.toml."
        )
    return [name for name in wanted if name in real] or wanted


def _check_name(name: str, models: Mapping[str, ModelSpec], has_url: bool) -> None:
    if not name or name != name.strip() or name == ALL_MODELS or not name.isprintable():
        raise InputError(
            f"{quoted(name)} cannot be a model's name. Give the endpoint's name for it."
        )
    if name not in models and not has_url:
        known = f" The study has: {listing(models)}.{suggestion(name, models)}" if models else ""
        raise InputError(
            f"Model {quoted(name)} has no URL and no function, and there is no default endpoint. "
            f"Give --base-url URL, or list it under [models] in study.toml.{known}"
        )


def with_flags(
    name: str, spec: ModelSpec, flags: Mapping[str, Any], declared: ModelSpec | None
) -> ModelSpec:
    """The model with settings from the command line. `declared` is what the study says of it."""
    settings = spec.model_dump(context=AS_WRITTEN) | dict(flags)
    changed = build_study({"models": {name: settings}}, "The command line").models[name]
    if changed.base_url != spec.base_url and "key_env" not in flags:
        # A key goes only to the URL that it was declared for, if it was declared for one.
        kept = declared.key_env if declared and not declared.base_url else None
        return changed.model_copy(update={"key_env": kept})
    return changed
