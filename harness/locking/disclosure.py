"""What a report must say about how trials were collected: the protocol, usage and findings."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from matchlift.data.errors import InputError
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.results import Part
from matchlift.data.results.protocol import UsageRow
from matchlift.data.runs.lock import LockedProtocol, LockEntry, changed_settings, differences
from matchlift.data.runs.log import DELIVERY, LOG, STATUSES, LogReader, read_unanswered
from matchlift.data.study import Study
from matchlift.data.study.collection import ModelSpec, RunSpec
from matchlift.data.trials import NOT_COLLECTED
from matchlift.harness.client.providers import NEWER_LIMIT, ignored_settings
from matchlift.harness.client.roster import known_models
from matchlift.harness.locking.declaration import (
    SENT,
    analysis_plan,
    comparable_plans,
    design,
    design_changes,
    locked_settings,
)
from matchlift.harness.locking.delivery import delivery_findings

ALTERED_LOG = FindingKind(
    "altered-log",
    "qualify",
    "In {log}, {edited:?line {edited} was edited, or a line before it was removed. }"
    "{doubled:?line {doubled} repeats an earlier trial.}",
    "These trials are not as the runner recorded them.",
    remedy="Restore the log from a copy.",
    severity="error",
)
UNPLANNED = FindingKind(
    "unplanned-analysis",
    "qualify",
    "This analysis departs from the locked plan ({changes}{more:?, with {more} more}).",
    "What follows from these choices is exploratory.",
    remedy="Report it as such, beside the planned analysis.",
)
CHANGED_STUDY = FindingKind(
    "changed-study",
    "qualify",
    "The study no longer says what was locked ({changes}{more:?, with {more} more}).",
    "The trials follow the lock.",
    remedy="Undo the change, or record it with matchlift run --amend.",
)
AMENDED = FindingKind(
    "amended",
    "qualify",
    "The protocol was amended after {replies:#reply/replies} had been collected "
    "({changes}{more:?, with {more} more}).",
    "The change may have been shaped by them. The reason given: {why:verbatim}",
    severity="note",
)
UNCOLLECTED = FindingKind(
    "not-collected",
    "qualify",
    "{model} has no reply in {n} of its {planned} trials{cause:? (the last cause: {cause})}.",
    "Such trials are not scored, and its estimates rest on the others.",
    remedy="matchlift run collects them.",
)
IGNORED = FindingKind(
    "ignored-setting",
    "qualify",
    "The provider of {model} accepts {settings} but ignores {settings:it/them}.",
    "Its replies were sampled as if {settings:it was/they were} not set.",
    remedy="Do not report {settings:it/them} as used for this model.",
)


def disclose(
    frame: pl.DataFrame, reader: LogReader, entries: Sequence[LockEntry], study: Study
) -> tuple[pl.DataFrame, Part, dict[str, Any]]:
    """The trials of the models that count, the tables and findings, and the manifest's record."""
    contents = reader.contents
    models = known_models(reader.folder, study)
    lost, causes = _unanswered(reader)
    excluded = _excluded(frame, models, causes)
    frame = frame.filter(~pl.col("model").is_in([each["model"] for each in excluded]))
    if frame.is_empty():
        why = "; ".join(f"{each['model']}: {each['reason']}" for each in excluded)
        raise InputError(
            f"{reader.folder} has no reply from a model that counts ({why}). Collect some with: "
            f"matchlift run {reader.folder}"
        )
    kept = frame["model"].unique(maintain_order=True).to_list()
    ignored = {name: _ignored(name, contents, frame) for name in kept}
    own = {name: _own_parameters(name, contents, frame, ignored[name]) for name in kept}
    plans = comparable_plans(contents.analysis, analysis_plan(study))
    protocol = {
        "lock": entries[0].sha256,
        "locked": entries[0].time,
        "current": entries[-1].sha256,
        "trials": contents.trials,
        "settings": contents.settings,
        "scoring": contents.scoring,
        "changes": [entry.model_dump(mode="json", exclude={"contents"}) for entry in entries[1:]],
        "excluded": excluded,
        "scripted": [name for name in kept if contents.models[name].spec.scripted],
        "parameters": {name: parameters for name, parameters in own.items() if parameters},
        "unplanned": differences(*plans),
        "unplanned_settings": [list(keys) for keys, _, _ in changed_settings(*plans)],
        "superseded": reader.superseded,
        "cost": round(reader.cost, 6),
    }
    usage = _usage(frame, lost)
    findings = (
        *_protocol_findings(protocol, reader, study),
        *_uncollected(usage, causes),
        *(IGNORED(model=name, settings=names) for name, names in ignored.items() if names),
        *delivery_findings(frame),
    )
    part = Part.join([contents.about(), Part(rows=usage, findings=findings)])
    return frame.drop(*DELIVERY), part, protocol


