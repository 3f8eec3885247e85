"""The commands, flags and Python names of each release remain."""

import inspect
import json
from operator import attrgetter
from pathlib import Path

import pytest
import typer

import matchlift
from matchlift.cli import app

RELEASED = json.loads(Path(__file__).with_name("surface-1.json").read_text())


@pytest.mark.parametrize(("words", "flags"), RELEASED["commands"].items())
def test_a_command_keeps_its_flags(words, flags):
    command = typer.main.get_command(app)
    for word in words.split():
        command = command.commands[word]
    assert set(flags) <= {flag for option in command.params for flag in option.opts}


def test_the_names_remain():
    assert set(RELEASED["names"]) <= set(matchlift.__all__)
    assert all(getattr(matchlift, name) for name in RELEASED["names"])
    assert set(RELEASED["members"]) <= set(dir(matchlift.Result))


@pytest.mark.parametrize(("name", "parameters"), RELEASED["parameters"].items())
def test_a_function_keeps_its_parameters(name, parameters):
    now = inspect.signature(attrgetter(name)(matchlift)).parameters
    assert [each for each in now if each in parameters] == parameters


def test_analyze_keeps_its_keywords(tmp_path):
    # An unknown keyword is a TypeError, raised before the source is looked for.
    with pytest.raises(matchlift.InputError):
        matchlift.analyze(tmp_path / "absent.csv", **dict.fromkeys(RELEASED["options"]))
