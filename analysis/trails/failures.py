"""For each model, how probable each of the three ways to fail is."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from matchlift.analysis.design import Design
from matchlift.analysis.design.contrasts import Contrast
from matchlift.analysis.design.observed import Measured
from matchlift.analysis.estimates.draws import Draws
from matchlift.analysis.trails.arrays import Reals
from matchlift.analysis.trails.pairs import Pairs, pairs, with_reasoning
from matchlift.analysis.trails.regression import slope
from matchlift.analysis.trails.texts import decisions
from matchlift.data.errors import InputError, one_of, quoted
from matchlift.data.results import Part
from matchlift.data.results.trails import (
    NEVER,
    NO_CHANGE,
    ONLY_PROMPTED,
    FailureEvidenceRow,
    FailureRow,
)
from matchlift.data.study.trails import Failure
from matchlift.data.trials import term_name
from matchlift.data.values import match_level


@dataclass(frozen=True)
class Question:
    """The study's `[trails.failure]` with its defaults filled in."""

    rule: Failure
    term: Contrast
    outcome: str
    rope: float


@dataclass(frozen=True)
class Evidence:
    """One model's tag rates and the prompt's effect, as draws, and the tag's association.

    `correlation` is that between the errors of the effect and of the association.
    """

    unprompted: Reals | None
    prompted: Reals | None
    effect: Reals | None
    association: Measured | None
    correlation: float = 0.0


@dataclass(frozen=True)
class Diagnosis:
    """The columns of a `FailureRow` that say whether a model fails in one way."""

    way: str
    probability: float | None
    answer: str
    reason: str


def question(design: Design, rule: Failure) -> Question:
    """Check the rule against the trials."""
    trials = design.trials
    one_of("trails.failure.factor", rule.factor, trials.levels, "factors")
    treated = list(trials.levels[rule.factor][1:])
    asked = rule.level and (match_level(rule.level, treated) or rule.level)
    level = one_of("trails.failure.level", asked, treated, "levels besides the control")
    outcome = one_of("trails.failure.outcome", rule.outcome, decisions(trials.study), "outcomes")
    rope = rule.rope or trials.study.outcomes[outcome].rope
    if rope is None:
        raise InputError(
            f"trails.failure needs to know what change in {quoted(outcome)} counts as nothing. "
            "Give it a rope, in that outcome's units, such as rope = 5."
        )
    if trials.scale(outcome).is_share and rope >= 1:
        raise InputError(
            f"trails.failure has a rope of {rope:g}, but {quoted(outcome)} is a share of 0 to 1. "
            "Five percentage points are rope = 0.05."
        )
    return Question(rule, design.term(term_name({rule.factor: level})), outcome, rope)


def failure_map(design: Design, asked: Question, draws: Draws) -> Part:
    """The probabilities and answers, and the evidence behind them."""
    group, paired = design.group, pairs(with_reasoning(design), asked.outcome, asked.term.name)
    rng = np.random.default_rng(design.trials.study.seed)
    rows: list[FailureRow | FailureEvidenceRow] = []
    for model in design.models:
        effect = draws.effect.get((group, asked.outcome, model, asked.term.name))
        evidence = Evidence(
            *_rates(draws, (group, asked.rule.tag, model), asked.term),
            None if effect is None else effect.ravel(),
            # What withholds the effect on an outcome bears on its association too.
            *_association(None if effect is None else paired.get(model), asked.rule.tag),
        )
        rows += [
            FailureRow(
                group=group,
                model=model,
                tag=asked.rule.tag,
                outcome=asked.outcome,
                term=asked.term.name,
                rope=asked.rope,
                **asdict(found),
            )
            for found in diagnose(evidence, asked.rule, asked.rope, rng)
        ]
        rows += _summaries(group, model, evidence)
    return Part(rows=rows)


