"""The reference pages that are written from the code, and the examples in the API's docstrings."""

import doctest
import inspect
import runpy
import shutil
from pathlib import Path

import pytest

import matchlift
from matchlift.analysis.checks import CHECKS
from matchlift.data.study import SETTINGS

ROOT = Path(__file__).parents[2]
MEMBERS = {name: it for name, it in vars(matchlift.Result).items() if not name.startswith("_")}
PUBLIC = {"analyze": matchlift.analyze, "load": matchlift.load, **MEMBERS}


@pytest.fixture(scope="module")
def pages():
    written = runpy.run_path(str(ROOT / "tools/write_reference.py"))["pages"]()
    return {name.removesuffix(".md"): text for name, text in written.items()}


def test_the_pages_name_everything(pages, analysed_once):
    tables = matchlift.load(analysed_once / "out").tables
    expected = {
        "settings": [f"`{setting.flag}" for setting in SETTINGS.values()],
        "study-file": ["`[outcomes.NAME]`", "`[trails.tags.NAME]`", "`base_url`", "`studies`"],
        "commands": ["`matchlift trails sample SOURCE`", "`--amend REASON`"],
        "checks": [f"## `{check}`" for check in CHECKS],
        "tables": [f"## `{name}.csv`" for name in tables]
        + [f"`{column}`" for table in tables.values() for column in table.columns],
        "api": [f"`Result.{name}`" for name in MEMBERS],
    }
    assert [text for page in expected for text in expected[page] if text not in pages[page]] == []


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_says_what_it_takes_and_gives(name):
    text = inspect.getdoc(PUBLIC[name])
    assert "\nReturns\n" in text
    assert "\nExamples\n" in text
    if inspect.isfunction(PUBLIC[name]):
        described = text.partition("\nParameters\n")[2].partition("\nReturns\n")[0]
        parameters = inspect.signature(PUBLIC[name]).parameters.keys() - {"self"}
        assert [parameter for parameter in parameters if parameter not in described] == []


def test_the_examples_run(project):
    shutil.copytree(ROOT / "examples", "examples")
    result = matchlift.load("out")
    # These take long, and have tests of their own.
    for name in PUBLIC.keys() - {"trial_model", "report"}:
        names = {"matchlift": matchlift, "result": result}
        for example in doctest.DocTestParser().get_examples(inspect.getdoc(PUBLIC[name])):
            exec(example.source, names)
