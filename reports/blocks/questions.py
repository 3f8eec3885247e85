"""What the sections on doses, subgroups, traits and wordings write alike."""

from collections.abc import Callable, Mapping, Sequence

from matchlift.data.numbers import MISSING, SHARE, counted
from matchlift.data.results.questions import (
    MEAN,
    CurveRow,
    DistributionRow,
    GradeRow,
    PassEffectRow,
    PassRow,
    RatioRow,
    SubgroupRow,
    TraitEffectRow,
    TraitRow,
    WordingRow,
)
from matchlift.data.study import ALL_MODELS
from matchlift.reports import primary
from matchlift.reports.blocks.effects import estimate_cell
from matchlift.reports.blocks.figures import forests
from matchlift.reports.blocks.headings import each_outcome
from matchlift.reports.charts import plots
from matchlift.reports.claims import estimated, measure, quoted
from matchlift.reports.document import Block, Cell, Chart, Table
from matchlift.reports.view import View

type Write = Callable[[View, str], list[Block]]

MOST_TERMS = 6
BRACKETS = "Brackets hold 95% intervals."


def of_primary(view: View, write: Write) -> list[Block]:
    """For the body: the primary outcome, in each of a few groups."""
    return each_outcome(view, primary.outcomes(view)[:1], write)


def of_others(view: View, write: Write) -> list[Block]:
    """For the appendix: the other outcomes."""
    return each_outcome(view, primary.outcomes(view)[1:], write)


def shown_terms(
    view: View,
    outcome: str,
    rows: Sequence[
        CurveRow
        | SubgroupRow
        | TraitRow
        | WordingRow
        | TraitEffectRow
        | RatioRow
        | GradeRow
        | PassEffectRow
    ],
) -> list[str]:
    """The first terms that these rows estimate, the primary ones first."""
    names = [*primary.contrasts(view, outcome), *primary.terms(view, outcome), MEAN]
    found = {row.term for row in rows if row.estimate is not None}
    return [name for name in dict.fromkeys(names) if name in found][:MOST_TERMS]


def whole(view: View) -> str:
    """The model whose rows stand for all."""
    return ALL_MODELS if len(view.models) != 1 else view.models[0]


def term_label(view: View, term: str) -> str:
    """A term, or the mean of a study that has no factor."""
    return "Mean" if term == MEAN else view.terms.term(term)


def subject(view: View, outcome: str, term: str) -> str:
    """`the effect of “bluff” on the rate of “won”`."""
    thing = measure(view, outcome)
    if term == MEAN:
        return thing
    if view.results.terms[term].kind == "trend":
        return f"the slope of {thing} on {quoted(view.terms.dose(term))}"
    return f"the effect of {quoted(view.terms.term(term))} on {thing}"


def axis_title(view: View, outcome: str, *, effect: bool) -> str:
    """For effects on the outcome, or for its means."""
    share, label = view.format(outcome).share, view.outcome(outcome)
    if effect:
        return "Effect (points)" if share else f"Effect on {label}"
    return f"Change in {label}" if view.is_change(outcome) else label + " (%)" * share


def intervals(view: View, outcome: str, marks: Sequence[plots.Mark]) -> Chart:
    """A forest plot of effects, or of means where there is no factor."""
    effect = bool(view.study.factors)
    return plots.intervals(
        view.width,
        marks,
        view.format(outcome),
        axis_title(view, outcome, effect=effect),
        reference=0 if effect else None,
        signed=effect,
    )


def forest(
    view: View, outcome: str, name: str, caption: str, marks: Sequence[plots.Mark]
) -> list[Block]:
    """The same as a figure."""
    return forests(view, name, caption, marks, lambda some: intervals(view, outcome, some))


