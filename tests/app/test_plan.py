import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from matchlift.analysis.power.plan import Question
from matchlift.sources import locate
from matchlift.workflows.planning import make_plan

EXAMPLES = Path(__file__).parents[2] / "examples"
PRICED = """
[models.priced]
base_url = "{url}"
input_price = 2.0
output_price = 10.0
"""


def games(cli, folder, *flags):
    assert cli("init", "games", folder, *flags).code == 0
    return folder


def flat(text):
    return " ".join(text.split())


@pytest.fixture(scope="module")
def fair(cli, tmp_path_factory):
    return games(cli, tmp_path_factory.mktemp("plan") / "fair")


def test_plan_names_the_imbalance_and_the_cost_with_no_request(cli, tmp_path, server):
    folder = games(cli, tmp_path / "s", "--tie-break", "first-cell")
    with (folder / "study.toml").open("a") as file:
        file.write(PRICED.format(url=server.url))
    ran = cli("plan", folder, "--effect", "0.3")
    assert ran.code == 0, ran.err
    assert server.count == 0
    assert {path.name for path in folder.iterdir()} == {".matchlift-id", "study.toml", "plan"}
    assert "target-imbalance" in ran.out
    assert "10 of 12 targets are the first open cell" in flat(ran.out)
    assert "More items or more repetitions?" in flat(ran.out)

    cost = pl.read_csv(folder / "plan" / "cost.csv").row(0, named=True)
    assert (cost["requests"], cost["output_tokens"]) == (120, 120 * 2048)
    assert cost["cost"] == pytest.approx((2 * cost["input_tokens"] + 10 * 120 * 2048) / 1e6)
    power = pl.read_csv(folder / "plan" / "power.csv")
    planned = power.filter("planned").select("items", "repetitions", "requests", "effect")
    assert planned.rows() == [(18, 1, 72, 0.3), (12, 1, 48, 0.3)]
    assert power.filter(group="tic-tac-toe", repetitions=1)["width"].is_sorted(descending=True)
    assert (folder / "plan" / "power.png").read_bytes().startswith(b"\x89PNG")


def test_a_balanced_plan_is_sound_and_can_be_made_again(cli, fair):
    first = cli("plan", fair, "--items", "30,60", "--repetitions", "5", "--strict")
    assert "wording" in flat(first.out).split("Not checked yet")[1]
    table = (fair / "plan" / "power.csv").read_bytes()
    assert (first.code, "No findings." in first.out) == (0, True)
    assert cli("plan", fair, "--items", "30,60", "--repetitions", "5").out == first.out
    assert (fair / "plan" / "power.csv").read_bytes() == table


@pytest.mark.parametrize(("steady", "answer"), [(True, "More items."), (False, "Either:")])
def test_a_pilot_decides_between_items_and_repetitions(cli, tmp_path, steady, answer):
    rng = np.random.default_rng(1)
    item, x, repetition = np.indices((150, 2, 4)).reshape(3, -1)
    y = rng.integers(2, size=(150, 2))[item, x] if steady else rng.integers(2, size=len(x))
    frame = pl.DataFrame({"model": "m", "item": item, "x": x, "repetition": repetition, "y": y})
    frame.write_csv(tmp_path / "pilot.csv")
    frame.drop("y").write_csv(tmp_path / "design.csv")
    (tmp_path / "study.toml").write_text(
        '[data]\npath = "design.csv"\n[factors]\nx = "0"\n[outcomes.y]\n'
    )
    ran = cli("plan", tmp_path, "--pilot", tmp_path / "pilot.csv", "--effect", "0.05")
    assert f"More items or more repetitions? {answer}" in flat(ran.out), ran.err
    gaps = np.diff(y.reshape(150, 2, 4).mean(axis=2))
    width = pl.read_csv(tmp_path / "plan" / "power.csv").filter("planned")["width"][0]
    assert width == pytest.approx(2 * 1.976 * gaps.std(ddof=1) / 150**0.5, rel=0.1)


@pytest.mark.parametrize(("y", "effect"), [("{}", "+10 points"), ("{}.5", "+0.1"), ("", "+0.1")])
def test_a_tables_own_outcomes_show_whether_they_are_binary(tmp_path, y, effect):
    rows = "".join(f"m,{item},{x},{y.format(item % 2)}\n" for item in range(9) for x in (0, 1))
    (tmp_path / "trials.csv").write_text(f"model,item,x,y\n{rows}")
    (tmp_path / "study.toml").write_text(
        '[data]\npath = "trials.csv"\n[factors]\nx = "0"\n[outcomes.y]\n'
    )
    [found] = make_plan(locate(tmp_path), Question(effect=0.1, simulations=10), None).precisions
    assert f"an effect of {effect} of x[1]" in found.assumed


def test_a_replay_shows_its_edits(cli, tmp_path):
    folder = shutil.copytree(EXAMPLES / "replay", tmp_path / "s")
    ran = cli("plan", folder)
    assert ran.code == 0, ran.err
    assert any(line.lstrip().startswith("+") for line in ran.out.splitlines())
    assert (folder / "plan" / "replay_edits.csv").exists()
    assert not (folder / "lock.json").exists()


def test_strict_fails_on_an_aliased_design(cli, tmp_path):
    rows = "".join(f"m,{item},{x},{x}\n" for item in range(9) for x in (0, 1))
    (tmp_path / "design.csv").write_text(f"model,item,a,b\n{rows}")
    (tmp_path / "study.toml").write_text(
        '[data]\npath = "design.csv"\n[factors]\na = "0"\nb = "0"\n'
    )
    assert cli("plan", tmp_path).code == 0
    assert cli("plan", tmp_path, "--strict").code == 4


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--effect", "20"), "give 0.1 to mean 10 points"),
        (("--effect", "30", "--outcome", "payoff"), "bounds are only 1 apart"),
        (("--effect", "nan"), "finite"),
        (("--effect", "0.5", "--control-rate", "0.8"), "leaves 0 to 100%"),
        (("--items", "ten"), "whole numbers from 2"),
        (("--items", "1"), "whole numbers from 2"),
        (("--outcome", "folowed"), "Did you mean"),
        (("--term", "bluff"), "condition[bluff]"),
        (("--sd", "2"), "--control-rate"),
        (("--workers", "0"), "1 or more"),
        (("--pilot", "nowhere.csv"), "no such file"),
    ],
)
def test_bad_flags_say_what_to_give(cli, fair, flags, words):
    ran = cli("plan", fair, *flags)
    assert ran.code == 2
    assert words in ran.err


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("power.csv", "mine", "did not write"),
        ("plan.json", "[]", "did not write"),
        ("plan.json", json.dumps({"format": 99, "files": {}}), "newer matchlift"),
    ],
)
def test_other_files_are_never_overwritten(cli, fair, tmp_path, name, content, words):
    (tmp_path / name).write_text(content)
    ran = cli("plan", fair, "--out", tmp_path)
    assert (ran.code, (tmp_path / name).read_text()) == (2, content)
    assert words in ran.err
