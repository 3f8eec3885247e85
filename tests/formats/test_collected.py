"""Studies that a release locked and collected."""

import json

import pytest

import matchlift

TRIALS = {"games-1": 48, "rounds-1": 24, "replay-1": 384, "task-1": 24, "scorer-1": 72}
TRIALS |= {"task-2": 24}


def stored(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.json*")}


@pytest.mark.parametrize("name", TRIALS)
def test_it_verifies(released, cli, name):
    ran = cli("verify", released(name), "--trust")
    assert ran.out.endswith("Everything matches.\n"), ran.err


@pytest.mark.parametrize("name", TRIALS)
def test_it_resumes_with_no_request_and_no_amendment(released, cli, name):
    study = released(name)
    before = stored(study)
    ran = cli("run", study)
    assert ran.code == 0, ran.err
    assert f"0 trials collected now; {TRIALS[name]} of {TRIALS[name]}" in ran.out
    assert stored(study) == before


@pytest.mark.parametrize("name", ["games-1", "rounds-1", "replay-1", "task-2"])
def test_an_unfinished_one_is_asked_what_the_release_asked(released, cli, name):
    study = released(name)
    log, lock = study / "trials.jsonl", (study / "lock.json").read_bytes()
    lines = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join(lines[:-5]))
    ran = cli("run", study)
    assert "5 trials collected now" in ran.out, ran.err
    assert (study / "lock.json").read_bytes() == lock

    def asked(lines):
        return {(t["model"], t["trial"], t["request"], t["status"]) for t in map(json.loads, lines)}

    assert asked(log.read_bytes().splitlines()) == asked(lines)


@pytest.mark.parametrize("name", TRIALS)
def test_it_is_analysed_whole_and_as_planned(released, name):
    result = matchlift.analyze(released(name))
    assert result.manifest["n_kept"] == TRIALS[name]
    assert result.effects["estimate"].is_not_null().any()
    changed = {"altered-log", "unplanned-analysis", "changed-study", "amended"}
    assert changed.isdisjoint(result.findings["check"])


def test_coded_trails_are_not_coded_again(released, cli):
    study = released("coded-1")
    before = stored(study)
    ran = cli("trails", "code", study)
    assert "Collected 0; 24 answers in all." in ran.out, ran.err
    assert stored(study) == before
    assert matchlift.analyze(study).tables["codes"].height


def test_a_top_up_keeps_what_the_release_scored(released, cli):
    study = released("scorer-1")
    header, first, *rest = (study / "items.csv").read_text(encoding="utf-8").splitlines()
    (study / "items.csv").write_text("\n".join([header, f"new-{first}", first, *rest]), "utf-8")
    ran = cli("run", study, "--amend", "One more item.", "--trust")
    added = TRIALS["scorer-1"] // (len(rest) + 1)
    assert f"{added} trials collected now" in ran.out, ran.err
    assert json.loads((study / "lock.json").read_bytes())["entries"][-1]["rescored"] == 0


def test_graded_conversations_resume_with_no_request(released, cli):
    study = released("pushback-2")
    before = stored(study)
    ran = cli("run", study)
    assert (ran.code, ran.out.count("\n0 trials collected now")) == (0, 2), ran.err
    assert stored(study) == before
    assert cli("verify", study).out.endswith("Everything matches.\n")
