"""Each question reaches the terminal, the report's figures and tables, and the macros."""

from pathlib import Path

import polars as pl
import pytest

import matchlift
from matchlift.data.numbers import Interval, NumberFormat
from matchlift.reports import document as doc
from matchlift.reports.claims import deviation
from matchlift.reports.outline import outline
from matchlift.reports.presenter import answers
from matchlift.reports.sections import answer
from matchlift.reports.sections.methods import paragraph
from matchlift.reports.tables.headlines import headlines
from matchlift.reports.view import View

TRIALS = Path(__file__).parents[2] / "examples/prompts.csv"


def summary(results):
    return [doc.plain(told.statement.text) for told in answers.offered(View(results))]


@pytest.fixture(scope="module")
def result():
    return matchlift.analyze(
        TRIALS,
        outcome="score",
        factors={"prompt": "plain"},
        trend="shots",
        subgroup="task",
        trait="log(billions)",
        template="wording",
    )


def test_the_terminal_has_each_answer_and_a_slope_in_place_of_its_levels(result):
    text = " ".join(repr(result).split())
    for words in ("shots[slope]", "differ by “task”", "law - algebra", "with “log(billions)”"):
        assert words in text
    assert "shots[2]" not in text


def test_each_has_a_figure_a_table_and_macros(result):
    view = View(result._results)
    sections = outline(view).sections
    blocks = [block for section in sections for block in doc.walk(section.blocks)]
    names = {"trend-score-shots-slope", "subgroup-task-score", "trait-log-billions-score"}
    for kind in (doc.Figure, doc.Table):
        assert names | {"wordings-score"} <= {b.name for b in blocks if isinstance(b, kind)}
    macros = {each.name: each.text for each in headlines(view)}
    (row,) = result.tables["traits"].filter(term="prompt[expert]").to_dicts()
    written = float(macros["trait-score-prompt-expert-log-billions-slope"])
    assert written == pytest.approx(row["estimate"], abs=0.051)
    assert {
        "curve-score-shots-slope-4-all",
        "subgroup-score-prompt-expert-task-law-algebra-all",
        "wording-score-prompt-expert-population-all-interval",
    } <= macros.keys()


def test_a_trait_is_told_as_an_association(result):
    assert any("association among these models" in said for said in summary(result._results))


def test_a_trait_on_fewer_cells_than_the_effect_says_so(result):
    uneven = matchlift.analyze(
        pl.read_csv(TRIALS).remove(billions=1, shots=4),
        outcome="score",
        factors={"prompt": "plain", "shots": 0},
        trait="billions",
    )
    for one, said in ((uneven, True), (result, False)):
        blocks = answer.section(View(one._results))
        cautions = [doc.plain(item) for item in blocks[-1].items]
        assert any("billions" in caution and "cells" in caution for caution in cautions) == said


def test_the_methods_say_what_a_slope_is(result):
    assert "least-squares line through the level means" in doc.plain(
        paragraph(View(result._results))
    )


def test_a_spread_that_may_be_zero_is_given_as_a_bound():
    fmt = NumberFormat(digits=1)
    assert deviation(fmt, Interval(1.2, 0, 3.3)) == "between zero and 3.3"
    assert deviation(fmt, Interval(1.2, 0.4, 3.3)) == "1.2 [0.4, 3.3]"
