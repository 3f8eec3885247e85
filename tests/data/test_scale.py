import json

import polars as pl
import pytest

from matchlift.data.scale import Scale, stored_scale
from matchlift.data.study import Outcome


def scale(values, **settings):
    return Scale.of(Outcome(kind="numeric", **settings), pl.Series(values, dtype=pl.Float64))


@pytest.mark.parametrize(
    ("values", "settings", "expected"),
    [
        ([0, 0.5, 1, None], {}, Scale("ordered", (0, 1), 0.5)),
        ([1, 2, 5], {}, Scale("ordered", None, 1)),
        ([2, 3], {"bounds": (1, 7)}, Scale("ordered", (1, 7), 1)),
        ([2, 3], {"bounds": (0, 100)}, Scale("count", (0, 100), 1)),
        ([0, 3, 250, 251], {}, Scale("count", None, 1)),
        ([0.001, 0.0137, 0.02], {}, Scale()),
        ([0, 0.137, 0.9], {}, Scale("continuous", (0, 1))),
        ([1, 2, 3], {"baseline": "before"}, Scale("ordered", None, 1, is_change=True)),
        ([], {}, Scale()),
    ],
)
def test_the_values_and_settings_decide_the_scale(values, settings, expected):
    assert scale(values, **settings) == expected


def test_a_change_spans_both_ways_and_has_no_bounds():
    change = scale([10, 20], bounds=(0, 100), baseline="before")
    assert (change.bounds, change.span(pl.Series([10.0]))) == (None, (-100, 100))


def test_a_scale_survives_the_manifest_and_older_results_fall_back_on_the_study():
    payoff = scale([0, 0.5, 1])
    manifest = json.loads(json.dumps({"scales": {"payoff": payoff.to_json()}}))
    assert stored_scale(manifest, Outcome(), "payoff") == payoff
    assert stored_scale({}, Outcome(kind="binary"), "won") == Scale("binary", (0.0, 1.0), 1.0)
    assert stored_scale({}, None, "composite") == Scale()
