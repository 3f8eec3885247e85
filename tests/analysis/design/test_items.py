import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.items import moved_items
from matchlift.data.results.estimates import MovedItemRow
from matchlift.data.study import Study
from matchlift.data.trials.prepare import prepare

STUDY = Study(factors={"arm": "old"}, outcomes={"y": {}})


def moved(rows):
    frame = pl.DataFrame(rows, schema=["model", "item", "arm", "y"], orient="row")
    return moved_items(Design(prepare(frame, STUDY))).rows_of(MovedItemRow)


def test_the_items_that_moved_most_in_either_direction_whatever_the_order_of_rows():
    moves = {"a": [0, 2, -7, 2, 0], "b": [0, 0, 7, 1, 0]}
    rows = [
        (model, f"q{item}", arm, 10.5 + move * (arm == "new"))
        for model, each in moves.items()
        for item, move in enumerate(each)
        for arm in ("old", "new")
    ]
    found = moved(rows)
    assert [(r.model, r.item, r.control, r.treated, r.n_as_far) for r in found] == [
        ("a", "q2", 10.5, 3.5, 1),
        ("a", "q1", 10.5, 12.5, 3),
        ("a", "q3", 10.5, 12.5, 3),
        ("b", "q2", 10.5, 17.5, 1),
        ("b", "q3", 10.5, 11.5, 2),
        ("(all)", "q3", 10.5, 12.0, 1),
        ("(all)", "q1", 10.5, 11.5, 2),
    ]
    assert moved(rows[::-1]) == found


def test_no_item_moves_where_the_levels_have_different_items():
    assert moved([("a", f"q{n}", ["old", "new"][n % 2], n + 0.5) for n in range(8)]) == []
