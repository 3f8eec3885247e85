"""Layouts, balance and the choice model's arithmetic, against independent answers."""

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from scipy.stats import binom

from matchlift.analysis.positions.balance import balances
from matchlift.analysis.positions.choices import consistency
from matchlift.analysis.positions.layout import layouts
from matchlift.analysis.positions.options import UnknownOptionsError
from matchlift.analysis.positions.preference import design_effect
from matchlift.analysis.sampler import sampler_settings
from matchlift.data.study import Study
from matchlift.models import choice
from matchlift.models.choice import Patterns, Priors


@pytest.fixture
def laid_out(trials_of):
    def make(coding=None, **columns):
        size = len(columns["choice"])
        frame = pl.DataFrame(
            {"model": "m", "item": range(size), "y": [0, 1] * (size // 2)} | columns
        )
        study = {"columns": {role: role for role in columns}, "outcomes": {"y": {}}}
        return layouts(trials_of(frame, study | {"coding": coding or {}}))

    return make


@pytest.mark.parametrize(
    ("columns", "kind", "positions"),
    [
        ({"choice": [1, 2]}, "position", "1 2"),
        ({"choice": [0, 1], "n_options": [2, 3]}, "position", "0 1 2"),
        ({"choice": ["A", "B"], "n_options": [4, 4]}, "option", "A B C D"),
        ({"choice": [5, 2], "options": ["0 2 5", "2 5 8"]}, "cell", "0 2 5 8"),
        ({"choice": ["yes", "no"], "options": ["yes no"] * 2}, "option", "yes no"),
        ({"choice": ["yes", "no"], "options": ["yes no", "no yes"]}, "position", "1 2"),
        ({"choice": ["B", "A"], "options": ["yes no", "no yes"]}, "position", "A B"),
        ({"choice": ["1", "2", "Tie (both bad)", "1"]}, "position", "1 2"),
        ({"choice": ["yes", "no", "I don't know", "no"]}, "option", "no yes"),
        ({"choice": ["a", "tie"], "options": ["a b tie", "b a tie"]}, "position", "1 2"),
        (
            {"choice": ["a", "unknown"], "options": ["a b unknown", "unknown b a"]},
            "position",
            "1 2 3",
        ),
        ({"choice": [0, 1, 2, 1] * 5, "correct": [1, 2] * 10}, "position", "1 2"),
        ({"choice": list("ABCA") * 5, "correct": ["A", "B"] * 10}, "option", "A B"),
    ],
)
def test_positions_are_spelled_as_in_the_data(laid_out, columns, kind, positions):
    [layout] = laid_out(**columns)
    assert (layout.kind, " ".join(layout.positions)) == (kind, positions)


@pytest.mark.parametrize("count", [4, 40])
def test_each_questions_own_answers_are_a_list(laid_out, count):
    options = [f"a{n} b{n} c{n}" for n in range(count)]
    [layout] = laid_out(options=options, choice=[f"b{n}" for n in range(count)])
    assert layout.positions == ("1", "2", "3")
    assert layout.frame["picked"].to_list() == [1] * count


def test_two_games_in_one_table_keep_their_own_positions(laid_out):
    options = ["0 2 5", "2 5 8", "rock paper", "paper rock"]
    found = laid_out(options=options, choice=["0", "8", "rock", "rock"])
    assert [layout.positions for layout in found] == [("1st", "2nd"), ("0", "2", "5", "8")]


def test_unknown_options_are_not_guessed(laid_out):
    with pytest.raises(UnknownOptionsError, match="--options"):
        laid_out(choice=[f"city {n}" for n in range(20)])
    rare = [n % 2 for n in range(199)] + [3]
    with pytest.raises(
        UnknownOptionsError, match=r"differ in their number of options.*--n-options"
    ):
        laid_out(choice=rare, correct=rare)


def test_an_imbalance_on_a_rank_is_seen_though_cells_are_even(laid_out):
    options = [sorted({n % 7, n % 7 + 1, 8}) for n in range(28)]
    first = [cells[0] for cells in options]
    [layout] = laid_out(
        {"choice": "label", "target": "label"},
        options=[" ".join(map(str, cells)) for cells in options],
        choice=first,
        target=first,
    )
    worst = min(balances(layout), key=lambda one: one.tail)
    assert (worst.place, worst.share) == ("first open", pytest.approx(1))
    assert worst.tail == pytest.approx(3.0**-28)


def test_the_chance_of_an_imbalance_is_the_binomial_tail(laid_out):
    targets = [0] * 8 + [1, 2, 3, 3]
    [layout] = laid_out(choice=targets, target=targets, n_options=[4] * 12)
    assert balances(layout)[0].tail == pytest.approx(binom.sf(7, 12, 0.25))


def test_design_effect_runs_from_one_to_the_repetitions():
    rng = np.random.default_rng(1)
    cluster = np.repeat(np.arange(500), 10)
    assert design_effect(cluster, rng.integers(3, size=5000)) == pytest.approx(1, abs=0.15)
    assert design_effect(cluster, rng.integers(3, size=500)[cluster]) == 10
    assert design_effect(cluster, np.zeros(5000, dtype=int)) == 10


def random_patterns(rng, count, weights):
    size = len(weights) - 3
    is_open = rng.random((count, size)) < 0.6
    is_open[:, -2:] = True
    first = is_open & (is_open.cumsum(axis=1) == 1)
    features = np.stack([first, *(is_open & (rng.random((2, count, size)) < 0.3))])
    utility = weights[:-3] + np.tensordot(weights[-3:], features, 1)
    chance = softmax(np.where(is_open, utility, -np.inf), axis=1)
    return Patterns(is_open, features, rng.multinomial(1, chance) * 1.0), chance


@pytest.mark.parametrize("seed", range(3))
def test_shares_and_derivatives_match_direct_arithmetic(seed):
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=8)
    patterns, chance = random_patterns(rng, 300, weights)
    direct = [*chance.mean(axis=0), (chance * patterns.features[0]).sum() / 300]
    assert patterns.shares(weights[None])[0] == pytest.approx(direct)
    _, gradient, hessian = patterns.expansion(weights)
    step = rng.normal(size=8) * 1e-5
    above, below = patterns.expansion(weights + step), patterns.expansion(weights - step)
    assert (above[0] - below[0]) / 2 == pytest.approx(gradient @ step, rel=1e-4)
    assert (below[1] - above[1]) / 2 == pytest.approx(hessian @ step, rel=1e-4)


def test_many_patterns_give_what_a_conditional_logit_gives(monkeypatch):
    from statsmodels.discrete.conditional_models import ConditionalLogit

    weights = np.array([0.8, 0, -0.5, 0, 1, 1.5, 0.5])
    patterns, _ = random_patterns(np.random.default_rng(1), 400, weights)
    monkeypatch.setattr(choice, "EXACT_TERMS", 0)
    posterior = choice.fit([patterns], Priors(), sampler_settings(Study()))
    draws = posterior.sample.values["weights"].reshape(-1, 7)
    draws = np.hstack([draws[:, :3] - draws[:, 3:4], draws[:, 4:]])
    trial, position = np.nonzero(patterns.open)
    design = np.hstack([np.eye(4)[position, :3], patterns.features[:, trial, position].T])
    reference = ConditionalLogit(patterns.picks[trial, position], design, groups=trial)
    reference = reference.fit(method="newton", start_params=draws.mean(axis=0))
    assert np.all(np.abs(draws.mean(axis=0) - reference.params) < 0.5 * reference.bse)
    assert draws.std(axis=0) == pytest.approx(reference.bse, rel=0.12)


def test_other_options_are_not_another_order(trials_of):
    options = ["a b", "b a", "c d", "d c"] * 2
    frame = pl.DataFrame({"model": "m", "item": [0] * 4 + [1] * 4, "options": options, "y": 1})
    frame = frame.with_columns(choice=pl.Series(list("aacc" * 2)))
    study = {"columns": {"choice": "choice", "options": "options"}, "outcomes": {"y": {}}}
    [layout] = layouts(trials_of(frame, study))
    [row] = consistency(layout)
    assert (row.consistent, row.same_position) == (1, 0)
