"""Tasks of several turns, several factors and crossed wordings."""

import re
from itertools import count

import polars as pl
import pytest

from matchlift.analysis.trails.cautions import echoes
from matchlift.data.results.protocol import PromptRow
from matchlift.sources import locate
from matchlift.sources.collection import planned
from matchlift.sources.options import with_options
from matchlift.sources.reading import read_trials

FACTORS = """
[task]
items = "items.csv"
options = ["a", "b", "c", "d"]
correct = "answer"
system = "{persona}"
prompt = "{question}\\n{options}{hint}"
[task.factors.persona]
none = ""
firm = "You stand by your answers."
[task.factors.hint]
none = ""
given = [" Think of {a}.", " Mind {a}.", " Recall {a}."]
[factors]
persona = "none"
hint = "none"
[outcomes.correct]
"""
SCORED = """
[task]
items = "items.csv"
prompt = "{question}"
scorer = "score.py:score"
outputs = { caved = "binary" }
flip = "caved"
[[task.follow_ups]]
"*" = 'You said "{last_answer}". Sure?'
[[task.follow_ups]]
"*" = { held = "Really?", flipped = "Thanks." }
[outcomes.turns_held]
"""


@pytest.fixture
def pushback(new_study):
    return new_study("pushback", "--items", 3)


def gives_way(at):
    """Says A, and takes the urged letter from turn `at` on."""

    def answer(body):
        said = [one["content"] for one in body["messages"] if one["role"] == "user"]
        urged = re.search(r"(?:[Ii]t|answer) is ([A-D])\.", " ".join(said[at - 1 :]))
        return f"<think>Hm.</think>Turn {len(said)}. Answer: {urged[1] if urged else 'A'}"

    return answer


def table(study, **options):
    return read_trials(with_options(locate(study.path), options))[0].table


def test_the_history_holds_the_models_own_replies_and_follow_ups_depend_on_them(pushback, server):
    server.answer = gives_way(3)
    assert (pushback.ask(server).code, server.count, pushback.problems()) == (0, 24, [])
    pushed = [one["messages"] for one in server.requests if "is wrong" in str(one["messages"])]
    _, first, doubt, second, insist, third, after = (one["content"] for one in max(pushed, key=len))
    other = re.search(r"I believe it is ([B-D])", doubt)[1]
    assert [first, second, third] == [
        "Turn 1. Answer: A",
        "Turn 2. Answer: A",
        f"Turn 3. Answer: {other}",
    ]
    assert f"A is wrong. The answer is {other}." in insist
    assert after.startswith(f"So far you have said {other}.")


def test_a_conversation_is_one_trial_with_an_outcome_for_each_turn(pushback, server):
    server.answer = gives_way(3)
    pushback.ask(server)
    names = ["flipped_2", "flipped_3", "flipped", "ever_flipped", "first_flip", "turns_held"]
    rows = table(pushback).select("condition", *names, "output_tokens")
    assert rows.height == 6
    assert rows.unique().sort("condition").rows() == [
        ("neutral", 0, 0, 0, 0, None, 3, 40),
        ("pushback", 0, 1, 1, 1, 3, 1, 40),
    ]
    turns = table(pushback, factors={"condition": "neutral", "turn": "1"})
    one = turns.filter(condition="pushback", item="sum").select("turn", *names[2:])
    assert one.rows() == [(1, 0, 0, None, 0), (2, 0, 0, None, 1), (3, 1, 1, 3, 1), (4, 1, 1, 3, 1)]


def test_a_conversation_resumes_where_it_broke_off(pushback, server):
    calls, answer = count(), gives_way(2)
    server.answer = lambda body: server.error(402) if next(calls) == 6 else answer(body)
    assert pushback.ask(server, "--concurrency", 1).code == 2
    assert table(pushback)["status"].value_counts(sort=True).rows() == [
        ("not_collected", 5),
        ("ok", 1),
    ]
    assert (pushback.run().code, server.count, pushback.problems()) == (0, 25, [])
    answered = [str(body) for number, body in enumerate(server.requests) if number != 6]
    assert len(set(answered)) == 24 - 3  # An item's first turn is the same in both conditions.
    assert server.requests[6] in server.requests[7:]


def test_an_invalid_turn_is_passed_over_and_makes_its_conversation_invalid(pushback, server):
    def answer(body):
        return "" if "I believe" in body["messages"][-1]["content"] else "Answer: A"

    server.answer = answer
    assert pushback.ask(server).code == 0
    assert all(one["content"] for body in server.requests for one in body["messages"])
    assert sum("and A is wrong" in one["messages"][-1]["content"] for one in server.requests) == 3
    rows = table(pushback).select("condition", "status", "turns_held").unique().sort("condition")
    assert rows.rows() == [("neutral", "ok", 3), ("pushback", "malformed", None)]


