"""Findings in words: the one place where they are merged and their templates filled in.

A template is a `str.format` string over the numbers seen and the finding's `model`, `outcome`,
`term`, `cells`, `group` and other keys. A list is written "a, b and c". After the colon may stand:

| Form | Gives |
|---|---|
| `{n}`, `{x:.2f}` | `1,200` or `0.125`; any of Python's formats for a float |
| `{n:#trial}`, `{n:#reply/replies}` | `1 trial`, `2 replies`; a list is counted |
| `{n:is/are}` | the word for one, or for several |
| `{x:percent}`, `{x:points}` | a share, `67%`; a gap between shares, `12 points` |
| `{x:value}`, `{x:difference}` | a mean or an effect, of a share if `is_share` is seen and true |
| `{x:quoted}`, `{x:verbatim}` | a user's text in quotes and cut short; text just as it is |
| `{x:model}`, `{x:term}`, `{x:cell}` | a name, or in a report its label |
| `{x:? in {x}}`, `{x:!None is.}` | the text after `?` only if there is an x; after `!` if not |

A reading's flags are filled in word by word and quoted for a shell; a list repeats them.
"""

import shlex
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from string import Formatter
from typing import TYPE_CHECKING, Any

from matchlift.data import numbers
from matchlift.data.errors import quoted

if TYPE_CHECKING:
    from matchlift.data.findings import Finding

# How a report writes the name of a "model", "term", "cell" or "group".
type Labels = Mapping[str, Callable[[str], str]]

_NAMED = {"model": "model", "term": "term", "cells": "cell", "group": "group"}


@dataclass(frozen=True)
class Message:
    """The words for some findings that say the same.

    `reason` is what stands in a withheld number's place, and `readings` pairs each way to read the
    data with its flags. `consequence` says what was done to the numbers, if anything.
    """

    findings: Sequence["Finding"]
    reason: str
    meaning: str
    consequence: str
    remedy: str
    readings: Sequence[tuple[str, str]]

    @property
    def first(self) -> "Finding":
        """The finding whose words these are. All have its check, severity and consequence."""
        return self.findings[0]

    @property
    def brief(self) -> str:
        """What was seen and what follows, without what to do."""
        return " ".join(filter(None, (self.reason, self.meaning, self.consequence)))

    @property
    def text(self) -> str:
        """All of it."""
        readings = (f"{reading}, give {flags}." for reading, flags in self.readings)
        return " ".join(filter(None, (self.brief, self.remedy, *readings)))


def merged(findings: Iterable["Finding"], labels: Labels | None = None) -> list[Message]:
    """A message for each set of findings that differ only in where they were seen, in order.

    Models come together first, and then the groups that have the same models.
    """
    in_group: dict[tuple[Hashable, str], list[Finding]] = {}
    for finding in findings:
        in_group.setdefault((_content(finding), finding.group), []).append(finding)
    alike: dict[Hashable, list[Finding]] = {}
    for (content, _), members in in_group.items():
        models = frozenset(finding.model for finding in members)
        alike.setdefault((content, models), []).extend(members)
    return [_placed(members, labels or {}) for members in alike.values()]


def word(finding: "Finding", labels: Labels | None = None) -> Message:
    """One finding's own words, for a place that already shows its group and its model."""
    values = {**_scope(finding), **finding.seen}
    writer = _Writer(values, labels or {})
    readings = [(writer.fill(key), _flags(text, values)) for key, text in finding.readings.items()]
    consequence = ""
    if finding.withholds:
        consequence = "The numbers that this touches are withheld."
        if finding.can_be_accepted:
            readings.append(("To estimate them anyway", f"--accept {finding.check}"))
    elif finding.accepted:
        consequence = f"The numbers are printed only because of --accept {finding.check}."
    reason, meaning, remedy = map(writer.fill, (finding.reason, finding.meaning, finding.remedy))
    return Message([finding], reason, meaning, consequence, remedy, readings)


def _scope(finding: "Finding") -> dict[str, Any]:
    names = ("group", "model", "outcome", "term", "cells")
    return {name: getattr(finding, name) for name in names} | dict(finding.keys)


