"""`matchlift trials`: the checked trials, on the screen or in a file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from matchlift.commands.analyze import SourcePath, StudyFile, TrustFiles
from matchlift.commands.flags import Given, with_study_flags
from matchlift.data.errors import InputError
from matchlift.data.numbers import counted
from matchlift.display.terminal import say

if TYPE_CHECKING:
    import polars as pl

SHOWN = 10
LONGEST_SHOWN = 600


@with_study_flags
def trials(
    source: SourcePath,
    given: Given,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A new .csv, .parquet or .jsonl file to write them to."),
    ] = None,
    study: StudyFile = None,
    trust: TrustFiles = False,
) -> None:
    """Show or export the trials, with prompt, reply, status, grades and labels.

    Here --where picks among the trials that the study keeps, as in --where "status != 'ok'".
    """
    from matchlift.data.sheets import check_new_table, write_table
    from matchlift.data.trials.sql import Expression
    from matchlift.sources import locate
    from matchlift.sources.first_run import NoOutcomeError
    from matchlift.sources.options import with_options
    from matchlift.sources.outside import allow_reading
    from matchlift.sources.reading import read_trials
    from matchlift.sources.trial_table import trial_table

    if out:
        check_new_table(out)
    options = dict(given.options)
    where = options.pop("where", None)
    located = with_options(locate(source, study), options)
    allow_reading(located, trust)
    try:
        checked = read_trials(located)[0]
    except NoOutcomeError:
        raise InputError(
            "Name the outcome with --outcome, and give the other flags of the analysis, or give "
            "its results folder as SOURCE."
        ) from None
    except InputError:
        if not where:
            raise
        # The condition may be there to leave out the rows that cannot be read.
        checked, where = read_trials(with_options(located, {"where": where}))[0], None
    table = every = trial_table(checked, located.study_folder)
    if where:
        condition = Expression(where, "--where", condition=True)
        table = table.filter(condition.evaluate(table, checked.study.data.decimal))
    count = f"{table.height:,} of {counted(every.height, 'trial')}"
    if out:
        write_table(out, table)
        say(f"Wrote {count} to {out}")
        return
    _show(table.head(SHOWN))
    rest = f" The first {SHOWN} are shown; --out FILE writes them all."
    say(f"{count}.{rest if table.height > SHOWN else ''}")


def _show(table: "pl.DataFrame") -> None:
    checked = table.columns[: table.columns.index("reply") + 1]
    for trial in table.select(checked).iter_rows(named=True):
        texts = {name: trial.pop(name) for name in checked[-2:]}
        trial.pop("cell", None)
        values = {name: f"{v:g}" if isinstance(v, float) else v for name, v in trial.items()}
        say("  ".join(f"{name}={v}" for name, v in values.items() if v is not None), style="bold")
        for name, text in texts.items():
            if isinstance(text, str):
                shown = text if len(text) <= LONGEST_SHOWN else f"…{text[-LONGEST_SHOWN:]}"
                say(f"  {name}: " + shown.replace("\n", "\n    "))
