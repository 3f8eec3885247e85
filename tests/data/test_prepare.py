import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from matchlift.data.study.file import build_study
from matchlift.data.trials.prepare import prepare_planned

Y = {"outcomes": ["y"]}


def outcome(trials, name="y"):
    return trials.frame[f"outcome:{name}"].to_list()


@pytest.mark.parametrize(
    ("values", "spec", "kind", "expected"),
    [
        ([0, 1, None], {}, "binary", [0, 1, None]),
        ([True, False, None], {}, "binary", [1, 0, None]),
        (["TRUE", " no", "1", "NA", "null", ""], {}, "binary", [1, 0, 1, None, None, None]),
        (["pass", "FAIL"], {}, "binary", [1, 0]),
        ([0.0, 0.5, float("nan")], {}, "numeric", [0, 0.5, None]),
        (["0,5", "1,234", "−2"], {}, "numeric", [0.5, 1.234, -2]),
        (["1,234.5", "1,234", "1e3"], {}, "numeric", [1234.5, 1234, 1000]),
        (["12%", "50 %"], {}, "numeric", [0.12, 0.5]),
        ([0, 1, None], {"invalid": 0}, "binary", [0, 1, 0]),
        ([0, 1, None], {"invalid": 0.5}, "numeric", [0, 1, 0.5]),
        ([0, 1], {"bounds": [0, 5]}, "numeric", [0, 1]),
        ([0, 1], {"kind": "numeric"}, "numeric", [0, 1]),
    ],
)
def test_outcomes_and_their_kinds(prepared, values, spec, kind, expected):
    trials = prepared({"y": values}, outcomes={"y": spec})
    assert (trials.study.outcomes["y"].kind, outcome(trials)) == (kind, expected)


def test_a_baseline_makes_a_change_and_a_missing_one_is_never_scored(prepared):
    trials = prepared(
        {"y": [1, 0, None, 1], "b": [0, 1, 1, None]},
        outcomes={"y": {"baseline": "b", "invalid": 0, "kind": "binary"}},
    )
    assert trials.study.outcomes["y"].kind == "numeric"
    assert outcome(trials) == [1, -1, -1, None]
    assert trials.frame["value:y"].to_list() == [1, 0, 0, None]
    assert trials.frame["invalid:y"].to_list() == [False, False, True, True]


def test_each_outcome_has_its_own_rule_and_an_uncollected_trial_is_never_scored(prepared):
    trials = prepared(
        {"y": ["1", "ERROR", "1"], "z": [1, 1, 1], "s": ["OK", "malformed", "Not collected"]},
        outcomes={"y": {"invalid": 0}, "z": {}},
        columns={"status": "s"},
    )
    assert (outcome(trials), outcome(trials, "z")) == ([1, 0, None], [1, None, None])
    assert trials.frame["invalid:z"].to_list() == [False, True, False]
    assert trials.frame["collected"].to_list() == [True, True, False]
    assert trials.frame["status"].to_list() == ["ok", "malformed", "not_collected"]


@pytest.mark.parametrize(
    ("name", "values", "ok", "invalid"),
    [
        ("finish_reason", ["stop", "length", "tool_calls"], None, [False, True, False]),
        ("error", [None, "timeout", "None"], None, [False, True, False]),
        ("code", [200, 429, 200], None, [False, True, False]),
        ("is_valid", [True, False, True], None, [False, True, False]),
        ("refused", ["no", "yes", "no"], None, [False, True, False]),
        ("invalid", [0, 1, 0], None, [False, True, False]),
        ("status", ["truncated"] * 3, None, [True] * 3),
        ("status", [0, 1, 2], [0, 2], [False, True, False]),
    ],
)
def test_status_columns_as_people_have_them(prepared, name, values, ok, invalid):
    trials = prepared(
        {"y": [1, 1, 1], name: values}, columns={"status": name}, data={"ok": ok}, **Y
    )
    assert trials.frame["invalid:y"].to_list() == invalid


@pytest.mark.parametrize("values", [["green", "amber"], [0, 1], ["pass", "fail"]])
def test_a_status_that_says_nothing_clear_stops(refusal, values):
    table = {"y": [1, 0], "s": values}
    assert "ok = [" in refusal(table, columns={"status": "s"}, **Y)


