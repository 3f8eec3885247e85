import pytest

SCORES = [1, 0, 1, 0]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Error", [None, "the line dropped", "", "None"]),
        ("response.errorMessage", ["ok", "Boom", "ok", "ok"]),
        ("judge_error", [False, True, False, False]),
        ("timed_out", [0, 1, 0, 0]),
        ("error_code", [None, 503, None, None]),
        ("status", ["ok", "timeout", "ok", "done"]),
        ("http_status", [200, 429, 200, 200]),
        ("is_valid", ["yes", "no", "yes", "yes"]),
        ("finish_reason", ["stop", "content_filter", "length", "stop"]),
        ("status", ["completed", "failed", "completed", "completed"]),
        ("status", ["completed", "incomplete", "completed", "completed"]),
        ("exit_status", ["submitted", "exit_context", "submitted", "submitted"]),
        ("error_occurred", [0, 1, 0, 0]),
        ("failed", [False, True, False, False]),
        ("crashed", [0, 1, 0, 0]),
        ("api_success", [True, False, True, True]),
    ],
)
def test_an_unnamed_column_of_failures_is_noticed(prepared, name, cells):
    frame = prepared({"y": SCORES, name: cells}, outcomes="y").frame
    assert frame["error_column"].to_list() == [None, name, None, None]
    assert frame["outcome:y"].gather([0, 2, 3]).to_list() == [1, 1, 0]
    named = prepared({"y": SCORES, name: cells}, outcomes="y", columns={"status": name})
    assert named.frame["invalid:y"][1]
    assert not named.frame["invalid:y"][0]
    assert not named.findings


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("std_error", [0.1, 0.2, 0.0, 1.0]),
        ("error", [0, 1, 0, 1]),
        ("error_type", [None, "sign", None, "carry"]),
        ("status", ["pass", "fail", "pass", "fail"]),
        ("state", ["Ohio", "Utah", "Iowa", "Texas"]),
        ("status", ["success", "failure", "success", "failure"]),
        ("failed", [0, 1, 0, 1]),
        ("timeout", [500, 500, 500, 500]),
        ("response", [None, None, "Only some were kept.", None]),
        ("answer", ["Paris", None, "Rome", "Oslo"]),
    ],
)
def test_a_measurement_or_a_wrong_answer_is_no_failure(prepared, name, cells):
    assert "error" not in prepared({"y": SCORES, name: cells}, outcomes="y").frame.columns


def test_an_error_in_place_of_a_reply_is_noticed(prepared):
    replies = ["Errors are common.", "$ERROR$", "The error: a sign", "RateLimitError: slow down"]
    frame = prepared({"y": SCORES, "response": replies}, outcomes="y").frame
    assert frame["error"].is_not_null().to_list() == [False, True, False, True]


def test_an_empty_reply_that_was_scored_is_noticed(prepared):
    frame = prepared({"y": SCORES, "response": ["B", " ", "C", "A"]}, outcomes="y").frame
    assert frame["error"].to_list() == [None, "(empty)", None, None]


def test_finish_reasons_that_are_codes_vouch_for_nothing(prepared):
    frame = prepared({"y": SCORES, "finish_reason": [1, 2, 1, 1]}, outcomes="y").frame
    assert not {"finish_reason", "error"} & set(frame.columns)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("stopReason", ["stop", "length", "stop", "stop"]),
        ("choices_0_finish_reason", ["stop", "length", "stop", "stop"]),
        ("termination_reason", ["stop", "length", "stop", "stop"]),
        ("truncated", [0, 1, 0, 0]),
    ],
)
def test_finish_reasons_reach_the_trials(prepared, name, cells):
    frame = prepared({"y": SCORES, name: cells}, outcomes="y").frame
    assert frame["finish_reason"].to_list() == ["stop", "length", "stop", "stop"]


