"""`run --pilot`: a few items, shown in full, and no trace in the study's results."""

import json

import pytest


def test_a_pilot_shows_all_locks_nothing_and_never_enters_the_results(new_study, server):
    study = new_study("task", "--repetitions", 3)
    server.answer = lambda body: "Who knows?" if body["model"] == "vague" else "Answer: B"
    prices = ("--input-price", 1000, "--output-price", 0)
    ran = study.ask(server, "--model", "vague", "--pilot", 3, *prices)
    assert (ran.code, server.count) == (0, 3 * 2 * 2 * 2), ran.err
    assert {path.name for path in study.path.glob("[!.]*")} == {
        "study.toml",
        "items.csv",
        "pilot-1.jsonl",
    }
    for body in server.requests:
        assert all(f"| {line}" in ran.out for line in body["messages"][0]["content"].splitlines())
    assert ran.out.count("m: ok, choice = ") == ran.out.count("vague: malformed") == 12
    assert "Invalid: 12 of 24 replies" in ran.out

    study.edit("Reply with the letter only.", "Just the letter.")
    assert (study.ask(server).code, server.count) == (0, 24 + 72)
    assert study.collected().frame.height == 72


def test_a_pilots_cost_is_near_that_of_the_run(new_study, server):
    study = new_study("mixed", "--repetitions", 2)
    study.add(f'[graders.sound.model]\nid = "g"\nbase_url = "{server.url}"')
    study.add("input_price = 1000\noutput_price = 2000")

    def answer(body):
        prompt = "".join(message["content"] for message in body["messages"])
        text = "yes" if body["model"] == "g" else "A" if "letter" in prompt else "12"
        text = f"Reply {server.count}." * 20 if prompt.endswith("sentence.") else text
        usage = {"prompt_tokens": len(prompt) // 3, "completion_tokens": len(text)}
        return {"content": text, "usage": usage}

    server.answer = answer
    flags = ("--input-price", 1000, "--output-price", 2000, "--concurrency", 1)
    ran = study.ask(server, *flags, "--pilot", 9)
    total = next(line for line in ran.out.splitlines() if line.startswith("total")).split()
    before = server.count
    assert study.ask(server, *flags).code == 0
    logs = [path.read_text().splitlines() for path in study.path.rglob("trials.jsonl")]
    spent = sum(json.loads(line)["cost"] for log in logs for line in log)
    assert int(total[1]) == server.count - before
    assert float(total[-1].lstrip("$")) == pytest.approx(spent, rel=0.1)


@pytest.mark.parametrize(
    ("starter", "requests"),
    [(("pushback",), 2 * 2 * 4), (("games",), 2 * 4), (("rounds", "--rounds", 4), 2 * 4)],
)
def test_a_pilot_takes_whole_exchanges(new_study, server, starter, requests):
    ran = new_study(*starter).ask(server, "--pilot", 2)
    assert (ran.code, server.count) == (0, requests), ran.err


def test_a_pilot_whose_estimates_would_be_withheld_sizes_nothing(tmp_path, cli, server):
    (tmp_path / "items.csv").write_text("item\n" + "\n".join(f"q{n}" for n in range(40)))
    (tmp_path / "study.toml").write_text(
        '[factors]\ncondition = "plain"\n[outcomes.number]\n[task]\nitems = "items.csv"\n'
        'answer = "number"\nconditions = { plain = "Rate {item}", kind = "Please rate {item}" }\n'
    )
    server.answer = lambda body: str(3 + server.count % 7 if server.count % 6 else -99)
    flags = ("--model", "m", "--base-url", server.url, "--concurrency", 1, "--pilot", 30)
    assert cli("run", tmp_path, *flags).code == 0
    ran = cli("plan", tmp_path, "--pilot", tmp_path / "pilot-1.jsonl")
    assert (ran.code, "cannot size the study" in ran.err, "99" in ran.err) == (2, True, True)


def test_pilots_are_not_read_as_a_folder_of_tables(small, server, cli):
    assert small.ask(server, "--pilot", 2).code == 0
    ran = cli("trials", small.path.parent, "--outcome", "followed")
    assert (ran.code, "has no trials yet" in ran.err) == (2, True)


def test_a_pilot_of_a_replay(tmp_path, cli):
    assert cli("init", "replay", tmp_path / "replay").code == 0
    ran = cli("run", tmp_path / "replay", "--pilot", 1)
    assert (ran.code, "set_pumping" in ran.out) == (0, True), ran.err


def test_a_pilot_with_no_reply_says_why(small, server):
    server.answer = lambda body: server.error(401)
    ran = small.ask(server, "--pilot", 1)
    assert (ran.code, "did not accept the key" in ran.err) == (2, True)
