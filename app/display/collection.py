"""What `plan` and `run --pilot` print of requests: their cost, and a pilot's exchanges."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from matchlift.data.numbers import counted, dollars
from matchlift.data.results.planning import CostRow
from matchlift.data.study import Study
from matchlift.data.trials import NOT_COLLECTED, OK
from matchlift.display.terminal import say, show_table

if TYPE_CHECKING:
    import polars as pl

# Of a longer prompt or reply, the start and the end are shown.
LONGEST_TEXT = 1600


def show_exchanges(replies: "pl.DataFrame", scores: Sequence[str]) -> None:
    """Each prompt as it was sent, with every model's reply and scores, and then the invalid."""
    answered = replies.filter(replies["status"] != NOT_COLLECTED)
    for (prompt,), rows in answered.group_by("prompt_text", maintain_order=True):
        say(f"\n{rows['trial'][0]}", style="bold")
        say(_quoted(prompt))
        for row in rows.iter_rows(named=True):
            values = [f"{name} = {_value(row[name])}" for name in scores if row[name] is not None]
            say(f"  {row['model']}: {', '.join([row['status'], *values])}", style="bold")
            say(_quoted(_reply(row)))
    invalid = answered.filter(answered["status"] != OK)
    say(f"\nInvalid: {invalid.height:,} of {counted(answered.height, 'reply', 'replies')}")
    lines = [
        (row["model"], row["trial"], row["status"], textwrap.shorten(_reply(row), 60))
        for row in invalid.iter_rows(named=True)
    ]
    if lines:
        show_table(("model", "trial", "status", "reply"), lines)
    say()


def _reply(row: Mapping[str, Any]) -> str:
    return "\n".join(filter(None, (row["reply"], row.get("tool_calls")))) or "(no text)"


def _value(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) and abs(value) < 1000 else str(value)


def _quoted(text: str) -> str:
    if len(text) > LONGEST_TEXT:
        half = LONGEST_TEXT // 2
        text = f"{text[:half]}\n[{len(text) - LONGEST_TEXT:,} more characters]\n{text[-half:]}"
    return "\n".join(f"    | {line}" for line in text.splitlines())


def show_cost(cost: Sequence[CostRow], study: Study) -> None:
    """The table of requests, tokens and cost, and what it assumes."""
    cap = study.run.max_cost if study.run else None
    header = ("model", "requests", "input tokens", "output tokens", "input cost", "cost")
    lines = [_cost_line(row.model, [row]) for row in cost]
    lines += [_cost_line("total", cost)] if len(cost) > 1 else []
    show_table(header, lines, right=header[1:])
    piloted = any(row.output_basis == "pilot" for row in cost)
    notes = [] if piloted else ["Input tokens are an estimate, at four characters each."]
    if study.graders or (study.task and study.task.follow_ups):
        notes.append("Later turns and graders read replies, taken to be as long as the output.")
    if piloted:
        notes.append("Tokens are scaled up from the pilot, for the models that it has.")
    if any(row.output_tokens is None for row in cost):
        notes.append("To size the replies, set max_tokens under [run], or pilot that model.")
    if any(row.input_cost is None for row in cost):
        notes.append(
            "No price is listed where a cost is unknown: "
            "give input_price and output_price under [models.NAME]."
        )
    if cap is not None and sum(row.cost or row.input_cost or 0 for row in cost) > cap:
        notes.append(f"The spending cap of {_cost(cap)} may stop the run early.")
    say(textwrap.fill(" ".join(notes), 100, break_on_hyphens=False))


def _cost_line(name: str, rows: Sequence[CostRow]) -> tuple[str, ...]:
    """The rows' sums. One that lacks a part is unknown."""

    def total(values: Iterable[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return sum(known) if len(known) == len(rows) else None

    bound = "up to " if any(row.output_basis == "max_tokens" for row in rows) else ""
    output, whole = total(row.output_tokens for row in rows), total(row.cost for row in rows)
    return (
        name,
        f"{sum(row.requests for row in rows):,}",
        f"{sum(row.input_tokens or 0 for row in rows):,}",
        "?" if output is None else f"{bound}{output:,}",
        _cost(total(row.input_cost for row in rows)),
        (bound if whole else "") + _cost(whole),
    )


def _cost(amount: float | None) -> str:
    if amount is None:
        return "?"
    return dollars(amount, 4 if 0 < amount < 0.1 else 2)