def diagnose(
    evidence: Evidence, rule: Failure, rope: float, rng: np.random.Generator
) -> Iterator[Diagnosis]:
    """Each way to fail with its probability and answer."""
    if evidence.unprompted is None or evidence.prompted is None:
        for way in (ONLY_PROMPTED, NEVER, NO_CHANGE):
            yield _answer(way, None, rule, "too few replies have reasoning")
        return
    appears = evidence.prompted >= rule.prompted
    only = appears & (evidence.unprompted < rule.unprompted)
    yield _answer(ONLY_PROMPTED, float(only.mean()), rule)
    yield _answer(NEVER, float((~appears).mean()), rule)
    # The tag and the outcome have separate fits, and are taken as independent.
    probability = float(appears.mean())
    if evidence.effect is not None:
        still = np.abs(evidence.effect) < rope
        if evidence.association is not None:
            still &= np.abs(_association_draws(evidence, rng)) < rope
            yield _answer(NO_CHANGE, probability * float(still.mean()), rule)
            return
        probability *= float(still.mean())
    # What could be measured may settle the answer, but only as no.
    if probability <= 1 - rule.certainty:
        yield _answer(NO_CHANGE, probability, rule, "an upper bound")
    elif evidence.effect is None:
        yield _answer(NO_CHANGE, None, rule, "the prompt's effect could not be estimated")
    else:
        yield _answer(NO_CHANGE, None, rule, "too few items have both tagged and untagged trails")


def _answer(way: str, probability: float | None, rule: Failure, reason: str = "") -> Diagnosis:
    answer = "undecided"
    if probability is not None and max(probability, 1 - probability) >= rule.certainty:
        answer = "yes" if probability > 0.5 else "no"
    return Diagnosis(way, probability, answer, reason)


def _rates(draws: Draws, key: tuple[str, ...], term: Contrast) -> tuple[Reals | None, Reals | None]:
    """The tag's rate without and with the prompt, over the other factors' cells that have both."""
    sides = []
    for stratum in term.strata:
        control = next(cell for cell in stratum.weights if cell != stratum.treated)
        without, with_ = (draws.mean.get((*key, c, "")) for c in (control, stratum.treated))
        if without is not None and with_ is not None:
            sides.append((without.ravel(), with_.ravel()))
    if not sides:
        return None, None
    unprompted, prompted = np.mean(sides, axis=0)
    return unprompted, prompted


def _association(own: Pairs | None, tag: str) -> tuple[Measured | None, float]:
    """Tagged minus untagged trails of the same item, whether or not the prompt was there."""
    found = slope(own.sample, own.tags[tag]) if own else None
    if own is None or found is None:
        return None, 0.0
    effect = slope(own.sample, own.treated)
    return found, float(found.influence @ effect.influence) / (
        found.error * effect.error
    ) if effect else 0.0


def _association_draws(evidence: Evidence, rng: np.random.Generator) -> Reals:
    """Student-t draws, tied to the effect's by a Gaussian copula.

    Where the tag all but follows the prompt the two are one measurement, not two.
    """
    effect, association = evidence.effect, evidence.association
    assert effect is not None and association is not None
    rho = float(np.clip(evidence.correlation, -1, 1))
    shared = ndtri((effect.argsort().argsort() + 0.5) / len(effect))
    normal = rho * shared + np.sqrt(1 - rho**2) * rng.standard_normal(len(effect))
    draws: Reals = association.estimate + association.error * stdtrit(association.df, ndtr(normal))
    return draws


def _summaries(group: str, model: str, evidence: Evidence) -> Iterator[FailureEvidenceRow]:
    row = partial(FailureEvidenceRow, group=group, model=model)
    for name in ("unprompted", "prompted", "effect"):
        if (draws := getattr(evidence, name)) is None:
            yield row(quantity=name)
            continue
        lower, median, upper = np.quantile(draws, [0.025, 0.5, 0.975])
        # As in effects.csv and means.csv.
        centre = draws.mean() if name == "effect" else median
        yield row(quantity=name, estimate=centre, lower=lower, upper=upper)
    found = evidence.association
    lower, upper = found.interval if found else (None, None)
    yield row(
        quantity="association", estimate=found.estimate if found else None, lower=lower, upper=upper
    )
