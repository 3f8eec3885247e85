"""Effects with a tag held fixed."""

from matchlift.data.numbers import MISSING, PERCENT, NumberFormat
from matchlift.data.results.trails import FailureRow, ShrinkageRow
from matchlift.data.study import ALL_MODELS
from matchlift.reports.charts import plots
from matchlift.reports.claims import among, point, quoted, with_interval
from matchlift.reports.document import Block, Code, Figure, Paragraph, See, Table, Text
from matchlift.reports.view import View

# Each quantity's row, by outcome, tag, term and model.
type Found = dict[tuple[str, str, str, str], dict[str, ShrinkageRow]]

_HEADER = ("Effect", "Tag held fixed", "Difference", "Share, %")
_SERIES = {"effect": "Effect", "adjusted": "With the tag held fixed"}
_WHOLE = NumberFormat(share=True, digits=0)


def blocks(view: View) -> list[Block]:
    """Every tag and term on average, and the pair of most interest for each model."""
    found: Found = {}
    for row in view.rows(ShrinkageRow):
        key = (row.outcome, row.tag, row.term, row.model)
        found.setdefault(key, {})[row.quantity] = row
    found = {key: rows for key, rows in found.items() if "effect" in rows}
    if not found:
        return []
    method: Text = [
        "Each effect is estimated again, among trials with reasoning, with the tag in the "
        "regression. The difference is the part of the effect that goes together with the tag. It "
        "is an association: trails were not assigned their tags, so it does not show that the "
        "reasoning caused the decision. Intervals are unpooled 95% confidence intervals that treat "
        f"{'clusters' if view.study.columns.cluster else 'items'} as the units. A share is given "
        "only for an effect that is clearly not zero. ",
        Code("shrinkage.csv"),
        " has every model, tag and term.",
    ]
    result: list[Block] = [Paragraph(method)]
    for outcome in dict.fromkeys(key[0] for key in found):
        result += _of_outcome(view, outcome, found)
    return result


def _of_outcome(view: View, outcome: str, found: Found) -> list[Block]:
    several = len(view.models) > 1
    overall = ALL_MODELS if several else view.models[0]
    pairs = {key[1:3]: rows for key, rows in found.items() if key[::3] == (outcome, overall)}
    fmt = view.format(outcome)
    unit = f", in {fmt.unit}" if fmt.unit else ""
    over = ", averaged over the models in which the tag varies" if several else ""
    table = Table(
        view.name("shrinkage", outcome),
        f"Effects on {quoted(view.outcome(outcome))}{unit}, before and after a tag is held "
        f"fixed{over}.",
        ["Intervention", "Tag", *_HEADER, *["Models"] * several],
        [
            [view.terms.term(term), view.outcome(tag), *_cells(fmt, rows)]
            + [f"{rows['effect'].n_models:,}"] * several
            for (tag, term), rows in pairs.items()
        ],
        labels=2,
    )
    declared = [(row.tag, row.term) for row in view.rows(FailureRow, outcome=outcome)]
    largest = max(pairs, key=lambda pair: abs(point(pairs[pair]["shrinkage"])))
    tag, term = next((pair for pair in declared if pair in pairs), largest)
    lead = "" if (tag, term) in declared or len(pairs) == 1 else "The largest difference is this. "
    models = [key[3] for key in found if key[:3] == (outcome, tag, term) and key[3] != ALL_MODELS]
    text: list[str | See] = [lead + _sentence(view, among(view, models), pairs[tag, term])]
    text += [" (", See("tbl", table.name)]
    if len(models) == 1:
        return [Paragraph([*text, ")."]), table]
    marks = [
        plots.Mark(view.model(key[3]), rows[quantity], series=label)
        for key, rows in found.items()
        if key[:3] == (outcome, tag, term)
        for quantity, label in _SERIES.items()
    ]
    title = f"Effect on {view.outcome(outcome)}{unit}"
    figure = Figure(
        view.name("shrinkage", outcome, tag),
        f"The effect of {quoted(view.terms.term(term))} before and after the tag "
        f"{quoted(view.outcome(tag))} is held fixed, for each model in which the tag varies.",
        plots.intervals(view.width, marks, fmt, title, reference=0, signed=True),
    )
    return [Paragraph([*text, ", ", See("fig", figure.name), ")."]), table, figure]


def _sentence(view: View, models: str, rows: dict[str, ShrinkageRow]) -> str:
    gone, share = rows["shrinkage"], rows["share"]
    fmt, term = view.format(gone.outcome), quoted(view.terms.term(gone.term))
    tag, label = (quoted(view.outcome(name)) for name in (gone.tag, gone.outcome))
    before, after = (fmt.difference(rows[name].estimate) for name in ("effect", "adjusted"))
    text = (
        f"With the tag {tag} held fixed, the effect of {term} on {label}{models} goes from "
        f"{before} to {after}. The part associated with the tag is {with_interval(fmt, gone)}"
    )
    if share.estimate is not None:
        text += (
            f", or {_WHOLE.plain(share.estimate)}{PERCENT} {_WHOLE.bracket(share)} of the effect"
        )
    return text


def _cells(fmt: NumberFormat, rows: dict[str, ShrinkageRow]) -> list[str]:
    share = rows["share"]
    return [
        *(fmt.plain(rows[name].estimate, signed=True) for name in ("effect", "adjusted")),
        fmt.cell(rows["shrinkage"]),
        MISSING if share.estimate is None else _WHOLE.cell(share, signed=False),
    ]
