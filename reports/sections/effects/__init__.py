"""Each level against its control: forest plots, tables, and how much models differ."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from matchlift.data.findings import Finding
from matchlift.data.numbers import series
from matchlift.data.results.estimates import EffectRow, SpreadRow
from matchlift.reports import claims, primary
from matchlift.reports.blocks.effects import effect_chart, effect_marks, effects_table, tiled, unit
from matchlift.reports.blocks.figures import forests
from matchlift.reports.blocks.headings import each_outcome, within
from matchlift.reports.blocks.items import moved_items
from matchlift.reports.blocks.tables import paper_table
from matchlift.reports.charts.plots import Mark
from matchlift.reports.claims import by_term, measure, own, quoted, sentences, shown
from matchlift.reports.document import Block, Chart, Findings, Paragraph, Tab, Table, Tabs
from matchlift.reports.sections import Answer, Priority, Writer, writers
from matchlift.reports.sections.effects import headline, interactions, means, wording
from matchlift.reports.terms import ABSENCE
from matchlift.reports.view import View

# Notes that change how an estimate is read; other notes wait for the design review.
QUALIFYING = ("no-data", "unpaired", "pooling", "interval-disagreement")
LONGEST_TABLE = 60
MOST_IN_BODY = 4


def title(view: View) -> str:
    """Without a factor nothing here is an effect."""
    return "Effects" if view.study.factors else "Estimates"


def answers(view: View) -> list[Answer]:
    """The primary contrast on the primary outcome, and then on the others."""
    found: list[Answer] = []
    for outcome in primary.outcomes(view):
        told = _told(view, outcome)
        if outcome == primary.outcome(view):
            found += [replace(each, priority=Priority.MAIN) for each in told[:1]]
            found += told[1:] + interactions.answers(view, outcome)
        else:
            moved = (each for each in told if each.priority == Priority.MAIN)
            found += [replace(each, priority=Priority.SECONDARY) for each in moved]
    return found


def _told(view: View, outcome: str) -> list[Answer]:
    if not view.study.factors:
        return means.answers(view, outcome)
    terms = primary.contrasts(view, outcome)
    told = wording.told(view, outcome, terms)
    return [
        replace(each, figure=partial(headline.of_effects, view, outcome, terms, each.rows))
        for each in told
    ]


def body(view: View) -> list[Block]:
    """Each of the first outcomes in sentences and a table, and the primary one in a figure."""
    outcomes = primary.outcomes(view)
    tabs = [Tab(view.outcome(name), _main(view, name)) for name in outcomes[:MOST_IN_BODY]]
    blocks: list[Block] = [Tabs([tab for tab in tabs if tab.blocks])]
    if rest := [quoted(view.outcome(name)) for name in outcomes[MOST_IN_BODY:]]:
        blocks.append(Paragraph(f"The appendix has {series(rest)}."))
    return blocks


def _main(view: View, outcome: str) -> list[Block]:
    said: list[Block] = [Paragraph(each.text) for each in _told(view, outcome)]
    findings = Findings([each for each in beside(view, outcome) if each.severity != "note"], most=2)
    if not view.study.factors:
        tables = (each for each in means.without_factor(view, outcome) if isinstance(each, Table))
        return [*said, findings, *tables]
    terms, first = primary.terms(view, outcome), primary.contrasts(view, outcome)
    if not terms:
        return [findings]
    named = {term for term in first if term in view.study.contrasts}
    rest = {term: rows for term, rows in terms.items() if term not in first}
    if len(view.groups) == 1 and not named:
        said += [Paragraph(each.text) for each in wording.told(view, outcome, rest)]
    if claim := interactions.claim(view, outcome):
        said.append(Paragraph(claim))
    figure = _forest(view, outcome, terms) if _drawn_in_body(view, outcome) else []
    return [
        *said,
        findings,
        *figure,
        _paper_table(view, outcome, first if view.detailed()[1:] else terms),
        *moved_items(view, outcome),
    ]


def _drawn_in_body(view: View, outcome: str) -> bool:
    """Whether the body has the outcome's forest plot, which it does not if page one has."""
    if outcome != primary.outcome(view) or view.detailed()[1:]:
        return False
    others = (writer for writer in writers().values() if writer is not SECTION)
    first = (each for writer in others for each in writer.answers(view))
    slopes = any(rows[0].kind == "trend" for rows in primary.contrasts(view, outcome).values())
    return slopes or any(each.figure and each.priority < Priority.MAIN for each in first)


def _tabled_in_body(view: View, outcome: str) -> bool:
    """The body's tables are of the whole study, so a group's own is not among them."""
    return not view.group and outcome in primary.outcomes(view)[:MOST_IN_BODY]


def _paper_table(view: View, outcome: str, terms: Mapping[str, list[EffectRow]]) -> Table:
    caption = f"{_what(view, outcome, terms)}{unit(view, outcome, ', in {}')}."
    return paper_table(view, outcome, terms, view.name("effects", outcome), caption)


def appendix(view: View) -> list[Block]:
    """Every contrast of every outcome, with the unpooled values and the means."""
    outcomes = primary.outcomes(view)
    if view.detailed():
        return each_outcome(
            view,
            outcomes,
            lambda group, name: _outcome(group, name, drawn=_drawn_in_body(view, name)),
        )
    tabs = [
        Tab(view.outcome(name), _outcome(view, name, drawn=_drawn_in_body(view, name)))
        for name in outcomes
    ]
    return [Tabs([tab for tab in tabs if tab.blocks])]


def beside(view: View, outcome: str) -> list[Finding]:
    """The findings that belong next to an outcome's estimates."""
    return [
        finding
        for finding in view.findings()
        if finding.outcome == outcome
        and finding.check not in ("sampler", "predictive-check")
        and (finding.severity != "note" or finding.check in QUALIFYING)
    ]


