"""The design review: runs every check on every group, and keeps the findings few.

A check is a file named after it, with `NAME` and `check(context) -> Verdict`, and a line in
`CHECKS`.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import asdict, replace
from importlib import import_module

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.verdict import Verdict
from matchlift.analysis.design import Design
from matchlift.data.errors import listing
from matchlift.data.findings import Finding, MergedFinding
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
MOST_NOTES = 3
MOST_WARNINGS = 20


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

    few = [one for findings in found.values() for one in _few(findings)]
    shown = set(few)
    rows += [MergedFinding(**asdict(one)) for f in found.values() for one in f if one not in shown]
    return Part(rows=rows, findings=tuple(few), always=tuple(always))


def _few(findings: Sequence[Finding]) -> list[Finding]:
    """Errors and warnings, then notes, each merged only as far as it takes to be few.

    A merged finding quotes its first member and names the others. Errors are never merged across
    models, so each model that has one keeps it.
    """
    errors, warnings, notes = (
        [finding for finding in findings if finding.severity == severity]
        for severity in ("error", "warning", "note")
    )
    return [
        *_at_most(errors, MOST_WARNINGS, ("term", "outcome", "group")),
        *_at_most(warnings, MOST_WARNINGS, ("term", "outcome", "group", "model")),
        *_at_most(notes, MOST_NOTES, ("term", "outcome", "group", "model")),
    ]


def _at_most(findings: list[Finding], most: int, fields: tuple[str, ...]) -> list[Finding]:
    merged = findings
    for count in range(1, len(fields) + 1):
        if len(merged) <= most:
            break
        kept = [f for f in ("group", "model", "outcome", "term") if f not in fields[:count]]
        merged = _merge(findings, kept)
    return merged


def _merge(findings: list[Finding], kept: list[str]) -> list[Finding]:
    sets: dict[Hashable, list[Finding]] = {}
    for finding in findings:
        key = (finding.check, *(getattr(finding, name) for name in kept))
        sets.setdefault(key, []).append(finding)
    return [_together(members) for members in sets.values()]


def _together(members: list[Finding]) -> Finding:
    first = members[0]
    if len(members) == 1:
        return first
    others = []

    def shared(read: Callable[[Finding], str], noun: str) -> str:
        """The members' common value; where they differ, empty, and the message names them."""
        values = list(dict.fromkeys(map(read, members)))
        if len(values) == 1:
            return values[0]
        if named := [value for value in values if value]:
            others.append(f"{noun}{'s' if len(named) > 1 else ''} {listing(named, 6)}")
        return ""

    model = shared(lambda finding: finding.model, "model")
    group = shared(lambda finding: finding.group, "group")
    outcome = shared(lambda finding: finding.outcome, "outcome")
    term = shared(lambda finding: finding.term, "term")
    start = f"In {first.group}: " if first.group and not group else ""
    among = f", among {'; '.join(others)}" if others else ""
    message = (
        f"{start}{first.message} This is one of {len(members)} such findings{among}. "
        "review_details.csv has each."
    )
    return Finding(
        first.check, first.severity, message, model, outcome, term, len(members), group=group
    )
