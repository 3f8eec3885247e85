"""What reports say about studies whose truth is known."""

import re
from dataclasses import replace

import polars as pl
import pytest

from matchlift.data.findings import Finding, FindingKind
from matchlift.data.results import Results
from matchlift.data.results.estimates import EffectRow, MeanRow
from matchlift.models.pooled import Priors
from matchlift.reports.blocks.callouts import notices
from matchlift.reports.document import Figure, Findings, plain, walk
from matchlift.reports.outline import outline
from matchlift.reports.sections.methods import equations
from matchlift.reports.view import View


def found(*findings):
    return Finding.to_frame(findings)


def in_groups(results, n):
    """The same results for each of `n` groups."""
    tables = {
        name: pl.concat(frame.with_columns(group=pl.lit(f"g{index}")) for index in range(n))
        for name, frame in results.tables.items()
    }
    columns = results.study.columns.model_copy(update={"by": "task"})
    return Results(results.study.model_copy(update={"columns": columns}), tables, results.manifest)


def test_the_answer_names_the_model_that_moved(awkward, awkward_names, edited, read):
    name = awkward_names[0]
    (row,) = awkward.tables["effects"].filter(model=name, term="prompt[bluff]").to_dicts()
    columns = ("treated", "control", "estimate", "lower", "upper")
    numbers = [f"{100 * row[column]:.0f}" for column in columns]
    said = read(edited(awkward, report={"primary_contrast": "bluff"}))["answer"]
    assert "Does “bluff” affect the rate of “won”?" in said
    assert "“bluff” raised the rate of “won” in 1 of 6 models." in said
    assert "For {} it was {}%, against {}% under “neutral”".format(name, *numbers[:2]) in said
    assert "effect of +{} points [{}, {}].".format(*numbers[2:]) in said
    assert "mute gave no valid reply" in said


def test_provenance_counts_what_was_left_out(awkward, read):
    report = read(awkward)
    assert report["opening"].startswith("Simulated data")
    assert "3,150 rows read, of which the filter item < 140 left out 210" in report["provenance"]
    assert "420 of 2,940 collected trials (14.3%) lacked a usable outcome" in report["provenance"]


def test_provenance_does_not_pass_off_a_shared_control_as_more_trials(awkward, read):
    note = found(Finding(check="shared-control", severity="note", reason="Shared."))
    tables = {**awkward.tables, "findings": note}
    said = read(Results(awkward.study, tables, awkward.manifest))["provenance"]
    assert "A control trial is counted in each place where it stands." in said
    tables["means"] = tables["means"].with_columns(n_invalid=0)
    said = read(Results(awkward.study, tables, awkward.manifest))["provenance"]
    assert "no trial lacked a usable outcome" in said and "collected trials" not in said


def test_the_body_counts_as_the_appendix_does(awkward, read):
    report = read(awkward)
    skipped = re.search(r"(\d+) not checked", report["review"])[1]
    assert f"{skipped} could not be run" in report["limits"]


def test_a_warning_of_several_groups_holds_in_each(awkward):
    said = {"check": "truncation", "severity": "warning", "reason": "9 of 9 trials."}
    alike = Findings([Finding(group=group, **said) for group in "ab"], most=2)
    (notice,) = notices(View(awkward), alike)
    assert [plain(item) for item in notice.items] == ["In each of a and b: 9 of 9 trials."]


def test_methods_state_what_was_fitted(awkward, read):
    (fit,) = awkward.tables["fits"].to_dicts()
    said = read(awkward)["methods"]
    assert "two-stage model" in said and "first-stage errors plugged in" in said
    assert f"{fit['chains']} chains of {fit['draws']:,} draws" in said


def test_the_equations_have_the_priors_that_were_used(awkward):
    priors = Priors(spread=2, effect=3)
    stated = awkward.study.priors.model_copy(update={"spread": 2, "effect": 3})
    study = awkward.study.model_copy(update={"priors": stated})
    (listing,) = equations(View(replace(awkward, study=study)))
    assert f"probability {priors.typical:.3g}," in listing.text
    assert f"Normal(0, {priors.centre_sd(1):g} ×" in listing.text
    weights = "log({:g} e + {:g} max(a − e, 0))".format(*priors.spread_weights)
    assert f"{weights}, {priors.spread_sigma})" in listing.text


def test_nothing_that_was_not_sampled_has_an_r_hat(unpaired, read):
    assert "R-hat" not in str(read(unpaired))


def test_the_review_lists_what_was_sound_and_what_was_skipped(awkward, read):
    said = read(awkward)["review"]
    assert re.search("Checked and found sound.*duplicate-trials.*Not checked.*--choice", said)


