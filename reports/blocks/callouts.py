"""Findings as call-outs."""

import re
from dataclasses import replace

from matchlift.data.findings import Finding
from matchlift.data.numbers import counted, series
from matchlift.data.study import ALL_MODELS
from matchlift.reports.document import Findings, Notice, Text
from matchlift.reports.view import View

GRAVEST_FIRST = ("error", "warning", "note")


def notices(view: View, block: Findings) -> list[Notice]:
    """One call-out for each check and severity."""
    kinds: dict[tuple[str, str], list[Finding]] = {}
    for finding in sorted(block.findings, key=lambda each: GRAVEST_FIRST.index(each.severity)):
        kinds.setdefault((finding.severity, finding.check), []).append(labelled(view, finding))
    return [_notice(findings, block.most) for findings in kinds.values()]


def labelled(view: View, finding: Finding) -> Finding:
    """With the report's labels for its model, group, terms and cells."""
    label, message = view.model(finding.model), view.terms.in_words(finding.message)
    # Elsewhere in a sentence the name stands for a row of a result table.
    message = re.sub(rf"(^|\. ){re.escape(ALL_MODELS)}", r"\1The mean over models", message)
    if finding.model and label != finding.model:
        whole = rf"(?<![\w.-]){re.escape(finding.model)}(?![\w-]|\.\w)"
        message = re.sub(whole, lambda _: label, message, count=1)
    return replace(finding, message=message, model=label, group=view.group_label(finding.group))


def _notice(findings: list[Finding], most: int) -> Notice:
    said: dict[str, list[Finding]] = {}
    for finding in findings:
        said.setdefault(finding.message, []).append(finding)
    shown = list(said)[: most + 1 if len(said) == most + 1 else most]
    items: list[Text] = [_where(said[message]) + message for message in shown]
    if rest := [finding for finding in findings if finding.message not in shown]:
        models = dict.fromkeys(finding.model for finding in rest if finding.model)
        about = f", about {series(models, 8)}" if models else ""
        items.append(f"findings.csv has {counted(len(rest), 'more', 'more')} like these{about}.")
    severity = findings[0].severity
    return Notice(severity, f"{severity.capitalize()}: {findings[0].check}", items)


def _where(alike: list[Finding]) -> str:
    """The groups and models that a message is about, where it does not name them itself."""
    groups = dict.fromkeys(each.group for each in alike if each.group)
    models = dict.fromkeys(each.model for each in alike if each.model not in each.message)
    named = [series(names, 4) for names in (groups, models) if names]
    # A count in the message is of one group, and not of them together.
    each = "In each of " * (len(groups) > 1)
    return f"{each}{'; '.join(named)}: " if named else ""
