"""The flags and messages of the commands that send requests."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from matchlift.commands import exits
from matchlift.data.numbers import dollars
from matchlift.display.terminal import say, show_table

if TYPE_CHECKING:
    from matchlift.data.runs.lock import LockEntry
    from matchlift.harness.core import Summary


def _money_option(text: str) -> Any:
    return typer.Option(metavar="DOLLARS", min=0, help=text)


BaseUrl = Annotated[str | None, typer.Option(metavar="URL", help="An OpenAI-compatible endpoint.")]
KeyEnv = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The environment variable that holds that URL's key."),
]
InputPrice = Annotated[float | None, _money_option("For a million prompt tokens.")]
OutputPrice = Annotated[float | None, _money_option("For a million tokens of reply.")]
MaxCost = Annotated[float | None, _money_option("Stop before the cost over all runs is higher.")]
Concurrency = Annotated[int | None, typer.Option(metavar="N", min=1, help="Requests at a time.")]
Amend = Annotated[
    str | None, typer.Option(metavar="REASON", help="Record a change to what was locked.")
]
Trust = Annotated[
    bool,
    typer.Option(
        "--trust", help="Allow a study from elsewhere to run its code, send keys and read files."
    ),
]


def exit_if_stopped(summary: "Summary") -> None:
    if summary.stopped:
        say(f"Stopped. {summary.stopped}", error=True)
        say(
            f"{summary.remaining:,} trials are not collected, and count against no model. "
            "Run the command again to resume.",
            error=True,
        )
        raise typer.Exit(exits.BAD_INPUT if summary.needs_user else exits.INCOMPLETE)


def given(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def show_entry(entry: "LockEntry") -> None:
    if entry.kind == "lock":
        say(f"Locked {entry.contents.trials:,} trials a model. SHA-256: {entry.sha256}")
        return
    say("Amended:" if entry.kind == "amendment" else "Recorded in the lock:")
    say("\n".join(f"  {change}" for change in entry.changes))
    if entry.superseded:
        say(f"{entry.superseded:,} replies stay in the log, but no longer count.")
    if entry.rescored:
        say(f"{entry.rescored:,} replies have a new score.")


def show_summary(summary: "Summary") -> None:
    from matchlift.data.runs.log import STATUSES

    seen = [name for name in STATUSES if any(name in each for each in summary.statuses.values())]
    if seen:
        rows = [
            [model, *(f"{counts.get(name, 0):,}" for name in seen)]
            for model, counts in summary.statuses.items()
        ]
        show_table(["model", *seen], rows, right=seen)
    total = summary.finished + summary.remaining
    parts = [
        f"{summary.collected:,} trials collected now",
        f"{summary.finished:,} of {total:,} in all",
    ]
    if summary.resent:
        parts.append(f"{summary.resent:,} requests sent again")
    if summary.cost:
        parts.append(f"{dollars(summary.cost, 4)} spent")
    say("; ".join(parts) + ".")
    for warning in summary.warnings:
        warn(warning)


def warn(warning: str) -> None:
    say(f"Warning: {warning}", error=True)
