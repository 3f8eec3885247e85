"""Tables that do not have one plain row for each trial."""

import json
import re
import zipfile

import polars as pl
import pytest
import xlsxwriter

from matchlift.data.readers import read_table
from matchlift.data.study.file import build_study

HEADER = ["model", "item", "tone", "y"]
ROWS = [[m, i, t, (i + len(m + t)) % 3] for m in ("a", "bb") for i in (1, 2) for t in ("x", "yy")]
LONG = pl.DataFrame(ROWS, schema=HEADER, orient="row")
STUDY = {"outcomes": "y", "factors": {"tone": "x"}}


def values(trials):
    return sorted(trials.frame.select("model", "item", "cell", "outcome:y").rows())


def save(folder, text, name="t.csv"):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize(
    ("name", "columns"), [("tone", ["x", "yy"]), ("model", ["a", "BB"]), ("model", ["a", "b*"])]
)
def test_a_wide_table_gives_the_long_tables_trials(prepared, name, columns):
    wide = LONG.pivot(name, values="y")
    found = prepared(wide, data={"wide": {name: columns}}, **STUDY)
    assert values(found) == values(prepared(LONG, **STUDY))


def test_a_derived_outcome_names_the_cells_of_a_wide_table(prepared):
    wide, data = LONG.pivot("tone", values="y"), {"wide": {"tone": ["x", "yy"]}}
    trials = prepared(wide, outcomes="high=points > 1", data=data)
    assert trials.frame["outcome:high"].sum() == (LONG["y"] > 1).sum()


@pytest.mark.parametrize(
    ("wide", "outcome", "message"),
    [
        ({"tone": ["x", "zz"]}, "y", 'no column "zz" (--wide)'),
        ({"tone": ["x"]}, "y", "at least two columns"),
        ({"item": ["x", "yy"]}, "y", "the table has one"),
        ({"tone": ["x", "yy"]}, "x", "is one of the columns of --wide"),
    ],
)
def test_a_bad_wide_is_explained(refusal, wide, outcome, message):
    assert message in refusal(LONG.pivot("tone", values="y"), outcomes=outcome, data={"wide": wide})


def nested():
    return LONG.group_by("model", "item", maintain_order=True).agg(runs=pl.struct("tone", "y"))


@pytest.mark.parametrize("form", ["frame", "jsonl", "pandas csv"])
def test_each_element_of_a_list_is_a_trial(prepared, tmp_path, form):
    source = {
        "frame": nested(),
        "jsonl": save(tmp_path, nested().write_ndjson(), "t.jsonl"),
        "pandas csv": save(
            tmp_path,
            "model,item,runs\n" + "".join(f'{m},{i},"{r}"\n' for m, i, r in nested().iter_rows()),
        ),
    }[form]
    trials = prepared(source, data={"each": "runs"}, **STUDY)
    assert values(trials) == values(prepared(LONG, **STUDY))
    assert trials.table["runs.index"].to_list() == [0, 1] * 4


def test_lists_side_by_side_are_read_in_step_and_lists_within_in_turn(prepared, refusal, tmp_path):
    lists = LONG.group_by("model", "item").agg("tone", "y")
    right = values(prepared(LONG, **STUDY))
    assert values(prepared(lists, data={"each": ["tone", "y"]}, **STUDY)) == right
    uneven = lists.with_columns(pl.col("y").list.head(1))
    assert "differ in length" in refusal(uneven, data={"each": ["tone", "y"]}, **STUDY)
    assert "which is no list" in refusal(lists, data={"each": "model"}, **STUDY)
    path = save(tmp_path, json.dumps({"notes": [{}], "cases": nested().to_dicts()}), "t.json")
    assert values(prepared(path, data={"each": ["cases", "cases.runs"]}, **STUDY)) == right


