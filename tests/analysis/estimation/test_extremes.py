"""Small and degenerate samples, which evaluation tools have often got wrong."""

import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="module")
def certain(fitted, long):
    """Twelve items. m0 goes from never to always, m1 never does it, and m2 never changes."""
    return fitted(long([[[0, 1], [0, 0], [item % 2] * 2] for item in range(12)]))


def test_none_of_twelve_against_all_twelve_has_real_width_inside_the_bounds(certain):
    row = certain.row("effects", model="m0")
    assert 0.4 < row["lower"] < 0.9 < row["upper"] <= 1
    assert row["observed"] == 1
    assert certain.estimates.passed


def test_no_event_is_not_a_rate_known_to_be_zero(certain):
    mean = certain.row("means", model="m1", cell="condition=c1")
    assert 0 <= mean["lower"] < 0.01
    assert 0.1 < mean["upper"] < 0.35


@pytest.mark.parametrize("model", ["m1", "m2"])
def test_no_change_in_twelve_items_is_not_an_effect_known_to_be_zero(certain, model):
    row = certain.row("effects", model=model)
    assert row["lower"] < -0.05
    assert row["upper"] > 0.05
    assert row["observed_lower"] < 0 < row["observed_upper"]


def test_copies_of_a_deterministic_reply_add_no_evidence(certain, fitted, long):
    once = np.array([[[0, 1], [0, 0], [item % 2] * 2] for item in range(12)])
    result = fitted(long(np.repeat(once[..., None], 50, axis=-1)))
    assert result.row("effects", model="m2")["upper"] == pytest.approx(
        certain.row("effects", model="m2")["upper"], abs=0.02
    )
    assert result.row("repetitions", model="m2", cell="condition=c0")["disagree"] == 0


def test_two_identical_models_are_not_known_to_be_equal_or_twice_the_evidence(fitted, long):
    one = np.random.default_rng(1).random((40, 1, 1)) < 0.5
    result = fitted(long(np.repeat(one, 2, axis=1)).drop("condition"))
    compared = result.row("comparisons", term="mean")
    assert -0.1 < compared["lower"] < -0.02 < 0.02 < compared["upper"] < 0.1
    alone, both = (result.row("means", model=model) for model in ("m0", "(all)"))
    assert both["upper"] - both["lower"] > 0.9 * (alone["upper"] - alone["lower"])


def test_a_perfect_payoff_stays_within_its_bounds(fitted, long):
    values = np.random.default_rng(2).integers(0, 3, (12, 2, 2)) / 2
    values[:, 0] = 1
    row = fitted(long(values)).row("means", model="m0", cell="condition=c0")
    assert 0.6 < row["lower"] < 0.97 < row["upper"] <= 1


def test_a_model_that_never_moves_borrows_the_size_of_a_move(fitted, long):
    rng = np.random.default_rng(3)
    change = 10.0 * rng.integers(-4, 5, (30, 3, 2)) * (rng.random((30, 3, 2)) < 0.3)
    change[:, 0] = 0
    frame = long(50 + change).with_columns(start=50)
    row = fitted(frame, outcomes={"y": {"baseline": "start"}}).row("effects", model="m0")
    assert -4 < row["lower"] < -0.5 < 0.5 < row["upper"] < 4


def test_a_constant_with_no_scale_gets_a_finding_and_no_interval(fitted, long):
    result = fitted(long(np.full((6, 1, 2), 7)))
    row = result.row("effects", model="m0")
    assert (row["observed"], row["estimate"], row["observed_lower"]) == (0, None, None)
    assert "--bounds" in result.findings("no-data")[0].message


def test_one_valid_item_is_shown_and_not_estimated(fitted, long):
    values = np.random.default_rng(4).normal(size=(10, 2, 2))
    values[1:, 1, 1] = np.nan
    result = fitted(long(values))
    row = result.row("means", model="m1", cell="condition=c1")
    assert (row["estimate"], row["n_invalid"], row["observed"]) == (None, 9, values[0, 1, 1])
    assert result.row("means", model="(all)", cell="condition=c1")["n_invalid"] == 9
    assert result.findings("no-data")[0].model == "m1"


def test_a_fit_that_stays_too_short_is_an_error(fitted, long):
    values = np.random.default_rng(5).normal(size=(10, 2, 2))
    result = fitted(long(values), sampler={"tune": 5, "draws": 10})
    (finding,) = result.findings("sampler")
    assert (finding.severity, result.estimates.passed) == ("error", False)
    assert "3 runs" in finding.message


def test_priors_that_contradict_the_data_are_found_out(fitted, long):
    values = np.random.default_rng(6).normal(size=(20, 3, 2)) + np.array([0, 3])
    result = fitted(long(values), priors={"effect": 0.001, "spread": 0.001})
    assert result.findings("predictive-check")
    assert {f.severity for f in result.findings("interval-disagreement")} == {"warning"}


