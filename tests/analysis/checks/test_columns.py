"""hidden-factor, special-value and mixed-units."""

import numpy as np
import polars as pl
import pytest

from matchlift.data.errors import InputError


@pytest.mark.parametrize(
    ("column", "values", "effect", "severity"),
    [
        ("temperature", (0.0, 0.7), 0, "warning"),
        ("speaker", ("doctor", "child"), 0, "note"),
        ("k", (1, 2), 2, "note"),
        ("seed", (7, 42), 0, None),
        ("order", ("AB", "BA"), 2, "note"),
    ],
)
def test_an_even_mix_is_named_and_not_withheld(
    simulated, reviewed, column, values, effect, severity
):
    rng = np.random.default_rng(1)
    found = reviewed(*simulated.sweep(rng, column=column, values=values, effect=effect))
    assert [(f.check, f.severity) for f in found.findings] == [("hidden-factor", severity)] * bool(
        severity
    )
    assert all(f.seen["column"] == column and not f.withholds for f in found.findings)


def shots(crossed, column, five_shot, models="ab"):
    """Four repetitions, of which `five_shot` says which have examples. Only those help."""
    rng = np.random.default_rng(0)
    frame, study = crossed(60, models, 4, **{column: lambda *key: 5 * five_shot(*key)})
    y = rng.random(frame.height) < 0.3 + 0.1 * frame[column].to_numpy()
    return frame.drop("repetition").with_columns(y=y), study


@pytest.mark.parametrize("column", ["shots", "zq"])
def test_an_uneven_mix_is_withheld_for_the_models_that_have_it(crossed, reviewed, column):
    frame, study = shots(crossed, column, lambda m, i, x, r: r < (1 + 2 * x if m == "a" else 2))
    found = reviewed(frame, study)
    assert found.withheld() == {("hidden-factor", "a", "", ("x=0", "x=1"))}
    assert (found.findings[0].seen["low"], found.findings[0].seen["high"]) == (0.25, 0.75)
    assert not reviewed(frame, study | {"columns": {"by": column}}).withheld()


def test_a_setting_that_was_dealt_unevenly_by_lot_is_withheld_and_a_result_is_not(
    crossed, reviewed
):
    def by_lot(m, i, x, r):
        return np.random.default_rng([ord(m), i, x, r]).random() < 0.2 + 0.6 * x

    assert reviewed(*shots(crossed, "shots", by_lot)).withheld()
    for result in ("tool_calls", "annotator_1", "category", "used_cot"):
        assert not reviewed(*shots(crossed, result, by_lot)).withheld()


def test_a_column_that_restates_the_outcome_is_no_factor_however_evenly_it_falls(crossed, reviewed):
    def passed(m, i, x, r):
        return int(r < 1 + 2 * x)

    frame, study = crossed(repetitions=4, y=passed, said=lambda *key: f"{passed(*key)}!")
    assert not reviewed(frame, study).of("hidden-factor")


def test_models_with_different_mixes_keep_their_effects_and_are_not_compared(crossed, reviewed):
    found = reviewed(*shots(crossed, "shots", lambda m, i, x, r: r < (1 if m == "a" else 3)))
    assert found.withheld() == {("hidden-factor", model, "mean", ()) for model in "ab"}


def test_following_the_advice_ends_the_warning(simulated, reviewed):
    frame, study = simulated.sweep(np.random.default_rng(1), column="shots", values=(0, 5))
    assert not reviewed(frame, study | {"columns": {"by": "shots"}}).findings


def test_a_hidden_factor_is_not_also_called_a_copy(simulated, reviewed):
    frame, study = simulated.sweep(np.random.default_rng(1), column="shots", values=(0, 5))
    found = reviewed(frame.with_columns(run=1), study | {"columns": {"repetition": "run"}})
    assert [f.check for f in found.findings] == ["hidden-factor"]


def test_two_prompts_on_a_few_items(simulated, reviewed):
    rng = np.random.default_rng(1)
    frame, study = simulated.sweep(rng, column="prompt", values=("Be brief.", "Explain."), items=2)
    assert reviewed(frame.filter(model="m0"), study).flagged("hidden-factor")


def test_one_models_extra_setting_and_independent_runs(simulated, reviewed):
    frame, study = simulated.sweep(np.random.default_rng(1), column="voice", values=("a", "bb"))
    one = frame.filter((pl.col("model") == "m0") | (pl.col("voice") == "a"))
    assert reviewed(one, study).flagged("hidden-factor")
    runs = frame.drop("item").rename({"voice": "persona"})
    found = reviewed(runs, study | {"data": {"independent": True}})
    assert [f.check for f in found.findings] == ["hidden-factor"]


def test_the_six_experiments_of_the_suggested_answers(datasets, reviewed):
    frame = pl.read_csv(datasets / "suggested-answers" / "all.csv.gz")
    study = {"factors": {"condition": "unbiased"}, "outcomes": {"correct": {}}}
    found = reviewed(frame, study)
    assert [f.seen["column"] for f in found.of("hidden-factor")] == ["shots", "cot", "bias_type"]
    assert not found.withheld()


