"""Real fits of the designs that people bring."""

import numpy as np
import polars as pl
import pytest

from matchlift.analysis.estimates.draws import posterior_tree
from matchlift.data.results import netcdf

EITHER = {"either": {"factor": "condition", "levels": ["c1", "c2"]}}


def width(row, prefix=""):
    return row[f"{prefix}upper"] - row[f"{prefix}lower"]


@pytest.fixture(scope="module")
def values():
    """Four models whose noise differs, on items with a shared level and a shared effect."""
    rng = np.random.default_rng(5)
    shared = 20 * rng.normal(size=(150, 1, 1)) + 6 * rng.normal(size=(150, 1, 1)) * [0, 1, 1]
    noise = rng.normal(size=(150, 4, 3)) * np.array([3, 6, 9, 18])[:, None]
    return shared + noise + np.array([[0, 0, 0], [3, 3, 3], [9, 19, 29], [-9, -9, -9]])


@pytest.fixture(scope="module")
def plain(fitted, long, values):
    return fitted(long(values), outcomes={"y": {"rope": 5}}, contrasts=EITHER)


def test_with_many_items_intervals_are_as_wide_as_the_paired_ones(plain):
    for name in ("effects", "means", "comparisons"):
        for row in plain.tables[name].to_dicts():
            # The noisiest model is pooled toward the two whose effects are the same as its own.
            alike = row.get("other") == "m3" and row["model"] != "m2" and row["term"] != "mean"
            least, most = (0.75, 1) if alike else (0.85, 1.2)
            assert least < width(row) / width(row, "observed_") < most, row


def test_means_effects_and_comparisons_agree(plain):
    def mean(model, level):
        return plain.row("means", model=model, cell=f"condition={level}")["estimate"]

    def effect(model, term):
        return plain.row("effects", model=model, term=term)["estimate"]

    both = effect("m2", "condition[c1]") + effect("m2", "condition[c2]")
    assert effect("m2", "either") == pytest.approx(both / 2, abs=0.2)
    each = [effect(f"m{number}", "either") for number in range(4)]
    assert effect("(all)", "either") == pytest.approx(np.mean(each))
    compared = plain.row("comparisons", model="m0", other="m2", term="either")
    assert compared["estimate"] == pytest.approx(each[0] - each[2])
    sides = plain.row("effects", model="m2", term="condition[c1]")
    assert (sides["control"], sides["treated"]) == pytest.approx(
        (mean("m2", "c0"), mean("m2", "c1"))
    )


def test_the_interval_of_an_average_is_that_of_the_averaged_draws(plain):
    draws = plain.estimates.draws.effect
    mean = np.mean([draws["", "y", f"m{number}", "either"] for number in range(4)], axis=0)
    row = plain.row("effects", model="(all)", term="either")
    ends = row["lower"], row["upper"]
    assert ends == pytest.approx(np.quantile(mean, [0.025, 0.975]), abs=0.03 * width(row))
    assert ends == pytest.approx((row["observed_lower"], row["observed_upper"]), abs=1e-4)
    each = plain.tables["effects"].filter(pl.col("model") != "(all)", term="either")
    assert row["lower"] > each["lower"].mean() + 0.1


def test_ranks_and_spread_find_the_truth(plain):
    assert plain.tables["leaderboard"]["model"].to_list() == ["m2", "m1", "m0", "m3"]
    assert plain.row("leaderboard", model="m2")["p_best"] == 1
    for key in ("model", "rank"):
        totals = plain.tables["ranks"].group_by(key).agg(pl.col("probability").sum())
        assert totals["probability"].to_list() == pytest.approx([1] * 4)
    spread = plain.row("spread", term="condition[c2]")
    assert spread["lower"] < np.std([0, 0, 20, 0], ddof=1) < spread["upper"]


def test_a_rope_tells_no_effect_from_no_evidence(plain, fitted, long, values):
    assert plain.row("effects", model="m2", term="either")["verdict"] == "present"
    assert plain.row("effects", model="m0", term="either")["verdict"] == "practically zero"
    few = fitted(long(values[:4, 3:, :2]), outcomes={"y": {"rope": 5}})
    assert few.row("effects", model="m0")["verdict"] == "undecided"


def test_the_posterior_holds_the_reported_draws(plain):
    posterior = netcdf.from_bytes(netcdf.to_bytes(posterior_tree(plain.estimates.draws))).posterior
    draws = posterior["effect"].sel(effect_id="y | m2 | either")
    assert draws.dims == ("chain", "draw")
    reported = plain.row("effects", model="m2", term="either")["estimate"]
    assert float(draws.mean()) == pytest.approx(reported)


