"""What findings and reference models do to the numbers of every question."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import Measured
from matchlift.analysis.estimates.measurement import Link, Measurement
from matchlift.analysis.estimates.path import answer
from matchlift.data.findings import Finding, accepting
from matchlift.data.results import declared
from matchlift.data.results.estimates import DifferenceRow, Estimate

SHOWN = ["estimate", "lower", "upper", "observed_lower", "joint_lower", "p_best", "p_positive"]
ASKED = {
    "outcomes": {"y": {"scale": "ratio", "grades": True, "threshold": 3, "rope": 0.2}},
    "subgroup": "task",
}


def finding(consequence, **scope):
    return Finding("planted", "warning", "Planted.", consequence=consequence, **scope)


@pytest.fixture(scope="module")
def frame(long):
    values = np.random.default_rng(0).binomial(4, [[0.4, 0.6]] * 3 + [[0.1, 0.95]], (60, 4, 2))
    return long(values).with_columns(task=pl.col("item") % 3)


@pytest.fixture(scope="module")
def without(fitted, frame):
    return fitted(frame.filter(pl.col("model") != "m3"), **ASKED)


def estimates(result):
    return {k.TABLE: result.tables[k.TABLE] for k in declared() if k.TABLE in result.tables}


def of_m3(table):
    names = [name for name in ("model", "other") if name in table.columns]
    return pl.any_horizontal(pl.lit(False), *(pl.col(name) == "m3" for name in names))


def assert_as_without_m3(result, without):
    for name, table in estimates(without).items():
        rest = result.tables[name].filter(~of_m3(table))
        if name == "differences":
            rest = rest.filter(pl.col("table") != "shares")
        if name == "subgroup_spread":
            rest, table = (own.filter(pl.col("model") != "(all)") for own in (rest, table))
        assert rest["observed"].to_list() == pytest.approx(table["observed"].to_list()), name
        gap = (rest["estimate"] - table["estimate"]).abs() / (table["upper"] - table["lower"])
        assert gap.fill_nan(0).max() < 0.05, name


def test_a_withheld_model_has_no_number_and_moves_no_other(fitted, frame, without):
    result = fitted(frame, [finding("withhold", model="m3")], **ASKED)
    for name, table in estimates(result).items():
        own = table.filter(of_m3(table))
        assert own.height or name == "spread"
        assert set(own["withheld"]) <= {"planted"}, name
        assert own.select(SHOWN).null_count().row(0) == (own.height,) * len(SHOWN), name
    assert_as_without_m3(result, without)
    row = result.row("effects", model="m3")
    assert (row["observed"] > 3, row["treated"], row["verdict"]) == (True, None, "")
    assert "m3" not in result.tables["ranks"]["model"]
    assert all("m3" not in key for key in result.estimates.draws.effect)


def test_a_reference_is_compared_with_each_model_and_moves_none(fitted, frame, without):
    result = fitted(frame, **ASKED, reference="m3")
    assert_as_without_m3(result, without)
    row = result.row("effects", model="m3")
    assert (row["estimate"], row["p_best"], row["rhat"]) == (row["observed"], None, None)
    assert result.row("comparisons", term="condition[c1]", model="m0", other="m3")["upper"] < -2
    in_cell = result.tables["differences"].filter(table="means", keys="cell=condition=c0")
    assert in_cell.filter(other="m3")["lower"].min() > 0
    assert "m3" not in result.tables["leaderboard"]["model"]


def test_a_finding_on_one_cell_leaves_the_others(fitted, long):
    frame = long(np.random.default_rng(1).normal(size=(20, 2, 3)))
    planted = [finding("withhold", cells=("condition=c2",))]
    tables = fitted(frame, planted).tables
    effects = tables["effects"].filter(withheld="planted")
    assert effects.select("model", "term").rows() == [
        (model, "condition[c2]") for model in ("m0", "m1", "(all)")
    ]
    assert set(tables["means"].filter(withheld="planted")["cell"]) == {"condition=c2"}
    assert tables["leaderboard"]["withheld"].to_list() == ["planted"] * 2
    assert tables["spread"]["term"].to_list() == ["condition[c1]"]
    accepted = fitted(frame, accepting(planted, ["planted"])).tables["effects"]
    assert accepted["estimate"].null_count() == 0


def test_a_widened_interval_covers_the_worst_case_and_so_does_what_is_made_of_it(fitted, long):
    whole = 1.0 * (np.random.default_rng(2).random((300, 3, 2)) < 0.5)
    values = whole.copy()
    values[:150, 0, 1] = np.where(whole[:150, 0, 1] == 0, np.nan, 1)
    frame = long(values).with_columns(task=pl.col("item") % 2)
    study = {"outcomes": {"y": {"scale": "odds"}}, "subgroup": "task"}
    plain = fitted(frame, **study)
    result = fitted(frame, [finding("widen", model="m0", term="condition[c1]")], **study)
    least, most = (
        stats.ttest_rel(np.nan_to_num(values[:, 0, 1], nan=end), values[:, 0, 0]) for end in (0, 1)
    )
    row, effects = result.row("effects", model="m0"), np.diff(whole.mean(axis=0))[:, 0]
    assert plain.row("effects", model="m0")["observed_lower"] > effects[0]
    assert row["lower"] <= least.confidence_interval().low + 1e-3
    assert most.confidence_interval().high - 1e-3 <= row["upper"] < 0.45
    assert (row["widened"], row["estimate"]) == ("planted", pytest.approx(row["observed"]))
    overall = result.row("effects", model="(all)")
    assert overall["widened"] and overall["joint_lower"] < overall["lower"] < effects.mean() - 0.03
    pair = result.row("comparisons", term="condition[c1]", model="m0", other="m1")
    assert pair["widened"] and pair["lower"] < effects[0] - effects[1] - 0.05
    for table, null in (("ratios", 1), ("subgroups", 0)):
        rows = result.tables[table].filter(model="m0")
        assert set(rows["widened"]) == {"planted"} and rows["lower"].max() < null
    assert result.row("effects", model="m1")["widened"] == ""
    assert set(result.tables["means"]["widened"]) == {""}


def test_effects_are_ranked_as_means_are(fitted, frame):
    effects = fitted(frame).tables["effects"]
    assert (
        effects.filter(model="m3").select("p_best", "rank_lower", "rank_upper").row(0) == (1,) * 3
    )
    assert effects["mean_rank"].sum() == pytest.approx(1 + 2 + 3 + 4)


def test_a_new_question_needs_only_values_and_their_influences(trials, frame):
    @dataclass(frozen=True, kw_only=True)
    class Keys(Estimate):
        TABLE, KEYS = "chances", ("model",)
        model: str = ""

    errors = np.random.default_rng(3).normal(0, 0.02, (3, 50))
    each = {m: Measured.of(y, e, 49) for m, y, e in zip("abc", (0, 1, 2), errors, strict=True)}
    asked = [
        Measurement(Keys(), each, pool=False, link=Link(expit, np.exp)),
        finding("widen", model="c"),
    ]
    part = answer(asked, Design(trials(frame)))
    a, b, c, overall = part.rows_of(Keys)
    half = stats.t.ppf(0.975, 49) * np.linalg.norm(errors[0])
    assert (a.lower, a.estimate, a.upper) == pytest.approx(stats.logistic.cdf([-half, 0, half]))
    assert a.joint_lower < a.lower and (a.mean_rank, b.mean_rank) == (2, 1)
    assert (c.withheld, c.estimate) == ("planted", None)
    assert (overall.n_models, overall.estimate) == (2, pytest.approx(stats.logistic.cdf(0.5)))
    gap = part.rows_of(DifferenceRow)[0]
    half = stats.t.ppf(0.975, 49) * np.linalg.norm(errors[0] - errors[1])
    assert (gap.table, gap.lower) == ("chances", pytest.approx(np.exp(-1 - half), rel=0.01))
