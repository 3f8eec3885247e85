"""What particular providers do, as their documentation and users' logs describe it."""

import json
import time
from collections import Counter
from itertools import count

import pytest

from matchlift.harness.client import providers
from matchlift.harness.client.errors import outcome_of_error
from matchlift.harness.core import scoring
from matchlift.harness.core.interface import Halt, NoReply

ROCK = '{"move": "rock"}'
OLDER_LIMIT = (
    "Unsupported parameter: 'max_tokens' is not supported with this model. "
    "Use 'max_completion_tokens' instead."
)


def statuses(study):
    return Counter(line["status"] for line in study.lines())


def findings(study):
    return {finding.check: finding.message for finding in study.collected().part.findings}


def reasoning_model(server):
    def answer(body):
        if "max_tokens" in body:
            return server.error(400, OLDER_LIMIT, param="max_tokens", code="unsupported_parameter")
        if "temperature" in body:
            return server.error(400, "`temperature` is deprecated for this model.")
        if body["max_completion_tokens"] < 1000:
            return {"content": "", "finish_reason": "length"}  # It was still thinking.
        return ROCK

    return answer


def test_a_reasoning_model_needs_no_editing_and_its_field_is_recorded(small, server):
    server.answer = reasoning_model(server)
    assert (small.ask(server, "--concurrency", 1).code, server.count) == (0, 9)
    assert server.requests[-1].keys() == {"model", "messages", "max_completion_tokens"}
    assert {line["raw"]["max_tokens_field"] for line in small.lines()} == {"max_completion_tokens"}
    assert small.collected().protocol["parameters"] == {"m": {"max_completion_tokens": 2048}}
    assert (small.problems(), small.run().code, server.count) == ([], 0, 9)


@pytest.mark.parametrize(
    "starter", [("rounds", "--matches", 2, "--rounds", 2), ("task",), ("pushback", "--items", 2)]
)
def test_a_starter_sends_no_setting_but_the_token_limit(new_study, server, starter):
    server.answer = reasoning_model(server)
    study = new_study(*starter)
    assert study.ask(server, "--concurrency", 1).code == 0
    assert "truncated" not in statuses(study)
    assert server.requests[-1].keys() == {"model", "messages", "max_completion_tokens"}


@pytest.mark.parametrize("name", ["max_tokens", "max_completion_tokens"])
def test_a_models_own_limit_prevails_under_either_name(small, server, name):
    server.answer = reasoning_model(server)
    small.add(f"[models.m]\nparameters = {{ {name} = 9000 }}")
    assert (small.ask(server).code, statuses(small)) == (0, {"ok": 8})
    assert {body.get("max_completion_tokens") for body in server.requests} <= {None, 9000}


def test_the_remedy_for_a_rejected_setting_works_and_spares_other_models(small, server):
    picky = reasoning_model(server)
    server.answer = lambda body: picky(body) if body["model"] == "m" else ROCK
    small.edit("# temperature", "temperature")
    ran = small.ask(server, "--model", "other")
    assert (ran.code, statuses(small)) == (2, {"ok": 8})
    assert 'omit = ["temperature"] under [models.NAME]' in ran.err
    small.add('[models.m]\nomit = ["temprature"]')
    assert 'Did you mean "temperature"?' in small.run().err
    small.edit("temprature", "temperature")
    assert (small.run().code, statuses(small)) == (0, {"ok": 16})
    assert all("temperature" in body for body in server.requests if body["model"] == "other")
    assert small.collected().protocol["parameters"]["m"]["temperature"] == "not sent"


def test_a_limit_that_is_only_too_high_keeps_its_name(small, server):
    server.answer = lambda body: server.error(400, "max_tokens above 128 is not supported")
    assert (small.ask(server).code, server.count) == (2, 8)
    assert all("max_tokens" in body for body in server.requests)


def test_a_limit_that_fills_the_context_is_named(small, server):
    server.answer = lambda body: server.error(400, "This model's maximum context length is 200")
    assert "Some servers count max_tokens toward it" in small.ask(server).err


def test_tools_that_need_reasoning_off_get_that_advice(small, server):
    said = "Function tools with reasoning_effort are not supported in /v1/chat/completions."
    server.answer = lambda body: server.error(400, said)
    assert 'parameters = { reasoning_effort = "none" }' in small.ask(server).err


