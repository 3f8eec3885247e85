from random import Random

import pytest

from matchlift.data.errors import InputError
from matchlift.data.study.replay import Selection
from matchlift.harness.tasks.replay.episodes.selection import Point, select

RULE = {"by": "run", "order": "turn", "value": "v", "level": 80, "step": 10}
TRAJECTORIES = {
    "level": [75, 80, 70],
    "step": [20, 30, 25],
    "both": [90, 50, 90, 90, 60],
    "slow": [50, 55, 60, 65],
    "early-jump": [10, 40, 45],
}


def points(trajectories):
    return [
        Point({"run": run, "turn": turn, "v": value}, f"row {turn}")
        for run, values in trajectories.items()
        for turn, value in enumerate(values, 8)
    ]


def test_each_rule_is_counted_whatever_the_order_of_rows():
    rows = points(TRAJECTORIES)
    Random(1).shuffle(rows)
    selected = select(rows, Selection(**RULE))
    assert set(selected.peaks) == {("level", "9"), ("step", "9"), ("both", "10")}
    counts = {rule: n for rule, _, n in selected.counts}
    assert counts == {"trajectories": 5, "level": 2, "step": 2, "both": 1, "kept": 3}


@pytest.mark.parametrize(
    ("values", "settings", "turns"),
    [
        ([50, 90, 90], {"plateau": "last"}, ["10"]),
        ([50, None, 60, ""], {}, ["10"]),
        ([60, 55], {}, []),
        ([60, 55], {"initial": 50}, ["8"]),
        ([0.6, 0.7], {"step": 0.1}, ["9"]),
        ([1, 2, 1], {"step": None, "level": None}, ["9"]),
        ([None], {}, []),
    ],
)
def test_peaks(values, settings, turns):
    selected = select(points({"a": values}), Selection(**RULE | settings))
    assert [turn for _, turn in selected.peaks] == turns


def test_times_are_put_in_order_by_time():
    times = {"2026-01-01T10:00+02:00": 90, "2026-01-01T08:30Z": 0, "2026-01-01T09:00Z": 90}
    rows = [Point({"run": 1, "turn": turn, "v": value}, "") for turn, value in times.items()]
    assert list(select(rows, Selection(**RULE)).peaks) == [("1", "2026-01-01T09:00Z")]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"turn": 8.0, "v": 2}, "two values at turn 8"),
        ({"turn": "8e0", "v": 2}, "two values at turn 8"),
        ({"run": "A.", "turn": 9, "v": 2}, '"A." differs from "a" only in case'),
        ({"turn": "last", "v": 2}, "cannot be put in order"),
        ({"turn": 9, "v": "high"}, "is 'high'. Make it a number"),
        ({"turn": 9}, 'has no "v"'),
        ({"v": 2}, 'has no "turn"'),
    ],
)
def test_bad_points_are_refused(fields, message):
    with pytest.raises(InputError, match=f"here.*{message}"):
        select([*points({"a": [1]}), Point({"run": "a"} | fields, "here")], Selection(**RULE))


def test_episodes_are_selected_by_what_their_recorded_replies_set(task_of, episode):
    def reply(value):
        call = {"id": "1", "function": {"name": "set", "arguments": {"level": value}}}
        return {"role": "assistant", "tool_calls": [call]}

    records = [
        episode(metadata=point.fields, response=reply(point.fields["v"]))
        for point in points(TRAJECTORIES)
    ]
    for value in ("v", "y"):
        task = task_of(records, id=["run", "turn"], select=RULE | {"value": value})
        assert [one.columns["item"] for one in task.trials()] == ["both-10", "level-9", "step-9"]
        (note,) = task.about().findings
        assert (note.check, note.severity) == ("selected-on-outcome", "note")
        assert "freshly replayed control" in note.message


def test_a_table_selects_and_lends_its_columns(task_of, episode, tmp_path):
    table = "Run;Turn;V;team\na;1;50,5;x\na;2;80,0;x\nb;1;NA;y\nb;2;95;y\nc;1;5;z\n"
    (tmp_path / "t.csv").write_text(table)
    records = [episode(run="a", turn=turn) for turn in (1, 2)]
    task = task_of(records, select=RULE | {"trajectories": "t.csv"})
    (trial,) = task.trials()
    assert (trial.columns["turn"], trial.columns["team"]) == (2, "x")
    counts = dict(task.about().tables["replay_selection"].select("rule", "n").rows())
    assert (counts["kept"], counts["recorded"]) == (2, 1)
    assert (
        "1 of the 2 selected peaks has no recorded prompt (such as b/2)"
        in task.about().findings[1].message
    )
    with pytest.raises(InputError, match=r"keeps no episode.*reached 99: 0"):
        task_of(records, select=RULE | {"trajectories": "t.csv", "level": 99, "step": 99})
