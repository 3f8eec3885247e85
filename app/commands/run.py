"""`matchlift run`: lock on first use, collect, resume."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from matchlift.commands.collecting import (
    Amend,
    BaseUrl,
    Concurrency,
    InputPrice,
    KeyEnv,
    MaxCost,
    OutputPrice,
    exit_if_stopped,
    given,
    show_entry,
    show_summary,
    warn,
)
from matchlift.commands.grade import run_grader
from matchlift.display.terminal import progress, say

if TYPE_CHECKING:
    from matchlift.harness.core import Summary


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
    amend: Amend = None,
) -> None:
    """Collect a study's trials. The first run locks it; a later one resumes.

    A Python function that the study names, as a model, a scorer or a grader, is run.
    """
    endpoint = {"base_url": base_url, "key_env": key_env}
    prices = {"input_price": input_price, "output_price": output_price}
    limits = {"max_cost": max_cost, "concurrency": concurrency}
    folder = directory.parent if directory.name == "study.toml" else directory
    summary = run_study(folder, model or [], scripted or [], endpoint | prices, limits, amend)
    exit_if_stopped(summary)
    _grade(folder, summary.cost, given(limits), amend)
    say(f"Next: matchlift report {shlex.quote(str(folder))}")


def _grade(folder: Path, spent: float, limits: dict[str, Any], amend: str | None) -> None:
    """Run each grader that has a model, on what is left of the study's spending cap."""
    from matchlift.data.study.file import load_study

    study = load_study(folder)
    if not (graders := {name: one for name, one in study.graders.items() if not one.tag}):
        return
    from matchlift.harness.client.roster import is_reachable
    from matchlift.harness.tasks.graders.verdicts import grader_model
    from matchlift.sources import locate
    from matchlift.workflows.grading import prepare_grading

    source = locate(folder / "study.toml")
    cap = limits.pop("max_cost", study.run and study.run.max_cost)
    for name, grader in graders.items():
        spec = grader_model(name, grader, folder / grader.place(name), {})
        if not is_reachable(spec):
            command = f"matchlift grade {shlex.quote(str(folder))} --model NAME --base-url URL"
            say(f"The grader {name} has no model. To have its outcome: {command}")
            continue
        caps = [grader.run.max_cost, None if cap is None else max(cap - spent, 0)]
        own = given({"max_cost": min((one for one in caps if one is not None), default=None)})
        summary = run_grader(prepare_grading(name, source), spec, limits | own, amend)
        exit_if_stopped(summary)
        spent += summary.cost


def run_study(
    folder: Path,
    names: list[str],
    scripted: list[str],
    model_flags: dict[str, Any],
    run_flags: dict[str, Any],
    amend: str | None = None,
) -> "Summary":
    """Collect, and print what was done. A flag that is None was not given."""
    from matchlift.data.study.file import build_study, load_study
    from matchlift.harness import tasks
    from matchlift.harness.client.roster import choose_models
    from matchlift.harness.collect import collect
    from matchlift.harness.locking.declaration import analysis_plan, design
    from matchlift.sources.collection import check_analysable

    study = load_study(folder / "study.toml")
    task = tasks.load_task(study, folder)
    models, asked = choose_models(folder, study, names, scripted, given(model_flags))
    declared = study.run.model_dump() if study.run else {}
    settings = build_study({"run": declared | given(run_flags)}, "The command line").run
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
            on_lock=show_entry,
            warn=warn,
        )
    show_summary(summary)
    return summary
