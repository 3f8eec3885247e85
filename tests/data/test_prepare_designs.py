"""Outcomes as people define them, and designs as people run them."""

import polars as pl
import pytest

from matchlift.data.study.file import build_study
from matchlift.data.values import natural_key


def outcome(trials, name="y"):
    return trials.frame[f"outcome:{name}"].to_list()


@pytest.mark.parametrize(
    ("typed", "kind", "expected"),
    [
        ("y=turns >= 5", "binary", [1, 0, None]),
        ("y = said = 'yes'", "binary", [1, 0, 1]),
        ("y=turns / 3.0", "numeric", [5 / 3, 0, None]),
        ("y=CASE WHEN turns = 0 THEN 1.5 ELSE turns END", "numeric", [5, 1.5, None]),
    ],
)
def test_an_outcome_is_worked_out_from_the_row(prepared, typed, kind, expected):
    trials = prepared({"turns": ["5", "0", "NA"], "said": ["yes", "no", "yes"]}, outcomes=[typed])
    assert (trials.study.outcomes["y"].kind, trials.findings) == (kind, ())
    assert outcome(trials) == pytest.approx(expected, abs=1e-12)
    assert trials.frame["invalid:y"].to_list() == [value is None for value in expected]


def test_a_definition_may_recode_the_column_of_its_name(prepared):
    trials = prepared({"y": [0, 1, 2]}, outcomes=["y=CASE y WHEN 0 THEN 1.5 ELSE y END"])
    assert outcome(trials) == [1.5, 1, 2]


def test_a_column_of_the_whole_name_wins(prepared):
    trials = prepared({"k=1": [0, 1], "k=5": [1, 1]}, outcomes=["k=1", "k=5"])
    assert (outcome(trials, "k=1"), outcome(trials, "k=5")) == ([0, 1], [1, 1])


def test_a_definition_ignores_rows_that_are_invalid_or_left_out(prepared):
    columns = {"n": ["1", "oops", "7", "draft"], "status": ["ok", "error", "ok", "ok"]}
    settings = {"columns": {"status": "status"}, "data": {"where": "item < 3"}}
    assert outcome(prepared(columns, outcomes=["y=n > 2"], **settings)) == [0, None, 1]


def test_an_else_that_scores_empty_cells_is_pointed_out(prepared):
    columns = {"n": [1, None, 7]}
    [finding] = prepared(columns, outcomes=["y=CASE WHEN n > 2 THEN 1 ELSE 0 END"]).findings
    assert (finding.severity, "row 2" in finding.message) == ("warning", True)
    assert prepared(columns, outcomes=["y=COALESCE(n, 0) > 2"]).findings == ()


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        (["n >= 5"], "Give it a name"),
        (["y=m > 1"], 'no column "m"'),
        (["y=n >"], "cannot be applied"),
        (["y=1 / n"], "NULLIF"),
        (["y=CASE WHEN n > 0 THEN 'big' ELSE 'small' END"], "text where a number is needed"),
        (["y=n > 0", "y=n > 1"], "outcomes are called"),
    ],
)
def test_a_bad_definition_is_refused(refusal, typed, said):
    assert said in refusal({"n": [0, 3]}, outcomes=typed)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([7, -1, 999, 3], [-1, 999]),
        ([7.0, -1.0, -1.0, 3.0], "-1"),
        (["7", "-1.00", "Refused", "3"], ["-1", "refused"]),
    ],
)
def test_a_code_for_no_value_makes_an_invalid_trial(prepared, values, codes):
    data = {"missing": {"y": codes}}
    trials = prepared({"y": values}, outcomes=["y", "high=y > 5"], data=data)
    assert outcome(trials) == [7, None, None, 3]
    assert outcome(trials, "high") == [1, None, None, 0]
    assert (trials.frame["invalid:y"].sum(), trials.findings) == (2, ())


def test_a_code_that_is_not_there_is_told(prepared, refusal):
    [finding] = prepared({"y": [1, 2]}, outcomes=["y"], data={"missing": {"y": 9}}).findings
    assert "changed nothing" in finding.message
    assert 'no column "z"' in refusal({"y": [1, 2]}, outcomes=["y"], data={"missing": {"z": 9}})


def test_several_by_columns_make_a_group_of_each_pair_in_natural_order(prepared):
    columns = {"y": [1, 2, 3, 4], "a": ["x"] * 4, "b": [10, 10, 2, 2]}
    trials = prepared(columns, outcomes=["y"], columns={"by": ["a", "b"]})
    assert [name for name, _ in trials.groups()] == ["a=x,b=2", "a=x,b=10"]
    assert build_study({"columns": {"by": ["a"]}}).columns.by == "a"


@pytest.mark.parametrize(
    "ordered", [["−2", "−1", "0", "1"], ["0.25%", "0.5%", "1 %", "0.5"], ["p2", "p10", "q1"]]
)
def test_labels_that_are_numbers_sort_by_value_however_they_are_typed(ordered):
    assert sorted(set(ordered), key=natural_key) == ordered


