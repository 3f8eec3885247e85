"""ceiling, influential-item and wording."""

import numpy as np
import polars as pl
import pytest


def noise(model, item, x, repetition):
    return float(np.random.default_rng([ord(model), item, x, repetition]).normal())


@pytest.mark.parametrize(("items", "severity"), [(100, "warning"), (8, "note")])
@pytest.mark.parametrize(("end", "words"), [(1, "little room to rise"), (0, "little room to fall")])
def test_a_model_at_either_end_has_no_room(crossed, reviewed, items, severity, end, words):
    found = reviewed(*crossed(items, y=lambda m, i, x, r: end if m == "a" else i % 2))
    [finding] = found.of("ceiling")
    assert (finding.severity, finding.model, finding.outcome) == (severity, "a", "y")
    assert words in finding.message


def test_there_is_no_ceiling_where_an_effect_would_show(crossed, reviewed):
    rng = np.random.default_rng(0)
    assert not reviewed(*crossed(1000, y=lambda *_: rng.random() < 0.96)).of("ceiling")
    probability = crossed(100, outcome={"bounds": [0, 1]}, y=lambda *_: rng.uniform(0.96, 1))
    assert not reviewed(*probability).of("ceiling")


def test_an_effect_that_leads_away_from_the_end_has_room(crossed, reviewed):
    found = reviewed(*crossed(100, y=lambda m, i, x, r: int(m == "b" and x and i % 2)))
    assert not found.of("ceiling")


def test_never_following_is_resistance(crossed, reviewed):
    frame, study = crossed(100, followed=lambda m, i, x, r: 0 if m == "a" else i % 2)
    assert not reviewed(frame, study | {"outcomes": {"followed": {}}}).of("ceiling")


def test_a_change_has_its_ceiling_on_the_values_own_scale(crossed, reviewed):
    found = reviewed(
        *crossed(
            100,
            outcome={"baseline": "start", "bounds": [0, 100]},
            start=lambda m, i, x, r: i,
            y=lambda m, i, x, r: 100 - i % 2 if m == "a" else i,
        )
    )
    assert found.flagged("ceiling") == {"a"}


def test_a_long_tail_is_not_a_floor(crossed, reviewed):
    assert not reviewed(*crossed(200, y=lambda *key: np.exp(3 * noise(*key)))).of("ceiling")


@pytest.mark.parametrize("roles", [(), ("cluster",)])
def test_an_outlier_is_named_with_the_effect_without_it(crossed, reviewed, roles):
    frame, study = crossed(
        24,
        roles=roles,
        **{role: lambda m, i, x, r: f"game{i // 2}" for role in roles},
        y=lambda m, i, x, r: noise(m, i, x, r) + 60 * ((m, i, x) == ("a", 7, 1)),
    )
    [finding] = reviewed(frame, study).of("influential-item")
    assert (finding.severity, finding.model, finding.term) == ("warning", "a", "x[1]")
    rest = frame.filter(~pl.col("item").is_in([6, 7] if roles else [7]), model="a")
    without = rest.filter(x=1)["y"].mean() - rest.filter(x=0)["y"].mean()
    assert finding.message.startswith("Without cluster game3," if roles else "Without item 7,")
    assert f"is {without:+.3g} and not" in finding.message


def test_one_odd_reply_among_items_that_agree_is_no_outlier(crossed, reviewed):
    found = reviewed(*crossed(12, y=lambda m, i, x, r: int(i % 2 or (i, x) == (0, 1))))
    assert not found.of("influential-item")


def test_one_item_that_always_flips_is(crossed, reviewed):
    found = reviewed(
        *crossed(12, repetitions=20, y=lambda m, i, x, r: int(i % 2 or (i, x) == (0, 1)))
    )
    assert found.flagged("influential-item") == {"a", "b"}


@pytest.mark.parametrize(("largest", "flagged"), [(150, set()), (50_000, {"a"})])
def test_the_tail_of_a_skewed_count_is_no_outlier(crossed, reviewed, largest, flagged):
    counts = np.ceil(np.random.default_rng(3).lognormal(2, 0.8, (2, 24, 2)))
    counts[0, 7, 1] = largest
    found = reviewed(*crossed(24, y=lambda m, i, x, r: counts[int(m == "b"), i, x]))
    assert found.flagged("influential-item") == flagged


def test_the_rope_is_the_practical_size(crossed, reviewed):
    def y(m, i, x, r):
        return noise(m, i, x, r) + 60 * ((i, x) == (7, 1))

    assert not reviewed(*crossed(24, outcome={"rope": 10}, y=y)).of("influential-item")


@pytest.mark.parametrize("within", [True, False])
@pytest.mark.parametrize(
    ("effects", "severities"), [((3, 0, 0), {"warning"}), ((9, 6, 6), {"note"}), ((3, 3, 3), set())]
)
def test_wording_within_and_between_items(crossed, reviewed, within, effects, severities):
    def template(m, i, x, r):
        return r if within else i % 3

    frame, study = crossed(
        45,
        repetitions=3,
        roles=("template",),
        template=lambda *key: f"t{template(*key)}" if key[2] else "plain",
        y=lambda m, i, x, r: noise(m, i, x, r) + x * effects[template(m, i, x, r)],
    )
    found = reviewed(frame, study).of("wording")
    assert {finding.severity for finding in found} == severities
    assert all('"t0"' in finding.message and finding.term == "x[1]" for finding in found)


def test_a_template_that_works_in_both_levels_carries_no_effect(crossed, reviewed):
    frame, study = crossed(
        repetitions=3,
        roles=("template",),
        template=lambda m, i, x, r: r,
        y=lambda m, i, x, r: noise(m, i, x, r) + x + 5 * (r == 0),
    )
    assert not reviewed(frame, study).of("wording")


def test_wording_of_a_lift(crossed, reviewed):
    frame, study = crossed(
        90,
        "a",
        roles=("template", "choice", "target"),
        template=lambda m, i, x, r: f"t{i % 3}" if x else None,
        target=lambda m, i, x, r: i % 2 if x else None,
        choice=lambda m, i, x, r: i % 2 if x and i % 3 == 1 else i // 6 % 2,
    )
    [finding] = reviewed(frame, study | {"outcomes": {}}).of("wording")
    assert 'is +50 points with the template "t1" and 0 points with 2 others' in finding.message


def test_a_single_wording_is_noted(crossed, reviewed):
    found = reviewed(*crossed(roles=("template",), template=lambda m, i, x, r: x, y=noise))
    assert [finding.severity for finding in found.of("wording")] == ["note"]


@pytest.mark.parametrize(("accept", "quoted"), [(None, {"b"}), (["special-value"], {"a", "b"})])
def test_an_outlier_is_not_quoted_where_its_effect_is_withheld(crossed, reviewed, accept, quoted):
    def y(m, i, x, r):
        if (i, x) == (7, 1):
            return {"a": -999, "b": 70}[m]
        return round(8 + noise(m, i, x, r), 1)

    frame, study = crossed(24, y=y)
    found = reviewed(frame, study | {"accept": accept})
    assert {finding.model for finding in found.of("special-value")} == {"a"}
    assert found.flagged("influential-item") == quoted
