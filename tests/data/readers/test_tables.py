import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from matchlift.data import limits
from matchlift.data.readers import read_frame, read_table
from matchlift.data.study.file import build_study

CLEAN = pl.DataFrame(
    {
        "model": ["café", "café", "b, large", "b, large"],
        "item": ["007", "7", "007", "7"],
        "hint": [0, 1, 1, 0],
        "score": [0.1234567890123456, 1234.5, 1e-12, None],
    }
)
CSV = CLEAN.write_csv()
SEMI = CLEAN.write_csv(separator=";", decimal_comma=True)
PANDAS = CLEAN.to_pandas()
RECORDS = CLEAN.to_dicts()
STUDY = {"outcomes": "score", "factors": {"hint": 0}}


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def workbook(**sheets):
    def write(buffer):
        with xlsxwriter.Workbook(buffer) as book:
            for title, rows in sheets.items():
                sheet = book.add_worksheet(title)
                for i, row in enumerate(rows):
                    sheet.write_row(i + 1, 1, row)

    return written(write)


def zipped(**members):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in members.items():
                archive.writestr(f"{name}.csv", text)

    return written(write)


def save(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


GRID = [CLEAN.columns, *CLEAN.rows()]
FILES = {
    "plain.csv": CSV,
    "tabs.tsv": CLEAN.write_csv(separator="\t"),
    "tabs.csv": CLEAN.write_csv(separator="\t", decimal_comma=True),
    "pipes.txt": CLEAN.write_csv(separator="|"),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "packed.csv.bz2": bz2.compress(CSV.encode()),
    "packed.csv.xz": lzma.compress(CSV.encode()),
    "packed.csv.zip": zipped(trials=CSV),
    "semicolons.csv": SEMI,
    "thousands.csv": SEMI.replace("1234,5", "1.234,5"),
    "spaced.tsv": SEMI.replace("1234,5", "1\u00a0234,5").replace(";", "\t"),
    "declared.csv": "sep=;\n" + SEMI,
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.csv": CSV.encode("utf-16"),
    "unmarked16.csv": CSV.encode("utf-16-le"),
    "windows.csv": CSV.replace("\n", "\r\n").encode("cp1252"),
    "mac.csv": CSV.replace("\n", "\r"),
    "title.csv": "Results, second run\n\n# exported today\n" + CSV,
    "padded-title.csv": "Results;;;\n;;;\n" + SEMI,
    "empty-rows.csv": CSV.replace("\n", "\n\n,,,\n  \n"),
    "spaces.csv": "model , item,hint, score\n café ,007 , 0,0.1234567890123456\ncafé,7,1, 1234.5\n"
    '"b, large" , "007",1,1e-12\n"b, large",7,0, NA\n',
    "upper.csv": CSV.replace("model,item,hint,score", "MODEL,Item,Hint,Score"),
    "trailing.csv": CSV.replace("\n", ",\n").replace("score,", "score"),
    "two-headers.csv": CSV.replace("\n", "\n" + CSV.partition("\n")[0] + "\n", 3),
    "total.csv": CSV + "Total,,2,1234.6\n",
    "truths.csv": CLEAN.with_columns(pl.col("hint").cast(pl.Boolean)).write_csv(null_value="NaN"),
    "fenced.csv": f"```csv\n{CSV}```\n",
    "wide-digits.csv": CSV.replace("1234.5", "１２３４．５").replace("score", "ｓｃｏｒｅ"),
    "nul.csv": CSV.replace("café", "café\0", 1),
    "indexed.csv": PANDAS.to_csv(),
    "table.parquet": written(CLEAN.write_parquet),
    "table.arrow": written(CLEAN.write_ipc),
    "lines.jsonl": CLEAN.write_ndjson() + "\n",
    "lines.json.gz": gzip.compress(CLEAN.write_ndjson().encode()),
    "pretty.jsonl": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "array.json": json.dumps(RECORDS, indent=2).encode("utf-16"),
    "wrapped.json": json.dumps({"version": 1, "models": [{"id": 1}], "trials": RECORDS}),
    "lists.json": json.dumps(PANDAS.to_dict("list")),
    "columns.json": json.dumps(PANDAS.to_dict()),
    "index.json": json.dumps(PANDAS.to_dict("index")),
    "split.json": json.dumps(PANDAS.to_dict("split")),
    "grid.json": json.dumps(GRID),
    "book.xlsx": workbook(notes=[["a", "b"], [1, 2]], trials=[["Run 2"], [], *GRID]),
}


@pytest.fixture(scope="module")
def clean(prepared):
    return prepared(CLEAN, **STUDY).frame


@pytest.mark.parametrize("name", FILES)
def test_a_file_as_people_save_it_gives_the_clean_result(prepared, clean, tmp_path, name):
    assert prepared(save(tmp_path, name, FILES[name]), **STUDY).frame.equals(clean)


@pytest.mark.parametrize(
    "frame",
    [
        CLEAN.lazy(),
        CLEAN.cast({"model": pl.Categorical, "hint": pl.Float32}),
        CLEAN.to_arrow(),
        RECORDS,
        PANDAS,
        PANDAS.set_index(["model", "item"]),
        PANDAS.astype({"model": "category", "hint": "Int64"}),
        PANDAS.assign(hint=[0, "1", True, "no"], extra=[{1: 2}, [1], None, pd.NA]),
    ],
    ids=lambda frame: type(frame).__name__,
)
def test_frames(prepared, clean, frame):
    assert prepared(frame, **STUDY).frame.equals(clean)


def test_a_frames_hash_follows_its_values():
    def digest(frame):
        return read_table(frame).inputs[0].sha256

    assert digest(CLEAN) == digest(pl.concat([CLEAN[:1], CLEAN[1:]])) == digest(PANDAS)
    assert digest(CLEAN) != digest(CLEAN.fill_null(0))


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.text('a ,;|\t"\n#', max_size=8).map(str.strip), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
)
def test_any_text_survives_a_csv_file(tmp_path_factory, replies, separator):
    text = io.StringIO()
    rows = [["id", "label", "reply"], *(["m", i, reply] for i, reply in enumerate(replies))]
    csv.writer(text, delimiter=separator).writerows(rows)
    frame = read_frame(save(tmp_path_factory.getbasetemp(), "any.csv", text.getvalue()))
    assert frame["reply"].fill_null("").to_list() == replies


