"""What flags and keyword options say about a study. They override its file."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike, fspath
from typing import Any, TypedDict

from matchlift.data.errors import InputError, quoted
from matchlift.data.study import (
    EVERY_OUTCOME,
    FOLLOWED,
    ITEM_OR_INDEPENDENT,
    Coding,
    Columns,
    DataSpec,
    Outcome,
    Study,
    unlogged,
)
from matchlift.data.study.file import build_study, dotted_key

type PerOutcome[T] = T | Mapping[str, T]

# In a setting by name, the key of the value for all that are not named.
EVERY = ""
_ORIGIN = "The options"
# Top-level keys that an option does not simply replace.
_MERGED = {"coding", "factors", "contrasts", "compare"}


class Options(TypedDict, total=False):
    """The keyword options of `analyze`, one for each flag. `None` means not given."""

    outcome: str | Sequence[str] | None
    factors: Mapping[str, str | int | bool] | None
    contrasts: Mapping[str, Mapping[str, Sequence[str | int]]] | None
    compare: str | Sequence[str] | Mapping[str, str] | None
    trend: str | Sequence[str] | None
    subgroup: str | Sequence[str] | None
    trait: str | Sequence[str] | None
    robust: bool | None
    model: str | None
    item: str | Sequence[str] | None
    cluster: str | None
    by: str | Sequence[str] | None
    independent: bool | None
    carry_control: bool | None
    label: Mapping[str, str] | None
    label_sheet: str | PathLike[str] | Sequence[str | PathLike[str]] | None
    missing: Mapping[str, str | float | Sequence[str | float]] | None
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
    scale: PerOutcome[str | Sequence[str]] | None
    grades: str | Sequence[str] | None
    pass_k: PerOutcome[int | Sequence[int]] | None
    where: str | None
    pattern: str | None
    each: str | Sequence[str] | None
    wide: Mapping[str, Sequence[str]] | None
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


def apply_options(study: Study, options: Options) -> Study:
    """The study with every option laid over it.

    An option goes to the key of its name under [columns], under [data] or at the top of the study,
    so most need no code here.
    """
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if "label_sheet" in given:
        given["label_sheet"] = _paths(given["label_sheet"])
    if "item" in given and given.get("independent", study.data.independent):
        raise InputError(ITEM_OR_INDEPENDENT)
    settings = study.model_dump(mode="json", exclude_unset=True, by_alias=True)
    for section, fields in (("columns", Columns.model_fields), ("data", DataSpec.model_fields)):
        settings.setdefault(section, {}).update({n: given[n] for n in fields if n in given})
    settings |= {name: given[name] for name in Study.model_fields if name in given.keys() - _MERGED}
    if given.keys() & {"choice", "target", "correct", "options", "n_options"}:
        settings.pop("coding", None)  # it was worked out for the file's columns
    if "coding" in given:
        codes = _by_name(given["coding"], Coding.model_fields)
        settings["coding"] = settings.get("coding", {}) | codes
    if "title" in given:
        settings.setdefault("report", {})["title"] = given["title"]
    if "outcome" in given:
        _choose_outcomes(settings, given["outcome"], study)
    if "factors" in given:
        _choose_factors(settings, given["factors"])
        if "trend" not in given and study.trend:
            kept = [each for each in study.trend if unlogged(each)[0] in settings["factors"]]
            settings["trend"] = kept or None
    if "compare" in given:
        added = _built({"compare": given["compare"]}).compare
        settings["compare"] = {**(study.compare or {}), **(added or {})} or None
    for name, contrast in _mapping("contrasts", given.get("contrasts", {})).items():
        settings.setdefault("contrasts", {})[name] = _contrast(name, contrast)
    return _built(settings).with_overrides(_overrides(given))


def flag_of(option: str) -> str:
    """The flag for a keyword option."""
    plural = option in ("factors", "contrasts", "constants")
    return "--" + (option[:-1] if plural else option.replace("_", "-"))


def _paths(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_paths(each) for each in value]
    return fspath(value) if isinstance(value, PathLike) else value


def _built(settings: Mapping[str, Any]) -> Study:
    """The file's own settings were checked when it was read, so a fault here is an option's."""
    return build_study(settings, _ORIGIN, _as_flag)


def _as_flag(keys: Sequence[int | str]) -> str:
    match keys:
        case ["outcomes", outcome, str(option), *_] if option in Options.__annotations__:
            return flag_of(option) + ("" if outcome == EVERY_OUTCOME else f" for {outcome}")
        case ["columns" | "data" | "report", str(option), *_] | [str(option), *_] if (
            option in Options.__annotations__
        ):
            return flag_of(option)
    return dotted_key(keys)


def _overrides(given: Mapping[str, Any]) -> dict[str, Outcome]:
    """Each outcome's baseline, bounds and so on. A log may yet say which outcomes there are."""
    outcomes: dict[str, dict[str, Any]] = {}
    for setting in (name for name in Outcome.model_fields if name in given):
        value = _mapping(setting, given[setting]) if setting == "invalid" else given[setting]
        if setting == "grades" and isinstance(value, str | list | tuple):
            value = dict.fromkeys([value] if isinstance(value, str) else value, True)
        elif isinstance(value, range):
            value = list(value)
        for name, each in _by_name(value, [EVERY_OUTCOME]).items():
            outcomes.setdefault(name, {})[setting] = each
    return _built({"outcomes": outcomes}).outcomes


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


def _choose_outcomes(settings: dict[str, Any], chosen: str | Sequence[str], study: Study) -> None:
    """Those that the file describes keep their settings."""
    names = [chosen] if isinstance(chosen, str) else list(chosen)
    known = settings.get("outcomes", {})
    # A target and tags add their outcomes whatever is chosen.
    added = [*([FOLLOWED] if settings["columns"].get("target") else []), *study.tags]
    names += [name for name in added if known.get(name)]
    settings["outcomes"] = {
        name: known.get(name) or _redefined(known.get(name.partition("=")[0].strip(), {}))
        for name in names
    }
    if not set((settings.get("composite") or {}).get("outcomes", ())) <= {
        *names,
        *(name.partition("=")[0].strip() for name in names),
    }:
        del settings["composite"]


def _redefined(outcome: Mapping[str, Any]) -> dict[str, Any]:
    """`NAME=SQL` keeps what the file says of NAME, but for how it was worked out."""
    return {key: value for key, value in outcome.items() if key not in ("sql", "kind")}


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
