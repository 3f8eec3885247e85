"""A secret in a study's settings reaches the endpoint, and no file and no screen."""

import json
from base64 import b64decode

import pytest

ROCK = '{"move": "rock"}'
KEY = "00112233445566778899aabb"


@pytest.fixture
def received(server):
    """The text of each request, path and login included. The server echoes it in its reply."""
    texts, respond = [], server.respond

    def at_any_path(path, body, headers):
        login = b64decode(headers.get("Authorization", "").removeprefix("Basic ")).decode()
        texts.append(json.dumps([path, login, body]))
        return respond("/v1/chat/completions", body, headers)

    server.respond = at_any_path
    server.answer = lambda body: {"content": ROCK, "echo": texts[-1]}
    return texts


def stored(study):
    files = (path for path in study.path.rglob("*") if path != study.path / "study.toml")
    return b"".join(path.read_bytes() for path in files if path.is_file()).decode(errors="replace")


@pytest.mark.parametrize(
    ("setting", "sent"),
    [
        ('base_url = "URL?code=KEY"', "/v1/chat/completions?code=KEY"),
        ('base_url = "URL/KEY"', "/v1/KEY/chat/completions"),
        ('base_url = "http://me:KEY@HOST/v1"', "me:KEY"),
        ('base_url = "URL"\nparameters = { gateway_token = "KEY" }', '"gateway_token": "KEY"'),
        ('base_url = "URL"\nparameters = { sources = [{ note = "sk-KEY" }] }', "sk-KEY"),
        ('base_url = "URL"\nparameters.hook = "https://me:KEY@example.invalid"', "me:KEY@"),
        ('base_url = "URL"\nparameters.headers.Authorization = "Bearer KEY"', "Bearer KEY"),
        ('base_url = "URL"\n[run.parameters]\nx-api-key = "KEY"', '"x-api-key": "KEY"'),
    ],
)
def test_a_written_secret_is_sent_and_never_stored(small, server, received, setting, sent):
    host = f"127.0.0.1:{server.server_port}"
    small.add("[models.m]\n" + setting.replace("KEY", KEY).replace("URL", server.url))
    if "HOST" in setting:
        small.edit("HOST", host)
    pilot, ran = small.run("--pilot", 1), small.run("--concurrency", 2)
    assert (pilot.code, ran.code) == (0, 0), ran.err
    assert all(sent.replace("KEY", KEY) in text for text in received)
    assert KEY not in "".join([*pilot[1:], *ran[1:], stored(small), repr(small.collected())])

    # A new key is no change to the protocol.
    small.edit(KEY, KEY[::-1])
    assert (small.run().code, len(received), small.problems()) == (0, 4 + 8, [])


def test_a_graders_secret_is_sent_and_kept_out_of_the_results(tmp_path, cli, server):
    rows = [f"m,{item},Thought {item}" for item in range(6)]
    (tmp_path / "trials.csv").write_text("\n".join(["model,item,reply", *rows]))
    (tmp_path / "study.toml").write_text(
        '[data]\npath = "trials.csv"\n[graders.kind]\nprompt = "{reply}"\n'
        f'model = {{ id = "g", base_url = "{server.url}", parameters.token = "{KEY}" }}\n'
    )
    server.answer = lambda body: "yes" if server.count % 2 else "no"
    assert cli("grade", tmp_path).code == cli("analyze", tmp_path).code == 0
    assert {body["token"] for body in server.requests} == {KEY}
    holding = [p for p in tmp_path.rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()]
    assert holding == [tmp_path / "study.toml"]


def test_a_typed_secret_must_be_typed_again(small, server, received):
    flags = ("--model", "m", "--base-url", f"{server.url}/{KEY}")
    assert small.run(*flags).code == 0
    small.log.write_bytes(small.log.read_bytes().splitlines(keepends=True)[0])
    ran = small.run()
    assert (ran.code, "Give its URL again" in ran.err, len(received)) == (2, True, 8)
    assert (small.run(*flags).code, len(received), KEY in stored(small)) == (0, 15, False)


@pytest.mark.parametrize(
    "setting",
    [
        "parameters = { password = hunter2hunter2 }",
        'base_url = "http://me:hunter2/x@127.0.0.1"',
        'base_url = "http://127.0.0.1/hunter2',
        'key_env = "hunter2"',
    ],
)
def test_a_setting_that_is_refused_does_not_show_its_secret(small, setting):
    small.add(f"[models.m]\n{setting}")
    ran = small.run()
    assert (ran.code, "hunter2" in ran.err) == (2, False)


def test_a_secret_is_known_by_its_variable_whatever_its_form(small, server, received, monkeypatch):
    monkeypatch.setenv("GATEWAY_TOKEN", "plain-words-of-a-tenant")
    ran = small.run("--model", "m", "--base-url", f"{server.url}/plain-words-of-a-tenant")
    assert (ran.code, "plain-words" in ran.out + stored(small)) == (0, False)


def test_a_named_secret_is_sent_and_never_stored(small, server, monkeypatch):
    monkeypatch.setenv("TENANT", "plain-words-of-a-tenant")
    monkeypatch.setenv("VERSION", "v1")
    url = server.url.replace("v1", "${VERSION}")
    small.add(f'[models.m]\nbase_url = "{url}"\nparameters.auth = {{ key = "${{TENANT}}" }}')
    server.answer = lambda body: {"content": ROCK, "echo": body["auth"]}
    ran = small.run()
    assert (ran.code, server.requests[0]["auth"]) == (0, {"key": "plain-words-of-a-tenant"})
    assert "plain-words" not in ran.out + small.everything().decode()


def test_other_settings_are_stored_as_they_are(small, server, received):
    url = f"{server.url}/deployments/llama-3-70b-instruct-2024-08-06"
    parameters = {"stop_token": "</s>", "prompt_cache_key": "study-1", "reasoning_effort": "low"}
    lines = "\n".join(f'parameters.{name} = "{value}"' for name, value in parameters.items())
    small.add(f'[models.m]\nbase_url = "{url}"\n{lines}')
    assert small.run().code == 0
    assert (small.collected().protocol["parameters"]["m"], url in stored(small)) == (
        parameters,
        True,
    )


def test_an_older_lock_with_a_secret_resumes_and_passes_it_no_further(small, server, monkeypatch):
    from matchlift.data.study import secrets

    small.add('[models.m]\nparameters = { token = "an-earlier-one" }')
    with monkeypatch.context() as older:
        older.setattr(secrets, "without_secrets", lambda value, name="": value)
        server.answer = lambda body: ROCK if body["token"] == KEY else server.error(401)
        small.ask(server)
        small.edit("an-earlier-one", KEY)
        small.ask(server)
    server.count, held = 8, stored(small).count(KEY)
    assert held
    small.log.write_bytes(small.log.read_bytes().splitlines(keepends=True)[0])
    assert (small.run("--scripted", "optimal").code, small.run().code, server.count) == (0, 0, 15)
    assert (server.requests[-1]["token"], stored(small).count(KEY)) == (KEY, held)
    assert KEY not in repr(small.collected().protocol)
    assert small.collected().protocol["parameters"] == {"m": {"token": "***"}}