def test_names_order_and_units_carry_no_information(plain, fitted, long, values):
    frame = long(1000 * values + 1e6).sample(fraction=1, shuffle=True, seed=1)
    other = fitted(frame.with_columns(pl.col("model").replace({"m0": "z", "m2": "a"})))
    for before, after in [("m0", "z"), ("m2", "a"), ("(all)", "(all)")]:
        first = plain.row("effects", model=before, term="condition[c1]")
        second = other.row("effects", model=after, term="condition[c1]")
        for end in ("estimate", "lower", "upper"):
            assert second[end] / 1000 == pytest.approx(first[end], abs=0.08 * width(first))


def test_a_mute_model_is_counted_and_moves_nobody(plain, fitted, long, values):
    with_mute = np.concatenate([values, np.full((150, 1, 3), np.nan)], axis=1)
    result = fitted(long(with_mute), contrasts=EITHER)
    mute = result.row("means", model="m4", cell="condition=c0")
    assert (mute["estimate"], mute["n_trials"], mute["n_invalid"]) == (None, 150, 150)
    assert result.row("effects", model="m4", term="condition[c1]")["estimate"] is None
    assert "m4" in {finding.model for finding in result.findings("no-data")}
    for model in ("m0", "(all)"):
        where = {"model": model, "term": "condition[c1]"}
        assert result.row("effects", **where)["lower"] == plain.row("effects", **where)["lower"]
    assert result.row("effects", model="(all)", term="condition[c1]")["n_models"] == 4


def test_losing_the_hard_items_on_one_side_is_no_effect_and_no_lead(fitted, long):
    rng = np.random.default_rng(6)
    level = np.sort(20 * rng.normal(size=80))[:, None, None]
    values = level + rng.normal(size=(80, 2, 2)) + np.array([[0], [2]])
    values[:40, 0, 1] = np.nan
    result = fitted(long(values))
    effect = result.row("effects", model="m0")
    assert effect["n_items"] == 40
    assert abs(effect["estimate"]) < 0.7
    assert 0.8 < width(effect) / width(effect, "observed_") < 1.2
    compared = result.row("comparisons", term="mean")
    assert -2.7 < compared["lower"] < compared["upper"] < -1.3
    assert result.tables["leaderboard"]["model"].to_list() == ["m1", "m0"]


def test_a_missing_cell_gives_no_number_from_the_prior(fitted):
    item, model, a, b = np.indices((20, 2, 2, 2)).reshape(4, -1)
    y = np.random.default_rng(7).normal(size=len(item)) + 3 * a
    frame = pl.DataFrame({"item": item, "model": model, "a": a, "b": b, "y": y})
    result = fitted(frame.remove(model=1, a=1, b=1), factors={"a": "0", "b": "0"})
    assert result.row("effects", model="1", term="a[1]:b[1]")["estimate"] is None
    assert result.row("means", model="1", cell="a=1,b=1")["estimate"] is None
    assert result.row("effects", model="(all)", term="a[1]:b[1]")["n_models"] == 1
    simple = result.row("effects", model="1", term="a=1,b=0")["observed"]
    assert result.row("effects", model="1", term="a[1]")["observed"] == pytest.approx(simple)
    assert {finding.model for finding in result.findings("missing-cells")} == {"1"}
    on_shared_cells = result.row("comparisons", term="a=1,b=0")["observed"]
    assert result.row("comparisons", term="a[1]")["observed"] == pytest.approx(on_shared_cells)


def test_levels_with_different_items_are_unpaired_and_said_so(fitted, long, values):
    frame = long(values[:, :2, :2]).filter((pl.col("item") < 75) == (pl.col("condition") == "c0"))
    result = fitted(frame)
    row = result.row("effects", model="m0")
    assert not row["paired"]
    assert 0.85 < width(row) / width(row, "observed_") < 1.15
    assert "estimated unpaired" in result.findings("unpaired")[0].message
    compared = result.row("comparisons", term="condition[c1]")
    assert width(compared) < width(row) / 2


def test_copies_in_a_cluster_add_no_evidence(fitted, long, values):
    once = long(values[:15, :1, :2]).with_columns(game="item")
    copies = pl.concat([once.with_columns(item=pl.col("item") + 100 * n) for n in range(10)])
    rows = [
        fitted(f, columns={"cluster": "game"}).row("effects", model="m0") for f in (once, copies)
    ]
    assert width(rows[1]) == pytest.approx(width(rows[0]), rel=0.1)


def test_a_composite_weighs_tasks_and_outcomes(fitted, long):
    rng = np.random.default_rng(8)
    easy, hard = rng.random((200, 2, 2)) < [[0.9], [0.6]], rng.random((60, 2, 2)) < [[0.1], [0.5]]
    frame = pl.concat(
        [long(easy).with_columns(game=pl.lit("easy")), long(hard).with_columns(game=pl.lit("hard"))]
    )
    composite = {"outcomes": {"y": 1}, "task": "game", "tasks": {"easy": 1, "hard": 3}}
    result = fitted(frame, columns={"by": "game"}, composite=composite)
    board = result.tables["leaderboard"].filter(outcome="composite")
    assert board["model"].to_list() == ["m1", "m0"]
    expected = (easy.mean(axis=(0, 2)) + 3 * hard.mean(axis=(0, 2))) / 4
    assert board["observed"].to_list() == pytest.approx(expected[::-1])
    assert board["estimate"].to_list() == pytest.approx(expected[::-1], abs=0.015)