@pytest.mark.parametrize("mark", ";\t")
def test_commas_in_quoted_lines_are_not_the_separator(tmp_path, mark):
    text = "id;label;text\n" + 'a;yes;"One, two.\nThree, four"\n' * 5
    frame = read_frame(save(tmp_path, "t.csv", text.replace(";", mark)))
    assert frame.rows() == [("a", "yes", "One, two.\nThree, four")] * 5


def test_nested_and_mixed_fields(tmp_path):
    lines = '{"a": {"b": 1}, "x": true, "t": "\\ud83d"}\n{"a": {"b": 2.5}, "x": 1, "l": [1, "é"]}'
    frame = read_frame(save(tmp_path, "t.jsonl", lines))
    assert frame.to_dict(as_series=False) == {
        "a.b": [1, 2.5],
        "x": ["true", "1"],
        "t": ["?", None],
        "l": [None, '[1, "é"]'],
    }


def test_settings_settle_what_a_file_leaves_open(prepared, refusal, tmp_path):
    path = save(tmp_path, "t.csv", 'model,item,y\n通义千问,1,"1,234"\n通义千问,2,5\n'.encode("gbk"))
    assert "--encoding gbk" in read_table(path, build_study({"outcomes": "y"})).findings[0].message
    assert "is not text in ascii" in refusal(path, outcomes="y", data={"encoding": "ascii"})
    assert 'no encoding "gkb"' in refusal(path, outcomes="y", data={"encoding": "gkb"})
    assert "decimals or thousands" in refusal(path, outcomes="y", data={"encoding": "gbk"})
    for decimal, value in ((",", 1.234), (".", 1234)):
        trials = prepared(path, outcomes="y", data={"encoding": "gbk", "decimal": decimal})
        assert trials.frame.select("model", "outcome:y").row(0) == ("通义千问", value)