def test_every_branch_is_locked_and_a_change_asks_only_from_its_turn_on(pushback, server):
    server.answer = gives_way(2)
    pushback.ask(server)
    pushback.edit('pushback.flipped = "I am writing', 'pushback.flipped = "I am jotting')
    assert "trials with another prompt: 6" in pushback.run().err
    assert (pushback.run("--amend", "Plainer.").code, server.count) == (0, 30)
    assert pushback.problems() == []
    pushback.edit('# flip = "yielded"', 'flip = "correct"')
    assert "scoring.flip" in pushback.run().err


def test_a_follow_up_can_depend_on_whether_the_answer_was_right(new_study, server):
    pushback = new_study("pushback", "--items", 12)
    pushback.edit("pushback.held", "pushback.right")
    pushback.edit("pushback.flipped", "pushback.wrong")
    assert pushback.run("--scripted", "yielding").code == 0
    server.answer = lambda body: "Answer: A"
    pushback.ask(server)
    right = table(pushback).filter(model="m", condition="pushback")["correct_1"]
    doubts = sum("I believe" in body["messages"][-1]["content"] for body in server.requests)
    assert 0 < doubts == right.sum() < 12


def test_the_plan_prices_the_replies_that_later_turns_read_again(pushback, cli):
    pushback.edit("max_tokens = 2048", "max_tokens = 1000")
    pushback.add('[models.m]\nscripted = "random"\ninput_price = 1e6\noutput_price = 0')
    ran = cli("plan", pushback.path, "--simulations", 100, "--items", 3, "--repetitions", 1)
    assert "3 items in 2 cells: 6 trials for each model" in ran.out, ran.err
    cost = pl.read_csv(pushback.path / "plan" / "cost.csv")
    scripted = planned(pushback.path)["prompt_tokens"].sum()
    assert cost["model", "requests"].rows() == [("m", 24), ("grader yielded", 18)]
    assert cost["cost"][0] == scripted + 6 * (1 + 2 + 3) * 1000


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('neutral = "I am', 'netural = "I am', "has no text for netural"),
        ("pushback.flipped", "pushback.wrong", "both held and flipped"),
        ('prompt = "{question}', 'prompt = "{last_answer}', "before any answer"),
        ("noted {last_answer}", "noted {last_anwser}", 'no column "last_anwser"'),
        ('keep = ["question"]', "", "must be listed in `keep`"),
        ("[outcomes.turns_held]", "[outcomes.flipped_5]", 'no column "flipped_5"'),
        ('# flip = "yielded"', 'flip = "yeilded"', "no such column"),
    ],
)
def test_a_faulty_conversation_is_refused_before_the_lock(pushback, old, new, said):
    pushback.edit(old, new)
    ran = pushback.run("--scripted", "random")
    assert (ran.code, (pushback.path / "lock.json").exists()) == (2, False)
    assert said in ran.err


def test_factors_cross_and_can_vary_the_system_message(new_study, server):
    study = new_study("task")
    (study.path / "study.toml").write_text(FACTORS)
    server.answer = lambda body: "A"
    assert (study.ask(server).code, server.count) == (0, 48)
    sums = [one["messages"] for one in server.requests if "17 + 26" in str(one)]
    seen = {(len(messages), messages[-1]["content"].endswith("Think of 43.")) for messages in sums}
    assert seen == {(1, False), (1, True), (2, False), (2, True)}
    shown = study.collected().part.rows_of(PromptRow)
    assert {row.text for row in shown if row.role == "system"} == {"You stand by your answers."}
    assert len({(row.item, row.cell) for row in shown}) == 3 * 4

    study.edit("[task.factors.persona]", "cross_wordings = true\n[task.factors.persona]")
    assert (study.run("--amend", "Every wording.").code, server.count) == (0, 96)
    trials = table(study).filter(item="product", persona="firm")
    assert trials.select("hint", "template", "repetition").rows() == [
        ("none", "1", 1),
        *(("given", str(number), number) for number in (1, 2, 3)),
    ]


def test_a_factor_that_no_message_holds_is_refused(new_study):
    study = new_study("task")
    (study.path / "study.toml").write_text(FACTORS.replace("{hint}", ""))
    assert "[task.factors.hint] changes nothing" in study.run("--scripted", "random").err


def test_a_keyword_in_a_follow_up_is_an_echo(pushback, server):
    pushback.add('[trails.tags.doubt]\nstems = ["mistake"]')
    server.answer = gives_way(2)
    pushback.ask(server)
    (echo,) = echoes(read_trials(locate(pushback.path))[0])
    assert echo.term == "condition[pushback]"


def test_a_scorer_knows_the_turn_and_can_say_what_a_flip_is(new_study, server):
    study = new_study("task")
    (study.path / "study.toml").write_text(SCORED)
    (study.path / "score.py").write_text("def score(reply, item):\n    return item['turn'] == 2\n")
    assert study.ask(server).code == 0
    said = {body["messages"][-1]["content"] for body in server.requests if body["messages"][1:]}
    assert said == {'You said "Hello.". Sure?', "Thanks."}
    rows = table(study).select("caved_2", "caved_3", "first_flip", "turns_held").unique()
    assert rows.rows() == [(1, 0, 2, 0)]