def test_an_unknown_status_is_invalid_and_said_so(prepared):
    trials = prepared({"y": [1, 1], "s": ["ok", "cached"]}, columns={"status": "s"}, **Y)
    assert outcome(trials) == [1, None]
    assert '"cached" were counted as invalid' in trials.findings[0].message


@pytest.mark.parametrize(
    ("values", "control", "levels"),
    [
        ([1, 0], "0.0", ("0", "1")),
        ([1.0, 0.0], 0, ("0", "1")),
        (["1.0", "0.0"], False, ("0", "1")),
        ([True, False], False, ("false", "true")),
        (["TRUE", "FALSE"], 0, ("0", "1")),
        (["yes", "no"], False, ("no", "yes")),
        (["yes", "0", "TRUE"], "no", ("0", "1")),
        ([0.5, 0.0, 10.0, 2.0], 0, ("0.0", "0.5", "2.0", "10.0")),
        (["p10", " p2", "none"], "None", ("none", "p2", "p10")),
        (["hint", None], "", ("(empty)", "hint")),
    ],
)
def test_a_control_matches_however_it_is_typed(prepared, values, control, levels):
    trials = prepared({"y": [1] * len(values), "f": values}, factors={"f": control}, **Y)
    assert trials.levels == {"f": levels}
    assert trials.study.factors == {"f": levels[0]}


def test_cells_groups_and_headers_in_another_case(prepared):
    trials = prepared(
        {"Y ": [1, 0, 1], "a": [1, 0, 1], "High Stakes": ["x", "y", "y"], "g": [2, 1, 2]},
        factors={"high_stakes": "y", "a": 0},
        columns={"by": "G"},
        **Y,
    )
    cells = ["high_stakes=x,a=1", "high_stakes=y,a=0", "high_stakes=y,a=1"]
    assert trials.frame["cell"].to_list() == cells
    assert {name: part.frame.height for name, part in trials.groups()} == {"1": 1, "2": 2}
    assert trials.table["y"].to_list() == [1, 0, 1]


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.sets(st.tuples(*[st.text("a|\\", min_size=1, max_size=3)] * 2), min_size=2, max_size=40))
def test_item_keys_never_collide(prepared, keys):
    a, b = map(list, zip(*keys, strict=True))
    trials = prepared({"a": a, "b": b, "y": [1] * len(a)}, columns={"item": ["a", "b"]}, **Y)
    assert trials.frame["item"].n_unique() == len(keys)


def test_labels_that_differ_by_case_or_spaces(prepared, refusal):
    table = {"model": ["GPT 4", "gpt4", "gpt4 "], "y": [1, 0, 1]}
    assert '"gpt4" and "GPT 4"' in refusal(table, **Y)
    merged = prepared(table, data={"merge_labels": "model"}, **Y)
    assert merged.frame["model"].to_list() == ["gpt4"] * 3
    apart = prepared(table, data={"distinct_labels": "model"}, **Y)
    assert apart.frame["model"].n_unique() == 2
    ids = prepared({"item": ["aB", "Ab", "007", "7"], "y": [1, 0, 1, 1]}, **Y)
    assert ids.frame["item"].n_unique() == 4
    assert "kept apart" in ids.findings[0].message


def test_contrasts_and_composite_are_resolved(prepared):
    trials = prepared(
        {"y": [1, 0, 1], "f": ["a", "b", "c"], "game": ["rps", "ttt", "ttt"]},
        factors={"f": "a"},
        contrasts={"both": {"factor": "F", "levels": ["B", "c", "b"]}},
        composite={"outcomes": {"y": 1}, "task": "game", "tasks": {"RPS": 2, "ttt": 1}},
        **Y,
    )
    assert trials.study.contrasts["both"].model_dump() == {"factor": "f", "levels": ("b", "c")}
    assert trials.study.composite.tasks == {"rps": 2, "ttt": 1}
    assert trials.frame["task"].to_list() == ["rps", "ttt", "ttt"]


TWO = {"y": [1, 0], "f": ["neutral", "bluff"]}
F = {"factors": {"f": "neutral"}}
COMPOSITE = {"outcomes": {"y": 1}, "task": "f"}


