"""`matchlift run`: lock on first use, collect, resume."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from matchlift import exits
from matchlift.terminal import progress, say, show_table

if TYPE_CHECKING:
    from matchlift.data.runs.lock import LockEntry
    from matchlift.harness.runner import Summary


def _dollars(text: str) -> Any:
    return typer.Option(metavar="DOLLARS", min=0, help=text)


def run(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A study folder.")],
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Ask this model; repeatable. Default: the study's."),
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="An OpenAI-compatible endpoint.")
    ] = None,
    key_env: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The environment variable that holds that URL's key."),
    ] = None,
    input_price: Annotated[float | None, _dollars("For a million prompt tokens.")] = None,
    output_price: Annotated[float | None, _dollars("For a million tokens of reply.")] = None,
    max_cost: Annotated[float | None, _dollars("Stop before the study has cost more.")] = None,
    concurrency: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Requests at a time.")
    ] = None,
    scripted: Annotated[
        list[str] | None,
        typer.Option(metavar="PLAYER", help="Ask a built-in scripted player; repeatable."),
    ] = None,
    amend: Annotated[
        str | None, typer.Option(metavar="REASON", help="Record a change to a locked study.")
    ] = None,
) -> None:
    """Collect a study's trials. The first run locks it; a later one resumes.

    A Python function that the study names, as a model or a scorer, is run.
    """
    endpoint = {"base_url": base_url, "key_env": key_env}
    prices = {"input_price": input_price, "output_price": output_price}
    limits = {"max_cost": max_cost, "concurrency": concurrency}
    folder = directory.parent if directory.name == "study.toml" else directory
    summary = run_study(folder, model or [], scripted or [], endpoint | prices, limits, amend)
    if summary.stopped:
        say(f"Stopped. {summary.stopped}", error=True)
        say(
            f"{summary.remaining:,} trials are not collected, and count against no model. "
            "Run the command again to resume.",
            error=True,
        )
        raise typer.Exit(exits.BAD_INPUT if summary.needs_user else exits.INCOMPLETE)
    say(f"Next: matchlift report {shlex.quote(str(folder))}")


def run_study(
    folder: Path,
    names: list[str],
    scripted: list[str],
    model_flags: dict[str, Any],
    run_flags: dict[str, Any],
    amend: str | None = None,
) -> "Summary":
    """Collect, and print what was done. A flag that is None was not given."""
    from matchlift.collection import check_analysable
    from matchlift.data.study.file import build_study, load_study
    from matchlift.harness import tasks
    from matchlift.harness.client.roster import choose_models
    from matchlift.harness.locking.declaration import analysis_plan, design
    from matchlift.harness.runner import collect

    study = load_study(folder / "study.toml")
    task = tasks.load_task(study, folder)
    models, asked = choose_models(folder, study, names, scripted, _given(model_flags))
    declared = study.run.model_dump() if study.run else {}
    settings = build_study({"run": declared | _given(run_flags)}, "The command line").run
    assert settings is not None
    check_analysable(task, study)
    with progress() as report:
        summary = collect(
            task,
            folder,
            models,
            settings,
            seed=study.seed,
            only=asked,
            design=design(study),
            analysis=analysis_plan(study),
            amend=amend,
            progress=report,
            on_lock=_show_entry,
            warn=_warn,
        )
    _show_summary(summary)
    return summary


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def _show_entry(entry: "LockEntry") -> None:
    if entry.kind == "lock":
        say(f"Locked {entry.contents.trials:,} trials a model. SHA-256: {entry.sha256}")
        return
    say("Amended:" if entry.kind == "amendment" else "Recorded in the lock:")
    say("\n".join(f"  {change}" for change in entry.changes))
    if entry.superseded:
        say(f"{entry.superseded:,} replies stay in the log, but no longer count.")
    if entry.rescored:
        say(f"{entry.rescored:,} replies have a new score.")


def _show_summary(summary: "Summary") -> None:
    from matchlift.data.runs.log import STATUSES

    seen = [name for name in STATUSES if any(name in each for each in summary.statuses.values())]
    if seen:
        rows = [
            [model, *(f"{counts.get(name, 0):,}" for name in seen)]
            for model, counts in summary.statuses.items()
        ]
        show_table(["model", *seen], rows, right=seen)
    said = [f"{summary.collected:,} trials collected now"]
    said += [f"{summary.finished:,} of {summary.finished + summary.remaining:,} in all"]
    said += [f"{summary.resent:,} requests sent again"] * bool(summary.resent)
    said += [f"${summary.cost:,.4f} spent"] * bool(summary.cost)
    say("; ".join(said) + ".")
    for warning in summary.warnings:
        _warn(warning)


def _warn(warning: str) -> None:
    say(f"Warning: {warning}", error=True)