def _outcome(view: View, outcome: str, *, drawn: bool) -> list[Block]:
    """`drawn` says that the body has the main figure."""
    joint = {*by_term(view, outcome, "interaction", "cell")} if len(view.groups) == 1 else set()
    findings = beside(view, outcome)
    first = [each for each in findings if each.term not in joint]
    found: list[Block] = [Findings(first)] if first else []
    if not view.study.factors:
        blocks = means.without_factor(view, outcome)
        if _tabled_in_body(view, outcome):
            blocks = [each for each in blocks if not isinstance(each, Table)]
        return [*blocks, *found]
    terms = primary.terms(view, outcome)
    if not terms:
        return [*means.by_cell(view, outcome), *found]
    blocks = [*([] if drawn else _forest(view, outcome, terms)), *found, *_tables(view, outcome)]
    if len(view.groups) > 1:
        if len(view.study.factors) > 1:
            blocks.append(Paragraph("effects.csv has each group's interactions and cells."))
        return [*blocks, *_groups_by_model(view, outcome, terms), *means.by_cell(view, outcome)]
    if said := _spread(view, outcome, terms):
        blocks.append(Paragraph(said))
    later = [each for each in findings if each.term in joint]
    return [*blocks, *means.by_cell(view, outcome), *interactions.blocks(view, outcome, later)]


def _forest(view: View, outcome: str, terms: Mapping[str, list[EffectRow]]) -> list[Block]:
    rope = view.study.outcomes[outcome].rope
    caption = sentences(
        f"{_what(view, outcome, terms)}.",
        "Each group's row is the mean over its models."
        if len(view.groups) > 1 and len(view.models) > 1
        else "",
        f"The band is the negligible range, ±{view.format(outcome).stated(rope)}." if rope else "",
    )

    def draw(marks: Sequence[Mark]) -> Chart:
        return effect_chart(view, outcome, marks)

    return forests(view, view.name("effects", outcome), caption, effect_marks(view, terms), draw)


def _what(view: View, outcome: str, terms: Mapping[str, list[EffectRow]]) -> str:
    """`Effect of “bluff”, against “neutral”, on the rate of “won”`."""
    if len(terms) == 1 and view.results.terms[term := next(iter(terms))].kind == "trend":
        dose = quoted(view.terms.dose(term))
        return f"Change in {measure(view, outcome)}{within(view)} for each unit of {dose}"
    controls = set(map(view.terms.against, terms))
    against = controls.pop() if len(controls) == 1 else "its control"
    each = "each factor" if against == ABSENCE else "each contrast"
    level = quoted(view.terms.term(next(iter(terms)))) if len(terms) == 1 else each
    averaged = ", averaged over the other factors" if len(view.study.factors) > 1 else ""
    on = measure(view, outcome) + within(view)
    return f"Effect of {level}, against {against}, on {on}{averaged}"


def _tables(view: View, outcome: str) -> list[Block]:
    """Every row if they are few enough; else the means over models, with the rest exported."""
    name, terms = view.name("effects", outcome), by_term(view, outcome, *primary.KINDS)
    caption = f"{_what(view, outcome, terms)}{unit(view, outcome, ', in {}')}."
    found: list[Block] = []
    if not _tabled_in_body(view, outcome):
        found.append(_paper_table(view, outcome, primary.terms(view, outcome)))
    rows = [row for each in terms.values() for row in shown(each)]
    if len(view.groups) > 1:
        rows.sort(key=lambda row: view.groups.index(row.group))
    # With many outcomes and groups, long tables would bury the rest.
    spared = bool(view.group) and outcome != primary.outcome(view)
    most = LONGEST_TABLE if len(rows) <= LONGEST_TABLE and not spared else 0
    found.append(effects_table(view, outcome, f"{name}-full", caption, rows, most))
    brief = [row for each in terms.values() for row in claims.of_groups(view, each)]
    if most:
        return found
    if len(brief) > LONGEST_TABLE or (spared and len(rows) <= LONGEST_TABLE):
        return [*found, Paragraph(f"The unpooled values are in tables/{name}-full.csv.")]
    caption += f" Means over models; tables/{name}-full.csv has each model."
    return [*found, effects_table(view, outcome, f"{name}-all", caption, brief, most=len(brief))]


def _spread(view: View, outcome: str, terms: Mapping[str, list[EffectRow]]) -> str:
    fmt, several = view.format(outcome), len(by_term(view, outcome, *primary.KINDS)) > 1
    spreads = {row.term: row for row in claims.estimated(view.rows(SpreadRow, outcome=outcome))}
    each = [
        claims.deviation(fmt, row) + (f" for {quoted(view.terms.term(term))}" if several else "")
        for term, rows in terms.items()
        if (row := spreads.get(term)) and len(own(rows)) > 2
    ]
    if not each:
        return ""
    return (
        "How much models differ: the standard deviation of their effects"
        f"{unit(view, outcome, ', in {},')} is {series(each)}."
    )


def _groups_by_model(view: View, outcome: str, terms: Mapping[str, list[EffectRow]]) -> list[Block]:
    """With many groups, each model's effect as a tile."""
    if len(view.models) < 2:
        return []
    blocks: list[Block] = []
    for term, rows in list(terms.items())[:2]:
        rows = sorted(own(rows), key=lambda row: view.groups.index(row.group))
        places = [(view.group_label(row.group), view.model(row.model), row) for row in rows]
        caption = f"{_what(view, outcome, {term: rows})}, for each group and model."
        blocks += tiled(view, outcome, view.name("groups", outcome, term), caption, places)
    return blocks


SECTION = Writer(title, body, appendix, "All estimates", answers)
