"""Findings as call-outs."""

from collections.abc import Iterable

from matchlift.data.findings import Finding
from matchlift.data.messages import Labels, Message, merged
from matchlift.data.numbers import counted, series
from matchlift.data.study import ALL_MODELS
from matchlift.reports.document import Behind, Findings, Notice, Text
from matchlift.reports.view import View


def labels(view: View) -> Labels:
    """How the report writes the names in a finding."""

    def in_quotes(name: str, label: str) -> str:
        return name if label == name else f"“{label}”"

    return {
        "model": lambda name: "the mean over models" if name == ALL_MODELS else view.model(name),
        "group": view.group_label,
        "term": lambda name: in_quotes(name, view.terms.term(name)),
        "cell": lambda name: in_quotes(name, view.terms.cell(name)),
    }


def messages(view: View, findings: Iterable[Finding]) -> list[Message]:
    """The findings merged and worded with the report's labels, the gravest first."""
    return merged(sorted(findings, key=lambda finding: finding.gravity), labels(view))


def behind(findings: Iterable[Finding]) -> Behind:
    """The trials that the findings are about, by what they have in common."""
    places = {
        (finding.group, finding.outcome, finding.model, finding.term, cell)
        for finding in findings
        for cell in finding.cells or [""]
    }
    return Behind.common(places)


def notices(view: View, block: Findings) -> list[Notice]:
    """One call-out for each check and severity."""
    kinds: dict[tuple[str, str], list[Message]] = {}
    for message in messages(view, block.findings):
        kinds.setdefault((message.first.severity, message.first.check), []).append(message)
    return [_notice(view, alike, block.most) for alike in kinds.values()]


def _notice(view: View, alike: list[Message], most: int) -> Notice:
    # A line that counts one more is no shorter than that one.
    shown = len(alike) if len(alike) <= most + 1 else most
    items: list[Text] = [[message.text, behind(message.findings)] for message in alike[:shown]]
    if rest := [finding for message in alike[shown:] for finding in message.findings]:
        models = dict.fromkeys(view.model(finding.model) for finding in rest if finding.model)
        about = f", about {series(models, 8)}" if models else ""
        items.append(f"findings.csv has {counted(len(rest), 'more', 'more')} like these{about}.")
    first = alike[0].first
    return Notice(first.severity, f"{first.severity.capitalize()}: {first.check}", items)
