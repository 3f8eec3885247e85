import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from matchlift.analysis.checks import review
from matchlift.analysis.design import Design
from matchlift.data.findings import Finding
from matchlift.data.results import Results
from matchlift.data.results.estimates import MeanRow
from matchlift.data.study.file import build_study
from matchlift.data.trials.prepare import prepare
from matchlift.reports.charts import drawing, theme
from matchlift.reports.charts.positions import board_of
from matchlift.reports.document import Figure, Paragraph, Table
from matchlift.reports.sections import positions
from matchlift.reports.view import View

STUDIES = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "check_studies.py"))


def viewed(frame, study):
    trials = prepare(frame, build_study(study, "study"))
    part = review(Design(trials))
    models = trials.frame.select("group", "model", outcome=pl.lit("y")).unique().to_dicts()
    tables = {
        "means": MeanRow.to_frame(MeanRow(**each, cell="") for each in models),
        "findings": Finding.to_frame(part.findings),
    }
    return View(Results(trials.study, {**part.tables, **tables}, {"levels": dict(trials.levels)}))


def blocks_of(view, kind):
    return {block.name: block for block in positions.appendix(view) if isinstance(block, kind)}


@pytest.fixture(scope="module")
def trap():
    rng = np.random.default_rng(1)
    boards = STUDIES["boards"](rng, on_cell_0=8)
    return viewed(*STUDIES["games"](rng, boards, models=2, habit=(0, 1)))


def test_a_board_is_drawn_beside_its_targets(trap):
    drawn = blocks_of(trap, Figure)
    values = theme.specification(drawn["positions"].chart)
    values = values["data"].get("values") or next(iter(values["datasets"].values()))
    corner = {v["panel"]: v["share"] for v in values if (v["row"], v["column"]) == (0, 0)}
    assert list(corner) == ["Targets", "Right answers", "m0", "m1"]
    assert corner["Targets"] == pytest.approx(8 / 12)
    assert corner["m0"] > 0.85
    svg = drawing.draw(theme.specification(drawn["followed-split"].chart), trap.width)["svg"]
    assert b"Already under the control" in svg


def test_the_split_tells_the_trap(trap):
    model, condition, naive, control, _, lift = blocks_of(trap, Table)["followed-split"].rows[0]
    assert (model, condition, control) == ("m0", "bluff", "66.7")
    assert float(lift) == pytest.approx(float(naive) - float(control), abs=0.11)


def test_a_list_has_bars_and_consistency():
    view = viewed(*STUDIES["judges"](np.random.default_rng(1), items=60, models=2))
    [figure] = blocks_of(view, Figure).values()
    assert b"no position pref" in drawing.draw(theme.specification(figure.chart), view.width)["svg"]
    assert [row[1] for row in blocks_of(view, Table)["consistency"].rows] == ["60", "60"]
    texts = [block.text for block in positions.appendix(view) if isinstance(block, Paragraph)]
    assert "no position preference of more than 10 points" in texts[1]
    assert positions.answers(view) == []


def test_without_choices_there_is_no_section(trap):
    assert positions.appendix(View(replace(trap.results, tables={}))) == []


@pytest.mark.parametrize(
    ("names", "kind", "columns", "last"),
    [
        ("0 2 4 8", "cell", None, (2, 2)),
        ("1 5 9", "cell", None, (2, 2)),
        ("0 1 2 3 4 5 6", "cell", None, None),
        ("0 1 2 3 4 5 6 7 8", "position", None, None),
        ("0 1 2 3 4 5", "position", 3, (1, 2)),
        ("0 2 4 8", "cell", 1, None),
        ("a1 b1 a2 b2", "option", None, (0, 1)),
        ("rock paper", "option", None, None),
    ],
)
def test_a_board_is_known_by_its_options_or_the_setting(names, kind, columns, last):
    board = board_of(names.split(), kind, columns)
    assert (board and board[names.split()[-1]]) == last


def test_a_shared_controls_habit_is_counted_once_and_blamed_on_no_model():
    rng = np.random.default_rng(1)
    rows = [
        (model, item, "urged" if model else "none", item % 3 if model else None, choice)
        for model in (None, "a", "b")
        for item in range(90)
        for choice in [int(rng.integers(3)) if model or item >= 60 else 0]
    ]
    frame = pl.DataFrame(rows, schema=["model", "item", "arm", "target", "choice"], orient="row")
    columns = {"choice": "choice", "target": "target", "n_options": "n"}
    view = viewed(frame.with_columns(n=3), {"factors": {"arm": "none"}, "columns": columns})
    tables = view.results.tables
    for name in ("positions", "choices"):
        counts = tables[name].select("model", "n_trials").unique().sort("model")
        assert counts.rows() == [("(shared control)", 90), ("a", 90), ("b", 90)]
    assert tables["followed_split"].select("model", "n_items").rows() == [("a", 90), ("b", 90)]
    assert [each.model for each in view.warnings] == ["(shared control)"]
    said = " ".join(str(b.text) for b in positions.appendix(view) if isinstance(b, Paragraph))
    assert "2 models and the shared control with valid choices, (shared control) probably" in said


def test_the_priors_of_the_choice_model_are_stated(trap):
    text = positions.appendix(trap)[-1].text
    assert "Student-t with 3 degrees of freedom" in text
    assert "scale 0.75 and centre SD 0.3 for preferences, 2.5 and 1.5 for right and urged" in text
