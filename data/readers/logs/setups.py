"""Runs are repetitions only if their recorded set-ups are equal. Others are kept apart.

Two runs of one model that the study would average, and that differ in anything on record, become
two models, each named for what sets it apart: `gpt-5 (effort=low)`.
"""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import polars as pl

from matchlift.data.errors import InputError
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.readers.logs.record import (
    BATCH,
    GRADER,
    GRADING,
    PROMPT,
    REQUEST,
    SERVED,
    SETUP,
    Setup,
    content_id,
)
from matchlift.data.readers.reshape import mentioned_columns
from matchlift.data.study import Study, unlogged
from matchlift.data.trials.columns import Rows, match_column, source_columns
from matchlift.data.trials.where import keep_rows
from matchlift.data.values import labels

CHECK = "different-runs"
_DIFFERENCE = (
    "Runs of {models} differ in {setting}: {values:quoted}.{others:? They also differ in {others}.}"
    "{by_trial:? The logs' settings do not say why: the same items were {by_trial} differently in "
    "{files}.}"
)
_APART = FindingKind(
    CHECK,
    "repair",
    _DIFFERENCE,
    "They are different experiments and not repetitions, so they were kept apart, as {names}.",
    readings={
        "To measure what the difference does": "--factor {factors}",
        "To average them all the same": f"--accept {CHECK}",
    },
    severity="warning",
)
_AVERAGED = FindingKind(CHECK, "qualify", _DIFFERENCE, "They were averaged as repetitions.")
_ALONG = FindingKind(
    CHECK,
    "qualify",
    "The runs that differ in {factor} also differ in {others}.",
    "The effect of {factor} is that of these changes together.",
)
# What the trials themselves show of a run: by its commonest value, or by the items' hashes.
_SHOWN = {"served_model": SERVED, "grader_model": GRADER, "request_settings": REQUEST}
_HASHED = {"prompt_version": PROMPT, "grading_version": GRADING}
_VERSIONS = _SHOWN | _HASHED
_VARIANT, _MIXED, _NAME = "\0variant", "\0mixed", "\0name"
_LONGEST_LEVEL = 40

# One set-up, with the versions that its trials show, as text.
type Variant = Mapping[str, str]


@dataclass(frozen=True)
class _Mix:
    """Variants of one model, by their numbers, that would be averaged though `keys` differ."""

    model: str
    members: list[int]
    keys: list[str]


def design_columns(frame: pl.DataFrame, study: Study) -> list[str]:
    """The columns, apart from model and item, whose values the study does not average over."""
    roles = study.columns
    names = [*study.factors, *roles.by_columns, *(study.data.map or ())]
    names += [unlogged(trend)[0] for trend in study.trend or ()]
    names += [name for name in (roles.template, roles.repetition) if name and name != "repetition"]
    return _present(frame, source_columns(study, names))


def kept_apart(
    frame: pl.DataFrame, setups: Mapping[str, Setup], study: Study
) -> tuple[pl.DataFrame, list[Finding]]:
    """The trials, with a column for each setting that the study names or that sets runs apart.

    `setups` holds each value of the column `SETUP`. Rows without one are left as they are.
    """
    item = _present(frame, study.columns.item) or ["item"]
    frame, variants = _with_variants(frame, setups, item)
    # Runs are named by the first keys that tell them apart, and task arguments cause the rest.
    counts = Counter(chain.from_iterable(variants))
    content = {"task", *(key for setup in setups.values() for key in setup.content)}
    keys = sorted(counts, key=lambda key: (key in _VERSIONS, key not in content, counts[key]))
    named = mentioned_columns(study)
    for key in keys:
        spellings = (key, f"{key}_id", f"setup.{key}", f"setup.{key}_id")
        if any(match_column(named, name) for name in spellings):
            frame, _ = _with_column(frame, variants, key)
    model = match_column(frame.columns, study.columns.model)
    if model is None or len(variants) < 2:
        return frame.drop(_VARIANT), []
    frame = frame.with_columns(labels(frame[model]))
    # A --where that picks a run by its new name can only be applied once the runs have them.
    picks_runs = any(f"'{name} (" in (study.data.where or "") for name in frame[model].unique())
    kept = _kept(frame, Study() if picks_runs else study)
    analysed, design = frame[kept].drop_nulls(_VARIANT), design_columns(frame, study)
    settings = {key for setup in setups.values() for key in setup.settings}
    task_keys = [key for key in keys if key in settings and key not in item]
    mixes = [
        *_mixes(analysed, variants, model, [*design, *item], keys),
        *_mixes(analysed, variants, model, [*design, "task"], task_keys),
    ]
    if mixes:
        apart, findings = _renamed(frame, variants, model, mixes)
        if CHECK not in (study.accept or ()):
            if not picks_runs and not _kept(apart, study).equals(kept):
                raise InputError(
                    f"{findings[0].message} --where still uses the old name. Give the new ones, or "
                    f"write {model} LIKE 'NAME%'."
                )
            return apart.drop(_VARIANT), findings
        averaged = [replace(_AVERAGED(**finding.seen), accepted=True) for finding in findings]
        return frame.drop(_VARIANT), averaged
    # Where a setting is the factor, any other that changes with it is part of its effect. Another
    # kind of factor, such as a task's argument, may well be what changes the settings.
    findings = []
    for factor in _present(frame, study.factors):
        unit = ["task", *(name for name in design if name != factor)]
        compared = [key for key in (*task_keys, "served_model") if key != factor]
        across = _mixes(analysed, variants, model, unit, compared)
        if others := list(dict.fromkeys(key for mix in across for key in mix.keys)):
            matters = factor in settings or "served_model" in others
            findings.append(_ALONG(factor=factor, others=_few(others), matters=matters))
    return frame.drop(_VARIANT), findings


