"""The analyses that need only the design and the default estimator."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from matchlift.analysis.checks.influential_item import FEWEST, influence
from matchlift.analysis.design import Design
from matchlift.analysis.design.bounds import Bounds, extremes
from matchlift.analysis.design.observed import measure
from matchlift.analysis.design.panel import Panel
from matchlift.analysis.design.quantities import Effect, Quantity, addends, average
from matchlift.analysis.estimates.estimate import effect_measurement
from matchlift.analysis.estimates.forms import Form
from matchlift.analysis.estimates.path import answer_together
from matchlift.analysis.estimates.standing import Standing, binding
from matchlift.data.findings import Finding
from matchlift.data.numbers import Estimated, Interval
from matchlift.data.results import Part
from matchlift.data.results.estimates import EffectRow
from matchlift.data.results.grading import GradingRow
from matchlift.data.results.questions import POPULATION, WordingRow
from matchlift.data.results.robustness import Analysis, RobustnessRow
from matchlift.data.study import ALL_MODELS
from matchlift.data.trials import invalid_column

PRIORS: dict[Analysis, float] = {"wider-priors": 3, "narrower-priors": 1 / 3}


@dataclass(frozen=True)
class Headline:
    """One group's `effects` on one outcome, and each term as the findings leave it."""

    design: Design
    outcome: str
    effects: Sequence[EffectRow]
    terms: Mapping[str, Standing]

    @classmethod
    def of(
        cls,
        design: Design,
        outcome: str,
        rows: Sequence[EffectRow],
        findings: Sequence[Finding] = (),
    ) -> "Headline":
        """From the default analysis's rows, of which some may be withheld."""
        form, reference = Form(design, outcome), design.trials.study.reference or ()
        terms = {
            term: Standing(
                effect_measurement(form, design.term(term)), binding(findings), reference
            )
            for term in dict.fromkeys(row.term for row in rows)
        }
        # The mean over one model would count its conclusion twice.
        kept = [row for row in rows if row.model != ALL_MODELS or row.n_models > 1]
        kept = [row for row in kept if not row.withheld]
        return cls(design, outcome, kept, terms)

    def quantity(self, effect: EffectRow, others: Mapping[str, Effect] | None = None) -> Quantity:
        """The effect's quantity, among the design's own unless `others` are given."""
        by_model = others or self.design.effects(self.outcome, effect.term)
        models = self.terms[effect.term].members if effect.model == ALL_MODELS else [effect.model]
        return average([by_model[model].quantity for model in models])

    def unsound_columns(self) -> set[int]:
        """The panel's columns that only withheld effects rest on, and so may inform no other."""
        withheld: set[int] = set()
        for term, standing in self.terms.items():
            for model, effect in self.design.effects(self.outcome, term).items():
                if model in standing.withheld:
                    withheld.update(*effect.quantity)
        return withheld.difference(*(block for row in self.effects for block in self.quantity(row)))


def row_of(
    effect: EffectRow,
    analysis: Analysis,
    interval: Estimated | None,
    observed: float | None = None,
    note: str = "",
) -> RobustnessRow:
    """A fit that failed has no `interval`. `observed` is by default the effect's own."""
    interval = interval or Interval(None, None, None)
    return RobustnessRow(
        group=effect.group,
        outcome=effect.outcome,
        model=effect.model,
        term=effect.term,
        analysis=analysis,
        estimate=interval.estimate,
        lower=interval.lower,
        upper=interval.upper,
        observed=effect.observed if observed is None else observed,
        n_models=effect.n_models,
        widened="" if analysis == "worst-case" else effect.widened,
        note=note,
    )


def variations(headline: Headline) -> Iterator[RobustnessRow]:
    for effect in headline.effects:
        yield row_of(effect, "default", effect)
        yield row_of(effect, "unpooled", effect.unpooled)
    yield from _priors(headline)
    yield from _worst_case(headline)
    yield from _leave_one_out(headline)


def from_other_tables(headlines: Sequence[Headline], results: Part) -> Iterator[RobustnessRow]:
    """With labels the default is the corrected effect, so the other analysis is without them."""
    others: dict[Analysis, Sequence[WordingRow | GradingRow]] = {
        "wordings": [row for row in results.rows_of(WordingRow) if row.template == POPULATION],
        "uncorrected": [row for row in results.rows_of(GradingRow) if row.measure == "uncorrected"],
    }
    effects = {
        (e.group, e.outcome, e.term, e.model): e for headline in headlines for e in headline.effects
    }
    for analysis, rows in others.items():
        for row in rows:
            effect = effects.get((row.group, row.outcome, row.term, row.model))
            if effect and row.estimate is not None:
                yield row_of(effect, analysis, row, row.observed)


def _priors(headline: Headline) -> Iterator[RobustnessRow]:
    study = headline.design.trials.study
    for analysis, times in PRIORS.items():
        scales = {name: times * value for name, value in study.priors.model_dump().items()}
        other = study.model_copy(update={"priors": study.priors.model_copy(update=scales)})
        measurements = [
            replace(standing.measurement, compare=False) for standing in headline.terms.values()
        ]
        findings = next(iter(headline.terms.values())).findings
        answers, fitted = answer_together(measurements, other, findings)
        rows = {term: answer.rows for term, answer in zip(headline.terms, answers, strict=True)}
        for effect in headline.effects:
            interval = rows[effect.term][effect.model] if fitted.passed else None
            yield row_of(effect, analysis, interval, note=f"prior scales times {times:.2g}")


def _worst_case(headline: Headline) -> Iterator[RobustnessRow]:
    """From the lower end of the least effect to the upper end of the most. The estimate is the
    value between the two bounds that is nearest to zero."""
    trials, outcome = headline.design.trials, headline.outcome
    if not trials.frame[invalid_column(outcome)].any():
        return
    bounds = Bounds.of(headline.design, outcome)
    panels = {term: bounds.panels(term) for term in headline.terms}
    ends = "the scale" if trials.scale(outcome).ends else "the range seen"
    note = f"invalid trials at the ends of {ends}; not pooled"
    for effect in headline.effects:
        effects, *filled = panels[effect.term]
        least, most = extremes(filled, headline.quantity(effect, effects))
        nearest = min(max(0.0, least.estimate), most.estimate)
        interval = Interval(nearest, least.interval[0], most.interval[1])
        yield row_of(effect, "worst-case", interval, nearest, note)


def _leave_one_out(headline: Headline) -> Iterator[RobustnessRow]:
    panel = headline.design.panel(headline.outcome)
    unit = "cluster" if headline.design.trials.study.columns.cluster else "item"
    for effect in headline.effects:
        quantity = headline.quantity(effect)
        enough = all(
            panel.n_clusters(addend.items) >= FEWEST for addend in addends(panel, quantity)
        )
        if enough and (worst := influence(panel, quantity)):
            rest = measure(_without(panel, worst.cluster), quantity)
            note = f"without {unit} {worst.cluster}; not pooled"
            interval = Interval(rest.estimate, *rest.interval)
            yield row_of(effect, "leave-one-out", interval, rest.estimate, note)


def _without(panel: Panel, cluster: str) -> Panel:
    gone = panel.cluster == panel.clusters.index_of(cluster)
    return replace(panel, values=np.where(gone[:, None], np.nan, panel.values))
