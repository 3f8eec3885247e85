"""The codebook: the coders, their agreement, and how the codes go with the outcome."""

from matchlift.data.numbers import Interval, NumberFormat, counted, dollars, percent
from matchlift.data.results.trails import AgreementRow, CoderRow
from matchlift.data.study.trails import Codebook
from matchlift.reports.claims import quoted
from matchlift.reports.document import (
    Block,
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
    tables = [_coders(view), _agreement(view, codebook)]
    return [Heading("Model-labelled codes"), Paragraph(text), findings, *tables]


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
