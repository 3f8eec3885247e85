"""Whether an outcome's values allow the ratios, grades and pass rates that the study asks for."""

import polars as pl

from matchlift.data.errors import InputError, quoted
from matchlift.data.scale import MOST_GRADES, Scale
from matchlift.data.statistics import built_in_statistics
from matchlift.data.study import Outcome, RatioScale
from matchlift.data.trials import outcome_column
from matchlift.data.trials.columns import Rows


def check_applicable(
    rows: Rows, frame: pl.DataFrame, name: str, spec: Outcome, scale: Scale
) -> None:
    """Refuse what cannot apply to this outcome. `frame` has a row for each of `rows`."""
    values = frame[outcome_column(name)]
    faults = {
        f"--scale {each}": _no_ratio(rows, values, name, each, scale) for each in spec.scale or ()
    }
    if spec.grades:
        faults["--grades"] = _no_grades(values, name, scale)
    if spec.pass_k:
        faults["--pass-k"] = _no_passes(frame, name, max(spec.pass_k), scale)
    if any(name in statistic.outcomes for statistic in built_in_statistics(rows.study)):
        faults["--statistic"] = ""
    for flag, fault in faults.items():
        if spec.label and flag not in ("--scale ratio", "--scale odds"):
            fault = "--label corrects only its mean, so this would be the grader's. Give just one."
        if fault:
            several = len(rows.study.outcomes) > 1 and flag not in ("--grades", "--statistic")
            only = f" For one outcome alone, write {flag.split()[0]} OUTCOME=…." if several else ""
            raise InputError(f"{flag} cannot apply to {quoted(name)}: {fault}{only}")


def _no_ratio(rows: Rows, values: pl.Series, name: str, kind: RatioScale, scale: Scale) -> str:
    if not rows.study.factors:
        return "a ratio compares a level with its control. Give --factor."
    if scale.is_change:
        return "it is a change from a baseline, which has no natural zero. Leave out --baseline."
    if (values < 0).any():
        return f"it is negative in {rows.place(values < 0, values)}. Leave out --scale."
    if kind == "odds" and scale.ends != (0, 1):
        return "odds need an outcome from 0 to 1. Give --bounds 0,1 if it is, or --scale ratio."
    if kind == "log" and (values == 0).any():
        return (
            f"it is 0 in {rows.place(values == 0)}, and 0 has no logarithm. Give --scale ratio, or "
            f"--missing {name}=0 if 0 means no value."
        )
    return ""


def _no_grades(values: pl.Series, name: str, scale: Scale) -> str:
    n = values.drop_nulls().n_unique()
    if scale.is_share or n < 2:
        return "it has no more than two values, so its mean says all. Leave out --grades."
    if n > MOST_GRADES:
        return (
            f"it has {n:,} different values, and a scale of grades at most {MOST_GRADES}. Group "
            f'them, as in --outcome "grade=FLOOR({name} / 10)", or give --threshold.'
        )
    return ""


def _no_passes(frame: pl.DataFrame, name: str, k: int, scale: Scale) -> str:
    if scale.is_matched:
        return "its control has no target of its own to pass or fail. Leave out --target."
    if not scale.is_share:
        return f'a trial must pass or fail. Define that, as in --outcome "passed={name} >= 1".'
    valid = pl.col(outcome_column(name)).count().over("group", "model", "cell", "item")
    most = frame.select(valid.max()).item()
    if most < k:
        return (
            f"k is {k}, and no item has more than {most} valid "
            f"{'repetition' if most == 1 else 'repetitions'} in one cell. Give a smaller k, or "
            "check that --item does not tell repetitions apart."
        )
    return ""
