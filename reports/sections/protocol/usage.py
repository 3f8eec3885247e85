"""What became of each model's trials, and what they cost."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from matchlift.data.numbers import MISSING, counted, dollars, number, percent, series
from matchlift.data.results.protocol import UsageRow
from matchlift.data.runs.log import INVALID, STATUSES
from matchlift.data.trials import OK
from matchlift.reports.charts import plots, theme
from matchlift.reports.document import Block, Figure, Findings, Heading, Paragraph, See, Table
from matchlift.reports.view import View

_COLOURS = dict(zip(STATUSES, (*theme.PALETTE[:7], theme.GREY), strict=True))
_CAUSES = {
    "malformed": "not in the form asked for",
    "illegal": "not an answer on offer",
    "truncated": "cut off at the token limit",
    "refused": "refused",
    "context_overflow": "too long for the model's context",
    "timed_out": "not finished within the time limit",
}


def _word(status: str) -> str:
    return "valid" if status == OK else status.replace("_", " ")


def _n(row: UsageRow, status: str) -> int:
    return int(getattr(row, status))


def _unfiltered(view: View) -> str:
    return " Trials that the filter leaves out are included." if view.study.data.where else ""


def validity(view: View) -> list[Block]:
    rows = view.rows(UsageRow)
    seen = [status for status in STATUSES if any(_n(row, status) for row in rows)]
    planned, resent = sum(row.n_planned for row in rows), sum(row.resent for row in rows)
    again = f" {counted(resent, 'request')} brought no reply." if resent else ""
    if seen == [OK]:
        return [Heading("Validity"), Paragraph(f"All {planned:,} replies were valid.{again}")]
    tiles = [
        plots.Tile(
            view.model(row.model),
            _word(status),
            _n(row, status) / row.n_planned,
            detail=f"{_n(row, status):,} of {row.n_planned:,}",
        )
        for row in rows
        for status in seen
    ]
    chart = plots.shares(view.width, tiles, "Share of trials", colours=[_COLOURS[s] for s in seen])
    cells = [[view.model(row.model), *(f"{_n(row, name):,}" for name in seen)] for row in rows]
    return [
        Heading("Validity"),
        Paragraph([_causes(view, rows) + again + " See ", See("tbl", "validity"), "."]),
        Figure("validity", f"What became of each model's trials.{_unfiltered(view)}", chart),
        Table(
            "validity",
            "Trials by status.",
            ["Model", *(_word(s).capitalize() for s in seen)],
            cells,
        ),
        Findings(view.findings("not-collected")),
    ]


def _causes(view: View, rows: list[UsageRow]) -> str:
    """The share that was valid, and the main cause for the models that lost the most."""
    replies = {row.model: row.n_planned - row.not_collected for row in rows}
    valid, total = sum(row.ok for row in rows), sum(replies.values())
    lines = [
        f"Of {counted(total, 'reply', 'replies')}, {valid:,} ({percent(valid / total)}) were valid."
    ]
    failing = [row for row in rows if row.ok < replies[row.model]]
    for row in sorted(failing, key=lambda row: row.ok / replies[row.model])[:3]:
        cause = max(INVALID, key=partial(_n, row))
        invalid = replies[row.model] - row.ok
        why = _CAUSES[cause]
        if _n(row, cause) < invalid:
            why = f"invalid, {_n(row, cause):,} of them {why}"
        lines.append(
            f"For {view.model(row.model)}, {invalid:,} of {replies[row.model]:,} "
            f"{'was' if invalid == 1 else 'were'} {why}."
        )
        if cause in ("truncated", "context_overflow") and 2 * _n(row, cause) > replies[row.model]:
            lines.append("That is a limit of the protocol, and says little of the model's skill.")
    if missing := sum(row.not_collected for row in rows):
        lines.append(f"Never collected, and so never scored: {counted(missing, 'trial')}.")
    return " ".join(lines)


def spending(view: View, protocol: Mapping[str, Any]) -> list[Block]:
    rows = view.rows(UsageRow)
    columns = {
        "Input tokens": [number(row.input_tokens, 0) for row in rows],
        "Output tokens": [number(row.output_tokens, 0) for row in rows],
        "Cost": [dollars(row.cost) for row in rows],
        "Median seconds": [
            MISSING if row.model in protocol["scripted"] else number(row.median_seconds)
            for row in rows
        ],
    }
    columns = {name: cells for name, cells in columns.items() if set(cells) != {MISSING}}
    if not columns:
        return []
    models = [view.model(row.model) for row in rows]
    caption = f"What each model's trials took in all.{_unfiltered(view)}"
    return [
        Heading("Tokens and cost"),
        Paragraph(_cost(view, rows, protocol)),
        Table(
            "usage", caption, ["Model", *columns], list(zip(models, *columns.values(), strict=True))
        ),
    ]


def _cost(view: View, rows: list[UsageRow], protocol: Mapping[str, Any]) -> str:
    priced = {row.model: row.cost for row in rows if row.cost is not None}
    total = sum(priced.values())
    lines = []
    if priced:
        unknown = sum(row.n_uncosted for row in rows)
        lines.append(
            f"The trials cost {dollars(total)}"
            + (f", not counting {unknown:,} with no price or no token count." if unknown else ".")
        )
        dearest = max(priced, key=priced.__getitem__)
        if len(priced) > 1 and total and priced[dearest] > 1.5 * total / len(priced):
            share = percent(priced[dearest] / total, 0)
            lines.append(f"Of that, {share} went on {view.model(dearest)}.")
        if (other := protocol["cost"] - total) > 0.0001:
            lines.append(f"Replies that are not analysed cost another {dollars(other)}.")
    else:
        lines.append("The cost is not known, for want of prices or of token counts.")
    if players := protocol["scripted"]:
        who = "scripted players" if len(players) > 3 else series(map(view.model, players))
        lines.append(f"For {who}, tokens are counted from characters and nothing was really spent.")
    return " ".join(lines)
