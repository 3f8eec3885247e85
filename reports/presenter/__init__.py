"""The one presenter: any table of estimates as sentences, tables and figures.

A question's `DISPLAYS` (data/display.py) divide its rows into an `Exhibit` for each table and
figure. `sentences`, `tables` and `withheld` then write an exhibit, and a module of reports/figures
draws it. Nothing here loads Altair until a figure is drawn, since the terminal uses it too.
"""

import re
from collections.abc import Iterator, Sequence
from importlib import import_module

from matchlift.data.display import Display
from matchlift.data.results import declared
from matchlift.data.results.estimates import Estimate
from matchlift.data.study import COMPOSITE
from matchlift.reports import claims, primary
from matchlift.reports.document import Block
from matchlift.reports.names import slug
from matchlift.reports.presenter.exhibit import Exhibit, by_place, is_mean
from matchlift.reports.view import View

# Of a table that is only exported. Its CSV file has the rows of a longer one.
MOST_EXPORTED = 1500


def displays() -> Iterator[tuple[type[Estimate], Display]]:
    """Every declared display, with its table."""
    return ((kind, display) for kind in declared() for display in kind.DISPLAYS)


def exhibits(view: View) -> list[Exhibit]:
    """All that the results show, in the order of the declarations and then of the outcomes."""
    return view.once(_exhibits)


def leading(view: View) -> list[Exhibit]:
    """What the study is about, where that is not its effects or its means."""
    return [exhibit for exhibit in exhibits(view) if exhibit.display.rank == "lead"]


def _exhibits(view: View) -> list[Exhibit]:
    return [
        exhibit
        for kind, display in displays()
        if _applies(view, kind, display)
        for exhibit in divided(view, display, view.rows(kind))
        # Of a tag of reasoning only the effects and the rates are shown.
        if display.section == "effects" or not claims.is_tag(view, exhibit.outcome)
    ]


def _applies(view: View, kind: type[Estimate], display: Display) -> bool:
    """Decided without reading the rows, of which pairs of models can have very many."""
    if not display.name or not getattr(view.study, display.setting, True):
        return False
    if display.rank == "export":
        return view.results.frame_of(kind).height <= MOST_EXPORTED
    return display.section != "models" or len(view.models) > 1


def divided(view: View, display: Display, rows: Sequence[Estimate]) -> list[Exhibit]:
    """An exhibit for each value of the keys in the display's name."""
    apart = re.findall(r"\{(\w+)\}", display.name)
    parts: dict[tuple[str, ...], list[Estimate]] = {}
    for row in (display.restate(row, view.study) for row in rows if display.where(row)):
        if row and (row.estimate is not None or row.withheld):
            parts.setdefault(tuple(map(row.key, apart)), []).append(row)
    shown = []
    for values, members in parts.items():
        slugs = {
            key: slug(value) if value else "" for key, value in zip(apart, values, strict=True)
        }
        name = re.sub("-+", "-", display.name.format_map(slugs)).strip("-")
        shown.append(exhibit_of(view, display, name, _shown(view, display, members)))
    outcomes = [COMPOSITE, *primary.outcomes(view)]
    order = {outcome: at for at, outcome in enumerate(outcomes)}
    return sorted(shown, key=lambda exhibit: order.get(exhibit.outcome, len(order)))


def exhibit_of(view: View, display: Display, name: str, rows: Sequence[Estimate]) -> Exhibit:
    """These rows of one table, with those marked that a warning weakens."""
    weakened = set()
    for members in by_place(rows).values():
        doubted = [row for row in members if not row.withheld and view.weakening(row)]
        # A mean over models inherits its members' warnings.
        inherits = [row for row in members[-1:] if is_mean(row) and doubted]
        weakened |= set(map(id, [*doubted, *inherits]))
    others = rows[0].KEYS if display.across is None else (*display.across, "model")
    keys = ("group", *(key for key in rows[0].KEYS if key in (*others, *display.down)))
    return Exhibit(view, display, name, rows, keys, display.down, weakened=frozenset(weakened))


def _shown(view: View, display: Display, rows: Sequence[Estimate]) -> list[Estimate]:
    """In the report's order, without a mean over one model or the levels behind a slope."""
    terms = list(primary.terms(view, rows[0].key("outcome")))
    terms += [name for name, term in view.results.terms.items() if term.kind == "weighted"]
    if display.rank not in ("lead", "export"):
        rows = [row for row in rows if row.key("term") in terms] or rows
    groups = {group: at for at, group in enumerate(view.groups)}
    order = {term: at for at, term in enumerate(terms)}

    def place(members: Sequence[Estimate]) -> tuple[object, ...]:
        row = members[0]
        term, cells = row.key("term"), (row.key("cell"), row.key("against"))
        if display.rank == "lead":
            return (groups.get(row.group, 0),)
        return groups.get(row.group, 0), order.get(term, 0), *map(view.terms.place, (term, *cells))

    return [
        row
        for members in sorted(by_place(rows).values(), key=place)
        for row in (members[:1] if len(members) == 2 and is_mean(members[1]) else members)
    ]


def figures(exhibit: Exhibit) -> list[Block]:
    """The exhibit as its display's module of reports/figures draws it."""
    if not exhibit.display.figure or not claims.estimated(exhibit.rows):
        return []
    module = import_module(f"matchlift.reports.figures.{exhibit.display.figure}")
    return list(module.draw(exhibit))
