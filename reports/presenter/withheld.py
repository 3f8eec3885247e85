"""What stands in the place of a withheld number: the reason, and the flags for each reading."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from matchlift.data.messages import Message
from matchlift.data.numbers import counted, series
from matchlift.data.results.estimates import Estimate
from matchlift.reports.blocks.callouts import messages
from matchlift.reports.claims import capital, sentences
from matchlift.reports.document import Behind, Code, Notice, Text
from matchlift.reports.presenter.exhibit import Exhibit, is_mean

MOST_REASONS = 3


@dataclass(frozen=True)
class Withheld:
    """What one check withholds, and why. Each reading is a condition and the flags for it."""

    check: str
    what: str
    reason: str
    remedy: str
    readings: Sequence[tuple[str, str]]
    behind: Behind

    @property
    def notice(self) -> Notice:
        """As a call-out."""
        items: list[Text] = [[sentences(f"{self.what}.", self.reason, self.remedy), self.behind]]
        items += [[f"{reading}: ", Code(flags)] for reading, flags in self.readings]
        return Notice("warning", f"Withheld: {self.check}", items)


def by_check(exhibits: Iterable[Exhibit]) -> list[Withheld]:
    """For each check that withholds something here. The first exhibit is the one that is named."""
    held: dict[str, list[Exhibit]] = {}
    for exhibit in exhibits:
        for check in dict.fromkeys(row.withheld for row in exhibit.rows if row.withheld):
            rows = [row for row in exhibit.rows if row.withheld == check]
            held.setdefault(check, []).append(exhibit.only(rows))
    return [_withheld(check, parts) for check, parts in held.items()]


def note(exhibit: Exhibit) -> str:
    """For a caption, which may be read apart from the report."""
    return " ".join(
        sentences(
            f"Withheld ({held.check}): {held.reason}",
            *(f"{reading}: {flags}." for reading, flags in held.readings),
        )
        for held in by_check([exhibit])
    )


def _withheld(check: str, parts: Sequence[Exhibit]) -> Withheld:
    view, rows = parts[0].view, [row for part in parts for row in part.rows]
    # A finding that widens intervals withholds those estimates whose method cannot be widened.
    candidates = [f for f in view.findings(check) if f.withholds or f.consequence == "widen"]
    places = {(row.group, row.key("outcome"), row.key("model")) for row in rows}
    touching = [
        finding
        for finding in candidates
        if any(
            finding.group in ("", group) and finding.outcome in ("", outcome)
            for group, outcome, model in places
            if finding.model in ("", model)
        )
    ]
    worded: list[Message] = messages(view, touching or candidates)
    shown, rest = worded[:MOST_REASONS], len(worded) - MOST_REASONS
    reasons = [message.reason for message in shown]
    if rest > 0:
        reasons.append(f"findings.csv has {counted(rest, 'more', 'more')} like these.")
    readings = dict.fromkeys(reading for message in shown for reading in message.readings)
    return Withheld(
        check,
        _what(parts[0], len(rows) - len(parts[0].rows)),
        sentences(*reasons),
        shown[0].remedy if shown else "",
        sorted(readings, key=lambda reading: reading[1].startswith("--accept")),
        parts[0].behind([row for row in rows if not is_mean(row)] or rows),
    )


def _what(part: Exhibit, others: int) -> str:
    """`The effect of “cot” on mean “score” for a and b`."""
    view = part.view
    rows: list[Estimate] = [row for row in part.rows if not is_mean(row)]
    models = list(dict.fromkeys(view.model(row.key("model")) for row in rows if row.key("model")))
    groups = list(dict.fromkeys(view.group_label(row.group) for row in part.rows if row.group))
    what = capital(part.subject)
    if 0 < len(models) < len(view.models):
        what += f" for {series(models, 3)}"
    if 0 < len(groups) < len(view.groups):
        what += f" in {series(groups, 3)}"
    return f"{what}, and {counted(others, 'other estimate')}" if others else what