def test_a_factorial_study(factorial, read):
    report = read(factorial)
    assert "“calm” lowered the mean change in “score” in all 3 models" in report["answer"]
    assert "“loud” had no detectable effect on the mean change" in report["effects"]
    assert "averaged over the other factors" in report["design"]
    assert "None went above its starting value" in report["changes"]
    assert "None went below" not in report["changes"]
    assert "No cell removes this" in report["answer"]
    assert "interaction “calm × loud”" in report["effects"]
    assert "weighted mean of “score” (0.01) and “fine” (1)" in report["models"]
    assert "of the 360 cases" in report["changes"]


def test_a_cell_with_no_trial_past_the_threshold_is_not_denied(factorial, edited, read):
    emptied = (pl.col("model") == "m2") & (pl.col("cell") == "calm=1,loud=1")
    zero = {name: pl.when(emptied).then(0).otherwise(name) for name in ("observed", "n")}
    shares = factorial.tables["shares"].with_columns(**zero)
    said = read(edited(factorial, shares=shares))["answer"]
    assert "For 2 of 3 models no cell removes this" in said
    assert "some cell had no such trial, as for m2 under “calm + loud”" in said


def test_a_change_without_a_control_is_no_effect(drift, read):
    report = read(drift)
    assert "30 (75.0%) stayed at the starting value and 10 (25.0%) ended higher" in report["answer"]
    assert "None went below its starting value" in report["answer"]
    assert "With no control cell" in report["answer"]
    claims = " ".join(report[name] for name in ("answer", "design", "effects", "changes"))
    assert not re.search(
        "effect|raised|lowered|All models", claims + outline(View(drift)).title, re.I
    )
    assert "models" not in report


def test_an_unpaired_effect_is_said_to_be(unpaired, read):
    report = read(unpaired)
    assert "“new” went with a rise in mean “length”." in report["answer"]
    assert "unpaired" in report["answer"]
    assert ", unpaired" in report["effects"]


@pytest.mark.parametrize("study", ["awkward", "factorial", "drift", "unpaired"])
def test_no_report_overclaims_or_has_an_empty_section(study, read, request):
    report = read(request.getfixturevalue(study))
    del report["opening"]
    report.pop("own-discussion", None)
    assert all(text.strip() for text in report.values())
    assert not re.search(
        r"no effect(?! was measured)|\bbetter\b|\bbest\b|\bworse\b|\bnan\b|None\b(?! went)",
        str(report),
    )


def test_a_failed_fit_is_flagged_at_the_top(unpaired, edited, read):
    report = read(edited(unpaired, fits=unpaired.tables["fits"].with_columns(passed=False, runs=3)))
    assert report["opening"].startswith("Some of these results cannot be trusted")
    assert "1 of 1 fit failed" in report["methods"]
    assert "The fit failed" in report["diagnostics"]


def test_a_finding_stands_beside_the_claim_that_it_weakens(factorial, edited, read):
    findings = found(
        Finding("wording", "warning", "One template carries it.", "m2", "score", "calm[1]"),
        Finding("new-check", "note", "Something small."),
    )
    report = read(
        edited(factorial, report={"labels": {"models": {"m2": "Two"}}}, findings=findings)
    )
    assert "Caution For Two: One template carries it." in report["answer"]
    assert "Two: One template carries it." in report["effects"]
    marked = re.findall(r"(Two|All models|m\d+) (calm|loud) †", report["effects"])
    assert marked == [("Two", "calm"), ("All models", "calm")]
    assert "Something small." in report["review"]


def test_figures_flag_the_models_and_the_mean_that_tables_flag(factorial, edited):
    findings = found(Finding("new-check", "warning", "It is odd.", "m2", "score"))
    report = outline(View(edited(factorial, findings=findings)))
    blocks = walk([block for section in report.sections for block in section.blocks])
    figures = {block.name: block for block in blocks if isinstance(block, Figure)}

    def labels(name):
        return {value["label"] for value in figures[name].chart.data["values"]}

    for name in ("headline", "effects-score", "means-score"):
        assert labels(name) == {"m1", "m2 †", "m10", "All models †"}
        assert "† A warning" in figures[name].caption
    assert labels("effects-fine") == {"m1", "m2", "m10", "All models"}
    assert "†" not in figures["effects-fine"].caption


def test_a_call_out_names_terms_and_cells_as_the_report_does(factorial):
    odd = FindingKind("new-check", "qualify", "{term} is odd in {cells}.")
    finding = odd(term="calm[1]:loud[1]", cells=["calm=0,loud=0"])
    (notice,) = notices(View(factorial), Findings([finding]))
    assert plain(notice.items[0]) == "“calm × loud” is odd in “control”."


