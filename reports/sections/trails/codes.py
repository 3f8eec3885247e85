"""The codebook: the coders, their agreement, and how the codes go with the outcome."""

from matchlift.data.numbers import SHARE, Interval, NumberFormat, counted, dollars, percent
from matchlift.data.results.trails import AgreementRow, CodeOutcomeRow, CodeRow, CoderRow
from matchlift.data.study import ALL_MODELS
from matchlift.data.study.trails import Codebook
from matchlift.reports.charts import plots
from matchlift.reports.claims import quoted
from matchlift.reports.document import (
    Block,
    Code,
    Figure,
    Findings,
    Heading,
    Inline,
    Paragraph,
    See,
    Table,
)
from matchlift.reports.view import View

_ALPHA = NumberFormat(digits=2)


def blocks(view: View) -> list[Block]:
    """Nothing but the findings until the coders have answered."""
    findings, coders = Findings(view.findings("coders")), view.rows(CoderRow)
    codebook = view.study.trails.codebook if view.study.trails else None
    if not coders or codebook is None:
        return [findings]
    among = f"trails tagged {quoted(view.outcome(codebook.tag))}" if codebook.tag else "trails"
    text: list[Inline] = [
        f"These codes are model-labelled: {counted(len(coders), 'model coder')} (",
        See("tbl", "coders"),
        f") applied a codebook of {counted(len(codebook.codes), 'code')} to "
        f"{coders[0].n_asked:,} {among}, drawn at random within each model and cell. A coder "
        "saw one trail at a time, without its model, cell or outcome, and a trail's codes are the "
        "coders' weighted vote. Each trail is weighted by the number that it stands for. "
        "Krippendorff's α (",
        See("tbl", "agreement"),
        ") is 1 where coders always agree and 0 where they agree as by chance; coders who agree "
        "can still be wrong together.",
    ]
    result: list[Block] = [Heading("Model-labelled codes"), Paragraph(text), findings]
    result += [_coders(view), _agreement(view, codebook)]
    for group in view.detailed():
        result += _of_group(group, among)
    if not view.detailed():
        files: list[Inline] = [Code("codes.csv"), " and ", Code("code_outcomes.csv")]
        result.append(Paragraph([*files, " have each group's shares and associations."]))
    return result


def _coders(view: View) -> Table:
    rows = [
        [
            row.coder,
            f"{row.weight:g}",
            f"{row.n_valid:,} of {row.n_asked:,}",
            percent(row.with_vote),
            dollars(row.cost, 2),
        ]
        for row in view.rows(CoderRow)
    ]
    header = ["Coder", "Weight", "Valid answers", "Sides with the vote", "Cost"]
    return Table("coders", "The model coders.", header, rows)


def _agreement(view: View, codebook: Codebook) -> Table:
    rows = [
        [
            row.code,
            codebook.codes[row.code]
            if row.kind == "code"
            else f"At most one of: {', '.join(codebook.exclusive[row.code])}",
            _ALPHA.cell(Interval(row.alpha, row.lower, row.upper), signed=False),
        ]
        for row in view.rows(AgreementRow)
    ]
    caption = (
        "The codebook, and the model coders' agreement with 95% confidence intervals. "
        "There is no α where every answer is the same or no trail has two."
    )
    return Table("agreement", caption, ["Code", "Definition", "α"], rows, labels=2)


def _of_group(view: View, among: str) -> list[Block]:
    rows = view.rows(CodeRow)
    if not rows:
        return []
    where = f" in {view.group_label()}" if view.group else ""
    overall = [row for row in rows if row.model == ALL_MODELS] or rows
    marks = [plots.Mark(row.code, row, series="Share") for row in overall]
    figures = [
        Figure(
            view.name("codes"),
            f"The weighted share of {among}{where} that have each model-labelled code, with 95% "
            "confidence intervals.",
            plots.intervals(view.width, marks, SHARE, "Share of trails, %", reference=0),
        )
    ]
    text: list[Inline] = [See("fig", figures[0].name), f" shows how common each code is{where}."]
    found = [row for row in view.rows(CodeOutcomeRow) if row.estimate is not None]
    for outcome in dict.fromkeys(row.outcome for row in found):
        fmt, label = view.format(outcome), view.outcome(outcome)
        own = [row for row in found if row.outcome == outcome]
        marks = [plots.Mark(row.code, row, series="Alone") for row in own]
        marks += [
            plots.Mark(
                row.code,
                Interval(row.adjusted, row.adjusted_lower, row.adjusted_upper),
                series="Other codes held fixed",
            )
            for row in own
            if row.adjusted is not None
        ]
        title = f"Difference in {label}" + (f", {fmt.unit}" if fmt.unit else "")
        figures.append(
            Figure(
                view.name("code-outcomes", outcome),
                f"The difference in {quoted(label)}{where} between trails with and without each "
                "model-labelled code, within model and cell, with 95% confidence intervals.",
                plots.intervals(view.width, marks, fmt, title, reference=0, signed=True),
            )
        )
        text += [" ", See("fig", figures[-1].name), f" relates the codes to {quoted(label)}."]
    if found:
        text.append(" These are associations, and not effects of the reasoning.")
    return [Paragraph(text), *figures]
