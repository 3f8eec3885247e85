import csv
import io

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from matchlift.data.results.export import from_csv, to_csv


def cells(frame):
    return list(csv.reader(io.StringIO(to_csv(frame).decode(), newline="")))


@pytest.mark.parametrize(
    "text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1+1", "-inf"]
)
def test_text_that_would_be_a_formula_gets_an_apostrophe(text):
    assert cells(pl.DataFrame({text: [text]})) == [[f"'{text}"], [f"'{text}"]]


def test_numbers_and_ordinary_text_are_left_alone():
    frame = pl.DataFrame({"level": ["-1", "+0.5", "'tis", "a=b"], "estimate": [-0.25] * 4})
    assert cells(frame)[1:] == [[text, "-0.25"] for text in frame["level"]]


def test_categories_are_guarded_like_text():
    frame = pl.DataFrame({"a": pl.Series(["=x"], dtype=pl.Categorical)})
    frame = frame.with_columns(b=pl.Series(["@y"], dtype=pl.Enum(["@y"])))
    assert cells(frame)[1] == ["'=x", "'@y"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.text("'=+-@ \t\r\n\",;1.aé模", max_size=5) | st.sampled_from(["007", "null", "NaN"]),
            st.none() | st.floats(allow_nan=False),
            st.none() | st.integers(-(2**63), 2**63 - 1),
            st.none() | st.booleans(),
        ),
        max_size=12,
    )
)
def test_every_table_loads_back_exactly(rows):
    columns = {"=text": pl.String(), "real": pl.Float64(), "n": pl.Int64(), "flag": pl.Boolean()}
    frame = pl.DataFrame(rows, schema=columns, orient="row")
    loaded = from_csv(to_csv(frame), columns)
    assert loaded.schema == frame.schema
    assert loaded.rows() == rows
