"""--statistic, from a table to its results."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit
from sklearn import metrics

import matchlift


@pytest.fixture(scope="module")
def frame(grid):
    rng = np.random.default_rng(2)
    rows = grid(model=["a", "b"], item=range(200), arm=["plain", "hint"])
    shared = 3 * rng.normal(size=200)[rows["item"]]
    words = np.array(["no", "maybe", "sure"])
    return rows.with_columns(
        y=pl.col("y") + shared,
        confidence=expit(shared),
        correct=rng.binomial(1, expit(shared)),
        human=words[np.digitize(shared, [-1, 1])],
        judge=words[np.digitize(shared + rows["y"].to_numpy(), [-1, 1])],
    )


def statistics(frame, statistic, **options):
    return matchlift.analyze(frame, statistic=statistic, **options).tables["statistics"]


def test_cells_and_contrasts_are_those_of_the_references(frame):
    peers = {
        "median(y)": lambda rows: rows["y"].median(),
        "auroc(y, correct)": lambda rows: metrics.roc_auc_score(rows["correct"], rows["y"]),
        "kappa(judge, human)": lambda rows: metrics.cohen_kappa_score(rows["judge"], rows["human"]),
    }
    table = statistics(frame, list(peers), factors={"arm": "plain"})
    for name, peer in peers.items():
        plain, hint = (peer(frame.filter(model="b", arm=arm)) for arm in ("plain", "hint"))
        observed = dict(table.filter(statistic=name, model="b")["term", "observed"].rows())
        assert observed == pytest.approx(
            {"arm=plain": plain, "arm=hint": hint, "arm[hint]": hint - plain}
        )


def test_a_python_mean_has_the_paired_t_interval(frame):
    def mean(trials):
        return trials["y"].mean()

    table = statistics(frame.cast(pl.String), mean, factors={"arm": "plain"})
    row = table.filter(statistic="mean", model="a", term="arm[hint]").row(0, named=True)
    plain, hint = (frame.filter(model="a", arm=arm)["y"] for arm in ("plain", "hint"))
    lower, upper = stats.ttest_rel(hint, plain).confidence_interval()
    assert row["observed"] == pytest.approx((lower + upper) / 2)
    assert row["observed_upper"] - row["observed_lower"] == pytest.approx(upper - lower, rel=0.12)


def test_a_changed_function_is_not_answered_from_the_store(frame, tmp_path):
    for factor in (1, 2):
        asked = {"top": lambda trials, factor=factor: factor * trials["y"].quantile(0.8)}
        table = statistics(frame.filter(model="a"), asked, out=tmp_path / "out")
    assert table["observed"][0] == pytest.approx(2 * frame.filter(model="a")["y"].quantile(0.8))


def test_repeating_every_trial_narrows_nothing(frame):
    once, thrice = (statistics(pl.concat([frame] * n), "kappa(judge, human)") for n in (1, 3))
    assert thrice["lower"].to_list() == pytest.approx(once["lower"].to_list())
    assert once["term"].unique().to_list() == ["overall"]


def test_a_distance_that_is_truly_zero_reaches_zero(grid):
    frame = grid(model=["people", "m"], item=range(150)).with_columns(
        answer=(pl.col("y") * 2).round()
    )
    table = statistics(frame, "distance(answer)", reference="people")
    assert table["model"].to_list() == ["m", "(all)"]
    assert table["estimate"][0] > 0.1
    assert table["lower"][0] < 0.01


def test_a_perfect_score_on_few_items_is_not_certain(frame):
    few = frame.filter(pl.col("item") < 20).with_columns(correct=pl.col("y") > 0)
    row = statistics(few, "auroc(y, correct)").row(0, named=True)
    assert (row["estimate"], row["upper"]) == (1, 1)
    assert row["lower"] < 0.9


@pytest.mark.parametrize(
    ("statistic", "cause"),
    [
        ("medain(y)", "Did you mean"),
        ("quantile(y, 90)", r"quantile\(X, 0.9\)"),
        ("auroc(correct, y)", "0 or 1"),
        ("ece(y, correct)", "from 0 to 1"),
        ("auroc(y)", r"auroc\(SCORE, CORRECT\)"),
        ("distance(judge)", "--reference"),
        ("perplexity(confidence)", "0 or less"),
        ("kappa(judge, correct)", "Spell the classes alike"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(frame, statistic, cause):
    with pytest.raises(matchlift.InputError, match=cause):
        statistics(frame, statistic)


def test_the_published_aurocs_have_delongs_errors(datasets):
    source = datasets / "confidence/trials.csv.gz"
    table = statistics(source, "auroc(confidence, correct)", factors={"prompt": "first"})
    published = pl.read_csv(datasets / "confidence/reference.csv")
    both = table.join(
        published.with_columns(term="prompt=" + pl.col("prompt")), on=["model", "term"]
    )
    assert both.height == 28
    assert both["estimate"].to_list() == pytest.approx(both["auroc"].to_list())
    errors = (both["upper"] - both["lower"]) / (2 * 1.96)
    assert errors.to_list() == pytest.approx(both["auroc_se_delong"].to_list(), rel=0.1)


def test_a_perplexity_has_the_interval_of_its_logarithm(frame):
    few = frame.filter(pl.col("item") < 40, model="a", arm="plain")
    few = few.with_columns(y=pl.col("y") - 15)
    row = statistics(few, "perplexity(y)").row(0, named=True)
    expected = stats.ttest_1samp(-few["y"], 0).confidence_interval()
    assert np.log([row["lower"], row["upper"]]) == pytest.approx(expected, abs=0.08)


def test_the_perplexity_of_whole_texts_asks_for_their_lengths(frame):
    with pytest.raises(matchlift.InputError, match="Give its length too"):
        statistics(frame.with_columns(y=pl.col("y") - 2000), "perplexity(y)")


def test_a_function_that_groups_by_item_has_the_interval_of_the_items(frame):
    def best(trials):
        return trials.group_by("item").agg(pl.col("y").max())["y"].mean()

    rows = frame.filter(model="a")
    row = statistics(rows, best).row(0, named=True)
    maxima = rows.group_by("item").agg(pl.col("y").max())["y"]
    lower, upper = stats.ttest_1samp(maxima, 0).confidence_interval()
    assert row["upper"] - row["lower"] == pytest.approx(upper - lower, rel=0.1)


def test_cells_that_were_run_on_unlike_items_are_compared_on_those_they_share(frame):
    rows = frame.filter((pl.col("arm") == "plain") | (pl.col("confidence") > 0.5), model="a")
    table = statistics(rows, "median(y)", factors={"arm": "plain"})
    plain, hint = (
        rows.filter(pl.col("confidence") > 0.5, arm=arm)["y"].median() for arm in ("plain", "hint")
    )
    assert table.filter(term="arm[hint]")["observed"][0] == pytest.approx(hint - plain)


def test_classes_lost_in_one_condition_withhold_the_contrast(frame):
    lost = (pl.col("arm") == "hint") & (pl.col("judge") != pl.col("human"))
    rows = frame.filter(model="a").with_columns(judge=pl.when(~lost).then("judge"))
    table = statistics(rows, "f1(judge, human)", factors={"arm": "plain"}).filter(model="a")
    assert table["withheld"].to_list() == ["", "", "differential-invalid"]


def test_one_kind_of_f1_serves_every_model(frame):
    third = pl.when(pl.col("y") > 3, model="a").then(2)
    rows = frame.with_columns(true=third.otherwise("correct"), says=(pl.col("y") > 0) * 1)
    own = rows.filter(model="b")
    row = statistics(rows, "f1(says, true)").filter(model="b").row(0, named=True)
    assert row["macro"]
    assert row["observed"] == pytest.approx(
        metrics.f1_score(own["true"], own["says"], average="macro")
    )
    with pytest.raises(matchlift.InputError, match="--missing says=-1"):
        statistics(rows.with_columns(pl.col("says").replace(0, -1)), "f1(says, correct)")


def test_a_median_of_grades_reaches_the_next_grade_and_may_be_zero():
    grades = {"near": [-1] * 18 + [0] * 27, "sure": [0] * 45}
    rows = pl.concat(
        pl.DataFrame({"model": model, "item": range(45), "y": y}) for model, y in grades.items()
    )
    near, sure, _ = statistics(rows, "median(y)")["estimate", "lower"].rows()
    assert near == pytest.approx((0, -1), abs=0.01)
    assert sure == (0, 0)


def test_a_quantile_beyond_the_trials_is_withheld(frame):
    table = statistics(frame.filter(pl.col("item") < 20), "quantile(y, 0.99)")
    assert set(table["withheld"]) == {"few-items"}


def test_a_code_among_the_references_answers_withholds_every_distance(grid):
    rows = grid(model=["people", "m"], item=range(60)).with_columns(
        y=pl.when(pl.col("item") < 9, model="people").then(-999).otherwise(pl.col("item") % 7)
    )
    assert set(statistics(rows, "wasserstein(y)", reference="people")["withheld"]) == {
        "special-value"
    }


def test_a_statistic_set_against_a_number_is_no_effect(frame):
    rows, asked = frame.filter(model="a"), {"compare": "chance: arm=hint vs 1/2"}
    result = matchlift.analyze(
        rows, statistic="kappa(judge, human)", factors={"arm": "plain"}, **asked
    )
    observed = dict(result.tables["statistics"]["term", "observed"].rows())
    assert observed["chance"] == pytest.approx(observed["arm=hint"] - 0.5)
    assert "comparison “chance” of the Cohen's kappa" in " ".join(repr(result).split())
    assert "raised" not in repr(result)


def test_a_pair_of_classes_that_was_never_seen_is_allowed_for():
    says, truth = np.repeat([[1, 1, 0], [1, 0, 1]], [22, 4, 4], axis=1)
    frame = pl.DataFrame({"model": "m", "item": range(30), "says": says, "truth": truth})
    row = statistics(frame, "kappa(says, truth)").row(0, named=True)
    with_three = metrics.cohen_kappa_score([*says, 0, 0, 0], [*truth, 0, 0, 0])
    assert row["estimate"] < 0 < with_three <= row["observed_upper"] + 1e-9


@pytest.mark.parametrize(
    ("asked", "table"),
    [({"statistic": "median(y)"}, "statistics"), ({"formula": "y ~ arm"}, "coefficients")],
)
def test_models_that_met_other_items_are_not_ranked(frame, asked, table):
    fewer = frame.filter((pl.col("model") == "a") | (pl.col("item") < 100))
    result = matchlift.analyze(fewer, **asked)
    assert result.tables[table]["estimate"].is_not_null().all()
    assert result.tables[table]["p_best"].is_null().all()
    assert "with probability" not in " ".join(repr(result).split())
