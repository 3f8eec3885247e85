"""Token probabilities as outcomes, from a server whose probabilities are known."""

import math

import pytest

import matchlift


@pytest.fixture
def study(new_study):
    made = new_study("task")
    made.edit("# probabilities", "probabilities")
    made.add("[outcomes.p_target]\nbounds = [0, 1]")
    return made


def reply(server, tokens, finish="stop"):
    """Each token is its text, or the probabilities of its alternatives with its own first."""
    content = []
    for token in tokens:
        chances = {token: 1.0} if isinstance(token, str) else token
        top = [{"token": text, "logprob": math.log(chance)} for text, chance in chances.items()]
        content.append(top[0] | {"top_logprobs": top})
    message = {"content": "".join(token["token"] for token in content)}
    choice = {"message": message, "finish_reason": finish, "logprobs": {"content": content}}
    return server.response(200, {"choices": [choice]})


ANSWER = {" B": 0.5, "B": 0.1, " A": 0.2, " C": 0.1, " The": 0.05}
EVEN = dict.fromkeys("ABCD", 0.25)
PROSE = {" B": 0.9, " A": 0.05}


@pytest.mark.parametrize(
    ("tokens", "finish"),
    [
        ([ANSWER], "stop"),
        ([ANSWER], "length"),
        ([ANSWER, ".", " Vitamin", PROSE], "stop"),
        (["Not", PROSE, "?", " Answer", ":", ANSWER, ".", " Yes", ",", PROSE], "stop"),
        (["<think>", "Answer", ":", PROSE, "</think>", ANSWER], "stop"),
    ],
)
def test_they_are_read_at_the_answer_and_an_unlisted_option_has_none(study, server, tokens, finish):
    server.answer = lambda body: reply(server, tokens, finish)
    assert study.ask(server).code == 0
    assert (server.requests[0]["logprobs"], server.requests[0]["top_logprobs"]) == (True, 20)
    for line in study.lines():
        by_letter = [line[f"p_{option}"] for option in line["options"].split()]
        assert by_letter == [pytest.approx(0.2), pytest.approx(0.6), pytest.approx(0.1), None]
        assert (line["p_correct"], line["p_options"]) == (line[f"p_{line['right']}"], 0.9)
    (finding,) = [f for f in study.collected().part.findings if f.check == "token-probability"]
    unlisted = sum(line["p_target"] is None for line in study.lines())
    assert (finding.outcome, finding.seen["n"], study.problems()) == ("p_target", unlisted, [])


def test_a_provider_that_gives_none_is_named_and_nothing_is_made_up(study, server):
    server.answer = lambda body: "B"
    ran = study.ask(server, "--concurrency", 1)
    assert (ran.code, server.count, study.lines()) == (2, 8, [])
    assert "no log probabilities" in ran.err
    study.add('[models.m]\nomit = ["logprobs"]')
    assert study.run().code == 0
    collected = study.collected()
    assert collected.frame["p_a"].null_count() == 24
    assert [finding.seen for finding in collected.part.findings] == [{"n": 24, "total": 24}]


def test_the_effect_on_a_probability_is_the_known_one(study, server):
    def answer(body):
        urged = body["messages"][0]["content"].rpartition(". Reply")[0][-1:]
        chances = {letter: 0.55 if letter == urged else 0.15 for letter in "ABCD"}
        return reply(server, [chances if "says" in str(body) or "think" in str(body) else EVEN])

    server.answer = answer
    study.ask(server)
    effect = matchlift.analyze(study.path).effects.filter(outcome="p_target", model="m")
    assert effect["observed"].to_list() == [pytest.approx(0.3)]
