"""For each model, how probable each of the three ways to fail is."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from matchlift.analysis.design import contrasts
from matchlift.analysis.estimates.draws import Draws
from matchlift.analysis.estimates.posterior import summaries
from matchlift.analysis.trails.jackknife import Jackknifed, Reals
from matchlift.analysis.trails.pairs import Layout, Pairs, Term, decisions
from matchlift.analysis.trails.regression import slope
from matchlift.data.errors import InputError, listing, quoted, suggestion
from matchlift.data.results import Part, table
from matchlift.data.results.trail_tables import (
    FAILURE_EVIDENCE,
    FAILURES,
    NEVER,
    NO_CHANGE,
    ONLY_PROMPTED,
)
from matchlift.data.study.trails import Failure
from matchlift.data.trials import Trials
from matchlift.data.trials.design import match_level


@dataclass(frozen=True)
class Question:
    """The study's `[trails.failure]` with its defaults filled in."""

    rule: Failure
    term: Term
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
    association: Jackknifed | None
    correlation: float = 0.0


def question(trials: Trials, rule: Failure) -> Question:
    """Check the rule against the trials."""
    _one_of("factor", rule.factor, list(trials.levels))
    treated = list(trials.levels[rule.factor][1:])
    asked = rule.level and (match_level(rule.level, treated) or rule.level)
    level = _one_of("level", asked, treated)
    outcome = _one_of("outcome", rule.outcome, decisions(trials.study))
    rope = rule.rope or trials.study.outcomes[outcome].rope
    if rope is None:
        raise InputError(
            f"trails.failure needs to know what change in {quoted(outcome)} counts as nothing. "
            "Give it a rope, in that outcome's units, such as rope = 5."
        )
    if trials.study.outcomes[outcome].kind != "numeric" and rope >= 1:
        raise InputError(
            f"trails.failure has a rope of {rope:g}, but {quoted(outcome)} is a share of 0 to 1. "
            "Five percentage points are rope = 0.05."
        )
    return Question(rule, Term(f"{rule.factor}[{level}]", rule.factor, (level,)), outcome, rope)


def failure_map(layout: Layout, group: str, asked: Question, draws: Draws) -> Part:
    """The probabilities and answers, and the evidence behind them."""
    marks = layout.values(asked.rule.tag)
    paired = dict(layout.pairs(asked.outcome, asked.term, having=marks))
    about = {"group": group, "tag": asked.rule.tag, "outcome": asked.outcome}
    about |= {"term": asked.term.name}
    term = next(t for t in contrasts.terms(layout.trials.levels, {}) if t.name == asked.term.name)
    rng = np.random.default_rng(layout.trials.study.seed)
    ways: list[dict[str, Any]] = []
    behind: list[dict[str, Any]] = []
    for model in layout.models:
        effect = draws.effect.get((group, asked.outcome, model, asked.term.name))
        evidence = Evidence(
            *_rates(draws, (group, asked.rule.tag, model), term),
            None if effect is None else effect.ravel(),
            *_association(paired.get(model), marks),
        )
        ways += [
            {**about, "model": model, "rope": asked.rope, **row}
            for row in diagnose(evidence, asked.rule, asked.rope, rng)
        ]
        behind += [{"group": group, "model": model, **row} for row in _summaries(evidence)]
    tables = {"failures": (ways, FAILURES), "failure_evidence": (behind, FAILURE_EVIDENCE)}
    return Part({name: table(*content) for name, content in tables.items()})


def diagnose(
    evidence: Evidence, rule: Failure, rope: float, rng: np.random.Generator
) -> Iterator[dict[str, Any]]:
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


def _answer(way: str, probability: float | None, rule: Failure, reason: str = "") -> dict[str, Any]:
    answer = "undecided"
    if probability is not None and max(probability, 1 - probability) >= rule.certainty:
        answer = "yes" if probability > 0.5 else "no"
    return {"way": way, "probability": probability, "answer": answer, "reason": reason}


def _rates(
    draws: Draws, key: tuple[str, ...], term: contrasts.Term
) -> tuple[Reals | None, Reals | None]:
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


def _association(pairs: Pairs | None, marks: Reals) -> tuple[Jackknifed | None, float]:
    """Tagged minus untagged trails of the same item, whether or not the prompt was there."""
    found = slope(pairs.sample, marks[pairs.rows]) if pairs else None
    if pairs is None or found is None:
        return None, 0.0
    effect = slope(pairs.sample, pairs.treated)
    return found, found.correlation(effect) if effect else 0.0


def _association_draws(evidence: Evidence, rng: np.random.Generator) -> Reals:
    """Student-t draws, tied to the effect's by a Gaussian copula.

    Where the tag all but follows the prompt the two are one measurement, not two.
    """
    effect, association = evidence.effect, evidence.association
    assert effect is not None and association is not None
    rho = float(np.clip(evidence.correlation, -1, 1))
    shared = ndtri((effect.argsort().argsort() + 0.5) / len(effect))
    normal = rho * shared + np.sqrt(1 - rho**2) * rng.standard_normal(len(effect))
    draws: Reals = association.value + association.se * stdtrit(association.df, ndtr(normal))
    return draws


def _summaries(evidence: Evidence) -> Iterator[dict[str, Any]]:
    for name in ("unprompted", "prompted", "effect"):
        draws = getattr(evidence, name)
        yield {"quantity": name, **({} if draws is None else summaries(draws[:, None])[0])}
    association = evidence.association
    yield {"quantity": "association", **(association.summary() if association else {})}


def _one_of(key: str, given: str | None, known: list[str]) -> str:
    if given in known or (given is None and len(known) == 1):
        return given or known[0]
    said = "is needed" if given is None else f"is {quoted(given)}"
    kinds = {"factor": "factors", "level": "levels besides the control", "outcome": "outcomes"}
    raise InputError(
        f"trails.failure.{key} {said}, and the {kinds[key]} are: {listing(known) or 'none'}."
        f"{suggestion(given or '', known) or ' Name one of them.'}"
    )
