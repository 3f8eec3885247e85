"""The one door for files that an earlier release wrote. Nothing behind it knows of old forms.

Each function takes what was read, after its hashes have been checked, and gives it as this release
would have stored it. No file is rewritten. Logs and the records of a report's versions have kept
their first form, and need no step. `tests/formats` holds what each release wrote.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields
from typing import Any

import polars as pl

from matchlift.data.findings import Finding
from matchlift.data.results import protocol, replay, review  # noqa: F401 (they declare tables)
from matchlift.data.results.questions import SubgroupRow
from matchlift.data.rows import Row


def study(settings: dict[str, Any]) -> None:
    """Upgrade, in place, the settings of a study file, or those that a lock holds."""
    priors = settings.get("priors")
    if isinstance(priors, dict):
        # Until 0.2.0 this was stored in every study, though it scaled a flat prior.
        priors.pop("level", None)
    trails = settings.get("trails")
    if isinstance(trails, dict) and isinstance(trails.get("attributes"), dict):
        # Until 0.2.0 a subgroup with a rule of its own was declared among the trails.
        described = trails.pop("attributes")
        named = settings.get("subgroup") or {}
        if not isinstance(named, dict):
            named = {str(name): {} for name in (named if isinstance(named, list) else [named])}
        settings["subgroup"] = (described | named | described) or None
        if not trails:
            del settings["trails"]


def lock_entry(entry: Mapping[str, Any]) -> dict[str, Any]:
    """One entry of lock.json."""
    contents = entry["contents"]
    findings = [_finding(record) for record in contents.get("findings", ())]
    return {**entry, "contents": {**contents, "findings": findings}}


def tables(stored: Mapping[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """The tables of a results folder or a version. Those that are no longer written are kept."""
    upgraded = dict(stored)
    if "attributes" in stored and SubgroupRow.TABLE not in stored:
        # 0.1.0 had subgroups only in this table.
        upgraded[SubgroupRow.TABLE] = stored["attributes"].rename({"attribute": "column"})
    if Finding.TABLE in stored and "templates" not in stored[Finding.TABLE].columns:
        records = [_finding(record) for record in stored[Finding.TABLE].iter_rows(named=True)]
        upgraded[Finding.TABLE] = Finding.to_frame(map(Finding.from_record, records))
    for kind in row_types():
        if kind.TABLE in upgraded:
            upgraded[kind.TABLE] = _with_later_columns(upgraded[kind.TABLE], kind)
    return upgraded


def numbers(stored: pl.DataFrame) -> pl.DataFrame:
    """A version's numbers.csv. 0.1.0 had no prefix, and so no column for the name without it."""
    return stored if "name" in stored.columns else stored.with_columns(name=pl.col("variable"))


def _finding(record: Mapping[str, Any]) -> dict[str, Any]:
    """Until 0.2.0 a finding was a finished sentence, which is kept as it is."""
    if "templates" in record:
        return dict(record)
    parts = {
        "seen": {"text": record["message"]},
        "scope": {},
        "templates": {"reason": "{text:verbatim}"},
    }
    return {**record, **{name: json.dumps(part) for name, part in parts.items()}}


def row_types(base: type[Row] = Row) -> Iterator[type[Row]]:
    """The type of each table, among the modules that have been imported."""
    for kind in base.__subclasses__():
        if "TABLE" in vars(kind):
            yield kind
        yield from row_types(kind)


def _with_later_columns(table: pl.DataFrame, kind: type[Row]) -> pl.DataFrame:
    """A column that the table lacks has its field's default, or else is empty."""
    defaults = {field.name: field.default for field in fields(kind) if field.default is not MISSING}
    return table.with_columns(
        pl.repeat(
            defaults.get(name, "" if dtype == pl.String else None), pl.len(), dtype=dtype
        ).alias(name)
        for name, dtype in kind.columns().items()
        if name not in table.columns
    )
