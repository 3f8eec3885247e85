import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats

from matchlift.analysis.design import Design
from matchlift.analysis.estimates.measurement import Measurement
from matchlift.analysis.estimates.path import answer
from matchlift.analysis.trails import add_tags, prepare_with_codes
from matchlift.analysis.trails.codes import coded, draw_sample
from matchlift.analysis.trails.ratings import weighted_share
from matchlift.analysis.trails.regression import Sample, joint_slopes
from matchlift.data.errors import InputError
from matchlift.data.results.trails import CodeRow
from matchlift.data.runs.codes import Answers, write_coding

CODEBOOK = {
    "codes": {"ethical": "Weighs right and wrong.", "rare": "Never given."},
    "per_stratum": 30,
    "coders": {"a": {}, "b": {}},
}


def code(trials, folder, answers=lambda coder, text: True):
    """Store what coders who see the word "ethical" would have answered."""
    codebook = trials.study.trails.codebook
    drawn, texts = draw_sample(trials, codebook)
    coders = {
        coder: Answers(
            codes={
                name: ["ethical"] * ("ethical" in text)
                for name, text in texts.items()
                if answers(coder, text)
            }
        )
        for coder in codebook.coders
    }
    write_coding(folder, drawn.model_copy(update={"coders": coders}))
    return coded(trials, codebook, folder)


@pytest.fixture(scope="module")
def frame(simulate):
    """One model has a tenth of the other's trials and most of the reasoning."""
    frame = simulate({"big": (0.1, 0.2, -20, 0), "small": (0.8, 0.9, -20, 0)}, items=160)
    return frame.filter((pl.col("model") == "big") | (pl.col("item") < "i016"))


def test_weights_recover_the_share_and_the_association(frame, trials_of, tmp_path):
    share, shares, gaps = frame["reasoning"].str.contains("ethical").mean(), [], []
    for seed in range(12):
        part = code(trials_of(frame, {"codebook": CODEBOOK}, seed=seed), tmp_path)
        shares += part.tables["codes"].filter(code="ethical", model="(all)").to_dicts()
        gaps += part.tables["code_outcomes"].filter(code="ethical").to_dicts()
    assert shares[0]["n_coded"] == 240 and shares[0]["n_with"] > 2 * 240 * share * 0.9
    for rows, truth, slack in ((shares, share, 0.025), (gaps, -20, 3)):
        assert np.mean([row["estimate"] for row in rows]) == pytest.approx(truth, abs=slack)
        assert sum(row["lower"] < truth < row["upper"] for row in rows) >= 10
    assert not part.findings
    assert part.tables["code_outcomes"].filter(code="rare")["estimate"].item() is None
    for name in ("codes", "code_outcomes", "agreement"):
        assert set(part.tables[name]["labels"]) == {"model-labelled"}


def share_interval(trials, mark, cluster):
    share = weighted_share(mark, np.ones(len(mark)), cluster)
    asked = Measurement(CodeRow(code="a", labels=""), {"m": share}, level=True)
    row = answer([asked], Design(trials)).rows[0]
    return row.lower, row.upper


@pytest.mark.parametrize("yes", [0, 7, 40])
def test_an_unweighted_share_has_about_wilsons_interval(frame, trials_of, yes):
    found = share_interval(trials_of(frame), (np.arange(40) < yes) * 1.0, np.arange(40))
    wilson = stats.binomtest(yes, 40).proportion_ci(method="wilson")
    assert found == pytest.approx(tuple(wilson), abs=0.01)


def test_copies_within_an_item_add_no_certainty(frame, trials_of):
    mark, trials = (np.arange(20) < 6) * 1.0, trials_of(frame)
    tenfold = share_interval(trials, mark.repeat(10), np.arange(20).repeat(10))
    assert tenfold == pytest.approx(share_interval(trials, mark, np.arange(20)))


