"""Beside the effects: how much models differ."""

from matchlift.data.numbers import series
from matchlift.data.results.estimates import SpreadRow
from matchlift.reports import claims, primary
from matchlift.reports.document import Block, Paragraph
from matchlift.reports.sections import Writer
from matchlift.reports.view import View


def title(view: View) -> str:
    """Without a factor nothing here is an effect."""
    return "Effects" if view.study.factors else "Estimates"


def appendix(view: View) -> list[Block]:
    """For the primary outcome."""
    outcome = primary.outcome(view)
    terms = primary.contrasts(view, outcome)
    rows = claims.estimated(view.rows(SpreadRow, outcome=outcome)) if view.detailed() else []
    named = [
        claims.deviation(view.format(outcome), row)
        + f" for {claims.quoted(view.terms.term(row.term))}"
        + (f" in {view.group_label(row.group)}" if row.group else "")
        for row in rows
        if row.term in terms and row.n_models > 2
    ]
    unit = ", in percentage points," if named and view.format(outcome).share else ""
    text = f"How much models differ: the standard deviation of their effects{unit} is "
    return [Paragraph(f"{text}{series(named)}.")] if named else []


SECTION = Writer(title, lambda _: (), appendix, "All estimates")
