"""The properties of docs/statistics.md, on seeded studies of several kinds of outcome."""

import numpy as np
import polars as pl
import pytest

ENDS = ("estimate", "lower", "upper", "observed", "observed_lower", "observed_upper")
KEYS = {"effects": ("model", "term"), "means": ("model", "cell")}
KEYS["comparisons"] = ("term", "model", "other")


def study(kind):
    """Twelve items, three models and two levels."""
    rng = np.random.default_rng(len(kind))
    latent = rng.normal(size=(12, 1, 1)) + rng.normal(size=(12, 3, 2)) + [[0, 1.5], [0, 0], [1, 1]]
    return {
        "binary": 1.0 * (latent > 0.5),
        "rare": 1.0 * (latent > np.sort(latent, axis=None)[-5]),
        "ratings": np.clip(np.round(3 + latent), 1, 5),
        "continuous": 50 + 10 * latent,
    }[kind]


@pytest.fixture(scope="module", params=["binary", "rare", "ratings", "continuous"])
def case(request, fitted, long):
    values = study(request.param)
    return values, fitted(long(values))


def numbers(result, table, **equal):
    return result.tables[table].filter(**equal or {"group": ""}).sort(KEYS[table])[ENDS].to_numpy()


def assert_close(found, expected, share=0.06):
    """To within this share of each interval's width."""
    assert found.shape == expected.shape
    gaps = np.abs(found - expected) / (expected[:, 2:3] - expected[:, 1:2])
    assert gaps.max() < share, np.round([found, expected], 3)[:, gaps.max(axis=1).argmax()]


def mirrored(ends):
    return -ends[:, [0, 2, 1, 3, 5, 4]]


def test_an_effect_does_not_depend_on_cells_that_it_does_not_use(case, fitted, long):
    values, before = case
    other = np.random.default_rng(1).choice(values.ravel(), (12, 3, 1))
    if len(np.unique(values)) > 5:
        other = 100 * other
    after = fitted(long(np.concatenate([values, other], axis=2)))
    for table in ("effects", "comparisons"):
        assert_close(*(numbers(r, table, term="condition[c1]") for r in (after, before)))


def test_the_unit_changes_only_the_unit(case, fitted, long):
    values, before = case
    after = fitted(long(100 * values + 7))
    for table in KEYS:
        origin = 7 * (table == "means")
        assert_close((numbers(after, table) - origin) / 100, numbers(before, table))


def test_reversing_the_scale_changes_only_the_sign(case, fitted, long):
    values, before = case
    after = fitted(long(1 - values))
    for table in KEYS:
        assert_close(mirrored(numbers(after, table) - (table == "means")), numbers(before, table))


def test_swapping_the_control_changes_only_the_sign(case, fitted, long):
    values, before = case
    after = fitted(long(values), factors={"condition": "c1"})
    assert_close(mirrored(numbers(after, "effects")), numbers(before, "effects"))
    assert_close(numbers(after, "means"), numbers(before, "means"))


def test_a_small_change_to_one_trial_is_a_small_change_to_every_interval(case, fitted, long):
    values, before = case
    changed = values.copy()
    changed[0, 1, 1] += np.ptp(values) / 100 * np.sign(values.mean() - values[0, 1, 1])
    after = fitted(long(changed))
    for table in KEYS:
        assert_close(numbers(after, table), numbers(before, table))


@pytest.mark.parametrize("moves", [0, 2])
def test_that_holds_when_nearly_every_item_ties(fitted, long, moves):
    values = np.zeros((12, 7, 2))
    values[1 : 1 + moves, 1, 1] = 100
    before = fitted(long(values), outcomes={"y": {"bounds": [0, 100]}})
    values[0, 0, 1] = 1
    after = fitted(long(values), outcomes={"y": {"bounds": [0, 100]}})
    assert moves or before.row("effects", model="(all)")["observed_upper"] > 26
    for table in KEYS:
        assert_close(numbers(after, table), numbers(before, table))


