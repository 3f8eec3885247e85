"""An outcome along a dose: the mean at each level, and the line whose slope is the effect."""

from matchlift.data.results.questions import CurveRow
from matchlift.reports.charts.lines import Point, curves
from matchlift.reports.document import Block, Figure
from matchlift.reports.figures.forest import axis_title
from matchlift.reports.presenter.exhibit import Exhibit, is_mean

MOST_PANELS = 25


def draw(exhibit: Exhibit) -> list[Block]:
    """A panel for each model, or for each group if there are several."""
    view, shown = exhibit.view, exhibit.overall() if "group" in exhibit.varying else exhibit
    term = view.results.terms[exhibit.rows[0].key("term")]
    keys = [key for key in shown.varying if key != "level"]
    rows = sorted(shown.rows, key=lambda row: not is_mean(row))
    panels = list(dict.fromkeys(shown.labels(row, keys) for row in rows))
    points = [
        Point(row.dose, row, ", ".join(shown.labels(row, keys)), line=row.line)
        for row in rows
        if isinstance(row, CurveRow) and shown.labels(row, keys) in panels[:MOST_PANELS]
    ]
    factor = view.terms.factor(term.factor)
    chart = curves(view.width, points, exhibit.format(), factor, axis_title(exhibit), log=term.log)
    notes = [
        "The dashed line is the least-squares line, whose slope is the effect.",
        "Other factors are averaged over." if len(view.study.factors) > 1 else "",
        "curves.csv has the panels that are not drawn." if panels[MOST_PANELS:] else "",
    ]
    return [Figure(exhibit.name, shown.caption(*notes), chart)]