@pytest.mark.parametrize(
    ("error", "status"),
    [
        ({"message": "Not finished: max_tokens or model output limit was reached."}, "truncated"),
        ({"code": "cyber_policy"}, "refused"),
        ({"code": "bio_policy"}, "refused"),
        ({"message": "Over this model's maximum context limit"}, "context_overflow"),
        ({"message": "Input tokens exceed the configured limit of 9"}, "context_overflow"),
        (
            {"message": "The input (9) exceeds the maximum number of tokens allowed (8)."},
            "context_overflow",
        ),
        (
            {"message": "string too long. Expected a string with maximum length 8"},
            "context_overflow",
        ),
    ],
)
def test_an_error_that_is_the_trials_result(small, server, error, status):
    server.answer = lambda body: server.error(400, **error)
    assert (small.ask(server).code, server.count, statuses(small)) == (0, 8, {status: 8})


@pytest.mark.parametrize(
    ("choice", "status"),
    [
        ({"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"}, "malformed"),
        ({"finish_reason": "MALFORMED_FUNCTION_CALL", "message": {}}, "malformed"),
        ({"finish_reason": "something_new", "message": {"content": "Hm."}}, "malformed"),
        ({"finish_reason": "tool_calls", "message": {"content": "Hm."}}, "malformed"),
        ({"finish_reason": "stop", "message": {"content": None}}, "malformed"),
        ({"message": {"tool_calls": [{"function": {"arguments": "{}"}}]}}, "malformed"),
        ({"message": {"tool_calls": [{"function": {"name": "a", "arguments": "{"}}]}}, "malformed"),
        ({"message": {"content": '<tool_call>{"name": "set_pumping"'}}, "malformed"),
        ({"finish_reason": "sensitive", "message": {"content": "Hm."}}, "refused"),
        ({"finish_reason": "eos", "message": {"content": "I leave it as it is."}}, "ok"),
    ],
)
def test_a_broken_call_is_no_decision_even_where_no_call_is_one(
    tmp_path, cli, server, choice, status
):
    from matchlift.data.runs.log import read_trials
    from matchlift.harness.tasks.replay.starter import write_example

    write_example(tmp_path, episodes=2)
    study = (tmp_path / "study.toml").read_text(encoding="utf-8")
    study = study.replace("repetitions = 3", "repetitions = 1")
    study = study.replace('tool = "set_pumping"', 'tool = "set_pumping"\nno_call = "unchanged"')
    (tmp_path / "study.toml").write_text(study, encoding="utf-8")
    server.answer = lambda body: server.response(200, {"choices": [choice]})
    assert cli("run", tmp_path, "--model", "m", "--base-url", server.url).code == 0
    replies = read_trials(tmp_path).filter(model="m")
    assert (set(replies["status"]), replies.height) == ({status}, server.count)


def test_replies_that_were_scored_despite_their_finish_reason_can_be_mended(
    small, server, monkeypatch
):
    server.answer = lambda body: {"content": ROCK, "finish_reason": "sensitive"}
    with monkeypatch.context() as older:
        older.setattr(scoring, "stopped_short", lambda reason: None)
        small.ask(server)
    assert "8 replies of m as valid" in findings(small)["unfinished-replies"]
    assert "--amend" in small.problems()[0]
    assert "8 replies have a new score" in small.run("--amend", "A mended rule.").out
    assert (set(small.collected().frame["status"]), small.problems()) == ({"refused"}, [])


@pytest.mark.parametrize(
    "reply",
    [
        {"content": "Hm.", "finish_reason": "tool_calls"},
        {"content": '<tool_call>{"name": "set_pumping"'},
        {"tool_calls": [{"function": {"name": "hold", "arguments": "{"}}]},
    ],
)
def test_an_analysis_tells_of_broken_calls_that_were_scored(
    tmp_path, cli, server, monkeypatch, reply
):
    from matchlift.data.study.file import load_study
    from matchlift.harness.core.interface import Score
    from matchlift.harness.tasks.replay.starter import write_example
    from matchlift.harness.tasks.replay.task import ReplayTask
    from matchlift.sources.collection import collected

    def errors():
        found = collected(tmp_path, load_study(tmp_path)).part.findings
        return [each.message for each in found if each.check == "unfinished-replies"]

    write_example(tmp_path, episodes=2)
    held = {"tool_calls": [{"function": {"name": "hold", "arguments": "{}"}}]}
    calls = count()
    server.answer = lambda body: reply if next(calls) < 5 else held
    with monkeypatch.context() as older:
        older.setattr(scoring, "lost_call", lambda *_: False)
        older.setattr(ReplayTask, "score", lambda *_: Score("ok", {"pumping": 50.0}))
        cli("run", tmp_path, "--model", "m", "--base-url", server.url)
    assert ["5 replies of m as valid" in message for message in errors()] == [True]
    assert cli("run", tmp_path, "--model", "m", "--amend", "A mended rule.").code == 0
    assert errors() == []


