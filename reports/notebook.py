"""The report's charts and sentences, for a notebook."""

import altair as alt

from matchlift.data.errors import InputError, listing
from matchlift.data.results import Results
from matchlift.data.results.estimates import EffectRow
from matchlift.reports import claims
from matchlift.reports.blocks.effects import effect_chart, effect_marks
from matchlift.reports.charts.theme import themed
from matchlift.reports.document import Chart, Figure, plain
from matchlift.reports.outline import outline
from matchlift.reports.sections import answer
from matchlift.reports.sections.effects import means
from matchlift.reports.view import View


def charts(results: Results) -> dict[str, Chart]:
    """Every chart of the report, by the name of its file in figures/."""
    return {figure.name: themed(figure.chart) for figure in outline(View(results)).figures}


def summary(results: Results) -> list[str]:
    """The report's opening claims, as plain text."""
    return [plain(text) for text in answer.statements(View(results))]


def plot_effects(
    results: Results, outcome: str | None = None, term: str | None = None, group: str | None = None
) -> Chart:
    """The forest plot of main and named effects, or of one term; of means if there is no factor."""
    whole = View(results)
    _check("group", group, whole.groups)
    _check("outcome", outcome, whole.outcomes)
    view = View(results, group)
    outcomes = [outcome] if outcome in view.study.outcomes else claims.reported(view)
    _check(
        "term",
        term,
        [row.term for name in outcomes for row in view.rows(EffectRow, outcome=name)],
    )
    drawn = {name: chart for name in outcomes if (chart := _forest(view, name, term)) is not None}
    if not drawn:
        raise InputError("These results have no estimate to plot. Their findings say why.")
    if len(drawn) == 1:
        return themed(*drawn.values())
    titled = [chart.properties(title=view.outcome(name)) for name, chart in drawn.items()]
    apart = dict.fromkeys(("color", "shape"), "independent")
    return themed(alt.VConcatChart(vconcat=titled, resolve={"scale": apart}))


def _forest(view: View, outcome: str, term: str | None) -> Chart | None:
    if not view.study.factors:
        figures = (each for each in means.without_factor(view, outcome) if isinstance(each, Figure))
        return next((figure.chart for figure in figures), None)
    kinds = ("main", "named") if term is None else ("main", "named", "interaction", "cell")
    terms = {
        name: rows
        for name, rows in claims.by_term(view, outcome, *kinds).items()
        if term in (None, name)
    }
    marks = effect_marks(view, terms)
    return effect_chart(view, outcome, marks) if marks else None


def _check(what: str, name: str | None, known: list[str]) -> None:
    if name is not None and name not in known:
        have = listing(filter(None, dict.fromkeys(known))) or "none"
        raise InputError(f'These results have no {what} "{name}". They have: {have}.')
