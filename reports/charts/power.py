"""The chart of a plan: interval width and power against items, a line for each repetitions."""

from collections.abc import Sequence

import altair as alt

from matchlift.data.results.planning import ENOUGH_POWER, PowerRow
from matchlift.reports.charts import theme
from matchlift.reports.charts.labels import fitted
from matchlift.reports.document import Chart

HEIGHT = 150


def power_chart(groups: Sequence[tuple[Sequence[PowerRow], bool]], width: int) -> Chart:
    """A row of two panels for each group's rows of the power table and whether they are shares."""
    rows = [_panels(table, is_share, width) for table, is_share in groups]
    return alt.VConcatChart(vconcat=rows, resolve={"scale": {"color": "independent"}})


def _panels(rows: Sequence[PowerRow], is_share: bool, width: int) -> Chart:
    factors = {"width": 100 if is_share else 1, "power": 100}
    values = []
    for row in rows:
        value = {name: getattr(row, name) for name in ("items", "repetitions", "planned")}
        for name, factor in factors.items():
            middle, reach = getattr(row, name) * factor, 2 * getattr(row, f"{name}_error") * factor
            top = min(middle + reach, 100) if name == "power" else middle + reach
            value |= {name: middle, f"{name}_low": max(middle - reach, 0), f"{name}_high": top}
        values.append(value)
    items = sorted({row.items for row in rows})
    times = sorted({row.repetitions for row in rows})
    base = alt.Chart().encode(
        x=alt.X(
            "items:Q",
            title="Items",
            scale=alt.Scale(type="log", nice=False, padding=10),
            axis=alt.Axis(values=items, format=",d", labelOverlap="greedy"),
        )
    )
    palette = alt.Scale(domain=times, range=list(theme.PALETTE))
    lines = base.encode(color=alt.Color("repetitions:O", title="Repetitions", scale=palette))

    def panel(name: str, title: str, scale: alt.Scale) -> alt.LayerChart:
        y = alt.Y(f"{name}:Q", title=title, scale=scale)
        layers = [
            lines.mark_line(point=True).encode(y=y),
            lines.mark_rule().encode(y=f"{name}_low:Q", y2=f"{name}_high:Q"),
            base.transform_filter("datum.planned")
            .mark_point(size=170, color=theme.INK, strokeWidth=1.2)
            .encode(y=y),
        ]
        if name == "power":
            guide = alt.Chart().mark_rule(strokeDash=[3, 3], color=theme.GREY, strokeWidth=0.6)
            layers.insert(0, guide.encode(y=alt.datum(100 * ENOUGH_POWER)))
        return alt.LayerChart(layer=layers, width=(width - 120) // 2, height=HEIGHT)

    first = rows[0]
    effect = f"{first.effect * factors['width']:+.3g}{' points' if is_share else ''}"
    title = f"{first.term} on {first.outcome}, effect {effect}"
    title = f"{first.group}: {title}" if first.group else title
    unit = " (points)" if is_share else ""
    return alt.HConcatChart(
        data={"values": values},
        hconcat=[
            panel("width", f"Width of 95% interval{unit}", alt.Scale(zero=True)),
            panel("power", "Power (%)", alt.Scale(domain=[0, 100])),
        ],
        title=alt.Title(
            fitted([title], width * 0.9)[title].split("\n"),
            subtitle="Simulated. The ring is the study as planned.",
            anchor="start",
        ),
    )