def _ignored(name: str, contents: LockedProtocol, frame: pl.DataFrame) -> list[str]:
    """The settings that were sent to a model to no effect."""
    spec, settings = contents.models[name].spec, contents.settings
    shared = [key for key in SENT if settings[key] not in (None, "text")]
    sent = [key for key in (*shared, *settings["parameters"]) if key not in spec.omit]
    thinks = frame.filter(model=name)["reasoning"].is_not_null().any()
    return ignored_settings(spec, dict.fromkeys([*sent, *spec.parameters]), thinks)


def _own_parameters(
    name: str, contents: LockedProtocol, frame: pl.DataFrame, ignored: Sequence[str]
) -> dict[str, Any]:
    """How a model's requests differed from the study's settings."""
    spec = contents.models[name].spec
    own: dict[str, Any] = dict.fromkeys(spec.omit, "not sent") | spec.parameters
    if NEWER_LIMIT in frame.filter(model=name)["raw:max_tokens_field"]:
        own.setdefault(NEWER_LIMIT, own.pop("max_tokens", contents.settings["max_tokens"]))
    return own | dict.fromkeys(ignored, "ignored by the provider")


def _unanswered(reader: LogReader) -> tuple[Counter[str], dict[str, str]]:
    """Each model's requests in trials that were given up, and the last cause."""
    lost, causes = Counter[str](), {}
    for line in read_unanswered(reader.folder):
        lost[line["model"]] += line["attempts"]
        causes[line["model"]] = line["cause"]
    return lost, causes


def _excluded(
    frame: pl.DataFrame, models: Mapping[str, ModelSpec], causes: Mapping[str, str]
) -> list[dict[str, Any]]:
    replies = dict(frame.filter(pl.col("status") != NOT_COLLECTED)["model"].value_counts().rows())
    found = []
    for name, spec in models.items():
        if spec.excluded or name not in replies:
            silent = f"no reply was collected ({causes[name]})" if name in causes else "not run"
            found.append(
                {"model": name, "reason": spec.excluded or silent, "replies": replies.get(name, 0)}
            )
    return found


def _usage(frame: pl.DataFrame, lost: Mapping[str, int]) -> list[UsageRow]:
    status = pl.col("status")
    sums = frame.group_by("model", maintain_order=True).agg(
        *((status == name).sum().alias(name) for name in STATUSES),
        *(
            pl.when(pl.col(name).count() > 0).then(pl.col(name).sum())
            for name in ("input_tokens", "output_tokens", "cost")
        ),
        n_planned=pl.len(),
        resent=(pl.col("attempts") - 1).sum(),
        n_uncosted=((status != NOT_COLLECTED) & pl.col("cost").is_null()).sum(),
        median_seconds=pl.col("seconds").median(),
    )
    rows = UsageRow.from_frame(sums.with_columns(pl.col("cost").round(8)))
    return [replace(row, resent=row.resent + lost.get(row.model, 0)) for row in rows]


def _protocol_findings(
    protocol: Mapping[str, Any], reader: LogReader, study: Study
) -> Iterator[Finding]:
    yield from altered_log(reader)
    if unplanned := protocol["unplanned"]:
        yield UNPLANNED(**_some(unplanned))
    if drift := _drift(reader.contents, study):
        yield CHANGED_STUDY(**_some(drift))
    for change in protocol["changes"]:
        if change["kind"] == "amendment" and change["replies"]:
            yield AMENDED(
                replies=change["replies"], why=change["reason"], **_some(change["changes"])
            )


def altered_log(reader: LogReader, log: str = LOG, outcome: str = "") -> Iterator[Finding]:
    """If the log that `reader` has read through is not as it was written. `log` is its name."""
    if reader.altered or reader.doubled:
        edited, doubled = reader.altered[:8], reader.doubled[:8]
        yield ALTERED_LOG(outcome=outcome, log=log, edited=edited, doubled=doubled)


def _drift(contents: LockedProtocol, study: Study) -> list[str]:
    # The seed is left out, since --seed gives the analysis another.
    now = design(study) | {"seed": contents.design["seed"]}
    settings = locked_settings(study.run or RunSpec())
    return design_changes(contents.design, now) + differences(contents.settings, settings, "run")


def _some(changes: Sequence[str], most: int = 4) -> dict[str, Any]:
    return {"changes": changes[:most], "more": len(changes[most:])}


def _uncollected(usage: Sequence[UsageRow], causes: Mapping[str, str]) -> Iterator[Finding]:
    for row in usage:
        if row.not_collected:
            yield UNCOLLECTED(
                model=row.model,
                matters=row.not_collected > 0.1 * row.n_planned,
                n=row.not_collected,
                planned=row.n_planned,
                cause=causes.get(row.model),
            )
