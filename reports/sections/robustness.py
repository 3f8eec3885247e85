"""Which conclusions hold under other analyses, and the checks of the trial-level model."""

from functools import partial

from matchlift.data.numbers import SHARE, exact
from matchlift.data.results.robustness import PredictiveRow, TrialFitRow
from matchlift.reports import claims, conclusions, primary
from matchlift.reports.blocks.figures import forests
from matchlift.reports.charts import plots
from matchlift.reports.claims import quoted, sentences
from matchlift.reports.document import Block, Findings, Paragraph
from matchlift.reports.sections import Writer
from matchlift.reports.view import View

METHOD = (
    "The default's prior scales are tripled, and divided by three. The worst case puts every "
    "invalid trial at an end of the scale, and its estimate is the possible one nearest zero; it "
    "and leaving out the most influential item or cluster are not pooled. The trial-level model is "
    "a mixed model of every trial, with levels and effects that vary by model, by item and by "
    "both; its estimate is the posterior median. An analysis overturns a conclusion if its own 95% "
    "interval does not support it. robustness.csv has every model under every analysis, and "
    "trial_fits.csv the checks of each trial-level fit."
)


def body(view: View) -> list[Block]:
    """One sentence, on the effects that the report leads with."""
    if not (held := conclusions.of_leading(view)):
        return []
    sampled = view.rows(TrialFitRow, outcome=primary.outcome(view), sampled=True)
    sample = (
        "The trial-level model was fitted to a random sample of the items, which widens its "
        "intervals and moves its estimates."
    )
    return [
        Paragraph(
            sentences("A fixed list of other analyses was tried.", held, sample if sampled else "")
        )
    ]


def appendix(view: View) -> list[Block]:
    """The method, and the predictive checks of the trial-level model."""
    if not view.study.robust:
        return []
    fits = view.rows(TrialFitRow)
    figures = [
        block
        for group in view.detailed()
        for outcome in dict.fromkeys(row.outcome for row in fits)
        for block in _predictive(group, outcome)
    ]
    return [Paragraph(METHOD), Findings(view.findings("trial-level")), *figures]


def cautions(view: View) -> list[str]:
    """The sentence, if an analysis fails or overturns an effect that page one speaks of."""
    effects = [
        row for rows in primary.contrasts(view, primary.outcome(view)).values() for row in rows
    ]
    # Among many, a model is spoken of only if its joint interval leaves out zero.
    unspoken = {
        (row.group, row.term, row.model)
        for row in claims.of_single_models(effects)
        if len(effects) > claims.FEW + 1 and not claims.resolved([claims.joint(row)])
    }
    states = {
        row.state
        for row in conclusions.leading(view)
        if (row.group, row.term, row.model) not in unspoken
    }
    return [conclusions.of_leading(view, 2)] if states & {"overturns", "failed"} else []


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
            f"{quoted(view.outcome(outcome))}{view.within}: the share at each value, as observed "
            "and in 95% of simulated studies."
        )
        draw = partial(plots.intervals, view.width, fmt=SHARE, title="Share (%)")
        blocks += forests(view, view.name(f"{source}-predictive", outcome), caption, marks, draw)
    return blocks


def _bin(row: PredictiveRow) -> str:
    start, end = (exact(float(f"{value:.3g}")) for value in (row.start, row.end))
    return start if row.start == row.end else f"{start} to {end}"


SECTION = Writer(
    "Other analyses",
    body=body,
    appendix=appendix,
    appendix_title="The other analyses in full",
    cautions=cautions,
)