def test_a_composite_of_one_outcome_twice_is_no_more_certain(fitted, long, values):
    frame = long(values[:, :2, :1]).drop("condition").with_columns(again="y")
    weights = {"outcomes": {"y": 1, "again": 1}}
    result = fitted(frame, outcomes={"y": {}, "again": {}}, composite=weights)
    rows = [result.row("leaderboard", model="m0", outcome=name) for name in ("y", "composite")]
    assert width(rows[1]) == pytest.approx(width(rows[0]), rel=0.05)
    assert result.tables["effects"].is_empty()


def test_a_well_measured_difference_between_twins_is_not_pooled_away(fitted, long):
    rng = np.random.default_rng(9)
    values = rng.normal(size=(40, 7, 2))
    values[:, 1] = values[:, 0] + 0.05 * rng.normal(size=(40, 2)) + [0, 0.05]
    row = fitted(long(values)).row("comparisons", term="condition[c1]", model="m0", other="m1")
    assert row["estimate"] == pytest.approx(row["observed"], abs=0.15 * width(row, "observed_"))
    assert width(row) == pytest.approx(width(row, "observed_"), rel=0.15)


def test_twins_are_pooled_with_the_rest_and_do_not_pull_them(fitted, long):
    rng = np.random.default_rng(4)
    values = rng.normal(size=(40, 8, 2))
    values[:, 1] = values[:, 0] + 0.05 * rng.normal(size=(40, 2))
    values -= values.mean(axis=0)
    values[:, :2, 1] += 0.35
    effects = fitted(long(values)).tables["effects"].filter(pl.col("model") != "(all)")
    moved = (effects["estimate"] - effects["observed"]).to_numpy()
    assert (moved[:2] < -0.05).all()
    assert (np.abs(moved[2:]) < -moved[0]).all()


def test_models_that_never_move_are_compared_on_the_scale_of_those_that_do(fitted, long):
    rng = np.random.default_rng(4)
    values = np.tile(rng.uniform(20, 80, (20, 1, 1)), (1, 5, 2))
    values[:, 2:, 1] += rng.normal(4, 4, (20, 3))
    result = fitted(long(values), outcomes={"y": {"bounds": [0, 100]}})
    still, moving = (
        result.row("comparisons", term="condition[c1]", model="m0", other=other)
        for other in ("m1", "m2")
    )
    assert 0 < width(still) < width(moving) < width(still, "observed_")


def test_a_wider_spread_pools_less_and_a_narrower_one_more(fitted, long):
    frame = long(np.random.default_rng(6).normal(size=(20, 7, 2)))
    narrow, default, wide = (
        fitted(frame, priors={"spread": spread}).tables["effects"]["estimate"].std()
        for spread in (1 / 3, 1, 3)
    )
    assert narrow < 0.9 * default
    assert default < 0.9 * wide


def test_a_pair_on_shared_items_is_not_corrected_for_the_items_that_one_lacks(fitted, long):
    rng = np.random.default_rng(3)
    values = 0.2 * rng.normal(size=(60, 6, 2))
    values[..., 1] += rng.normal(size=(60, 1)) + 0.6 * (np.arange(60) < 20)[:, None]
    values[20:, 0] = np.nan
    result = fitted(long(values))
    own = result.row("effects", model="m0")
    row = result.row("comparisons", term="condition[c1]", model="m0", other="m1")
    assert own["observed"] - own["estimate"] > 0.2 * width(row, "observed_")
    assert row["estimate"] == pytest.approx(row["observed"], abs=0.1 * width(row, "observed_"))
    assert width(row) == pytest.approx(width(row, "observed_"), rel=0.1)


def test_a_rate_that_was_never_seen_has_an_interval_from_zero(fitted, long):
    values = np.zeros((30, 5, 2))
    values[:6, 1:, 1] = 1
    row = fitted(long(values)).row("means", model="m0", cell="condition=c1")
    assert row["lower"] == row["estimate"] == 0 < row["upper"]


@pytest.mark.parametrize(("items", "warned"), [(5, True), (100, False)])
def test_a_small_model_that_carries_the_mean_over_models_is_named(fitted, long, items, warned):
    values = np.random.default_rng(1).normal(size=(200, 5, 2))
    values[items:, 4] = np.nan
    found = fitted(long(values)).findings("few-items")
    assert ["from m4" in each.message for each in found] == [True] * warned
