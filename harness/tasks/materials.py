"""The prompts that a report shows: one item's in every cell, for each group and wording."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from matchlift.data.errors import InputError
from matchlift.data.results.protocol import PromptRow
from matchlift.data.runs.lock import LOCK, LockedProtocol, read_plan
from matchlift.data.study import Study
from matchlift.data.study.file import build_study
from matchlift.data.trials import cell_name
from matchlift.harness.core.interface import Json
from matchlift.harness.tasks import load_task


def shown_prompts(folder: Path, contents: LockedProtocol, study: Study) -> list[PromptRow]:
    """Rendered again from the locked design. One that no longer has its locked hash is left out."""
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