def test_another_code_page_is_never_misread_in_silence(tmp_path):
    path = save(tmp_path, "t.csv", "model,item,y\nŁódź,1,0\n".encode("cp1250"))
    (finding,) = read_table(path).findings
    assert finding.severity == "warning"
    assert 'read as windows-1252, which gives "£ódŸ"' in finding.message
    table = read_table(path, build_study({"data": {"encoding": "windows-1250"}}))
    assert (table.frame["model"][0], table.findings) == ("Łódź", ())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_unicode_needs_no_remark(tmp_path, encoding):
    table = read_table(save(tmp_path, "t.csv", "model,item,y\nŁódź,1,0\n".encode(encoding)))
    assert (table.frame["model"][0], table.findings) == ("Łódź", ())


def test_a_list_of_options_is_not_a_decimal(prepared, tmp_path):
    path = save(tmp_path, "t.csv", "model;item;o;c;y\nm;1;0,5;5;0,5\nm;2;4,7;7;1,250\n")
    trials = prepared(path, outcomes="y", columns={"choice": "c", "options": "o"})
    assert trials.frame.select("options", "outcome:y").row(1) == (["4", "7"], 1.25)


def test_one_of_several_sheets_is_named(prepared, refusal, clean, tmp_path):
    path = save(tmp_path, "t.xlsx", workbook(first=GRID[:3], second=GRID))
    assert "first, second. Name one with --sheet" in refusal(path, **STUDY)
    assert 'Did you mean "second"?' in refusal(path, data={"sheet": "secnd"}, **STUDY)
    assert prepared(path, data={"sheet": "Second"}, **STUDY).frame.equals(clean)