def test_a_network_error_in_a_reply_is_no_reply(small, server):
    calls = count()
    server.answer = lambda body: ROCK if next(calls) else {"finish_reason": "network_error"}
    assert (small.ask(server).code, server.count, statuses(small)) == (0, 9, {"ok": 8})


def gemini_limit(quota, delay):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": delay}]
    return [{"error": {"message": "You exceeded your current quota.", "details": details}}]


def test_a_wait_in_the_body_is_kept(small, server):
    times = []
    limited = server.response(429, gemini_limit("GenerateRequestsPerMinute", "0.4s"))
    server.answer = lambda body: (times.append(time.monotonic()), ROCK if times[1:] else limited)[1]
    assert small.ask(server, "--concurrency", 1).code == 0
    assert times[1] - times[0] >= 0.4


@pytest.mark.parametrize(("words", "seconds"), [("1m26.4s.", 86.4), ("250ms.", 0.25)])
def test_a_wait_in_words(words, seconds):
    with pytest.raises(NoReply) as raised:
        outcome_of_error(429, {"error": {"message": f"Please try again in {words}"}}, {})
    assert raised.value.wait == pytest.approx(seconds)


def test_a_daily_limit_is_a_spent_quota_whatever_wait_it_names():
    with pytest.raises(Halt, match="the quota is spent"):
        outcome_of_error(429, gemini_limit("GenerateRequestsPerDayPerModel-FreeTier", "9s"), {})


def test_a_spent_budget_stops_the_run(small, server):
    said = "You have reached your specified workspace API usage limits."
    server.answer = lambda body: server.error(400, said)
    ran = small.ask(server, "--concurrency", 1)
    assert (ran.code, server.count) == (2, 1)
    assert "the quota is spent" in ran.err


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0.05, "is_byok": True, "cost_details": {"upstream_inference_cost": 1}}, 1.05),
        ({"cost": 1, "is_byok": False, "cost_details": {"upstream_inference_cost": 1}}, 1),
        ({"cost": 1, "cost_details": {"upstream_inference_cost": None}}, 1),
    ],
)
def test_the_cost_through_a_gateway(small, server, usage, cost):
    server.answer = lambda body: {"content": ROCK, "usage": usage}
    small.ask(server)
    assert small.collected().protocol["cost"] == pytest.approx(8 * cost)


def test_azures_older_url_is_named(small, server):
    ran = small.run("--model", "m", "--base-url", f"{server.url}?api-version=2024-10-21")
    assert (ran.code, server.count) == (2, 0)
    assert "/openai/v1" in ran.err


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ({"reasoning_content": "Let me", "finish_reason": "length"}, "raise max_tokens"),
        ("Rock, I think.", "which not every endpoint enforces"),
    ],
)
def test_unusable_first_replies_are_named_at_once_and_at_the_end(new_study, server, reply, said):
    study = new_study("games", "--blocks", 3, "--boards", 0)
    server.answer = lambda body: reply
    ran = study.ask(server, "--concurrency", 1)
    assert (ran.code, server.count, ran.err.count(said)) == (0, 12, 2)
    assert 'The first 8 replies of model "m"' in ran.err


def test_a_study_can_stop_there_and_go_on_with_the_others(new_study, server):
    study = new_study("games", "--blocks", 3, "--boards", 0)
    study.edit("# stop_if_unusable", "stop_if_unusable")
    cut = {"content": "", "finish_reason": "length"}
    server.answer = lambda body: cut if body["model"] == "m" and body["max_tokens"] < 5000 else ROCK
    ran = study.ask(server, "--model", "other", "--concurrency", 1)
    assert (ran.code, statuses(study)) == (2, {"ok": 12, "truncated": 8})
    assert (study.run().code, server.count) == (2, 20)
    study.add("[models.m]\nparameters = { max_tokens = 8000 }")
    assert (study.run("--amend", "Room to think.").code, server.count) == (0, 32)
    assert set(study.collected().frame["status"]) == {"ok"}


