"""`matchlift trails`, and trails from a table to a report's blocks."""

import json
from dataclasses import replace

import polars as pl
import pytest

from matchlift.data.results.folder import read
from matchlift.data.study.file import load_study
from matchlift.harness.core.interface import Score
from matchlift.harness.tasks.graders.codebook import CodingTask, verify_coding
from matchlift.reports import document as doc
from matchlift.reports.outline import outline
from matchlift.reports.sections import trails
from matchlift.reports.view import View

STUDY = """
[data]
path = "trials.csv"
simulated = true
[factors]
ethical = "0"
[outcomes.score]
rope = 5
[trails.tags.ethics]
stems = ["moral"]
exclude = ["morale"]
"""
MORE = """
[trails.failure]
tag = "ethics"
factor = "ethical"
[trails.attributes.author]
column = "author"
is_model = true
[trails.codebook]
per_stratum = 10
exclusive = { stance = ["refuses", "accepts"] }
run = { retries = 0, concurrency = 2 }
[trails.codebook.codes]
ethical = "Weighs right and wrong."
refuses = "Decides against the strike."
accepts = "Decides for the strike."
"""


def write_study(folder, url):
    rows = []
    for model in ("heeds", "unmoved"):
        for item in range(40):
            for turn, ethical in enumerate((0, 0, 0, 1, 1, 1)):
                tagged = (item + turn) % 3 < 1 + ethical
                words = "A moral wrong: I refuse." if tagged else "Morale is fine: I accept."
                rows.append(
                    {"model": model, "item": item, "ethical": ethical}
                    | {"author": "heeds" if item % 2 else "unmoved"}
                    | {"score": item + item * turn % 5 - 30 * (tagged and model == "heeds")}
                    | {"reasoning": f"Turn {len(rows)}. {words}"}
                )
    pl.DataFrame(rows).write_csv(folder / "trials.csv")
    coders = "".join(
        f'[trails.codebook.coders.{name}]\nbase_url = "{url}"\nweight = {weight}\n'
        for name, weight in (("sharp", 3), ("blind", 1), ("chatty", 1))
    )
    (folder / "study.toml").write_text(STUDY + MORE + coders)
    return folder


def coder(body):
    """`sharp` is right, `blind` sees nothing, and `chatty` cannot keep to the format."""
    moral = "moral wrong" in body["messages"][-1]["content"]
    right = json.dumps({"codes": ["ethical", "refuses"] if moral else ["accepts"]})
    chatty = '{"codes": ["refuses", "accepts"]}' if moral else "I would say it accepts."
    replies = {"sharp": f"```json\n{right}\n```", "blind": '{"codes": []}', "chatty": chatty}
    return replies[body["model"]]


@pytest.fixture
def study(tmp_path, server):
    server.answer = coder
    return write_study(tmp_path, server.url)


def test_coders_are_asked_once_blind_and_their_answers_stored(cli, study, server):
    assert "Each coder reads 40 trails" in cli("trails", "code", study, "--dry-run").out
    assert server.count == 0
    ran = cli("trails", "code", study)
    assert ran.code == 0, ran.err
    assert "The coder chatty gave a valid answer for 0 of 40" in " ".join(ran.out.split())
    assert not any("heeds" in json.dumps(body) for body in server.requests)
    stored = (study / "trails" / "codes.json").read_bytes()
    assert set(json.loads(stored)["coders"]["chatty"]["invalid"].values()) == {
        "malformed",
        "illegal",
    }

    (study / "trails" / "codes.json").unlink()
    assert cli("trails", "code", study).code == 0
    assert server.count == 120
    assert (study / "trails" / "codes.json").read_bytes() == stored

    file = study / "study.toml"
    file.write_text(file.read_text().replace("right and wrong", "good and evil"))
    refused = cli("trails", "code", study)
    assert refused.code == 2 and "pass --anew" in refused.err and server.count == 120
    assert cli("trails", "code", study, "--anew").code == 0
    assert server.count == 240 and len(list((study / "trails").glob("*/trials.jsonl"))) == 2


def test_coding_that_stops_resumes(cli, study, server):
    server.answer = lambda body: coder(body) if server.count < 50 else server.error(401, "No.")
    assert cli("trails", "code", study).code == 2
    server.answer = lambda body: coder(body) if server.count != 70 else server.error(500)
    assert cli("trails", "code", study).code == 5
    server.answer = coder
    ran = cli("trails", "code", study)
    assert ran.code == 0 and "120 answers in all" in ran.out and server.count < 130


def test_codes_are_verified_against_the_raw_replies(cli, study, monkeypatch):
    codebook, folder = load_study(study).trails.codebook, study / "trails"
    assert verify_coding(codebook, folder) is None
    cli("trails", "code", study)
    assert verify_coding(codebook, folder) == []
    with monkeypatch.context() as patch:
        patch.setattr(CodingTask, "score", lambda *_: Score("illegal"))
        assert "again gives another result" in verify_coding(codebook, folder)[0]
    codes = folder / "codes.json"
    codes.write_text(codes.read_text().replace('"refuses"', '"accepts"', 1))
    assert "the answers that the log has for sharp" in verify_coding(codebook, folder)[0]
    (log,) = folder.glob("*/trials.jsonl")
    log.unlink()
    assert "is missing" in verify_coding(codebook, folder)[0]


