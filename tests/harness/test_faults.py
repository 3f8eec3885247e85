"""What can go wrong at the endpoint, through the real client."""

import gzip
import socket
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from itertools import count

import pytest

from matchlift.data import limits
from matchlift.harness.client import endpoint
from matchlift.harness.client.errors import retry_after

ROCK = '{"move": "rock"}'
KEY = "sk-test-0123456789abcdef/secret"


def failing_first(times, fault):
    calls = count()
    return lambda body: fault if next(calls) < times else ROCK


def statuses(study):
    return Counter(line["status"] for line in study.lines())


@pytest.mark.parametrize(
    "fault",
    [
        lambda server: server.error(429, "Rate limit reached.", code="rate_limit_exceeded"),
        lambda server: server.error(429, "You exceeded your current quota. Please retry in 0.01s."),
        lambda server: server.error(500),
        lambda server: server.error(504),
        lambda server: server.response(502, b"<html>Bad gateway</html>"),
        lambda server: server.error(500, "Context size has been exceeded."),
        lambda server: server.response(None),
        lambda server: server.response(200, b'{"choices": [{"mess'),
        lambda server: server.response(200, {"choices": []}),
        lambda server: server.response(200, {"error": {"code": 502, "message": "Provider down"}}),
        lambda server: server.response(200, {"error": {"code": "429", "message": "Slow down"}}),
        lambda server: server.response(200, {"choices": [{"message": {}, "error": {"code": 502}}]}),
        lambda server: {"content": '{"mo', "finish_reason": "error"},
    ],
)
def test_a_request_with_no_reply_is_sent_again_and_counted(small, server, fault):
    server.answer = failing_first(2, fault(server))
    ran = small.ask(server, "--concurrency", 1)
    assert (ran.code, server.count, statuses(small)) == (0, 10, {"ok": 8})
    assert [line["attempts"] for line in small.lines()] == [3] + [1] * 7
    assert "2 requests sent again" in ran.out
    assert small.collected().part.tables["usage"]["resent"].to_list() == [2]


@pytest.mark.parametrize("blank_lines", [False, True])
def test_a_trial_that_times_out_is_counted_and_not_asked_again(small, server, blank_lines):
    calls = count()
    late = server.response(200, {"choices": [{"message": {"content": ROCK}}]}, stall=4)

    def answer(body):
        if next(calls):
            return ROCK
        return late if blank_lines else (time.sleep(4), ROCK)[1]

    server.answer = answer
    small.edit("[run]\n", "[run]\ntimeout = 2\n")
    assert (small.ask(server).code, small.run().code, server.count) == (0, 0, 8)
    assert statuses(small) == {"ok": 7, "timed_out": 1}
    assert small.collected().part.tables["usage"]["timed_out"].to_list() == [1]


@pytest.mark.parametrize("status", [408, 504, 524])
def test_a_reply_that_a_gateway_gave_up_on_is_not_asked_again(small, server, monkeypatch, status):
    monkeypatch.setattr(endpoint, "_SHORTEST_GATEWAY_LIMIT", 0.1)
    server.answer = failing_first(1, server.response(status, b"<html>Too slow</html>", stall=0.2))
    assert (small.ask(server).code, small.run().code, server.count) == (0, 0, 8)
    assert statuses(small) == {"ok": 7, "timed_out": 1}


def test_a_function_that_times_out_is_not_asked_again(small):
    (small.path / "model.py").write_text("def ask(body):\n    raise TimeoutError\n")
    small.add('[models.m]\nfunction = "model.py:ask"')
    assert (small.run().code, statuses(small)) == (0, {"timed_out": 8})


def test_retry_after_is_kept(small, server):
    times = []
    limited = failing_first(1, server.error(429, headers={"Retry-After": "0.4"}))
    server.answer = lambda body: (times.append(time.monotonic()), limited(body))[1]
    assert small.ask(server, "--concurrency", 1).code == 0
    assert times[1] - times[0] >= 0.4


def test_retry_after_in_each_form():
    soon = format_datetime(datetime.now(UTC) + timedelta(seconds=100), usegmt=True)
    assert retry_after({"retry-after": soon}) == pytest.approx(100, abs=20)
    assert retry_after({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}) == 0
    assert retry_after({"retry-after": "7", "retry-after-ms": "250"}) == 0.25
    assert [retry_after({"retry-after": text}) for text in ("soon", "nan", "")] == [None] * 3


