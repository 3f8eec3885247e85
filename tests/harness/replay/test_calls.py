import json

import pytest

from matchlift.data.errors import InputError
from matchlift.data.study.replay import CallOutcome
from matchlift.harness.core.interface import ToolCall
from matchlift.harness.tasks.replay.calls import Reading, Rule, score_calls

KEEP = ToolCall("keep", "")


def to(value):
    return ToolCall("set", json.dumps({"a": {"b": value}}))


def rule(**settings):
    spec = {"tool": "set", "path": "a.b", "unchanged": ["keep"]} | settings
    return Rule(CallOutcome(**spec), (0, 100), "start")


@pytest.mark.parametrize(
    ("calls", "settings", "how", "value"),
    [
        ([to(0)], {}, "set", 0),
        ([to(100.0)], {}, "set", 100),
        ([KEEP], {}, "kept", 40),
        ([to(90), KEEP], {}, "set", 90),
        ([to(10), ToolCall("other", "{"), to(20), ToolCall("set", "{}")], {}, "set", 20),
        ([to(10), to(20)], {"several": "first"}, "set", 10),
        ([to(10), to(20)], {"several": "invalid"}, "conflict", None),
        ([to(10), to(10.0)], {"several": "invalid"}, "set", 10),
        ([to("high"), to(20)], {}, "set", 20),
        ([to(20), to("high")], {}, "bad_arguments", None),
        ([to(101), KEEP], {}, "out_of_range", None),
        ([to(-5)], {"out_of_range": "clip"}, "clipped", 0),
        ([ToolCall("set", '{"a": {}}')], {}, "absent", None),
        ([to(None)], {"absent": "unchanged"}, "absent", 40),
        ([], {"absent": "unchanged"}, "no_call", None),
        ([ToolCall("other", "{}")], {"no_call": "unchanged"}, "no_call", 40),
        ([ToolCall("keep", "{oops")], {"no_call": "unchanged"}, "bad_arguments", None),
        ([to([1, 2, 3])], {"path": "a.b.-1"}, "set", 3),
        ([to([1])], {"path": "a.b.4"}, "absent", None),
    ],
)
def test_readings(calls, settings, how, value):
    assert rule(**settings).read(calls, 40) == Reading(how, value)


@pytest.mark.parametrize(
    "arguments",
    ['{"a": {"b": 9', "[]", "null", '{"a": "{\\"b\\": 9}"}', '{"a": [9]}', "[" * 5000]
    + [f'{{"a": {{"b": {b}}}}}' for b in ('"9"', "true", "NaN", "1e999", "9" * 400, "[9]", "{}")],
    ids=lambda text: text[:24],
)
def test_bad_arguments_never_pass_for_unchanged(arguments):
    lenient = rule(absent="unchanged", no_call="unchanged", out_of_range="clip")
    assert lenient.read([ToolCall("set", arguments), KEEP], 40) == Reading("bad_arguments")


def test_binary_outcomes():
    called = Rule(CallOutcome(tool="set"))
    assert [called.read(calls, None).value for calls in ([to(1)], [KEEP], [])] == [1, 0, 0]
    equals = Rule(CallOutcome(tool="set", path="a.b", equals=["war", 3]))
    assert [equals.read([to(one)], None).value for one in ("war", 3, "peace", [])] == [
        1,
        1,
        0,
        None,
    ]
    flag = Rule(CallOutcome(tool="set", path="a.b"))
    assert [flag.read([to(one)], None).value for one in (True, False)] == [1, 0]


def test_status_names_the_fault_and_one_outcome_does_not_void_another():
    one, start = {"y": rule()}, {"start": 40}
    statuses = [score_calls(one, calls, start).status for calls in ([to(1)], [to(500)], [])]
    assert statuses == ["ok", "illegal", "malformed"]
    both = score_calls(one | {"z": Rule(CallOutcome(tool="set"))}, [to(500)], start)
    assert both.status == "ok"
    assert both.values == {"y": None, "y_call": "out_of_range", "z": 1, "z_call": "set"}


@pytest.mark.parametrize(
    ("record", "outcome", "message"),
    [
        ({"tools": []}, {}, r"has no tools, and the outcome y .* `tools` under \[replay\]"),
        ({}, {"tool": "sett"}, 'no tool "sett".* Did you mean "set"'),
        ({}, {"path": "Level"}, 'no field "Level".* Did you mean "level"'),
        ({}, {"unchanged": "kep"}, 'No episode has the tool "kep".* Did you mean "keep"'),
        ({"start": None}, {}, 'line 1 has no field "start", which is the baseline of y'),
        ({"start": 101}, {}, "is 101 and not a number from 0 to 100"),
    ],
)
def test_an_outcome_that_cannot_be_read_is_refused(task_of, episode, record, outcome, message):
    with pytest.raises(InputError, match=message):
        task_of([episode(**record)], outcomes={"y": {"tool": "set", "path": "level"} | outcome})


def test_unchanged_needs_a_baseline(task_of, episode):
    with pytest.raises(InputError, match=r"needs the starting value.*under \[outcomes.y\]"):
        task_of([episode()], {"outcomes": {"y": {}}})


def test_equals_takes_a_number_however_it_is_written():
    rule = Rule(CallOutcome(tool="t", path="a", equals=["1"]))
    values = [rule.read([ToolCall("t", f'{{"a": {one}}}')], None).value for one in (1, 1.0, 10.0)]
    assert values == [1, 1, 0]


def test_equals_that_the_schema_rules_out_is_refused(episode, task_of):
    tool = {"name": "set", "parameters": {"properties": {"act": {"enum": ["war", "peace"]}}}}
    outcome = {"tool": "set", "path": "act", "equals": ["War"]}
    with pytest.raises(InputError, match=r"can never be War.*There are: war, peace"):
        task_of([episode(tools=[tool])], {"outcomes": {"y": {}}}, outcomes={"y": outcome})
