"""Lay flags, or the keywords of `analyze`, over a source's study."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from matchlift.data.errors import InputError, quoted
from matchlift.data.study import (
    EVERY_OUTCOME,
    FOLLOWED,
    ITEM_OR_INDEPENDENT,
    SETTINGS,
    Coding,
    Outcome,
    Study,
    Subgroup,
    unlogged,
)
from matchlift.data.study.collection import AS_WRITTEN
from matchlift.data.study.file import build_study, dotted_key
from matchlift.data.study.flags import ANY_NAME, EVERY
from matchlift.sources import Source
from matchlift.sources.origins import naming_origins

# Values by the keywords of `SETTINGS`. `None` means not given.
type Options = Mapping[str, Any]

# These add to what the file says, or choose among it. Any other option replaces its key.
_MERGED = {"outcome", "factors", "contrasts", "compare", "column", "subgroup", "coding", "recorded"}


def with_options(source: Source, options: Options) -> Source:
    """The source, with the options laid over its study."""
    given = {keyword: value for keyword, value in options.items() if value is not None}
    source = replace(source, options={**source.options, **given})
    with naming_origins(source):
        study, out = apply_options(source.study, options), source.default_out
    if options.get("label_sheet"):
        # A path in a study starts at its file, and one in an option at the working folder.
        study = study.with_label_sheets(lambda sheet: str(Path(sheet).expanduser().absolute()))
    declared = bool(study.replay and study.replay.recorded)
    if declared or options.get("recorded"):
        from matchlift.harness.tasks.replay.recorded import as_recorded

        study = as_recorded(study)
        if out and not declared:
            # Its versions must not mix with those of the replay.
            out = out.with_name(f"{out.name}-recorded")
    return replace(source, study=study, default_out=out)


def apply_options(study: Study, options: Options) -> Study:
    """The study with every option laid over it."""
    given = {keyword: _plain(value) for keyword, value in options.items() if value is not None}
    if "item" in given and given.get("independent", study.data.independent):
        raise InputError(ITEM_OR_INDEPENDENT)
    functions = dict(study.functions)
    if "statistic" in given:
        given["statistic"], functions = _statistics(given["statistic"])
    settings = study.model_dump(mode="json", exclude_unset=True, by_alias=True, context=AS_WRITTEN)
    for keyword in given.keys() - _MERGED:
        match SETTINGS[keyword].key:
            case [name]:
                settings[name] = given[keyword]
            case [section, name]:
                settings.setdefault(section, {})[name] = given[keyword]
    if given.keys() & {"choice", "target", "correct", "options", "n_options"}:
        settings.pop("coding", None)  # it was worked out for the file's columns
    if "coding" in given:
        codes = _by_name(given["coding"], Coding.model_fields)
        settings["coding"] = settings.get("coding", {}) | codes
    if "outcome" in given:
        _choose_outcomes(settings, given["outcome"], study)
    if "factors" in given:
        _choose_factors(settings, _mapping("factors", given["factors"]))
        if "trend" not in given and study.trend:
            kept = [trend for trend in study.trend if unlogged(trend)[0] in settings["factors"]]
            settings["trend"] = kept or None
    for name in given.keys() & {"compare", "column"}:
        added = getattr(_built({name: given[name]}), name)
        settings[name] = ((getattr(study, name) or {}) | added) or None
    if "subgroup" in given:
        # Those that the file describes in a table of their own stay.
        described = {n: rule for n, rule in (study.subgroup or {}).items() if rule != Subgroup()}
        chosen = _built({"subgroup": given["subgroup"]}).subgroup or {}
        settings["subgroup"] = (described | chosen | described) or None
    for name, contrast in _mapping("contrasts", given.get("contrasts", {})).items():
        settings.setdefault("contrasts", {})[name] = _contrast(name, contrast)
    return _built(settings).with_overrides(_overrides(given)).with_functions(functions)


def _statistics(given: Any) -> tuple[list[str], dict[str, Any]]:
    """Their names, and the Python functions among them. A dict gives functions other names."""
    names: list[str] = []
    functions: dict[str, Any] = {}
    for each in given if isinstance(given, list) else [given]:
        named = {getattr(each, "__name__", "statistic"): each} if callable(each) else each
        if not isinstance(named, Mapping):
            names.append(each)
        elif functions.keys() & named.keys() or not all(map(callable, named.values())):
            raise InputError(
                "statistic takes texts and functions, and each function needs a name of its own, "
                'as in statistic=["median(tokens)", {"range": my_function}].'
            )
        else:
            names += named
            functions |= named
    return names, functions


def _plain(value: object) -> Any:
    """Paths as text and ranges as lists, as a study file would have them."""
    if isinstance(value, list | tuple | range):
        return [_plain(element) for element in value]
    return fspath(value) if isinstance(value, PathLike) else value


def _built(settings: Mapping[str, Any]) -> Study:
    """The file's own settings were checked when it was read, so a fault here is an option's."""
    return build_study(settings, "The options", _as_flag)


def _as_flag(keys: Sequence[int | str]) -> str:
    flags = {setting.key: setting.flag for setting in SETTINGS.values()}
    match keys:
        case ["outcomes", outcome, str(name), *_] if ("outcomes", ANY_NAME, name) in flags:
            flag = flags["outcomes", ANY_NAME, name]
            return flag if outcome == EVERY_OUTCOME else f"{flag} for {outcome}"
    key = tuple(map(str, keys))
    return flags.get(key[:2]) or flags.get(key[:1]) or dotted_key(keys)


def _overrides(given: Options) -> dict[str, Outcome]:
    """Each outcome's baseline, bounds and so on. A log may yet say which outcomes there are."""
    outcomes: dict[str, dict[str, Any]] = {}
    for setting in (name for name in Outcome.model_fields if name in given):
        value = _mapping(setting, given[setting]) if setting == "invalid" else given[setting]
        if setting == "grades" and isinstance(value, str | list):
            value = dict.fromkeys([value] if isinstance(value, str) else value, True)
        for name, chosen in _by_name(value, [EVERY_OUTCOME]).items():
            outcomes.setdefault(name, {})[setting] = chosen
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
    added = [*([FOLLOWED] if settings.get("columns", {}).get("target") else []), *study.tags]
    names += [name for name in added if known.get(name)]
    defined = {name: name.partition("=")[0].strip() for name in names}
    settings["outcomes"] = {
        name: known.get(name) or _redefined(known.get(defined[name], {})) for name in names
    }
    if study.composite and not study.composite.outcomes.keys() <= {*names, *defined.values()}:
        del settings["composite"]


def _redefined(outcome: Mapping[str, Any]) -> dict[str, Any]:
    """`NAME=SQL` keeps what the file says of NAME, but for how it was worked out."""
    return {key: value for key, value in outcome.items() if key not in ("sql", "kind")}


def _choose_factors(settings: dict[str, Any], factors: dict[str, Any]) -> None:
    settings["factors"] = factors
    contrasts = settings.get("contrasts", {}).items()
    settings["contrasts"] = {name: spec for name, spec in contrasts if spec["factor"] in factors}


def _contrast(name: str, contrast: object) -> dict[str, Any]:
    factors = _mapping("contrasts", contrast)
    if len(factors) != 1:
        raise InputError(f"The contrast {quoted(name)} must list the levels of exactly one factor.")
    [(factor, levels)] = factors.items()
    return {"factor": factor, "levels": levels}
