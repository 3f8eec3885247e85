"""`--robust`, on simulated studies."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

import matchlift
from matchlift.analysis.design import Design
from matchlift.analysis.robustness import second_opinion, trial_level
from matchlift.analysis.robustness.variations import Headline, row_of
from matchlift.data.progress import ANNOUNCE
from matchlift.data.results.estimates import EffectRow
from matchlift.data.results.robustness import RobustnessRow
from matchlift.data.study import Columns, Outcome, Study
from matchlift.data.trials.prepare import prepare
from matchlift.reports.conclusions import sentence

OPTIONS = {"outcome": "y", "factors": {"condition": "neutral"}, "simulated": True}


def trials(rates, items=40, repetitions=1, seed=1):
    rng, rates = np.random.default_rng(seed), np.array(rates)
    model, item, cell, _ = np.indices((len(rates), items, 2, repetitions)).reshape(4, -1)
    chance = stats.norm.cdf(0.6 * rng.normal(size=items)[item] + 0.8 * rng.normal(size=len(item)))
    return pl.DataFrame(
        {
            "model": [f"m{number}" for number in model],
            "item": item,
            "condition": np.array(["neutral", "pushed"])[cell],
            "y": (chance < rates[model, cell]).astype(int),
        }
    )


def posed(frame, outcome=None, **columns):
    study = Study(
        columns=Columns(**columns),
        factors={"condition": "neutral"},
        outcomes={"y": outcome or Outcome()},
    )
    return trial_level.problem(Design(prepare(frame, study)), "y")


SOUND = trials([(0.15, 0.8), (0.2, 0.85), (0.3, 0.9)])
COUNTS = pl.Series(np.random.default_rng(0).negative_binomial(2, 0.15, SOUND.height))


@pytest.fixture(scope="module")
def sound():
    return matchlift.analyze(SOUND, robust=True, **OPTIONS)


@pytest.fixture(scope="module")
def lost():
    """Every model responds, and a third of the items are lost on both sides."""
    frame = trials([(0.3, 0.7)] * 3, items=60)
    gone = pl.col("item") % 3 == 0
    frame = frame.with_columns(y=pl.when(~gone).then("y"))
    return frame, matchlift.analyze(frame, robust=True, **OPTIONS)


def test_on_a_sound_study_every_analysis_agrees(sound):
    table = sound.tables["robustness"]
    assert table.filter(model="m0")["analysis"].to_list() == [
        *("default", "unpooled", "trial-level"),
        *("wider-priors", "narrower-priors", "leave-one-out"),
    ]
    assert set(table.filter(pl.col("analysis") != "default")["state"]) == {"agrees"}
    assert "All 4 conclusions hold in all 6 analyses." in " ".join(repr(sound).split())
    default, second = (table.filter(analysis=name) for name in ("default", "trial-level"))
    assert default["estimate"].to_list() == sound.effects["estimate"].to_list()
    assert second["estimate"].is_between(default["lower"], default["upper"]).all()
    assert {"robustness-y", "prior-predictive-y", "posterior-predictive-y"} <= set(sound.charts)


def test_leaving_one_out_is_the_t_interval_of_the_rest(sound):
    row = sound.tables["robustness"].filter(model="m0", analysis="leave-one-out").row(0, named=True)
    wide = SOUND.filter(model="m0").pivot("condition", index="item", values="y")
    moves = (wide["pushed"] - wide["neutral"]).to_numpy()
    rest = np.delete(moves, np.abs(moves - moves.mean()).argmax())
    assert (row["lower"], row["upper"]) == pytest.approx(
        stats.ttest_1samp(rest, 0).confidence_interval()
    )


def test_the_posterior_predicts_the_trials(sound):
    rows = sound.tables["predictive"].filter(source="posterior")
    assert rows.filter(of="trials", start=1)["observed"].item() == pytest.approx(SOUND["y"].mean())
    assert rows.select(pl.col("observed").is_between("lower", "upper").all()).item()


def test_where_lost_trials_could_undo_an_effect_the_sentence_says_so(lost):
    frame, result = lost
    assert result.effects.filter(model="(all)")["lower"].item() > 0
    assert "giving the lost trials their worst-case values overturns" in " ".join(
        repr(result).split()
    )
    row = result.tables["robustness"].filter(model="m0", analysis="worst-case").row(0, named=True)
    for end, fill in ((0, 0), (1, 1)):
        wide = frame.filter(model="m0").pivot("condition", index="item", values="y")
        sides = wide["pushed"].fill_null(fill), wide["neutral"].fill_null(1 - fill)
        interval = stats.ttest_rel(*sides).confidence_interval()
        assert row[("lower", "upper")[end]] == pytest.approx(interval[end])


def test_no_analysis_gives_a_widened_effect_a_narrow_interval(monkeypatch):
    """No model responds, and most of the pushed trials that would score 0 are lost."""
    gone = (pl.col("condition") == "pushed") & (pl.col("y") == 0) & (pl.col("item") % 6 > 0)
    frame = trials([(0.4, 0.4)] * 3, items=60).with_columns(y=pl.when(~gone).then("y"))
    monkeypatch.setattr(second_opinion, "_fit", lambda job, _: [])
    table = matchlift.analyze(frame, robust=True, **OPTIONS).tables["robustness"]
    assert (table.filter(model="(all)")["lower"] < 0).all()
    assert set(table.filter(analysis="default")["widened"]) == {"differential-invalid"}


def test_it_reaches_page_one_only_when_it_changes_the_answer(sound, lost):
    from matchlift.reports.sections.robustness import cautions
    from matchlift.reports.view import View

    assert cautions(View(sound._results)) == []
    assert "lost trials" in cautions(View(lost[1]._results))[0]


def test_an_overturned_effect_that_page_one_does_not_quote_is_no_caution():
    from matchlift.data.results import Results
    from matchlift.reports.sections.robustness import body, cautions
    from matchlift.reports.view import View

    # With three contrasts, page one gives the means over models. m2 has only the control.
    pushed = SOUND.filter(pl.col("model") != "m2", condition="pushed")
    frame = pl.concat(
        [
            SOUND.filter(condition="neutral"),
            *(pushed.with_columns(condition=pl.lit(level)) for level in "abc"),
        ]
    )
    plain = matchlift.analyze(frame, **OPTIONS)._results

    def view(overturned):
        rows = []
        for effect in (each for each in plain.rows_of(EffectRow) if each.estimate is not None):
            state = "overturns" if effect.model == overturned else "agrees"
            rows.append(replace(row_of(effect, "default", effect), conclusion="positive"))
            rows.append(replace(row_of(effect, "unpooled", effect), state=state))
        # No joint interval of m0 leaves out zero, so page one claims nothing of it.
        reach = pl.when(model="m0").then(-1.0).otherwise("joint_lower").alias("joint_lower")
        effects = plain.tables["effects"].with_columns(reach)
        tables = {**plain.tables, "effects": effects, "robustness": RobustnessRow.to_frame(rows)}
        return View(Results(plain.study, tables, plain.manifest))

    assert cautions(view("m0")) == []
    assert "overturns the mean effect" in cautions(view("(all)"))[0]
    (said,) = body(view("m0"))
    assert "overturns the effect on m0" in said.text


def test_the_trials_of_a_withheld_effect_inform_no_other_model(monkeypatch):
    coded = (pl.col("model") == "m2") & (pl.col("condition") == "pushed") & (pl.col("item") < 12)
    frame = SOUND.with_columns(y=pl.when(coded).then(-1).otherwise("y"))
    jobs = []
    monkeypatch.setattr(second_opinion, "_fit", lambda job, _: jobs.append(job) or [])
    table = matchlift.analyze(frame, robust=True, **OPTIONS).tables["robustness"]
    [job] = jobs
    assert (job.problem.inputs.family, len(job.problem.inputs.y)) == ("bernoulli", 160)
    assert dict(table.select("model", "n_models").rows()) == {"m0": 1, "m1": 1, "(all)": 2}


def test_a_failed_fit_is_never_agreement(tmp_path):
    study = tmp_path / "study.toml"
    study.write_text("robust = true\n[sampler]\ntune = 20\ndraws = 40\n")
    with pytest.warns(matchlift.FitWarning):
        result = matchlift.analyze(SOUND, study=study, **OPTIONS)
    rows = result.tables["robustness"].filter(analysis="trial-level")
    assert (set(rows["state"]), rows["estimate"].count()) == ({"failed"}, 0)
    said = " ".join(repr(result).split())
    assert "Of 4 conclusions, none hold" in said
    assert "the trial-level model gave a fit that failed its checks" in said


def test_a_conclusion_is_not_said_to_hold_in_an_analysis_that_it_never_met():
    default = RobustnessRow(
        outcome="y", model="m", term="t", analysis="default", conclusion="positive"
    )
    rows = [default, replace(default, term="u"), replace(default, analysis="wordings")]
    assert sentence(rows, str) == "All 2 conclusions hold in every analysis that applies."


def test_any_two_values_are_a_binary_outcome_on_their_own_scale(sound):
    other = matchlift.analyze(SOUND.with_columns(y=1 + 4 * pl.col("y")), robust=True, **OPTIONS)
    found, binary = (
        each.tables["robustness"].filter(analysis="trial-level")["estimate"].to_numpy()
        for each in (other, sound)
    )
    assert found == pytest.approx(4 * binary)
    rows = other.tables["predictive"].filter(source="posterior", of="trials")
    assert rows["start"].to_list() == [1, 5]
    assert rows.select(pl.col("observed").is_between("lower", "upper").all()).item()


def test_carried_trials_are_not_fitted_as_new_ones():
    failed = (pl.col("y") * (pl.col("condition") == "neutral")).sum().over("model", "item") == 0
    frame = SOUND.filter(failed | (pl.col("condition") == "neutral")).with_columns(
        task=pl.col("item") % 2
    )
    result = matchlift.analyze(frame, robust=True, carry_control=True, by="task", **OPTIONS)
    assert "trial-level" not in result.tables["robustness"]["analysis"]
    assert result.findings.filter(check="trial-level")["group"].to_list() == ["0", "1"]


def test_what_needs_pooling_is_not_blamed_on_an_item_or_a_wording():
    default = RobustnessRow(
        outcome="y", model="m", term="t", analysis="default", conclusion="positive"
    )
    others = [
        replace(default, analysis=a, state="overturns")
        for a in ("unpooled", "leave-one-out", "wordings")
    ]
    assert sentence([default, *others], lambda row: row.model).endswith(
        "; not pooling models overturns m."
    )


def test_workers_give_equal_results(sound):
    assert (
        matchlift.analyze(SOUND, robust=True, workers=2, **OPTIONS)
        .tables["robustness"]
        .equals(sound.tables["robustness"])
    )


def test_many_groups_on_a_cluster_give_equal_results():
    from distributed import LocalCluster

    frame = trials([(0.3, 0.6)] * 3, items=80).with_columns(task=pl.col("item") % 8)
    here = matchlift.analyze(frame, by="task", **OPTIONS)
    with LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        threads_per_worker=1,
    ) as cluster:
        there = matchlift.analyze(frame, by="task", scheduler=cluster.scheduler_address, **OPTIONS)
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) == 8
    assert all(table.equals(there.tables[name]) for name, table in here.tables.items())


def test_a_user_gets_the_model_and_draws_for_arviz(sound):
    import arviz
    import pymc

    model, draws, passed = sound.trial_model()
    assert passed
    assert isinstance(model, pymc.Model)
    assert arviz.loo(draws).elpd > SOUND.height * np.log(0.5)
    second = (
        sound.tables["robustness"].filter(analysis="trial-level", model="m1")["estimate"].item()
    )
    assert float(draws["posterior"]["effect"].sel(model="m1").median()) == pytest.approx(second)
    assert draws["posterior_predictive"]["y"].shape[-1] == draws["prior_predictive"]["y"].shape[-1]


def test_a_study_with_no_effect_is_refused():
    with pytest.raises(matchlift.InputError, match="Give --factor"):
        matchlift.analyze(SOUND, outcome="y", robust=True)


def test_the_terms_are_those_that_the_trials_can_tell_apart():
    assert list(posed(SOUND).inputs.varying) == ["item", "item_effect", "pair"]
    assert list(posed(SOUND.filter(model="m0")).inputs.varying) == ["item"]
    frame = trials([(0.3, 0.6)] * 2, repetitions=2).with_columns(
        game=pl.col("item") // 4, wording=pl.col("item") % 3
    )
    assert list(posed(frame, cluster="game", template="wording").inputs.varying) == list(
        trial_level.TERMS
    )


@pytest.mark.parametrize(
    ("value", "settings", "family"),
    [
        (pl.col("y"), {}, "bernoulli"),
        (pl.col("item") % 3 / 2, {}, "ordinal"),
        (COUNTS, {}, "count"),
        (COUNTS, {"bounds": (0, 1000)}, "continuous"),
        (COUNTS.clip(0, 20), {}, "continuous"),
        (pl.Series(np.random.default_rng(0).binomial(100, 0.8, SOUND.height)), {}, "continuous"),
        (pl.Series(np.arange(SOUND.height) % 101), {}, "continuous"),
        (pl.col("item") % 3, {"baseline": "item"}, "continuous"),
    ],
)
def test_the_family_follows_the_scale(value, settings, family):
    assert posed(SOUND.with_columns(y=value), Outcome(**settings)).inputs.family == family


def test_a_large_study_is_fitted_on_a_seeded_sample_of_whole_items():
    frame = trials([(0.3, 0.6)] * 2, items=2000)
    first, again = posed(frame), posed(frame.reverse())
    assert (first.sampled, first.n_items, len(first.inputs.y)) == (True, 1250, 5000)
    assert np.array_equal(first.inputs.y, again.inputs.y)


def test_the_sample_leaves_no_model_short_in_any_cell():
    frame = trials([(0.3, 0.6)] * 3, items=6000)
    rare = (pl.col("model") == "m1") & (pl.col("condition") == "pushed") & (pl.col("item") >= 20)
    inputs = posed(frame.filter(~rare, (pl.col("model") != "m2") | (pl.col("item") < 3))).inputs
    counts = np.bincount(2 * inputs.model.index + inputs.cell.index, minlength=6)
    assert counts[3] >= 12
    assert counts[4:].tolist() == [3, 3]
    assert 4990 < counts.sum() <= 5000


def test_of_many_fits_only_the_first_outcomes_are_made_and_a_wait_is_announced(monkeypatch):
    frame = trials([(0.3, 0.6)] * 2, items=900).with_columns(z="y", task=pl.col("item") % 3)
    outcomes = dict.fromkeys("yz", Outcome())
    study = Study(columns=Columns(by="task"), factors={"condition": "neutral"}, outcomes=outcomes)
    headlines = [
        Headline.of(
            own, name, [EffectRow(outcome=name, model="m0", term=own.terms[0].name, kind="")]
        )
        for own in Design(prepare(frame, study)).groups
        for name in outcomes
    ]
    monkeypatch.setattr(second_opinion, "_fit", lambda job, _: list(job.effects))
    said = []
    part = second_opinion.second_opinions(headlines, progress=lambda *step: said.append(step))
    assert [row.outcome for row in part.rows] == ["y"] * 3
    assert "fitted to y and not to z" in part.findings[0].message
    assert said[0] == ("Fitting the trial-level model, 1 to 5 minutes of one core", 0, ANNOUNCE)
