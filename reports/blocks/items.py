"""The items that moved most behind an outcome's effects. Only a screen has room for them."""

from matchlift.data.numbers import counted
from matchlift.data.results.estimates import MovedItemRow
from matchlift.reports.document import Block, Details, Table
from matchlift.reports.view import View

SHOWN, LONGEST_NAME, MOST_LINES = 3, 60, 120


def moved_items(view: View, outcome: str) -> list[Block]:
    """A line for each contrast and model."""
    lines: dict[tuple[str, str, str], list[MovedItemRow]] = {}
    for row in view.rows(MovedItemRow, outcome=outcome):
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
