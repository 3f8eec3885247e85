"""Tables and figures for print, from rows written by hand."""

import re
import subprocess
from dataclasses import replace
from itertools import product

import pytest
import vl_convert
from hypothesis import given, settings
from hypothesis import strategies as st

from matchlift.data.results import Part, Results
from matchlift.data.results.estimates import EffectRow, MeanRow
from matchlift.data.study import Study
from matchlift.reports import presenter
from matchlift.reports.charts.labels import text_width, wrapped
from matchlift.reports.charts.theme import specification
from matchlift.reports.document import Cell, Table
from matchlift.reports.presenter import tables
from matchlift.reports.tables import latex, layout, manuscript
from matchlift.reports.tables.headlines import headlines
from matchlift.reports.view import View

EFFECTS = {"a": {"x": 1, "y": 2}, "b": {"x": 3, "y": 9}, "c": {"x": -5, "y": 0.5}}


def numbers(value):
    own = {"estimate": value, "lower": value - 1, "upper": value + 1}
    return own | {
        "observed": value + 0.25,
        "observed_lower": value - 2,
        "observed_upper": value + 2,
    }


def study(effects=EFFECTS, **report):
    """Every model has 10 under the control."""
    rows = []
    for model, own in effects.items():
        rows.append(MeanRow(outcome="s", model=model, cell="p=none", **numbers(10)))
        for level, value in own.items():
            about = {"outcome": "s", "model": model}
            sides = {"control": 10, "treated": 10 + value, "n_items": 20}
            sides |= {"joint_lower": value - 3, "joint_upper": value + 3}
            rows += [
                EffectRow(**about, term=f"p[{level}]", kind="main", **numbers(value), **sides),
                MeanRow(**about, cell=f"p={level}", **numbers(10 + value)),
            ]
    spec = Study(factors={"p": "none"}, outcomes={"s": {}}, report=report)
    levels = {"p": ["none", *next(iter(effects.values()))]}
    return View(Results(spec, Part(rows=rows).tables, {"levels": levels, "n_kept": 9}))


def effects_of(view):
    return replace(tables.table(presenter.exhibits(view)[0]), name="t")


def printed(table):
    def text(cell):
        return str(cell) + "*" * (isinstance(cell, Cell) and cell.best)

    return [table.full_header, *([text(cell) for cell in row] for row in table.rows)]


def test_models_go_down_the_side_by_effect_and_contrasts_across():
    assert printed(effects_of(study())) == [
        ["Model", "Control", "x", "y"],
        ["b", "10.0", "+3.0 [2.0, 4.0]", "+9.0 [8.0, 10.0]*"],
        ["a", "10.0", "+1.0 [0.0, 2.0]", "+2.0 [1.0, 3.0]"],
        ["c", "10.0", "−5.0 [−6.0, −4.0]*", "+0.5 [−0.5, 1.5]"],
    ]


def test_the_study_chooses_the_order_and_the_columns():
    view = study(order={"models": ["c"]}, table_columns=["items"])
    assert printed(effects_of(view))[:3] == [
        ["Model", "x: Effect", "x: Items", "y: Effect", "y: Items"],
        ["c", "−5.0*", "20", "+0.5", "20"],
        ["a", "+1.0", "20", "+2.0", "20"],
    ]


def test_one_models_contrasts_go_down_the_side():
    assert printed(effects_of(study({"a": EFFECTS["a"]}))) == [
        ["Contrast", "Control", "Treated", "Effect"],
        ["x", "10.0", "11.0", "+1.0 [0.0, 2.0]"],
        ["y", "10.0", "12.0", "+2.0 [1.0, 3.0]"],
    ]


@pytest.mark.parametrize(("lower", "best"), [([], "b"), (["s"], "c")])
def test_the_best_mean_is_bold_unless_it_is_tied(lower, best):
    view = study(lower_is_better=lower)
    table = tables.table(presenter.exhibits(view)[1])
    assert table.header == ["Model", "none", "x", "y"]
    assert {row[0]: [cell.best for cell in row[1:]] for row in table.rows} == {
        model: [False, model == best, model == best] for model in "abc"
    }


