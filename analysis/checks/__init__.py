"""The design review: one file for each check, each returning a `Verdict`."""

from dataclasses import asdict, replace

import polars as pl

from matchlift.analysis.checks import (
    ceiling,
    confounded_factor,
    differential_invalid,
    duplicate_trials,
    habit_confound,
    influential_item,
    invalid_outputs,
    missing_cells,
    position_bias,
    target_imbalance,
    truncation,
    wording,
)
from matchlift.analysis.checks.design import Design
from matchlift.analysis.checks.folding import fold
from matchlift.data.findings import Finding
from matchlift.data.progress import Progress, silent
from matchlift.data.results import Part, table
from matchlift.data.results.review_tables import CHECKS
from matchlift.data.results.tables import FINDINGS
from matchlift.data.trials import Trials

MODULES = (
    position_bias,
    target_imbalance,
    habit_confound,
    confounded_factor,
    missing_cells,
    invalid_outputs,
    differential_invalid,
    truncation,
    ceiling,
    duplicate_trials,
    influential_item,
    wording,
)


def review(trials: Trials, estimates: Part | None = None, progress: Progress = silent) -> Part:
    """Every check on every group, of collected trials or of planned ones.

    No check rests on `estimates`, so that a fit which fails cannot hide a fault of the design.
    """
    groups = list(trials.groups())
    planned = not trials.frame["collected"].any()
    rows = []
    found: dict[str, list[Finding]] = {module.NAME: [] for module in MODULES}
    tables: dict[str, list[pl.DataFrame]] = {}
    for done, (group, own) in enumerate(groups):
        progress("Reviewing the design", done, len(groups))
        design = Design(own, group, len(groups), planned)
        for module in MODULES:
            verdict = module.check(design)
            rows.append(
                {"group": group, "check": module.NAME}
                | {"state": verdict.state, "detail": verdict.detail}
            )
            found[module.NAME] += [replace(one, group=group) for one in verdict.findings]
            for name, frame in verdict.tables.items():
                tables.setdefault(name, []).append(frame)
    progress("Reviewing the design", len(groups), len(groups))

    folded = [one for findings in found.values() for one in fold(findings)]
    shown = set(folded)
    merged = [asdict(one) for findings in found.values() for one in findings if one not in shown]
    joined = {name: pl.concat(frames) for name, frames in tables.items()}
    joined["checks"] = table(rows, CHECKS)
    if merged:
        joined["review_details"] = table(merged, FINDINGS)
    return Part(joined, tuple(folded))