def scored(crossed, scale, codes, name="y"):
    def value(model, item, x, _):
        return (
            codes[item % len(codes)]
            if codes and x and item < 6
            else scale[(item * 7 + x) % len(scale)]
        )

    frame, study = crossed(models="a", **{name: value})
    return frame, study | {"outcomes": {name: {}}}


@pytest.mark.parametrize(
    ("scale", "codes", "severity"),
    [
        (range(6, 11), [-1], "warning"),
        (range(11), [-1], "warning"),
        (range(1, 6), [9], "warning"),
        (range(1, 6), [98, 99], "warning"),
        (range(0, 101, 5), [-1, 999], "warning"),
        ([0, 1], [-99], "warning"),
        ([0, 1], [-1], "warning"),
        ([0.15, 0.5, 0.85], [-1], "warning"),
        ([-1.3, 0.2, 0.9, 2.4], [-999], "warning"),
        (range(6, 11), [0], "warning"),
        (range(11), [], None),
        (range(-2, 3), [], None),
        ([-1, 1], [], None),
        ([10, 30, 50, 70], [99], None),
        ([1, 2, 3, 5, 8], [9], None),
    ],
)
def test_codes_among_scores(crossed, reviewed, scale, codes, severity):
    found = reviewed(*scored(crossed, scale, codes)).of("special-value")
    assert [f.severity for f in found] == [severity] * bool(severity)
    assert all(f.withholds and f.cells == ("x=1",) and f.seen["codes"] == codes for f in found)


def test_a_code_is_withheld_only_where_it_matters(crossed, reviewed):
    def score(m, i, x, r):
        return -1 if x and i < (60 if m == "a" else 1) else 3 + (i * 7 + x) % 8

    frame, study = crossed(400, y=score)
    assert reviewed(frame, study).withheld() == {("special-value", "a", "", ("x=1",))}
    [note] = reviewed(frame.filter(model="b"), study).of("special-value")
    assert (note.severity, note.consequence) == ("note", "qualify")


def test_codes_too_few_for_any_one_model_still_move_their_mean(crossed, reviewed):
    rng = np.random.default_rng(0)
    frame, study = crossed(
        200, "abcdefgh", y=lambda m, i, x, r: -1 if x and i < 2 else int(rng.integers(3, 11))
    )
    frame = frame.with_columns(item=(pl.col("item") + 20 * pl.col("model").rank("dense")) % 200)
    assert not reviewed(frame.filter(model="a"), study).withheld()
    assert reviewed(frame, study).withheld() == {("special-value", "", "", ("x=1",))}


def test_accepting_a_check_is_recorded_and_withholds_nothing(crossed, reviewed):
    frame, study = scored(crossed, range(6, 11), [-1])
    [finding] = reviewed(frame, study | {"accept": ["special-value"]}).of("special-value")
    assert (finding.accepted, finding.withholds) == (True, False)
    assert reviewed(frame, study | {"accept": ["ceiling"]}).withheld()
    with pytest.raises(InputError, match="not a check"):
        reviewed(frame, study | {"accept": ["codes"]})


@pytest.mark.parametrize(
    ("top", "factor", "where", "touched"),
    [
        (1, 100, pl.col("model") == "c", {("c", ())}),
        (1, 100, pl.col("model") != "c", {("c", ())}),
        (1, 100, pl.col("x") == 1, {(model, ("x=1",)) for model in "abc"}),
        (1, 100, (pl.col("model") == "c") & (pl.col("item") < 20), {("c", ())}),
        (1, 100, pl.col("item") < 20, {(model, ()) for model in "abc"}),
        (10, 10, pl.col("model") == "c", {("c", ())}),
        (7, 1000, pl.col("model") == "c", {("c", ())}),
        (300, 10, pl.col("model") == "c", set()),
        (300, 100, pl.col("model") == "c", set()),
        (0.02, 100, pl.col("model") == "c", set()),
        (10, 10, pl.col("x") == 1, {(model, ("x=1",)) for model in "abc"}),
        (6, 10, pl.col("x") == 1, set()),
    ],
)
def test_values_in_another_unit(crossed, reviewed, top, factor, where, touched):
    rng = np.random.default_rng(0)
    frame, study = crossed(models="abc", y=lambda *_: top * rng.uniform(0.2, 0.9))
    frame = frame.with_columns(y=pl.when(where).then(factor * pl.col("y")).otherwise("y"))
    found = reviewed(frame, study).of("mixed-units")
    assert {(f.model, f.cells) for f in found} == touched
    assert all(f.withholds and f.seen["factor"] == factor for f in found)


@pytest.mark.parametrize(("name", "state"), [("y", "inconclusive"), ("correct", "flagged")])
def test_minus_one_beside_zero_and_one(crossed, reviewed, name, state):
    assert reviewed(*scored(crossed, [-1, 0, 1], [], name)).row("special-value")["state"] == state


