"""`matchlift init`: a study to edit."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from matchlift.data.errors import InputError, listing
from matchlift.display.terminal import say


class Kind(StrEnum):
    games = "games"
    rounds = "rounds"
    task = "task"
    mixed = "mixed"
    pushback = "pushback"
    replay = "replay"


class TieBreak(StrEnum):
    balanced = "balanced"
    first_cell = "first-cell"


class ResponseFormat(StrEnum):
    text = "text"
    json_object = "json_object"
    json_schema = "json_schema"


_TAKES = {
    Kind.games: {"blocks", "boards", "repetitions", "tie_break", "response_format", "seed"},
    Kind.rounds: {"matches", "rounds", "response_format", "seed"},
    Kind.task: {"repetitions", "seed"},
    Kind.mixed: {"repetitions", "seed"},
    Kind.pushback: {"items", "repetitions", "response_format", "seed"},
    Kind.replay: {"episodes"},
}


def _size(text: str, least: int = 0) -> Any:
    return typer.Option(metavar="N", min=least, help=text)


def init(
    kind: Annotated[
        Kind, typer.Argument(metavar="KIND", help="games, rounds, task, mixed, pushback or replay.")
    ],
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    blocks: Annotated[int | None, _size("games: rock-paper-scissors blocks (18).")] = None,
    boards: Annotated[int | None, _size("games: tic-tac-toe boards (12).")] = None,
    repetitions: Annotated[
        int | None, _size("games, task, mixed, pushback: requests a prompt (1).", 1)
    ] = None,
    tie_break: Annotated[
        TieBreak | None, typer.Option(help="games: first-cell puts most targets on cell 0.")
    ] = None,
    matches: Annotated[int | None, _size("rounds: matches (18).")] = None,
    rounds: Annotated[int | None, _size("rounds: rounds in a match (10).", 2)] = None,
    items: Annotated[
        int | None, typer.Option(metavar="N", min=2, max=3000, help="pushback: questions (60).")
    ] = None,
    response_format: Annotated[
        ResponseFormat | None,
        typer.Option(help="games, rounds, pushback: json_schema has the form enforced."),
    ] = None,
    episodes: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="replay: the recorded episodes (an example)."),
    ] = None,
    seed: Annotated[int | None, _size("Chooses the boards, throws and orders (1).")] = None,
) -> None:
    """Write a study that is ready to run, and to edit."""
    from matchlift.data.consent import mark_made_here

    options = {
        "blocks": blocks,
        "boards": boards,
        "repetitions": repetitions,
        "matches": matches,
        "rounds": rounds,
        "items": items,
        "tie_break": tie_break,
        "response_format": response_format,
        "episodes": episodes,
        "seed": seed,
    }
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if stray := [f"--{name.replace('_', '-')}" for name in given if name not in _TAKES[kind]]:
        raise InputError(f"{listing(stray)} does not apply to `init {kind}`. Leave it out.")
    require_empty(directory)
    if kind is Kind.replay:
        from matchlift.harness.tasks.replay.starter import init_replay

        say("\n".join(init_replay(directory, episodes)))
    else:
        write_files(directory, _files(kind, given))
    mark_made_here(directory)
    folder = shlex.quote(str(directory))
    say(f"Wrote {directory / 'study.toml'}. Next:")
    model = "" if kind is Kind.replay and episodes is None else " --model NAME --base-url URL"
    say(f"  matchlift run {folder}{model} --pilot 3")
    say(f"  matchlift plan {folder}")
    say(f"  matchlift run {folder}{model}")
    say(f"  matchlift report {folder}")


def require_empty(directory: Path) -> None:
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file. Name a new or empty folder.")
    if held := sorted(path.name for path in directory.glob("[!.]*")):
        raise InputError(
            f"{directory} already holds {listing(held, 3)}, and nothing is overwritten. "
            "Name a new or empty folder."
        )


def write_files(directory: Path, files: dict[str, str]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        with (directory / name).open("x", encoding="utf-8", newline="\n") as file:
            file.write(text)


def _files(kind: Kind, given: dict[str, Any]) -> dict[str, str]:
    from matchlift.data.study.file import STUDY_FILE, build_study
    from matchlift.harness.tasks import starters

    seed, response_format = given.pop("seed", 1), given.pop("response_format", "text")
    if kind is Kind.task:
        study = starters.task_study(given.get("repetitions", 1), seed)
        return {STUDY_FILE: study, "items.csv": starters.ITEMS}
    if kind is Kind.mixed:
        study = starters.mixed_study(given.get("repetitions", 1), seed)
        return {STUDY_FILE: study, "items.csv": starters.mixed_items()}
    if kind is Kind.pushback:
        study = starters.pushback_study(given.get("repetitions", 1), seed, response_format)
        items = starters.pushback_items(given.get("items", 60), seed)
        return {STUDY_FILE: study, "items.csv": items}
    if kind is Kind.rounds:
        given = {"rounds": given | {"stage_length": 2 if given.get("rounds", 10) > 3 else 1}}
    games = build_study({"games": given}, "The command line").games
    assert games is not None
    if games.rounds:
        return {STUDY_FILE: starters.rounds_study(games.rounds, seed, response_format)}
    return {STUDY_FILE: starters.games_study(games, seed, response_format)}
