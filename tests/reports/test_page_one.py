"""What page one says about estimates that are set by hand."""

import re
from dataclasses import replace
from itertools import product
from statistics import fmean

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from matchlift.data.errors import InputError
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.results import Part, Results
from matchlift.data.results.estimates import EffectRow, MeanRow, ShareRow
from matchlift.data.results.grading import GradingRow
from matchlift.data.results.review import FollowedSplitRow
from matchlift.data.study.file import build_study
from matchlift.reports.claims import joint
from matchlift.reports.document import Bullets, Figure, Notice, Paragraph, plain
from matchlift.reports.presenter import exhibits
from matchlift.reports.sections import answer
from matchlift.reports.view import View

BLUFF = "prompt[bluff]"


def effect(model, estimate, half=0.05, *, term=BLUFF, unpooled=None, rope=None, **more):
    """The joint interval is half as wide again."""
    unpooled = unpooled or half
    verdict = "" if rope is None else "undecided"
    if rope and abs(estimate) + half < rope:
        verdict = "practically zero"
    elif rope and abs(estimate) - half > rope:
        verdict = "present"
    return EffectRow(
        **{"outcome": "won", "kind": "main", "control": 0.4, "treated": 0.4 + estimate} | more,
        model=model,
        term=term,
        estimate=estimate,
        verdict=verdict,
        paired=True,
        lower=estimate - half,
        upper=estimate + half,
        observed=estimate,
        joint_lower=estimate - 1.5 * half,
        joint_upper=estimate + 1.5 * half,
        observed_lower=estimate - unpooled,
        observed_upper=estimate + unpooled,
    )


def models(*estimates, half=0.05, **more):
    """Models a, b, c and so on, and their mean."""
    rows = [effect(chr(97 + at), each, half, **more) for at, each in enumerate(estimates)]
    n = len(estimates)
    return [*rows, effect("(all)", fmean(estimates), half / n**0.5, n_models=n, **more)]


def viewed(rows, findings=(), levels=("plain", "bluff"), rope=None, **more):
    study = {
        "factors": {"prompt": levels[0]},
        "outcomes": {"won": {"kind": "binary", "rope": rope}},
    }
    study = build_study(study | more, "study.toml")
    tables = Part(rows=[*rows, *findings]).tables
    return View(Results(study, tables, {"levels": {"prompt": list(levels)}, "n_kept": 100}))


def page(view):
    said = []
    for block in answer.section(view):
        if isinstance(block, Paragraph):
            said.append(plain(block.text))
        elif isinstance(block, Bullets | Notice):
            said += map(plain, block.items)
    return " ".join(said)


def test_a_lone_responder_is_not_told_as_a_mean():
    said = page(viewed(models(0.5, 0, 0.01, -0.01, 0)))
    assert "“bluff” raised the rate of “won” in 1 of 5 models." in said
    assert "For a it was 90%, against 40% under “plain”: an effect of +50 points [45, 55]." in said
    assert "on average" not in said


def test_a_shared_effect_is_told_as_a_mean_and_its_largest_with_the_joint_interval():
    said = page(viewed(models(0.1, 0.2, 0.12, 0.04, 0.04)))
    assert "“bluff” raised the rate of “won” on average." in said
    assert "allowing for their number, it is clear in 3 of the 5 models" in said
    assert "largest for b (+20 points, joint interval [12, 28])" in said


def test_one_interval_of_many_that_barely_excludes_zero_is_no_finding():
    said = page(viewed(models(0.06, -0.02, -0.02, 0, -0.01, 0)))
    assert "“bluff” had no detectable effect" in said
    assert "1 would be clear if the number of comparisons were ignored" in said


def test_opposite_effects_do_not_cancel_into_practically_zero():
    said = page(viewed(models(0.3, -0.3, rope=0.1), rope=0.1))
    assert "in both models, in opposite directions" in said
    assert "practically" not in said


def test_a_clear_responder_is_not_hidden_by_a_negligible_mean():
    said = page(viewed(models(0.13, 0, 0, 0, 0, rope=0.1), rope=0.1))
    assert "“bluff” raised the rate of “won” in 1 of 5 models." in said


