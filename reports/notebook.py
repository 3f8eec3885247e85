"""The report's charts, for a notebook."""

from dataclasses import replace

import altair as alt

from matchlift.data.errors import InputError, listing
from matchlift.data.results import Results
from matchlift.data.results.estimates import EffectRow
from matchlift.reports import claims, presenter
from matchlift.reports.charts.theme import themed
from matchlift.reports.document import Chart, Figure
from matchlift.reports.outline import outline
from matchlift.reports.view import View


def charts(results: Results) -> dict[str, Chart]:
    """Every chart of the report, by the name of its file in figures/."""
    return {figure.name: themed(figure.chart) for figure in outline(View(results)).figures}


def plot_effects(
    results: Results, outcome: str | None = None, term: str | None = None, group: str | None = None
) -> Chart:
    """The forest plot of the main effects, or of one term; of means if there is no factor."""
    whole = View(results)
    _check("group", group, whole.groups)
    _check("outcome", outcome, whole.outcomes)
    view = View(results, group)
    outcomes = [outcome] if outcome in view.study.outcomes else claims.reported(view)
    rows = [row for row in view.rows(EffectRow) if row.outcome in outcomes]
    _check("term", term, [row.term for row in rows])
    shown = [
        exhibit
        for exhibit in presenter.exhibits(view)
        if exhibit.display.rank == "main" and exhibit.outcome in outcomes
    ]
    if term is not None:
        chosen = ([r for r in rows if (r.outcome, r.term) == (name, term)] for name in outcomes)
        display = replace(EffectRow.DISPLAYS[0], where=lambda _: True)
        shown = [e for some in chosen for e in presenter.divided(view, display, some)]
    drawn = {
        exhibit.outcome: block.chart
        for exhibit in shown
        for block in presenter.figures(exhibit)
        if isinstance(block, Figure)
    }
    if not drawn:
        raise InputError("These results have no estimate to plot. Their findings say why.")
    if len(drawn) == 1:
        return themed(*drawn.values())
    titled = [chart.properties(title=view.outcome(name)) for name, chart in drawn.items()]
    apart = dict.fromkeys(("color", "shape"), "independent")
    return themed(alt.VConcatChart(vconcat=titled, resolve={"scale": apart}))


def _check(what: str, name: str | None, known: list[str]) -> None:
    if name is not None and name not in known:
        have = listing(filter(None, dict.fromkeys(known))) or "none"
        raise InputError(f'These results have no {what} "{name}". They have: {have}.')
