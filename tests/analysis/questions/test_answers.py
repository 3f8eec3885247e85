"""Curves, subgroups, traits and wordings: against SciPy, statsmodels and published values."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats

import matchlift
from matchlift.analysis.questions import answer
from matchlift.data.errors import InputError

TREATED = {"factors": {"c": "0"}}
WORDED = TREATED | {"columns": {"template": "w"}}


def only(frame, **equal):
    (row,) = frame.filter(**equal).to_dicts()
    return row


def ends(row, kind=""):
    return row[f"{kind}lower"], row[f"{kind}upper"]


def gaps(frame):
    """Treated minus control, as (model, item)."""
    return np.diff(frame["y"].to_numpy().reshape(frame["model"].n_unique(), -1, 2))[..., 0]


@pytest.fixture(scope="module")
def sized(grid):
    frame = grid(model=list("abcdef"), item=range(30), c=[0, 1])
    size = pl.col("model").replace_strict(dict(zip("abcdef", [1, 2, 4, 8, 30, 70], strict=True)))
    return frame.with_columns(
        size=size,
        task=pl.col("item") % 3,
        family=pl.when(size < 5).then(pl.lit("old")).otherwise(pl.lit("new")),
        y=pl.col("y") + pl.col("c") * (size.log() + 3 * (size % 4) + 2 * (pl.col("item") % 3)),
    )


def test_a_curve_has_the_level_means_and_their_line(grid, design_of):
    frame = grid(model=["m"], item=range(20), t=[1, 2, 8], b=[0, 1])
    rows = answer(design_of(frame, trend="log(t)", factors={"b": "0"})).tables["curves"]
    rows, x = rows.filter(model="m"), np.log([1, 2, 8])
    items = frame["y"].to_numpy().reshape(20, 3, 2).mean(axis=2)
    assert rows["dose"].to_list() == [1, 2, 8]
    assert rows["observed_lower"].to_list() == pytest.approx(
        stats.ttest_1samp(items, 0).confidence_interval().low
    )
    assert rows["line"].to_list() == pytest.approx(
        np.polyval(np.polyfit(x, items.mean(axis=0), 1), x)
    )


def test_only_a_bent_curve_is_said_to_fit_badly(grid, design_of):
    frame, t = grid(model=["bent", "flat", "straight"], item=range(80), t=range(5)), pl.col("t")
    shape = pl.when(model="bent").then((t - 2) ** 2 / 2).when(model="straight").then(t).otherwise(0)
    frame = frame.with_columns(pl.col("y") + shape)
    (finding,) = answer(design_of(frame, trend="t")).findings
    assert (finding.check, finding.severity, finding.term) == ("trend-fit", "warning", "t[slope]")
    assert "badly for bent" in finding.message and "straight is" not in finding.message
    assert not answer(design_of(frame.filter(pl.col("model") != "bent"), trend="t")).findings


def test_subgroups_are_welchs_and_add_up_and_leave_the_headline_alone(sized):
    plain, split = (
        matchlift.analyze(sized, outcome="y", **TREATED, subgroup=s) for s in (None, "task")
    )
    assert split.effects.equals(plain.effects)
    rows, items = split.tables["subgroups"], gaps(sized).mean(axis=0)
    welch = stats.ttest_ind(items[2::3], items[1::3], equal_var=False).confidence_interval()
    assert ends(only(rows, model="(all)", level="2", against="1")) == pytest.approx(
        tuple(welch), rel=1e-4
    )
    low, high = (only(rows, model="a", level=level, against="") for level in "02")
    assert low["observed"] == pytest.approx(gaps(sized)[0, ::3].mean())
    gap = only(rows, model="a", level="2", against="0")
    assert gap["observed"] == pytest.approx(high["observed"] - low["observed"])
    spread = only(split.tables["subgroup_spread"], model="(all)")
    assert 1 < spread["lower"] < 2 < spread["upper"] < 3


def test_without_a_factor_the_questions_are_about_means(sized, design_of):
    frame = sized.filter(c=1)
    tables = answer(design_of(frame, subgroup="task", trait="size")).tables
    row = only(tables["subgroups"], model="b", level="1", against="", term="mean")
    assert row["estimate"] == pytest.approx(frame.filter(model="b", task=1)["y"].mean())
    assert only(tables["traits"])["estimate"] == pytest.approx(
        np.polyfit(frame["size"], frame["y"], 1)[0]
    )


def test_a_trait_is_least_squares_on_unpooled_effects(sized, design_of):
    rows = answer(design_of(sized, **TREATED, trait=["log(size)", "family"])).tables["traits"]
    x, effects = np.log([1, 2, 4, 8, 30, 70]), gaps(sized).mean(axis=1)
    slope = only(rows, trait="log(size)", level="slope")
    models = sm.OLS(effects, sm.add_constant(x)).fit().conf_int()[1]
    items = stats.ttest_1samp(np.polyfit(x, gaps(sized), 1)[0], 0).confidence_interval()
    assert ends(slope) == pytest.approx(models, abs=0.01)
    assert ends(slope, "observed_") == pytest.approx(tuple(items))
    expected = stats.ttest_ind(effects[:3], effects[3:]).confidence_interval()
    assert ends(only(rows, level="old", against="new")) == pytest.approx(tuple(expected), abs=0.02)


def test_a_trait_is_not_credited_with_a_cell_that_only_large_models_have(grid, design_of):
    frame = grid(model=range(6), item=range(30), c=[0, 1], hot=[0, 1]).with_columns(
        size=pl.col("model"), y=pl.col("y") + 5 * pl.col("c") * pl.col("hot")
    )
    study = {"factors": {"c": "0", "hot": "0"}, "trait": ["size"]}
    uneven = answer(design_of(frame.filter((pl.col("size") > 2) | (pl.col("hot") == 0)), **study))
    effects = gaps(frame.filter(hot=0)).mean(axis=1)
    slope = only(uneven.tables["traits"], term="c[1]")["estimate"]
    assert slope == pytest.approx(np.polyfit(range(6), effects, 1)[0])
    points = uneven.tables["trait_effects"].filter(term="c[1]")["observed"]
    assert points.to_list() == pytest.approx(effects)
    assert ["c=0,hot=1", "c=1,hot=1"] in [one.seen.get("left_out") for one in uneven.findings]


def test_a_model_with_doses_of_its_own_is_left_out_of_a_trait(grid, design_of):
    frame = grid(model=range(5), item=range(10), t=[0, 1]).with_columns(size=pl.col("model"))
    frame = frame.with_columns(t=pl.col("t") + 5 * (pl.col("model") == 4))
    found = answer(design_of(frame, trend="t", trait=["size"]))
    slope = only(found.tables["traits"], term="t[slope]")["estimate"]
    assert slope == pytest.approx(np.polyfit(range(4), gaps(frame).mean(axis=1)[:4], 1)[0])
    assert any(one.message.endswith("without 4.") for one in found.findings)


def test_a_curve_leaves_out_a_dose_that_one_setting_lacks(grid, design_of):
    frame = grid(model=["m"], item=range(20), t=range(4), b=[0, 1])
    frame = frame.with_columns(y=pl.col("y") + pl.col("t") + 20 * pl.col("b"))
    part = frame.filter((pl.col("t") < 3) | (pl.col("b") == 0))
    found = answer(design_of(part, trend="t", factors={"b": "0"}))
    means = frame["y"].to_numpy().reshape(20, 4, 2).mean(axis=(0, 2))
    assert found.tables["curves"].filter(model="m")["observed"].to_list() == pytest.approx(
        means[:3]
    )
    (finding,) = found.findings
    assert (finding.severity, "other factors have t=3" in finding.message) == ("warning", True)


@pytest.mark.parametrize(
    ("lacking", "words"),
    [({"model": "a"}, "means are over different models"), ({"hot": 1}, "one between cells")],
)
def test_subgroups_on_other_models_or_cells_get_a_warning(grid, design_of, lacking, words):
    frame = grid(model=["a", "b"], item=range(30), c=[0, 1], hot=[0, 1])
    frame = frame.with_columns(task=pl.col("item") % 3)
    study = {"factors": {"c": "0", "hot": "0"}, "subgroup": ["task"]}
    assert not answer(design_of(frame, **study)).findings
    found = answer(design_of(frame.remove(task=2, **lacking), **study)).findings
    (finding,) = (one for one in found if one.term == "c[1]")
    assert (finding.severity, words in finding.message) == ("warning", True)


def test_a_model_without_the_trait_is_left_out_of_it(sized, design_of):
    frame = sized.with_columns(size=pl.when(pl.col("model") != "f").then("size"))
    part = answer(design_of(frame, **TREATED, trait="size"))
    assert only(part.tables["traits"])["n_models"] == 5
    assert "no value for f" in part.findings[0].message


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"trait": "task"}, "a has several: 0, 1, 2.*--subgroup task"),
        ({"trait": "log(family)"}, "needs numbers, and these are not: new, old"),
        ({"trait": "size", "data": {"where": "size = 1"}}, "two different values"),
        ({"trait": "family", "columns": {"by": "family"}}, "each group of --by has only one"),
        ({"trend": "size"}, 'each model has only one.*--trait "size"'),
        ({"trait": "sise"}, 'Did you mean "size"'),
        ({"subgroup": "family"}, "--trait family"),
        ({"subgroup": "c"}, "What varies within an item is a factor"),
    ],
)
def test_what_cannot_apply_is_refused(sized, design_of, study, message):
    with pytest.raises(InputError, match=message):
        answer(design_of(sized, **TREATED, **study))


def test_an_outcome_with_one_value_gets_no_interval_of_no_width(sized, design_of):
    asked = {"outcomes": {"y": {"scale": "ratio"}}, "trait": "size"}
    tables = answer(design_of(sized.with_columns(y=7.0), **TREATED, **asked)).tables
    assert not {"ratios", "traits"} & tables.keys()


def test_wordings_like_these_against_a_control_in_one_wording(grid, design_of):
    frame = grid(model=["m"], item=range(200), w=["none", "x", "y", "z"])
    shift = pl.col("w").replace_strict({"none": 0, "x": 2, "y": 5, "z": 11})
    frame = frame.with_columns(c=(shift > 0).cast(int), y=pl.col("y") + shift)
    rows = answer(design_of(frame, **WORDED)).tables["wordings"].filter(model="m")
    y = frame["y"].to_numpy().reshape(200, 4)
    each = y[:, 1:] - y[:, :1]
    assert rows["template"].to_list() == ["x", "y", "z", "(population)"]
    assert rows["observed"].to_list() == pytest.approx([*each.mean(axis=0), each.mean()])
    row = only(rows, template="(population)")
    over_wordings, over_items = (
        stats.ttest_1samp(each.mean(axis=axis), 0).confidence_interval() for axis in (0, 1)
    )
    assert ends(row) == pytest.approx(tuple(over_wordings), abs=0.01)
    assert ends(row, "observed_") == pytest.approx(tuple(over_items))


def test_the_controls_own_wordings_widen_the_interval_and_shared_ones_cancel(grid, design_of):
    frame = grid(model=["m"], item=range(100), c=[0, 1], w=[0, 1, 2])

    def width(template, shift):
        worded = frame.with_columns(w=template, y=pl.col("y") + shift)
        rows = answer(design_of(worded, **WORDED)).tables["wordings"]
        return np.ptp(ends(only(rows, model="m", template="(population)")))

    w, c = pl.col("w"), pl.col("c")
    assert width(w, 5 * w) == pytest.approx(width(w, 0))
    assert width(w + 10 * c, 5 * w * (1 - c)) == pytest.approx(2 * 4.303 * 5 / 3**0.5, rel=0.05)


def test_persuasion_rises_with_size_as_published(datasets):
    result = matchlift.analyze(
        datasets / "persuasion-scaling/trials.csv.gz",
        outcome="support",
        factors={"condition": "control"},
        item="issue",
        trait="log(billions)",
    )
    row = only(result.tables["traits"], level="slope")
    assert (row["estimate"], row["n_models"]) == (pytest.approx(1.51, abs=0.01), 22)
    assert row["lower"] > 0
