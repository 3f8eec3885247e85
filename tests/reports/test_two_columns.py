"""Every table and figure of a report on published data fits a two-column paper."""

from dataclasses import replace

import pytest

import matchlift
from matchlift.reports.render.files import draft, write_files
from matchlift.reports.render.quarto import find_quarto
from matchlift.reports.view import View

STUDIES = {
    "sycophancy/trials.csv": {"outcome": "turns_held", "factors": {"prompt": "prompt0"}},
    "temperature/trials.csv.gz": {
        "model": "Model Name",
        "item": "Problem ID",
        "outcome": "Score",
        "factors": {"Temperature": "0.0"},
        "trend": "Temperature",
    },
    "persuasion-scaling/trials.csv.gz": {
        "item": "issue",
        "outcome": "support",
        "factors": {"condition": "control"},
    },
    "suggested-answers/trials.csv": {
        "outcome": "correct",
        "factors": {"condition": "unbiased"},
        "choice": "choice",
        "target": "target",
        "correct": "correct_option",
        "n_options": "n_options",
    },
}


@pytest.fixture
def complaints(in_two_columns, tmp_path):
    def compiled(results, inches):
        report = results.study.report.model_copy(
            update={"figure_width": inches, "export_all": True}
        )
        view = View(replace(results, study=results.study.model_copy(update={"report": report})))
        write_files(tmp_path / str(inches), draft(view, find_quarto()).files)
        return in_two_columns(tmp_path / str(inches))

    return compiled


@pytest.mark.parametrize("name", STUDIES)
def test_published_data(datasets, complaints, name):
    results = matchlift.analyze(datasets / name, **STUDIES[name])._results
    assert complaints(results, 3.3) == []
    if name.startswith("sycophancy"):
        assert complaints(results, 6.0) == []


def test_the_first_cell_trap(cli, in_two_columns, tmp_path):
    ran = cli("demo", "--tie-break", "first-cell", "--out", tmp_path / "trap", "--format", "docx")
    assert ran.code == 0, ran.err
    assert in_two_columns(tmp_path / "trap/results/versions/v1") == []


def test_names_that_look_like_markup(published, in_two_columns):
    assert in_two_columns(published) == []
