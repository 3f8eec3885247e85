import csv
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from matchlift.data.findings import Finding
from matchlift.data.results import Part, folder
from matchlift.data.results.estimates import EffectRow, RankRow, ShareRow
from matchlift.data.results.trails import QuoteRow
from matchlift.data.study import Study
from matchlift.data.terms import cells_of, terms_of

RELEASED = Path(__file__).parents[1] / "formats/results-1/results"


@pytest.mark.parametrize("kind", [EffectRow, RankRow, ShareRow, Finding])
def test_columns_start_as_released(kind):
    with (RELEASED / f"{kind.TABLE}.csv").open() as file:
        released = next(csv.reader(file))
    assert list(kind.columns())[: len(released)] == released


def test_rows_come_back_from_their_frame_with_nan_as_none():
    made = EffectRow(
        outcome="y", model="m", term="t", kind="main", estimate=np.nan, lower=1, paired=np.True_
    )
    (back,) = EffectRow.from_frame(EffectRow.to_frame([made]))
    assert (back.estimate, back.lower, back.paired, back.verdict) == (None, 1.0, True, "")


def test_a_misspelt_column_or_a_row_of_another_table_is_refused():
    with pytest.raises(TypeError, match="probabilty"):
        RankRow.from_frame(pl.DataFrame({"rank": [1], "probabilty": [1.0]}), outcome="y", model="m")
    with pytest.raises(TypeError, match="Finding"):
        RankRow.to_frame([Finding("check", "note", "message")])


def test_a_part_writes_the_tables_that_have_rows_and_those_that_it_always_writes():
    rank = RankRow(outcome="y", model="m", rank=1, probability=1.0)
    part = Part.join([Part(rows=[rank], always=(ShareRow,)), Part(rows=[rank])])
    assert {name: len(frame) for name, frame in part.tables.items()} == {"shares": 0, "ranks": 2}
    assert part.rows_of(RankRow) == [rank, rank]


def test_released_results_load_without_a_later_table():
    results, _ = folder.read(RELEASED)
    assert results.rows_of(QuoteRow) == ()
    assert all(results.terms[row.term].kind == row.kind for row in results.rows_of(EffectRow))


def test_names_lead_to_levels_whatever_signs_the_levels_hold():
    levels = {"a": ["0", "1]:b[1"], "b": ["x,a=0", "2"]}
    terms = terms_of(Study(), levels)
    assert terms["a[1]:b[1]"].levels == {"a": "1]:b[1"}
    assert terms["a[1]:b[1]:b[2]"].levels == {"a": "1]:b[1", "b": "2"}
    assert cells_of(levels)["a=0,b=x,a=0"] == {"a": "0", "b": "x,a=0"}
