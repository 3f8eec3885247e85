import re

import pytest
import vl_convert
from hypothesis import given, settings
from hypothesis import strategies as st

from matchlift.data.errors import InputError
from matchlift.data.numbers import SHARE
from matchlift.data.results.estimates import MeanRow
from matchlift.reports import notebook
from matchlift.reports.charts import fonts, plots, theme
from matchlift.reports.charts.labels import fitted

ROW = MeanRow(outcome="y", model="m", cell="", estimate=0.2, lower=0.1, upper=0.3, observed=0.25)


def test_every_chart_is_valid_vega_lite_under_its_files_name(awkward, published):
    named = notebook.charts(awkward)
    assert set(named) == {path.stem for path in published.glob("figures/*.pdf")}
    assert all("config" in chart.to_dict(validate=True) for chart in named.values())


def test_the_forest_plot_holds_the_estimates_and_the_unpooled_values(factorial):
    spec = notebook.plot_effects(factorial, outcome="score", term="calm[1]").to_dict()
    (values,) = spec["datasets"].values() if "datasets" in spec else [spec["data"]["values"]]
    (row,) = (
        factorial.tables["effects"].filter(outcome="score", term="calm[1]", model="m2").to_dicts()
    )
    drawn = [(each["lower"], each["x"], each["upper"]) for each in values if each["label"] == "m2"]
    assert drawn == [
        (row["lower"], row["estimate"], row["upper"]),
        (row["observed_lower"], row["observed"], row["observed_upper"]),
    ]


def test_plot_effects_takes_any_design(factorial, drift):
    assert len(notebook.plot_effects(factorial).to_dict()["vconcat"]) == 2
    assert "Change in score" in notebook.plot_effects(drift).to_json()
    with pytest.raises(InputError, match=r'no term "calm". They have: calm\[1\]'):
        notebook.plot_effects(factorial, term="calm")


@pytest.mark.parametrize(("models", "width"), [(1, 576), (40, 576), (6, 317)])
def test_long_names_and_cjk_fit_the_width(models, width):
    names = ["通义千问-对话模型" * 3, *(f"org/{'long-' * 6}{n}B{'-name' * 9}" for n in range(39))]
    marks = [plots.Mark(name, ROW, panel) for name in names[:models] for panel in "abc"]
    spec = theme.specification(plots.intervals(width, marks, SHARE, "Effect (points)"))
    assert (
        float(re.search(r'width="([\d.]+)"', vl_convert.vegalite_to_svg(spec))[1]) <= width * 1.03
    )


def test_shortened_names_keep_the_part_in_which_they_differ():
    labels = fitted([f"{'same-' * 12}{size}{'-tail' * 12}" for size in ("7B", "70B")], 170)
    assert ["70B" in label for label in labels.values()] == [False, True]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.sets(st.text("ab /-\n字", max_size=60), max_size=8), st.integers(5, 200))
def test_labels_are_distinct_and_two_lines_at_most(names, width):
    labels = fitted(names, width).values()
    assert len(set(labels)) == len(names)
    assert all(label.count("\n") <= 1 for label in labels)


def test_a_letter_that_no_font_has_is_noticed():
    assert fonts.drawable("a")
    assert not fonts.drawable("\U000e0ffe")
    assert fonts.missing_fonts("Latin only") == []