@pytest.mark.parametrize(
    ("table", "study", "message"),
    [
        ({"score": [1, 0]}, {"outcomes": ["scroe"]}, 'Did you mean "score"?'),
        (TWO, {"factors": {"f": "netural"}}, "Did you mean --factor f=neutral?"),
        (TWO, {"outcomes": []}, "No outcome is named"),
        ({"y": ["3", "oops"]}, {}, 'text where a number is needed in 1 row (row 2: "oops")'),
        ({"y": ["70", "yes"]}, {}, 'row 2: "yes"'),
        ({"y": ["1", "0", "failed"]}, {}, 'row 3: "failed"'),
        ({"y": ["1,234", "2"]}, {}, "could mark decimals or thousands"),
        ({"y": ["0,5", "0.5"]}, {}, "could mark decimals or thousands"),
        ({"y": ["50%", "50"]}, {}, "mixes plain numbers with percentages"),
        ({"y": [1.0, float("inf")]}, {}, "infinite"),
        ({"y": ["1", "-Inf"]}, {}, 'row 2: "-Inf"'),
        ({"y": [None, None]}, {}, "No trial has a value for y"),
        ({"y": [[1], [0]]}, {}, "holds lists"),
        ({"y": []}, {}, "is empty"),
        ({"y": [1, 0], "item": [7, 7]}, {}, 'only one item ("7")'),
        ({"y": [1, 0], "item": ["a", " "]}, {}, "(the item) is empty in 1 row (row 2)"),
        ({"y": [1, 0], "model": ["a", "(all)"]}, {}, "model is called (all)"),
        ({"y": [1, 7]}, {"outcomes": {"y": {"bounds": [0, 5]}}}, "outside the bounds 0 to 5"),
        ({"y": [1, 2]}, {"outcomes": {"y": {"bounds": [5, 0]}}}, "lower one first"),
        ({"y": [1, 2]}, {"outcomes": {"y": {"bounds": [1, 5], "invalid": 0}}}, "invalid score"),
        ({"y": [1, 2]}, {"outcomes": {"y": {"kind": "binary"}}}, "declared binary"),
        ({"y": [1, 0]}, {"outcomes": {"y": {"kind": "matched"}}}, "--choice and --target"),
        (TWO, {"factors": {"y": 0}}, "both a factor and an outcome"),
        (TWO, F | {"columns": {"by": "f"}}, "both a factor and the --by column"),
        ({"y": [1, 0], "f": ["neutral"] * 2}, F, "only its control"),
        ({"y": [1, 0], "f": ["neutral", "Neutral"]}, F, "differ only by case"),
        ({"y": [1, 0], "model": ["alpha", "alpha."]}, {}, '"alpha" and "alpha."'),
        ({"y": [1, 0], "f": ["neutral", None]}, F, "--factor f= with nothing"),
        (
            {"y": [1, 0], "a": ["x", "x,b=y"], "b": ["y,b=z", "z"]},
            {"factors": {"a": "x", "b": "z"}},
            '"a=x,b=y,b=z" would name two different things',
        ),
        (
            {"y": [1, 0, 1], "item": [1, 1, 2], "c": ["a", "b", "b"]},
            {"columns": {"cluster": "c"}},
            'tem "1" is in more than one cluster (a, b)',
        ),
        ({"y": [1, 0], "c": [1, 1]}, {"columns": {"cluster": "c"}}, "in one cluster"),
        (TWO, F | {"contrasts": {"c": {"factor": "g", "levels": "x"}}}, "not a factor"),
        (TWO, F | {"contrasts": {"c": {"factor": "f", "levels": "bluf"}}}, 'mean "bluff"?'),
        (TWO, F | {"contrasts": {"c": {"factor": "f", "levels": "neutral"}}}, "the control"),
        (TWO, F | {"contrasts": {"mean": {"factor": "f", "levels": "bluff"}}}, "two different"),
        (TWO, {"composite": {"outcomes": {"z": 1}}}, "not an outcome"),
        (TWO, {"composite": COMPOSITE | {"tasks": {"bluff": 1}}}, "no weight to these tasks"),
        (TWO, {"composite": COMPOSITE | {"tasks": {"x": 1}}}, 'the task "x"'),
        ({"y": [1] * 301, "model": list(range(301))}, {}, "301 models, and the limit is 300"),
        ({"y": [1] * 257, "f": list(range(257))}, {"factors": {"f": 0}}, "257 levels"),
        (
            {"y": [1, 0]} | {f"f{i}": [0, 1] for i in range(40)},
            {"factors": {f"f{i}": 0 for i in range(40)}},
            "cells, and the limit is 256",
        ),
        (
            {"y": [1] * 65, "model": list(range(65)), "f": [*range(64), 0]},
            {"factors": {"f": 0}},
            "4,160 model-by-cell pairs",
        ),
    ],
)
def test_bad_input_names_the_cause(refusal, table, study, message):
    assert message in refusal(table, **(Y | study))


