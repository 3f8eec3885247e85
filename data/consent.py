"""Consent to what a study that somebody sent would do on this machine.

Each answer is an empty file in the user's cache, named by a hash of the study's place and of the
thing allowed. Nothing that comes in a study's folder can stand for it.
"""

import secrets
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from matchlift.data.cache import cache_folder
from matchlift.data.errors import InputError, quoted
from matchlift.data.files import json_sha256

# Tells the folder that `init` wrote from one that is later unpacked in its place.
MARK = ".matchlift-id"


@dataclass(frozen=True)
class Reach:
    """One thing that needs consent.

    `action` completes "It would …". Consent lapses when the action or its `content` changes, which
    is whatever else the answer rests on, such as the hash of code.
    """

    action: str
    content: str = ""


def require(folder: Path, reaches: Iterable[Reach], trust: bool = False) -> None:
    """Return if the study in `folder` may do all these things, and otherwise raise `InputError`.

    A study made here may. For another, what has not been allowed before is put to the user in one
    question, and a yes is remembered. `trust` is that yes, given in advance.
    """
    if not (asked := not_allowed(folder, reaches)):
        return
    if not trust:
        actions = dict.fromkeys(f"  - {quoted(reach.action, 2000)[1:-1]}" for reach in asked)
        head = f"The study in {quoted(folder, 500)} was not made here with `matchlift init`."
        _confirm("\n".join([f"{head} It would:", *actions]))
    allow(folder, asked)


def not_allowed(folder: Path, reaches: Iterable[Reach]) -> list[Reach]:
    """Those of `reaches` that `require` would ask about."""
    if (made_here := _made_here(folder)) and _answer(folder, made_here).exists():
        return []
    return [reach for reach in reaches if not _answer(folder, reach).exists()]


def allow(folder: Path, reaches: Iterable[Reach]) -> None:
    """Remember consent. If it cannot be stored, the user is only asked again."""
    with suppress(OSError):
        for reach in reaches:
            answer = _answer(folder, reach)
            answer.parent.mkdir(parents=True, exist_ok=True)
            answer.touch()


def mark_made_here(folder: Path) -> None:
    """Make the study the user's own, with all their later edits, while it stays in this place."""
    (folder / MARK).unlink(missing_ok=True)
    (folder / MARK).write_text(secrets.token_hex(16) + "\n", encoding="ascii")
    allow(folder, filter(None, [_made_here(folder)]))


def outside_files(folder: Path, paths: Iterable[str | Path]) -> Iterator[Reach]:
    """A reach for each path that leads out of `folder`, by its name or by a link in or below it."""
    home = folder.resolve()
    for named in paths:
        path = (folder / Path(named).expanduser()).resolve()
        links = filter(Path.is_symlink, path.rglob("*")) if path.is_relative_to(home) else ()
        for target in (path, *map(Path.resolve, links)):
            if not target.is_relative_to(home):
                yield Reach(f"use {target}, which is outside its folder")


def _confirm(description: str) -> None:
    remedy = "Nothing was done. Read the study, and if you trust it, run the command with --trust."
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise InputError(f"{description}\n{remedy}")
    print(f"{description}\nAllow this? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InputError(remedy)


def _made_here(folder: Path) -> Reach | None:
    if not (folder / MARK).is_file():
        return None
    with (folder / MARK).open("rb") as mark:
        return Reach("do anything", mark.read(32).hex())


def _answer(folder: Path, reach: Reach) -> Path:
    name = json_sha256([str(folder.resolve()), reach.action, reach.content])
    return cache_folder() / "consent" / name