def _present(frame: pl.DataFrame, names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, (match_column(frame.columns, name) for name in names))))


def _kept(frame: pl.DataFrame, study: Study) -> pl.Series:
    """The rows that --where keeps; all, if it cannot be applied yet. Its faults are told later."""
    every = pl.int_range(frame.height, dtype=pl.UInt32, eager=True)
    try:
        return keep_rows(Rows(frame, every, study))
    except InputError:
        return every


def _with_variants(
    frame: pl.DataFrame, setups: Mapping[str, Setup], item: Sequence[str]
) -> tuple[pl.DataFrame, list[Variant]]:
    """Number each row's variant."""
    run = ("task", "model", BATCH, SETUP)
    runs = frame.drop_nulls(SETUP).select(run).unique(maintain_order=True).rows()
    versions: dict[str, Mapping[tuple[str, ...], object]] = {}
    for name, column in _SHOWN.items():
        commonest = frame.drop_nulls(column).group_by(run).agg(pl.col(column).mode().min())
        versions[name] = {row[:-1]: row[-1] for row in commonest.rows()}
    versions |= {name: _versions(frame, run, item, column) for name, column in _HASHED.items()}
    numbers: dict[tuple[tuple[str, str], ...], int] = {}
    of_run = []
    for key in runs:
        setup = setups[key[-1]]
        record = {"task": key[0], **setup.settings}
        # A task's argument may have a setting's name and another value.
        for name, value in setup.content.items():
            record[name if record.get(name, value) == value else f"argument.{name}"] = value
        record |= {name: shown[key] for name, shown in versions.items() if key in shown}
        variant = tuple((name, _text(value)) for name, value in record.items())
        of_run.append((*key, numbers.setdefault(variant, len(numbers))))
    schema = {**dict.fromkeys(run, pl.String), _VARIANT: pl.Int64}
    known = pl.DataFrame(of_run, schema=schema, orient="row")
    return frame.join(known, run, how="left", maintain_order="left"), [*map(dict, numbers)]


def _versions(
    frame: pl.DataFrame, run: Sequence[str], item: Sequence[str], column: str
) -> dict[tuple[str, ...], int]:
    """Number the runs of each task alike where `column` agrees on the items that they share.

    Ids may have been dealt after a shuffle, so the other run may have a hash under another item.
    """
    rows = frame.drop_nulls([SETUP, column]).with_columns(pl.struct(item).hash().alias(_VARIANT))
    runs = rows.group_by(run, maintain_order=True).agg(_VARIANT, column)
    known: dict[str, list[tuple[dict[int, str], set[str]]]] = {}
    versions = {}
    for *key, items, hashes in runs.iter_rows():
        by_item, every = dict(zip(items, hashes, strict=True)), set(hashes)
        earlier = known.setdefault(key[0], [])
        agreeing = (
            i
            for i, (theirs, all_theirs) in enumerate(earlier)
            if all(by_item[at] in all_theirs for at in by_item if at in theirs)
            or all(theirs[at] in every for at in by_item if at in theirs)
        )
        version = next(agreeing, len(earlier))
        if version == len(earlier):
            earlier.append(({}, set()))
        earlier[version][0].update(by_item)
        earlier[version][1].update(every)
        versions[tuple(key)] = version + 1
    return versions


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    whole = isinstance(value, float) and value.is_integer()
    return json.dumps(int(value) if whole else value, ensure_ascii=False, sort_keys=True)


def _mixes(
    frame: pl.DataFrame,
    variants: Sequence[Variant],
    model: str,
    unit: Sequence[str],
    keys: Sequence[str],
) -> Iterator[_Mix]:
    """Each set of one model's variants that meet in a unit, and differ in some of the `keys`."""
    units = frame.drop_nulls(model).group_by(list(dict.fromkeys([model, *unit])))
    sets = units.agg(pl.col(_VARIANT).unique().sort()).select(model, _VARIANT).unique()
    for name, members in sorted(sets.filter(pl.col(_VARIANT).list.len() > 1).rows()):
        runs = [variants[i] for i in members]
        differing = [k for k in keys if len({run.get(k) for run in runs if _tells(run, k)}) > 1]
        if differing:
            yield _Mix(name, members, differing)


