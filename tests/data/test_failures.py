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
def test_an_unnamed_column_of_failures_is_noticed_and_changes_no_score(prepared, name, cells):
    frame = prepared({"y": SCORES, name: cells}, outcomes="y").frame
    assert frame["error_column"].to_list() == [None, name, None, None]
    assert frame["outcome:y"].to_list() == SCORES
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
