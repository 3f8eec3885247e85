"""Each model's effect against a number that describes it, such as its size."""

import math
from statistics import fmean

from matchlift.data.results.estimates import MEAN
from matchlift.data.results.questions import TraitEffectRow, TraitValueRow
from matchlift.data.study import unlogged
from matchlift.reports import claims
from matchlift.reports.charts.lines import Point, curves
from matchlift.reports.document import Block, Figure
from matchlift.reports.presenter.exhibit import Exhibit


def draw(exhibit: Exhibit) -> list[Block]:
    """For the exhibit's first slope."""
    view, slope = exhibit.view, claims.estimated(exhibit.rows)[0]
    keys = {key: slope.key(key) for key in ("outcome", "term", "trait")}
    (column, log), effect = unlogged(keys["trait"]), keys["term"] != MEAN
    sizes = {row.model: row.number or 0.0 for row in view.rows(TraitValueRow, trait=keys["trait"])}
    rows = claims.estimated(view.rows(TraitEffectRow, group=slope.group, **keys))
    if not rows:
        return []
    rise = {
        row.model: claims.point(slope) * (math.log(sizes[row.model]) if log else sizes[row.model])
        for row in rows
    }
    start = fmean(claims.point(row.unpooled) - rise[row.model] for row in rows)
    points = [
        Point(sizes[r.model], r.unpooled, name=view.model(r.model), line=start + rise[r.model])
        for r in rows
    ]
    fmt = view.format(exhibit.outcome)
    unit = (" (points)" if effect else " (%)") if fmt.share else ""
    chart = curves(
        view.width,
        points,
        fmt,
        column,
        f"{'Effect on' if effect else 'Mean'} {view.outcome(exhibit.outcome)}{unit}",
        log=log,
        reference=0 if effect else None,
        signed=effect,
        joined=False,
    )
    caption = exhibit.only([slope]).fill(
        "{effect}[ in {group}] against {column}. Each point is one model, with its unpooled 95% "
        "interval, and the dashed line is the least-squares line.",
        group=view.group_label(slope.group),
        column=claims.quoted(column),
    )
    return [Figure(exhibit.name, claims.capital(caption), chart)]
