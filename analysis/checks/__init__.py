"""The design review: runs every check on every group.

A check is a file named after it, with `NAME` and `check(context) -> Verdict`, and a line in
`CHECKS`.
"""

from dataclasses import replace
from importlib import import_module

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.verdict import Verdict
from matchlift.analysis.design import Design
from matchlift.data.findings import Finding
from matchlift.data.progress import Progress, silent
from matchlift.data.results import Part
from matchlift.data.results.review import CheckRow
from matchlift.data.rows import Row

CHECKS = (
    "position-bias",
    "target-imbalance",
    "habit-confound",
    "confounded-factor",
    "missing-cells",
    "invalid-outputs",
    "differential-invalid",
    "truncation",
    "ceiling",
    "duplicate-trials",
    "influential-item",
    "wording",
    "selected-on-outcome",
    "hidden-factor",
    "special-value",
    "item-identity",
    "grader-bias",
)


def review(design: Design, progress: Progress = silent) -> Part:
    """Every check on every group, of collected trials or of planned ones.

    No check rests on the estimates, so that a fit which fails cannot hide a fault of the design.
    """
    groups = design.groups
    planned = not design.trials.frame["collected"].any()
    rows: list[Row] = []
    always: dict[type[Row], None] = {}
    found: dict[str, list[Finding]] = {name: [] for name in CHECKS}
    for done, own in enumerate(groups):
        progress("Reviewing the design", done, len(groups))
        context = Context(own, len(groups), planned)
        for check in CHECKS:
            verdict: Verdict = import_module(f"{__name__}.{check.replace('-', '_')}").check(context)
            summary = CheckRow(check=check, state=verdict.state, detail=verdict.summary)
            rows += [replace(row, group=own.group) for row in (*verdict.rows, summary)]
            found[check] += [replace(one, group=own.group) for one in verdict.findings]
            always |= dict.fromkeys(verdict.always)
    progress("Reviewing the design", len(groups), len(groups))

    findings = tuple(finding for of_check in found.values() for finding in of_check)
    return Part(rows=rows, findings=findings, always=tuple(always))