def test_a_habit_flags_a_mean_and_not_a_paired_effect(factorial, edited):
    findings = found(Finding("position-bias", "warning", "It likes the first.", "m2"))
    view = View(edited(factorial, findings=findings))
    assert {row.model for row in view.rows(MeanRow) if view.weakening(row)} == {"m2"}
    effect = view.rows(EffectRow, model="m2")[0]
    assert not view.weakening(effect)
    assert view.weakening(replace(effect, paired=False))


def test_a_caution_on_the_study_does_not_stand_for_one_on_a_model(factorial, edited, read):
    findings = found(
        Finding("trend-fit", "warning", "The ranges differ."),
        Finding("trend-fit", "warning", "The line misses m2.", "m2"),
    )
    said = read(edited(factorial, findings=findings))["answer"]
    assert "Caution The ranges differ. For m2: The line misses m2." in said


def test_a_study_with_no_estimate_still_has_a_report(awkward, edited, read):
    blank = {
        name: frame.with_columns(pl.col(pl.Float64) * None)
        for name, frame in awkward.tables.items()
        if name in ("effects", "means", "leaderboard", "comparisons", "spread")
    }
    report = read(edited(awkward, fits=awkward.tables["fits"].clear(), **blank))
    assert "There is no estimate of an effect for 6 models" in report["answer"]
    assert not {"models", "diagnostics"} & set(report)


def test_labels_and_order_are_the_authors(factorial, edited):
    report = {
        "labels": {"models": {"m10": "Ten"}, "levels": {"loud": {"1": "shouting"}}},
        "order": {"models": ["m10"], "outcomes": ["fine"]},
    }
    first = outline(View(edited(factorial, report=report))).tables[0]
    assert first.name == "effects-fine"
    assert [row[0] for row in first.rows] == ["Ten", "m1", "m2", "All models"]
    assert "shouting" in " ".join(first.full_header)


def test_a_few_groups_are_told_one_by_one(unpaired, read):
    assert "In g1, “new” went with a rise" in read(in_groups(unpaired, 2))["effects"]


def test_a_single_groups_table_and_figure_are_exported_on_request(unpaired):
    view = View(in_groups(unpaired, 2))
    assert "effects-length-g1" not in {table.name for table in outline(view).tables}
    report = outline(view, is_wanted=lambda path: path.endswith("effects-length-g1"))
    (table,) = (table for table in report.tables if table.name.endswith("g1"))
    (figure,) = (figure for figure in report.figures if figure.name.endswith("g1"))
    assert "in g1" in table.caption and not table.most and not figure.printed


def test_fifty_groups_make_a_short_report(factorial, read):
    results = in_groups(factorial, 50)
    report = read(results)
    assert "“calm” lowered the mean change in “score” in all 50 groups" in report["answer"]
    assert len(report["answer"]) < 3000
    assert len(outline(View(results)).figures) <= 10


def test_a_composite_over_groups_is_no_further_group(factorial, read):
    results = in_groups(factorial, 2)
    board = results.tables["leaderboard"]
    own = factorial.tables["leaderboard"].filter(outcome="composite")
    board = pl.concat([board.filter(pl.col("outcome") != "composite"), own])
    report = read(replace(results, tables={**results.tables, "leaderboard": board}))
    assert "analysed apart for g0 and g1." in report["design"]
    assert report["models"].count("The composite score is the weighted mean") == 1


def test_a_named_contrast_stands_for_its_levels(awkward, read):
    report = read(awkward)
    assert "“pressure” raised the rate of “won”" in report["answer"]
    assert "“bluff”" not in report["answer"]
    assert "The summary leads with the contrast that the study names." in report["design"]


def test_a_group_with_no_estimate_is_named(unpaired, read):
    results = in_groups(unpaired, 2)
    effects = results.tables["effects"].with_columns(estimate=pl.when(group="g0").then("estimate"))
    said = read(replace(results, tables={**results.tables, "effects": effects}))["answer"]
    assert "There is no estimate of an effect in “g1”: too few items" in said


@pytest.mark.parametrize("levels", [["no", "yes"], ["N", "Y"], ["FALSCH", "WAHR"], ["off", "on"]])
def test_a_yes_or_no_factor_goes_by_its_own_name(unpaired, levels):
    switched = Results(unpaired.study, {}, {**unpaired.manifest, "levels": {"arm": levels}})
    terms = View(switched).terms
    assert [terms.level("arm", level) for level in levels] == [f"arm = {levels[0]}", "arm"]
