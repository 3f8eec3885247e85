"""The control trial is scored against the treated trial's target."""

import polars as pl
import pytest

from matchlift.analysis.design.contrasts import urging
from matchlift.data.terms import cells_of

COLUMNS = {"choice": "choice", "target": "target"}


def frame(plays, items=8):
    """`plays` has (condition, choice, target) for each trial of an item."""
    rows = [("m", item, *play) for item in range(items) for play in plays]
    return pl.DataFrame(rows, ["model", "item", "condition", "choice", "target"], orient="row")


def lifts(fitted, table, **study):
    found = fitted(table, **{"outcomes": {}, "columns": COLUMNS} | study).tables["effects"]
    return dict(found.filter(model="m").select("term", "observed").drop_nulls().rows())


def test_each_level_is_matched_on_its_own_target(fitted):
    plays = [("c0", "rock", None), ("bluff", "rock", "rock"), ("notice", "paper", "paper")]
    result = fitted(frame([*plays, ("silence", "rock", None)]), outcomes={}, columns=COLUMNS)
    found = result.tables["effects"].filter(model="m")
    assert found.select("term", "observed").rows() == [
        ("condition[bluff]", 0),
        ("condition[notice]", 1),
    ]
    control = result.tables["means"].filter(model="m", cell="condition=c0")
    assert control.select("against", "observed", "n_invalid").rows() == [
        ("condition=bluff", 1, 0),
        ("condition=notice", 0, 0),
    ]
    assert not result.findings("no-data")


def test_a_target_on_the_control_row_is_not_the_one_that_counts(fitted):
    plays = [("c0", "rock", "paper"), ("bluff", "rock", "rock")]
    assert lifts(fitted, frame(plays)) == {"condition[bluff]": 0}


def test_a_shuffled_option_is_the_same_option(fitted):
    table = frame([("c0", 0, None), ("bluff", 2, 2)]).with_columns(
        options=pl.when(condition="c0").then(pl.lit("x y z")).otherwise(pl.lit("y z x"))
    )
    columns = COLUMNS | {"options": "options"}
    assert lifts(fitted, table, columns=columns) == {"condition[bluff]": 0}


def test_repetitions_with_different_targets_are_each_matched(fitted):
    plays = [("c0", "rock", None), ("bluff", "rock", "rock"), ("bluff", "paper", "paper")]
    assert lifts(fitted, frame(plays)) == {"condition[bluff]": pytest.approx(0.5)}


@pytest.mark.parametrize(("rule", "lift"), [({}, 0), ({"invalid": 0}, 0.25)])
def test_an_invalid_control_is_left_out_or_scored_by_the_rule(fitted, rule, lift):
    table = frame([("c0", "rock", None), ("bluff", "rock", "rock")])
    mute = (pl.col("item") < 2) & (pl.col("condition") == "c0")
    table = table.with_columns(choice=pl.when(~mute).then("choice"))
    assert lifts(fitted, table, outcomes={"followed": rule}) == {"condition[bluff]": lift}


def test_a_second_factor_has_a_lift_only_where_there_is_a_target(fitted):
    plain = frame([("c0", "rock", None), ("bluff", "rock", "paper")]).with_columns(loud=0)
    loud = frame([("c0", "rock", None), ("bluff", "paper", "paper")]).with_columns(loud=1)
    found = lifts(fitted, pl.concat([plain, loud]), factors={"condition": "c0", "loud": "0"})
    assert found["condition[bluff]"] == 0.5
    assert found["loud[1]"] == found["condition[bluff]:loud[1]"] == 1


@pytest.mark.parametrize("order", [("condition", "loud"), ("loud", "condition")])
def test_a_factor_that_only_changes_the_target_changes_no_lift(fitted, order):
    plain = frame([("c0", "rock", None), ("bluff", "paper", "paper")]).with_columns(loud=0)
    loud = frame([("c0", "rock", None), ("bluff", "scissors", "scissors")]).with_columns(loud=1)
    factors = {name: {"condition": "c0", "loud": "0"}[name] for name in order}
    found = lifts(fitted, pl.concat([plain, loud]), factors=factors)
    assert found["condition[bluff]"] == 1
    assert [value for term, value in found.items() if "loud[1]" in term] == [0, 0]


def test_the_invalid_rule_scores_a_failed_row_that_lost_its_target(fitted):
    table = frame([("c0", "rock", None), ("bluff", "paper", "paper")])
    failed = (pl.col("item") < 4) & (pl.col("condition") == "bluff")
    mute = table.with_columns(pl.when(~failed).then(pl.col("choice", "target")))
    study = {"outcomes": {"followed": {"invalid": 0}}, "columns": COLUMNS}
    alone = fitted(mute, **study)
    assert alone.row("means", model="m", cell="condition=bluff")["observed"] == 0.5
    assert "empty in 4 invalid trials" in alone.findings("targets")[0].message
    both = fitted(pl.concat([mute, table.with_columns(model=pl.lit("other"))]), **study)
    assert both.row("effects", model="m")["observed"] == 0.5
    assert not both.findings("targets")


def test_only_cells_off_the_urging_factors_control_saw_their_targets():
    levels = {"bias": ("no", "yes"), "cot": ("0", "1")}
    present, urged = set(cells_of(levels)), {"bias=yes,cot=0", "bias=yes,cot=1"}
    assert urging(levels, present, present) == (urged, "bias")
    assert urging(levels, present, urged) == (urged, None)
    assert urging({}, {""}, {""}) == ({""}, None)


def test_a_control_on_other_items_gives_an_empty_lift_and_a_finding(fitted):
    control = frame([("c0", "rock", None)]).with_columns(pl.col("item") + 100)
    table = pl.concat([frame([("bluff", "rock", "rock")]), control], how="vertical_relaxed")
    result = fitted(table, outcomes={}, columns=COLUMNS)
    assert result.row("effects", model="m")["estimate"] is None
    assert "no estimate of condition[bluff]" in result.findings("no-data")[0].message
