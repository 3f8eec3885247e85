"""A section's exhibits as blocks of the report."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from matchlift.reports import claims, presenter
from matchlift.reports.document import Block, Figure, Findings, Paragraph, Tab, Tabs
from matchlift.reports.names import slug
from matchlift.reports.presenter import sentences, tables, withheld
from matchlift.reports.presenter.exhibit import Exhibit
from matchlift.reports.view import View

# The body has the effects on so many outcomes, and of any other question only the first.
MOST_IN_BODY = 4


def blocks(view: View, section: str) -> tuple[list[Block], list[Block]]:
    """For the body and for the appendix, with a tab for each outcome."""
    body: dict[str, list[Block]] = {}
    appendix: dict[str, list[Block]] = {}
    outcomes: dict[int, list[str]] = {}
    shown = [exhibit for exhibit in presenter.exhibits(view) if exhibit.display.section == section]
    for exhibit in shown:
        earlier = outcomes.setdefault(id(exhibit.display), [])
        earlier += [] if exhibit.outcome in earlier else [exhibit.outcome]
        main, rest = _parts(exhibit, earlier.index(exhibit.outcome))
        body.setdefault(exhibit.outcome, []).extend(main)
        appendix.setdefault(exhibit.outcome, []).extend(rest)
    methods = dict.fromkeys(exhibit.display.method for exhibit in shown if exhibit.display.method)
    opening: list[Block] = [
        *map(Paragraph, methods),
        *(held.notice for held in withheld.by_check(shown)),
    ]
    if any(body.values()):
        return [*opening, *_tabbed(view, body)], _tabbed(view, appendix)
    return [], [*opening, *_tabbed(view, appendix)]


def of_each_group(view: View, is_wanted: Callable[[str], bool]) -> Iterator[Block]:
    """For export: the tables and figures of single groups, named as in `effects-won-GROUP`."""
    for group in (part for part in view.detailed() if part.group):
        for whole in presenter.exhibits(group):
            exhibit = replace(whole, name=f"{whole.name}-{slug(group.group or '')}")
            if exhibit.display.rank == "check":
                continue
            written = (tables.table(exhibit), tables.full_table(exhibit))
            yield from (replace(t, most=0) for t in written if is_wanted(f"tables/{t.name}"))
            if is_wanted(f"figures/{exhibit.name}"):
                drawn = (block for block in presenter.figures(exhibit) if isinstance(block, Figure))
                yield from (replace(figure, printed=False) for figure in drawn)


def _parts(exhibit: Exhibit, place: int) -> tuple[list[Block], list[Block]]:
    """`place` is that of its outcome among those that its display has."""
    rank = exhibit.display.rank
    if rank == "check":
        return [], []
    if rank == "export":
        return [], [replace(tables.table(exhibit), most=0)]
    parts = [exhibit.leading(), *exhibit.others()]
    told: list[Block] = [
        Paragraph(statement.text) for part in parts for statement in sentences.statements(part)
    ]
    # One number needs no more than its sentence.
    single = told and len(exhibit.rows) == 1 and exhibit.display.section != "effects"
    table: list[Block] = [] if single else [tables.table(exhibit.in_brief())]
    full = tables.full_table(exhibit)
    exported: list[Block] = [replace(full, most=0)] if "model" in exhibit.keys else []
    if rank == "main":
        # Page one has the first figure in brief, so the whole ones are for the appendix.
        rest = [*presenter.figures(exhibit), full if place == 0 else replace(full, most=0)]
        main = [*told, _warnings(exhibit), *table]
        in_body = place < MOST_IN_BODY and not claims.is_tag(exhibit.view, exhibit.outcome)
        return (main, rest) if in_body else ([], [*main, *rest])
    if place and rank != "lead" and not (exhibit.display.setting or rank == "first"):
        # Nobody asked for this of a further outcome, and only its means are printed.
        printed = exhibit.unit == "mean" and exhibit.display.section == "effects"
        return [], [*(table if printed else [replace(tables.table(exhibit), most=0)]), *exported]
    whole = [*told, *presenter.figures(exhibit), *table, *exported]
    if rank == "appendix" or (place and rank != "lead"):
        return [], whole
    return [*whole, _warnings(exhibit)], []


def _warnings(exhibit: Exhibit) -> Findings:
    """Those that are about this outcome or this table. The section on limits has the others."""
    rows = sentences.measured(exhibit)
    findings = (finding for row in rows for finding in exhibit.view.weakening(row))
    named = [finding for finding in dict.fromkeys(findings) if finding.outcome or finding.tables]
    return Findings([*named, *(finding for finding in exhibit.findings if finding not in named)], 2)


def _tabbed(view: View, parts: dict[str, list[Block]]) -> list[Block]:
    tabs = [Tab(view.outcome(outcome), written) for outcome, written in parts.items() if written]
    return [Tabs(tabs)] if tabs else []
