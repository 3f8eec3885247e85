"""--formula, from a table to its results."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit

import matchlift


@pytest.fixture(scope="module")
def frame(grid):
    rng = np.random.default_rng(1)
    rows = grid(model=["a", "b", "c"], item=range(40), arm=["plain", "hint"])
    length = rng.uniform(5, 50, 40)[rows["item"]]
    linear = 0.6 * (rows["arm"] == "hint").to_numpy() + 0.04 * length - 1
    return rows.with_columns(
        length=length,
        minutes=np.exp(linear + rows["y"].to_numpy()),
        right=rng.binomial(1, expit(linear)),
        calls=rng.poisson(np.exp(linear)),
    )


def coefficients(frame, formula, **options):
    result = matchlift.analyze(frame, formula=formula, **options)
    return result, result.tables["coefficients"]


@pytest.mark.parametrize(
    ("formula", "family", "peer"),
    [
        ("log(minutes) ~ arm * log(length)", None, sm.families.Gaussian()),
        ("right ~ arm + length + I(length**2)", None, sm.families.Binomial()),
        ("calls ~ arm * length", "poisson", sm.families.Poisson()),
    ],
)
def test_each_models_own_coefficients_are_those_of_statsmodels(frame, formula, family, peer):
    as_text = frame.cast(pl.String)
    result, table = coefficients(as_text, formula, family=family, factors={"arm": "plain"})
    for model in "abc":
        own = frame.filter(model=model).with_columns(arm=(pl.col("arm") == "hint") * 1.0)
        fitted = smf.glm(
            formula.replace("log", "np.log"),
            pd.DataFrame(own.to_dict(as_series=False)),
            family=peer,
        )
        expected = fitted.fit().params.rename(
            lambda term: term.replace("np.", "").replace("arm", "arm[hint]")
        )
        observed = dict(table.filter(model=model)["term", "observed"].rows())
        assert observed == pytest.approx(expected.to_dict(), rel=1e-5)
    assert table["joint_lower"].null_count() == 0
    assert table.filter(model="(all)")["n_models"].unique().to_list() == [3]
    assert result.tables["differences"].filter(table="coefficients").height == 3 * len(observed)
    assert "post-treatment" not in result.findings["check"]


def test_a_lone_factor_gives_the_effect(frame):
    result, table = coefficients(frame, "y ~ arm", factors={"arm": "plain"})
    columns = ["model", "observed", "observed_lower", "observed_upper"]
    assert table.filter(term="arm[hint]")[columns].rows() == [
        pytest.approx(row) for row in result.effects[columns].rows()
    ]


def test_a_fitted_probability_stays_between_0_and_1(frame):
    curves = coefficients(frame, "right ~ arm * length")[0].tables["fitted"]
    assert curves["lower"].min() > 0
    assert curves["upper"].max() < 1
    assert curves["n_trials"].sum() == frame.height


@pytest.mark.parametrize(
    ("column", "check", "terms"),
    [
        ("2 * length", "collinear", {"length", "z"}),
        ('CASE WHEN "right" = 1 AND item < 20 THEN 1 ELSE 0 END', "separation", {"z"}),
    ],
)
def test_a_term_that_the_data_cannot_give_is_withheld(frame, column, check, terms):
    result, table = coefficients(frame, "right ~ length + z", column={"z": column})
    withheld = table.filter(pl.col("withheld") != "", pl.col("model") != "(all)")
    assert set(withheld["term", "withheld"].rows()) == {(term, check) for term in terms}
    assert table.filter(pl.col("term").is_in(terms))["estimate"].is_null().all()
    assert table.filter(term="Intercept")["estimate"].is_not_null().all()
    assert "withheld" in repr(result)
    assert "--accept" not in repr(result)


def test_a_covariate_that_moves_with_the_treatment_is_labelled(frame):
    result, table = coefficients(frame, "right ~ arm + length + minutes", factors={"arm": "plain"})
    assert set(table.filter("post_treatment")["term"]) == {"minutes"}
    assert "post-treatment" in result.findings["check"]


def test_a_code_among_the_scores_withholds_the_coefficients(frame):
    score = pl.when(pl.col("item") % 5 == 0, arm="hint").then(-1).otherwise(5 + pl.col("item") % 6)
    table = coefficients(frame.with_columns(score=score), "score ~ arm + length")[1]
    assert set(table["withheld"]) == {"special-value"}


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("log(calls) ~ arm", r"undefined in .*log1p\(calls\)"),
        ("y ~ sqrt(y - 9)", "undefined in"),
        ("y ~ arm + (1 | item)", "random effect"),
        ("y ~ lenght", 'no column "lenght"'),
        ("y ~ model + arm", "a regression of its own"),
        ("~ arm", "needs one outcome"),
        ("y ~ arm +* (", "cannot be read"),
        ("y ~ C(item) * C(minutes)", "the limit is 200"),
        ("y ~ length.mean()", "may use columns"),
        ("y ~ I([x for x in length])", "may use columns"),
    ],
)
def test_a_bad_formula_is_refused_with_its_cause(frame, formula, cause):
    with pytest.raises(matchlift.InputError, match=cause):
        coefficients(frame, formula)


def test_python_in_a_formula_is_never_run(frame, tmp_path):
    call = f"open('{tmp_path}/made', 'w')"
    for formula in (f"y ~ {call}", f"y ~ I({call})", f"y ~ {{{call}}}", f"{call} ~ arm"):
        with pytest.raises(matchlift.InputError):
            coefficients(frame, formula)
    assert list(tmp_path.iterdir()) == []


def test_stray_text_does_not_make_a_measure_categorical(frame):
    stray = frame.with_columns(frame["length"].cast(pl.String).scatter(3, "long"))
    with pytest.raises(matchlift.InputError, match=r'"long".*C\(length\)'):
        coefficients(stray, "y ~ length")


def test_the_developers_were_slower_as_published(datasets):
    formula = "log(minutes) ~ ai_treatment + log(forecast)"
    result, table = coefficients(datasets / "developer-speed/trials.csv", formula)
    rows = table.filter(model="(all)").rows_by_key("term", named=True, unique=True)
    assert rows["log(forecast)"]["observed"] == pytest.approx(0.85133, abs=1e-5)
    slower = [np.expm1(rows["ai_treatment"][name]) for name in ("estimate", "lower", "upper")]
    assert slower == pytest.approx([0.188, 0.013, 0.395], abs=0.002)
    assert "19% more" in " ".join(repr(result).split())


def test_the_bandit_slopes_are_those_of_the_authors_script(datasets):
    options = {"factors": {"horizon": 1}, "item": "game", "by": "information"}
    source, formula = datasets / "bandit-choices/trials.csv", "chose ~ reward_difference * horizon"
    table = coefficients(source, formula, **options)[1]
    slopes = table.filter(pl.col("term").str.starts_with("reward"), model="(all)")
    assert slopes["observed"].to_list() == pytest.approx(
        [0.17738, -0.02368, 0.09864, 0.01115], abs=1e-5
    )


def with_kinds(frame):
    return frame.with_columns(kind=np.array(["none", "short", "wide"])[frame["item"] % 3])


def test_none_is_a_level_like_any_other(frame):
    rows = with_kinds(frame).filter(model="a")
    result, table = coefficients(rows, "y ~ kind")
    means = dict(rows.group_by("kind").agg(pl.col("y").mean()).rows())
    observed = table.filter(model="a", term="kind[wide]")["observed"].item()
    assert observed == pytest.approx(means["wide"] - means["none"])
    assert "For  " not in repr(result)


def test_a_group_that_lacks_the_reference_level_gets_no_other(frame):
    rows = with_kinds(frame).filter((pl.col("arm") == "plain") | (pl.col("kind") != "none"))
    result, table = coefficients(rows, "y ~ kind", by="arm")
    assert set(table.filter(group="hint")["withheld"]) == {"collinear"}
    assert table.filter(group="plain")["estimate"].null_count() == 0
    assert "no valid trial has kind=none" in result.findings.filter(check="collinear")["message"][0]


def test_a_property_of_the_models_is_sent_to_trait(frame):
    rows = frame.with_columns(size=pl.col("model").replace_strict({"a": 1, "b": 7, "c": 70}))
    result, table = coefficients(rows, "y ~ arm + size")
    assert table.filter(term="size")["estimate"].is_null().all()
    assert table.filter(term="arm[plain]")["estimate"].null_count() == 0
    assert result.findings.filter(check="collinear")["message"].str.contains("--trait size").all()


def test_a_level_of_its_own_is_no_odds_ratio(frame):
    table = coefficients(frame, "right ~ 0 + arm + length")[1]
    assert dict(table["term", "multiplies"].rows()) == {
        "arm[hint]": "",
        "arm[plain]": "",
        "length": "odds",
    }


@pytest.mark.parametrize("factors", [None, {"arm": "plain"}])
def test_replies_lost_in_one_condition_withhold_its_terms(frame, factors):
    lost = (pl.col("arm") == "hint") & (pl.col("item") % 2 == 0) & (pl.col("model") == "a")
    rows = frame.with_columns(status=pl.when(lost).then(pl.lit("refused")).otherwise(pl.lit("ok")))
    options = {"factors": factors, "status": "status"}
    table = coefficients(rows, "y ~ arm * length", **options)[1]
    withheld = table.filter(withheld="differential-invalid")
    assert withheld["model"].to_list() == ["a", "a"]
    assert withheld["term"].str.starts_with("arm").all()
    accepted = coefficients(rows, "y ~ arm * length", accept="differential-invalid", **options)[1]
    assert accepted["estimate"].null_count() == 0


def test_a_code_among_a_covariates_values_withholds_the_coefficients(frame):
    rows = frame.with_columns(length=pl.when(item=3).then(-999).otherwise("length"))
    assert set(coefficients(rows, "y ~ length")[1]["withheld"]) == {"special-value"}
    assert set(coefficients(rows, "y ~ length", missing={"length": -999})[1]["withheld"]) == {""}


def test_a_model_that_always_gives_one_answer_is_not_known_exactly(frame):
    rows = frame.with_columns(right=pl.when(model="a").then(1).otherwise("right"))
    result, table = coefficients(rows, "right ~ arm", family="gaussian", factors={"arm": "plain"})
    columns = ["observed", "observed_lower", "observed_upper"]
    assert table.filter(model="a", term="arm[hint]")[columns].row(0) == pytest.approx(
        result.effects.filter(model="a")[columns].row(0), abs=1e-6
    )


def test_a_crossed_setting_is_not_post_treatment(grid):
    rows = grid(model=["a"], item=range(10), arm=["plain", "hint"], shots=[0, 2, 4])
    table = coefficients(rows, "y ~ arm + shots", factors={"arm": "plain"})[1]
    assert not table["post_treatment"].any()