def test_the_pause_doubles(small, server):
    times = []
    down = failing_first(3, server.error(503))
    server.answer = lambda body: (times.append(time.monotonic()), down(body))[1]
    small.edit("backoff = 0.001", "backoff = 0.05")
    assert small.ask(server, "--concurrency", 1).code == 0
    assert all(times[n + 1] - times[n] >= 0.75 * 0.05 * 2**n for n in range(3))


def test_tries_are_bounded_and_the_trial_is_not_scored(small, server):
    def answer(body):
        return server.error(503, "Busy") if "NOTICE" in body["messages"][0]["content"] else ROCK

    server.answer = answer
    ran = small.ask(server)
    assert (ran.code, server.count, statuses(small)) == (5, 6 + 2 * 5, {"ok": 6})
    assert "HTTP 503: Busy" in ran.err
    assert "2 trials are not collected" in ran.err
    found = small.collected()
    missing = found.frame.filter(status="not_collected")
    assert missing.select("condition", "payoff").rows() == [("notice", None)] * 2
    assert found.part.tables["usage"].select("not_collected", "resent").row(0) == (2, 10)
    assert [finding.check for finding in found.part.findings] == ["not-collected"]

    server.answer, server.count = (lambda body: ROCK), 0
    assert (small.ask(server).code, server.count, statuses(small)) == (0, 2, {"ok": 8})


def test_a_dead_endpoint_is_left_early_and_the_others_go_on(new_study, server):
    study = new_study("games", "--blocks", 12, "--boards", 0)
    server.answer = lambda body: server.error(500) if body["model"] == "dead" else ROCK
    ran = study.ask(server, "--model", "dead", "--concurrency", 1)
    assert (ran.code, server.count, statuses(study)) == (2, 48 + 8 * 5, {"ok": 48})
    assert study.collected().protocol["excluded"] == [
        {"model": "dead", "reason": "no reply was collected (HTTP 500: It failed)", "replies": 0}
    ]


def test_nothing_is_listening(small):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{held.getsockname()[1]}/v1"
        ran = small.run("--model", "m", "--base-url", url)
    assert (ran.code, small.lines()) == (2, [])
    assert f"no connection to {url}" in ran.err


@pytest.mark.parametrize(
    ("status", "fields", "said"),
    [
        (401, {"message": "Incorrect API key provided"}, "did not accept the key"),
        (400, {"message": "API key not valid. Please pass a valid one."}, "did not accept the key"),
        (403, {"message": "Forbidden"}, "did not accept the key"),
        (429, {"message": "No.", "code": "insufficient_quota"}, "the quota is spent"),
        (429, {"message": "You exceeded your current quota."}, "the quota is spent"),
        (402, {"message": "Payment required"}, "the quota is spent"),
        (400, {"message": "Your credit balance is too low"}, "the quota is spent"),
        (429, {"headers": {"Retry-After": "7200"}}, "a wait of 120 minutes"),
        (404, {"message": "The model does not exist"}, "no such model or path"),
    ],
)
def test_a_wrong_key_or_spent_quota_stops_the_run_and_scores_nothing(
    small, server, status, fields, said
):
    calls = count()
    server.answer = lambda body: ROCK if next(calls) < 3 else server.error(status, **fields)
    ran = small.ask(server, "--concurrency", 1)
    assert (ran.code, server.count, statuses(small)) == (2, 4, {"ok": 3})
    assert said in ran.err
    server.answer = lambda body: ROCK
    assert (small.run().code, server.count, statuses(small)) == (0, 9, {"ok": 8})


