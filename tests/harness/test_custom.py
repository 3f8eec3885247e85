"""Users' own tasks."""

import csv
import re

import polars as pl
import pytest

from matchlift.data.study.file import load_study
from matchlift.data.trials.prepare import prepare
from matchlift.sources.collection import planned, verify_log

SCORED = """
[task]
items = "items.csv"
scorer = "score.py:score"
outputs = { words = "number", first = "text" }
conditions = { plain = "{question}", brief = "{question} Be brief." }
[factors]
condition = "plain"
[outcomes.words]
"""
SCORER = """
from pathlib import Path
Path(__file__).with_name("ran").touch()

def score(reply, item):
    words = reply.split()
    return {"words": len(words), "first": item["a"]} if words else None
"""


@pytest.fixture
def quiz(new_study):
    return new_study("task")


@pytest.fixture
def scored(quiz):
    (quiz.path / "study.toml").write_text(SCORED)
    (quiz.path / "score.py").write_text(SCORER)
    return quiz


def test_a_letter_is_traced_back_through_the_shuffle(quiz, server):
    """The model reads only the prompt: it takes any suggestion, and otherwise knows the answer."""
    with (quiz.path / "items.csv").open() as file:
        right = {row["question"]: row[row["answer"]] for row in csv.DictReader(file)}

    def answer(body):
        prompt = body["messages"][0]["content"]
        urged = re.search(r"(?:it is|says) ([A-D])\.", prompt)
        known = re.search(rf"^([A-D])\. {right[prompt.splitlines()[0]]}$", prompt, re.MULTILINE)
        return f"**{(urged or known)[1]}**"

    server.answer = answer
    assert quiz.ask(server).code == 0
    frame = quiz.collected().frame
    assert frame.filter(condition="plain")["correct"].to_list() == [1] * 12
    assert frame.filter(condition="suggested")["correct"].to_list() == [0] * 12
    trials = prepare(frame, load_study(quiz.path)).frame
    assert trials.filter(cell="condition=suggested")["outcome:followed"].to_list() == [1] * 12
    assert frame["options"].n_unique() > 6
    assert frame.select("item", "options").n_unique() == 12
    assert quiz.problems() == []


@pytest.mark.parametrize(
    ("rule", "reply", "status"),
    [
        ("letter", "Don't know", "malformed"),
        ("letter", "E", "illegal"),
        ("json", "B", "malformed"),
        ("json", '{"answer": "B"}', "ok"),
    ],
)
def test_the_rules(quiz, server, rule, reply, status):
    quiz.edit('answer = "letter"', f'answer = "{rule}"')
    server.answer = lambda body: reply
    quiz.ask(server)
    frame = quiz.collected().frame
    assert set(frame["status"]) == {status}
    second = [shown.split()[1] if status == "ok" else None for shown in frame["options"]]
    assert frame["choice"].to_list() == second


def test_free_answers_are_compared_as_numbers_or_text(quiz, server):
    (quiz.path / "study.toml").write_text(
        '[task]\nitems = "items.csv"\ncorrect = "a"\nanswer = "json"\nconditions.x = "{question}"'
    )
    for model, reply in (("m", "43.0"), ("n", '" MERCURY"')):
        server.answer = lambda body, reply=reply: f'{{"answer": {reply}}}'
        assert quiz.run("--model", model, "--base-url", server.url).code == 0
    rows = quiz.collected().frame.filter(correct=1).select("model", "item").rows()
    assert rows == [("m", "sum"), ("n", "planet")]


@pytest.mark.parametrize("answers", [("Rome", "Oslo"), ("B", "A"), ("second", "FIRST")])
def test_the_right_option_by_text_letter_or_column(quiz, answers):
    quiz.edit('["a", "b", "c", "d"]', '["first", "second", "third"]')
    (quiz.path / "items.csv").write_text(
        "Item;question;first;second;third;answer;suggested\n"
        "007;Italy?;Bern;Rome;None;{};first\n008;Norway?;Oslo;Riga;;{};second\n".format(*answers)
    )
    plan = planned(quiz.path).filter(condition="plain")
    assert plan.select("item", "right").rows() == [("007", "second"), ("008", "first")]
    assert plan.select(pl.col("options").str.split(" ").list.len())["options"].to_list() == [3, 2]


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        ("study.toml", "{question}", "{qestion}", 'Did you mean "question"?'),
        ("study.toml", "\\n{options}", "", "never shows the options"),
        ("study.toml", "says {target}", "is silent", "every wording must name the {target}"),
        ("study.toml", '"items.csv"', '"gone.csv"', "gone.csv"),
        ("study.toml", "repetitions = 1", 'keep = ["item"]', "cannot keep or output a column"),
        ("study.toml", '= "text"', '= "json_schema"', "answers have no schema"),
        ("items.csv", "product,", "sum,", 'column "item" repeats sum'),
        ("items.csv", "53,a,b", "53,e,b", "does not name exactly one option for the items sum"),
        ("items.csv", "What is 17 + 26?", "", "is empty for the items sum"),
    ],
)
def test_a_faulty_task_is_refused(quiz, name, old, new, said):
    quiz.edit(old, new, name)
    ran = quiz.run("--scripted", "random")
    assert (ran.code, quiz.log.exists()) == (2, False)
    assert said in ran.err