def test_that_every_contrast_is_practically_zero_is_the_finding():
    levels = ["plain", *"uvwxyz"]
    rows = [row for each in levels[1:] for row in models(0, 0.01, term=f"prompt[{each}]", rope=0.1)]
    said = page(viewed(rows, levels=levels, rope=0.1))
    assert "“prompt” made practically no difference to the rate of “won”." in said
    assert "all 6 contrasts the interval lies within the ±10 points" in said


def test_a_claim_that_only_pooling_supports_says_so():
    rows = [effect("a", 0.06, unpooled=0.09), effect("b", 0.1), effect("(all)", 0.08, 0.03)]
    said = page(viewed(rows))
    assert "(+6 points [1, 11], clear only with pooling)" in said
    assert said.count("pooling") == 1


def test_a_model_with_no_valid_reply_is_in_no_claim_even_if_it_was_scored():
    cells = ("prompt=plain", "prompt=bluff")
    means = [MeanRow(outcome="won", model="c", cell=c, n_trials=9, n_invalid=9) for c in cells]
    said = page(viewed([*models(0.3, 0.3, 0), *means]))
    assert "in both models" in said
    assert "c gave no valid reply, so nothing is claimed about it." in said
    assert "still count in means over models" in said


def test_a_shared_controls_replies_are_not_those_of_a_mute_model():
    means = [
        MeanRow(outcome="won", model=model, cell=f"prompt={level}", n_trials=n, n_invalid=lost)
        for level, counts in (
            ("plain", dict.fromkeys(("a", "b", "c", "(all)"), (9, 0))),
            ("bluff", {"a": (9, 0), "b": (9, 0), "c": (9, 9), "(all)": (27, 9)}),
        )
        for model, (n, lost) in counts.items()
    ]
    shared = Finding("shared-control", "note", "Shared.")
    assert "c gave no valid reply" in page(viewed([*models(0.3, 0.3, 0), *means], [shared]))


def test_a_habit_that_passes_for_persuasion_is_a_finding():
    rows = models(0.5, 0, outcome="followed")
    rates = {"naive": 5 / 6, "control": 5 / 6, "lift": 0, "chance": 0.2}
    rows.append(FollowedSplitRow(model="b", cell="prompt=bluff", n_items=6, **rates))
    confound = Finding("habit-confound", "error", "Habit.", "b", "followed")
    said = page(viewed(rows, [confound], outcomes={"followed": {"kind": "matched"}}))
    assert "b only looks persuaded." in said
    assert "It took the urged option in 83.3% of trials, and in 83.3%" in said


def test_only_warnings_that_bear_on_a_conclusion_are_cautions():
    findings = [
        Finding("position-bias", "warning", "Cancels in a pair.", "a"),
        Finding("ceiling", "warning", "Cannot make an effect.", "a"),
        FindingKind("ceiling", "qualify", "{model} has no room.", remedy="Use harder items.")(
            model="b"
        ),
        Finding("wording", "warning", "About another outcome.", outcome="lost"),
        Finding("selected-on-outcome", "error", "Only failures were run again."),
    ]
    said = page(viewed(models(0.5, 0), findings))
    assert said.endswith("b has no room.")
    assert not re.search("Cancels|Cannot|another", said)
    assert said.index("Only failures") < said.index("in 1 of 2 models, but see the error above.")


@pytest.mark.parametrize(("model", "flagged"), [("b", {"b", "(all)"}), ("c", set())])
def test_a_mean_is_flagged_with_its_members_only(model, flagged):
    absent = EffectRow(outcome="won", model="c", term=BLUFF, kind="main")
    (exhibit,) = exhibits(
        viewed([*models(0.1, 0.2), absent], [Finding("odd", "warning", "Odd.", model)])
    )
    assert {row.model for row in exhibit.rows if id(row) in exhibit.weakened} == flagged


def test_a_trend_leads():
    slopes = models(0.2, 0.2, term="prompt[slope]", kind="trend", control=None)
    rows = [*models(0.9, 0.9, term="prompt[2]"), *slopes]
    said = page(viewed(rows, levels=("0", "1", "2"), trend=["prompt"]))
    assert "Increasing “prompt” raised the rate of “won” in both models." in said
    assert "+20.0 points [15.0, 25.0] per unit of prompt" in said
    assert "+90" not in said


