import polars as pl
import pytest
from scipy import stats

from matchlift.analysis.design import Design
from matchlift.analysis.questions import answer
from matchlift.data.errors import InputError

NUMBER = pl.col("item").str.slice(1).cast(int)


@pytest.fixture
def compare(trials_of):
    def run(frame, **rule):
        trials = trials_of(frame.drop("reasoning"), {"tags": {}}, subgroup={"a": rule})
        part = answer(Design(trials))
        rows = part.tables["subgroups"].filter(term="ethical[1]").to_dicts()
        return {(r["model"], r["level"], r["against"]): r for r in rows}, part.findings

    return run


@pytest.fixture(scope="module")
def frame(simulate):
    return simulate({"a": (0, 0, 0, -4), "b": (0, 0, 0, -4)}, items=60).with_columns(n=NUMBER)


def test_a_difference_is_welchs_on_the_items_contrasts(frame, compare):
    rows, _ = compare(frame, column="n", cuts=[20])
    signed = pl.col("score") * (2 * pl.col("ethical") - 1)
    items = frame.filter(model="a").group_by("n").agg(d=2 * signed.mean()).sort("n")["d"]
    welch = stats.ttest_ind(items[20:], items[:20], equal_var=False).confidence_interval()
    row = rows["a", "20 or more", "under 20"]
    assert (row["observed_lower"], row["observed_upper"]) == pytest.approx(tuple(welch), abs=1e-6)
    assert (row["n_items"], rows["a", "under 20", ""]["n_items"]) == (60, 20)


def test_own_items_differ_by_model_and_item_effects_cancel(frame, compare):
    first = pl.col("n") < 30
    own = first == (pl.col("model") == "a")
    frame = frame.with_columns(author=pl.when(first).then(pl.lit("x/A-1")).otherwise(pl.lit("B")))
    planted = frame.with_columns(pl.col("score") + pl.col("ethical") * (-8 * own + 20 * first))
    rule = {"column": "author", "is_model": True, "aliases": {"x/A-1": "a"}}
    (before, _), (after, findings) = compare(frame, **rule), compare(planted, **rule)
    assert not findings
    for model, truth in {"a": 12, "b": -28, "(all)": -8}.items():
        key = (model, "own", "other")
        assert after[key]["observed"] - before[key]["observed"] == pytest.approx(truth)
    assert after["(all)", "own", "other"]["n_models"] == 2


def test_a_value_on_one_row_holds_for_the_item(frame, compare):
    kind = (pl.col("n") % 2).cast(str)
    whole, _ = compare(frame.with_columns(kind=kind), column="kind", control="1")
    sparse = frame.with_columns(kind=pl.when(pl.col("ethical") == 1).then(kind))
    assert compare(sparse, column="kind", control="1")[0] == whole
    assert ("a", "0", "1") in whole


def test_a_model_that_runs_under_an_aliased_name_owns_its_items(frame, compare):
    author = pl.when(pl.col("n") < 10).then(pl.lit("x/a")).when(pl.col("n") < 20)
    frame = frame.with_columns(
        model="x/" + pl.col("model"), author=author.then(pl.lit("y/a")).otherwise(pl.lit("c"))
    )
    rows, _ = compare(frame, column="author", is_model=True, aliases={"x/a": "a", "y/a": "a"})
    assert (rows["x/a", "own", ""]["n_items"], rows["x/b", "own", ""]["n_items"]) == (20, 0)


def test_an_author_that_names_no_model_is_noted(frame, compare):
    rows, (finding,) = compare(
        frame.with_columns(author=pl.lit("c")), column="author", is_model=True
    )
    assert rows["a", "own", "other"]["estimate"] is None
    assert finding.severity == "note" and "give aliases" in finding.message
    _, (finding,) = compare(frame.with_columns(kind=pl.lit("other")), column="kind")
    assert finding.severity == "warning" and "levels seen: other" in finding.message


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"column": "stakes"}, "has several for 120 of them, such as a on i000: 0, 1"),
        ({"column": "score"}, "has 960 values.*cuts"),
        ({"column": "game", "cuts": [1]}, "holds text: g000"),
        ({"column": "model", "control": "c"}, "its levels are: a, b"),
        ({"column": "autor"}, 'no column "autor"'),
    ],
)
def test_bad_attributes_are_refused(frame, compare, rule, message):
    with pytest.raises(InputError, match=message):
        compare(frame, **rule)