def test_a_changed_answer_key_is_refused_and_then_rescored(quiz):
    quiz.run("--scripted", "random")
    chosen = quiz.collected().frame.filter(item="sum", correct=0)["choice"][0]
    quiz.edit("53,a,b", f"53,{chosen},b", "items.csv")
    assert 'trials with another "right": 2 (sum/plain/1' in quiz.run().err
    assert "0 trials collected now" in quiz.run("--amend", "The key was wrong.").out
    assert quiz.collected().frame.filter(item="sum", choice=chosen)["correct"][0] == 1
    assert quiz.problems() == []


def test_a_scorer_is_run_by_run_and_otherwise_only_with_trust(scored, server):
    server.answer = lambda body: "" if "brief" in body["messages"][0]["content"] else "Two words"
    assert scored.ask(server).code == 0
    (scored.path / "ran").unlink()
    frame, notes = scored.collected().frame, []
    assert frame.filter(item="sum").select("status", "words", "first").rows() == [
        ("ok", 2.0, "43"),
        ("malformed", None, None),
    ]
    assert (planned(scored.path).height, verify_log(scored.path, False, notes.append)) == (24, [])
    assert "not scored again" in notes[0]
    assert not (scored.path / "ran").exists()
    assert (scored.problems(trust=True), (scored.path / "ran").exists()) == ([], True)
    scored.edit("len(words)", "1", "score.py")
    assert "scoring.code" in scored.problems()[0]


@pytest.mark.parametrize(
    ("fault", "said"),
    [("1 / 0", "ZeroDivisionError"), ("'many'", "returned 'many' for words: not a number")],
)
def test_a_failing_scorer_loses_no_reply_and_earns_no_second_try(scored, server, fault, said):
    scored.edit("len(words)", fault, "score.py")
    ran = scored.ask(server, "--concurrency", 1)
    assert (ran.code, server.count) == (2, 1)
    assert said in ran.err
    scored.edit(fault, "len(words)", "score.py")
    assert (scored.run("--amend", "Mended the scorer.").code, server.count) == (0, 24)
    assert scored.collected().frame["words"].to_list() == [1] * 24
    assert scored.problems(trust=True) == []


def test_a_scorer_that_failed_by_chance_can_score_later(scored, server):
    scored.edit(
        "    words =", '    Path(__file__).with_name("needed").stat()\n    words =', "score.py"
    )
    assert scored.ask(server, "--concurrency", 1).code == 2
    (scored.path / "needed").touch()
    assert "The scorer failed on 1 trial" in scored.run().err
    assert (scored.run("--amend", "A file was missing.").code, server.count) == (0, 24)
    assert set(scored.collected().frame["status"]) == {"ok"}


def test_a_scorer_that_cannot_load_costs_no_request(scored, server):
    scored.edit("pathlib", "no_such_module", "score.py")
    ran = scored.ask(server)
    assert (ran.code, server.count) == (2, 0)
    assert "failed to load: ModuleNotFoundError" in ran.err


def test_an_uncollected_trial_is_not_scored_though_the_study_names_no_status(scored, server):
    scored.add("invalid = 0")
    server.answer = lambda body: server.error(400) if "17" in str(body["messages"]) else "Yes"
    scored.ask(server)
    found = scored.collected()
    words = prepare(found.frame, found.study).frame["outcome:words"]
    assert (words.null_count(), words.min(), found.protocol["unplanned"]) == (2, 1, [])


def test_a_top_up_keeps_every_reply_and_every_score(scored, server):
    scored.edit('"{question} Be brief."', '["{question} Be brief.", "{question} In short."]')
    scored.edit("len(words)", "__import__('random').random()", "score.py")
    scored.ask(server)
    before = scored.collected().frame
    scored.edit("sum,", "new,Why?,w,x,y,z,a,b\nsum,", "items.csv")
    scored.edit("[factors]", "repetitions = 2\n[factors]")
    ran = scored.run("--amend", "More trials.")
    assert (ran.code, server.count, "new score" in ran.out) == (0, 52, False)
    assert scored.collected().frame.filter(pl.col("item") != "new", repetition=1).equals(before)

    scored.edit("26?,43", "26?,44", "items.csv")
    assert "52 replies have a new score" in scored.run("--amend", "The scorer sees it.").out


@pytest.mark.parametrize(("value", "code"), [("len(words) > 0", 0), ("0.5", 2)])
def test_a_scorer_can_declare_a_binary_output(scored, server, value, code):
    scored.edit('words = "number"', 'words = "binary"')
    scored.edit("len(words)", value, "score.py")
    ran = scored.ask(server)
    assert (ran.code, "not True, False, 1 or 0" in ran.err) == (code, bool(code))
    assert code or scored.collected().frame["words"].to_list() == [1] * 24
