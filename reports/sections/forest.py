"""Effects as the marks of a forest plot."""

from collections.abc import Mapping, Sequence

from matchlift.reports.charts import plots
from matchlift.reports.charts.plots import Mark
from matchlift.reports.claims import own, shown
from matchlift.reports.document import Chart
from matchlift.reports.sections.means import of_groups
from matchlift.reports.view import Row, View


def noun(view: View, outcome: str) -> str:
    """What an effect on this outcome is called."""
    return "Lift" if view.study.outcomes[outcome].kind == "matched" else "Effect"


def unit(view: View, outcome: str, form: str) -> str:
    """The unit of a difference within `form`, or nothing if it has no name."""
    name = view.scale(outcome).unit
    return form.format(name) if name else ""


def effect_marks(view: View, terms: Mapping[str, list[Row]]) -> list[Mark]:
    """A row for each group, else for each model, else for each term."""
    panels = {term: view.terms.term(term) if len(terms) > 1 else "" for term in terms}
    if len(view.groups) > 1:
        return [
            Mark(view.group_label(row["group"]), row, panels[term])
            for term, rows in terms.items()
            for row in of_groups(view, rows)
        ]
    rows = shown([row for each in terms.values() for row in each])
    if len({row["model"] for row in own(rows)}) == 1:
        return [Mark(view.terms.term(row["term"]), row) for row in rows]
    return [Mark(view.model(row["model"]), row, panels[row["term"]]) for row in rows]


def effect_chart(view: View, outcome: str, marks: Sequence[Mark], name: str = "") -> Chart:
    """The marks about a line at zero."""
    scale, name = view.scale(outcome), name or noun(view, outcome)
    title = f"{name} (points)" if scale.share else f"{name} on {view.outcome(outcome)}"
    rope = view.study.outcomes[outcome].rope
    order = [*map(view.model, view.models), *map(view.group_label, view.groups)]
    return plots.intervals(
        view.width, marks, scale, title, reference=0, signed=True, band=rope, order=order
    )