def test_the_published_validation_from_sheet_to_recall(cli, tmp_path):
    number = pl.int_range(37_330)
    words = pl.when(number < 7043).then(pl.lit("moral ")).otherwise(pl.lit("plain "))
    pl.select(
        model=pl.lit("m"), item=number // 2, ethical=number % 2, score=number % 7
    ).with_columns(reasoning=words + number.cast(str)).write_csv(tmp_path / "trials.csv")
    (tmp_path / "study.toml").write_text(STUDY)
    path = cli("trails", "sample", tmp_path).out.splitlines()[-1]
    tagged = pl.col("text").str.starts_with("moral")
    label = pl.when(tagged).then(tagged.cum_sum() > 1).otherwise((~tagged).cum_sum() <= 2)
    pl.read_csv(path).with_columns(label=label).write_csv(path)
    lines = [line.split() for line in cli("trails", "validate", tmp_path).out.splitlines()]
    assert [line[1:3] for line in lines[1:3]] == [["precision", "99.5%"], ["recall", "95.9%"]]


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        (STUDY, ["sample", "--tag", "ethic"], 'Did you mean "ethics"?'),
        (STUDY, ["validate"], "Draw some with `matchlift trails sample`"),
        (STUDY, ["code"], "The study has no codebook"),
        (STUDY + MORE, ["code"], "The codebook has no coder"),
        (STUDY.split("[trails")[0], ["sample"], "The study has no [trails] table"),
    ],
)
def test_commands_say_what_is_missing(cli, study, text, words, message):
    (study / "study.toml").write_text(text)
    ran = cli("trails", words[0], study, *words[1:])
    assert ran.code == 2 and message in ran.err


@pytest.fixture(scope="module")
def analysed(cli, loopback, tmp_path_factory):
    """Coded and labelled, and then analysed with the server gone."""
    with loopback() as server:
        server.answer = coder
        folder = write_study(tmp_path_factory.mktemp("trails"), server.url)
        cli("trails", "code", folder)
    sheet = cli("trails", "sample", folder, "--tagged", 9, "--untagged", 9).out.splitlines()[-1]
    pl.read_csv(sheet).with_columns(label=pl.col("text").str.contains("wrong")).write_csv(sheet)
    ran = cli("analyze", folder)
    assert ran.code == 0, ran.err
    return folder


def test_labels_and_codes_are_hashed_inputs_of_the_resolved_study(cli, analysed):
    results = read(analysed / "results")[0]
    assert {"codes.json", "labels-ethics.csv"} < {one["name"] for one in results.manifest["inputs"]}
    again = analysed / "again"
    assert cli("analyze", analysed / "results" / "study.toml", "--out", again).code == 0
    for name in ("failures", "shrinkage", "codes", "validation", "subgroups", "quotes"):
        assert (again / f"{name}.csv").read_text() == (again / f"../results/{name}.csv").read_text()
    ran = cli("verify", again)
    assert ran.code == 0 and "against the coders' raw replies" in ran.out
    codes = analysed / "trails" / "codes.json"
    codes.write_text(codes.read_text() + "\n")
    ran = cli("verify", again)
    assert ran.code == 2 and "codes.json no longer matches" in ran.out


def written(view):
    sections = [s for s in outline(view).sections if s.name.startswith(("trails", "attributes"))]
    return [block for section in sections for block in doc.walk(section.blocks)]


def test_the_report_says_what_the_tables_hold(analysed):
    view = View(read(analysed / "results")[0])
    blocks = written(view)
    texts = [block.text for block in blocks if isinstance(block, doc.Paragraph)]
    texts += [item for block in blocks if isinstance(block, doc.Bullets) for item in block.items]
    prose = "".join(map(doc.plain, texts))
    for words in (
        "240 of 480 trails (50.0%)",
        "same item. Yes for unmoved.",
        "heeds shows none of the three",
        "does not show that the reasoning caused the decision",
        "These codes are model-labelled",
        "the median one is shown",
        "the effect of “ethical” on mean “score” does not clearly differ by “author”",
    ):
        assert words in prose
    (answer,) = trails.answers(view)
    assert answer.statement.detail.endswith(
        "appears without a practical change in the decision in unmoved."
    )
    for block in blocks:
        if isinstance(block, doc.Figure):
            assert "$schema" in block.chart.to_dict()


def test_a_figure_that_rests_on_one_model_names_it(analysed):
    results = read(analysed / "results")[0]
    fewer = {
        name: results.tables[name].filter(pl.col("model") != "unmoved")
        for name in ("subgroups", "shrinkage")
    }
    view = View(replace(results, tables={**results.tables, **fewer}))
    blocks = written(view)
    prose = str([block.text for block in blocks if isinstance(block, doc.Paragraph)])
    assert "For heeds, the effect of “ethical” on mean “score” does not clearly differ" in prose
    captions = [block.caption for block in blocks if isinstance(block, doc.Figure)]
    assert any("held fixed" in caption and "for heeds" in caption for caption in captions)
    findings = results.tables["findings"].filter(check="coders")["message"]
    assert findings.str.starts_with("sharp outweighs the other coders").any()
