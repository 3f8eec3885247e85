"""`matchlift trails sample`, `validate` and `code`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from matchlift.commands import exits
from matchlift.commands.analyze import SourcePath, StudyFile, TrustFiles
from matchlift.commands.collecting import Trust
from matchlift.commands.flags import Given, GroupedHelp, with_study_flags
from matchlift.data.errors import InputError, listing, one_of, quoted
from matchlift.data.numbers import counted, dollars, number, percent
from matchlift.display import terminal

if TYPE_CHECKING:
    from matchlift.data.results import Part
    from matchlift.data.study.trails import TrailsSpec
    from matchlift.data.trials import Trials

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Check the keyword tags against labels, or have models apply a codebook.",
)


@app.command(cls=GroupedHelp)
@with_study_flags
def sample(
    source: SourcePath,
    given: Given,
    study: StudyFile = None,
    tag: Annotated[
        str | None, typer.Option(metavar="NAME", help="The tag, if the study has several.")
    ] = None,
    tagged: Annotated[int, typer.Option(min=1, metavar="N", help="Tagged trails to draw.")] = 200,
    untagged: Annotated[int, typer.Option(min=1, metavar="N", help="Untagged ones.")] = 200,
    trust: TrustFiles = False,
) -> None:
    """Draw a blind sample of trails to label, as a CSV file."""
    from matchlift.analysis.trails.labels import draw_sheet

    trials, spec, base = _read(source, study, given, trust)
    name = one_of("--tag", tag, spec.tags, "study's tags")
    path, size = draw_sheet(trials, name, base / spec.folder, tagged=tagged, untagged=untagged)
    terminal.say(
        f"Drew {counted(size, 'trail')}. In column label, write yes where a trail shows the "
        f"reasoning that {quoted(name)} stands for, and no where it does not.\n"
        "Save the file in place; `matchlift trails validate`, analyze and report read it."
    )
    terminal.say(str(path))


@app.command(cls=GroupedHelp)
@with_study_flags
def validate(
    source: SourcePath, given: Given, study: StudyFile = None, trust: TrustFiles = False
) -> None:
    """Give each tag's precision and recall from its labels."""
    from matchlift.analysis.trails import validation
    from matchlift.data.results.trails import ValidationRow

    trials, spec, base = _read(source, study, given, trust)
    part = validation.validate(trials, base / spec.folder)
    if not part.tables and not part.findings:
        raise InputError(
            f"{base / spec.folder} holds no labels for {listing(spec.tags) or 'any tag'}. "
            "Draw some with `matchlift trails sample`."
        )
    rows = [
        (
            row.tag,
            row.measure,
            percent(row.observed),
            f"{percent(row.lower)} to {percent(row.upper)}",
            f"{row.yes_tagged:,} of {row.labelled_tagged:,}",
            f"{row.yes_untagged:,} of {row.labelled_untagged:,}",
        )
        for row in part.rows_of(ValidationRow)
    ]
    header = ("tag", "measure", "observed", "95% interval", "tagged: yes", "untagged: yes")
    if rows:
        terminal.show_table(header, rows, right=header[2:])
    _show_findings(part)


@app.command(cls=GroupedHelp)
@with_study_flags
def code(
    source: SourcePath,
    given: Given,
    study: StudyFile = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only give the sample's size and cost.")
    ] = False,
    anew: Annotated[
        bool, typer.Option("--anew", help="Code again after the codebook or trials changed.")
    ] = False,
    amend: Annotated[
        str | None, typer.Option(metavar="REASON", help="Record a change to a coder's settings.")
    ] = None,
    trust: Trust = False,
) -> None:
    """Have the study's model coders apply its codebook to a sample. Resumes where it stopped."""
    from matchlift.analysis.trails.codes import coded, draw_sample
    from matchlift.data.results.trails import AgreementRow
    from matchlift.data.runs.prices import cost
    from matchlift.harness.tasks.graders.codebook import CodingTask, apply_codebook
    from matchlift.sources import locate
    from matchlift.sources.options import with_options
    from matchlift.workflows.grading import allow_coding

    located = with_options(locate(source, study), given.options)
    allow_coding(located, resumes=amend is None, sends=not dry_run, trust=trust)
    trials, spec, base = _read(source, study, given, trust)
    codebook, folder = spec.codebook, base / spec.folder
    if codebook is None:
        raise InputError(
            'The study has no codebook. Add [trails.codebook.codes] with lines like name = "what '
            'it means", and a [trails.codebook.coders.NAME] for each model.'
        )
    drawn, texts = draw_sample(trials, codebook)
    tokens = CodingTask(codebook, texts).input_tokens()
    terminal.say(f"Each coder reads {counted(len(texts), 'trail')}, about {tokens:,} tokens.")
    if dry_run:
        for name, coder in codebook.coders.items():
            if (
                not coder.excluded
                and (each := cost(name, coder, tokens / len(texts), 0)) is not None
            ):
                terminal.say(
                    f"{name}: about {dollars(each * len(texts), 2)}, and more for what it writes."
                )
        return
    with terminal.progress() as progress:
        summary = apply_codebook(
            codebook,
            drawn,
            texts,
            folder,
            root=base,
            seed=trials.study.seed,
            anew=anew,
            amend=amend,
            progress=progress,
        )
    terminal.say(f"Collected {summary.collected:,}; {summary.finished:,} answers in all.")
    part = coded(trials, codebook, folder)
    if rows := part.rows_of(AgreementRow):
        alphas = [(row.code, "" if row.alpha is None else number(row.alpha)) for row in rows]
        terminal.show_table(("model-labelled code", "alpha"), alphas, right=["alpha"])
    _show_findings(part)
    if summary.stopped:
        terminal.say(f"Stopped. {summary.stopped} What was finished is kept.", error=True)
        raise typer.Exit(exits.BAD_INPUT if summary.needs_user else exits.INCOMPLETE)


def _read(
    path: Path, study: Path | None, given: Given, trust: bool
) -> tuple["Trials", "TrailsSpec", Path]:
    from matchlift.analysis.trails.texts import spec_of
    from matchlift.sources import locate
    from matchlift.sources.options import with_options
    from matchlift.sources.outside import allow_reading
    from matchlift.sources.reading import read_trials

    source = with_options(locate(path, study), given.options)
    spec = spec_of(source.study)
    allow_reading(source, trust)
    return read_trials(source)[0], spec, source.base


def _show_findings(part: "Part") -> None:
    from matchlift.display.summary import show_findings

    if part.findings:
        show_findings(part.findings)
