"""The effects under other analyses, and the checks of the trial-level model."""

from collections.abc import Sequence
from functools import partial
from typing import get_args

from matchlift.data.conclusions import by_effect, sentence
from matchlift.data.numbers import SHARE, counted, exact, number, series
from matchlift.data.results.estimates import EffectRow
from matchlift.data.results.robustness import Analysis, PredictiveRow, RobustnessRow, TrialFitRow
from matchlift.data.study import ALL_MODELS
from matchlift.reports import primary
from matchlift.reports.blocks.effects import estimate_cell, model_label, noun, unit
from matchlift.reports.blocks.figures import forests
from matchlift.reports.blocks.headings import each_outcome, within
from matchlift.reports.charts import plots, theme
from matchlift.reports.claims import estimated, quoted
from matchlift.reports.document import Block, Cell, Chart, Code, Findings, Paragraph, Table
from matchlift.reports.sections import Writer
from matchlift.reports.sections.effects import LONGEST_TABLE, answers
from matchlift.reports.view import View

LABELS: dict[Analysis, str] = {
    "default": "Default",
    "unpooled": "Unpooled",
    "trial-level": "Trial-level model",
    "wider-priors": "Wider priors",
    "narrower-priors": "Narrower priors",
    "worst-case": "Worst case",
    "leave-one-out": "Leaving one out",
    "wordings": "Over wordings",
    "uncorrected": "Without labels",
}
SERIES = {
    "overturns": "Overturns it",
    "inconclusive": "Too few items",
    "": "The default, or agrees",
}
# The body's figure has a panel for each effect, up to this many.
MOST_PANELS = 9


def body(view: View) -> list[Block]:
    """One sentence and one figure, on the effects that the report leads with."""
    if not (rows := _leading(view)):
        return []
    outcome, effects = rows[0].outcome, by_effect(rows)
    caption = f"Effects on {quoted(view.outcome(outcome))} under each analysis"
    if len(effects) > MOST_PANELS:
        effects.sort(key=_interest)
        effects = effects[:MOST_PANELS]
        caption += f", for {MOST_PANELS} of them: means over models first, then any in doubt"
    shown = [row for effect in effects for row in effect.values()]
    used = series([LABELS[name].lower() for name in _analyses(rows)[1:]], len(LABELS))
    said = f"A fixed list of other analyses was tried: {used}. {_sentence(view, rows)}"
    said += _sampled(view, outcome)
    return [Paragraph(said), *_figure(view, "robustness", caption, shown)]


def appendix(view: View) -> list[Block]:
    """Every outcome's figure and table, and the trial-level fits."""
    if not (rows := view.rows(RobustnessRow)):
        return []
    outcomes = list(dict.fromkeys(row.outcome for row in rows))
    method = (
        "The default's prior scales are tripled, and divided by three. The worst case puts every "
        "invalid trial at an end of the scale, and its estimate is the possible one nearest zero; "
        "it and leaving out the most influential item or cluster are not pooled. The "
        "trial-level model is a mixed model of every trial, with "
        "levels and effects that vary by model, by item and by both; its estimate is the posterior "
        "median. An analysis overturns a conclusion if its own 95% interval does not support it. "
    )
    return [
        Paragraph([method, Code("robustness.csv"), " has every row."]),
        Findings(view.findings("trial-level")),
        *each_outcome(view, outcomes, _outcome),
        *_fits(view),
    ]


def cautions(view: View) -> list[str]:
    """The sentence, if an analysis fails or overturns an effect that page one speaks of."""
    rows = _leading(view)
    if not (against := [row for row in rows if row.state in ("overturns", "failed")]):
        return []
    told = [row for answer in answers(view) for row in answer.rows]
    return [_sentence(view, rows, 2)] if any(_effect(view, row) in told for row in against) else []


def _effect(view: View, row: RobustnessRow) -> EffectRow:
    (effect,) = view.rows(
        EffectRow, model=row.model, term=row.term, outcome=row.outcome, group=row.group
    )
    return effect


def _model(view: View, row: RobustnessRow) -> str:
    is_mean = row.model == ALL_MODELS
    return model_label(view, _effect(view, row)) if is_mean else view.model(row.model)


def _leading(view: View) -> list[RobustnessRow]:
    outcome = primary.outcome(view)
    rows = view.rows(RobustnessRow, outcome=outcome)
    terms = primary.contrasts(view, outcome) if rows else {}
    return [row for row in rows if row.term in terms]


def _sampled(view: View, outcome: str) -> str:
    sizes = [row.n_items for row in view.rows(TrialFitRow, outcome=outcome, sampled=True)]
    if not sizes:
        return ""
    some = counted(sizes[0], "item") if len(view.groups) == 1 else "the items of each large group"
    return (
        f" The trial-level model was fitted to a random sample of {some}, which widens its "
        "intervals and moves its estimates."
    )


def _interest(effect: dict[Analysis, RobustnessRow]) -> tuple[bool, ...]:
    default, states = effect["default"], [row.state for row in effect.values()]
    return (
        default.model != ALL_MODELS,
        "overturns" not in states,
        "inconclusive" not in states,
        default.conclusion == "undecided",
    )


def _analyses(rows: Sequence[RobustnessRow]) -> list[Analysis]:
    present = {row.analysis for row in rows}
    return [name for name in get_args(Analysis.__value__) if name in present]


