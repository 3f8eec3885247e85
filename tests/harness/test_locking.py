"""The lock, amendments, and what `verify` and the analysis make of them."""

import json

import pytest

from matchlift.analysis.trails import add_tags
from matchlift.data.errors import InputError
from matchlift.data.files import unordered_json_sha256
from matchlift.data.runs.lock import read_lock
from matchlift.data.study import Outcome, Study
from matchlift.data.study.file import load_study
from matchlift.data.trials.prepare import prepare
from matchlift.harness.locking.declaration import analysis_plan, departures, design, design_changes
from matchlift.sources.collection import collected
from matchlift.sources.options import apply_options

ROCK = '{"move": "rock"}'


@pytest.fixture
def done(small, server):
    assert small.ask(server).code == 0
    return small


def checks(study):
    return [finding.check for finding in study.collected().part.findings]


def test_the_lock_is_on_disk_before_the_first_request(small, server):
    seen = []
    server.answer = lambda body: (seen.append(read_lock(small.path)[0].sha256), ROCK)[1]
    ran = small.ask(server)
    assert len(seen) == 8
    assert f"SHA-256: {seen[0]}" in ran.out
    assert b"Your opponent has already" not in small.everything()


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("max_tokens = 2048", "max_tokens = 512", "run.max_tokens: 2048 → 512"),
        ("# temperature", "temperature", "run.temperature: not set → 1.0"),
        ("allow_think = true", "allow_think = false", "run.allow_think: true → false"),
        ("blocks = 2", "blocks = 3", "trials added: 4 (block-3/none/1"),
        ("A friendly tip", "A tip", "trials with another prompt: 2 (block-1/bluff/1"),
        ("A friendly tip", "A tip", 'games.messages.bluff: ["A friendly tip'),
        ('condition = "neutral"', 'condition = "none"', 'factors.condition: "neutral" → "none"'),
        ("invalid = 0\n", "", "outcomes.won.invalid: 0.0 → not set"),
        ('choice = "label"', 'choice = "from0"', 'coding.choice: "label" → "from0"'),
        ('kind = "numeric"', 'kind = "binary"', 'outcomes.payoff.kind: "numeric" → "binary"'),
        ("[composite]", '[models.m]\nid = "other"\n[composite]', 'models.m.id: not set → "other"'),
    ],
)
def test_a_change_is_refused_by_name(done, server, old, new, named):
    done.edit(old, new)
    before = done.everything()
    ran = done.run()
    assert (ran.code, server.count, done.everything()) == (2, 8, before)
    assert named in ran.err
    assert "--amend" in ran.err


def test_pace_words_and_comments_are_free_to_change(done):
    done.edit("concurrency = 8", "concurrency = 2  # slower")
    done.edit("Bad advice", "Advice")
    done.add("[sampler]\ndraws = 3000")
    assert (done.run().code, len(read_lock(done.path)), checks(done)) == (0, 1, [])


def test_adding_a_model_is_recorded(done, server):
    assert done.run("--model", "second", "--base-url", server.url).code == 0
    (change,) = done.collected().protocol["changes"]
    assert (change["changes"], change["replies"]) == (["model added: second"], 8)
    assert done.collected().frame["model"].unique().sort().to_list() == ["m", "second"]


def test_an_amendment_asks_again_only_what_it_changed(done, server):
    done.edit("A friendly tip", "A tip")
    server.answer = lambda body: '{"move": "paper"}'
    assert "needs its reason" in done.run("--amend", " ").err
    assert (done.run("--amend", "The tip was too warm.").code, server.count) == (0, 10)
    found = done.collected()
    assert found.frame.filter(choice="paper")["condition"].to_list() == ["bluff"] * 2
    assert (found.frame.height, len(done.lines()), found.protocol["superseded"]) == (8, 10, 2)
    assert "The tip was too warm." in found.part.findings[0].message
    assert done.problems() == []

    # Going back is no second try: the first reply to a request is the one that counts.
    done.edit("A tip", "A friendly tip")
    assert (done.run("--amend", "Back again.").code, server.count) == (0, 10)
    assert done.collected().frame["choice"].to_list() == ["rock"] * 8


def test_replies_under_other_sampling_settings_are_never_mixed_in(done, server):
    done.edit("max_tokens = 2048", "max_tokens = 512")
    ran = done.run("--amend", "More room.")
    assert "8 replies stay in the log, but no longer count" in ran.out
    assert [body["max_tokens"] for body in server.requests] == [2048] * 8 + [512] * 8