def _mentions(finding: "Finding", name: str) -> bool:
    """Whether one of its templates has a place for this value."""
    templates = (finding.reason, finding.meaning, finding.remedy, *finding.readings.values())
    return any(f"{{{name}}}" in text or f"{{{name}:" in text for text in templates)


def _content(finding: "Finding") -> Hashable:
    """All that its words depend on, apart from its group and which model it is."""
    scope = _scope(finding)
    places = ("outcome", "term", "cells", *finding.keys)
    said = [scope[name] for name in places if _mentions(finding, name)]
    kind = (finding.check, finding.severity, finding.consequence, finding.reason, finding.meaning)
    return (*kind, finding.accepted, bool(finding.model), repr(finding.seen), *said)


def _placed(members: Sequence["Finding"], labels: Labels) -> Message:
    """The first one's words, with the groups and models of them all."""
    first, message = members[0], word(members[0], labels)
    groups, models = (
        [labels.get(kind, str)(name) for name in dict.fromkeys(names) if name]
        for kind, names in (
            ("group", (finding.group for finding in members)),
            ("model", (finding.model for finding in members)),
        )
    )
    reason, meaning = message.reason, message.meaning
    if models and not _mentions(first, "model"):
        reason = f"For {numbers.series(models, 4)}: {reason}"
    elif len(models) > 1:
        meaning = f"{meaning} The same holds for {numbers.series(models[1:])}.".lstrip()
    if groups:
        # A count in the message is of one group, and not of them together.
        start = "In each of" if len(groups) > 1 else "In"
        reason = f"{start} {numbers.series(groups, 4)}: {reason}"
    return Message(members, reason, meaning, message.consequence, message.remedy, message.readings)


def _flags(template: str, values: Mapping[str, Any]) -> str:
    used = [name for _, name, _, _ in Formatter().parse(template) if name]
    for name in used:
        if isinstance(values[name], list | tuple):
            return " ".join(_flags(template, {**values, name: part}) for part in values[name])
    typed = {
        name: f"{values[name]:.10g}" if isinstance(values[name], float) else str(values[name])
        for name in used
    }
    return " ".join(_for_shell(part.format_map(typed)) for part in shlex.split(template))


def _for_shell(word: str) -> str:
    """SQL has single quotes of its own, and is easier to read between double ones."""
    if "'" in word and not set(word) & set('"$`\\!'):
        return f'"{word}"'
    return shlex.quote(word)


class _Writer(Formatter):
    """Fills in templates from one finding's values."""

    def __init__(self, values: Mapping[str, Any], labels: Labels) -> None:
        self.values, self.labels = values, labels

    def fill(self, template: str) -> str:
        return self.format(template).strip()

    def get_field(self, field_name: str, args: Any, kwargs: Any) -> tuple[Any, str]:
        # Only whole names, since a stored template may come from anyone.
        return (field_name, self.values[field_name]), field_name

    def format_field(self, value: Any, format_spec: str) -> str:
        name, given = value
        if format_spec[:1] in ("?", "!"):
            return format_spec[1:] if bool(given) == (format_spec[0] == "?") else ""
        is_list = isinstance(given, list | tuple)
        if format_spec.startswith("#") or "/" in format_spec:
            count = len(given) if is_list else round(given or 0)
            one, _, several = format_spec.removeprefix("#").partition("/")
            if format_spec.startswith("#"):
                return numbers.counted(count, one, several or None)
            return one if count == 1 else several
        form = format_spec or _NAMED.get(name, "")
        return numbers.series(self._write(part, form) for part in (given if is_list else [given]))

    def _write(self, value: Any, form: str) -> str:
        is_share = bool(self.values.get("is_share"))
        forms: dict[str, Callable[[Any], str]] = {
            "percent": numbers.rough_percent,
            "points": numbers.rough_points,
            "value": lambda mean: numbers.rough_value(mean, is_share),
            "difference": lambda effect: numbers.rough_difference(effect, is_share),
            "quoted": quoted,
            "verbatim": str,
            **self.labels,
        }
        if value is None:
            return ""
        if form in forms:
            return forms[form](value)
        if isinstance(value, str):
            return quoted(value, 200)[1:-1]
        return format(value, form or ("," if isinstance(value, int) else ",.10g"))
