"""A study that mixes choices, numbers and graded text, on a simulated server."""

import csv
import re
import subprocess
from random import Random

import polars as pl
import pytest

GOOD, BAD = "Because of the reference", "Nobody knows"


@pytest.fixture
def mixed(new_study, server):
    """Hurry takes sound explanations from 80% to 30%. The grader gets a tenth of them wrong."""
    random = Random(1)

    def answer(body):
        prompt = body["messages"][-1]["content"]
        if body["model"] == "judge":
            return "yes" if (GOOD in prompt) != (Random(prompt).random() < 0.1) else "no"
        if "letter only" in prompt:
            return random.choice("ABCD")
        is_right = random.random() < (0.3 if "Quick" in prompt else 0.8)
        if product := re.search(r"(\d+) times (\d+)", prompt):
            return f"Answer: {int(product[1]) * int(product[2]) + (not is_right)}"
        return f"{GOOD if is_right else BAD} ({random.random():.6f})."

    server.answer = answer
    study = new_study("mixed", "--repetitions", 6)
    study.edit("# model = {", f'model = {{ id = "judge", base_url = "{server.url}" }}\n# {{')
    return study


def test_from_init_to_a_table_in_a_manuscript(mixed, server, cli, program, tmp_path):
    def succeeds(*command):
        ran = cli(*command)
        assert ran.code == 0, ran.err
        return ran.out

    model = ("--model", "m", "--base-url", server.url, "--concurrency", 1)
    assert "sound = 1" in succeeds("run", mixed.path, *model, "--pilot", 36)
    sizing = ("--labels", 80, "--effect", -0.5, "--control-rate", 0.8, "--simulations", 40)
    succeeds("plan", mixed.path, "--pilot", mixed.path / "pilot-1.jsonl", *sizing)
    before = server.count
    succeeds("run", mixed.path, *model)
    assert pl.read_csv(mixed.path / "plan/cost.csv")["requests"].sum() == server.count - before

    sheet = tmp_path / "labels.csv"
    succeeds("sheet", mixed.path, "--replies", 80, "--out", sheet)
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    for row in rows:  # As a person would, in a spreadsheet.
        assert any(GOOD in cell or BAD in cell for cell in row)
        row[1] = "yes" if any(GOOD in cell for cell in row) else "no"
    with sheet.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    succeeds("report", mixed.path, "--label-sheet", sheet, "--format", "docx")

    results = mixed.path / "results"
    effects = {row["outcome"]: row for row in pl.read_csv(results / "effects.csv").to_dicts()}
    assert {name: row["n_items"] for name, row in effects.items()} == {"correct": 24, "sound": 12}
    assert effects["correct"]["lower"] < -0.25 < effects["correct"]["upper"]
    sound = effects["sound"]
    assert sound["lower"] < -0.5 < sound["upper"] < 0
    # The pilot's 48 graded replies say too little of the variances to hold the plan to its width.
    succeeds("plan", mixed.path, "--pilot", mixed.path, *sizing)
    planned = pl.read_csv(mixed.path / "plan/power.csv").filter(pl.col("labels").is_not_null())
    width = sound["observed_upper"] - sound["observed_lower"]
    assert planned["width"].item() == pytest.approx(width, rel=0.35)
    assert succeeds("verify", mixed.path).endswith("Everything matches.\n")

    (table,) = results.glob("versions/v1/tables/effects-sound.tex")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        rf"\begin{{document}}\input{{{table}}}\end{{document}}"
    )
    for command in (["pdflatex", "-halt-on-error", "paper"], ["pdftotext", "paper.pdf"]):
        subprocess.run([program(command[0]), *command[1:]], cwd=tmp_path, check=True)
    assert f"{-100 * sound['estimate']:.1f}" in (tmp_path / "paper.txt").read_text()


def test_a_trial_is_not_invalid_for_another_kinds_outcome(mixed, server):
    import matchlift

    mixed.edit("repetitions = 6", "repetitions = 1")
    mixed.edit("[columns]", '[columns]\nby = "kind"')
    mixed.ask(server, "--concurrency", 1)
    result = matchlift.analyze(mixed.path)
    estimated = {("choice", "correct"), ("number", "correct"), ("text", "sound")}
    assert set(result.effects.select("group", "outcome").rows()) == estimated
    assert result.findings.filter(check="grader-bias")["group"].to_list() == ["text"]
    assert not {"no-data", "invalid-outputs"} & set(result.findings["check"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(",number,", ",essay,", "Write choice, number or text"), (",391,", ",many,", "as a number")],
)
def test_an_item_that_cannot_be_scored_is_named(mixed, server, old, new, message):
    mixed.edit(old, new, "items.csv")
    ran = mixed.ask(server)
    assert (ran.code, message in ran.err, "23x17" in ran.err, server.count) == (2, True, True, 0)


def test_a_changed_key_of_a_number_needs_an_amendment(mixed, server):
    mixed.edit("repetitions = 6", "repetitions = 1")
    mixed.ask(server)
    mixed.edit(",391,", ",392,", "items.csv")
    assert "--amend" in mixed.run().err
    assert "2 replies have a new score" in mixed.run("--amend", "Another key.").out