def _parts(view: View, rows: Sequence[RobustnessRow], row: RobustnessRow) -> list[str]:
    """An effect's model, and its term and group where these rows have several."""
    return [
        _model(view, row),
        *[view.terms.term(row.term)] * any(each.term != row.term for each in rows),
        *[view.group_label(row.group)] * any(each.group != row.group for each in rows),
    ]


def _sentence(view: View, rows: Sequence[RobustnessRow], most: int = 3) -> str:
    def name(row: RobustnessRow) -> str:
        model, *rest = _parts(view, rows, row)
        whose = "the mean effect" if row.model == ALL_MODELS else f"the effect on {model}"
        return whose + (f" ({', '.join(rest)})" if rest else "")

    return sentence(rows, name, most)


def _figure(view: View, name: str, caption: str, rows: Sequence[RobustnessRow]) -> list[Block]:
    outcome = rows[0].outcome
    fmt, rope = view.format(outcome), view.study.outcomes[outcome].rope
    marks = [
        plots.Mark(
            LABELS[row.analysis],
            row,
            " · ".join(_parts(view, rows, row)),
            SERIES.get(row.state, SERIES[""]),
        )
        for row in estimated(rows)
    ]
    caption += f"{unit(view, outcome, ', in {}')}, with 95% intervals."
    if any(row.state == "failed" for row in rows):
        caption += " A fit that failed its checks has no mark."
    colours = dict(zip(SERIES.values(), (theme.VERMILION, theme.GREY, theme.BLUE), strict=True))

    def draw(some: Sequence[plots.Mark]) -> Chart:
        return plots.intervals(
            view.width,
            some,
            fmt,
            f"{noun(view, outcome)} (points)"
            if fmt.share
            else f"Effect on {view.outcome(outcome)}",
            reference=0,
            signed=True,
            band=rope,
            colours=[colours[each] for each in dict.fromkeys(mark.series for mark in some)],
            order=[LABELS[each] for each in _analyses(rows)],
        )

    return forests(view, name, caption, marks, draw)


def _outcome(view: View, outcome: str) -> list[Block]:
    rows, fmt = view.rows(RobustnessRow, outcome=outcome), view.format(outcome)
    if not rows:
        return []
    analyses, name = _analyses(rows), view.name("robustness", outcome)

    def cell(row: RobustnessRow | None) -> str | Cell:
        if row is None or row.state == "failed":
            return "failed" if row else ""
        found = estimate_cell(fmt, row)
        return Cell(found.estimate + "*" * (row.state == "overturns"), found.interval)

    caption = f"Effects on {quoted(view.outcome(outcome))}{within(view)} under each analysis"
    table = Table(
        name,
        f"{caption}{unit(view, outcome, ', in {}')}. An asterisk: it overturns the default.",
        ["Contrast", "Model", *(LABELS[each] for each in analyses)],
        [
            [
                view.terms.term(effect["default"].term),
                _model(view, effect["default"]),
                *(cell(effect.get(each)) for each in analyses),
            ]
            # The means come first, since a long table is cut short.
            for effect in by_effect(sorted(rows, key=lambda row: row.model != ALL_MODELS))
        ],
        labels=2,
        most=LONGEST_TABLE,
    )
    return [Paragraph(_sentence(view, rows)), table, *_predictive(view, outcome)]


def _predictive(view: View, outcome: str) -> list[Block]:
    kinds = {"trials": "Trials", "pairs": "Model-item means"}
    blocks: list[Block] = []
    for source in ("prior", "posterior"):
        rows = view.rows(PredictiveRow, outcome=outcome, source=source)
        # Two values say nothing that the effects do not.
        if sum(row.of == "trials" for row in rows) <= 2 and any(row.of == "pairs" for row in rows):
            rows = [row for row in rows if row.of == "pairs"]
        marks = [
            plots.Mark(f"{kinds[row.of]}: {_bin(row)}", shown, series=label)
            for row in sorted(rows, key=lambda row: (row.of == "pairs", row.start))
            for label, shown in (("Simulated", row), ("Observed", row.seen))
        ]
        caption = (
            f"{source.capitalize()} predictive check of the trial-level model of "
            f"{quoted(view.outcome(outcome))}{within(view)}: the share at each value, as observed "
            "and in 95% of simulated studies."
        )
        draw = partial(plots.intervals, view.width, fmt=SHARE, title="Share (%)")
        blocks += forests(view, view.name(f"{source}-predictive", outcome), caption, marks, draw)
    return blocks


def _bin(row: PredictiveRow) -> str:
    start, end = (exact(float(f"{value:.3g}")) for value in (row.start, row.end))
    return start if row.start == row.end else f"{start} to {end}"


def _fits(view: View) -> list[Block]:
    rows = [
        [
            " · ".join(filter(None, [view.outcome(row.outcome), view.group_label(row.group)])),
            row.family,
            counted(row.n_items, "item") + ", sampled" * row.sampled,
            f"{row.n_trials:,}",
            number(row.rhat, 3),
            number(row.ess, 0),
            f"{row.divergences:,}",
            "passed" if row.passed else "failed",
        ]
        for row in view.rows(TrialFitRow)
    ]
    header = ["Outcome", "Family", "Items", "Trials", "R-hat", "ESS", "Divergences", "Checks"]
    caption = "Each fit of the trial-level model, with the worst R-hat and ESS among its effects."
    return [Table("trial-level-fits", caption, header, rows, labels=2)] if rows else []


SECTION = Writer(
    "Other analyses",
    body=body,
    appendix=appendix,
    appendix_title="Every effect under other analyses",
    cautions=cautions,
)
