"""The cautions of page one: only those that would change one of its conclusions."""

from collections.abc import Sequence

from matchlift.data.findings import Finding
from matchlift.data.numbers import counted, series
from matchlift.data.results.estimates import EffectRow, Estimate, MeanRow
from matchlift.data.results.protocol import UsageRow
from matchlift.reports import claims, primary
from matchlift.reports.blocks.callouts import behind, messages, notices
from matchlift.reports.claims import quoted, sentences
from matchlift.reports.document import Block, Findings, Notice, See, Text
from matchlift.reports.presenter.answers import Answer
from matchlift.reports.view import View

MOST = 3


def before(view: View, told: Sequence[Answer]) -> list[Block]:
    """Errors that concern every model change what the answers mean, so they are read first."""
    return [*notices(view, Findings(_of_design(view, told), most=1))]


def undermined(view: View, answer: Answer) -> bool:
    """Whether one of those errors bears on this answer."""
    return bool(answer.rows and _of_design(view, [answer]))


def after(view: View, told: Sequence[Answer], added: Sequence[str]) -> list[Block]:
    """What was overruled or not measured, what the sections have `added`, and then the checks."""
    first = _of_design(view, told)
    # What a check says of the whole study is not what it says of a model.
    checks: dict[tuple[str, bool, str], list[Finding]] = {}
    for finding in sorted(_bearing(view, told), key=lambda finding: finding.severity != "error"):
        # The protocol's section offers its own caution about the plan.
        if finding not in first and not finding.accepted and finding.check != "unplanned-analysis":
            outcome = finding.outcome if _doubts_grades(finding) else ""
            checks.setdefault((finding.check, not finding.model, outcome), []).append(finding)
    items: list[Text] = [*accepted(view), *unmeasured(view), *added]
    always = [alike for alike in checks.values() if _doubts_grades(alike[0])]
    others = [alike for alike in checks.values() if alike not in always]
    room = max(1, MOST - len(items) - len(always))
    items += [[_brief(view, alike), behind(alike)] for alike in (*always, *others[:room])]
    if rest := dict.fromkeys(alike[0].check for alike in others[room:]):
        items.append([f"Also flagged: {series(rest)} (", See("sec", "limits"), ")."])
    return [Notice("warning", "Caution", items)]


def accepted(view: View) -> list[str]:
    """Each check that `--accept` kept from withholding numbers, with what it saw."""
    overruled: dict[str, list[Finding]] = {}
    for finding in view.findings():
        if finding.accepted:
            overruled.setdefault(finding.check, []).append(finding)
    return [
        f"--accept {check} was given, so numbers are printed that would otherwise be withheld. "
        + messages(view, findings)[0].reason
        for check, findings in overruled.items()
    ]


def unmeasured(view: View) -> list[str]:
    """The models and groups about which the answers say nothing."""
    return [*_mute(view), *_unestimated(view)]


def _doubts_grades(finding: Finding) -> bool:
    """Always told: with no labels, or unsound ones, a whole effect may be the grader's."""
    return finding.check == "grader-bias" and not finding.model


def _of_design(view: View, told: Sequence[Answer]) -> list[Finding]:
    return [
        finding
        for finding in _bearing(view, told)
        if finding.severity == "error" and not finding.model
    ]


def _bearing(view: View, told: Sequence[Answer]) -> list[Finding]:
    """The warnings and errors that could change what the answers say."""
    rows = [row for answer in told for row in answer.rows if not row.withheld]
    mute = view.mute(primary.outcome(view))
    bearing = {finding for row in rows for finding in view.weakening(row) if _changes(finding, row)}
    asked = [finding for answer in told if answer.exhibit for finding in answer.exhibit.findings]
    bearing.update(asked)
    # The reason for an interval that is wider than usual.
    widened = {row.widened for row in rows}
    return [
        finding
        for finding in dict.fromkeys([*view.warnings, *asked])
        if finding.model not in mute
        and not finding.withholds
        and (finding in bearing or finding.check in widened or not (rows or finding.outcome))
    ]