def test_gaps_in_the_answers_are_flagged(frame, trials_of, tmp_path):
    trials = trials_of(frame, {"codebook": CODEBOOK})
    part = code(trials, tmp_path, lambda coder, text: coder == "a")
    messages = " ".join(finding.message for finding in part.findings)
    assert "The coder b gave a valid answer for 0 of 240" in messages
    assert "No trail was read by two coders" in messages


def test_codes_of_another_codebook_or_other_trials_say_so(frame, trials_of, tmp_path):
    def read(frame, **change):
        trials = trials_of(frame, {"codebook": CODEBOOK | change})
        return coded(trials, trials.study.trails.codebook, tmp_path)

    assert "has not been applied" in read(frame).findings[0].message
    first = code(trials_of(frame, {"codebook": CODEBOOK}), tmp_path)
    assert read(frame.reverse()).tables["codes"].equals(first.tables["codes"])
    changed = read(frame, instructions="Be strict.")
    assert not changed.tables and "codebook has changed" in changed.findings[0].message
    assert "1,408 trails, and there are now 1,280" in read(frame.head(1280)).findings[0].message
    for content, message in (('{"format": 2}', "Upgrade matchlift"), ("{", "is damaged")):
        (tmp_path / "codes.json").write_text(content)
        with pytest.raises(InputError, match=message):
            read(frame)


def test_a_code_is_an_outcome_of_the_sampled_trials_and_the_rest_are_not_invalid(
    simulate, study_of, tmp_path
):
    frame = simulate({"m": (0.1, 0.7, -20, 0)}, items=200, repetitions=1)
    codes = {"weighs": "Weighs right and wrong."}
    codebook = {"codes": codes, "per_stratum": 150, "coders": {"a": {}}, "outcomes": ["weighs"]}
    table, study = add_tags(frame, study_of({"codebook": codebook, "folder": "."}))
    uncoded = prepare_with_codes(table, study, tmp_path)
    assert "weighs" not in uncoded.study.outcomes
    drawn, texts = draw_sample(uncoded, study.trails.codebook)
    answers = Answers(
        codes={name: ["weighs"] * ("ethical" in text) for name, text in texts.items()}
    )
    write_coding(tmp_path, drawn.model_copy(update={"coders": {"a": answers}}))

    trials = prepare_with_codes(table, study, tmp_path)
    read = trials.frame.drop_nulls("outcome:weighs")
    assert (read.height, trials.frame["invalid:weighs"].any()) == (600, False)
    assert read["outcome:weighs"].equals(read["outcome:ethics"])
    effect = np.nanmean(Design(trials).item_values("weighs", "ethical[1]"))
    assert effect == pytest.approx(0.6, abs=0.1)
    assert prepare_with_codes(table, trials.study, tmp_path).frame.equals(trials.frame)


def test_the_joint_regression_is_least_squares_with_a_jackknife_over_clusters():
    rng = np.random.default_rng(0)
    cluster, block = rng.integers(30, size=300), rng.integers(4, size=300)
    first = rng.random(300) < 0.4
    xs = np.column_stack([first, first ^ (rng.random(300) < 0.2)]).astype(float)
    outcome, weight = block + 3 * xs[:, 0] + rng.normal(size=300), rng.uniform(1, 4, 300)
    regressors = np.column_stack([xs, np.eye(4)[block]])
    whole, *left_out = (
        sm.WLS(outcome[rows], regressors[rows], weight[rows]).fit().params[:2]
        for rows in (cluster != each for each in range(-1, 30))
    )
    twin = rng.random(300) < 0.5
    sample = Sample(outcome, weight, block, cluster, 30, scale=0.0)
    found = joint_slopes(sample, np.column_stack([xs, np.zeros(300)]))
    assert [each.estimate for each in found[:2]] == pytest.approx(whole)
    assert [each.se for each in found[:2]] == pytest.approx(
        np.std(left_out, axis=0) * 29**0.5, 0.03
    )
    assert found[2] is None
    exclusive = joint_slopes(sample, np.column_stack([xs[:, 0], twin, ~twin]).astype(float))
    assert [each is None for each in exclusive] == [False, True, True]
