"""`matchlift analyze` and `matchlift report`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from matchlift.commands import exits
from matchlift.commands.flags import Given, with_study_flags
from matchlift.data.errors import InputError
from matchlift.display import terminal

if TYPE_CHECKING:
    from matchlift.reports.versions import Version
    from matchlift.sources import Source
    from matchlift.workflows.analysis import Analysis

SourcePath = Annotated[
    Path,
    typer.Argument(
        metavar="SOURCE",
        help="A table, an evaluation log, a folder of either, a study (its folder or its file), "
        "or a results folder.",
    ),
]
SourcePaths = Annotated[
    list[Path],
    typer.Argument(
        metavar="SOURCE",
        help="A table, an evaluation log, a folder of either, a results folder, or one or more "
        "studies (each as its folder or its file).",
    ),
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The results folder.  [default for a study: SOURCE/results]"),
]
StudyFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A study.toml for SOURCE. Flags override it.")
]
Strict = Annotated[bool, typer.Option("--strict", help="Exit 4 if any finding is an error.")]
Refit = Annotated[bool, typer.Option("--refit", help="Fit again even if nothing has changed.")]
Trust = Annotated[
    bool,
    typer.Option(
        "--trust",
        help="Let a study use files outside its folder, and first score its replies again, running "
        "its own Python.",
    ),
]
TrustFiles = Annotated[
    bool,
    typer.Option("--trust", help="Let a study read items or episodes from outside its folder."),
]
Workers = Annotated[
    int | None,
    typer.Option(metavar="N", help="Processes for many fits.  [default: 1; --robust: all cores]"),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to use in their place.")
]
Verbose = Annotated[bool, typer.Option("--verbose", help="Print every table and every finding.")]
Formats = Annotated[
    list[str] | None,
    typer.Option(metavar="LIST", help="Any of html, pdf and docx.  [default: html,pdf,docx]"),
]


@with_study_flags
def analyze(
    source: SourcePaths,
    given: Given,
    out: Out = None,
    study: StudyFile = None,
    strict: Strict = False,
    refit: Refit = False,
    trust: Trust = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    verbose: Verbose = False,
) -> None:
    """Estimate the effects, review the design and write the tables.

    With no flags, list the table's columns and show the command to fill in.
    """
    _run(source, given, out, study, None, strict, refit, trust, workers, scheduler, verbose)


@with_study_flags
def report(
    source: SourcePaths,
    given: Given,
    out: Out = None,
    study: StudyFile = None,
    format: Formats = None,
    strict: Strict = False,
    refit: Refit = False,
    trust: Trust = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    verbose: Verbose = False,
) -> None:
    """Analyze, then write a version of the report.

    With no flags, list the table's columns and show the command to fill in.
    """
    from matchlift.workflows.analysis import chosen_formats

    formats = chosen_formats(format)
    _run(source, given, out, study, formats, strict, refit, trust, workers, scheduler, verbose)


def _run(
    paths: list[Path],
    given: Given,
    out: Path | None,
    study: Path | None,
    formats: Sequence[str] | None,
    strict: bool,
    refit: bool,
    trust: bool,
    workers: int | None,
    scheduler: str | None,
    verbose: bool,
) -> None:
    from matchlift.display import summary
    from matchlift.sources import locate
    from matchlift.sources.first_run import NoOutcomeError
    from matchlift.sources.options import with_options
    from matchlift.sources.outside import allow_reading
    from matchlift.workflows import analysis as workflow

    source = with_options(locate(paths, study), given.options)
    allow_reading(source, trust)
    if workers is None and not source.study.robust:
        workers = 1
    command = ["matchlift", "report" if formats else "analyze", *map(str, paths)]
    try:
        with terminal.progress() as progress:
            out = out or source.default_out or _ask_for_out(source)
            analysis = workflow.analyse(
                source,
                out,
                refit=refit,
                trust=trust,
                workers=workers,
                scheduler=scheduler,
                progress=progress,
            )
            notes = workflow.save(analysis, out, progress)
    except NoOutcomeError as unnamed:
        places = [*(["--study", str(study)] if study else []), "--out", str(out or "out")]
        terminal.say(unnamed.for_command(command, [*given.words, *places]), error=True)
        raise typer.Exit(exits.BAD_INPUT) from None
    summary.show(analysis.results, verbose=verbose)
    _show_notes(notes)
    terminal.say(f"\n{analysis.note}\nTables: {out}" if analysis.note else f"\nTables: {out}")
    if formats:
        files = workflow.report_files(analysis, trust)
        with terminal.progress() as progress:
            version = workflow.publish(analysis, out, formats, files, progress)
        _show_version(version)
    _exit(analysis, strict)


def _ask_for_out(source: "Source") -> Path:
    """A first run should learn of the columns, and of any fault, before it learns of --out."""
    from matchlift.sources.reading import read_trials

    outcomes = ", ".join(read_trials(source)[0].study.outcomes)
    raise InputError(
        f"The trials can be analysed for {outcomes}. Say where to write the results: add --out out"
    )


def _show_notes(notes: Sequence[str]) -> None:
    for note in notes:
        terminal.say(note, style="yellow")


def _show_version(version: "Version") -> None:
    _show_notes(version.notes)
    state = "New version" if version.new else "The report has not changed since version"
    terminal.say(f"{state} {version.number}:")
    # The last line is the one to open.
    for _, path in sorted(version.reports.items(), key=lambda item: item[0] == "html"):
        terminal.say(str(path))


def _exit(analysis: "Analysis", strict: bool) -> None:
    from matchlift.display.summary import UNTRUSTED

    if not analysis.trusted:
        terminal.say(UNTRUSTED, style="bold red", error=True)
        raise typer.Exit(exits.UNTRUSTED_FIT)
    if strict and analysis.errors:
        terminal.say(f"--strict: error findings from {', '.join(analysis.errors)}.", error=True)
        raise typer.Exit(exits.ERROR_FINDING)
