import gzip
import json
import tracemalloc

import pytest

from matchlift.data.errors import InputError
from matchlift.data.study.file import dump_study, parse_study
from matchlift.harness.tasks.replay.episodes.episode import read_episodes
from matchlift.harness.tasks.replay.recorded import as_recorded, read_recorded
from matchlift.harness.tasks.replay.task import load_task

USER = {"role": "user", "content": "Café \u2028 ok"}
RECORDS = [{"id": name, "messages": [USER]} for name in ("a", "b")]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


def read(tmp_path, *records):
    (tmp_path / "e.jsonl").write_text("\n".join(map(json.dumps, records)))
    return list(read_episodes(tmp_path / "e.jsonl"))


def said(level, **rest):
    call = {"id": "1", "function": {"name": "set", "arguments": {"level": level}}}
    return {"role": "assistant", "tool_calls": [call]} | rest


@pytest.mark.parametrize(
    "data",
    [
        LINES.encode(),
        LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        gzip.compress(LINES.encode()),
        json.dumps(RECORDS).encode(),
        json.dumps(RECORDS, indent=2).encode(),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS).encode(),
    ],
    ids=["plain", "windows", "utf16", "gzip", "list", "indented", "jq"],
)
def test_files_as_people_save_them(tmp_path, data):
    (tmp_path / "e.jsonl").write_bytes(data)
    got = [(one.id, one.messages) for one in read_episodes(tmp_path)]
    assert got == [("a", [USER]), ("b", [USER])]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (LINES[:-9].encode(), "line 2, column .* not valid JSON"),
        (b'\n{"messages": oops}\n' + LINES.encode(), "line 2, column .* not valid JSON"),
        (LINES.replace("\u2028", "").encode("cp1252"), "Save it as UTF-8"),
        (gzip.compress(LINES.encode())[:-12], "damaged gzip"),
        (b"[" * 100_000, "nested more than the limit"),
        (b"1\n2\n", "line 1: an episode must be a JSON object"),
        (b'{"prompt": "x"}', 'line 1: there is no "messages", only prompt'),
        (b'{"messages": []}', "there is no prompt"),
        (b'{"messages": [{"role": "human"}]}', "message 1 has the role 'human'"),
        (b'{"messages": [{"role": "user"}]}', "message 1 has no content"),
        (b'{"messages": [{"role": "user", "content": [{"type": "tool_use"}]}]}', "'tool_use'"),
        (b'{"messages": [{"role": "tool", "content": "x", "tool_call_id": "7"}]}', "the call '7'"),
        (json.dumps({"messages": [said(1), USER]}).encode(), "the tool call '1' has no result"),
        (json.dumps({"messages": [USER], "tools": [{}]}).encode(), "tool 1 has no name"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_name_the_place_and_cause(tmp_path, data, message):
    (tmp_path / "e.jsonl").write_bytes(data)
    with pytest.raises(InputError, match=f"e.jsonl.*{message}"):
        list(read_episodes(tmp_path / "e.jsonl"))


def test_requests_and_replies_in_their_usual_wrappings(tmp_path):
    request = {"model": "m", "messages": [USER], "functions": [{"name": "set"}]}
    completion = {"choices": [{"message": said(7)}]}
    episodes = read(
        tmp_path,
        request | {"messages": [USER, said(7, weight=1)]},
        {"custom_id": "x", "body": request, "response": {"status_code": 200, "body": completion}},
        {"request": request | {"metadata": {"id": 4.0}}, "response": completion},
    )
    assert [one.id for one in episodes] == ["e-1", "x", "4"]
    for one in episodes:
        assert one.messages == [USER]
        assert one.tools == [{"type": "function", "function": {"name": "set"}}]
        assert one.fields["original_model"] == one.answer.model == "m"
        assert one.answer.messages[0]["tool_calls"][0]["function"]["arguments"] == '{"level":7}'


def test_vox_deorum_steps_become_chat_messages(tmp_path):
    ids = [{"toolCallId": name, "toolName": "look"} for name in "ab"]
    outputs = [{"type": "json", "value": {"é": 1}}, {"type": "text", "value": "none"}]
    thought = [{"type": "reasoning", "text": "Hm."}, {"type": "text", "text": "Looking."}]
    calls = [{"type": "tool-call", "input": {"at": 1}} | one for one in ids]
    results = [{"type": "tool-result", "output": o} | i for i, o in zip(ids, outputs, strict=True)]
    messages = [
        USER | {"providerOptions": {"cache": True}},
        {"role": "assistant", "content": thought + calls},
        {"role": "tool", "content": results},
    ]
    about = {"row": {"game_id": "g", "player_id": "2", "turn": "9"}, "originalModel": "p/m@high"}
    prompt = {"system": ["One.", "Two."], "messages": messages}
    function = {"name": "look", "arguments": '{"at":1}'}
    for episode in read(tmp_path, about | {"original": prompt}, about | prompt):
        assert (episode.id, episode.fields["original_model"]) == ("g-p2-t9", "p/m")
        assert episode.messages == [
            {"role": "system", "content": "One.\nTwo."},
            USER,
            {
                "role": "assistant",
                "content": [{"type": "text", "text": "Looking."}],
                "reasoning_content": "Hm.",
                "tool_calls": [{"id": i, "type": "function", "function": function} for i in "ab"],
            },
            {"role": "tool", "tool_call_id": "a", "content": '{"é":1}'},
            {"role": "tool", "tool_call_id": "b", "content": "none"},
        ]


def test_fields_become_typed_columns_without_prose_or_clashes(task_of, episode):
    records = [
        episode(user=f"Level: {n}\r\nGo", id=n, status="won", mixed=mixed, essay="x" * 500)
        for n, mixed in ((7, 1), (8, "007"))
    ]
    trials = task_of(records, fields={"start": r"^Level: (\d+)$"}).trials()
    assert trials[0].columns == {
        "item": "7",
        "repetition": 1,
        "start": 7.0,
        "id": 7,
        "recorded_status": "won",
        "mixed": "1",
    }
    assert trials[1].columns["mixed"] == "007"


@pytest.mark.parametrize(("user", "seen"), [("none", "nothing"), ("L 1\nL 2", r"several values")])
def test_a_field_has_exactly_one_value(task_of, episode, user, seen):
    with pytest.raises(InputError, match=f"line 1: the pattern .* finds {seen}"):
        task_of([episode(user=user)], fields={"start": r"L (\d)"})


def test_recordings_of_one_prompt_are_one_episode(task_of, episode):
    (trial,) = task_of([episode(id="a", take=1), episode(id="a", take=2)]).trials()
    assert "take" not in trial.columns
    clash = [episode(id="a", turn=1), episode("Other", id="a", turn=2)]
    with pytest.raises(InputError, match=r'line 2 are both the episode "a".*`id` under \[replay\]'):
        task_of(clash)
    assert [one.columns["item"] for one in task_of(clash, id=["id", "turn"]).trials()] == [
        "a-1",
        "a-2",
    ]


def test_few_prompts_are_in_memory_and_a_changed_file_changes_no_request(
    study_of, episode, tmp_path
):
    size = 200_000
    records = [episode(user=f"{n}" + "x" * size) for n in range(60)]
    study = study_of(records, edits={"a": {"replace": "Play", "by": "Rule"}})
    tracemalloc.start()
    try:
        task = load_task(study, tmp_path)
        (tmp_path / "episodes.jsonl").write_text("gone")
        lengths = {len(task.render(one).messages[1]["content"]) for one in task.trials()}
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert lengths == {size + 1, size + 2}
    assert peak < 20 * size


def test_recorded_replies_are_scored_like_fresh_ones(study_of, episode, tmp_path):
    cut = {"choices": [{"message": said(5), "finish_reason": "length"}]}
    responses = [said(70, content="<think>Why.</think>"), said(60), said(900), "No.", cut, None]
    records = [
        episode(id=name, model="m", response=response)
        for name, response in zip("aabcde", responses, strict=True)
    ]
    study = as_recorded(study_of(records, edits={"a": {"remove": "never there"}}))
    assert study.factors == {}
    assert as_recorded(parse_study(dump_study(study))) == study
    recorded = read_recorded(tmp_path, study)
    assert recorded.frame.select("item", "repetition", "status", "y", "reasoning").rows() == [
        ("a", 1, "ok", 70, "Why."),
        ("a", 2, "ok", 60, None),
        ("b", 1, "illegal", None, None),
        ("c", 1, "malformed", None, None),
        ("d", 1, "truncated", None, None),
    ]
    counts = dict(recorded.part.tables["replay_calls"].select("how", "n").rows())
    assert counts == {"set": 2, "out_of_range": 1, "no_call": 1, "truncated": 1}
    assert "1 of the 6 recordings hold no reply" in recorded.part.findings[-1].message
    with pytest.raises(InputError, match="nothing to run"):
        load_task(study, tmp_path)
    with pytest.raises(InputError, match="no episode holds a reply"):
        read_recorded(tmp_path, study_of([episode()]))


@pytest.mark.parametrize("closing", [[], [{"role": "assistant", "content": "Done."}]])
def test_a_whole_transcript_does_not_replay_its_own_decision(
    episode, study_of, task_of, tmp_path, closing
):
    record = episode(model="m")
    prompt = list(record["messages"])
    call = {"id": "c", "function": {"name": "set", "arguments": '{"level": 90}'}}
    record["messages"] += [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "ok"},
        *closing,
    ]
    (finding,) = task_of([record]).about().findings
    assert finding.check == "decision-in-prompt" and 'reply = "turn"' in finding.message
    task = task_of([record], reply="turn")
    assert task.render(task.trials()[0]).messages == prompt and not task.about().findings
    frame = read_recorded(tmp_path, study_of([record], reply="turn")).frame
    assert frame["model", "y"].rows() == [("m", 90)]
    again = record | {"response": {"role": "assistant", "tool_calls": [call]}}
    assert not task_of([again]).about().findings


def test_a_recorded_reply_that_was_cut_short_is_judged_as_a_fresh_one(episode, study_of, tmp_path):
    call = {"id": "c", "function": {"name": "set", "arguments": '{"level": 9}'}}
    choice = {"message": {"tool_calls": [call]}, "finish_reason": "max_tokens"}
    frame = read_recorded(tmp_path, study_of([episode(response={"choices": [choice]})])).frame
    assert frame["status", "y"].rows() == [("truncated", None)]
