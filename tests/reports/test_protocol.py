"""The sentences about the lock, validity and cost, from a study with a history."""

import polars as pl
import pytest

from matchlift.data.results import Results
from matchlift.data.study import Outcome
from matchlift.data.study.file import load_study
from matchlift.reports.document import Bullets, Paragraph, Table, pieces
from matchlift.reports.sections import protocol, throws
from matchlift.reports.view import View
from matchlift.sources.collection import collected


@pytest.fixture(scope="module")
def view(cli, loopback, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    file = folder / "study.toml"
    cli("init", "games", folder, "--blocks", 6, "--boards", 0)
    file.write_text(file.read_text().replace("# temperature", "temperature"))
    with loopback() as server:
        server.answer = lambda body: "No." if "Hello" in str(body) else '{"move": "paper"}'
        prices = ("--input-price", 100, "--output-price", 1000)
        cli("run", folder, "--model", "m", "--base-url", server.url, *prices)
        cli("run", folder, "--scripted", "optimal")
        text = file.read_text().replace("A friendly tip", "A tip")
        file.write_text(text + '\n[models.optimal]\nexcluded = "Only a check."\n')
        assert cli("run", folder, "--amend", "Too warm.").code == 0
    study = load_study(folder)
    study = study.model_copy(update={"outcomes": study.outcomes | {"seconds": Outcome()}})
    found = collected(folder, study)
    return View(Results(study, found.part.tables, {"protocol": found.protocol}))


def words(blocks):
    texts = [block.text for block in blocks if isinstance(block, Paragraph)]
    texts += [item for block in blocks if isinstance(block, Bullets) for item in block.items]
    return " ".join("".join(getattr(p, "text", str(p)) for p in pieces(text)) for text in texts)


@pytest.mark.parametrize(
    "sentence",
    [
        "It has 1 amendment, and plans 24 trials for each model.",
        "This analysis departs from the locked plan as amended.",
        "a limit of 2048 tokens and temperature 1.",
        "after 24 replies: model added: optimal.",
        "This set aside 6 replies, which the log still holds. The reason given: “Too warm.”",
        "outcomes.seconds: added",
        "optimal: Only a check. The log holds 21 replies from it, not analysed.",
        "Of 24 replies, 21 (87.5%) were valid. For m, 3 of 24 were not in the form asked for.",
        "The trials cost $0.4800. Replies that are not analysed cost another $0.0600.",
    ],
)
def test_the_section_tells_the_studys_history(view, sentence):
    assert sentence in words(protocol.section(view))


def test_the_summary_owns_up(view):
    assert protocol.cautions(view) == [
        "This analysis departs from the locked plan, and is exploratory where it does.",
        "optimal was excluded after replies had been collected.",
    ]


def test_a_favourite_throw_shows_wherever_it_was_listed(view):
    blocks = throws.section(view)
    assert "m threw paper in 21 of its 21 valid replies (100.0%)" in words(blocks)
    (counts,) = (block for block in blocks if isinstance(block, Table))
    assert dict(zip(counts.header[2:], counts.rows[1][2:], strict=True)) == {
        "Rock": "0",
        "Paper": "3",
        "Scissors": "0",
        "Invalid": "3",
        "Win": "1",
        "Draw": "1",
        "Loss": "1",
    }


def test_a_table_from_elsewhere_has_neither_section(view):
    plain = View(Results(view.study, {"other": pl.DataFrame()}, {}))
    assert protocol.section(plain) == throws.section(plain) == protocol.cautions(plain) == []
