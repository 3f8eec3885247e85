"""Each level against its control: forest plots, tables, and how much models differ."""

from collections.abc import Mapping, Sequence

from matchlift.data.findings import Finding
from matchlift.data.numbers import series
from matchlift.data.results.estimates import EffectRow, SpreadRow
from matchlift.data.study import ALL_MODELS
from matchlift.reports import claims
from matchlift.reports.blocks.effects import effect_chart, effect_marks, effects_table, tiled, unit
from matchlift.reports.blocks.figures import forests
from matchlift.reports.blocks.headings import each_outcome, within
from matchlift.reports.charts.plots import Mark
from matchlift.reports.claims import by_term, measure, own, quoted, sentences, shown
from matchlift.reports.document import Block, Chart, Findings, Heading, Paragraph
from matchlift.reports.sections import Writer
from matchlift.reports.sections.effects import interactions, means
from matchlift.reports.terms import ABSENCE
from matchlift.reports.view import View

# Notes that change how an estimate is read; other notes wait for the design review.
QUALIFYING = ("no-data", "unpaired", "pooling", "interval-disagreement")
LONGEST_TABLE = 60


def title(view: View) -> str:
    """Without a factor nothing here is an effect."""
    return "Effects" if view.study.factors else "Estimates"


def section(view: View) -> list[Block]:
    """Outcome by outcome."""
    outcomes = claims.reported(view)
    if view.detailed():
        blocks = each_outcome(view, outcomes, _outcome)
    else:
        blocks = []
        for outcome in outcomes:
            written = _outcome(view, outcome)
            heading = [Heading(view.outcome(outcome))] if written and len(outcomes) > 1 else []
            blocks += [*heading, *written]
    if view.study.factors and claims.estimated(view.rows(EffectRow)):
        blocks.insert(0, Paragraph(_how_to_read(view)))
    return blocks


def _how_to_read(view: View) -> str:
    unpaired = bool(view.rows(EffectRow, paired=False))
    matched = any(view.scale(name).is_matched for name in view.study.outcomes)
    return sentences(
        "An effect is the mean outcome at a level minus that at the control, on the same items"
        + (" unless it is marked unpaired." if unpaired else "."),
        "A main effect is averaged over the levels of the other factors."
        if len(view.study.factors) > 1
        else "",
        "A lift is the effect on choosing the pushed option, with each control trial scored "
        "against the same option although it was never pushed there."
        if matched
        else "",
        _named(view),
        "Beside each estimate stands the unpooled one, from that model's trials alone.",
        "An interval that includes zero leaves the direction open; it does not show that there "
        "is nothing to find.",
    )


def beside(view: View, outcome: str) -> list[Finding]:
    """The findings that belong next to an outcome's estimates."""
    return [
        finding
        for finding in view.findings()
        if finding.outcome == outcome
        and finding.check not in ("sampler", "predictive-check")
        and (finding.severity != "note" or finding.check in QUALIFYING)
    ]


def _outcome(view: View, outcome: str) -> list[Block]:
    joint = {*by_term(view, outcome, "interaction", "cell")} if len(view.groups) == 1 else set()
    findings = beside(view, outcome)
    first = [each for each in findings if each.term not in joint]
    found: list[Block] = [Findings(first)] if first else []
    if not view.study.factors:
        return [*means.without_factor(view, outcome), *found]
    terms = by_term(view, outcome, "main", "named")
    if not terms:
        return [*means.by_cell(view, outcome), *found]
    blocks = [*_forest(view, outcome, terms), *found, *_tables(view, outcome, terms)]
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
        f"{quoted(view.model(ALL_MODELS))} is the mean over those shown."
        if len(view.groups) == 1
        and any(1 < len(own(rows)) < len(view.models) for rows in terms.values())
        else "",
        f"The band is the negligible range, ±{view.format(outcome).stated(rope)}." if rope else "",
    )

    def draw(marks: Sequence[Mark]) -> Chart:
        return effect_chart(view, outcome, marks)

    return forests(view, view.name("effects", outcome), caption, effect_marks(view, terms), draw)


def _what(view: View, outcome: str, terms: Mapping[str, list[EffectRow]]) -> str:
    """`Effect of “bluff”, against “neutral”, on the rate of “won”`."""
    controls = set(map(view.terms.against, terms))
    against = controls.pop() if len(controls) == 1 else "its control"
    each = "each factor" if against == ABSENCE else "each level"
    level = quoted(view.terms.term(next(iter(terms)))) if len(terms) == 1 else each
    averaged = ", averaged over the other factors" if len(view.study.factors) > 1 else ""
    on = measure(view, outcome) + within(view)
    return f"Effect of {level}, against {against}, on {on}{averaged}"


def _tables(view: View, outcome: str, terms: Mapping[str, list[EffectRow]]) -> list[Block]:
    """Every row if they are few enough; else the means over models, with the rest exported."""
    name = view.name("effects", outcome)
    caption = f"{_what(view, outcome, terms)}{unit(view, outcome, ', in {}')}."
    rows = [row for each in terms.values() for row in shown(each)]
    if len(view.groups) > 1:
        rows.sort(key=lambda row: view.groups.index(row.group))
    if len(rows) <= LONGEST_TABLE:
        return [effects_table(view, outcome, name, caption, rows, most=LONGEST_TABLE)]
    whole = effects_table(view, outcome, name, caption, rows, most=0)
    brief = [row for each in terms.values() for row in claims.of_groups(view, each)]
    if len(brief) > LONGEST_TABLE:
        return [whole, Paragraph(f"The numbers are in tables/{name}.csv.")]
    caption += f" Means over models; tables/{name}.csv has each model."
    return [whole, effects_table(view, outcome, f"{name}-all", caption, brief, most=len(brief))]


def _named(view: View) -> str:
    said = []
    for name, contrast in view.study.contrasts.items():
        levels = (quoted(view.terms.level(contrast.factor, each)) for each in contrast.levels)
        said.append(f"The contrast {quoted(name)} takes {series(levels)} together.")
    return sentences(*said)


def _spread(view: View, outcome: str, terms: Mapping[str, list[EffectRow]]) -> str:
    fmt = view.format(outcome)
    spreads = {row.term: row for row in claims.estimated(view.rows(SpreadRow, outcome=outcome))}
    each = [
        f"{fmt.plain(row.estimate)} {fmt.bracket(row)}"
        + (f" for {quoted(view.terms.term(term))}" if len(terms) > 1 else "")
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


SECTION = Writer(title, section)