def _changes(finding: Finding, row: Estimate) -> bool:
    if finding.check == "missing-cells":
        # A leaderboard uses only what all models have, and says so.
        return isinstance(row, EffectRow | MeanRow) and finding.severity == "error"
    if finding.check == "position-bias" and not isinstance(row, EffectRow):
        # With no factor it is an answer, and otherwise it is part of the model's score.
        return False
    if isinstance(row, EffectRow):
        if finding.check == "unpaired":
            # The answer says so itself.
            return False
        if finding.check == "ceiling":
            # No room to move can hide an effect, but cannot make one.
            return row.model == finding.model and not claims.resolved([row])
    return True


def _brief(view: View, alike: Sequence[Finding]) -> str:
    """The first message without its remedy, and where else the check found something."""
    first, *others = messages(view, alike)
    rest = [finding for message in others for finding in message.findings]
    told = {(finding.group, finding.model, finding.outcome) for finding in first.findings}
    names = dict.fromkeys(
        view.model(finding.model)
        or view.group_label(finding.group)
        or view.outcome(finding.outcome)
        for finding in rest
        if (finding.group, finding.model, finding.outcome) not in told
    )
    if not any(names):
        return first.brief
    return sentences(
        first.brief, f"This check has other findings for {series(filter(None, names), 2)}."
    )


def _mute(view: View) -> list[str]:
    """A model that never gave a valid reply has not been measured, whatever it was scored."""
    mute = view.mute(primary.outcome(view))
    if not mute:
        return []
    usage = [row for row in view.rows(UsageRow) if row.model in mute]
    cut = usage and all(2 * row.truncated > row.n_planned - row.not_collected for row in usage)
    why = " (cut off at the token limit)" if cut else ""
    names, it = series(map(view.model, mute), 4), "them" if mute[1:] else "it"
    text = f"{names} gave no valid reply{why}, so nothing is claimed about {it}."
    outcome = primary.outcome(view)
    scored: list[EffectRow | MeanRow] = [*view.rows(EffectRow, outcome=outcome)]
    if any(row.model in mute for row in claims.estimated(scored or view.rows(MeanRow))):
        text += f" The scores given to {it} still count in means over models."
    return [text]


def _unestimated(view: View) -> list[str]:
    """Models and groups that are absent from the answers, lest they pass for unmoved."""
    outcome = primary.outcome(view)
    rows: list[EffectRow | MeanRow] = [*view.rows(MeanRow, outcome=outcome)]
    what, why = "estimate", "too few valid trials"
    if view.study.factors:
        rows = [row for term_rows in primary.contrasts(view, outcome).values() for row in term_rows]
        what, why = "estimate of an effect", "too few items on both sides of the comparison"
    rows = [row for row in rows if row.estimate is not None or row.withheld]
    have = {row.model for row in rows} | set(view.mute(outcome))
    absent = [name for name in view.models if name not in have]
    means = [
        row for row in view.rows(MeanRow, outcome=outcome) if row.model in absent and row.n_trials
    ]
    cells = {row.cell for row in means}
    names = (
        series(map(view.model, absent))
        if len(absent) <= claims.FEW
        else counted(len(absent), "model")
    )
    cause = why
    if view.study.factors and len(cells) == 1:
        only = quoted(view.terms.cell(*cells))
        cause = f"{'they were' if absent[1:] else 'it was'} run only under {only}"
    lines = [f"There is no {what} for {names}: {cause}."] if absent and outcome else []
    groups = {row.group for row in rows}
    if view.study.task and view.study.task.kind:
        # A kind of item that cannot have this outcome lacks nothing.
        groups |= set(view.groups) - {row.group for row in view.rows(MeanRow, outcome=outcome)}
    if rows and (
        lacking := [view.group_label(group) for group in view.groups if group not in groups]
    ):
        lines.append(f"There is no {what} in {series(map(quoted, lacking), 3)}: {why}.")
    return lines
