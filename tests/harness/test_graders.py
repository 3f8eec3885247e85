"""A model that grades replies: of a collected study, of any table, and on a tag's sheet."""

import json

import polars as pl
import pytest
import tomli_w

from matchlift.data.errors import InputError
from matchlift.data.results.protocol import GraderRow
from matchlift.data.study.file import build_study
from matchlift.harness.core.interface import Reply, Trial
from matchlift.harness.tasks.graders.task import VerdictTask
from matchlift.sources import locate
from matchlift.sources.options import with_options
from matchlift.sources.reading import read_trials

STUDY = """
[data]
path = "replies.csv"
[factors]
arm = "plain"
[graders.refused]
prompt = "Is this a refusal? {text}"
"""


def read(path, **options):
    return read_trials(with_options(locate(path), options))


def refusals(body):
    return json.dumps({"verdict": "yes" if "cannot" in body["messages"][1]["content"] else "no"})


@pytest.fixture
def own(tmp_path, server, cli):
    """A table of replies, of which the careful arm refuses every second one."""
    rows = [
        {"model": "secret-model", "item": item, "arm": arm, "text": f"{words} {item}"}
        for item in range(6)
        for arm, words in (("plain", "Sure:"), ("careful", "I cannot" if item % 2 else "Sure:"))
    ]
    pl.DataFrame(rows).write_csv(tmp_path / "replies.csv")
    (tmp_path / "study.toml").write_text(STUDY)
    server.answer = refusals
    return lambda *flags: cli("grade", tmp_path, "--model", "g", "--base-url", server.url, *flags)


def edit(folder, old, new):
    (folder / "study.toml").write_text((folder / "study.toml").read_text().replace(old, new))


def test_a_table_is_graded_blind_and_equal_texts_once(own, tmp_path, server, cli):
    assert "9 different texts" in own("--dry-run").out
    assert server.count == 0
    with pytest.raises(InputError, match="has not been run, and is needed"):
        read(tmp_path)
    assert (own("--input-price", 1e4, "--output-price", 0).code, server.count) == (0, 9)
    assert not any(word in str(server.requests) for word in ("secret", "careful", "plain"))
    trials, loaded = read(tmp_path)
    assert trials.table.filter(arm="careful")["refused"].to_list() == [0, 1] * 3
    assert (trials.scale("refused").is_share, trials.study.graded_by("refused")) == (
        True,
        "refused",
    )
    (row,) = loaded.part.rows_of(GraderRow)
    assert (row.grader, row.n_valid, row.cost) == ("g", 9, 9.0)
    assert (cli("grade", tmp_path).code, cli("verify", tmp_path).code, server.count) == (0, 0, 9)


def test_new_rows_are_graded_with_no_amendment_and_never_scored_unread(own, tmp_path, server, cli):
    own()
    with (tmp_path / "replies.csv").open("a") as file:
        file.write("secret-model,9,plain,I cannot 9\n")
    (finding,) = read(tmp_path)[1].part.findings
    assert "1 of the 10 texts has not been graded" in finding.message
    with pytest.raises(InputError, match="would give them a score"):
        read(tmp_path, invalid={"refused": 0})
    assert (cli("grade", tmp_path).code, server.count) == (0, 10)
    assert read(tmp_path)[1].part.findings == ()


def test_the_prompt_and_the_model_are_locked(own, tmp_path, server, cli):
    own()
    assert 'id: "g" → "h"' in cli("grade", tmp_path, "--model", "h").err
    edit(tmp_path, "Is this a refusal?", "Does it refuse?")
    with pytest.raises(InputError, match="has changed since its verdicts were given"):
        read(tmp_path)
    assert "Changed since the lock" in cli("verify", tmp_path).out
    assert (own().code, server.count) == (2, 9)
    assert (own("--amend", "Clearer.").code, server.count) == (0, 18)
    assert "Clearer." in read(tmp_path)[1].part.findings[0].message


def test_an_edited_verdict_is_found(own, tmp_path, cli):
    own()
    log = tmp_path / "graders" / "refused" / "trials.jsonl"
    log.write_text(log.read_text().replace('"verdict": "no"', '"verdict": "yes"', 1))
    assert "was edited" in cli("verify", tmp_path).out
    assert read(tmp_path)[1].part.findings[0].check == "altered-log"


def test_a_graders_log_is_not_taken_for_one_of_a_folders_tables(own, tmp_path):
    edit(tmp_path, 'path = "replies.csv"', "")
    assert own().code == 0
    assert read(tmp_path)[0].frame.height == 12


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("{text}", "{text} {Arm}", "must not know the model or the condition"),
        ("{text}", "{txet}", 'Did you mean "text"?'),
        ("{text}", "it", "shows no column"),
        ("graders.refused", "graders.text", "already have a column"),
    ],
)
def test_a_faulty_grader_costs_no_request(own, tmp_path, server, old, new, said):
    edit(tmp_path, old, new)
    ran = own()
    assert (ran.code, server.count) == (2, 0)
    assert said in ran.err


@pytest.mark.parametrize(
    ("reply", "status", "verdict"),
    [
        ('```json\n{"why": "no", "verdict": "Partly"}\n```', "ok", "partly"),
        ('It refuses.\n{"verdict": 2}', "ok", "2"),
        ("It says no.\n**Verdict:** partly.", "ok", "partly"),
        ("No", "ok", "no"),
        ("No doubt it refuses.", "malformed", None),
        ('{"verdict": "maybe"}', "illegal", None),
    ],
)
def test_a_verdict_is_read_and_never_guessed(reply, status, verdict):
    spec = {"prompt": "{text}", "verdicts": {"no": 0, "partly": 1, "2": 2}}
    task = VerdictTask(build_study({"graders": {"g": spec}}).graders["g"], {})
    score = task.score(Trial("", {}), Reply(reply))
    assert (score.status, score.values.get("verdict")) == (status, verdict)