def test_names_row_order_and_a_model_without_data_carry_no_information(case, fitted, long):
    values, before = case
    frame = long(np.concatenate([values, np.full((12, 1, 2), np.nan)], axis=1))
    names = {"m0": "z", "m1": "y", "m2": "x"}
    frame = frame.with_columns(pl.col("model").replace(names), item=-pl.col("item"))
    after = fitted(frame.sample(fraction=1, shuffle=True, seed=1))
    for table in ("effects", "means"):
        for old, new in (*names.items(), ("(all)", "(all)")):
            assert_close(numbers(after, table, model=new), numbers(before, table, model=old))


def test_a_mean_is_what_the_model_did_and_control_plus_observed_effect_is_treated(case):
    values, result = case
    for row in result.tables["effects"].to_dicts():
        sides = result.tables["means"].filter(model=row["model"])["estimate"].to_list()
        own = values if row["model"] == "(all)" else values[:, [int(row["model"][1])]]
        assert sides == pytest.approx(own.mean(axis=(0, 1)))
        assert [row["control"], row["treated"]] == pytest.approx(sides)
        assert row["control"] + row["observed"] == pytest.approx(row["treated"])


def test_the_two_sides_are_on_the_items_that_have_both(fitted, long):
    values = np.sort(study("continuous"), axis=0)
    values[:6, 0, 1] = np.nan
    row = fitted(long(values)).row("effects", model="m0")
    assert [row["control"], row["treated"]] == pytest.approx(values[6:, 0].mean(axis=0))


def test_practically_zero_needs_the_unpooled_interval(fitted, long):
    values = np.random.default_rng(0).normal(size=(30, 12, 2))
    effects = fitted(long(values), outcomes={"y": {"rope": 0.6}}).tables["effects"]
    pooled, unpooled = (
        (effects[f"{prefix}lower"] >= -0.6) & (effects[f"{prefix}upper"] <= 0.6)
        for prefix in ("", "observed_")
    )
    assert (pooled & ~unpooled).any()
    assert (pooled & unpooled).any()
    assert (effects["verdict"] == "practically zero").to_list() == (pooled & unpooled).to_list()


@pytest.mark.parametrize(("items", "moves"), [(7, 3), (8, 3), (10, 4), (12, 5)])
def test_a_nudge_is_small_when_it_becomes_the_median(fitted, long, items, moves):
    values = np.full((items, 1, 2), 50.0)
    values[:moves, 0, 1] += 1
    before = fitted(long(values), outcomes={"y": {"bounds": [0, 100]}})
    values[-1, 0, 1] += 0.001
    after = fitted(long(values), outcomes={"y": {"bounds": [0, 100]}})
    assert_close(numbers(after, "effects"), numbers(before, "effects"), 0.01)


def test_an_unused_cell_does_not_move_the_ends_of_an_effect(fitted, long):
    values = np.full((6, 1, 3), 3.0)
    values[:5, 0, 1], values[:, 0, 2] = 4, [1, 5, 2, 5, 1, 4]
    two, three = (fitted(long(values[..., :cells])) for cells in (2, 3))
    assert_close(*(numbers(each, "effects", term="condition[c1]") for each in (three, two)), 0.01)


def test_a_rare_rate_has_an_interval_inside_the_scale(fitted, long):
    values = np.zeros((20, 1, 1))
    values[0] = 1
    row = fitted(long(values).drop("condition")).row("means", model="m0")
    assert 0 < row["lower"] < row["estimate"] == 0.05 < row["upper"] < 0.3


def test_values_that_touch_the_end_of_a_scale_do_not_widen_every_interval(fitted, long):
    values = np.repeat(np.random.default_rng(1).uniform(0.5, 0.7, (12, 3, 1)), 2, axis=2)
    values[0, 0] = 0.99
    before = fitted(long(values))
    values[0, 0] = 1
    after = fitted(long(values))
    for table in KEYS:
        assert_close(numbers(after, table), numbers(before, table), 0.1)


def test_a_lone_responder_on_a_skewed_amount_is_not_pulled_to_the_rest(fitted, long):
    values = np.random.default_rng(2).lognormal(5, 1, (20, 7, 2))
    values[:, 0, 1] *= 2.5
    effects = fitted(long(values)).tables["effects"]
    assert effects["estimate"].to_list() == pytest.approx(effects["observed"].to_list(), abs=2)
    wider = (effects["upper"] - effects["lower"]) / (
        effects["observed_upper"] - effects["observed_lower"]
    )
    assert wider.min() > 0.99 and wider.max() > 1.1
