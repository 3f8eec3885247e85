"""A collected study's prompts, which its log holds only as hashes, rendered again."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

from matchlift.data.errors import InputError
from matchlift.data.results.protocol import PromptRow
from matchlift.data.runs.lock import LOCK, LockedProtocol, read_plan
from matchlift.data.runs.log import LogReader, locked_contents
from matchlift.data.study import Study
from matchlift.data.study.file import build_study, load_study
from matchlift.data.trials import cell_name
from matchlift.harness.core.interface import Json, Request, Task, Value
from matchlift.harness.core.plan import scored_values
from matchlift.harness.tasks import load_task


def shown_prompts(folder: Path, contents: LockedProtocol, study: Study) -> list[PromptRow]:
    """One item's in every cell, for each group and wording, if they have their locked hashes."""
    try:
        task = load_task(build_study(contents.design, LOCK), folder)
    except InputError:
        return []
    trials, rows = task.trials(), []
    for index, depth, group, cell, line in _examples(folder, contents, study):
        request = task.render(trials[index], [{}] * depth) if index < len(trials) else None
        if request is None or request.sha256() != line["prompt"]:
            continue
        columns, turn = line["columns"], 1
        for message in request.messages:
            if message["role"] == "assistant":
                turn += 1
                continue
            rows.append(
                PromptRow(
                    group=group,
                    template=str(columns.get("template", "")),
                    item=columns["item"],
                    cell=cell,
                    turn=turn,
                    role=message["role"],
                    text=message["content"],
                )
            )
    return rows


def exchanges(folder: Path, wanted: pl.DataFrame, task: Task | None = None) -> pl.DataFrame:
    """The `prompt_text` that was sent and the `tool_calls` that came, by `model` and `trial`.

    A prompt is null where the study's files no longer give the one that was sent. `task` is
    that of the folder's log, if the folder holds no study.
    """
    contents = locked_contents(folder)
    try:
        locked = build_study(contents.design, LOCK)
        design = {name: getattr(locked, name) for name in contents.design}
        task = task or load_task(load_study(folder).model_copy(update=design), folder)
    except InputError:
        return pl.select(prompt_text=pl.repeat(None, wanted.height, dtype=pl.String))
    trials, texts = task.trials(), dict[str, str]()

    def render(index: int, earlier: Sequence[Mapping[str, Value]]) -> None:
        if index < len(trials):
            request = task.render(trials[index], earlier)
            texts[request.sha256()] = _as_text(request)

    plan = list(read_plan(folder, contents))
    for index, line in enumerate(plan):
        if "after" not in line and line["prompt"] not in texts:
            render(index, [])
    planned = {line["trial"]: line["prompt"] for line in plan if "after" not in line}
    raws: dict[tuple[str, str], Json] = {}
    told: dict[tuple[str, int | None], list[dict[str, Value]]] = {}
    # Only the log tells of tool calls, and of the replies that a later prompt quotes.
    needs_log = locked.replay or len(planned) < len(plan)
    for _, index, record in LogReader(folder, contents).counted() if needs_log else ():
        earlier = told.get((record["model"], plan[index].get("after")), [])
        told[record["model"], index] = [*earlier, scored_values(record, task.outputs())]
        raws[record["model"], record["trial"]] = record["raw"]
        if earlier:
            render(index, earlier)
    places = {sha256: place for place, sha256 in enumerate(texts)}
    at, calls = [], []
    for model, trial in wanted.select("model", "trial").iter_rows():
        raw = raws.get((model, trial), {})
        at.append(places.get(planned.get(trial) or raw.get("prompt", "")))
        calls.append((raw.get("message") or {}).get("tool_calls"))
    prompts = pl.Series("prompt_text", list(texts.values()), dtype=pl.String)
    frame = prompts.gather(pl.Series(at, dtype=pl.UInt32)).to_frame()
    if not any(calls):
        return frame
    return frame.with_columns(tool_calls=pl.Series([json.dumps(c) if c else None for c in calls]))


def _as_text(request: Request) -> str:
    """One message as it stands, and several each after its role."""
    texts = []
    for message in request.messages:
        parts = (message.get(key) for key in ("content", "tool_calls"))
        text = "\n".join(p if isinstance(p, str) else json.dumps(p) for p in parts if p)
        texts.append(text if len(request.messages) == 1 else f"{message['role']}: {text}")
    return "\n\n".join(texts).encode(errors="replace").decode()


def _examples(
    folder: Path, contents: LockedProtocol, study: Study
) -> Iterator[tuple[int, int, str, str, Json]]:
    """For each group and wording, the first item that has it, and its last request in each cell."""
    by = study.columns.by_columns

    def group_of(columns: Json) -> str:
        return str(columns.get(by[0], "")) if len(by) == 1 else _named(by, columns)

    firsts: dict[tuple[str, str], str] = {}
    for columns in (line["columns"] for line in read_plan(folder, contents)):
        firsts.setdefault((group_of(columns), str(columns.get("template"))), columns["item"])
    items = set(firsts.values())
    chosen: dict[tuple[str, str, str], tuple[int, int, Json]] = {}
    depths: dict[int, int] = {}
    for index, line in enumerate(read_plan(folder, contents)):
        if (columns := line["columns"])["item"] in items:
            depth = depths[index] = depths[line["after"]] + 1 if "after" in line else 0
            example = f"{columns['item']}/{columns.get('template')}"
            key = group_of(columns), example, _named(study.factors, columns)
            if key not in chosen or depth > chosen[key][1]:
                chosen[key] = index, depth, line
    for (group, _, cell), (index, depth, last) in chosen.items():
        yield index, depth, group, cell, last


def _named(names: Iterable[str], columns: Json) -> str:
    return cell_name({name: str(columns.get(name, "")) for name in names})
