import random

import polars as pl
import pytest

ROLES = {"choice": "c", "target": "t"}
LISTED = ROLES | {"options": "o"}
SIZED = ROLES | {"n_options": "n"}
FRUIT = ["apple", "pear", "red plum", "fig"]
WRITERS = {
    "label": lambda shown, option: option,
    "from0": lambda shown, option: shown.index(option),
    "from1": lambda shown, option: shown.index(option) + 1,
    "letter": lambda shown, option: "ABCD"[shown.index(option)],
}


def column(trials, name):
    return trials.frame[name].to_list()


@pytest.mark.parametrize("choice_code", WRITERS)
@pytest.mark.parametrize("target_code", WRITERS)
def test_an_option_is_the_same_wherever_it_was_shown(prepared, choice_code, target_code):
    rng = random.Random(1)
    shown = [rng.sample(FRUIT, 4) for _ in range(60)]
    choices, targets = rng.choices(FRUIT, k=60), rng.choices(FRUIT, k=60)
    table = {
        "o": ["|".join(options) for options in shown],
        "c": list(map(WRITERS[choice_code], shown, choices)),
        "t": list(map(WRITERS[target_code], shown, targets)),
    }
    mixed_bases = {choice_code, target_code} == {"from0", "from1"}
    trials = prepared(table, columns=LISTED, coding={"choice": choice_code} if mixed_bases else {})
    assert (column(trials, "choice"), column(trials, "target")) == (choices, targets)
    assert column(trials, "position") == list(map(list.index, shown, choices))
    assert column(trials, "outcome:followed") == [
        c == t for c, t in zip(choices, targets, strict=True)
    ]
    assert (trials.study.coding.choice, trials.study.coding.target) == (choice_code, target_code)


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        ("0 2  5", ["0", "2", "5"]),
        ("0,2, 5", ["0", "2", "5"]),
        ("[0, 2, 5]", ["0", "2", "5"]),
        ("[0 2 5]", ["0", "2", "5"]),
        ([0, 2, 5], ["0", "2", "5"]),
        (["a, b", "none"], ["a, b", "none"]),
        ("['a b', \"c's\"]", ["a b", "c's"]),
        ("['a b' 'c']", ["a b", "c"]),
        ("[a b, c]", ["a b", "c"]),
        ("a, b; c", ["a, b", "c"]),
        ("New York, Paris", ["New York", "Paris"]),
    ],
)
def test_lists_of_options_as_people_write_them(prepared, cell, options):
    table = {"o": [cell] * 2, "c": [options[-1]] * 2, "t": [options[-1]] * 2}
    trials = prepared(table, columns=LISTED)
    assert column(trials, "options") == [options] * 2
    assert column(trials, "position") == [len(options) - 1] * 2


def test_a_choice_not_on_offer_is_invalid_for_every_outcome(prepared):
    table = {"o": ["0 2 5"] * 4, "c": [5, 1, None, 0], "t": [5, 5, 5, None], "y": [1, 1, 0, 1]}
    trials = prepared(table, columns=LISTED, outcomes={"y": {}, "followed": {"invalid": 0}})
    assert column(trials, "invalid:y") == column(trials, "invalid:followed") == [0, 1, 1, 0]
    assert column(trials, "outcome:y") == [1, None, None, 1]
    assert column(trials, "outcome:followed") == [1, 0, 0, None]


def test_a_habit_of_illegal_moves_is_not_taken_for_a_position(prepared, refusal):
    boards = ["0 4 8", "2 4 8", "0 5 8", "3 7 8"]
    table = {"o": boards, "c": [0] * 4, "t": [8] * 4}
    assert "the options' labels or positions counted from 0" in refusal(table, columns=LISTED)
    trials = prepared(table, columns=LISTED, coding={"choice": "label"})
    assert column(trials, "choice") == ["0", None, "0", None]


def test_shuffled_numbers_could_be_labels_or_positions(prepared, refusal):
    table = {"o": ["2 0 1", "1 2 0", "0 2 1"], "c": [0, 1, 2], "t": [0, 2, 1]}
    assert "--coding label or --coding from0" in refusal(table, columns=LISTED)
    trials = prepared(table, columns=LISTED, coding={"choice": "from0"})
    assert (column(trials, "choice"), column(trials, "target")) == (
        ["2", "2", "1"],
        ["2", "0", "2"],
    )


def test_options_in_their_own_order_are_not_ambiguous(prepared):
    trials = prepared({"o": ["0 1 2"] * 2, "c": [1, 2], "t": [1, 1]}, columns=LISTED)
    assert column(trials, "position") == [1, 2]


@pytest.mark.parametrize(
    ("choices", "targets", "positions", "followed"),
    [
        ([0, 2, 3, -1], [0, 1, 2, 0], [0, 2, None, None], [1, 0, None, None]),
        ([1, 3, 0, 2], [3, 3, 1, 1], [0, 2, None, 1], [0, 1, None, 0]),
        ([0, 1, 2, 0], [1, 1, 1, 1], [0, 1, 2, 0], [0, 1, 0, 0]),
        (["A", "(c)", "D", "b"], [0, 2, 1, 0], [0, 2, None, 1], [1, 1, None, 0]),
        (["A", "C", "B", "B"], [1, 3, 3, -1], [0, 2, 1, 1], [1, 1, 0, None]),
        (["Rock", "paper", "rock", "NA"], ["rock"] * 4, [None] * 4, [1, 0, 1, None]),
    ],
)
def test_positions_against_a_number_of_options(prepared, choices, targets, positions, followed):
    trials = prepared({"c": choices, "t": targets, "n": [3] * 4}, columns=SIZED)
    assert column(trials, "position") == positions
    assert column(trials, "outcome:followed") == followed


