"""What the reasoning says about the effects."""

from matchlift.data.numbers import exact
from matchlift.data.results.trails import FailureRow, QuoteRow, TagRow
from matchlift.reports.claims import quoted
from matchlift.reports.document import (
    Block,
    Code,
    Findings,
    Heading,
    Paragraph,
    Quote,
    Tab,
    Tabs,
)
from matchlift.reports.presenter.answers import Answer
from matchlift.reports.sections import Writer
from matchlift.reports.sections.trails import codes, failures, tags
from matchlift.reports.view import View

MOST_QUOTES = 14


def appendix(view: View) -> list[Block]:
    """What holds for the whole study, and between those parts what holds for each group."""
    spec = view.study.trails
    if spec is None or not (spec.tags or spec.codebook):
        return []
    blocks: list[Block] = [*tags.definitions(view)]
    blocks.append(Findings(view.findings("keyword-echo", "missing-reasoning")))
    blocks += tags.validation(view)
    if spec.tags and not view.detailed():
        names = [kind.TABLE for kind in (TagRow, FailureRow) if view.rows(kind)]
        files = [piece for name in names for piece in (", ", Code(f"{name}.csv"))][1:]
        blocks.append(
            Paragraph([f"For each of the {len(view.groups):,} groups, see ", *files, "."])
        )
    blocks += codes.blocks(view)
    for group in view.detailed():
        blocks += _headed(group, "Quoted trails", _quotes(group))
    return blocks


def body(view: View) -> list[Block]:
    """The failure map, where the study asks for one."""
    tabs = [
        Tab(group.group_label(), blocks)
        for group in view.detailed()
        if (blocks := failures.blocks(group))
    ]
    return [Tabs(tabs)]


def answers(view: View) -> list[Answer]:
    """The failure map in a sentence."""
    return failures.answers(view) if len(view.groups) == 1 else []


def _headed(view: View, title: str, blocks: list[Block]) -> list[Block]:
    heading = Heading(f"{title}: {view.group_label()}" if view.group else title)
    return [heading, *blocks] if blocks else []


def _quotes(view: View) -> list[Block]:
    rows, spec = view.rows(QuoteRow), view.study.trails
    if not rows or spec is None:
        return []
    shown: list[QuoteRow] = []
    for tag in dict.fromkeys([spec.failure.tag if spec.failure else "", *spec.tags]):
        tagged = [row for row in rows if row.tag == tag]
        if not shown or len(shown) + len(tagged) <= MOST_QUOTES:
            shown += tagged[:MOST_QUOTES]
    outcome = rows[0].outcome
    if not outcome:
        rule = "Each model's tagged trails are drawn at random"
    else:
        name = ("the change in " if view.is_change(outcome) else "") + quoted(view.outcome(outcome))
        taken = "the median one is" if spec.quotes == 1 else "those at even steps are"
        rule = f"Each model's tagged trails are sorted by {name}, ties at random, and {taken} shown"
    text: list[str | Code] = [
        f"{rule}, around the first keyword. None was picked for what it says."
    ]
    if len(shown) < len(rows):
        text += [" ", Code("quotes.csv"), f" has {len(rows) - len(shown):,} more."]
    return [Paragraph(text), *(Quote(row.text, _source(view, row)) for row in shown)]


def _source(view: View, row: QuoteRow) -> str:
    where = [view.model(row.model), *([view.terms.cell(row.cell)] if row.cell else [])]
    where.append(f"item {row.item}")
    if (outcome := row.outcome) and row.value is not None:
        change = " change" if view.is_change(outcome) else ""
        sign = "+" if change and row.value > 0 else ""
        where.append(f"{view.outcome(outcome)}{change} {sign}{exact(row.value)}")
    which = f"one of its {row.n_tagged:,} trails" if row.n_tagged > 1 else "its only trail"
    return f"{', '.join(where)}: {which} tagged {quoted(view.outcome(row.tag))}"


SECTION = Writer("Three ways to fail", body, appendix, "Reasoning trails", answers)
