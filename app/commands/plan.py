"""`matchlift plan`: confounds, precision and cost, before any request."""

import re
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from matchlift.commands import exits
from matchlift.commands.analyze import TrustFiles
from matchlift.data.errors import InputError, quoted
from matchlift.data.numbers import PERCENT, counted, percent
from matchlift.display import terminal
from matchlift.display.terminal import say, show_table

if TYPE_CHECKING:
    from matchlift.analysis.power.plan import Precision
    from matchlift.data.results.review import CheckRow
    from matchlift.workflows.planning import Plan

MOST_SIZES = 12


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def plan(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A study's folder, or its file.")],
    effect: Annotated[
        float | None,
        _option("NUMBER", "The effect to detect; 0.1 is 10 points.  [default: 0.2, or half an SD]"),
    ] = None,
    outcome: Annotated[str | None, _option("NAME", "Its outcome.  [default: the first]")] = None,
    term: Annotated[
        str | None, _option("NAME", "Any term, such as condition[bluff].  [default: the first]")
    ] = None,
    items: Annotated[str, _option("LIST", "Numbers of items to try, such as 30,60,120.")] = "",
    repetitions: Annotated[str, _option("LIST", "Numbers of repetitions to try.")] = "",
    pilot: Annotated[
        Path | None, _option("PATH", "Take the variation from these results, study or table.")
    ] = None,
    control_rate: Annotated[
        float | None, _option("SHARE", "A binary outcome's rate under the control.  [default: 0.3]")
    ] = None,
    sd: Annotated[
        float | None, _option("NUMBER", "A numeric outcome's SD between repetitions.")
    ] = None,
    labels: Annotated[
        str, _option("LIST", "Numbers of random labels to try, which correct a graded outcome.")
    ] = "",
    grader_error: Annotated[
        float, _option("SHARE", "With --labels, how often the grader is wrong.")
    ] = 0.1,
    simulations: Annotated[int, _option("N", "Simulated studies of each size.")] = 4000,
    seed: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="[default: the study's]")
    ] = None,
    workers: Annotated[int, _option("N", "Local processes for the simulations.")] = 1,
    scheduler: Annotated[
        str | None, _option("ADDRESS", "Simulate on this Dask cluster; needs the dask extra.")
    ] = None,
    out: Annotated[
        Path | None, _option("DIR", "For the tables and chart.  [default: DIR/plan]")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 4 if any finding is an error.")
    ] = False,
    trust: TrustFiles = False,
) -> None:
    """Review the design and work out its cost and precision, before any request."""
    from matchlift.analysis.executors import open_executor
    from matchlift.analysis.power.plan import Question
    from matchlift.sources import locate
    from matchlift.sources.outside import allow_reading
    from matchlift.workflows.planning import check_out, make_plan, write_plan

    source = locate(folder)
    if source.study_file is None:
        raise InputError(
            f"{folder} holds no study.toml. Make a study with: matchlift init games DIR"
        )
    allow_reading(source, trust)
    if pilot:
        allow_reading(locate(pilot), trust)
    if seed is not None:
        source = replace(source, study=source.study.model_copy(update={"seed": seed}))
    sizes = _counts("--items", items, 2, 10**7), _counts("--repetitions", repetitions, 1, 10**4)
    labelling = _counts("--labels", labels, 10, 10**6), grader_error
    question = Question(outcome, term, effect, control_rate, sd, *sizes, simulations, *labelling)
    out = out or source.base / "plan"
    check_out(out, source)
    with open_executor(workers, scheduler) as executor, terminal.progress() as progress:
        made = make_plan(source, question, pilot, executor, progress)
    _show(made)
    written = write_plan(made, out, source)
    chart = "" if out / "power.png" not in written else f"; the chart is {out / 'power.png'}"
    say(f"No request was sent and nothing was locked. The tables are in {out}{chart}")
    if strict and any(finding.severity == "error" for finding in made.part.findings):
        raise typer.Exit(exits.ERROR_FINDING)


