"""A forest plot: each estimate with its interval, in a line and a panel. It suits any question."""

import math
from collections.abc import Sequence

from matchlift.reports.blocks.figures import forests
from matchlift.reports.charts import plots
from matchlift.reports.charts.plots import Mark
from matchlift.reports.document import Block, Chart
from matchlift.reports.presenter import withheld
from matchlift.reports.presenter.exhibit import Exhibit, is_mean

MOST_PANELS = 10
# What fits on page one. Of more lines, those at the two ends are drawn.
BRIEF_PANELS, BRIEF_LINES = 4, 16


def draw(exhibit: Exhibit) -> list[Block]:
    """In as many parts as it takes for each to fit a page."""
    view = exhibit.view
    arranged = exhibit.arranged(BRIEF_PANELS if exhibit.brief else MOST_PANELS)
    shown = arranged.ordered()
    lines, notes = list(dict.fromkeys(map(shown.line, shown.rows))), []
    if exhibit.brief and len(lines) > BRIEF_LINES:
        half, mean = BRIEF_LINES // 2 - 1, int(is_mean(shown.rows[-1]) and not shown.averaged)
        notes.append(f"The first {half} and the last {half} of {len(lines) - mean:,} are drawn.")
        lines = [*lines[:half], *lines[-half - mean :]]
    outcome = view.study.outcomes.get(exhibit.outcome)
    rope = outcome.rope if outcome and exhibit.unit == "effect" else None
    if rope:
        notes.append(f"The band is the negligible range, ±{exhibit.format().stated(rope)}.")
    if exhibit.unit == "ratio" and any(
        row.lower == 0 or row.upper == math.inf for row in shown.rows
    ):
        notes.append("An interval that reaches the edge of the axis may have no limit there.")
    kept = set(lines)
    names = {line: ", ".join(line) for line in lines}
    names |= {
        shown.line(r): f"{', '.join(shown.line(r))} (widened)" for r in shown.rows if r.widened
    }
    marks = [
        Mark(names[shown.line(row)], row, ", ".join(panel), flagged=id(row) in shown.weakened)
        for panel, members in arranged.panels().items()
        for row in members.rows
        if shown.line(row) in kept
    ]
    models = [row for row in shown.rows if not is_mean(row)] if view.models[1:] else []
    pooled = any(row.observed != row.estimate for row in models)

    def chart(some: Sequence[Mark]) -> Chart:
        labels = {mark.label for mark in some}
        return plots.intervals(
            view.width,
            some,
            exhibit.format(),
            axis_title(exhibit),
            reference=exhibit.reference,
            signed=exhibit.signed,
            band=rope,
            order=[label for label in map(names.__getitem__, lines) if label in labels],
            unpooled=pooled and view.study.report.unpooled_marks and not exhibit.brief,
            log=exhibit.unit == "ratio",
        )

    caption = shown.caption(*notes, "" if exhibit.brief else withheld.note(shown))
    return forests(view, exhibit.name, caption, marks, chart, log=exhibit.unit == "ratio")


def axis_title(exhibit: Exhibit) -> str:
    """`Lift (points)`, `Mean score`, `Ratio (log scale)`."""
    title, outcome = exhibit.heading, exhibit.view.outcome(exhibit.outcome)
    if exhibit.unit == "mean":
        title = f"{'Change in' if exhibit.signed else 'Mean'} {outcome}"
    elif exhibit.unit in ("effect", "difference") and not exhibit.unit_name:
        title += {"Effect": " on ", "Slope": " of "}.get(title, " in ") + outcome
    units = {"percent": " (%)", "percentage points": " (points)"}
    return title + (" (log scale)" if exhibit.unit == "ratio" else units.get(exhibit.unit_name, ""))