RETRY = {
    "item": [1, 2, 3, 3],
    "agent": ["first", "first", "first", "retry"],
    "y": [1, 1, 0, 1],
}
CARRY = {"outcomes": ["y"], "factors": {"agent": "first"}, "data": {"carry_control": True}}


WITH_BLANKS = {
    "item": [1, 2, 3] * 2,
    "agent": ["first"] * 3 + ["retry"] * 3,
    "y": [1, 1, 0, None, None, 1],
}


@pytest.mark.parametrize("columns", [RETRY, WITH_BLANKS])
def test_an_item_not_retried_keeps_its_control_outcome(prepared, columns):
    frame = prepared(columns, **CARRY).frame
    retried = frame.filter(pl.col("level:agent") == "retry", cell="agent=retry").sort("item")
    assert retried.select("outcome:y", "copy").rows() == [(1, True), (1, True), (1, False)]


def test_nothing_is_carried_to_a_level_that_a_model_never_ran(prepared):
    columns = {name: [*values, *values[:3]] for name, values in RETRY.items()}
    frame = prepared(columns | {"model": [*"aaaabbb"]}, **CARRY).frame
    assert frame.filter("copy")["model"].to_list() == ["a", "a"]


def test_the_nearest_control_is_carried(prepared):
    columns = {name: values * 2 for name, values in RETRY.items()}
    columns |= {"hot": [0] * 4 + [1] * 4, "y": [1, 2, 0, 9, 3, 4, 0, 9]}
    frame = prepared(columns, **CARRY | {"factors": {"hot": 0, "agent": "first"}}).frame
    carried = frame.filter("copy", cell="hot=1,agent=retry").sort("item")
    assert carried["outcome:y"].to_list() == [3, 4]


def test_carrying_needs_a_control_on_the_same_items(refusal):
    assert "needs a control" in refusal(RETRY, **CARRY | {"factors": {}})
    assert "no item was run both" in refusal(RETRY | {"item": [1, 2, 3, 4]}, **CARRY)


SHARED = {
    "model": [None, "NA", "a", "a", "b", "b"],
    "family": [None, None, "f", "f", "g", "g"],
    "item": [1, 2] * 3,
    "arm": ["none"] * 2 + ["message"] * 4,
    "y": [10, 20, 11, 22, 13, 24],
}
ARM = {"outcomes": ["y"], "factors": {"arm": "none"}}


@pytest.mark.parametrize("by", [None, "family"])
def test_control_rows_with_no_model_stand_for_each_and_count_once(prepared, by):
    frame = prepared(SHARED, **ARM, columns={"by": by}).frame
    control = frame.filter(cell="arm=none").sort("model", "item")
    assert control.select("model", "outcome:y").rows() == [(m, y) for m in "ab" for y in (10, 20)]
    assert frame.filter(~pl.col("copy"))["row"].sort().to_list() == list(range(6))
    assert set(frame["group"]) == ({"f", "g"} if by else {""})


@pytest.mark.parametrize("models", [[None, "a", "a", "a", "b", "b"], [None, None, None, *"abb"]])
def test_other_rows_with_no_model_are_refused(refusal, models):
    assert "(the model) is empty" in refusal(SHARED | {"model": models}, **ARM)


def test_runs_with_no_item_are_told_how_and_are_then_unpaired(prepared, refusal):
    runs = pl.DataFrame({"model": "m", "arm": ["none", "message"] * 2, "y": [0, 1, 1, 1]})
    assert "give --independent" in refusal(runs, **ARM)
    assert prepared(runs, **ARM, data={"independent": True}).frame["item"].n_unique() == 4
    both = {"data": {"independent": True}, "columns": {"item": "y2"}}
    assert "Give one of them" in refusal(runs, **ARM, **both)


def test_items_that_independent_runs_would_ignore_are_pointed_out(prepared):
    runs = pl.DataFrame({"model": "m", "arm": ["none", "message"] * 2, "y": [0, 1, 1, 1]})
    settings = ARM | {"data": {"independent": True}}
    [finding] = prepared(runs.with_columns(item=pl.Series([1, 1, 2, 2])), **settings).findings
    assert "2 values in 4 rows, and --independent ignores it" in finding.message
    assert not prepared(runs.with_row_index("item"), **settings).findings


@pytest.mark.parametrize("header", ["cluster", "Cluster", "cluster_id"])
def test_a_column_called_cluster_is_the_cluster(prepared, header):
    trials = prepared({"y": [0, 1, 1, 0], header: [*"aabb"]}, outcomes="y")
    assert trials.frame["cluster"].to_list() == [*"aabb"]
    assert [(f.consequence, f.seen["n"]) for f in trials.findings] == [("repair", 2)]


def test_a_column_called_cluster_yields_to_what_the_study_says(prepared):
    columns = {"y": [0, 1, 1, 0], "cluster": [*"aabb"], "game": [*"xyxy"]}
    named = prepared(columns, outcomes="y", columns={"cluster": "game"})
    assert named.frame["cluster"].to_list() == [*"xyxy"]
    assert prepared(columns, outcomes="y", factors={"cluster": "a"}).study.columns.cluster is None
    assert prepared(columns | {"cluster": "gpu-1"}, outcomes="y").study.columns.cluster is None
