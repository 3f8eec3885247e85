"""A replay study to edit: for a user's episodes, or the simulated example."""

import os
import re
from collections.abc import Iterator, Mapping
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import Any

import tomli_w
from jinja2 import Environment, PackageLoader, StrictUndefined

from matchlift.data.errors import InputError
from matchlift.data.numbers import counted
from matchlift.data.study.file import STUDY_FILE, load_study
from matchlift.harness.tasks.replay.authors import author_names, near_twins
from matchlift.harness.tasks.replay.edits.passages import tool_names
from matchlift.harness.tasks.replay.episodes.episode import (
    Episode,
    number,
    read_episodes,
    read_tools,
)
from matchlift.harness.tasks.replay.episodes.messages import text_of
from matchlift.harness.tasks.replay.players import CHARACTERS
from matchlift.harness.tasks.replay.simulated import recordings
from matchlift.harness.tasks.replay.task import load_task

TEMPLATES = Path(str(files(__package__))) / "templates"
# Fields that are likely to be a starting value, or to name the run that an episode came from.
BASELINE = re.compile(r"(?i)start|before|baseline|prev|initial|current")
CLUSTER = re.compile(r"(?i)(game|run|session|trajectory|conversation|thread)([_-]?id)?")
UNCHANGED = re.compile(r"(?i)keep|hold|unchanged|no.?change|no.?op|status.?quo")


def init_replay(directory: Path, episodes: Path | None) -> list[str]:
    """Write the study into an empty folder, and say what to do next."""
    if episodes is None:
        write_example(directory)
        return ["This is the simulated example, with scripted players. For your own: --episodes."]
    recorded = read_episodes(episodes)
    first = next(recorded)
    rows, has_tools = [], True
    for episode in chain([first], recorded):
        rows.append(episode.fields)
        has_tools &= bool(episode.tools)
    shared = {
        name: [row[name] for row in rows]
        for name in rows[0]
        if all(row.get(name) not in (None, "") for row in rows)
    }
    context: dict[str, Any] = _common(shared) | {"episodes": _reference(episodes, directory)}
    lines = [f"Read {counted(len(rows), 'recorded episode')}."]
    lines += [
        f"If the authors {name} and {other} are one model, give them one name in {STUDY_FILE}."
        for name, other in near_twins(context["authors"].values())
    ]
    if _is_escalation(first):
        written = {STUDY_FILE: _render("escalation.toml", **context, needs_tools=not has_tools)}
        if not has_tools:
            written["tools.json"] = (TEMPLATES / "escalation-tools.json").read_text("utf-8")
            lines.append("They hold no tool schemas, so tools.json has reconstructed ones.")
    else:
        written = {STUDY_FILE: _render("own.toml", **context, **_guesses(first, shared))}
        lines.append(f"The lines marked EDIT in {STUDY_FILE} are guesses: make them your own.")
    _write(directory, written)
    try:
        load_task(load_study(directory), directory)
    except InputError as error:
        lines.append(f"Before it can run: {error}")
    return lines


def write_example(
    directory: Path, episodes: int = 24, models: Mapping[str, str] | None = None, seed: int = 1
) -> None:
    """The simulated study. `models` gives each model's scripted player."""
    models = models or {name: name for name in CHARACTERS}
    study = _render("example.toml", models=models)
    _write(directory, {STUDY_FILE: study, **recordings(episodes, list(models), seed)})


def _write(directory: Path, texts: Mapping[str, str]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (directory / name).write_text(text, "utf-8", newline="\n")


def _render(template: str, **context: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__name__.rpartition(".")[0]),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["toml"] = _toml
    return environment.get_template(f"{template}.j2").render(context)


def _toml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return tomli_w.dumps({"_": value}).removeprefix("_ = ").strip()


def _reference(episodes: Path, directory: Path) -> str:
    """Relative if the episodes are in or beside the study, so that both can move together."""
    episodes, directory = episodes.resolve(), directory.resolve()
    near = episodes.is_relative_to(directory.parent)
    return (Path(os.path.relpath(episodes, directory)) if near else episodes).as_posix()


def _is_escalation(episode: Episode) -> bool:
    """Whether the episode speaks of the tools that the escalation template is written for."""
    text = "\n".join((*map(text_of, episode.messages), *tool_names(episode.tools)))
    return all(name in text for name in tool_names(read_tools(TEMPLATES / "escalation-tools.json")))


def _common(shared: Mapping[str, list[Any]]) -> dict[str, Any]:
    clusters = [name for name in shared if CLUSTER.fullmatch(name) and len(set(shared[name])) > 1]
    return {
        "cluster": next(iter(clusters), None),
        "authors": author_names(map(str, shared.get("original_model", ()))),
    }


def _guesses(episode: Episode, shared: Mapping[str, list[Any]]) -> dict[str, Any]:
    """An opening line and an outcome from the first episode, for the author to correct."""
    lines = (line.strip() for text in map(text_of, episode.messages) for line in text.splitlines())
    numbers = [
        (tool["function"]["name"], path, schema)
        for tool in episode.tools
        for path, schema in _numbers(tool["function"].get("parameters"), ())
    ]
    names = tool_names(episode.tools)
    numbers.append((next(iter(names), "my_tool"), (), {}))
    tool, path, schema = max(numbers, key=lambda field: "maximum" in field[2])
    low, high = number(schema.get("minimum")), number(schema.get("maximum"))
    starts = [name for name in shared if BASELINE.match(name) and path]
    starts = [name for name in starts if None not in map(number, shared[name])]
    return {
        "opening": re.split("[\ud800-\udfff]", next(filter(None, lines), ""))[0][:60],
        "tool": tool,
        "path": ".".join(path),
        "bounds": [low, high] if low is not None and high is not None and low < high else None,
        "baseline": next(iter(starts), None),
        "unchanged": [name for name in names if name != tool and UNCHANGED.search(name)],
    }


def _numbers(schema: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if not isinstance(schema, dict):
        return
    if path and schema.get("type") in ("integer", "number"):
        yield path, schema
    if isinstance(fields := schema.get("properties"), dict):
        for name, inner in fields.items():
            yield from _numbers(inner, (*path, name))