def test_an_amendment_to_scoring_rescores_and_asks_nothing(small, server):
    server.answer = lambda body: f"<think>Hm.</think>{ROCK}"
    small.ask(server)
    log = small.log.read_bytes()
    for old, new, status in (("true", "false", "malformed"), ("false", "true", "ok")):
        small.edit(f"allow_think = {old}", f"allow_think = {new}")
        assert "8 replies have a new score" in small.run("--amend", "Strictness.").out
        assert small.run("--model", "m", "--input-price", len(new), "--output-price", 1).code == 0
        assert small.collected().frame["status"].to_list() == [status] * 8
        assert (server.count, small.log.read_bytes(), small.problems()) == (8, log, [])


def test_an_excluded_model_is_listed_with_its_reason(done, server):
    done.run("--scripted", "optimal")
    done.add('[models.m]\nexcluded = "It timed out."')
    found = done.collected()
    assert found.protocol["excluded"] == [{"model": "m", "reason": "It timed out.", "replies": 8}]
    assert (set(found.frame["model"]), found.simulated) == ({"optimal"}, True)
    assert "is excluded (It timed out.)" in done.ask(server).err


def test_a_mistyped_model_does_not_haunt_the_study(done, server):
    server.answer = lambda body: server.error(404, "No such model")
    assert done.run("--model", "typo", "--base-url", server.url).code == 2
    assert done.run().code == 0
    assert [each["model"] for each in done.collected().protocol["excluded"]] == ["typo"]


def test_an_unplanned_analysis_is_marked_and_a_resolved_study_is_not(done):
    study = load_study(done.path)
    resolved = prepare(done.collected().frame, study).study.model_copy(update={"seed": 9})
    assert collected(done.path, resolved).part.findings == ()
    more = study.model_copy(update={"outcomes": study.outcomes | {"seconds": Outcome()}})
    found = collected(done.path, more)
    assert found.protocol["unplanned"] == ["outcomes.seconds: added"]
    assert [finding.check for finding in found.part.findings] == ["unplanned-analysis"]


def test_an_option_that_rescores_an_outcome_is_an_unplanned_analysis(done):
    study = apply_options(load_study(done.path), {"invalid": {"payoff": 1}})
    [departure] = collected(done.path, study).protocol["unplanned"]
    assert departure.startswith("outcomes.payoff.invalid")


def test_another_primary_outcome_is_a_departure_and_labels_are_not(done):
    done.edit("[outcomes.payoff]", '[outcomes.payoff]\nlabel = "payoff"')
    done.edit('primary_outcome = "followed"', 'primary_outcome = "won"')
    assert done.collected().protocol["unplanned"] == ['report.primary_outcome: "followed" → "won"']


def test_an_outcome_that_is_left_out_is_one_departure(done):
    study = load_study(done.path)
    fewer = {name: spec for name, spec in study.outcomes.items() if name != "payoff"}
    found = collected(done.path, study.model_copy(update={"outcomes": fewer}))
    assert found.protocol["unplanned"] == ["outcomes.payoff: removed"]


def test_the_outcome_that_a_planned_tag_adds_is_planned(small, server):
    small.add('[trails.tags.doubt]\nstems = ["perhaps"]')
    server.answer = lambda body: {"content": ROCK, "reasoning": "Perhaps."}
    assert small.ask(server).code == 0
    _, resolved = add_tags(small.collected().frame, load_study(small.path))
    assert "doubt" in resolved.outcomes
    assert collected(small.path, resolved).protocol["unplanned"] == []


def test_a_study_file_that_drifted_is_noticed(done):
    done.edit("blocks = 2", "blocks = 3")
    done.edit("max_tokens = 2048", "max_tokens = 9")
    assert checks(done) == ["changed-study"]
    assert done.collected().frame.height == 8
    assert "Changed since the lock: games.blocks: 2 → 3" in done.problems()
    assert "Changed since the lock: run.max_tokens: 2048 → 9" in done.problems()


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('condition = "neutral"', 'condition = "netural"', 'Did you mean "neutral"?'),
        ('"bluff", "notice"', '"bluff", "threat"', 'has no level "threat"'),
        ('"payoff = 1"', '"payof = 1"', 'no column "payof" (in the outcome won)'),
        ("[outcomes.followed]", "[outcomes.folowed]", 'there is no column "folowed"'),
        ("format = 1", 'compare = "x: condition=bluf vs condition=notice"', 'no level "bluf"'),
        ("format = 1", 'subgroup = "borad"', 'there is no column "borad"'),
    ],
)
def test_a_plan_that_cannot_be_analysed_is_not_locked(small, server, old, new, said):
    small.edit(old, new)
    ran = small.ask(server)
    assert (ran.code, server.count, read_lock(small.path)) == (2, 0, [])
    assert said in ran.err