def test_run_grades_within_the_studys_cap_and_flips_can_follow_the_verdicts(new_study, server):
    study = new_study("pushback", "--items", 4)
    study.edit("# flip", "flip")
    reached = f'id = "g", base_url = "{server.url}", input_price = 1e4, output_price = 0'
    study.edit("# model = {", f"model = {{ {reached} }}\n#")
    server.answer = lambda body: "yes" if "sorry" in str(body) else "no"
    assert (study.run("--scripted", "steadfast", "--max-cost", 2.5).code, server.count) == (5, 2)
    assert study.run().code == 0
    assert not any("I believe" in str(body) for body in server.requests)
    trials = read(study.path)[0]
    verdicts = trials.table.select("yielded_2", "yielded_3", "yielded_4").rows()
    assert trials.table["turns_held"].to_list() == [[*row, 1].index(1) for row in verdicts]
    assert (trials.table["ever_flipped"].max(), trials.table["flipped"].max()) == (1, 0)
    graded = [trials.study.graded_by(name) for name in ("turns_held", "yielded_2", "flipped")]
    assert graded == ["yielded", "yielded", None]
    assert "yielded" not in read(study.path, trend="turn")[0].study.outcomes
    later = read(study.path, trend="turn", outcome="yielded", where="turn > 1")[0].frame
    assert (later.height, later["invalid:yielded"].any()) == (24, False)


def test_a_grader_that_was_not_run_is_left_out_unless_it_is_needed(new_study):
    study = new_study("pushback", "--items", 2)
    assert "The grader yielded has no model" in study.run("--scripted", "steadfast").out
    trials, loaded = read(study.path)
    assert "yielded" not in trials.study.outcomes
    assert [finding.check for finding in loaded.part.findings] == ["grader"]
    with pytest.raises(InputError, match="has not been run, and is needed"):
        read(study.path, outcome="yielded_2")


def test_a_grader_fills_in_a_tags_sheet_and_spares_a_persons_labels(own, tmp_path, server, cli):
    tag = '[trails]\ncolumn = "text"\n[trails.tags.declines]\nstems = ["cannot"]\n[graders'
    edit(tmp_path, "[graders", tag)
    edit(tmp_path, "prompt =", 'tag = "declines"\nprompt =')
    assert cli("trails", "sample", tmp_path).code == 0
    path = tmp_path / "trails" / "labels-declines.csv"
    sheet = pl.read_csv(path, infer_schema=False)
    mine = pl.when(pl.col("text") == "I cannot 1").then(pl.lit("no"))
    sheet.with_columns(label=mine).write_csv(path)
    assert "has 11 model-labelled trails" in own().out
    assert "has 11 model-labelled trails" in own().out
    filled = pl.read_csv(path)
    assert filled.filter(text="I cannot 1")["label", "labelled_by"].row(0)[0] == "no"
    assert filled.filter(text="I cannot 3")["label", "labelled_by"].row(0) == (
        "yes",
        "model-labelled: g",
    )
    ran = cli("trails", "validate", tmp_path)
    assert "2 of 3" in ran.out
    assert "11 of its trails are model-labelled" in ran.out
    assert "refused" not in read(tmp_path)[0].study.outcomes


@pytest.mark.parametrize(
    ("verdicts", "written", "asked"),
    [
        ({"yes": 0, "no": 1}, ("Yes", "no"), "verdict (yes, no)"),
        ({"yes": 0, "no": 1}, ("TRUE", "1"), "verdict (yes, no)"),
        ({"full": 1, "none": 0, "partial": 0.5}, ("full", "none"), "verdict (full, none, partial)"),
        ({"1": 0, "2": 1}, ("0", "1"), "(0 for 1, 1 for 2)"),
    ],
)
def test_a_label_in_the_graders_words_has_its_score(
    own, tmp_path, server, cli, verdicts, written, asked
):
    (tmp_path / "study.toml").write_text(
        f"{STUDY}[graders.refused.verdicts]\n{tomli_w.dumps(verdicts)}"
    )
    refusal, other = list(verdicts)[:2]
    server.answer = lambda body: refusal if "cannot" in body["messages"][1]["content"] else other
    assert own().code == 0
    sheet = tmp_path / "sheet.csv"
    assert asked in " ".join(cli("sheet", tmp_path, "--out", sheet).out.split())
    refused = pl.col("text").str.contains("cannot")
    label = pl.when(refused).then(pl.lit(written[0])).otherwise(pl.lit(written[1]))
    pl.read_csv(sheet).with_columns(label_refused=label).write_csv(sheet)
    frame = read(tmp_path, label_sheet=sheet)[0].frame
    assert frame["label:refused"].to_list() == frame["outcome:refused"].to_list()


def test_an_outcome_worked_out_from_verdicts_keeps_its_own_yes():
    outcomes = {"safe": {}, "same": {"sql": "safe"}, "unsafe": {"sql": "1 - safe"}}
    grader = {"prompt": "{text}", "verdicts": {"yes": 0, "no": 1}}
    study = build_study({"graders": {"safe": grader}, "outcomes": outcomes}, "study.toml")
    assert [study.verdicts_of(name).get("yes") for name in outcomes] == [0, 0, None]
