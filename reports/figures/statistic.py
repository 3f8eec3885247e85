"""A statistic's estimates, and the plot that its readers expect."""

from matchlift.data.numbers import SHARE, Interval, NumberFormat
from matchlift.data.results.beyond_means import OVERALL, StatisticPointRow
from matchlift.data.statistics import built_in_statistics
from matchlift.reports.charts import plots
from matchlift.reports.charts.lines import Point, curves
from matchlift.reports.document import Block, Figure
from matchlift.reports.figures import forest
from matchlift.reports.presenter.exhibit import Exhibit

MOST_PANELS, MOST_SERIES = 24, 7
# Each plot's horizontal and vertical titles, and its caption.
_WORDS = {
    "roc": (
        "False positive rate",
        "True positive rate",
        "ROC curves of {0} against {1}. The dashed line is chance.",
    ),
    "reliability": (
        "Mean {0}",
        "Rate of {1}",
        "The rate of {1} in ten equal bins of {0}. A calibrated model lies on the dashed line. "
        "A bin with under 1% of the trials is not drawn.",
    ),
    "distribution": ("{0}", "Share of trials (%)", "The distribution of {0}."),
}


def draw(exhibit: Exhibit) -> list[Block]:
    """A panel for each model and a line for each condition, or with none a line for each model."""
    view, name = exhibit.view, exhibit.rows[0].key("statistic")
    withheld = {(r.group, r.key("model"), r.key("term")) for r in exhibit.rows if r.withheld}
    rows = [
        row
        for row in view.rows(StatisticPointRow, statistic=name)
        if (row.group, row.model, row.term) not in withheld
    ]
    if not rows:
        return forest.draw(exhibit)
    statistic = next(each for each in built_in_statistics(view.study) if each.name == name)
    plot = statistic.kind.figure

    def place(row: StatisticPointRow) -> tuple[str, str]:
        group, model = view.group_label(row.group), view.model(row.model)
        if row.term == OVERALL and len(view.models) <= MOST_SERIES:
            return group, model
        series = "" if row.term == OVERALL else view.terms.cell(row.term)
        return ", ".join(filter(None, (group, model if view.models[1:] else ""))), series

    panels, series = (list(dict.fromkeys(names)) for names in zip(*map(place, rows), strict=True))
    drawn = [
        r
        for r in rows
        if place(r)[0] in panels[:MOST_PANELS] and place(r)[1] in series[:MOST_SERIES]
    ]
    x_title, y_title, caption = (words.format(*statistic.columns) for words in _WORDS[plot])
    if len(drawn) < len(rows):
        caption += " statistic_points.csv has those that are not drawn."
    if rows[0].answer:
        marks = [
            plots.Mark(row.answer, Interval(row.y, None, None), ", ".join(filter(None, place(row))))
            for row in drawn
        ]
        chart = plots.intervals(view.width, marks, SHARE, y_title, reference=None, signed=False)
    else:
        points = [
            Point(
                row.x,
                Interval(row.y, None, None),
                *place(row),
                line=None if plot == "distribution" else row.x,
                drawn="curve" if plot == "roc" else "both",
            )
            for row in drawn
        ]
        form = SHARE if plot == "distribution" else NumberFormat(digits=2)
        chart = curves(view.width, points, form, x_title, y_title)
    return [*forest.draw(exhibit), Figure(f"{plot}-{exhibit.name}", caption, chart)]