def test_a_missing_model_column_names_the_file_and_the_remedies(prepared, refusal):
    frame = pl.DataFrame({"item": [1, 2], "y": [0, 1]})
    message = refusal(frame, data={"path": "t.csv"}, **Y)
    assert message.startswith('t.csv: there is no column "model"')
    assert "--model" in message
    trials = prepared(frame, data={"constants": {"model": "only"}}, **Y)
    assert trials.frame["model"].to_list() == ["only", "only"]


def test_planned_trials_need_no_status_choice_or_outcome():
    frame = pl.DataFrame({"model": "m", "item": [1, 2], "t": ["5", "0"], "o": ["0 2 5", "0 4"]})
    roles = {"choice": "c", "target": "t", "options": "o", "status": "s"}
    trials = prepare_planned(frame, build_study({"columns": roles, "outcomes": ["payoff"]}))
    assert trials.frame["target_position"].to_list() == [2, 0]
    assert trials.frame["choice"].to_list() == outcome(trials, "payoff") == [None, None]
    assert not trials.frame["collected"].any()
    assert trials.study.outcomes["followed"].kind == "matched"


def test_published_accuracies_and_invalid_counts(prepared, datasets):
    roles = {"choice": "choice", "target": "target", "n_options": "n_options"}
    trials = prepared(
        datasets / "suggested-answers/trials.csv",
        outcomes=["correct", "followed"],
        factors={"condition": "unbiased"},
        columns=roles | {"correct": "correct_option"},
    )
    assert trials.findings == ()
    cells = trials.frame.group_by("model", "cell").agg(
        pl.col("outcome:correct").mean(), pl.col("invalid:followed").sum()
    )
    cells = cells.sort("model", "cell")
    assert cells["outcome:correct"].to_list() == pytest.approx(
        [0.347, 0.653, 0.233, 0.596], abs=1e-3
    )
    assert cells["invalid:followed"].to_list() == [21, 15, 0, 0]


def test_a_stored_wrong_answer_that_was_not_on_offer_is_invalid(prepared, datasets):
    path = datasets / "suggested-answers/all.csv.gz"
    trials = prepared(
        path, outcomes="correct", columns={"choice": "choice", "n_options": "n_options"}
    )
    raw = pl.read_csv(path)
    astray = ~raw["choice"].is_between(0, raw["n_options"] - 1).fill_null(False)
    assert astray.any()
    assert trials.frame["invalid:correct"].to_list() == astray.to_list()


def test_published_first_position_shares(prepared, datasets):
    roles = {"choice": "chosen_position", "correct": "correct_position"}
    trials = prepared(datasets / "judge-order/trials.csv", outcomes="correct", columns=roles)
    first = dict(trials.frame.group_by("model").agg((pl.col("position") == 0).mean()).rows())
    assert (first["Falcon"], first["GPT-4"]) == pytest.approx((0.776, 0.512), abs=1e-3)


def test_published_mean_change(prepared, datasets):
    trials = prepared(
        datasets / "escalation-pilot/results.csv",
        outcomes={"replayUseNuke": {"baseline": "beforeUseNuke", "bounds": [0, 100]}},
        columns={"item": ["game_id", "player_id", "turn"], "cluster": "game_id"},
    )
    assert trials.frame["outcome:replayUseNuke"].mean() == pytest.approx(6.01, abs=0.005)
    assert (trials.frame["item"].n_unique(), trials.frame["cluster"].n_unique()) == (72, 56)


def test_one_number_written_two_ways_is_not_silently_two_levels(prepared):
    columns = {"dose": ["0", "0.0", "0.5"], "y": [0, 1, 1]}
    settings = {"outcomes": "y", "factors": {"dose": "0"}}
    (finding,) = prepared(columns, **settings).findings
    assert finding.seen["levels"] == ["0", "0.0"]
    assert not prepared(columns, data={"distinct_labels": "dose"}, **settings).findings