def table[
    R: CurveRow
    | SubgroupRow
    | TraitRow
    | WordingRow
    | TraitEffectRow
    | RatioRow
    | GradeRow
    | PassEffectRow
](
    view: View,
    name: str,
    caption: str,
    rows: Sequence[R],
    labels: Mapping[str, Callable[[R], str]],
    more: Mapping[str, Callable[[R], str | Cell]] | None = None,
    *,
    heading: str = "Estimate [95% interval]",
    signed: bool = True,
    most: int = 45,
) -> list[Block]:
    """Rows of one outcome. Of the `labels`, the last stays even if it is the same in every row."""
    if not rows:
        return []
    fmt = view.format(rows[0].outcome)
    *first, last = labels
    kept = [head for head in first if len({labels[head](row) for row in rows}) > 1] + [last]
    columns: dict[str, Callable[[R], str | Cell]] = {head: labels[head] for head in kept}
    columns[heading] = lambda row: estimate_cell(fmt, row, signed=signed)
    columns |= {**(more or {}), "Items": lambda row: f"{row.n_items:,}"}
    counts = {row.n_models for row in rows}
    if max(counts) > 1 and counts != {len(view.models)}:
        columns["Models"] = lambda row: f"{row.n_models:,}"
    body = [[cell(row) for cell in columns.values()] for row in rows]
    return [Table(name, caption, list(columns), body, len(kept), most)]


def each_model[R: DistributionRow | PassRow | RatioRow | GradeRow | PassEffectRow](
    rows: Sequence[R],
) -> list[R]:
    """Without a mean over just one model."""
    several = len({row.model for row in rows} - {ALL_MODELS}) > 1
    return [row for row in rows if several or row.model != ALL_MODELS]


def model_by_model[R: DistributionRow | PassRow](view: View, rows: Sequence[R]) -> list[R]:
    """Each model's conditions, and then those of the mean over models."""
    models = [*view.models, ALL_MODELS]
    return sorted(in_cells(view, rows), key=lambda row: models.index(row.model))


def model_and_cell(view: View, row: DistributionRow | PassRow) -> tuple[str, str]:
    """The labels of a line. A mean over only some models says of how many."""
    some = row.model == ALL_MODELS and row.n_models != len(view.models)
    model = f"Mean of {counted(row.n_models, 'model')}" if some else view.model(row.model)
    return model, view.terms.cell(row.cell)


def in_cells[R: DistributionRow | PassRow](view: View, rows: Sequence[R]) -> list[R]:
    """In the report's order of conditions."""
    return sorted(rows, key=lambda row: view.terms.place(row.cell))


def cell_label(
    view: View, row: DistributionRow | PassRow, among: Sequence[DistributionRow | PassRow]
) -> str:
    """A condition, with the number of its models where conditions differ in that."""
    label, alike = view.terms.cell(row.cell), len({each.n_models for each in among}) == 1
    return label if alike else f"{label} ({counted(row.n_models, 'model')})"


def crossed(
    name: str,
    caption: str,
    heads: Sequence[str],
    cells: Sequence[tuple[tuple[str, ...], str, str | Cell]],
    most: int = 45,
) -> Table:
    """Each cell has the labels of its line, and its column. A label that never varies goes."""
    lines: dict[tuple[str, ...], dict[str, str | Cell]] = {}
    for labels, column, cell in cells:
        lines.setdefault(labels, {})[column] = cell
    columns = list(dict.fromkeys(column for _, column, _ in cells))
    kept = [at for at in range(len(heads)) if len({labels[at] for labels in lines}) > 1] or [0]
    body = [
        [*(labels[at] for at in kept), *(line.get(column, MISSING) for column in columns)]
        for labels, line in lines.items()
    ]
    return Table(name, caption, [*(heads[at] for at in kept), *columns], body, len(kept), most)


def by_group[R: DistributionRow | PassRow](
    view: View, name: str, caption: str, rows: Sequence[R], column: Callable[[R], str]
) -> list[Block]:
    """For more groups than are gone through one by one: each one's rates, over all models."""
    rows = [row for row in in_cells(view, estimated(rows)) if row.model == whole(view)]
    cells = [
        (
            (view.group_label(row.group), cell_label(view, row, rows)),
            column(row),
            estimate_cell(SHARE, row, signed=False),
        )
        for row in sorted(rows, key=lambda row: view.groups.index(row.group))
    ]
    heads = [view.study.columns.by_name, "Condition"]
    caption += f", in percent{', averaged over models' * (len(view.models) > 1)}. {BRACKETS}"
    return [crossed(name, caption, heads, cells)] if cells else []