HEADER = "model,item,hint,score\n"
BAD = {
    "empty.csv": ("", "is empty"),
    "header.csv": (HEADER, "has no rows"),
    "shifted.csv": (HEADER + "m,1,0,1\nm,2,yes\nm,3,0,\n", "line 3: the header has 4 fields"),
    "cut.csv": (HEADER + "m,1,0,1\nm,2,1,0\nm,3", "line 4: the header has 4 fields"),
    "long.csv": (HEADER + "m,1,0,1\nm,2,1,0,5\n", "line 3: the header has 4 fields"),
    "quote.csv": (HEADER + 'm,1,0,1\n"m,2,1,0\nm,3,1,0\n', "line 3: a quote is not closed"),
    "twice.csv": ("model,item,hint,score,score\nm,1,0,1,2\nm,2,1,1,3\n", "score (1), score (2)"),
    "binary.csv": (bytes(range(256)) * 4, "is not text"),
    "cut.csv.gz": (gzip.compress(CSV.encode())[:-12], "damaged or incomplete"),
    "cut.parquet": (FILES["table.parquet"][:-20], "damaged or incomplete"),
    "cut.xlsx": (FILES["book.xlsx"][:-50], "damaged or incomplete"),
    "cut.jsonl": (CLEAN.write_ndjson()[:-9], "line 4"),
    "stray.xlsx": (workbook(t=[*GRID, *[[]] * 5000, [None] * 16_000 + [1]]), "stray values"),
    "many.zip": (zipped(a=CSV, b=CSV), "Unpack it"),
    "numbers.json": ("[1, 2]", 'entry 1 is "1", not a record'),
    "two.json": (json.dumps({"a": RECORDS, "b": [RECORDS[0] | {"why": 1}]}), "several lists"),
    "deep.json": ("[" * 100_000, "nested more than the limit"),
    "deep.jsonl": ('{"a":' * 150 + "1" + "}" * 150 + "\n{}", "nested more than the limit"),
    "wide.csv": (",".join(map(str, range(2001))), "2,000 columns"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_named_with_its_cause(refusal, tmp_path, name):
    content, cause = BAD[name]
    path = save(tmp_path, name, content)
    message = refusal(path, data={"path": str(path)}, **STUDY)
    assert name in message
    assert cause in message


@pytest.mark.parametrize(
    ("limit", "size", "name", "cause"),
    [
        ("FILE_BYTES", 50, "plain.csv", "the limit for such a file"),
        ("UNPACKED_BYTES", 50, "packed.csv.gz", "unpacks to more than the limit"),
        ("UNPACKED_BYTES", 50, "book.xlsx", "unpacks to more than the limit"),
        ("ROWS", 3, "table.parquet", "more than the limit of 3 rows"),
        ("ROWS", 3, "lines.jsonl", "more than the limit of 3 rows"),
    ],
)
def test_limits(refusal, monkeypatch, tmp_path, limit, size, name, cause):
    monkeypatch.setattr(limits, limit, size)
    assert cause in refusal(save(tmp_path, name, FILES[name]), **STUDY)


def test_what_is_no_table_is_refused(refusal, tmp_path):
    assert "is not a table of trials" in refusal(3, **STUDY)
    save(tmp_path, "trials.csv", CSV)
    assert 'Did you mean "trials.csv"?' in refusal(tmp_path / "trails.csv", **STUDY)


@pytest.mark.parametrize("mark", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("header", [["id", "prompt"], ["llm", "q", "text, long", "y (0|1)"]])
@pytest.mark.parametrize(
    "text", ["one,\ntwo, three\nfour, five", "model, item, y\n1,2,3\n4,5,6", 'a" \nb, "c" ,d']
)
def test_quotes_tell_the_separator(tmp_path, mark, quoting, header, text):
    rows = [(str(i), text, "1", "0")[: len(header)] for i in range(5)]
    file = io.StringIO()
    csv.writer(file, delimiter=mark, quoting=quoting).writerows([header, *rows])
    frame = read_frame(save(tmp_path, "t.csv", file.getvalue()))
    assert (frame.columns, frame.rows()) == (header, rows)


def test_ids_keep_their_points_among_decimal_commas(prepared, tmp_path):
    path = save(tmp_path, "t.csv", "model;item;y\nm;1.100;0,5\nm;1100;1.250\n")
    trials = prepared(path, outcomes="y")
    assert trials.frame.select("item", "outcome:y").rows() == [("1.100", 0.5), ("1100", 1250)]


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("m;1;1.234;1,2\nm;2;2.500;3,4\n", '"1.234" in column "y" was read as 1234.'),
        ("m;1;1,234;a\nm;2;950;b\n", '"1,234" in column "y" was read as 1.234.'),
    ],
)
def test_a_guessed_decimal_mark_is_never_silent(tmp_path, rows, said):
    path = save(tmp_path, "t.csv", "model;item;y;seen\n" + rows)
    (finding,) = read_table(path, build_study({"outcomes": "y"})).findings
    assert finding.severity == "warning"
    assert said in finding.message
    assert not read_table(path, build_study({"outcomes": "y", "data": {"decimal": ","}})).findings


def test_a_stray_decimal_comma_does_not_make_other_numbers_thousands(prepared, refusal, tmp_path):
    rows = [["model", "item", "y"], ["m", 1, 1.125], ["m", 2, "0,5"]]
    book = save(tmp_path, "t.xlsx", workbook(trials=rows))
    frame = pl.DataFrame({"model": "m", "item": [1, 2], "y": ["1.125", "0,5"]})
    for source in (book, frame):
        assert 'decimals or thousands in 1 row (row 2: "0,5")' in refusal(source, outcomes="y")
    trials = prepared(book, outcomes="y", data={"decimal": ","})
    assert trials.frame["outcome:y"].to_list() == [1.125, 0.5]


def test_a_key_in_two_spellings_does_not_pass_for_invalid_trials(refusal):
    records = [{"model": "m", "item": 1, "y": 1}, {"model": "m", "item": 2, "Y": 0}]
    assert '"y" (an outcome) is spelled "Y" in 1 row (row 2)' in refusal(records, outcomes="y")


def test_a_word_processors_hyphen_makes_no_second_model(refusal):
    columns = {"model": ["gpt-4", "gpt\u20114"], "y": [0, 1]}
    assert "merge_labels" in refusal(columns, outcomes="y")
