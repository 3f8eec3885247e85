"""Whether an effect differs by an item's attribute."""

from matchlift.data.numbers import series
from matchlift.data.results.trails import AttributeRow
from matchlift.data.study import ALL_MODELS
from matchlift.reports.blocks.figures import forests
from matchlift.reports.charts import plots, theme
from matchlift.reports.claims import among, quoted, resolved, with_interval
from matchlift.reports.document import Block, Code, Findings, Heading, Paragraph, See, Table
from matchlift.reports.sections import Writer
from matchlift.reports.view import View

MOST_TERMS = 9


def section(view: View) -> list[Block]:
    """For each attribute and outcome: the differences on average, and each model's effects."""
    findings = Findings(view.findings("attribute"))
    if not any(_compared(view.rows(AttributeRow))):
        return [findings]
    method = (
        "Each effect is estimated apart among the items of each kind, with unpooled 95% confidence "
        "intervals. Items were not assigned their kind, so a difference says where an effect is "
        "larger, and not why. The intervals are not adjusted for their number. "
    )
    blocks: list[Block] = [
        Paragraph([method, Code("attributes.csv"), " has every model."]),
        findings,
    ]
    for group in view.detailed():
        rows = group.rows(AttributeRow)
        keys = dict.fromkeys((row.attribute, row.outcome) for row in _compared(rows))
        blocks += [Heading(group.group_label())] if group.group and keys else []
        for name, outcome in keys:
            blocks += _of(group, name, outcome)
    return blocks


def _compared(rows: list[AttributeRow]) -> list[AttributeRow]:
    return [row for row in rows if row.against and row.estimate is not None]


def _of(view: View, name: str, outcome: str) -> list[Block]:
    rows = view.rows(AttributeRow, attribute=name, outcome=outcome)
    overall = ALL_MODELS if len(view.models) > 1 else view.models[0]
    differences = [row for row in _compared(rows) if row.model == overall]
    fmt, label = view.format(outcome), view.outcome(outcome)
    unit = f", in {fmt.unit}" if fmt.unit else ""
    averaged = ", averaged over the models that have both kinds" if overall == ALL_MODELS else ""
    table = Table(
        view.name("attribute", name, outcome),
        f"How the effects on {quoted(label)} differ by {quoted(name)}{unit}{averaged}.",
        ["Intervention", "Items", "Difference in effect", "Models"],
        [
            [
                view.terms.term(row.term),
                f"{row.level} − {row.against}",
                fmt.cell(row),
                f"{row.n_models:,}",
            ]
            for row in differences
        ],
        labels=2,
    )
    models = list({row.model for row in _compared(rows)} - {ALL_MODELS})
    drawn = [*models, ALL_MODELS] if len(models) > 1 else models
    effects = [row for row in rows if not row.against and row.estimate is not None]
    effects = [row for row in effects if row.model in drawn]
    terms = list(dict.fromkeys(row.term for row in effects))[:MOST_TERMS]
    levels = list(dict.fromkeys(row.level for row in effects))
    text: list[str | See] = [
        _sentences(view, name, outcome, among(view, models), differences),
        " (",
    ]
    text.append(See("tbl", table.name))
    if len(levels) > min(len(theme.PALETTE), len(theme.SHAPES)):
        return [Paragraph([*text, ")."]), table]
    marks = [
        plots.Mark(view.model(row.model), row, view.terms.term(term), f"{name}: {row.level}")
        for term in terms
        for row in effects
        if row.term == term
    ]
    title = f"Effect on {label}"
    figures = forests(
        view,
        table.name,
        f"Effects on {quoted(label)}{unit} by {quoted(name)}, for models with two kinds of item.",
        marks,
        lambda part: plots.intervals(view.width, part, fmt, title, reference=0, signed=True),
    )
    return [Paragraph([*text, ", ", See("fig", table.name), ")."]), table, *figures]


def _sentences(
    view: View, name: str, outcome: str, models: str, differences: list[AttributeRow]
) -> str:
    fmt, spec = view.format(outcome), view.study.trails
    rule = spec.attributes[name] if spec else None
    meaning = (
        f"An item is a model's own where the column {quoted(rule.column)} names that model. "
        if rule and rule.is_model
        else ""
    )
    clear = [
        f"{with_interval(fmt, row)} for {quoted(view.terms.term(row.term))} "
        f"({row.level} minus {row.against})"
        for row in differences
        if resolved([row])
    ]
    effect, name = f"on {quoted(view.outcome(outcome))}{models}", quoted(name)
    if not clear:
        return (
            f"{meaning}No effect {effect} clearly differs by {name}; the intervals show how large "
            "a difference remains possible"
        )
    rest = ". The other intervals include zero" if len(clear) < len(differences) else ""
    return f"{meaning}The effect {effect} differs by {name}: {series(clear)}{rest}"


SECTION = Writer("Effects by kind of item", appendix=section)