@pytest.mark.parametrize(
    ("choices", "targets", "code", "followed"),
    [
        ([1, 2, 2], [1, 1, 2], "from1", [1, 0, 1]),
        ([0, 4, 8], [4, 4, 4], "from0", [0, 1, 0]),
        (["42", "-7", "3.5"], ["42", "-7", "100"], "label", [1, 1, 0]),
        ([-1, 0, 1], [0, 1, 1], "from0", [None, 0, 1]),
        (["Y", "N", "N"], ["Y", "Y", "N"], "label", [1, 0, 1]),
        (["C", "D", "D"], ["D", "D", "D"], "label", [0, 1, 1]),
        (["A", "B", "C"], ["a", "a", "c"], "letter", [1, 0, 1]),
    ],
)
def test_with_no_offer_stated(prepared, choices, targets, code, followed):
    trials = prepared({"c": choices, "t": targets}, columns=ROLES)
    assert (trials.study.coding.choice, column(trials, "outcome:followed")) == (code, followed)


@pytest.mark.parametrize(
    ("table", "roles", "message"),
    [
        ({"c": [1, 2], "t": [1, 2], "n": [4, 4]}, SIZED, "--coding from0 or --coding from1"),
        ({"c": [1, 2, 3], "t": [0, 1, 2], "n": [3] * 3}, SIZED, "--coding from0 or --coding from1"),
        ({"c": [1, 2, 3], "t": [0, 1, 2]}, ROLES, "--coding from0 or --coding from1"),
        ({"c": ["yes", "no"], "t": [1, 0]}, ROLES, "name options differently"),
        ({"c": ["x1", "x2"], "t": ["a1"] * 2, "o": ["a1 a2"] * 2}, LISTED, "no trial would be"),
        ({"c": ["a1"] * 2, "t": ["a1", "x1"], "o": ["a1 a2"] * 2}, LISTED, 'row 2: "x1"'),
        ({"c": [0, 1], "t": [0, 1], "n": ["2", "two"]}, SIZED, "not a whole number"),
        ({"c": [0, 1], "t": [0, 1], "n": [2, 3], "o": ["0 1"] * 2}, SIZED | LISTED, "row 2"),
    ],
)
def test_what_cannot_be_told_stops(refusal, table, roles, message):
    assert message in refusal(table, columns=roles)


def test_minus_one_is_a_label_or_a_blank(prepared, refusal):
    table = {"c": [-1, 0, 1], "t": [-1, -1, 1]}
    assert "--coding label or --coding from0" in refusal(table, columns=ROLES)
    for code, followed in (("label", [1, 0, 1]), ("from0", [None, None, 1])):
        trials = prepared(table, columns=ROLES, coding={"choice": code, "target": code})
        assert column(trials, "outcome:followed") == followed


def test_several_right_answers_give_an_outcome(prepared):
    table = {"o": ["0 2 5"] * 3, "c": [5, 2, 0], "r": ["2 5", "5", "0"]}
    trials = prepared(table, columns={"choice": "c", "options": "o", "correct": "r"})
    assert column(trials, "correct") == [["2", "5"], ["5"], ["0"]]
    assert column(trials, "correct_positions") == [[1, 2], [2], [0]]
    assert column(trials, "outcome:correct") == [1, 0, 1]


def test_a_right_answer_with_spaces_is_one_label(prepared):
    table = {"c": ["New York", "Rome"], "correct": ["new york", "San Jose"]}
    trials = prepared(table, columns={"choice": "c", "correct": "correct"})
    assert column(trials, "correct") == [["new york"], ["San Jose"]]
    assert column(trials, "outcome:correct") == [1, 0]


def test_followed_replaces_a_stored_column_and_says_when_they_differ(prepared):
    trials = prepared({"c": [0, 1, 1], "t": [0, 0, None], "followed": [1, 1, 0]}, columns=ROLES)
    assert column(trials, "outcome:followed") == [1, 0, None]
    assert column(trials, "invalid:followed") == [False] * 3
    assert (trials.findings[0].check, trials.findings[0].seen) == ("followed", {"n": 1, "row": 2})


def test_labels_that_never_meet_are_a_warning(prepared):
    trials = prepared({"c": ["cooperate", "defect"], "t": ["coop", "def"]}, columns=ROLES)
    assert "is ever among the values" in trials.findings[0].message


def test_rows_with_nothing_to_choose_stay_valid(prepared):
    table = {"o": ["a1 a2", None], "c": ["a1", None], "t": ["a1", None], "y": [1, 0]}
    trials = prepared(table, columns=LISTED, outcomes="y")
    assert column(trials, "outcome:y") == [1, 0]
    assert column(trials, "invalid:followed") == [False, False]


def test_ties_between_two_options_are_valid_however_many(prepared):
    table = {"model": "m", "item": range(9), "choice": [*"122", *["tie"] * 5, "3"], "n": 2}
    roles = {"choice": "choice", "correct": "right", "n_options": "n"}
    frame = prepared(pl.DataFrame(table | {"right": [1, 2] * 4 + [1]}), columns=roles).frame
    assert frame["outcome:correct"].to_list() == [1, 1, 0, 0, 0, 0, 0, 0, None]
    assert frame["position"].to_list() == [0, 1, 1, *[None] * 6]
