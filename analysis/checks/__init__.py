"""The design review: runs every check on every group.

A check is a file named after it, which declares its kinds of finding and has a function
`check(context) -> Verdict`, and a line in `CHECKS`. `mending` decides for them all whether a fault
is large enough to change a number.
"""

from dataclasses import replace
from importlib import import_module

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.verdict import Verdict
from matchlift.analysis.design import Design
from matchlift.analysis.questions.properties import read_subgroups
from matchlift.data.findings import Finding, accepting, refuse_unknown_checks
from matchlift.data.progress import Progress, silent
from matchlift.data.results import Part
from matchlift.data.results.review import CheckRow
from matchlift.data.rows import Row

CHECKS = (
    "position-bias",
    "target-imbalance",
    "habit-confound",
    "confounded-factor",
    "item-overlap",
    "missing-cells",
    "invalid-outputs",
    "differential-invalid",
    "truncation",
    "scored-errors",
    "ceiling",
    "duplicate-trials",
    "influential-item",
    "wording",
    "selected-on-outcome",
    "hidden-factor",
    "special-value",
    "mixed-units",
    "item-identity",
    "circular-subgroup",
    "grader-bias",
)
# These quote estimates, and so run after the checks that may withhold those.
QUOTING = ("habit-confound", "influential-item")


def review(design: Design, progress: Progress = silent) -> Part:
    """Every check on every group, of collected trials or of planned ones.

    It comes before the estimates, which obey its findings.
    """
    checks = {name: import_module(f"{__name__}.{name.replace('-', '_')}") for name in CHECKS}
    study, groups = design.trials.study, design.groups
    refuse_unknown_checks(study.accept)
    planned = not design.trials.frame["collected"].any()
    subgroups = [] if planned else read_subgroups(design.trials)
    rows: list[Row] = []
    always: dict[type[Row], None] = {}
    findings: list[Finding] = []
    for done, group in enumerate(groups):
        progress("Reviewing the design", done, len(groups))
        context = Context(group, len(groups), planned, subgroups)
        verdicts: dict[str, Verdict] = {}
        for name in sorted(CHECKS, key=QUOTING.__contains__):
            verdicts[name] = checks[name].check(context)
            judged = accepting(verdicts[name].findings, study.accept)
            context.withholding.extend(finding for finding in judged if finding.withholds)
        for name in CHECKS:
            verdict = verdicts[name]
            summary = CheckRow(check=name, state=verdict.state, detail=verdict.detail)
            rows += [replace(row, group=group.group) for row in (*verdict.rows, summary)]
            findings += [replace(finding, group=group.group) for finding in verdict.findings]
            always |= dict.fromkeys(verdict.always)
    progress("Reviewing the design", len(groups), len(groups))
    return Part(rows=rows, findings=accepting(findings, study.accept), always=tuple(always))
