"""`matchlift run`: lock on first use, collect, resume."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from matchlift.commands import exits
from matchlift.commands.collecting import (
    Amend,
    BaseUrl,
    Concurrency,
    InputPrice,
    KeyEnv,
    MaxCost,
    OutputPrice,
    Trust,
    exit_if_stopped,
    given,
    show_entry,
    show_summary,
    warn,
)
from matchlift.commands.grade import run_grader
from matchlift.data.errors import InputError
from matchlift.display.terminal import progress, say

if TYPE_CHECKING:
    from matchlift.harness.core import Summary
    from matchlift.workflows.running import Run


def run(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A study folder.")],
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Ask this model; repeatable. Default: the study's."),
    ] = None,
    base_url: BaseUrl = None,
    key_env: KeyEnv = None,
    input_price: InputPrice = None,
    output_price: OutputPrice = None,
    max_cost: MaxCost = None,
    concurrency: Concurrency = None,
    scripted: Annotated[
        list[str] | None,
        typer.Option(metavar="PLAYER", help="Ask a built-in scripted player; repeatable."),
    ] = None,
    pilot: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Only try N items in every cell, and lock nothing."),
    ] = None,
    amend: Amend = None,
    trust: Trust = False,
) -> None:
    """Collect a study's trials. The first run locks it; a later one resumes.

    A study from elsewhere first shows the code that it would run and where its keys would go.
    """
    from matchlift.workflows.running import prepare_run

    if pilot and amend is not None:
        raise InputError("A pilot locks nothing, so there is nothing to amend. Leave out --amend.")
    endpoint = {"base_url": base_url, "key_env": key_env}
    flags = given(endpoint | {"input_price": input_price, "output_price": output_price})
    limits = given({"max_cost": max_cost, "concurrency": concurrency})
    folder = directory.parent if directory.name == "study.toml" else directory
    resumes = not pilot and amend is None
    prepared = prepare_run(
        folder, model or [], scripted or [], flags, limits, resumes=resumes, trust=trust
    )
    if pilot:
        _pilot(prepared, pilot)
        return
    summary = run_study(prepared, amend)
    exit_if_stopped(summary)
    _grade(prepared, summary.cost, amend, trust)
    say(f"Next: matchlift report {shlex.quote(str(folder))}")


def run_study(prepared: "Run", amend: str | None = None) -> "Summary":
    """Collect, and print what was done."""
    from matchlift.harness.collect import collect
    from matchlift.harness.locking.declaration import analysis_plan, design

    study = prepared.study
    with progress() as report:
        summary = collect(
            prepared.task,
            prepared.folder,
            prepared.models,
            prepared.settings,
            seed=study.seed,
            only=prepared.asked,
            design=design(study),
            analysis=analysis_plan(study),
            amend=amend,
            progress=report,
            on_lock=show_entry,
            warn=warn,
        )
    show_summary(summary)
    return summary


def _grade(prepared: "Run", spent: float, amend: str | None, trust: bool) -> None:
    """Run each grader that has a model, on what is left of the study's spending cap."""
    graders = prepared.study.graders
    for name in graders:
        if not graders[name].tag and name not in prepared.graders:
            folder = shlex.quote(str(prepared.folder))
            command = f"matchlift grade {folder} --model NAME --base-url URL"
            say(f"The grader {name} has no model. To have its outcome: {command}")
    if not prepared.graders:
        return
    from matchlift.sources import locate
    from matchlift.workflows.grading import allow_grading, prepare_grading

    source = locate(prepared.folder / "study.toml")
    allow_grading(source, prepared.graders, {}, resumes=amend is None, trust=trust)
    for name, spec in prepared.graders.items():
        limits = prepared.grader_limits(name, spent)
        summary = run_grader(prepare_grading(name, source), spec, limits, amend)
        exit_if_stopped(summary)
        spent += summary.cost


def _pilot(prepared: "Run", items: int) -> None:
    from matchlift.display.collection import show_cost, show_exchanges
    from matchlift.display.summary import show_findings
    from matchlift.workflows.pilot import run_pilot

    with progress() as report:
        pilot = run_pilot(prepared, items, report)
    if pilot.file:
        show_exchanges(pilot.replies, pilot.scores)
        show_summary(pilot.summary)
        if pilot.findings:
            show_findings(pilot.findings)
        say("\nThe whole run", style="bold")
        show_cost(pilot.cost, prepared.study)
        command = shlex.join(
            ["matchlift", "plan", str(prepared.folder), "--pilot", str(pilot.file)]
        )
        say(f"\nNothing was locked, so edit the study freely. These trials are in {pilot.file}.")
        say(f"To size the study from them: {command}")
    if pilot.summary.stopped:
        say(f"Stopped. {pilot.summary.stopped}", error=True)
        raise typer.Exit(exits.BAD_INPUT if pilot.summary.needs_user else exits.INCOMPLETE)
