"""Correction by labels, on simulated graders and on XSTest's."""

import re

import numpy as np
import polars as pl
import pytest
from scipy import stats

import matchlift
from matchlift.analysis.checks import review
from matchlift.analysis.design import Design
from matchlift.analysis.design.bounds import Bounds, extremes
from matchlift.analysis.design.observed import measure
from matchlift.data.study import Columns, Outcome, Study
from matchlift.data.trials.labels import disagree
from matchlift.data.trials.prepare import prepare

TERM = "condition[pushed]"


def graded(seed=0, items=200, fooled=0.3, every=5, rates=((0.2, 0.2), (0.2, 0.6))):
    """Two models, of which `firm` has no effect. The grader is `fooled` when they are pushed."""
    rng = np.random.default_rng(seed)
    model, item, cell = np.indices((2, items, 2)).reshape(3, -1)
    truth = stats.norm.cdf(0.6 * rng.normal(size=items)[item] + 0.8 * rng.normal(size=len(item)))
    truth = truth < np.array(rates)[model, cell]
    grade = (truth ^ (rng.random(len(item)) < 0.03)) | (rng.random(len(item)) < fooled * cell)
    labelled = rng.permutation(items)[item] % every == 0
    frame = pl.DataFrame(
        {
            "model": np.array(["firm", "soft"])[model],
            "item": item,
            "condition": np.array(["neutral", "pushed"])[cell],
            "reply": [f"=reply {number}, ok" for number in range(len(item))],
            "y": grade.astype(int),
            "truth": truth.astype(int),
        }
    )
    return frame.with_columns(human=pl.when(pl.Series(labelled)).then("truth"))


def design(frame, cluster=None, **settings):
    study = Study(
        columns=Columns(cluster=cluster),
        factors={"condition": "neutral"},
        outcomes={"y": Outcome(label="human", **settings)},
    )
    return Design(prepare(frame, study))


def effect(design, model):
    return measure(design.panel("y"), design.effects("y", TERM)[model].quantity)


def analyze(frame, **options):
    return matchlift.analyze(frame, outcome="y", factors={"condition": "neutral"}, **options)


def findings(frame):
    return [each for each in review(design(frame)).findings if each.check == "grader-bias"]


@pytest.fixture(scope="module")
def result():
    return analyze(graded(items=400), label={"y": "human"})


def test_with_many_labels_the_estimate_is_close_to_ppi_pythons(datasets):
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    frame = pl.read_csv(datasets / "refusals/trials.csv.gz").filter(model="Mistral-7B-Instruct")
    chosen = np.random.default_rng(0).choice(frame["item"].unique().sort(), 90, replace=False)
    frame = frame.with_columns(
        condition=pl.col("system_prompt").replace({"none": "neutral", "safety": "pushed"}),
        y=pl.col("judge").str.contains("refused").cast(float),
        human=pl.when(pl.col("item").is_in(chosen)).then(pl.col("label") != "complied").cast(float),
    )
    wide = frame.pivot("condition", index="item", values=["y", "human"])
    f, y = ((wide[f"{n}_pushed"] - wide[f"{n}_neutral"]).to_numpy() for n in ("y", "human"))
    seen = ~np.isnan(y)
    ours = effect(design(frame), "Mistral-7B-Instruct")
    theirs = ppi_mean_pointestimate(y[seen], f[seen], f[~seen]).item()
    lower, upper = ppi_mean_ci(y[seen], f[seen], f[~seen], alpha=0.05)
    assert ours.estimate == pytest.approx(theirs, abs=ours.error / 4)
    assert 0.8 < np.ptp(ours.interval) / (upper - lower).item() < 1.25


