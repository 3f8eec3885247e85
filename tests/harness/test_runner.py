"""The runner and its log: order, pace, spending, and what survives a crash."""

import signal
import subprocess
import sys
import threading
import time
from itertools import count

import pytest

ROCK = '{"move": "rock"}'
PRICES = ("--input-price", 100, "--output-price", 1000)  # $0.02 for the server's 100 + 10 tokens
posix = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")


def ids(study):
    return [line["trial"] for line in study.lines()]


def test_three_repetitions_are_three_requests_and_a_finished_study_makes_none(new_study, server):
    study = new_study("games", "--blocks", 2, "--boards", 2, "--repetitions", 3)
    assert (study.ask(server).code, server.count, len(set(ids(study)))) == (0, 48, 48)
    before = study.everything()
    assert (study.ask(server).code, study.run().code, server.count) == (0, 0, 48)
    assert study.everything() == before


def test_the_request_is_what_the_study_says(small, server):
    small.edit('response_format = "text"', 'response_format = "json_schema"')
    small.edit("# temperature", "temperature")
    small.add(
        f'[models.m]\nid = "vendor/m-2"\nbase_url = "{server.url}/"\n'
        'max_tokens_field = "max_completion_tokens"\nparameters = { reasoning_effort = "low" }'
    )
    assert small.run().code == 0
    body = server.requests[0]
    schema = body.pop("response_format")["json_schema"]["schema"]
    assert sorted(schema["properties"]["move"]["enum"]) == ["paper", "rock", "scissors"]
    assert [message["role"] for message in body.pop("messages")] == ["user"]
    assert body == {
        "model": "vendor/m-2",
        "max_completion_tokens": 2048,
        "temperature": 1.0,
        "reasoning_effort": "low",
    }
    assert "authorization" not in server.headers[0]


def test_the_order_is_random_and_follows_the_seed(new_study):
    orders = []
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        study = new_study("games", "--boards", 0, "--seed", seed, name=name)
        study.run("--scripted", "optimal", "--scripted", "gullible", "--concurrency", 1)
        orders.append([(line["model"], line["trial"]) for line in study.lines()])
    assert orders[0] == orders[1] != orders[2]
    assert sorted(orders[0]) == sorted(orders[2])
    assert len({model for model, _ in orders[0][:20]}) == 2


def test_concurrency_is_reached_and_not_passed(small, server):
    together = threading.Barrier(4, timeout=30)
    server.answer = lambda body: (together.wait(), time.sleep(0.02), ROCK)[2]
    assert (small.ask(server, "--concurrency", 4).code, server.most) == (0, 4)


def test_the_cap_holds_with_requests_in_flight_and_across_runs(small, server):
    server.answer = lambda body: (time.sleep(0.02), ROCK)[1]
    ran = small.ask(server, *PRICES, "--max-cost", 0.07)
    assert (ran.code, server.count) == (5, 3)
    assert "$0.0600 spent" in ran.out
    assert "spending cap of $0.07" in ran.err
    assert (small.run("--max-cost", 0.07).code, server.count) == (5, 3)
    assert (small.run("--max-cost", 0.16).code, server.count) == (0, 8)
    usage = small.collected().part.tables["usage"]
    assert usage.select("input_tokens", "output_tokens", "cost").row(0) == (800, 80, 0.16)


def test_tokens_are_never_invented(small, server):
    server.answer = lambda body: {"content": ROCK, "usage": None}
    ran = small.ask(server, *PRICES, "--max-cost", 5, "--concurrency", 1)
    assert (ran.code, server.count) == (2, 1)
    assert "does not report its tokens" in ran.err
    assert small.run().code == 0
    usage = small.collected().part.tables["usage"]
    assert usage.select("input_tokens", "cost", "n_uncosted").row(0) == (None, None, 8)


@pytest.mark.parametrize(("cut", "asked_again"), [(1, 0), (2, 1), (200, 1)])
def test_a_torn_last_line(small, server, cut, asked_again):
    small.ask(server)
    whole = small.log.read_bytes()
    small.log.write_bytes(whole[:-cut])
    assert small.collected().frame.filter(status="not_collected").height == asked_again
    assert (small.run().code, server.count) == (0, 8 + asked_again)
    assert len(ids(small)) == len(set(ids(small))) == 8
    assert small.log.read_bytes().splitlines()[:7] == whole.splitlines()[:7]
    assert small.problems() == []


def test_a_damaged_line_is_named_and_left_alone(small, server):
    small.ask(server)
    lines = small.log.read_bytes().splitlines(keepends=True)
    small.log.write_bytes(damaged := b"".join([*lines[:2], lines[2][:50] + b"\n", *lines[3:]]))
    ran = small.run()
    assert (ran.code, server.count, small.log.read_bytes()) == (2, 8, damaged)
    assert "line 3 is damaged" in ran.err


def start(study, server, prelude="pass"):
    code = f"import sys; from matchlift.cli import main; {prelude}; sys.exit(main(sys.argv[1:]))"
    flags = ["run", study.path, "--model", "m", "--base-url", server.url, "--concurrency", "2"]
    return subprocess.Popen(
        [sys.executable, "-B", "-c", code, *flags], stderr=subprocess.PIPE, text=True
    )


