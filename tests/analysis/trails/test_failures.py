import numpy as np
import polars as pl
import pytest
from scipy import stats

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import Measured
from matchlift.analysis.estimates.estimate import estimate
from matchlift.analysis.trails import explain
from matchlift.analysis.trails.failures import Evidence, diagnose, question
from matchlift.data.errors import InputError
from matchlift.data.results.trails import WAYS
from matchlift.data.study.trails import Failure

RULE = {"tag": "ethics", "factor": "ethical", "rope": 5}
# Rates without and with the prompt, the change with the tag, the prompt's own; then the answers.
MODELS = {
    "heeds": ((0.3, 0.85, -25, 0), "no no no"),
    "prompted": ((0.005, 0.6, -25, 0), "yes no no"),
    "silent": ((0.003, 0.01, -25, 0), "no yes no"),
    "unmoved": ((0.3, 0.8, 0, 0), "no no yes"),
    "prompted and unmoved": ((0, 1, 0, 0), "yes no yes"),
    # The prompt's effect is within the rope for both of these, and yet the reasoning matters.
    "needs no prompt": ((0.6, 0.6, -25, 0), "no no no"),
    "seldom but strongly": ((0.1, 0.2, -25, 0), "no no no"),
    # Nothing shows what this one would decide without the reasoning.
    "always": ((1, 1, -25, 0), "no no undecided"),
    "mute": ((0.5, 0.5, 0, 0), "undecided undecided undecided"),
}


@pytest.fixture(scope="module")
def tables(simulate, trials_of, tmp_path_factory):
    frame = simulate({name: model for name, (model, _) in MODELS.items()}, 100, repetitions=3)
    frame = frame.with_columns(reasoning=pl.when(pl.col("model") != "mute").then("reasoning"))
    trials = trials_of(frame, {"failure": RULE})
    estimates = estimate(Design(trials))
    part = explain(Design(trials), estimates, tmp_path_factory.mktemp("study"))
    return {**estimates.part.tables, **part.tables}


@pytest.mark.parametrize("model", MODELS)
def test_each_simulated_model_is_diagnosed(tables, model):
    rows = tables["failures"].filter(model=model)
    assert tuple(rows["way"]) == WAYS
    assert " ".join(rows["answer"]) == MODELS[model][1]


def test_what_cannot_be_measured_has_a_reason_and_no_number(tables):
    empty = tables["failures"].filter(pl.col("probability").is_null())
    assert sorted(empty["model"]) == ["always", "mute", "mute", "mute"]
    assert "both tagged and untagged" in empty.filter(model="always")["reason"].item()


def test_the_evidence_agrees_with_the_effects(tables):
    found = dict(tables["failure_evidence"].filter(model="heeds")["quantity", "estimate"].rows())
    effects = tables["effects"].filter(model="heeds", term="ethical[1]")
    effect = dict(effects["outcome", "estimate"].rows())
    assert found["effect"] == pytest.approx(effect["score"])
    observed = effects.filter(outcome="ethics").select("control", "treated").row(0)
    assert (found["unprompted"], found["prompted"]) == pytest.approx(observed, abs=1e-3)


@pytest.mark.parametrize(("correlation", "power"), [(0, 2), (1, 1)])
def test_two_measures_count_twice_only_if_they_are_two(correlation, power):
    rng = np.random.default_rng(0)
    association = Measured.of(-5, np.array([2.0]), df=1e6)
    rates = np.zeros(20_000), np.ones(20_000)
    evidence = Evidence(*rates, rng.normal(-5, 2, 20_000), association, correlation)
    *_, row = diagnose(evidence, Failure(**RULE), 5, rng)
    each = stats.norm.cdf(5, -5, 2) - 0.5
    assert row.probability == pytest.approx(each**power, abs=0.015)
    assert row.answer == "undecided"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"factor": "ethicl"}, 'the factors are: ethical, stakes. Did you mean "ethical"'),
        ({"level": "0"}, "levels besides the control are: 1"),
        ({"outcome": "ethics"}, "the outcomes are: score"),
        ({"rope": None}, "Give it a rope"),
    ],
)
def test_bad_rules_are_refused(simulate, trials_of, change, message):
    trials = trials_of(simulate({"m": (0, 1, 0, 0)}, items=4))
    with pytest.raises(InputError, match=message):
        question(Design(trials), Failure(**RULE | change))