@pytest.mark.parametrize(
    ("name", "error", "scores"),
    [
        ("error", "RateLimitError: 429", [1, 0, 1, 0, 0]),
        ("error", "RateLimitError: 429", [1, 0, 1, 0, 1]),
        ("exception", "Request timed out", [7, 0, 9, 0, 4]),
        ("judge_error", "true", [7, 5, 9, 5, 4]),
        ("http_status", "500", [1, -1, 1, -1, 0]),
        ("response", "$ERROR$", [1, 0, 1, 0, 0]),
    ],
)
def test_a_failed_request_with_a_placeholder_is_invalid(prepared, name, error, scores):
    columns = {"y": scores, name: [None, error, None, error, None]}
    trials = prepared(columns, outcomes="y")
    assert trials.frame["outcome:y"].to_list() == [scores[0], None, scores[2], None, scores[4]]
    assert trials.frame["invalid:y"].sum() == 2
    assert [(f.consequence, f.seen["n"]) for f in trials.findings] == [("repair", 2)]
    scored = prepared(columns, outcomes={"y": {"invalid": 0}})
    assert scored.frame["outcome:y"][1] == 0


@pytest.mark.parametrize(
    ("errors", "scores"),
    [
        (["Error code: 500", "Error code: 500", None, None], [1, 0, 1, 0]),
        (["AssertionError", "TimeoutError", None, None], [0, 0, 1, 0]),
        (["timeout", "timeout", None, None], [0, 0, 1, 1]),
    ],
)
def test_real_scores_and_failed_programs_stay(prepared, errors, scores):
    trials = prepared({"y": scores, "error": errors}, outcomes="y")
    assert trials.frame["outcome:y"].to_list() == scores


def test_an_outage_is_invalid_among_errors_that_have_real_scores(prepared):
    errors = ["rate limit"] * 3 + ["one of ten failed"] * 2 + [None] * 2
    trials = prepared({"y": [0, 0, 0, 1, 0, 1, 0], "error": errors}, outcomes="y")
    assert trials.frame["outcome:y"].to_list() == [None, None, None, 1, 0, 1, 0]


@pytest.mark.parametrize("mark", ["not evaluated", "Pending", "unscored"])
@pytest.mark.parametrize("step", [1, -1])
def test_the_stale_rows_of_a_resumed_run_do_not_count(prepared, mark, step):
    columns = {"item": [1, 2, 1, 2, 3], "y": [0, 0, 1, 0, 1], "remark": [mark] * 2 + ["done"] * 3}
    trials = prepared({name: cells[::step] for name, cells in columns.items()}, outcomes="y")
    assert sorted(trials.frame.select("item", "outcome:y").rows()) == [("1", 1), ("2", 0), ("3", 1)]
    assert [(f.consequence, f.seen["n"]) for f in trials.findings] == [("repair", 2)]


def test_a_failed_request_that_was_sent_again_counts_once(prepared):
    columns = {"item": [1, 1, 2], "run": 1, "y": [0, 1, 0], "error": ["HTTP 503", None, None]}
    frame = prepared(columns, outcomes="y", columns={"repetition": "run"}).frame
    assert frame.select("outcome:y", "invalid:y").rows() == [(1, False), (0, False)]


def test_a_trial_that_was_never_evaluated_is_not_collected(prepared):
    frame = prepared({"y": SCORES, "note": [None, "not judged", None, None]}, outcomes="y").frame
    assert frame["collected"].to_list() == [True, False, True, True]
    sports = prepared({"y": SCORES, "topic": ["golf", "running", "golf", "judo"]}, outcomes="y")
    assert sports.frame["collected"].all()


def test_a_statistic_leaves_out_failed_requests_too(prepared):
    columns = {"tokens": [70, 0, 90, 0, 40], "error": [None, "HTTP 503", None, "HTTP 503", None]}
    frame = prepared(columns, statistic=["median(tokens)"]).frame
    assert frame["outcome:tokens"].drop_nulls().to_list() == [70, 90, 40]
