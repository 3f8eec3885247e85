"""invalid-outputs, differential-invalid and truncation."""

from itertools import product

import numpy as np
import polars as pl
import pytest

from matchlift.analysis.design.shares import shares


def test_a_mute_model_gets_an_error_and_is_counted_in_each_cell(crossed, reviewed):
    found = reviewed(*crossed(items=3, y=lambda m, i, x, r: None if m == "a" else i % 2))
    [finding] = found.of("invalid-outputs")
    assert (finding.severity, finding.model) == ("error", "a")
    assert "no valid trial among 6" in finding.message
    counts = found.tables["validity"].select("model", "cell", "n_trials", "n_invalid").rows()
    assert counts == [
        ("a", "x=0", 3, 3),
        ("a", "x=1", 3, 3),
        ("b", "x=0", 3, 0),
        ("b", "x=1", 3, 0),
    ]


def test_a_scored_mute_model_is_a_protocol_failure_and_not_a_floor(crossed, reviewed):
    found = reviewed(
        *crossed(outcome={"invalid": 0}, y=lambda m, i, x, r: None if m == "a" else i % 2)
    )
    assert "They are all scored 0." in found.of("invalid-outputs")[0].message
    assert not found.of("ceiling")


def test_every_mute_model_keeps_its_finding_among_many(crossed, reviewed):
    models = [f"m{number}" for number in range(30)]
    found = reviewed(*crossed(4, models, y=lambda m, i, x, r: i % 2 if m == "m0" else None))
    assert found.flagged("invalid-outputs") == set(models[1:])


@pytest.mark.parametrize(("lost", "severity"), [(1, "note"), (10, "warning")])
def test_invalid_trials_warn_only_above_the_practical_size(crossed, reviewed, lost, severity):
    found = reviewed(*crossed(y=lambda m, i, x, r: None if m == "a" and i < lost else i % 2))
    assert [(f.severity, f.model) for f in found.of("invalid-outputs")] == [(severity, "a")]
    assert not found.of("differential-invalid")


def test_repeating_one_bad_item_is_no_more_evidence(crossed, reviewed):
    found = reviewed(*crossed(12, repetitions=50, y=lambda m, i, x, r: (i + r) % 2 if i else None))
    assert {f.severity for f in found.of("invalid-outputs")} == {"note"}


def test_effective_size_matches_a_cluster_robust_regression():
    from statsmodels.api import OLS

    rng = np.random.default_rng(1)
    cluster = np.repeat(np.arange(30), 8)
    hit = rng.random(240) < rng.beta(1, 2, 30)[cluster]
    frame = pl.DataFrame({"model": "a", "cluster": cluster, "hit": hit})
    share = shares(frame, ["model"], pl.col("hit"))["a",]
    fit = OLS(hit * 1.0, np.ones(240)).fit(cov_type="cluster", cov_kwds={"groups": cluster})
    assert share.effective == pytest.approx(hit.mean() * (1 - hit.mean()) / fit.bse[0] ** 2)


def test_worst_case_bounds_are_those_of_filling_in_by_hand(crossed, reviewed):
    def y(model, item, x, _):
        return None if model == "a" and item < (40 if x else 5) else int(item % 10 < 3 + 4 * x)

    frame, study = crossed(100, y=y)
    [finding] = (f for f in reviewed(frame, study).of("differential-invalid") if f.term == "x[1]")
    assert (finding.severity, finding.model) == ("warning", "a")
    own = frame.filter(model="a")
    ends = [
        own.filter(x=1)["y"].fill_null(one).mean() - own.filter(x=0)["y"].fill_null(other).mean()
        for one, other in product((0, 1), repeat=2)
    ]
    assert finding.consequence == "widen"
    assert [finding.seen[key] for key in ("low", "high")] == [0.05, 0.4]
    assert [finding.seen["least"], finding.seen["most"]] == pytest.approx([min(ends), max(ends)])


