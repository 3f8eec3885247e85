"""What the web page is given for comparing two models, where a change of sign would be wrong."""

from dataclasses import replace

import pytest

from matchlift.data.results.beyond_means import WinChanceRow
from matchlift.data.results.estimates import ComparisonRow, DifferenceRow
from matchlift.data.results.questions import RatioRow
from matchlift.reports.render.pairs import pairs
from matchlift.reports.view import View


def only_quantity(results, edited, *rows):
    tables = {row.TABLE: type(row).to_frame([row]) for row in rows}
    shown = pairs(View(edited(results, comparisons=ComparisonRow.to_frame(), **tables)))
    assert shown["models"] == ["m1", "m2"]
    (quantity,) = shown["quantities"]
    numbers = {pair: list(map(float, values[:3])) for pair, values in quantity["pairs"].items()}
    return quantity["reference"], numbers


def test_the_other_order_of_a_chance_is_its_complement(factorial, edited):
    row = WinChanceRow(model="m1", other="m2", estimate=0.7, lower=0.6, upper=0.75)
    assert only_quantity(factorial, edited, row) == (50, {"0 1": [70, 60, 75], "1 0": [30, 25, 40]})


def test_the_other_order_of_a_ratio_is_its_reciprocal(factorial, edited):
    numbers = {"estimate": 2.0, "lower": 1.25, "upper": 4.0}
    ratio = RatioRow(outcome="fine", scale="ratio", term="calm[1]", model="m1", **numbers)
    pair = replace(DifferenceRow.of(ratio), model="m1", other="m2", **numbers)
    reference, shown = only_quantity(factorial, edited, ratio, pair)
    assert (reference, shown["1 0"]) == (1, pytest.approx([0.5, 0.25, 0.8]))
