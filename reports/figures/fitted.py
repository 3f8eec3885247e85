"""A regression: each model's fitted curve over its data, and then the coefficients."""

from matchlift.data.formula import parse_formula
from matchlift.data.numbers import SHARE, Interval, NumberFormat
from matchlift.data.results.beyond_means import FittedRow
from matchlift.reports.charts.lines import Point, curves
from matchlift.reports.document import Block, Figure
from matchlift.reports.figures import forest
from matchlift.reports.presenter.exhibit import Exhibit

MOST_PANELS, BRIEF_PANELS = 24, 4


def draw(exhibit: Exhibit) -> list[Block]:
    """A model with a withheld coefficient has no curve. Page one has them only if they are few."""
    view = exhibit.view
    withheld = {(row.group, row.key("model")) for row in exhibit.rows if row.withheld}
    rows = [row for row in view.rows(FittedRow) if (row.group, row.model) not in withheld]

    def panel(row: FittedRow) -> str:
        model = view.model(row.model) if view.models[1:] else ""
        return ", ".join(filter(None, (view.group_label(row.group), model)))

    panels = list(dict.fromkeys(map(panel, rows)))
    if not rows or (exhibit.brief and len(panels) > BRIEF_PANELS):
        return forest.draw(exhibit)
    points = [
        Point(row.x, Interval(row.observed, None, None), panel(row), row.line, drawn="marker")
        if row.fitted is None
        else Point(
            row.x, Interval(row.fitted, row.lower, row.upper), panel(row), row.line, drawn="curve"
        )
        for row in rows
        if panel(row) in panels[:MOST_PANELS]
    ]
    formula, predictor = parse_formula(view.study.formula or ""), rows[0].predictor
    logged = formula.outcome.function.startswith("log")
    outcome = view.outcome(formula.outcome.columns[0] if logged else exhibit.outcome)
    is_share = view.scale(exhibit.outcome).is_share
    chart = curves(
        view.width,
        points,
        SHARE if is_share else NumberFormat(digits=2),
        predictor,
        f"{outcome} (%)" if is_share else outcome,
        log=f"log({predictor})" in formula.predictors,
    )
    notes = [
        f"The fitted {outcome} along {predictor}, with its 95% band, from each model's own trials.",
        f"A marker is the {'geometric mean' if logged else 'mean'} of about a tenth of them.",
        "Any other measure is held at its median." if len(formula.columns) > 2 else "",
        "fitted.csv has the panels that are not drawn." if panels[MOST_PANELS:] else "",
    ]
    figure = Figure(f"fitted-{exhibit.name}", " ".join(filter(None, notes)), chart)
    return [figure, *forest.draw(exhibit)]