def test_prior_sensitivity_is_the_shift_that_a_refit_shows(fitted, long):
    values = np.random.default_rng(6).normal(size=(20, 1, 2)) + np.array([0, 1.5])
    once, twice = (
        fitted(long(values), priors={"effect": 0.01 / weight**0.5, "spread": 0.001})
        for weight in (1, 2)
    )
    before, after = (result.row("effects", model="m0") for result in (once, twice))
    shift = (before["estimate"] - after["estimate"]) / (before["upper"] - before["lower"]) * 3.92
    assert once.row("fits")["prior_shift"] == pytest.approx(shift, rel=0.25)
    assert once.findings("prior-sensitivity")


def test_shares_of_a_change_are_counted_and_sum_to_one(fitted):
    frame = pl.DataFrame(
        {"model": "m", "item": np.repeat(range(10), 2), "start": 50, "y": [50] * 15 + [90] * 5}
    )
    result = fitted(frame, outcomes={"y": {"baseline": "start", "threshold": 90}})
    shares = result.tables["shares"]
    assert shares.select("share", "n").rows() == [
        ("lower", 0),
        ("same", 15),
        ("higher", 5),
        ("past", 5),
    ]
    assert shares["estimate"][:3].sum() == pytest.approx(1)
    assert shares["lower"][0] == 0
    assert 0.1 < shares["upper"][0] < 0.31
    repeated = result.row("repetitions")
    assert (repeated["disagree"], repeated["sd"]) == pytest.approx((0.1, np.sqrt(800 / 10)))


def test_two_items_that_agree_settle_nothing(fitted, long):
    result = fitted(long([[[0, 0.25]], [[0.75, 1]]]))
    row = result.row("effects", model="m0")
    assert row["lower"] < -0.1 < 0.4 < row["upper"]
    assert "as few as 2 items" in result.findings("few-items")[0].message


def test_one_wild_value_widens_only_its_own_model(fitted, long):
    values = np.round(50 + 0.7 * np.random.default_rng(7).normal(size=(40, 3, 2)) + [0, 2])
    values[0, 2, 1] = 10_000
    row = fitted(long(values)).row("effects", model="m0")
    assert 1.5 < row["lower"] < row["upper"] < 2.6


def test_small_numbers_with_a_zero_are_no_share(fitted, long):
    values = 0.002 * np.random.default_rng(8).random((12, 2, 2))
    values[:, 0] = 0
    result = fitted(long(values))
    assert result.row("effects", model="m0")["observed_upper"] < 0.002


def test_a_control_of_zero_beside_thousands_of_trials_converges(fitted, long):
    values = np.random.default_rng(0).random((2000, 3, 2)) < [[0, 0.5], [0, 0.3], [0.1, 0.4]]
    result = fitted(long(values), sampler={})
    row = result.row("effects", model="m0")
    assert result.estimates.passed
    assert (row["lower"], row["upper"]) == pytest.approx(
        (row["observed_lower"], row["observed_upper"]), abs=0.005
    )


def test_a_verdict_that_would_rest_on_pooling_is_withheld_and_says_so(fitted, long):
    result = fitted(long(np.zeros((12, 7, 2))), outcomes={"y": {"rope": 0.25}})
    assert set(result.tables["effects"]["verdict"]) == {"undecided"}
    assert "practically zero only with" in result.findings("pooling")[0].message


def test_a_model_with_two_items_does_not_carry_the_mean_over_models(fitted, long):
    values = np.zeros((20, 4, 1))
    values[0, 0], values[2:, 3] = 1, np.nan
    result = fitted(long(values).drop("condition"))
    row = result.row("means", model="(all)")
    assert (row["n_models"], row["estimate"]) == (3, pytest.approx(1 / 60))
    assert row["upper"] < 0.15
    assert "(all) leaves out m3" in result.findings("few-items")[1].message


@pytest.mark.parametrize(("items", "sigma", "found"), [(30, 1, 1), (30, 0.05, 0), (2000, 0.6, 0)])
def test_a_skewed_outcome_gets_its_remedy_until_there_are_enough_items(
    fitted, long, items, sigma, found
):
    values = np.random.default_rng(9).lognormal(5, sigma, (items, 1, 2))
    findings = fitted(long(values)).findings("skew")
    assert ["--scale y=log" in finding.message for finding in findings] == [True] * found


def test_errors_stay_joint_when_there_are_too_many_items_for_a_multiplier_each(fitted, long):
    rng = np.random.default_rng(10)
    values = rng.normal(size=(2500, 1, 1)) + rng.normal(size=(2500, 2, 1)) / 2
    draws = fitted(long(values).drop("condition")).estimates.draws.mean
    first, second = (each.ravel() for each in list(draws.values())[:2])
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(0.8, abs=0.04)