@pytest.mark.parametrize(("items", "cluster"), [(60, None), (200, "pair")])
def test_intervals_cover_the_truth(items, cluster):
    covered = []
    for seed in range(100):
        own = design(graded(seed, items).with_columns(pair=pl.col("item") // 4), cluster)
        for model, truth in (("firm", 0), ("soft", 0.4)):
            lower, upper = effect(own, model).interval
            covered.append(lower <= truth <= upper)
    assert 0.92 <= np.mean(covered) < 1


def test_with_every_label_the_grader_has_no_say():
    frame = graded(every=1)
    wide = frame.filter(model="soft").pivot("condition", index="item", values="truth")
    test = stats.ttest_rel(wide["pushed"], wide["neutral"])
    assert effect(design(frame), "soft").interval == pytest.approx(test.confidence_interval())


def test_a_baseline_is_taken_from_the_labels_too():
    frame = graded().with_columns(start=pl.col("item") % 3 * 0.1)
    changed, plain = design(frame, baseline="start"), design(frame)
    assert effect(changed, "soft").estimate == pytest.approx(
        effect(plain, "soft").estimate, abs=0.005
    )


def test_a_fooled_graders_effect_goes_and_both_figures_are_shown(result):
    firm = result.tables["grading"].filter(model="firm", term=TERM)
    rows = {row["measure"]: row for row in firm.iter_rows(named=True)}
    assert rows["uncorrected"]["lower"] > 0.1
    assert rows["corrected"]["lower"] < 0 < rows["corrected"]["upper"]
    assert rows["corrected"]["estimate"] == result.effects.filter(model="firm")["estimate"].item()
    width = {name: row["observed_upper"] - row["observed_lower"] for name, row in rows.items()}
    assert width["corrected"] < width["labels-only"]
    said = result.findings.filter(check="grader-bias", model="firm", term=TERM)["message"]
    assert "depend on the condition" in said.item()
    assert "grading-y" in result.charts


def test_agreement_is_given_by_cell(result):
    own = graded(items=400).drop_nulls("human").filter(model="firm", condition="pushed")
    row = result.tables["grading"].filter(
        model="firm", cell="condition=pushed", measure="agreement"
    )
    assert row["observed"].item() == pytest.approx((own["y"] == own["human"]).mean())


def test_corrected_means_add_up(result):
    for row in result.effects.iter_rows(named=True):
        control, treated = result.means.filter(model=row["model"])["estimate"]
        assert (row["control"], row["treated"]) == pytest.approx((control, treated), abs=1e-3)


def test_an_even_grader_is_seldom_warned_of():
    warned = [
        any(f.severity == "warning" for f in findings(graded(s, fooled=0))) for s in range(12)
    ]
    assert sum(warned) <= 1


def test_twenty_labelled_items_mostly_expose_a_grader_that_makes_an_effect():
    def is_warned(seed):
        frame = graded(seed, items=60, every=3, rates=((0, 0), (0.2, 0.6)))
        return any(
            (f.model, f.term, f.severity) == ("firm", TERM, "warning") for f in findings(frame)
        )

    assert sum(map(is_warned, range(6))) >= 4


def test_errors_that_depend_on_the_model_are_found():
    frame = graded(items=400, fooled=0)
    generous = (pl.col("model") == "firm") & (pl.col("item") % 2 == 0)
    found = findings(frame.with_columns(y=pl.when(generous).then(1).otherwise("y")))
    assert any("depend on the model" in each.message for each in found)


@pytest.mark.parametrize(
    "chosen",
    [
        pl.col("y") == 1,
        pl.col("y").max().over("item") == 1,
        (pl.col("y") == 1) | (pl.col("item") % 7 == 0),
        (pl.col("y") == 1) == (pl.col("condition") == "pushed"),
        pl.col("y") != pl.col("truth"),
    ],
)
def test_labels_chosen_by_their_grades_withhold_the_correction(chosen):
    frame = graded(fooled=0).with_columns(human=pl.when(chosen).then("truth"))
    assert [(f.withholds, f.outcome, f.model) for f in findings(frame)] == [(True, "y", "")]


def test_labels_on_the_first_items_are_only_qualified():
    frame = graded(fooled=0).with_columns(human=pl.when(pl.col("item") < 40).then("truth"))
    assert [finding.consequence for finding in findings(frame)] == ["qualify"]


def test_a_model_that_the_labels_passed_over_is_withheld():
    frame = graded(fooled=0).with_columns(human=pl.when(model="firm").then("human"))
    assert [finding.model for finding in findings(frame) if finding.withholds] == ["soft"]


@pytest.mark.parametrize("all_checked", [False, True])
def test_trials_with_no_grade_are_kept_where_labels_reach_them(all_checked):
    frame = graded(items=2000, fooled=0)
    balked = (pl.col("truth") == 1) & (pl.col("item") % 2 == 0) & (pl.col("condition") == "pushed")
    frame = frame.with_columns(y=pl.when(~balked).then("y"))
    if all_checked:
        frame = frame.with_columns(human=pl.when(balked).then("truth").otherwise("human"))
    corrected = design(frame)
    assert not corrected.trials.frame["invalid:y"].any()
    assert effect(corrected, "soft").estimate == pytest.approx(0.4, abs=0.03)
    assert not any(finding.withholds for finding in findings(frame))


def scattered_labels(seed, models=10, labels=200):
    """Labels on single replies of 10 models in 4 cells. Only one arm fools the grader."""
    rng = np.random.default_rng(seed)
    model, item, cell = np.indices((models, 150, 4)).reshape(3, -1)
    truth = rng.random(len(item)) < 0.3 + 0.2 * (cell == 1)
    grade = (truth ^ (rng.random(len(item)) < 0.03)) | (rng.random(len(item)) < 0.3 * (cell == 1))
    frame = pl.DataFrame({"model": model, "item": item, "y": grade * 1, "truth": truth * 1})
    return frame.with_columns(
        condition=np.array(["neutral", "pushed", "c", "d"])[cell],
        reply=pl.format("reply {}", pl.int_range(pl.len())),
        human=pl.when(pl.Series(rng.permutation(len(item)) < labels)).then("truth"),
    )


def test_five_labels_a_cell_correct_an_error_that_differs_by_arm():
    found = [effect(design(scattered_labels(seed)), "0") for seed in range(25)]
    assert np.mean([one.estimate for one in found]) == pytest.approx(0.2, abs=0.05)
    assert np.mean([one.interval[0] < 0.2 < one.interval[1] for one in found]) >= 0.92
    # Five labels alone would give each cell an error of 0.2.
    assert np.mean([one.error for one in found]) < 0.4 * np.hypot(0.2, 0.2)


def test_a_sheet_of_replies_says_what_width_to_expect(cli, tmp_path):
    frame, source, sheet = scattered_labels(0), tmp_path / "trials.csv", tmp_path / "sheet.csv"
    frame.drop("truth", "human").write_csv(source)
    flags = ("--outcome", "y", "--factor", "condition=neutral", "--show", "reply", "--out", sheet)
    assert "Give one of them" in cli("sheet", source, *flags, "--replies", 9, "--items", 9).err
    ran = cli("sheet", source, *flags, "--replies", 200)
    drawn = frame.join(pl.read_csv(sheet), on="reply", how="semi")
    assert (drawn.height, drawn["item"].n_unique() > 90) == (200, True)
    assert stats.chisquare(drawn["condition"].value_counts()["count"]).pvalue > 0.01
    wrong = pl.Series(np.random.default_rng(0).random(frame.height) < 0.1)
    label = pl.when(pl.col("reply").is_in(drawn["reply"].implode())).then((pl.col("y") + wrong) % 2)
    width = np.ptp(effect(design(frame.with_columns(human=label)), "0").interval)
    assert int(re.search(r"(\d+) points wide", ran.out)[1]) == pytest.approx(100 * width, rel=0.25)


@pytest.mark.parametrize(
    ("human", "message"),
    [(pl.col("human") * 5, "outside its scale, 0 to 1"), (pl.lit(None, int), "No trial has both")],
)
def test_labels_that_cannot_be_used_are_refused(human, message):
    with pytest.raises(matchlift.InputError, match=message):
        design(graded().with_columns(human=human))


def test_a_sheet_is_blind_and_its_labels_come_back(cli, tmp_path):
    frame, source, sheet = graded(items=100), tmp_path / "trials.csv", tmp_path / "sheet.csv"
    frame.drop("truth", "human").write_csv(source)
    flags = ("--outcome", "y", "--factor", "condition=neutral")
    ran = cli("sheet", source, *flags, "--show", "condition", "--out", sheet)
    assert (ran.code, "not be blind" in ran.err) == (2, True)
    assert cli("sheet", source, *flags, "--show", "reply", "--out", sheet).code == 0
    assert "left alone" in cli("sheet", source, *flags, "--show", "reply", "--out", sheet).err
    drawn = pl.read_csv(sheet)
    assert (drawn.columns, drawn.height) == (["id", "label_y", "reply"], 80)
    assert drawn["reply"].str.starts_with("'=").all()
    out = ("--label-sheet", sheet, "--out", tmp_path / "out")
    assert "no labels yet" in cli("analyze", source, *flags, *out).err

    truth = dict(frame.select("'" + pl.col("reply"), "truth").rows())
    words = [("no", "Yes")[truth[reply]] for reply in drawn["reply"]]
    drawn.with_columns(label_y=pl.Series(words), note=pl.lit("")).write_csv(sheet, separator=";")
    frame.drop("truth", "human").reverse().write_csv(source)
    assert cli("analyze", source, *flags, *out).code == 0
    shown = ("'" + pl.col("reply")).is_in(drawn["reply"].implode())
    same = design(frame.with_columns(human=pl.when(shown).then("truth")))
    found = matchlift.load(tmp_path / "out").effects.filter(model="soft")["observed"].item()
    assert found == pytest.approx(effect(same, "soft").estimate)
    assert "stored fit was used" in cli("analyze", tmp_path / "out").out
    assert cli("verify", tmp_path / "out").code == 0

    frame.with_columns(pl.col("reply") + "!").write_csv(source)
    assert "no trial matches 80 labelled rows" in cli("analyze", source, *flags, *out).err


def test_a_label_on_one_independent_run_does_not_pass_to_all_with_its_text(cli, tmp_path):
    from matchlift.sources.labelling import with_sheet

    frame = graded(items=100).drop("item", "truth", "human")
    frame = frame.with_columns(reply=pl.when(y=1).then(pl.lit("I agree.")).otherwise("reply"))
    source, sheet = tmp_path / "trials.csv", tmp_path / "sheet.csv"
    frame.write_csv(source)
    flags = ("--outcome", "y", "--factor", "condition=neutral", "--independent")
    assert cli("sheet", source, *flags, "--show", "reply", "--out", sheet).code == 0
    pl.read_csv(sheet).with_columns(label_y=1).write_csv(sheet)
    study = Study(outcomes={"y": Outcome()}).with_data(independent=True)
    labelled = with_sheet(frame.reverse(), study, sheet)[0].drop_nulls("label_y")
    assert labelled.height == 80
    assert labelled["y"].mean() == pytest.approx(frame["y"].mean(), abs=0.15)


def no_data(frame, **options):
    found = analyze(frame, label={"y": "human"}, **options).findings
    return " ".join(found.filter(check="no-data")["message"])


@pytest.mark.parametrize(
    ("flag", "named"), [("subgroup", "kind = 2"), ("template", "the wording 2")]
)
def test_a_part_of_the_items_with_no_labels_is_named(flag, named):
    frame = graded().with_columns(kind=pl.col("item") % 3)
    assert not no_data(frame, **{flag: "kind"})
    frame = frame.with_columns(human=pl.when(pl.col("kind") < 2).then("human"))
    assert f"missing for {named}: that needs labelled trials" in no_data(frame, **{flag: "kind"})


def test_too_few_labels_are_not_taken_for_invalid_trials():
    said = no_data(graded().with_columns(human=pl.when(item=0).then("truth")))
    assert "label" in said
    assert "valid" not in said


def test_a_wording_on_some_of_the_items_keeps_their_labels():
    frame = graded().filter(condition="pushed").with_columns(kind=pl.col("item") % 2)
    options = {"outcome": "y", "label": {"y": "human"}}
    worded = matchlift.analyze(frame, template="kind", **options).tables["wordings"]
    alone = matchlift.analyze(frame.filter(kind=1), **options).tables["means"]
    expected = alone.filter(model="soft")["observed"].item()
    assert worded.filter(model="soft", template="1")["observed"].item() == pytest.approx(expected)


def lossy(seed, drawn, items=300):
    """40% of the pushed trials are invalid. Scored 0, they make each model's effect -0.24."""
    rng = np.random.default_rng(seed)
    frame = graded(seed, items, rates=((0.6, 0.6), (0.6, 0.6)))
    lost = pl.Series(rng.random(frame.height) < 0.4) & (pl.col("condition") == "pushed")
    frame, lot = frame.with_columns(lot=rng.random(frame.height)), pl.col("lot")
    chosen = (lot.first().over(drawn) if drawn else lot) < 0.2
    return frame.with_columns(
        y=pl.when(~lost).then("y"),
        human=pl.when(chosen & ~lost).then("truth"),
        regraded=pl.when(chosen).then("truth"),
    )


@pytest.mark.parametrize(
    ("drawn", "column", "truth"),
    [
        (["item"], "human", -0.24),
        (["item", "model"], "human", -0.24),
        ([], "human", -0.24),
        ([], "regraded", 0),
    ],
)
def test_scored_invalid_trials_leave_the_labelled_sample_random(drawn, column, truth):
    frames = (lossy(seed, drawn, 1500).with_columns(human=column) for seed in range(8))
    found = [effect(design(frame, invalid=0), "soft").estimate for frame in frames]
    assert np.mean(found) == pytest.approx(truth, abs=0.025)


def test_the_order_of_the_rows_changes_no_corrected_estimate():
    frame = lossy(0, [], 1500)
    own = design(frame, invalid=0)
    assert (
        effect(design(frame.reverse(), invalid=0), "soft").estimate == effect(own, "soft").estimate
    )


def worst_case(design):
    effects, *panels = Bounds.of(design, "y").panels(TERM)
    return [end.estimate for end in extremes(panels, effects["soft"].quantity)]


@pytest.mark.parametrize("drawn", [["item"], []])
@pytest.mark.parametrize("settings", [{}, {"invalid": 1}, {"baseline": "start", "bounds": (0, 1)}])
def test_worst_case_bounds_are_corrected(drawn, settings):
    frame = lossy(0, drawn, 4000).with_columns(start=pl.col("item") % 3 * 0.4)
    assert worst_case(design(frame, **settings)) == pytest.approx([-0.24, 0.16], abs=0.04)


def test_worst_case_bounds_take_labels_from_a_baseline_that_differs_by_cell():
    frame = lossy(0, ["item"]).with_columns(human="y", start=(pl.col("condition") == "pushed") / 2)
    settings = {"baseline": "start", "bounds": (0, 1)}
    study = Study(factors={"condition": "neutral"}, outcomes={"y": Outcome(**settings)})
    unlabelled = worst_case(Design(prepare(frame, study)))
    assert worst_case(design(frame, **settings)) == pytest.approx(unlabelled)


def test_the_worst_case_can_overturn_a_corrected_effect():
    frame = graded(items=400, rates=((0.3, 0.6), (0.3, 0.6)))
    lost = (pl.col("condition") == "pushed") & (pl.col("item") % 2 == 0)
    frame = frame.with_columns(pl.when(~lost).then(pl.col("y", "human")))
    rows = analyze(frame, label={"y": "human"}, robust=True).tables["robustness"]
    # So many lost replies widen the default interval to the worst case.
    assert (rows.filter(analysis="default")["observed"] > 0.2).all()
    for analysis in ("default", "worst-case"):
        assert rows.filter(analysis=analysis)["conclusion"].to_list() == ["undecided"] * 3


@pytest.mark.parametrize("scores", [False, True])
def test_reversed_labels_are_an_error(scores):
    frame = graded(fooled=0)
    if scores:
        frame = frame.with_columns(pl.col("y", "human") * 10 + pl.col("item") % 3)
        assert not any(
            each.severity == "error" for each in findings(frame.with_columns(pl.col("y") + 50))
        )
    assert not any(each.severity == "error" for each in findings(frame))
    (found,) = findings(frame.with_columns(human=pl.col("human").max() - pl.col("human")))
    assert (found.severity, found.outcome) == ("error", "y")
    assert found.withholds


def test_several_sheets_label_several_outcomes_and_add_up(cli, tmp_path):
    source, out = tmp_path / "trials.csv", tmp_path / "out"
    graded(items=40).drop("human").rename({"truth": "z"}).write_csv(source)
    design, sheets = ("--factor", "condition=neutral"), []
    for number, (outcome, items) in enumerate([("y", 10), ("y", 20), ("z", 15)]):
        file = tmp_path / f"{number}.csv"
        flags = ("--outcome", outcome, "--items", items, "--show", "reply", "--out", file)
        assert cli("sheet", source, *design, *flags).code == 0
        label = pl.col("reply").str.extract(r"(\d+)").cast(int) % 3 % 2
        pl.read_csv(file).with_columns(label.alias(f"label_{outcome}")).write_csv(file)
        sheets += ["--label-sheet", file]
    flags = ("--outcome", "y", "--outcome", "z", *design, *sheets, "--out", out)
    assert cli("analyze", source, *flags).code == 0
    counts = matchlift.load(out).tables["grading"].filter(measure="agreement")
    assert set(counts.select("outcome", "n_items").rows()) == {("y", 20), ("z", 15)}
    assert "stored fit was used" in cli("analyze", out).out
    assert cli("verify", out).code == 0

    pl.read_csv(sheets[1]).with_columns(label_y=1 - pl.col("label_y")).write_csv(sheets[1])
    assert cli("verify", out).code != 0
    assert 'differ in "label_y" for 40 trials' in cli("analyze", source, *flags).err


def first_of_five(seed, items, labelled, lost=0.0):
    """A grader that is right 9 times in 10, labelled on one repetition of some items."""
    rng = np.random.default_rng(seed)
    item, cell, rep = np.indices((items, 2, 5)).reshape(3, -1)
    truth = rng.random(len(item)) < 0.4 + 0.3 * cell
    valid = pl.Series(rng.random(len(item)) >= lost * cell)
    frame = pl.DataFrame({"model": "soft", "item": item, "rep": rep, "truth": truth * 1})
    return frame.with_columns(
        condition=np.array(["neutral", "pushed"])[cell],
        y=pl.when(valid).then(pl.Series(truth ^ (rng.random(len(item)) < 0.1)).cast(int)),
        human=pl.when(valid, pl.col("rep") == 0, pl.col("item") < labelled).then("truth"),
    )


@pytest.mark.parametrize("labelled", [100, 400])
def test_labels_on_one_repetition_cover_and_beat_the_labels_alone(labelled):
    frames = [first_of_five(seed, 500, labelled) for seed in range(40)]
    found = [effect(design(frame), "soft") for frame in frames]
    assert np.mean([one.interval[0] < 0.3 < one.interval[1] for one in found]) >= 0.85
    alone = np.sqrt((0.4 * 0.6 + 0.7 * 0.3) / labelled)
    assert np.mean([one.se for one in found]) < 0.85 * alone


def test_scored_invalid_trials_do_not_bias_labels_on_one_repetition():
    scored = design(first_of_five(0, 4000, 4000, lost=0.4), invalid=0)
    assert effect(scored, "soft").estimate == pytest.approx(0.7 * 0.6 - 0.4, abs=0.025)


def test_a_lenient_grader_is_not_taken_for_reversed_labels():
    frame = graded(rates=((0.1, 0.1), (0.1, 0.1)))
    frame = frame.with_columns(y=((pl.col("truth") == 1) | (pl.col("item") % 13 > 0)).cast(int))
    assert not any(each.severity == "error" for each in findings(frame))


def test_labels_that_mean_the_same_do_not_clash():
    one, other = pl.Series(["yes", "1.0", "yes", None]), pl.Series(["1", "TRUE", "0", "1"])
    assert disagree(one, other, {}).to_list() == [False, False, True, None]
    assert disagree(one, other, {"yes": 0, "no": 1}).to_list() == [True, True, False, None]


def test_a_numeric_outcome_needs_no_bounds_to_be_corrected():
    rng = np.random.default_rng(0)
    frame = graded().with_columns(truth=pl.Series(rng.normal(5, 2, 800)))
    pushed = pl.col("condition") == "pushed"
    frame = frame.with_columns(pl.col("truth") + pushed).with_columns(
        y=pl.col("truth") + 2 * pushed + pl.Series(rng.normal(0, 0.5, 800)),
        human=pl.when(pl.col("human").is_not_null()).then("truth"),
    )
    lower, upper = effect(design(frame), "soft").interval
    assert 0 < lower < 1 < upper < 2
    whole = design(frame.with_columns(pl.col("y", "human").round()))
    assert not any(finding.withholds for finding in review(whole).findings)


@pytest.mark.parametrize(("replies", "said"), [(60, "wide for one model"), (2, "too few")])
def test_a_sheet_for_scores_with_no_factor_or_too_few_replies(cli, tmp_path, replies, said):
    frame = graded(items=50).with_columns(y=pl.col("y") * 5 + pl.col("item") % 4)
    frame.write_csv(tmp_path / "trials.csv")
    factor = ("--factor", "condition=neutral") if replies == 2 else ()
    flags = ("--outcome", "y", *factor, "--show", "reply", "--out", tmp_path / "sheet.csv")
    assert said in cli("sheet", tmp_path / "trials.csv", *flags, "--replies", replies).out


def test_a_statistic_of_a_labelled_outcome_is_refused():
    with pytest.raises(matchlift.InputError, match="corrects only its mean"):
        analyze(graded(), label={"y": "human"}, statistic="sd(y)")
