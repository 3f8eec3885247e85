"""`matchlift sheet`: a blind sample of replies to label."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from matchlift.commands.analyze import SourcePath, StudyFile, TrustFiles
from matchlift.commands.flags import Given, with_study_flags
from matchlift.data.errors import InputError, listing
from matchlift.data.numbers import counted, rough_percent, rough_points, rough_value, series
from matchlift.display.terminal import say

if TYPE_CHECKING:
    import polars as pl

    from matchlift.data.study import Study
    from matchlift.data.trials import Trials

# The share of wrong grades for which the sheet says what to expect.
WRONG = 0.1


@with_study_flags
def sheet(
    source: SourcePath,
    given: Given,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")],
    study: StudyFile = None,
    show: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="A text to show; repeatable. Default: the grader's."),
    ] = None,
    items: Annotated[
        int | None,
        typer.Option(min=2, metavar="N", help="Items to draw. Default: a fifth, and 20 or more."),
    ] = None,
    replies: Annotated[
        int | None,
        typer.Option(min=2, metavar="N", help="Draw this many single replies, in place of items."),
    ] = None,
    trust: TrustFiles = False,
) -> None:
    """Draw a blind sheet of replies to label, so that a grader's scores can be corrected."""
    from matchlift.data.sheets import write_sheet
    from matchlift.sources import locate
    from matchlift.sources.first_run import NoOutcomeError
    from matchlift.sources.labelling import draw_sheet, graded_texts, wanted_labels
    from matchlift.sources.options import with_options
    from matchlift.sources.outside import allow_reading
    from matchlift.sources.reading import read_trials

    if out.suffix.lower() != ".csv":
        raise InputError(f"--out is {out}, and the sheet is a CSV file. End its name in .csv.")
    if items and replies:
        raise InputError("--items and --replies each set the size of the sample. Give one of them.")
    found = with_options(locate(source, study), given.options)
    allow_reading(found, trust)
    try:
        trials = read_trials(replace(found, study=found.study.with_data(label_sheet=None)))[0]
    except NoOutcomeError:
        raise InputError("Name the grader's score that is to be checked with --outcome.") from None
    outcome = _outcome(trials.study, given.options.get("outcome") or ())
    if not (shown := show or graded_texts(trials.study, outcome)):
        raise InputError(
            "Name the text to label with --show COL, such as the question and the reply. The "
            f"columns are: {listing(trials.table.columns, 30)}."
        )
    drawn, labelled = draw_sheet(trials, outcome, list(dict.fromkeys(shown)), items, replies)
    write_sheet(out, drawn)
    say(
        f"Drew {counted(drawn.height, 'reply', 'replies')}. In column {drawn.columns[1]}, write "
        f"{wanted_labels(trials, outcome)} for each. Then analyse with --label-sheet {out}"
    )
    say(_outlook(trials, outcome, labelled))


def _outlook(trials: "Trials", outcome: str, labelled: "pl.Series") -> str:
    from matchlift.analysis.grading import expected_widths

    widths = expected_widths(trials, outcome, labelled, WRONG)
    if not widths:
        return "That is too few to correct anything: each cell needs labels on two items or more."
    is_share = trials.scale(outcome).is_share

    def wording(width: float) -> str:
        return rough_points(width) if is_share else rough_value(width, False)

    expected = (
        f"{wording(corrected)} wide for {'the mean over models' if is_overall else 'one model'} "
        f"({wording(graded)} from the grades alone)"
        for is_overall, (corrected, graded) in widths.items()
    )
    return (
        f"If the grader gets {rough_percent(WRONG)} of the replies wrong, expect the 95% interval "
        f"of a corrected {'effect' if trials.levels else 'mean'} to be about {series(expected)}."
    )


def _outcome(study: "Study", asked: Sequence[str]) -> str:
    """The one that was asked for, or else the grader's own, which every analysis has."""
    graded = [name for name in study.outcomes if name in study.graders]
    # Graders, tags and a target add outcomes that were not asked for.
    chosen = {word if word in study.outcomes else word.partition("=")[0].strip() for word in asked}
    others = [name for name in study.outcomes if name in chosen]
    names = (others if asked else graded) or list(study.outcomes)
    if len(names) > 1:
        raise InputError(f"A sheet is for one outcome. Choose with --outcome: {listing(names)}.")
    return names[0]
