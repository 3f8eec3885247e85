"""What flags and keyword options say about a study. They override its file."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

from matchlift.data.errors import InputError, listing, quoted, suggestion
from matchlift.data.study import FOLLOWED, Coding, Columns, Source, Study
from matchlift.data.study.file import build_study

type PerOutcome[T] = T | Mapping[str, T]

# In a setting by name, the key of the value for all that are not named.
EVERY = ""
_ORIGIN = "The options"
_BY_OUTCOME = ("baseline", "bounds", "invalid", "rope", "threshold")


class Options(TypedDict, total=False):
    """The keyword options of `analyze`, one for each flag. `None` means not given."""

    outcome: str | Sequence[str] | None
    factors: Mapping[str, str | int | bool] | None
    contrasts: Mapping[str, Mapping[str, Sequence[str | int]]] | None
    model: str | None
    item: str | Sequence[str] | None
    cluster: str | None
    by: str | None
    status: str | None
    repetition: str | None
    template: str | None
    choice: str | None
    target: str | None
    correct: str | None
    options: str | None
    n_options: str | None
    coding: str | Mapping[str, str] | None
    baseline: PerOutcome[str] | None
    bounds: PerOutcome[tuple[float, float]] | None
    invalid: Mapping[str, float] | None
    rope: PerOutcome[float] | None
    threshold: PerOutcome[float] | None
    where: str | None
    pattern: str | None
    map: Mapping[str, Mapping[str, Mapping[str, str | int]]] | None
    constants: Mapping[str, str] | None
    ok: str | Sequence[str] | None
    sheet: str | None
    encoding: str | None
    decimal: str | None
    simulated: bool | None
    recorded: bool | None
    seed: int | None
    title: str | None


def overridden(study: Study, options: Options) -> Study:
    """The study with every option applied but those that `with_outcome_settings` applies."""
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    settings = study.model_dump(mode="json", exclude_unset=True, by_alias=True)
    for section, fields in (("columns", Columns.model_fields), ("data", Source.model_fields)):
        settings.setdefault(section, {}).update({n: given[n] for n in fields if n in given})
    if given.keys() & {"choice", "target", "correct", "options", "n_options"}:
        settings.pop("coding", None)  # it was worked out for the file's columns
    if "coding" in given:
        codes = _by_name(given["coding"], Coding.model_fields)
        settings["coding"] = settings.get("coding", {}) | codes
    if "seed" in given:
        settings["seed"] = given["seed"]
    if "title" in given:
        settings.setdefault("report", {})["title"] = given["title"]
    if "outcome" in given:
        _choose_outcomes(settings, given["outcome"])
    if "factors" in given:
        _choose_factors(settings, given["factors"])
    for name, contrast in _mapping("contrasts", given.get("contrasts", {})).items():
        settings.setdefault("contrasts", {})[name] = _contrast(name, contrast)
    return build_study(settings, _ORIGIN)


def _by_name(value: object, names: Iterable[str]) -> dict[str, Any]:
    """A setting for each name, from one for all of them, one for some, or both."""
    values = dict(value) if isinstance(value, Mapping) else {EVERY: value}
    return (dict.fromkeys(names, values.pop(EVERY)) if EVERY in values else {}) | values


def _mapping(name: str, value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        example = {"factors": '"condition": "neutral"', "invalid": '"payoff": 0'}.get(
            name, '"urged": {"condition": ["bluff", "notice"]}'
        )
        raise InputError(f"{name} is {value!r}, but must be a dict, as in {name}={{{example}}}.")
    return dict(value)


def _choose_outcomes(settings: dict[str, Any], chosen: str | Sequence[str]) -> None:
    """Those that the file describes keep their settings."""
    names = [chosen] if isinstance(chosen, str) else list(chosen)
    known = settings.get("outcomes", {})
    # A target and tags add their outcomes whatever is chosen.
    added = [FOLLOWED] if settings["columns"].get("target") else []
    added += (settings.get("trails") or {}).get("tags", ())
    names += [name for name in added if known.get(name)]
    settings["outcomes"] = {name: known.get(name, {}) for name in names}
    if not set((settings.get("composite") or {}).get("outcomes", ())) <= set(names):
        del settings["composite"]


def _choose_factors(settings: dict[str, Any], chosen: object) -> None:
    settings["factors"] = factors = _mapping("factors", chosen)
    contrasts = settings.get("contrasts", {}).items()
    settings["contrasts"] = {name: spec for name, spec in contrasts if spec["factor"] in factors}


def _contrast(name: str, contrast: object) -> dict[str, Any]:
    factors = _mapping("contrasts", contrast)
    if len(factors) != 1:
        raise InputError(f"The contrast {quoted(name)} must list the levels of exactly one factor.")
    [(factor, levels)] = factors.items()
    return {"factor": factor, "levels": levels}


def with_outcome_settings(study: Study, options: Options) -> Study:
    """The study with each outcome's baseline, bounds and so on, once its outcomes are known.

    A log implies outcomes, so this follows reading. A value that names no outcome is for all of
    them, except reasoning tags and, where it is on a column's scale, the derived `followed`.
    """
    given: Mapping[str, Any] = options
    settings = study.model_dump(mode="json", exclude_unset=True, by_alias=True)
    outcomes = settings.setdefault("outcomes", {})
    roles = study.columns
    derived = [FOLLOWED] if roles.choice and roles.target else []
    implied = derived or (["correct"] if roles.choice and roles.correct and not outcomes else [])
    tags = list(study.trails.tags) if study.trails else []
    names = list(dict.fromkeys([*outcomes, *implied, *tags]))
    for setting in _BY_OUTCOME:
        if (value := given.get(setting)) is None:
            continue
        if setting == "invalid":
            value = _mapping(setting, value)
        spared = tags if setting == "rope" else tags + derived
        for name, each in _by_name(value, (n for n in names if n not in spared)).items():
            if name not in names:
                raise InputError(
                    f"--{setting} names {quoted(name)}, which is not an outcome. The outcomes "
                    f"are: {listing(names)}.{suggestion(name, names) or ' Add it with --outcome.'}"
                )
            outcomes.setdefault(name, {})[setting] = each
    return build_study(settings, _ORIGIN)
