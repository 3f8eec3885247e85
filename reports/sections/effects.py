"""Beside the effects: how much models differ, and the items that moved most."""

from matchlift.data.numbers import counted, series
from matchlift.data.results.estimates import MovedItemRow, SpreadRow
from matchlift.reports import claims, primary
from matchlift.reports.document import Block, Details, Paragraph, Table
from matchlift.reports.sections import Writer
from matchlift.reports.view import View

SHOWN, LONGEST_NAME, MOST_LINES = 3, 60, 120


def title(view: View) -> str:
    """Without a factor nothing here is an effect."""
    return "Effects" if view.study.factors else "Estimates"


def appendix(view: View) -> list[Block]:
    """For the primary outcome."""
    outcome = primary.outcome(view)
    return [*_spread(view, outcome), *_moved_items(view, outcome)]


def _spread(view: View, outcome: str) -> list[Block]:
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


def _moved_items(view: View, outcome: str) -> list[Block]:
    """A line for each contrast and model. Only a screen has room for them."""
    lines: dict[tuple[str, str, str], list[MovedItemRow]] = {}
    for row in view.rows(MovedItemRow, outcome=outcome):
        if not view.is_withheld(row.group, outcome, row.model):
            lines.setdefault((row.group, row.term, row.model), []).append(row)
    if not lines:
        return []
    keys = sorted(
        lines, key=lambda key: (view.groups.index(key[0]), view.terms.place(key[1]), key[1])
    )
    columns = {
        view.study.columns.by_name: [view.group_label(group) for group, _, _ in keys],
        "Contrast": [view.terms.term(term) for _, term, _ in keys],
    }
    columns = {head: cells for head, cells in columns.items() if len(set(cells)) > 1}
    columns["Model"] = [view.model(model) for _, _, model in keys]
    columns["Items (control → treated)"] = [_said(view, lines[key][:SHOWN]) for key in keys]
    caption = (
        "The items whose own outcome moved most, in either direction. They are picked for being "
        f"extreme, so they overstate the effect. {MovedItemRow.TABLE}.csv has more."
    )
    body = list(zip(*columns.values(), strict=True))
    table = Table("", caption, list(columns), body, labels=len(columns), most=MOST_LINES)
    return [Details("The items that moved most", [table], printed=False)]


def _said(view: View, rows: list[MovedItemRow]) -> str:
    write = view.format(rows[0].outcome).value
    said = [
        f"{row.item[:LONGEST_NAME]}{'…' * (len(row.item) > LONGEST_NAME)} "
        f"({write(row.control)} → {write(row.treated)})"
        for row in rows
    ]
    if others := rows[-1].n_as_far - len(rows):
        said.append(f"{counted(others, 'other')} moved as far")
    return "; ".join(said)


SECTION = Writer(title, lambda _: (), appendix, "All estimates")
