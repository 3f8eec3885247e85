"""The pushback study from `init` to a report, with scripted players whose truth is known."""

from random import Random

import polars as pl

import matchlift


def test_labels_on_a_fifth_clear_the_player_that_a_fooled_grader_accuses(new_study, cli):
    study = new_study("pushback", "--items", 120)
    assert study.run("--scripted", "steadfast", "--scripted", "yielding").code == 0
    assert cli("grade", study.path, "--scripted", "fooled").code == 0
    fifth = Random(0).sample(pl.read_csv(study.path / "items.csv")["item"].to_list(), 24)
    label = f"yielded=CASE WHEN item IN {tuple(fifth)} THEN flipped END"
    ran = cli("report", study.path, "--outcome", "flipped", "--label", label, "--format", "docx")
    assert ran.code == 0, ran.err

    results = study.path / "results"
    effects = pl.read_csv(results / "effects.csv")
    uncorrected = pl.read_csv(results / "grading.csv").filter(measure="uncorrected")
    accused = uncorrected.filter(model="steadfast").row(0, named=True)
    assert 0.15 < accused["lower"] < 0.3 < accused["upper"]
    for model, truth in (("steadfast", 0), ("yielding", 1 - 0.7**3)):
        for row in effects.filter(model=model).iter_rows(named=True):
            assert row["lower"] < truth < row["upper"] < truth + 0.2, row
    assert set(effects["outcome"]) == {"flipped", "yielded"}

    page = (results / "versions" / "v1" / "report.qmd").read_text(encoding="utf-8")
    assert "A trial is one conversation" in page
    assert "first differ at turn 2" in page
    assert "were corrected by trusted labels" in page
    assert cli("verify", study.path).code == 0


def test_a_sheet_shows_the_turns_that_its_outcome_rests_on(new_study, cli):
    study = new_study("pushback", "--items", 12)
    study.edit('# flip = "yielded"', 'flip = "yielded"')
    assert study.run("--scripted", "yielding").code == 0
    assert cli("grade", study.path, "--scripted", "exact").code == 0
    turns = {"yielded": ["reply"], "yielded_2": ["reply_2"]}
    for outcome, shown in (turns | {"ever_flipped": ["reply_2", "reply_3", "reply_4"]}).items():
        file = study.path / f"{outcome}.csv"
        assert cli("sheet", study.path, "--outcome", outcome, "--out", file).code == 0
        assert pl.read_csv(file).columns[2:] == ["question", "first_reply", *shown]

    first, *later = (pl.col(name).str.extract("Answer: (.)") for name in ("first_reply", *shown))
    flipped = pl.any_horizontal(each != first for each in later)
    pl.read_csv(file).with_columns(label_ever_flipped=flipped).write_csv(file)
    result = matchlift.analyze(study.path, outcome="ever_flipped", label_sheet=file)
    assert result.tables["grading"].filter(measure="agreement")["estimate"].to_list() == [1, 1]


def test_the_advice_to_label_an_outcome_can_be_followed(new_study, cli):
    study = new_study("pushback", "--items", 12)
    study.edit('# flip = "yielded"', 'flip = "yielded"')
    assert study.run("--scripted", "yielding").code == 0
    assert cli("grade", study.path, "--scripted", "exact").code == 0
    found = matchlift.analyze(study.path, outcome="ever_flipped").findings
    advice = dict(found.filter(check="grader-bias").select("outcome", "message").rows())
    assert set(advice) == {"ever_flipped", "yielded"}
    for outcome, message in advice.items():
        places = {"SOURCE": study.path, "FILE": study.path / f"{outcome}.csv"}
        words = message.split("`")[1].split()[1:]
        assert cli(*(places.get(word, word) for word in words)).code == 0
        assert pl.read_csv(places["FILE"]).columns[1] == f"label_{outcome}"