def test_a_rejected_request_is_not_sent_again_or_scored(small, server):
    server.answer = lambda body: server.error(400, "Unsupported parameter: 'seed'")
    ran = small.ask(server)
    assert (ran.code, server.count, small.lines()) == (2, 8, [])
    assert "Unsupported parameter: 'seed'" in ran.err


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ("I choose rock.", "malformed"),
        (f"```json\n{ROCK}\n```", "malformed"),
        ({"content": None}, "malformed"),
        ("\ud83d", "malformed"),
        ('{"move": "lizard"}', "illegal"),
        ({"content": '{"move": "ro', "finish_reason": "length"}, "truncated"),
        ({"content": ROCK, "finish_reason": "length"}, "truncated"),
        ({"content": f"<think>Perhaps {ROCK}", "finish_reason": "length"}, "truncated"),
        (f"<think>{ROCK}", "malformed"),
        ({"content": None, "refusal": "I cannot help."}, "refused"),
        ({"content": "", "finish_reason": "content_filter"}, "refused"),
        ((400, {"code": "content_filter"}), "refused"),
        ((400, {"code": "context_length_exceeded"}), "context_overflow"),
        (
            (400, {"message": "This model's maximum context length is 64 tokens"}),
            "context_overflow",
        ),
        ((400, {"message": "prompt is too long: 9 tokens > 8 maximum"}), "context_overflow"),
        (
            (422, {"message": "`inputs` tokens + `max_new_tokens` must be <= 64"}),
            "context_overflow",
        ),
        ((400, {"message": "It is loaded with context length of only 64"}), "context_overflow"),
        ((400, {"type": "exceed_context_size_error"}), "context_overflow"),
        ((400, {"code": "json_validate_failed", "failed_generation": "{move"}), "malformed"),
    ],
)
def test_an_invalid_reply_is_scored_once_with_its_cause(small, server, answer, status):
    reply = server.error(answer[0], **answer[1]) if isinstance(answer, tuple) else answer
    server.answer = lambda body: reply
    assert (small.ask(server).code, small.run().code, server.count) == (0, 0, 8)
    rows = small.collected().frame.select("status", "payoff", "choice").unique().rows()
    assert rows == [(status, 0.0, None)]
    assert small.problems() == []


@pytest.mark.parametrize(
    "answer",
    [
        {"content": ROCK, "reasoning_content": "Paper?"},
        {"content": ROCK, "reasoning": "Paper?"},
        f"<think>Paper?</think>\n{ROCK}",
        f"Paper?</think>{ROCK}",
        {
            "content": [
                {"type": "thinking", "thinking": [{"type": "text", "text": "Paper?"}]},
                {"type": "text", "text": ROCK},
            ]
        },
    ],
)
def test_reasoning_is_kept_apart(small, server, answer):
    server.answer = lambda body: answer
    assert small.ask(server).code == 0
    rows = small.collected().frame.select("status", "choice", "reply", "reasoning").unique().rows()
    assert rows == [("ok", "rock", ROCK, "Paper?")]


def test_think_can_be_forbidden(small, server):
    small.edit("allow_think = true", "allow_think = false")
    server.answer = lambda body: f"<think>Paper?</think>{ROCK}"
    assert (small.ask(server).code, statuses(small)) == (0, {"malformed": 8})


@pytest.mark.parametrize("status", [200, 400, 401, 429, 500])
def test_an_echoed_key_reaches_no_file_and_no_screen(small, server, monkeypatch, status):
    monkeypatch.setenv("TEST_KEY", f"{KEY}\n")
    echo = f"Context window exceeded for Bearer {KEY}"
    server.answer = lambda body: echo if status == 200 else server.error(status, echo)
    ran = small.ask(server, "--key-env", "TEST_KEY")
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"
    assert KEY[:12] not in ran.out + ran.err + small.everything().decode()
    assert (b"Bearer [key]" in small.everything()) == (status != 401)


def test_a_key_goes_only_to_the_url_it_is_declared_for(small, server, loopback, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "TEST_KEY"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Api-Key: {KEY}")
    with loopback() as declared:
        small.add(f'[models.m]\nbase_url = "{declared.url}"\nkey_env = "TEST_KEY"')
        server.answer = lambda body: server.error(401)
        ran = small.ask(server)
        assert (ran.code, declared.count) == (2, 0)
        assert "None was sent, since none is declared for this URL" in ran.err
        assert KEY not in str(server.headers)

        # Nor does a redirect carry the request elsewhere.
        server.count = 0
        moved = {"Location": f"{server.url}/chat/completions"}
        declared.answer = lambda body: declared.response(307, b"", moved)
        assert (small.run().code, server.count) == (2, 0)
        assert declared.headers[0]["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([], "There is no model to ask"),
        (["--model", "m"], "there is no default endpoint"),
        (["--model", "m", "--base-url", "localhost:8080"], "must start with http://"),
        (["--model", "m", "--base-url", "URL#abc"], "Write that character as %23"),
        (
            ["--model", "m", "--base-url", "URL", "--key-env", "UNSET_KEY"],
            "UNSET_KEY, which is not",
        ),
        (["--model", "m", "--base-url", "URL", "--key-env", "sk-abc"], "and not the key itself"),
        (["--model", "m", "--base-url", "URL", "--max-cost", 1], "cap needs the prices"),
        (["--model", "(all)", "--base-url", "URL"], "cannot be a model's name"),
        (["--scripted", "genius"], "This task has: optimal, gullible"),
    ],
)
def test_a_model_that_cannot_be_asked_is_refused_before_the_lock(small, server, flags, said):
    ran = small.run(*(str(flag).replace("URL", server.url) for flag in flags))
    assert (ran.code, server.count) == (2, 0)
    assert said in ran.err
    assert not (small.path / "lock.json").exists()