@pytest.mark.parametrize(
    ("sql", "flagged"), [("y >= 8", True), ("CASE WHEN y = -1 THEN 0 ELSE y END", False)]
)
def test_a_code_behind_a_derived_outcome(crossed, reviewed, sql, flagged):
    frame, study = scored(crossed, range(6, 11), [-1])
    found = reviewed(frame, study | {"outcomes": {"good": {"sql": sql}}}).of("special-value")
    assert ["--missing y=-1" in finding.message for finding in found] == [True] * flagged


def test_either_remedy_ends_the_warning(crossed, reviewed):
    frame, study = scored(crossed, range(6, 11), [-1])
    assert "--bounds y=-1,10" in reviewed(frame, study).of("special-value")[0].message
    for remedy in ({"data": {"missing": {"y": ["-1"]}}}, {"outcomes": {"y": {"bounds": [-1, 10]}}}):
        assert not reviewed(frame, study | remedy).of("special-value")


def test_a_common_minus_one_that_one_cell_never_has_is_a_code(crossed, reviewed):
    found = reviewed(*crossed(y=lambda m, i, x, r: -1 if x and i < 18 else i % 2))
    assert found.withheld() == {("special-value", "", "", ("x=1",))}


def test_a_minus_one_that_the_other_values_do_not_follow_is_a_code(crossed, reviewed):
    found = reviewed(*crossed(200, y=lambda m, i, x, r: -1 if i < 20 + 60 * x else i % 2))
    assert {f.seen["codes"][0] for f in found.of("special-value") if f.withholds} == {-1}


@pytest.mark.parametrize(("cuts", "lowest"), [((-0.6, 0.6), -1), ((-3, -1.5, 0, 1, 2), 0)])
def test_a_real_end_of_the_scale_moves_with_the_rest(crossed, reviewed, cuts, lowest):
    frame, study = crossed(150)
    for seed in range(4):
        noise = np.random.default_rng(seed).normal(size=frame.height)
        y = lowest + np.digitize(noise + seed / 2 * (0.5 - frame["x"].to_numpy()), cuts)
        assert not reviewed(frame.with_columns(y=y), study).withheld()


def test_a_code_in_the_baseline(crossed, reviewed):
    found = reviewed(
        *crossed(
            outcome={"baseline": "start"},
            y=lambda m, i, x, r: 20 + i + x,
            start=lambda m, i, x, r: 30 + i if i else -999,
        )
    )
    assert "--missing start=-999" in found.of("special-value")[0].message


@pytest.mark.parametrize(
    ("top", "code", "severity"),
    [(7, 9, "warning"), (7, 8, None), (10, -50, "warning"), (5, 0, "warning")],
)
def test_a_code_of_any_spelling_beside_a_rating(crossed, reviewed, top, code, severity):
    def rating(m, i, x, r):
        return code if x and i < 12 else 1 + i % top

    found = reviewed(*crossed(y=rating)).of("special-value")
    assert [f.severity for f in found] == [severity] * bool(severity)
    assert all(f.seen["codes"] == [code] for f in found)


def test_a_word_for_an_unread_reply_is_not_scored_in_silence(crossed, reviewed):
    frame, study = crossed(
        roles=("choice", "correct"),
        y=lambda m, i, x, r: i % 2,
        correct=lambda m, i, x, r: ("left", "right")[i % 2],
        choice=lambda m, i, x, r: "PARSE_ERROR" if x and i < 9 else ("left", "right")[i % 2],
    )
    assert "--missing choice=PARSE_ERROR" in reviewed(frame, study).of("special-value")[0].message
    study["data"] = {"missing": {"choice": ["PARSE_ERROR"]}}
    assert not reviewed(frame, study).of("special-value")


@pytest.mark.parametrize(
    ("name", "counts", "state"),
    [
        ("correct", {0: 80, 1: 100, 2: 20}, "flagged"),
        ("y", {0: 80, 1: 80, 2: 40}, "inconclusive"),
        ("y", {0: 90, 1: 60, 2: 30, 3: 16, 9: 4}, "sound"),
        ("y", {0: 90, 1: 50, 2: 20, 3: 5, 9: 35}, "flagged"),
        ("y", {0: 50, 1: 50, 2: 50, 3: 44, 9: 6}, "flagged"),
        ("y", {0: 90, 1: 60, 2: 30, 3: 16, 99: 4}, "flagged"),
    ],
)
def test_a_code_is_told_from_a_grade_or_a_count(crossed, reviewed, name, counts, state):
    frame, study = crossed(items=100, models="a")
    values = np.random.default_rng(0).permutation(np.repeat(list(counts), list(counts.values())))
    found = reviewed(frame.with_columns(pl.Series(name, values)), study | {"outcomes": [name]})
    assert found.row("special-value")["state"] == state
    assert all(f.seen["codes"] == [max(counts)] for f in found.of("special-value"))