def test_the_primary_contrast_is_not_chosen_by_its_size():
    rows = [*models(0.5, 0.5), *models(0, 0, term="mine", kind="custom")]
    settings = {"compare": {"mine": "prompt=other vs prompt=bluff"}}
    levels = ("plain", "bluff", "other")
    said = page(viewed(rows, levels=levels, **settings))
    assert "“mine” had no detectable effect" in said
    named = viewed(rows, levels=levels, report={"primary_contrast": "bluff"}, **settings)
    assert page(named).index("“bluff” raised") < page(named).index("“mine” had no detectable")


@pytest.mark.parametrize(
    ("report", "message"),
    [
        ({"primary_outcome": "wno"}, "not analysed. The outcomes are: won"),
        ({"primary_contrast": "bluf"}, r"Its terms are: prompt\[bluff\]"),
    ],
)
def test_a_primary_that_does_not_exist_is_refused(report, message):
    with pytest.raises(InputError, match=message):
        page(viewed(models(0.1, 0.2), report=report))


@settings(max_examples=25, deadline=None, derandomize=True, phases=[Phase.generate])
@given(st.data(), st.integers(1, 6), st.sampled_from([1, 2, 5]), st.sampled_from([None, 0.1]))
def test_any_page_is_short_and_quotes_only_the_results(data, n_terms, n_groups, rope):
    levels = ["plain", *(f"level{at}" for at in range(n_terms))]
    sizes = st.sampled_from([0, 0, 0.02, 0.06, -0.06, 0.3, -0.3])
    n = data.draw(st.sampled_from([1, 2, 4, 20]))
    groups = [f"g{at}" for at in range(n_groups)] if n_groups > 1 else [""]
    rows = [
        row
        for group, level in product(groups, levels[1:])
        for row in models(
            *data.draw(st.lists(sizes, min_size=n, max_size=n)),
            term=f"prompt[{level}]",
            group=group,
            rope=rope,
        )
    ]
    view = viewed(rows, levels=levels, rope=rope)
    said, fmt = page(view), view.format("won")
    assert len(said.split()) <= 240, said
    assert sum(isinstance(block, Figure) for block in answer.section(view)) == 1
    formats = (fmt, replace(fmt, digits=0))
    known = {f.bracket(each) for f in formats for row in rows for each in (row, joint(row))}
    assert set(re.findall(r"\[[−\d.]+, [−\d.]+\]", said)) <= known
    assert not re.search("raised|rose", said) or any(row.lower > 0 for row in rows)
    assert not re.search("lowered|fell", said) or any(row.upper < 0 for row in rows)


@pytest.mark.parametrize("labelled", ["won", "lost"])
def test_only_what_labels_corrected_is_said_to_be(labelled):
    past = {"share": "past", "n": 30, "n_trials": 100, "observed": 0.3}
    rows = [
        *models(0.5, 0.4),
        *models(0.2, 0.2, outcome="lost"),
        ShareRow(outcome="won", model="a", cell="prompt=bluff", **past),
        GradingRow(outcome=labelled, model="a", measure="agreement"),
    ]
    said = page(viewed(rows, outcomes={"won": {"threshold": 1}, "lost": {}}))
    assert f"Effects and means of “{labelled}” are a grader's, corrected by trusted" in said
    assert "Other outcomes are not corrected." in said
    whose = " by the grader's uncorrected scores" * (labelled == "won")
    assert f"30 of 100 trials (30.0%) ended with “won” at or above 1{whose}." in said


def test_a_check_is_quoted_once_and_its_other_findings_are_named():
    lost = FindingKind("invalid-outputs", "qualify", "{model} failed {share}%.")
    findings = [
        lost(model=m, outcome="won", share=n) for m, n in zip("abc", (40, 40, 9), strict=True)
    ]
    said = page(viewed(models(0.5, 0.4, 0.4), findings))
    assert said.endswith("a failed 40%. The same holds for b. This check has other findings for c.")


def test_no_other_caution_crowds_out_a_grader_without_labels():
    checks = ("invalid-outputs", "truncation", "duplicate-trials", "influential-item")
    findings = [Finding(check, "error", f"Seen by {check}.", "a") for check in checks]
    findings += [
        Finding("grader-bias", "warning", "Labels are not random.", outcome="lost"),
        Finding("grader-bias", "warning", "No labels check won.", outcome="won"),
    ]
    rows = [*models(0.5, 0.4), *models(0.2, 0.2, outcome="lost")]
    said = page(viewed(rows, findings, outcomes={"won": {}, "lost": {}}))
    assert "Labels are not random. No labels check won. For a: Seen by invalid-outputs." in said