def _tells(run: Variant, key: str) -> bool:
    """An absent setting is unset, but for what only trials show and an unused scorer's options."""
    if key in run or key in _VERSIONS:
        return key in run
    scorer = ".".join(key.split(".")[:2])
    return not scorer.startswith("scorer.") or scorer in run


def _telling(variants: Sequence[Variant], mixes: Iterable[_Mix]) -> list[str]:
    """The first of the differing keys that are enough to tell each mix's variants apart."""

    def kinds(mix: _Mix, keys: list[str]) -> int:
        return len({tuple(map(variants[i].get, keys)) for i in mix.members})

    telling: list[str] = []
    for mix in mixes:
        for key in mix.keys:
            if kinds(mix, [*telling, key]) > kinds(mix, telling):
                telling.append(key)
    return telling


def _renamed(
    frame: pl.DataFrame, variants: Sequence[Variant], model: str, mixes: Sequence[_Mix]
) -> tuple[pl.DataFrame, list[Finding]]:
    """The trials with each mixed variant as a model, and a finding for each kind of difference."""
    kinds: dict[tuple[str, ...], list[_Mix]] = {}
    for name in dict.fromkeys(mix.model for mix in mixes):
        of_model = [mix for mix in mixes if mix.model == name]
        kinds.setdefault(tuple(_telling(variants, of_model)), []).extend(of_model)
    findings = []
    for telling, alike in kinds.items():
        columns = []
        for key in telling:
            frame, column = _with_column(frame, variants, key)
            columns.append(column)
        levels = [labels(frame[column]) for column in columns]
        parts = [f"{level.name}=" + level.fill_null("unset") for level in levels]
        names = pl.select(pl.format("{} ({})", frame[model], pl.concat_str(parts, separator=", ")))
        # The model's runs of other tasks take the name too, if they have those settings.
        mixed = pl.any_horizontal(
            (pl.col(model) == mix.model) & pl.col(_VARIANT).is_in(mix.members) for mix in alike
        )
        marked = frame.select(model, _VARIANT, BATCH, *levels, mixed.alias(_MIXED))
        marked = marked.with_columns(names.to_series().alias(_NAME))
        findings.append(_finding(marked.filter(_MIXED), variants, alike, telling, columns))
        takes = pl.col(_MIXED).any().over(_NAME) & pl.col(_VARIANT).is_not_null()
        renamed = marked.select(pl.when(takes).then(_NAME).otherwise(model).alias(model))
        frame = frame.with_columns(renamed)
    return frame, findings


def _with_column(
    frame: pl.DataFrame, variants: Sequence[Variant], key: str
) -> tuple[pl.DataFrame, str]:
    """Add the setting as a column, unless one holds it, and name the one that has short levels."""
    texts = [variant.get(key) for variant in variants]
    columns = {key: texts}
    if any(len(text) > _LONGEST_LEVEL or not text.isprintable() for text in filter(None, texts)):
        columns[f"{key}_id"] = [text and content_id(text)[:6] for text in texts]
    for name, values in columns.items():
        column = pl.Series(name, values, pl.String).gather(frame[_VARIANT])
        if present := match_column(frame.columns, name):
            pairs = pl.DataFrame({"old": frame[present], "new": column})
            same = pairs.n_unique() == pairs["old"].n_unique() == column.n_unique()
            column = frame[present] if same else column.alias(f"setup.{name}")
        frame = frame.with_columns(column)
    return frame, column.name


def _finding(
    rows: pl.DataFrame,
    variants: Sequence[Variant],
    mixes: Sequence[_Mix],
    telling: Sequence[str],
    columns: Sequence[str],
) -> Finding:
    """What sets apart the runs that these rows are of. `columns` hold the `telling` keys."""

    def distinct(column: str) -> list[Any]:
        return rows[column].unique(maintain_order=True).to_list()

    setting = telling[0]
    texts = list(dict.fromkeys(variants[i].get(setting, "") for i in distinct(_VARIANT)))
    # Long texts are shown from the word at which they part.
    start = os.path.commonprefix(texts).rfind(" ") + 1  # noqa: RUF071 (letter by letter is meant)
    others = (key for mix in mixes for key in mix.keys if key in telling or key not in _VERSIONS)
    # Empty cells can only be a control.
    controls = {name: "" if rows[name].has_nulls() else rows[name][0] for name in columns}
    return _APART(
        models=_few(list(dict.fromkeys(mix.model for mix in mixes))),
        setting=setting,
        values=_few([f"…{text[start:]}" if start > 20 else text or "unset" for text in texts]),
        others=_few([key for key in dict.fromkeys(others) if key != setting]),
        by_trial={"prompt_version": "asked", "grading_version": "graded"}.get(setting),
        files=_few(distinct(BATCH)),
        names=_few(distinct(_NAME)),
        factors=[f"{name}={control}" for name, control in controls.items()],
    )


def _few(names: list[str]) -> list[str]:
    return names if len(names) <= 5 else [*names[:4], f"{len(names) - 4} more"]