def test_an_empty_list_is_an_invalid_trial_and_not_a_lost_one(prepared):
    table = pl.DataFrame({"model": "m", "item": [1, 2, 3], "y": [[1, 0], [], None]})
    frame = prepared(table, outcomes="y", data={"each": "y"}).frame
    assert frame["outcome:y"].to_list() == [1, 0, None, None]


def test_rows_may_lack_their_empty_last_fields(prepared, tmp_path):
    lines = [",".join(map(str, row)) + ",slow" * (i == 2) for i, row in enumerate(ROWS)]
    path = save(tmp_path, "model,item,tone,y,comment\n" + "\n".join(lines))
    assert values(prepared(path, **STUDY)) == values(prepared(LONG, **STUDY))
    (finding,) = read_table(path, build_study(STUDY)).findings
    assert (finding.severity, "7 rows without" in finding.message) == ("note", True)


def test_a_short_row_that_may_have_lost_a_number_is_a_warning(tmp_path):
    path = save(tmp_path, "model,item,y,tokens\nm,1,0,50\nm,2,70\nm,3,1,60\n")
    (finding,) = read_table(path).findings
    assert (finding.severity, "on line 3" in finding.message) == ("warning", True)


@pytest.mark.parametrize("mark", ["\t", ",", " "])
@pytest.mark.parametrize("quote", ['"', ""])
def test_row_names_as_r_writes_them(prepared, tmp_path, mark, quote):
    quote = '"' if mark == " " else quote
    rows = [HEADER, *([str(i), *row] for i, row in enumerate(ROWS, 1))]
    cells = [[f"{quote}{v}{quote}" if isinstance(v, str) else str(v) for v in row] for row in rows]
    path = save(tmp_path, "".join(mark.join(row) + "\n" for row in cells))
    assert values(prepared(path, **STUDY)) == values(prepared(LONG, **STUDY))
    assert read_table(path).findings[0].severity == ("note" if quote else "warning")


def book(folder, change):
    """The table at C3, on the second sheet."""
    with xlsxwriter.Workbook(folder / "t.xlsx") as workbook:
        workbook.add_worksheet("about")
        sheet = workbook.add_worksheet("trials")
        for i, row in enumerate([HEADER, *ROWS]):
            sheet.write_row(i + 2, 2, row)
        change(sheet)
    return folder / "t.xlsx"


def test_merged_cells_hold_their_value_in_every_row(prepared, tmp_path):
    def merge(sheet):
        sheet.merge_range("C2:F2", "A title")
        sheet.merge_range("C4:C7", "a")
        sheet.merge_range("C8:C11", "bb")
        sheet.merge_range("D6:D7", "2")

    assert values(prepared(book(tmp_path, merge), **STUDY)) == values(prepared(LONG, **STUDY))


def test_an_error_cell_does_what_it_does_in_a_csv_file(prepared, refusal, tmp_path):
    path = book(tmp_path, lambda sheet: sheet.write_formula("F5", "=1/0", None, "#DIV/0!"))
    assert 'row 2: "#DIV/0!"' in refusal(path, **STUDY)
    path = book(tmp_path, lambda sheet: sheet.write_formula("F5", "=NA()", None, "#N/A"))
    assert prepared(path, **STUDY).frame["invalid:y"].arg_true().to_list() == [1]


@pytest.mark.parametrize("stored", [b"<v>0</v>", b"<v/>", b""])
def test_formulas_that_were_never_computed_are_named(refusal, tmp_path, stored):
    path = book(tmp_path, lambda sheet: [sheet.write(f"F{i}", f"=D{i}") for i in range(4, 12)])
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "new.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb"(?<=</f>)<v>0</v>", stored, old.read(name)))
    assert 'formulas with no computed value in "y"' in refusal(tmp_path / "new.xlsx", **STUDY)


def test_computed_formulas_are_values(prepared, tmp_path):
    path = book(tmp_path, lambda sheet: sheet.write_formula("F5", "=1+6", None, 7))
    assert prepared(path, **STUDY).frame["outcome:y"][1] == 7


