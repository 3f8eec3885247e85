"""A study that somebody sent: each of the four things that it may not do unasked."""

import io
import os
import pty
import shutil
import subprocess
import sys

import pytest

KEY = "dummy-key-for-a-test"
SCORER = """
import pathlib
pathlib.Path(__file__).with_name("ran").touch()

def score(reply, item):
    return {"choice": "A"}
"""
MODEL = SCORER.replace("score(reply, item)", "ask(body)").replace('{"choice": "A"}', '"A"')


@pytest.fixture(autouse=True)
def own_answers(tmp_path, monkeypatch, server):
    monkeypatch.setenv("MATCHLIFT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("DUMMY_KEY", KEY)
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\n"))
    server.answer = lambda body: "A"


@pytest.fixture
def mine(new_study):
    return new_study("task")


@pytest.fixture
def send(tmp_path, cli):
    """The study as it is in another's hands."""
    return lambda study: type(study)(shutil.copytree(study.path, tmp_path / "sent"), cli)


def with_scorer(study):
    (study.path / "score.py").write_text(SCORER)
    study.edit('answer = "letter"', 'scorer = "score.py:score"\n#')
    return study


def names(study):
    return {path.name for path in study.path.iterdir()}


def is_refused(ran, *words):
    return ran.code == 2 and all(word in ran.err for word in ("--trust", *words))


@pytest.mark.parametrize("flags", [(), ("--pilot", 1)])
def test_its_code_is_not_run_unasked(mine, send, server, flags):
    sent = send(with_scorer(mine))
    assert is_refused(sent.ask(server, *flags), "score.py:score")
    assert (server.count, {"ran", "lock.json"} & names(sent)) == (0, set())
    assert sent.ask(server, *flags, "--trust").code == 0
    assert (sent.path / "ran").exists()


@pytest.mark.parametrize("changed", ["score.py", "helper.py"])
def test_consent_is_remembered_outside_the_study_until_the_code_changes(
    mine, send, server, changed
):
    sent = send(with_scorer(mine))
    before = names(sent)
    assert sent.ask(server, "--pilot", 1, "--trust").code == 0
    assert names(sent) - before == {"ran", "pilot-1.jsonl"}
    assert sent.ask(server, "--pilot", 1).code == 0
    (sent.path / changed).write_text(SCORER + "# More.")
    assert is_refused(sent.ask(server))


@pytest.mark.parametrize("setting", ['key_env = "DUMMY_KEY"', 'parameters.note = "${DUMMY_KEY}"'])
def test_a_variable_is_not_sent_unasked(mine, send, server, loopback, setting):
    mine.add(f'[models.m]\nbase_url = "{server.url}"\n{setting}')
    sent = send(mine)
    ran = sent.run()
    assert (is_refused(ran, "DUMMY_KEY", server.url), KEY in ran.err, server.count) == (
        True,
        False,
        0,
    )
    assert sent.run("--pilot", 1, "--trust").code == 0
    with loopback() as other:
        sent.edit(server.url, other.url)
        assert (is_refused(sent.run(), other.url), other.count) == (True, 0)


def test_a_typed_url_does_not_vouch_for_the_studys_variable(mine, send, server):
    mine.add('[models.m]\nkey_env = "DUMMY_KEY"')
    assert (is_refused(send(mine).ask(server), "DUMMY_KEY"), server.count) == (True, 0)


def test_a_model_that_only_its_lock_lists_is_not_asked_unasked(mine, send, server):
    mine.ask(server)
    sent = send(mine)
    assert (sent.run().code, server.count) == (0, 24)  # Nothing is left to ask.
    sent.log.write_bytes(sent.log.read_bytes().splitlines(keepends=True)[0])
    for flags in [(), ("--model", "m"), ("--base-url", server.url)]:
        assert (is_refused(sent.run(*flags), "only its lock"), server.count) == (True, 24)
    assert (sent.run("--trust").code, server.count) == (0, 47)


@pytest.mark.parametrize("linked", [False, True])
def test_a_file_outside_its_folder_is_not_read_unasked(mine, send, server, cli, tmp_path, linked):
    sent, outside = send(mine), tmp_path / "private.csv"
    (sent.path / "items.csv").rename(outside)
    if linked:
        (sent.path / "items.csv").symlink_to(outside)
    else:
        sent.edit('"items.csv"', '"../private.csv"')
    assert is_refused(cli("plan", sent.path), "private.csv")
    assert (is_refused(sent.ask(server), "private.csv"), server.count) == (True, 0)
    assert sent.ask(server, "--trust").code == 0


TABLE = "model,item,right,reply\n" + "".join(f"m,{n},{n % 2},Private {n}\n" for n in range(8))


def test_a_table_elsewhere_is_analysed_without_a_question(tmp_path, cli):
    (tmp_path / "t.csv").write_text(TABLE)
    (study := tmp_path / "study").mkdir()
    (study / "study.toml").write_text('[data]\npath = "../t.csv"\n[outcomes.right]')
    assert "Private 3" in cli("trials", study).out


def test_verifying_and_analysing_leave_outside_items_unread(mine, send, server, cli, tmp_path):
    (mine.path / "items.csv").rename(tmp_path / "private.csv")
    mine.edit('"items.csv"', '"../private.csv"')
    assert mine.ask(server).code == cli("trials", mine.path).code == 0
    sent = send(mine)
    assert is_refused(cli("trials", sent.path), "private.csv")
    ran = cli("verify", sent.path)
    assert (ran.code, "not scored again" in ran.out) == (0, True)
    assert "was scored again" in cli("verify", sent.path, "--trust").out


def test_what_was_typed_needs_no_question_then_or_later(mine, send, server):
    sent = send(mine)
    prices = ("--input-price", 1, "--output-price", 1)
    assert sent.ask(server, "--key-env", "DUMMY_KEY", *prices, "--max-cost", 0.001).code == 5
    assert (sent.run().code, server.count) == (0, 24)


def test_a_study_made_here_needs_no_question_unless_another_takes_its_place(mine, server):
    with_scorer(mine).add(f'[models.m]\nbase_url = "{server.url}"\nkey_env = "DUMMY_KEY"')
    assert mine.run("--pilot", 1).code == 0
    (mine.path / ".matchlift-id").write_text("0" * 32)
    assert is_refused(mine.run())


def test_a_graders_code_and_a_coders_need_consent(tmp_path, cli):
    study = tmp_path / "sent"
    study.mkdir()
    rows = [f"m,{item},{item % 2},Thought {item}" for item in range(6)]
    (study / "trials.csv").write_text("\n".join(["model,item,right,reasoning", *rows]))
    (study / "model.py").write_text(MODEL)
    (study / "study.toml").write_text(
        '[data]\npath = "trials.csv"\n[outcomes.right]\n'
        '[graders.kind]\nprompt = "{reasoning}"\nmodel.function = "model.py:ask"\n'
        '[trails.codebook]\ncodes.odd = "It is odd."\ncoders.c.function = "model.py:ask"\n'
    )
    assert is_refused(cli("grade", study), "model.py:ask")
    assert is_refused(cli("trails", "code", study), "model.py:ask")
    assert not (study / "ran").exists()
    assert cli("grade", study, "--trust").code == 0


def test_analysing_and_verifying_run_none_of_its_code(mine, send, server, cli):
    with_scorer(mine).ask(server)
    (mine.path / "ran").unlink()
    sent = send(mine)
    assert cli("trials", sent.path).code == cli("verify", sent.path).code == sent.run().code == 0
    assert not (sent.path / "ran").exists()


@pytest.mark.parametrize(("answer", "code"), [(b"y\n", 0), (b"\n", 2)])
def test_a_terminal_is_asked_once_about_everything(mine, send, server, answer, code):
    with_scorer(mine).add(f'[models.m]\nbase_url = "{server.url}"\nkey_env = "DUMMY_KEY"')
    command = [sys.executable, "-m", "matchlift", "run", send(mine).path]
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    ran = subprocess.run(command, stdin=terminal, stderr=terminal, timeout=120)
    shown = os.read(keyboard, 2**16).decode()
    os.close(keyboard)
    os.close(terminal)
    assert (ran.returncode, shown.count("Allow this?"), bool(server.count)) == (code, 1, not code)
    assert "score.py:score" in shown and "DUMMY_KEY" in shown
