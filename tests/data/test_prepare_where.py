import polars as pl
import pytest

from matchlift.data.trials.sql import Expression

TYPED = pl.DataFrame(
    {
        "model": "m",
        "item": ["007", "7", "08", "9"],
        "y": [1, 0, 1, 0],
        "n": [2, 10, 3, None],
        "x": [0.5, 1.0, float("nan"), 2.0],
        "flag": [True, False, True, False],
        "word": ["yes", "no", "no", "yes"],
        "Prompt Style": ["select", "it's", "from", "it's"],
    }
)


@pytest.mark.parametrize("frame", [TYPED, TYPED.cast(pl.String)], ids=["typed", "text"])
@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("n > 2", [1, 2]),
        ("N IN (2, 10)", [0, 1]),
        ("n IN ('2', '3')", [0, 2]),
        ("n <> '2' AND x < 5 OR y = 1", [0, 1, 2]),
        ("n IS NULL OR n = 2", [0, 3]),
        ("x >= 1", [1, 3]),
        ("flag", [0, 2]),
        ("NOT flag", [1, 3]),
        ("flag = 1", [0, 2]),
        ("flag = FALSE", [1, 3]),
        ("flag = 'true'", [0, 2]),
        ("flag = 'True'", [0, 2]),
        ("flag != 'yes'", [1, 3]),
        ("word", [0, 3]),
        ("word = 'no'", [1, 2]),
        ("word != 'no' AND y < 2", [0, 3]),
        ("item != '007'", [1, 2, 3]),
        ("item LIKE '0%'", [0, 2]),
        ("item > 7", [2, 3]),
        ("prompt_style IN ('select', 'from')", [0, 2]),
        ("\"Prompt Style\" = 'it''s'", [1, 3]),
    ],
)
def test_where_reads_columns_as_the_condition_does(prepared, frame, where, rows):
    trials = prepared(frame, outcomes="y", data={"where": where})
    assert trials.frame["row"].to_list() == rows
    assert trials.n_read == 4


@pytest.mark.parametrize("frame", [TYPED, TYPED.cast(pl.String)], ids=["typed", "text"])
@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("item > 7 AND item LIKE '0%'", [2]),
        ("length(item) = 3 OR abs(n) > 5", [0, 1]),
        ("flag AND word AND flag + word = 2", [0]),
        ("flag IS TRUE AND y = flag", [0, 2]),
        ("COALESCE(n, 0) < 3", [0, 3]),
        ("n BETWEEN 3 AND 10", [1, 2]),
        ("CASE WHEN word THEN y = 1 ELSE n > 5 END", [0, 1]),
        ("CASE item WHEN '007' THEN TRUE ELSE FALSE END", [0]),
        ("`Prompt Style` ~ '^s' OR starts_with(item, '08')", [0, 2]),
        ("item || 'x' == '08x'", [2]),
        (" AND ".join(["flag", "word"] * 8), [0]),
    ],
)
def test_each_mention_has_the_type_of_its_use(frame, sql, rows):
    assert Expression(sql, "--where", condition=True).evaluate(frame).arg_true().to_list() == rows


def test_an_expression_gives_numbers_and_reaches_inner_fields():
    frame = pl.DataFrame({"usage.tokens": ["3", "NA", "1,5"], "won": ["yes", "no", "no"]})
    values = Expression("usage.tokens / 2 + won", "--outcome").evaluate(frame)
    assert values.to_list() == [2.5, None, 0.75]


@pytest.mark.parametrize("sql", ["said = gold", "gold = said"])
def test_answers_with_text_among_them_are_compared_with_a_numeric_key(sql):
    frame = pl.DataFrame({"said": ["7.0", "no idea", "3", "NA"], "gold": [7, 2, 4, 1]})
    values = Expression(sql, "--outcome").evaluate(frame).to_list()
    assert values == [True, False, False, None]


def test_rows_lost_to_an_empty_cell_are_reported(prepared):
    trials = prepared(TYPED, outcomes="y", data={"where": "n != 2"})
    assert (trials.findings[0].check, trials.findings[0].seen) == ("where", {"n": 1, "row": 4})


