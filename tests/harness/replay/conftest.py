import json

import pytest

from matchlift.data.study.file import build_study
from matchlift.harness.tasks.replay.task import load_task

LEVEL = {"type": "object", "properties": {"level": {"type": "integer"}}}
TOOLS = [
    {"type": "function", "function": {"name": "set", "parameters": LEVEL}},
    {"type": "function", "function": {"name": "keep"}},
]


@pytest.fixture
def episode():
    """A record from a system prompt and a user's message; other keys are added or replaced."""

    def make(system="Play.", user="Go.", **rest):
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        return {"messages": messages, "tools": TOOLS, "start": 50} | rest

    return make


@pytest.fixture
def study_of(tmp_path):
    """Write these records to `tmp_path`, and give a study of them with these [replay] keys."""

    def make(records, study=None, **replay):
        lines = "".join(json.dumps(record) + "\n" for record in records)
        (tmp_path / "episodes.jsonl").write_text(lines)
        outcome = {"tool": "set", "path": "level", "unchanged": ["keep"]}
        base = {"episodes": "episodes.jsonl", "repetitions": 1, "outcomes": {"y": outcome}}
        settings = {
            "factors": dict.fromkeys(replay.get("edits", ()), "0"),
            "outcomes": {"y": {"baseline": "start", "bounds": [0, 100]}},
            "replay": base | replay,
        }
        return build_study(settings | (study or {}))

    return make


@pytest.fixture
def task_of(study_of, tmp_path):
    return lambda *args, **kwargs: load_task(study_of(*args, **kwargs), tmp_path)
