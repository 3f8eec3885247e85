"""How the trials were collected: the lock, its amendments, and the models left out."""

import json
from collections.abc import Mapping
from typing import Any

from matchlift.data.numbers import counted, exact, series
from matchlift.reports.document import Block, Bullets, Code, Findings, Heading, Paragraph, Text
from matchlift.reports.sections import Writer
from matchlift.reports.sections.protocol import usage
from matchlift.reports.view import View

type Protocol = Mapping[str, Any]

_FORMS = {
    "json_object": " The endpoint was asked to enforce JSON.",
    "json_schema": " The endpoint was asked to enforce the answer's JSON schema.",
}


def section(view: View) -> list[Block]:
    protocol = view.protocol
    if not protocol:
        return []
    return [
        Paragraph(_lock(protocol)),
        Paragraph(_settings(protocol)),
        *_parameters(view, protocol),
        Findings(view.findings("altered-log", "changed-study", "served-model")),
        *_changes(protocol),
        *_unplanned(protocol),
        *_excluded(view, protocol),
        *usage.validity(view),
        *usage.spending(view, protocol),
    ]


def cautions(view: View) -> list[str]:
    """Departures from the plan."""
    protocol = view.protocol
    lines = []
    if protocol.get("unplanned"):
        lines.append(
            "This analysis departs from the locked plan, and is exploratory where it does."
        )
    if left := [
        exclusion["model"] for exclusion in protocol.get("excluded", ()) if exclusion["replies"]
    ]:
        lines.append(
            f"{series(map(view.model, left))} {'was' if len(left) == 1 else 'were'} excluded "
            "after replies had been collected."
        )
    return lines


def _when(time: str) -> str:
    return f"{time[:10]} at {time[11:16]} UTC"


def _lock(protocol: Protocol) -> Text:
    amended = sum(change["kind"] == "amendment" for change in protocol["changes"])
    since = f"It has {counted(amended, 'amendment')}" if amended else "It has not been amended"
    plan = "departs from the locked plan" if protocol["unplanned"] else "follows the locked plan"
    return [
        "The prompts, targets, scoring, sampling settings and analysis plan were locked on "
        f"{_when(protocol['locked'])}, before the first request. The lock's SHA-256 begins ",
        Code(protocol["lock"][:16]),
        f", and the manifest has the whole of it. {since}, and plans "
        f"{counted(protocol['trials'], 'trial')} for each model. This analysis {plan}"
        f"{' as amended' if amended else ''}.",
    ]


def _settings(protocol: Protocol) -> str:
    settings = protocol["settings"]
    words = {
        "max_tokens": "a limit of {} tokens",
        "temperature": "temperature {}",
        "top_p": "top-p {}",
    }
    used = [
        text.format(exact(settings[key]))
        for key, text in words.items()
        if settings[key] is not None
    ]
    used += _named(settings["parameters"])
    return (
        f"Models were asked in a random order, with {series(used) or 'their default settings'}."
        f"{_FORMS.get(settings['response_format'], '')} Reasoning in think tags was "
        f"{'allowed' if settings['allow_think'] else 'not allowed'} before the answer. Each reply "
        "was scored as it came, with no repair and no second try; only a request that brought no "
        "reply was sent again."
    )


def _named(parameters: Mapping[str, Any]) -> list[str]:
    return [
        f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in parameters.items()
    ]


def _parameters(view: View, protocol: Protocol) -> list[Block]:
    by_model = [
        f"{view.model(model)}: {series(_named(parameters), 20)}."
        for model, parameters in protocol["parameters"].items()
    ]
    if not by_model:
        return []
    return [Paragraph("These models had settings of their own, which prevail:"), Bullets(by_model)]


def _changes(protocol: Protocol) -> list[Block]:
    if not protocol["changes"]:
        return []
    return [Heading("Changes since the lock"), Bullets(list(map(_change, protocol["changes"])))]


def _replies(n: int) -> str:
    return counted(n, "reply", "replies")


def _change(change: Mapping[str, Any]) -> str:
    after = f"after {_replies(change['replies'])}" if change["replies"] else "before any reply"
    shown = list(change["changes"][:8])
    if len(change["changes"]) > 8:
        shown.append(f"and {len(change['changes']) - 8} more in the lock")
    verb = "Amended" if change["kind"] == "amendment" else "Recorded"
    text = f"{verb} on {_when(change['time'])}, {after}: {'; '.join(shown)}."
    if change["superseded"]:
        text += f" This set aside {_replies(change['superseded'])}, which the log still holds."
    if change["rescored"]:
        text += f" This changed the score of {_replies(change['rescored'])}."
    return text + (f" The reason given: “{change['reason']}”" if change["reason"] else "")


def _unplanned(protocol: Protocol) -> list[Block]:
    if not protocol["unplanned"]:
        return []
    return [
        Heading("Not in the plan"),
        Paragraph(
            "Each line gives a setting as it was planned and as it is here. Results that depend "
            "on these are exploratory."
        ),
        Bullets(protocol["unplanned"]),
    ]


def _excluded(view: View, protocol: Protocol) -> list[Block]:
    items = []
    for exclusion in protocol["excluded"]:
        text = f"{view.model(exclusion['model'])}: {exclusion['reason'].rstrip('.')}."
        if exclusion["replies"]:
            text += f" The log holds {_replies(exclusion['replies'])} from it, not analysed."
        items.append(text)
    return [Heading("Excluded models"), Bullets(items)] if items else []


SECTION = Writer("How the trials were collected", appendix=section, cautions=cautions)