def test_bad_rows_can_be_left_out(prepared, refusal):
    table = {"y": ["1", "oops", "0", "bad"], "keep": [1, 0, 1, 2]}
    assert prepared(table, outcomes="y", data={"where": "keep = 1"}).frame.height == 2
    assert 'row 4: "bad"' in refusal(table, outcomes="y", data={"where": "keep > 0"})


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("n > 99", "keeps none of the 4 rows"),
        ("flagg", 'Did you mean "flag"?'),
        ('word = "no"', "Text goes in single quotes"),
        ("n >", "cannot be applied"),
        ("n + 1", "not true or false"),
        ("model > 3", '"model" holds "m", which is not a number'),
        ("n" + " + 1" * 5000 + " > 0", "too long"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_condition_is_explained(refusal, where, message):
    assert message in refusal(TYPED, outcomes="y", data={"where": where})


@pytest.mark.parametrize(
    "where",
    [
        "n IN (SELECT n FROM read_csv('{}'))",
        "n in (select/**/n from \"read_csv\"('{}'))",
        "/* ' */ n IN (SELECT n FROM read_csv('{}')) /* ' */",
        "EXISTS (FROM read_csv('{}'))",
    ],
)
def test_a_condition_cannot_read_a_file(refusal, tmp_path, where):
    other = tmp_path / "other.csv"
    other.write_text("n\n2\n10\n")
    assert "holds a query" in refusal(TYPED, outcomes="y", data={"where": where.format(other)})


@pytest.mark.parametrize(
    ("data", "kept", "warned"),
    [
        ({"where": "run = 'main'"}, 2, True),
        ({"where": "run != 'Pilot'"}, 5, True),
        ({"where": "run = 'main'", "merge_labels": "run"}, 3, False),
        ({"where": "run = 'main'", "distinct_labels": "run"}, 2, False),
        ({"where": "lower(run) = 'main'"}, 3, False),
        ({"where": "run IN ('main', 'Main')"}, 3, False),
    ],
)
def test_another_spelling_never_decides_in_silence(prepared, data, kept, warned):
    columns = {"run": ["main", "main", "Main", "pilot", "pilot"], "y": 1}
    trials = prepared(columns, outcomes="y", data=data)
    assert trials.frame.height == kept
    assert ["minds case" in finding.message for finding in trials.findings] == [True] * warned


def test_derived_columns_fill_any_role_and_build_on_each_other(prepared):
    columns = {
        "id": ["a-1", "a-2", "b-1", "b-2"],
        "tokens": [10, 900, 20, 800],
        "raw": [3, 8, 4, -1],
    }
    derived = {
        "question": "split_part(id, '-', 1)",
        "long": "tokens > 500",
        "arm": "CASE WHEN long THEN 'long' ELSE 'short' END",
        "y": "raw / 10.0",
    }
    trials = prepared(
        columns,
        column=derived,
        columns={"item": "question"},
        factors={"arm": "short"},
        outcomes="y",
        data={"missing": {"raw": -1}},
    )
    assert trials.frame.select("item", "level:arm", "outcome:y").rows() == [
        ("a", "short", pytest.approx(0.3)),
        ("a", "long", pytest.approx(0.8)),
        ("b", "short", pytest.approx(0.4)),
        ("b", "long", None),
    ]


def test_where_tests_one_derived_column_and_spares_another_its_bad_rows(prepared):
    columns = {"y": ["10", "oops", "30", "40"], "run": ["main", "pilot", "main", "main"]}
    derived = {"real": "run = 'main'", "y": "y / 10"}
    trials = prepared(columns, column=derived, outcomes="y", data={"where": "real"})
    assert trials.frame["outcome:y"].to_list() == [1, 3, 4]


def test_a_fault_in_a_derived_column_names_it(refusal):
    assert "(--column big)" in refusal(TYPED, outcomes="y", column={"big": "tokns > 1"})


@pytest.mark.parametrize(
    ("sql", "first"),
    [
        ("substring(word FROM 1 FOR 2)", "ye"),
        ("try_cast(model AS INT)", None),
        ("IF(flag, n, 0) -- a remark, and no select", 2),
        ("max(y) OVER (PARTITION BY flag)", 1),
        (r"'\'' IN (SELECT 1) --'", r"\' IN (SELECT 1) --"),
    ],
)
def test_polars_gets_the_expression_that_was_checked(sql, first):
    assert Expression(sql, "--column").evaluate(TYPED)[0] == first