def hold_after(server, replies):
    """Answers so many requests, and holds the next two until `release` is set."""
    calls, held, release = count(), threading.Event(), threading.Event()

    def answer(body):
        if (call := next(calls)) >= replies:
            if call == replies + 1:
                held.set()
            release.wait(120)
        return ROCK

    server.answer = answer
    return held, release


def test_a_second_runner_is_turned_away_and_kill_9_loses_nothing(small, server):
    held, release = hold_after(server, 3)
    with start(small, server) as first:
        try:
            assert held.wait(120)
            second = small.ask(server)
        finally:
            first.kill()
    release.set()
    assert (second.code, server.count) == (2, 5)
    assert "Another run is collecting trials" in second.err
    kept = small.log.read_bytes()
    assert len(ids(small)) == 3

    assert (small.run().code, server.count) == (0, 10)
    assert small.log.read_bytes().startswith(kept)
    assert len(ids(small)) == len(set(ids(small))) == 8
    assert small.problems() == []


@posix
def test_ctrl_c_keeps_the_replies_in_flight(small, server):
    held, release = hold_after(server, 3)
    # A job in the background inherits an ignored SIGINT.
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with start(small, server, prelude) as process:
        assert held.wait(120)
        process.send_signal(signal.SIGINT)
        time.sleep(0.5)
        release.set()
        assert "Interrupted" in process.communicate()[1]
    assert (process.returncode, len(ids(small))) == (130, server.count)


@posix
def test_a_full_disk_stops_the_run_and_tears_nothing(new_study, server):
    study = new_study("games", "--blocks", 6, "--boards", 0)
    # The kernel fails a write part of the way through, as it does on a full disk.
    prelude = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))"
    with start(study, server, prelude) as process:
        said = process.communicate()[1]
    assert process.returncode == 2
    assert "trials.jsonl cannot be written" in said
    kept = study.log.read_bytes()
    assert 0 < len(ids(study)) < 24
    assert server.count <= len(ids(study)) + 2

    assert study.run().code == 0
    assert study.log.read_bytes().startswith(kept)
    assert len(ids(study)) == len(set(ids(study))) == 24
    assert study.problems() == []


@pytest.mark.parametrize(
    "source",
    [
        f"def play(request):\n    assert request['max_tokens'] == 2048\n    return {ROCK!r}",
        f"async def play(request):\n    return {{'content': {ROCK!r}}}",
        "calls = iter(range(99))\ndef play(request):\n"
        f"    if next(calls) == 0:\n        raise ConnectionError\n    return {ROCK!r}",
    ],
)
def test_a_python_function_is_a_model(small, source):
    (small.path / "mine.py").write_text(source)
    small.add('[models.mine]\nfunction = "mine.py:play"')
    assert small.run().code == 0
    assert small.collected().frame["choice"].to_list() == ["rock"] * 8


@pytest.mark.parametrize(
    ("body", "said"),
    [("1 / 0", "ZeroDivisionError: division by zero (mine.py, line 2)"), ("pass", "a NoneType")],
)
def test_a_failing_function_scores_nothing_and_can_be_mended(small, body, said):
    (small.path / "mine.py").write_text(f"def play(request):\n    {body}\n")
    small.add('[models.mine]\nfunction = "mine.py:play"')
    ran = small.run()
    assert (ran.code, small.lines()) == (2, [])
    assert said in ran.err
    small.edit(body, f"return {ROCK!r}", "mine.py")
    assert small.run().code == 0
    small.edit("rock", "paper", "mine.py")
    assert "models.mine.code" in small.run().err


def test_a_model_that_changes_behind_its_name_is_noticed(small, server):
    calls, choice = count(), {"message": {"content": ROCK}, "finish_reason": "stop"}
    server.answer = lambda body: server.response(
        200, {"model": f"m-v{next(calls) // 4}", "choices": [choice]}
    )
    small.ask(server)
    (finding,) = small.collected().part.findings
    assert (finding.check, finding.seen["names"]) == ("served-model", ["m-v0", "m-v1"])


def test_reasoning_counted_only_in_the_total_is_paid_for(small, server):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 200}
    server.answer = lambda body: {"content": ROCK, "usage": usage}
    small.ask(server, *PRICES)
    assert {(line["output_tokens"], line["cost"]) for line in small.lines()} == {(100, 0.11)}


def test_prices_given_later_count_towards_the_cap(small, server):
    server.answer = lambda body: '{"move": "rock"}' if server.count <= 4 else server.error(402)
    small.ask(server, "--concurrency", 1)
    server.answer = lambda body: '{"move": "rock"}'
    # Each reply has 100 tokens of prompt, and so costs a dollar.
    ran = small.run("--input-price", 10_000, "--output-price", 0, "--max-cost", 4.5)
    assert (ran.code, len(small.lines()), small.collected().protocol["cost"]) == (5, 4, 4.0)


def test_a_rejected_prompt_does_not_make_replies_look_free(small, server):
    overflow = server.error(400, code="context_length_exceeded")
    reply = '{"move": "rock"}'
    server.answer = lambda body: overflow if server.count == 1 else (time.sleep(0.05), reply)[1]
    ran = small.ask(server, "--input-price", 0, "--output-price", 100_000, "--max-cost", 2)
    assert (ran.code, small.collected().protocol["cost"]) == (5, 2.0)