@pytest.mark.parametrize(
    ("columns", "rows", "says"),
    [
        (2, 5, "Fits one column (3.3 in)."),
        (6, 5, "Uses the width of the page (6.5 in)."),
        (2, 90, "Fits one column (3.3 in), and breaks into 3 floats."),
        (12, 5, "Uses the width of the page (6.5 in), and breaks into 2 floats."),
    ],
)
def test_a_latex_table_says_where_it_fits_and_loses_no_cell(columns, rows, says):
    body = [["m", *(Cell(f"{r}.{c}", "[1.00, 2.00]") for c in range(columns))] for r in range(rows)]
    source = latex.table(Table("t", "Caption.", ["Model", *["c"] * columns], body), 3.3)
    assert source.splitlines()[0] == f"% {says}"
    assert ("{table*}" in source) == ("page" in says)
    for row, column in product(range(rows), range(columns)):
        assert len(re.findall(rf"[ }}]{row}\.{column}[ \\]", source)) == 1


def test_an_interval_goes_under_its_estimate_only_for_want_of_room():
    table = Table("t", "", ["Model", *"abc"], [["m", *[Cell("+10.5", "[10.0, 11.0]")] * 3]])
    assert [layout.fitting(table, inches).stacked for inches in (6, 3.3)] == [False, True]


def test_a_heading_breaks_before_its_bracket():
    assert layout.lines("Effect [95% CrI]", 52) == ["Effect", "[95% CrI]"]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.text("ab /-_", max_size=80), st.integers(10, 200))
def test_wrapped_text_fits_and_loses_nothing(text, width):
    lines = wrapped(text, width)
    assert "".join(lines.split()) == "".join(text.split())
    assert text_width(lines) <= width


def forest(view):
    (figure,) = presenter.figures(presenter.exhibits(view)[0])
    return figure


def drawn(chart):
    spec = specification(chart)
    (values,) = spec["datasets"].values() if "datasets" in spec else [spec["data"]["values"]]
    return values


def test_a_figure_is_whole_at_any_width_and_its_parts_share_their_axis():
    effects = {f"m{n}": {f"l{k}": k * 10 + n / 10 for k in range(4)} for n in range(17)}
    narrow, wide = (forest(study(effects, figure_width=inches)) for inches in (3.3, 6))
    assert len(drawn(narrow.chart)) == len(drawn(wide.chart)) == 17 * 4 * 2
    assert sum(len(drawn(part)) for part in narrow.parts) == 17 * 4 * 2
    svgs = [vl_convert.vegalite_to_svg(specification(part)) for part in narrow.parts]
    axes = [set(re.findall(r"linear scale with values from [^\"]*", svg)) for svg in svgs]
    assert len(axes) > 1 and len(set.union(*axes)) == 1


def test_the_unpooled_marks_are_optional_and_never_drawn_for_one_model():
    assert len(drawn(forest(study()).chart)) == 12
    assert len(drawn(forest(study(unpooled_marks=False)).chart)) == 6
    assert len(drawn(forest(study({"a": EFFECTS["a"]})).chart)) == 2


def test_two_studies_share_a_document(program, tmp_path):
    parts = []
    for prefix, effects in (("one", EFFECTS), ("two", {"a": {"x": 7, "y": 2}})):
        view = study(effects, prefix=prefix)
        files = manuscript.number_files(headlines(view))
        files |= manuscript.table_files(effects_of(view), view.study.report)
        assert f"\n{prefix}-effect-s-p-x-a: " in files["_variables.yml"].decode()
        assert "effect-s-p-x-a" in manuscript.names_in(files["numbers.csv"]).values()
        parts += [files["numbers.tex"].decode(), files["tables/t.tex"].decode()]
    said = r"\oneEffectSPXA, \twoEffectSPXA\ \twoEffectSPXAObservedInterval"
    said += r"\ \twoEffectSPXAJointUpper, Table~\ref{tbl:two-t}."
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n".join([start, *parts, said, r"\end{document}"]))
    for _ in range(2):
        command = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "paper"]
        assert b"multiply" not in subprocess.check_output(command, cwd=tmp_path)
    text = subprocess.check_output([program("pdftotext"), "paper.pdf", "-"], cwd=tmp_path).decode()
    assert "1.0, 7.0 [5.0, 9.0] 10.0, Table 2." in text