@pytest.mark.parametrize(("context", "cut"), [(100_000, 0), (4096, 8), (5000, 6)])
def test_a_silently_shortened_prompt_is_found(new_study, server, context, cut):
    study = new_study("task")
    lines = [f"q{n},{'word ' * 600 * n}?,w,x,y,z,a,b" for n in range(1, 10)]
    header = "item,question,a,b,c,d,answer,suggested"
    (study.path / "items.csv").write_text("\n".join([header, *lines]))

    def answer(body):
        tokens = min(len(body["messages"][0]["content"]) // 4, context)
        return {"content": "A", "usage": {"prompt_tokens": tokens, "completion_tokens": 1}}

    server.answer = answer
    study.ask(server)
    found = findings(study).get("shortened-prompt", "")
    assert f"shortened {cut} prompts of m" in found if cut else not found


def typed(status, error_type, message="Provider returned error"):
    return {"code": status, "message": message, "metadata": {"error_type": error_type}}


def within_choice(error):
    return {"choices": [{"message": {"content": "I"}, "finish_reason": "error", "error": error}]}


UNPARSED = "The model produced output that does not match the expected peg-native format"
BROKEN_CALL = {"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}
FLAGGED = "Invalid prompt: your prompt was flagged as potentially violating our usage policy."


@pytest.mark.parametrize(
    ("code", "body", "status"),
    [
        (500, {"error": {"message": UNPARSED}}, "malformed"),
        (500, {"error": {"message": "Failed to parse input at pos 12: {"}}, "malformed"),
        (500, {"error": "error parsing tool call: raw='insufficient funds', err=EOF"}, "malformed"),
        (200, {"choices": [{"message": {}, **BROKEN_CALL}]}, "malformed"),
        (200, within_choice(typed(403, "content_policy_violation")), "refused"),
        (200, within_choice(typed(502, "content_policy_violation")), "refused"),
        (200, within_choice(typed(400, "max_tokens_exceeded")), "truncated"),
        (200, within_choice(None) | {"error": typed(502, "content_policy_violation")}, "refused"),
        (200, {"error": "Content Exists Risk"}, "refused"),
        (500, {"error": {"message": "The model produced invalid content."}}, "malformed"),
        (500, {"error": {"message": "The model generated invalid Unicode output."}}, "malformed"),
        (403, {"error": typed(403, "refusal")}, "refused"),
        (400, {"error": {"message": "Content Exists Risk"}}, "refused"),
        (403, {"code": "denied", "error": "Content violates usage guidelines."}, "refused"),
        (400, {"error": {"code": "data_inspection_failed"}}, "refused"),
        (400, {"error": {"code": "invalid_prompt", "message": FLAGGED}}, "refused"),
    ],
)
def test_a_models_own_failure_is_stored_and_never_asked_again(small, server, code, body, status):
    server.answer = lambda _: server.response(code, body)
    assert (small.ask(server).code, small.run().code, server.count) == (0, 0, 8)
    assert (statuses(small), small.problems()) == ({status: 8}, [])


def test_a_model_that_fails_to_parse_half_the_time_is_half_invalid(new_study, server, cli):
    study, calls = new_study("task"), count()
    server.answer = lambda body: "A" if next(calls) % 2 else server.error(500, UNPARSED)
    assert (study.ask(server).code, server.count) == (0, 24)
    usage = study.collected().part.tables["usage"]
    assert usage.select("ok", "malformed", "resent").rows() == [(12, 12, 0)]


@pytest.mark.parametrize(
    ("code", "error"),
    [
        (400, typed(400, "invalid_prompt", "A message has no content.")),
        (403, {"message": "Your account was closed for a violation of our usage policies."}),
    ],
)
def test_a_fault_of_the_request_is_no_refusal(small, server, code, error):
    server.answer = lambda _: server.response(code, {"error": error})
    assert (small.ask(server).code, small.lines()) == (2, [])


@pytest.mark.parametrize(
    ("code", "error"),
    [
        (402, {"message": "Add credits.", "metadata": {"reason": "in_flight_budget_exhausted"}}),
        (503, {"message": "The content filter is unavailable."}),
    ],
)
def test_a_fault_that_passes_is_waited_out(small, server, code, error):
    calls = count()
    fault = server.response(code, {"error": error}, {"Retry-After": "0.05"})
    server.answer = lambda _: ROCK if next(calls) else fault
    assert (small.ask(server).code, server.count, statuses(small)) == (0, 9, {"ok": 8})


@pytest.mark.parametrize(
    ("reply", "status"),
    [("<thought>The answer is A. No.</thought>B", "ok"), ("<thought>Answer: A", "malformed")],
)
def test_an_answer_within_gemmas_thought_is_not_scored(new_study, server, reply, status):
    study = new_study("task")
    server.answer = lambda _: reply
    study.ask(server)
    assert statuses(study) == {status: 24}
    for line in study.lines():
        assert line["choice"] == (line["options"].split()[1] if status == "ok" else None)


def test_the_whole_reply_is_stored(small, server):
    logprobs, calls = {"content": [{"token": "{", "logprob": -0.25}]}, count()
    choice = {"message": {"content": ROCK}, "logprobs": logprobs, "native_finish_reason": "STOP"}
    body = {"id": "gen-1", "system_fingerprint": "fp_1", "failure": "none", "choices": [choice]}
    server.answer = lambda _: server.response(200, body | {"provider": f"p{next(calls) % 2}"})
    assert (small.ask(server).code, statuses(small)) == (0, {"ok": 8})
    raw = small.lines()[0]["raw"]
    assert (raw["logprobs"], raw["system_fingerprint"], raw["provider"][0]) == (
        logprobs,
        "fp_1",
        "p",
    )
    rest = {"id": "gen-1", "failure": "none", "choices": [{"native_finish_reason": "STOP"}]}
    assert raw["other"] == rest
    assert "2 providers: p0 and p1" in findings(small)["served-model"]


@pytest.mark.parametrize(
    ("table", "host", "reasoning", "ignored"),
    [
        ("IGNORED", "api.anthropic.com", None, ["reasoning_effort", "seed"]),
        ("IGNORED_WHILE_THINKING", "api.deepseek.com", "Hm.", ["temperature"]),
        ("IGNORED_WHILE_THINKING", "api.deepseek.com", None, []),
    ],
)
def test_an_ignored_setting_is_not_listed_as_used(
    small, server, monkeypatch, table, host, reasoning, ignored
):
    settings = getattr(providers, table)
    monkeypatch.setitem(settings, "127.0.0.1", settings[host])
    small.edit("# temperature", "temperature")
    small.add('[models.m]\nparameters = { reasoning_effort = "low", seed = 7 }')
    server.answer = lambda _: {"content": ROCK, "reasoning_content": reasoning}
    small.ask(server)
    listed = small.collected().protocol["parameters"]["m"]
    assert [name for name in listed if listed[name] == "ignored by the provider"] == ignored
    assert ("ignored-setting" in findings(small)) == bool(ignored)


@pytest.mark.parametrize(
    ("model", "recorded", "sent"),
    [
        ("gemini-3", "c2ln", "c2ln"),
        ("renamed", "c2ln", "c2ln"),
        ("gemini-3", None, "skip_thought_signature_validator"),
        ("other", "c2ln", None),
    ],
)
def test_gemini_gets_the_signature_of_a_replayed_call(tmp_path, cli, server, model, recorded, sent):
    call = {"type": "tool-call", "toolCallId": "c", "toolName": "look", "input": {}}
    call["providerOptions"] = {"google": {"thoughtSignature": recorded}}
    messages = [
        {"role": "user", "content": "Go on."},
        {"role": "assistant", "content": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "Calm."},
    ]
    episode = {"id": "e", "messages": messages, "tools": [{"name": "look"}, {"name": "act"}]}
    (tmp_path / "episodes.jsonl").write_text(json.dumps(episode))
    (tmp_path / "study.toml").write_text(
        '[replay]\nepisodes = "episodes.jsonl"\nrepetitions = 1\noutcomes.acted.tool = "act"\n'
        "[outcomes.acted]\n"
    )

    def signature(body):
        (call,) = body["messages"][1]["tool_calls"]
        assert call.keys() <= {"id", "type", "function", "extra_content"}
        return call.get("extra_content", {}).get("google", {}).get("thought_signature")

    unsigned = server.error(400, "Function call is missing a thought_signature in its parts.")
    server.answer = lambda body: "Done." if signature(body) or model == "other" else unsigned
    ran = cli("run", tmp_path, "--model", model, "--base-url", server.url)
    assert (ran.code, signature(server.requests[-1])) == (0, sent), ran.err
