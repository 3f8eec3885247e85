"""The command line. It imports nothing heavy, so that --help answers at once."""

import errno
from collections.abc import Sequence
from typing import Annotated

import typer

from matchlift.commands import (
    analyze,
    demo,
    exits,
    grade,
    init,
    plan,
    run,
    sheet,
    trails,
    trials,
    verify,
)
from matchlift.commands.flags import GroupedHelp
from matchlift.data.errors import InputError
from matchlift.display.terminal import say

_NO_ROOM = (
    "What was finished is kept. Free some space there, or use another disk (--out for results, "
    "TMPDIR for scratch files), and run the command again."
)

app = typer.Typer(
    name="matchlift",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"matchlift {version('matchlift')}")
        raise typer.Exit


@app.callback()
def _matchlift(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Did this change to the prompt change what the model does, by how much, and can the design
    be trusted?"""


# Commands, in the order that --help lists them.
app.command()(demo.demo)
app.command(cls=GroupedHelp)(analyze.analyze)
app.command(cls=GroupedHelp)(analyze.report)
app.command(cls=GroupedHelp)(trials.trials)
app.command()(verify.verify)
app.command()(init.init)
app.command()(plan.plan)
app.command()(run.run)
app.command()(grade.grade)
app.command(cls=GroupedHelp)(sheet.sheet)
app.add_typer(trails.app, name="trails")


def main(args: Sequence[str] | None = None) -> int:
    """Run a command and give its exit code. Bad input gets a message and no traceback."""
    try:
        app(args=args, prog_name="matchlift")
    except InputError as error:
        say(f"Error: {error}", error=True)
        return exits.BAD_INPUT
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        remedy = f". {_NO_ROOM}" if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else ""
        say(f"Error: {place}{error.strerror or error}{remedy}", error=True)
        return exits.BAD_INPUT
    except SystemExit as stop:
        if stop.code == exits.INTERRUPTED:
            say("Interrupted. What was finished is kept; run the command again.", error=True)
        if isinstance(stop.code, str):
            raise
        return stop.code or 0
    return 0