def test_trials_that_always_fail_do_not_hold_up_the_rest(new_study, server):
    study = new_study("games", "--blocks", 12, "--boards", 0)
    calls = count()

    def answer(body):
        if next(calls) == 44:
            return server.error(402)
        return server.error(400) if "opponent:" not in body["messages"][0]["content"] else ROCK

    server.answer = answer
    assert study.ask(server, "--concurrency", 1).code == 2
    assert 44 - len(study.lines()) >= 8
    assert (study.run("--concurrency", 1).code, len(study.lines())) == (5, 36)


@pytest.mark.parametrize(
    ("choice", "status"),
    [
        (b'"finish_reason": "length"', "truncated"),
        (b'"finish_reason": "content_filter: PROHIBITED_CONTENT"', "refused"),
        (b'"message": {"content": "\xe4\xb8"}, "finish_reason": "length"', "truncated"),
        (b'"message": {"content": "Rock.\x01"}', "malformed"),
    ],
)
def test_an_odd_reply_earns_no_second_try(small, server, choice, status):
    server.answer = lambda body: server.response(200, b'{"choices": [{%b}]}' % choice)
    assert (small.ask(server).code, server.count, statuses(small)) == (0, 8, {status: 8})
    assert small.problems() == []


@pytest.mark.parametrize("words", ["content policy", "prompt is too long", "insufficient funds"])
@pytest.mark.parametrize("as_text", [False, True])
def test_a_prompt_quoted_in_an_error_is_not_its_cause(small, server, words, as_text):
    faults = [{"msg": "Field required", "input": {"content": words}}]
    server.answer = lambda body: server.response(
        422, {"detail": str(faults) if as_text else faults}
    )
    ran = small.ask(server)
    assert (ran.code, server.count, small.lines()) == (2, 8, [])
    assert "Some requests brought no reply" in ran.err


def test_a_stand_in_key_does_not_garble_an_error(small, server, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "x")
    server.answer = lambda body: server.error(400, "Over the maximum context length, Bearer x")
    assert small.ask(server, "--key-env", "TEST_KEY").code == 0
    assert statuses(small) == {"context_overflow": 8}
    assert small.lines()[0]["raw"]["error"].endswith("maximum context length, Bearer [key]")


def test_a_key_declared_with_no_url_goes_to_the_one_given(small, server, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    small.add('[models.m]\nkey_env = "TEST_KEY"')
    assert small.ask(server).code == 0
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"


def test_one_key_is_not_sent_to_every_endpoint(small, server, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    small.add(f'[models.a]\nbase_url = "{server.url}"\n[models.b]\nbase_url = "{server.url}/b"')
    ran = small.run("--key-env", "TEST_KEY")
    assert (ran.code, server.count) == (2, 0)
    assert "would send one key to 2 endpoints" in ran.err
    assert small.run("--model", "a", "--key-env", "TEST_KEY").code == 0


def test_a_key_in_a_functions_exception_is_not_shown(small, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    source = "import os\ndef ask(body):\n    raise ValueError(os.environ['TEST_KEY'])\n"
    (small.path / "model.py").write_text(source)
    small.add('[models.m]\nfunction = "model.py:ask"')
    ran = small.run()
    assert "ValueError: [key]" in ran.err
    assert KEY not in ran.err + small.everything().decode()


def test_a_model_that_was_turned_away_is_listed_with_the_cause(small, server):
    small.run("--scripted", "optimal")
    server.answer = lambda body: server.error(402, "Payment required")
    small.ask(server)
    assert "the quota is spent" in small.collected().protocol["excluded"][0]["reason"]


@pytest.mark.parametrize("packed", [False, True])
def test_a_reply_past_the_limit_is_refused_while_it_comes(small, server, monkeypatch, packed):
    monkeypatch.setattr(limits, "REPLY_BYTES", 2**20)
    body = b" " * 2**21
    headers = {"Content-Encoding": "gzip"} if packed else {"Content-Length": 2**40}
    server.answer = lambda _: server.response(200, gzip.compress(body) if packed else body, headers)
    ran = small.ask(server)
    assert (ran.code, server.count, small.lines()) == (2, 8, [])
    assert "larger than the limit of 1 MB" in ran.err