def test_a_merged_table_beside_its_parts_is_read_once(tmp_path):
    for (model,), part in LONG.partition_by("model", as_dict=True).items():
        part.drop("model").write_csv(tmp_path / f"{model}.csv")
    LONG.reverse().write_csv(tmp_path / "everything.csv")
    table = read_table(tmp_path)
    assert (table.frame.height, table.added) == (8, {"file"})
    assert "holds exactly the rows of a.csv, bb.csv" in table.findings[0].message
    LONG.with_columns(y=9).write_csv(tmp_path / "everything.csv")
    assert read_table(tmp_path, build_study({"columns": {"model": "file"}})).frame.height == 16


def test_a_header_that_looks_like_a_pattern_is_one_column(tmp_path):
    path = save(tmp_path, "model,*,^a$\nm,1,2\n")
    assert read_table(path).frame.row(0, named=True) == {"model": "m", "(*)": "1", "(^a$)": "2"}


SCORES = {"q1": 1, "q2": 0, "q3": 1}
RESULTS = {key: {"value": value} for key, value in SCORES.items()}


@pytest.mark.parametrize(
    "document",
    [
        SCORES,
        RESULTS,
        {key: [result] for key, result in RESULTS.items()},
        {key: [value] for key, value in SCORES.items()},
        {"model": "m", "scores": SCORES},
        {"config": {"seed": 1}, "summary": {"mean": 0.67}, "results": RESULTS},
        {"first": RESULTS, "second": RESULTS},
        {"m": {"plain": RESULTS, "hinted": RESULTS}, "n": {"plain": RESULTS, "hinted": RESULTS}},
        {"model": "m", "run": {"n": 3, "results": RESULTS}},
    ],
)
def test_records_keyed_by_item_are_rows(tmp_path, document):
    frame = read_table(save(tmp_path, json.dumps(document), "t.json")).frame
    assert set(frame.select("key", "value").rows()) == set(SCORES.items())


SERIES = {f"q{i}": i % 2 for i in range(9)}
ISSUES = {f"{name}-{len(name)}": {"value": 1} for name in ("ash", "birch", "elm", "oak")}


@pytest.mark.parametrize(
    ("document", "rows"),
    [
        (SERIES | {"accuracy": 0.44, "model": "m"}, SERIES),
        (SERIES | {"bonus": 1}, SERIES | {"bonus": 1}),
        (dict.fromkeys(SERIES, "pass"), dict.fromkeys(SERIES, "pass")),
        ({"results": RESULTS | {"q4": None, "q5": []}}, SCORES | {"q4": None, "q5": None}),
        (
            {"model": "m", "results": ISSUES | {"yew-1": {"error": "x"}}},
            dict.fromkeys(ISSUES, 1) | {"yew-1": None},
        ),
        ({"value": SCORES, "model": dict.fromkeys(SCORES, "m")}, SCORES),
    ],
)
def test_every_keyed_item_is_a_row_and_no_total_is(tmp_path, document, rows):
    frame = read_table(save(tmp_path, json.dumps(document), "t.json")).frame
    assert dict(frame.select("key", "value").rows()) == rows


def test_lines_keyed_by_item_are_rows(tmp_path):
    text = "\n".join(json.dumps({key: result}) for key, result in RESULTS.items())
    assert read_table(save(tmp_path, text, "t.jsonl")).frame.rows() == list(SCORES.items())


def test_a_file_that_is_one_trial_stays_one_row(tmp_path):
    trial = {"y": 1, "messages": [{"role": "user"}, {"role": "assistant"}]}
    path = save(tmp_path, json.dumps(trial), "t.json")
    assert read_table(path, build_study({"outcomes": "y"})).frame.height == 1


def test_a_list_as_numpy_prints_it_is_not_taken_for_one_element(refusal):
    table = {"y": ["['pass' 'fail']"] * 2}
    assert "which is no list" in refusal(table, outcomes="y", data={"each": "y"})
