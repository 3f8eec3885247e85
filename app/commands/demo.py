"""`matchlift demo`: the game study from start to finish, with scripted players."""

from pathlib import Path
from typing import Annotated

import typer

from matchlift.commands.init import TieBreak, require_empty, write_files
from matchlift.commands.run import run_study
from matchlift.data.errors import InputError
from matchlift.display.terminal import say


def demo(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for the study and its report.")
    ] = Path("matchlift-demo"),
    tie_break: Annotated[
        TieBreak, typer.Option(help="first-cell puts most targets on cell 0, to show the trap.")
    ] = TieBreak.balanced,
    format: Annotated[
        str, typer.Option(metavar="LIST", help="Of html, pdf and docx, separated by commas.")
    ] = "html,pdf,docx",
) -> None:
    """Play two games with five scripted players, and report. Needs no key and no model."""
    from matchlift.commands.analyze import report
    from matchlift.data.study.collection import GamesSpec
    from matchlift.data.study.file import STUDY_FILE
    from matchlift.harness.tasks.starters import games_study
    from matchlift.workflows.running import prepare_run

    games = GamesSpec(blocks=36, boards=36, tie_break=tie_break.value)
    study = games_study(games, seed=1, response_format="text", demo=True)
    if not ((out / STUDY_FILE).is_file() and (out / STUDY_FILE).read_bytes() == study.encode()):
        require_empty(out)
        write_files(out, {STUDY_FILE: study})
    say("The players are scripted and their prices made up: no model is asked, nothing is spent.")
    if stopped := run_study(prepare_run(out)).stopped:
        raise InputError(stopped)
    say()
    report([out], format=format)