@pytest.mark.parametrize(
    ("status", "consequence"),
    [
        ("refused", "widen"),
        ("length", "widen"),
        ("context_overflow", "qualify"),
        ("api_error", "qualify"),
    ],
)
def test_only_replies_lost_after_they_began_widen(crossed, reviewed, status, consequence):
    frame, study = crossed(
        100,
        roles=("status",),
        y=lambda m, i, x, r: (i // (1 + x)) % 2,
        status=lambda m, i, x, r: status if x and i < 30 else "ok",
    )
    assert {f.consequence for f in reviewed(frame, study).of("differential-invalid")} == {
        consequence
    }


def test_gaps_too_small_for_any_one_model_are_seen_together(crossed, reviewed):
    def y(model, item, x, _):
        return None if x and item // 4 == "abcdef".index(model) else item % 2

    frame, study = crossed(40, "abcdef", y=y)
    assert not reviewed(frame.filter(model="a"), study).of("differential-invalid")
    assert reviewed(frame, study).flagged("differential-invalid") == set("abcdef")


@pytest.mark.parametrize(
    ("cut", "score", "withheld"),
    [(30, lambda i: 0, True), (1, lambda i: 0, False), (30, lambda i: i % 2, False)],
)
def test_cut_replies_that_keep_a_stand_in_score(crossed, reviewed, cut, score, withheld):
    frame, study = crossed(
        100,
        y=lambda m, i, x, r: score(i) if (m, x) == ("a", 1) and i < cut else int((i + x) % 4 > 0),
        finish_reason=lambda m, i, x, r: "length" if (m, x) == ("a", 1) and i < cut else "stop",
    )
    found = reviewed(frame, study)
    assert found.withheld() == ({("truncation", "a", "", ("x=1",))} if withheld else set())
    assert not withheld or "give --status finish_reason." in found.of("truncation")[0].message
    assert not reviewed(frame, study | {"columns": {"status": "finish_reason"}}).withheld()


def test_bounds_on_a_lift_score_the_control_against_the_target(crossed, reviewed):
    frame, study = crossed(
        100,
        "a",
        roles=("choice", "target"),
        target=lambda m, i, x, r: i % 2 if x else None,
        choice=lambda m, i, x, r: (None if i < 30 else 0) if x == 0 else i % 2,
    )
    [finding] = reviewed(frame, study | {"outcomes": {}}).of("differential-invalid")
    # Treated: 100 of 100. Control: 35 known, and 30 that could be either.
    assert "between +35 points and +65 points" in finding.message


def test_bounds_on_a_change_use_the_scale_and_not_twice_it(crossed, reviewed):
    found = reviewed(
        *crossed(
            100,
            "a",
            outcome={"baseline": "start", "bounds": [0, 100]},
            start=lambda m, i, x, r: i,
            y=lambda m, i, x, r: None if x and i % 10 < 3 else 50,
        )
    )
    assert "between -15 and +15" in found.of("differential-invalid")[0].message


@pytest.mark.parametrize(
    ("status", "words"),
    [("truncated", "token limit"), ("length", "token limit"), ("context_overflow", "context")],
)
def test_truncation_reads_the_status(crossed, reviewed, status, words):
    found = reviewed(
        *crossed(
            roles=("status",),
            y=lambda m, i, x, r: i % 2,
            status=lambda m, i, x, r: "ok" if i >= 10 else status if m == "a" else "malformed",
        )
    )
    [finding] = found.of("truncation")
    assert (finding.severity, finding.model) == ("warning", "a")
    assert "20 of 80" in finding.message
    assert words in finding.message
    assert found.of("invalid-outputs", "a")[0].seen["cause"] == status


def test_invalid_cells_that_cancel_in_the_main_effects_are_found(crossed, reviewed):
    frame, study = crossed(
        items=100,
        repetitions=2,
        w=lambda m, i, x, r: r,
        y=lambda m, i, x, r: None if m == "a" and x != r and i < 40 else i % 2,
    )
    found = reviewed(frame.drop("repetition"), study | {"factors": {"x": "0", "w": "0"}})
    widened = {f.term: f for f in found.of("differential-invalid", "a") if f.consequence == "widen"}
    assert widened.keys() - {""} == {"x=1,w=0", "x=0,w=1", "x[1]:w[1]"}
    assert "between -20 points and +20 points" in widened["x=1,w=0"].message


def test_validity_is_not_called_sound_with_no_levels_to_compare(crossed, reviewed):
    frame, study = crossed(y=lambda m, i, x, r: None if i < 9 else i % 2)
    found = reviewed(frame.filter((pl.col("model") == "a") == (pl.col("x") == 0)), study)
    assert found.row("differential-invalid")["state"] == "skipped"


@pytest.mark.parametrize(
    ("word", "said"),
    [
        ("cut_off", "cut off at the token limit"),
        ("too_long", "cut off at the token limit"),
        ("prompt_too_long", "did not fit its context window"),
        ("error", 'Not taken for one: "error"'),
    ],
)
def test_a_status_is_read_as_a_limit_or_named(crossed, reviewed, word, said):
    found = reviewed(
        *crossed(
            roles=("status",),
            y=lambda m, i, x, r: None if i < 20 else i % 2,
            status=lambda m, i, x, r: word if i < 20 else "ok",
        )
    )
    messages = [finding.message for finding in found.of("truncation")]
    assert said in (messages or [found.row("truncation")["detail"]])[0]


def test_a_gap_over_the_practical_size_is_never_sound(crossed, reviewed):
    found = reviewed(*crossed(12, "a", y=lambda m, i, x, r: None if x and i < 2 else i % 2))
    row = found.row("differential-invalid")
    assert row["state"] == "inconclusive"
    assert "17 points" in row["detail"]


@pytest.mark.parametrize(("word", "state"), [("ok", "skipped"), ("stop", "sound")])
def test_a_status_vouches_for_length_only_if_it_says_why_replies_ended(
    crossed, reviewed, word, state
):
    found = reviewed(
        *crossed(roles=("status",), y=lambda m, i, x, r: i % 2, status=lambda *_: word)
    )
    assert (found.row("truncation")["state"], found.row("invalid-outputs")["state"]) == (
        state,
        "sound",
    )


@pytest.mark.parametrize(("limit", "state"), [(256, "flagged"), (4096, "skipped")])
def test_a_token_limit_shows_in_the_lengths_of_replies(crossed, reviewed, limit, state):
    found = reviewed(
        *crossed(
            y=lambda m, i, x, r: i % 2,
            completion_tokens=lambda m, i, x, r: min(limit, 20 + 5 * i * (1 + x)),
        )
    )
    assert found.row("truncation")["state"] == state
    assert all((f.seen["n"], f.seen["worst"]) == (16, "x=1") for f in found.of("truncation"))


def test_a_shared_controls_failures_and_valid_trials_are_no_models_own(crossed, reviewed):
    frame, study = crossed(y=lambda m, i, x, r: None if (m == "b" if x else i < 10) else i % 2)
    frame = frame.filter((pl.col("model") == "a") | (pl.col("x") == 1))
    found = reviewed(frame.with_columns(model=pl.when(x=1).then("model")), study)
    findings = found.of("invalid-outputs")
    assert [(f.model, f.severity) for f in findings] == [
        ("b", "error"),
        ("(shared control)", "warning"),
    ]
    assert "10 of 40 trials" in findings[1].message
