"""`matchlift verify`."""

from pathlib import Path
from typing import Annotated

import typer

from matchlift.commands import exits
from matchlift.display.terminal import say


def verify(
    directory: Annotated[
        Path, typer.Argument(metavar="DIR", help="A results folder or a study folder.")
    ],
    trust: Annotated[
        bool, typer.Option("--trust", help="Run a study's own Python to score its replies again.")
    ] = False,
) -> None:
    """Check that reports still match their data, lock and results."""
    from matchlift.workflows import verification

    audit = verification.verify(directory, trust=trust)
    for line in audit.checked:
        say(f"Checked {line}", style="dim")
    for problem in audit.problems:
        say(problem, style="bold red")
    for note in audit.notes:
        say(note)
    if audit.problems:
        raise typer.Exit(exits.BAD_INPUT)
    say("Everything matches.")