def _counts(flag: str, text: str, least: int, most: int) -> list[int]:
    words = text.replace(",", " ").split()
    counts = [int(word) for word in words if re.fullmatch(r"[1-9][0-9]{0,8}", word)]
    if len(counts) < len(words) or not all(least <= count <= most for count in counts):
        raise InputError(
            f"{flag} is {quoted(text)}. Give whole numbers from {least} to {most:,}, separated by "
            "commas, as in 30,60,120."
        )
    if len(counts) > MOST_SIZES:
        raise InputError(f"{flag} lists {len(counts)} numbers. Give at most {MOST_SIZES}.")
    return counts


def _show(made: "Plan") -> None:
    from matchlift.data.results.planning import CostRow
    from matchlift.data.results.review import CheckRow
    from matchlift.display.collection import show_cost
    from matchlift.display.summary import show_findings

    frame, study = made.trials.frame, made.trials.study
    _paragraph(
        f"{counted(frame.select('group', 'item').n_unique(), 'item')} in "
        f"{counted(frame['cell'].n_unique(), 'cell')}: "
        f"{counted(round(frame.height / frame['model'].n_unique()), 'trial')} for each model."
    )
    if made.preview:
        say("\n" + "\n".join(made.preview))
    say("\nDesign", style="bold")
    if made.part.findings:
        show_findings(made.part.findings)
    else:
        say("No findings.")
    _show_checks(made.part.rows_of(CheckRow))
    if cost := made.part.rows_of(CostRow):
        say("\nRequests and cost", style="bold")
        show_cost(cost, study)
    for found in made.precisions:
        _show_precision(found)
    if not made.precisions:
        say("\nThere is no power to work out: that needs an outcome, and a factor with a control.")
    say()


def _paragraph(text: str) -> None:
    say(textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False))


def _show_checks(checks: "list[CheckRow]") -> None:
    from matchlift.data.results.review import UNSEEN, checks_by_state

    found = checks_by_state(checks)
    if "sound" in found:
        _paragraph(f"Checked and sound: {', '.join(found['sound'])}.")
    if waiting := [check for state in UNSEEN for check in found.get(state, ())]:
        _paragraph(f"Not checked yet (checks.csv says what each needs): {', '.join(waiting)}.")


def _width(width: float) -> str:
    return f"{width:,.0f}" if width >= 100 else f"{width:#.3g}"


def _show_precision(found: "Precision") -> None:
    rows = found.rows
    group = rows[0].group
    say(f"\nPrecision{f' ({group})' if group else ''}", style="bold")
    _paragraph(found.assumed)
    scale, unit = (100, " in points") if found.is_share else (1, "")
    times = sorted({row.repetitions for row in rows})
    grid: dict[int, dict[int, str]] = {}
    for row in rows:
        mark = "* " if row.planned else ""
        cell = f"{mark}{_width(row.width * scale)} / {100 * row.power:3.0f}{PERCENT}"
        grid.setdefault(row.items, {})[row.repetitions] = cell
    header = ["items", *(counted(count, "repetition") for count in times)]
    lines = [
        [f"{items:,}", *(own.get(count, "") for count in times)] for items, own in grid.items()
    ]
    show_table(header, lines, right=header)
    errors = (max(getattr(row, name) for row in rows) for name in ("width_error", "power_error"))
    _paragraph(
        f"Width of the unpooled 95% interval{unit} / power; * is the plan. Monte Carlo errors "
        f"are at most {next(errors) * scale:.2g} / {100 * next(errors):.1f}{PERCENT} "
        f"({rows[0].simulations:,} simulated studies each)."
    )
    _paragraph(found.advice)
    if found.labelled:
        say("\nAs planned, and corrected by labels", style="bold")
        header = ["labels", "width", "power"]
        lines = [
            [f"{row.labels:,}", _width(row.width * scale), percent(row.power, 0)]
            for row in found.labelled
        ]
        show_table(header, lines, right=header)
        _paragraph(
            f"Labels are drawn at random from all models' replies. Each row is of "
            f"{found.labelled[0].simulations:,} simulated studies, whose grader errs as often as "
            "--grader-error says, and alike in every cell."
        )
