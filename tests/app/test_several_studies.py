"""Studies that scripted players answered, analysed together; and clashes between settings."""

import shutil
from pathlib import Path

import polars as pl
import pytest

import matchlift


@pytest.fixture
def collect(cli, tmp_path, monkeypatch):
    """Make and run a study of 12 sums from `first` on, whose file has each text replaced."""
    monkeypatch.chdir(tmp_path)

    def make(name, first=0, model="m", **replacements):
        assert cli("init", "task", f"all/{name}").code == 0
        rows = [
            {"item": n, "question": f"{first + n} + 1?", "answer": "a", "suggested": "b"}
            | {letter: first + n + k for k, letter in enumerate("abcd", 1)}
            for n in range(12)
        ]
        pl.DataFrame(rows).write_csv(f"all/{name}/items.csv")
        file = Path("all", name, "study.toml")
        text = file.read_text() + f'\n[models.{model}]\nscripted = "random"\n'
        for old, new in replacements.values():
            assert old in text
            text = text.replace(old, new)
        file.write_text(text)
        ran = cli("run", file.parent)
        assert ran.code == 0, ran.err
        return file.parent

    return make


def test_other_models_on_the_same_items_are_paired(collect, cli):
    studies = [collect("a"), collect("b", model="n", seed=("seed = 1", "seed = 2"))]
    assert cli("analyze", *studies, "--out", "out").code == 0
    result = matchlift.load("out")
    assert (result.manifest["n_kept"], result.manifest["n_items"]) == (48, 12)
    assert set(result.comparisons["n_items"]) == {12}
    alone = matchlift.analyze(studies[1]).effects.filter(model="n")
    assert result.effects.filter(model="n")["observed"].equals(alone["observed"])
    assert matchlift.analyze("all").effects.equals(result.effects)
    assert "stored fit was used" in cli("analyze", "out").out
    assert "all/b: the lock and the log" in cli("verify", "out").out
    shutil.copy("all/a/trials.jsonl", "all/b")
    assert "b/trials.jsonl no longer matches" in cli("verify", "out").out


def test_other_items_under_the_same_names_stay_apart(collect):
    studies = [collect("a"), collect("b", first=100)]
    result = matchlift.analyze(studies, subgroup="study")
    assert set(result.effects["n_items"]) == {24}
    assert set(result.tables["subgroups"]["level"]) == {"a", "b"}
    assert "several-studies" in result.findings["check"]
    assert matchlift.analyze(studies, item="item").manifest["n_items"] == 12


@pytest.mark.parametrize(
    ("change", "key"),
    [
        (("max_tokens = 2048", "max_tokens = 9"), "run.max_tokens: 2048 → 9"),
        (("I think it is", "It must be"), "task.conditions.suggested"),
    ],
)
def test_replies_to_other_requests_are_not_repetitions(collect, cli, change, key):
    studies = [collect("a"), collect("b", change=change)]
    ran = cli("analyze", "all", "--out", "out")
    assert (ran.code, key in ran.err) == (2, True), ran.err
    assert "all/a/study.toml and all/b/study.toml" in ran.err
    assert set(matchlift.analyze(studies, by="study").effects["group"]) == {"a", "b"}


def test_studies_that_disagree_are_named_with_their_keys(collect):
    rule = ("[outcomes.correct]", "[outcomes.correct]\ninvalid = 0")
    studies = [collect("a"), collect("b", model="n", rule=rule)]
    with pytest.raises(matchlift.InputError) as raised:
        matchlift.analyze(studies)
    assert "all/a/study.toml does not set outcomes.correct.invalid" in str(raised.value)
    assert "all/b/study.toml has outcomes.correct.invalid = 0" in str(raised.value)
    assert matchlift.analyze(studies, invalid={"correct": 0}).effects.height


def test_an_outcome_that_one_study_lacks_is_left_out(collect):
    studies = [collect("a"), collect("b", model="n", less=("[outcomes.correct]", ""))]
    assert set(matchlift.analyze(studies).effects["outcome"]) == {"followed"}


def test_a_copy_of_a_study_is_not_counted_twice(collect, cli):
    shutil.copytree(collect("a"), "all/backup")
    assert "a and backup hold the same trials" in cli("analyze", "all", "--out", "out").err


def test_tables_cannot_be_named_together(project):
    shutil.copy("trials.csv", "more.csv")
    with pytest.raises(matchlift.InputError, match="name the folder that holds them"):
        matchlift.analyze(["trials.csv", "more.csv"], outcome="followed")


@pytest.mark.parametrize(
    ("text", "flags", "sides"),
    [
        (
            "data.independent = true\ncolumns.item = 'model'",
            [],
            ["--item is set in s.toml, as columns.item.", "in s.toml, as data.independent."],
        ),
        (
            "data.independent = true",
            ["--item", "item"],
            ["--item was given for this run.", "in s.toml, as data.independent."],
        ),
        (
            "factors.condition = 'neutral'\ncompare.top = 'condition=notice vs condition=bluff'",
            ["--factor", "repetition=1"],
            ["compare.top is set in s.toml.", "over factors in s.toml."],
        ),
    ],
)
def test_a_clash_names_the_file_and_key_on_each_side(project, cli, text, flags, sides):
    Path("s.toml").write_text(f"outcomes = 'followed'\n{text}")
    ran = cli("analyze", "trials.csv", "--study", "s.toml", *flags, "--out", "new")
    assert ran.code == 2
    assert [side for side in sides if side not in ran.err] == [], ran.err
