"""`matchlift grade`: have a model grade the replies of a study or a table."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

from matchlift.commands.analyze import SourcePath, StudyFile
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
from matchlift.data.errors import InputError, listing, quoted, suggestion
from matchlift.data.numbers import counted, dollars
from matchlift.display.terminal import progress, say

if TYPE_CHECKING:
    from matchlift.data.study.collection import ModelSpec
    from matchlift.harness.core import Summary
    from matchlift.sources import Source
    from matchlift.workflows.grading import Grading


def grade(
    source: SourcePath,
    study: StudyFile = None,
    grader: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Run this grader; repeatable. Default: every one."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The endpoint's name for the grading model.")
    ] = None,
    base_url: BaseUrl = None,
    key_env: KeyEnv = None,
    input_price: InputPrice = None,
    output_price: OutputPrice = None,
    max_cost: MaxCost = None,
    concurrency: Concurrency = None,
    scripted: Annotated[
        str | None, typer.Option(metavar="GRADER", help="A built-in stand-in: exact or fooled.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only give the number of texts and their cost.")
    ] = False,
    amend: Amend = None,
    trust: Trust = False,
) -> None:
    """Have the study's graders read the replies that they have not read yet."""
    from matchlift.harness.client.roster import is_reachable
    from matchlift.harness.tasks.graders.verdicts import grader_model
    from matchlift.sources import locate
    from matchlift.sources.options import with_options
    from matchlift.sources.outside import allow_reading
    from matchlift.workflows.grading import allow_grading, prepare_grading

    found = with_options(locate(source, study), {})
    prices = {"input_price": input_price, "output_price": output_price}
    flags = given({"id": model, "base_url": base_url, "key_env": key_env} | prices)
    specs = {}
    for name in _chosen(found, grader or []):
        declared = found.study.graders[name]
        log = found.base / declared.place(name)
        specs[name] = grader_model(name, declared, log, flags, scripted)
    allow_grading(found, specs, flags, resumes=amend is None, sends=not dry_run, trust=trust)
    allow_reading(found, trust)
    for name, spec in specs.items():
        work = prepare_grading(name, found, draw=not dry_run)
        if dry_run:
            _show_size(work, spec)
            continue
        if not is_reachable(spec):
            raise InputError(
                f"The grader {quoted(name)} has no model. Give --model NAME --base-url URL, or id "
                f"and base_url under [graders.{name}.model]."
            )
        limits = given({"max_cost": max_cost, "concurrency": concurrency})
        exit_if_stopped(run_grader(work, spec, limits, amend))


def run_grader(
    work: "Grading", spec: "ModelSpec", limits: Mapping[str, Any], amend: str | None
) -> "Summary":
    """Grade, and print what was done."""
    _show_size(work, spec)
    with progress() as report:
        summary = work.ask(spec, limits, amend, report, on_lock=show_entry, warn=warn)
    show_summary(summary)
    if said := work.finish():
        say(said)
    return summary


def _chosen(source: "Source", names: list[str]) -> list[str]:
    graders = source.study.graders
    if not graders:
        raise InputError(
            'The study has no grader. Add [graders.NAME] with a prompt, such as "Is this a '
            'refusal? {reply}". For a table, name the study with --study.'
        )
    for name in names:
        if name not in graders:
            raise InputError(
                f"There is no grader {quoted(name)}. The study has: {listing(graders)}."
                f"{suggestion(name, graders)}"
            )
    return list(dict.fromkeys(names or graders))


def _show_size(work: "Grading", spec: "ModelSpec") -> None:
    from matchlift.data.runs.prices import cost

    tokens, count = work.task.input_tokens(), len(work.task.trials())
    each = cost(work.name, spec, tokens / max(count, 1), 0)
    price = "" if each is None else f", or {dollars(each * count, 2)} and more for what it writes"
    texts = counted(count, "different text")
    say(f"The grader {work.name} has {texts} in all: about {tokens:,} tokens{price}.")