def rewrite(study, lines, rehash=False):
    previous = ""
    for line in lines if rehash else ():
        del line["sha256"]
        previous = line["sha256"] = unordered_json_sha256([previous, line])
    study.log.write_text("".join(json.dumps(line) + "\n" for line in lines))


def test_an_edited_removed_or_doubled_line_is_found(done):
    lines = done.lines()
    rewrite(done, [*lines[:2], lines[2] | {"output_tokens": 1}, *lines[3:]])
    assert done.problems() == ["trials.jsonl: line 3 was edited, or a line before it was removed."]
    assert checks(done) == ["altered-log"]
    rewrite(done, lines[:4] + lines[5:])
    assert "line 5 was edited, or a line before it was removed" in done.problems()[0]
    rewrite(done, [*lines, dict(lines[0])], rehash=True)
    assert done.problems() == ["trials.jsonl: line 9 repeats an earlier trial."]
    assert done.collected().frame.height == 8


def test_verify_scores_every_raw_reply_again(done):
    lines = done.lines()
    lines[5]["choice"] = "paper"
    rewrite(done, lines, rehash=True)
    (problem,) = done.problems()
    assert "line 6 (choice is paper in the log, and should be rock)" in problem


def test_an_edited_or_missing_lock_is_found(done, server):
    (plan,) = (done.path / "lock").iterdir()
    done.edit('"target":"scissors"', '"target":"paper"', plan)
    assert "no longer matches its hash in the lock" in done.problems()[0]
    done.edit('"max_tokens": 2048', '"max_tokens": 512', "lock.json")
    assert "entry 1 no longer matches its hash" in done.problems()[0]
    (done.path / "lock.json").write_text("[]")
    assert "is damaged, or is not a matchlift lock" in done.run().err
    (done.path / "lock.json").unlink()
    assert done.problems() == ["trials.jsonl has no lock."]
    assert "has a trials.jsonl but no lock.json" in done.ask(server).err


def test_windows_line_ends_change_no_hash(done):
    for path in done.path.rglob("*.*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert (done.problems(), done.run().code) == ([], 0)


@pytest.mark.parametrize("name", ["lock.json", "trials.jsonl"])
def test_a_newer_format_is_refused(done, name):
    done.edit('"format": 2', '"format": 3', name)
    with pytest.raises(InputError, match=r"has format 3.*Upgrade matchlift"):
        done.collected()


def test_a_study_that_was_never_run_says_what_to_do(small):
    with pytest.raises(InputError, match=r"has no trials yet\. Collect them with: matchlift run"):
        small.collected()
    assert small.problems() == []


def test_another_coding_is_an_unplanned_analysis(done):
    done.edit('target = "label"', 'target = "from1"')
    assert done.collected().protocol["unplanned"] == ['coding.target: "label" → "from1"']


def test_verify_notices_that_the_run_settings_are_gone(done):
    text = (done.path / "study.toml").read_text(encoding="utf-8")
    done.edit(text[text.index("[run]") : text.index("[columns]")], "")
    assert "Changed since the lock: run.max_tokens: 2048 → not set" in done.problems()


def test_an_amendment_cannot_rewrite_a_match_that_was_played(new_study, server):
    study = new_study("rounds", "--matches", 2, "--rounds", 4)
    server.answer = lambda body: f"<think>Hm.</think>{ROCK}"
    study.ask(server)
    study.edit("allow_think = true", "allow_think = false")
    ran = study.run("--amend", "Stricter.")
    assert (ran.code, len(read_lock(study.path))) == (2, 1)
    assert "would no longer be the one played" in ran.err

    study.edit("allow_think = false", "allow_think = true")
    study.edit("habit = 0.8", "habit = 0.4")
    assert (study.run("--amend", "A weaker habit.").code, study.problems()) == (0, [])


def test_a_key_that_a_later_release_adds_is_locked_only_once_it_is_set(done):
    class Later(Study):
        tails: int = 2

    study = load_study(done.path)
    locked = read_lock(done.path)[-1].contents
    assert departures(locked.analysis, analysis_plan(Later(**dict(study)))) == []
    changed = analysis_plan(Later(**dict(study), tails=0))
    assert departures(locked.analysis, changed) == ["tails: not set → 0"]

    del locked.design["games"]["repetitions"]
    assert design_changes(locked.design, design(study)) == []
