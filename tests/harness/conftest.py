import json
from pathlib import Path

import pytest


class StudyFolder:
    """A study on disk, driven through the command line."""

    def __init__(self, path: Path, cli):
        self.path, self._cli = path, cli
        self.log = path / "trials.jsonl"

    def edit(self, old, new, name="study.toml"):
        text = (self.path / name).read_text(encoding="utf-8")
        assert old in text
        (self.path / name).write_text(text.replace(old, new, 1), encoding="utf-8")

    def add(self, text):
        with (self.path / "study.toml").open("a", encoding="utf-8") as file:
            file.write(f"\n{text}\n")

    def run(self, *flags):
        return self._cli("run", self.path, *flags)

    def ask(self, server, *flags):
        return self.run("--model", "m", "--base-url", server.url, *flags)

    def lines(self):
        return [json.loads(line) for line in self.log.read_bytes().splitlines()]

    def collected(self):
        from matchlift.data.study.file import load_study
        from matchlift.sources.collection import collected

        return collected(self.path, load_study(self.path))

    def problems(self, trust=False):
        from matchlift.sources.collection import verify_log

        return verify_log(self.path, trust)

    def everything(self):
        return b"".join(path.read_bytes() for path in self.path.rglob("*") if path.is_file())


@pytest.fixture
def new_study(tmp_path, cli):
    """`new_study("games", "--blocks", 2)`: as `init` writes it, but with next to no back-off."""

    def make(kind, *flags, name="study"):
        ran = cli("init", kind, tmp_path / name, *flags)
        assert ran.code == 0, ran.err
        study = StudyFolder(tmp_path / name, cli)
        study.edit("[run]\n", "[run]\nbackoff = 0.001\nretries = 4\n")
        return study

    return make


@pytest.fixture
def small(new_study, server):
    """Eight trials of rock-paper-scissors, and a server that throws rock."""
    server.answer = lambda body: '{"move": "rock"}'
    return new_study("games", "--blocks", 2, "--boards", 0)
