import csv
import io
import re

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from matchlift.data.numbers import SHARE, Interval, NumberFormat, number, percent
from matchlift.data.study.report import ReportSpec
from matchlift.reports.document import Table
from matchlift.reports.names import printable
from matchlift.reports.render import markup
from matchlift.reports.tables import latex, manuscript
from matchlift.reports.tables.headlines import headlines
from matchlift.reports.view import View


def renamed(results, edited, names):
    tables = {
        name: frame.with_columns(pl.col("^(model|other)$").replace(names))
        for name, frame in results.tables.items()
    }
    return View(edited(results, **tables))


def test_names_that_read_alike_get_different_macros(factorial, edited):
    view = renamed(factorial, edited, {"m1": "gpt-4.1", "m2": "GPT 41", "m10": "gpt-four-one"})
    macros = [each.macro for each in headlines(view)]
    assert len(set(macros)) == len(macros)
    assert all(macro.isascii() and macro.isalpha() for macro in macros)


def test_a_name_keeps_its_meaning_when_a_lookalike_arrives(factorial, edited):
    first = headlines(renamed(factorial, edited, {"m1": "gpt-4.1"}))
    earlier = manuscript.names_in(manuscript.number_files(first)["numbers.csv"])
    second = headlines(renamed(factorial, edited, {"m1": "gpt-4.1", "m2": "gpt-4-1"}), earlier)
    (before,), (after,) = (
        [each for each in numbers if each.name == "effect-score-calm-1-gpt-4-1"]
        for numbers in (first, second)
    )
    assert before == after
    assert len({each.macro for each in second}) == len(second)


def test_an_exported_csv_holds_no_formula_and_every_row():
    rows = [["=SUM(A1)", "−1.5"]] * 60
    files = dict(
        manuscript.table_files(Table("t", "Caption.", ["@a", "@a"], rows, most=5), ReportSpec())
    )
    header, *body = csv.reader(io.StringIO(files["tables/t.csv"].decode()))
    assert [head[:3] for head in header] == ["'@a", "'@a"]
    assert body == [["'=SUM(A1)", "-1.5"]] * 60
    assert files["tables/t.tex"].count(b"=SUM") == files["tables/t.md"].count(b"1.5") == 60


def test_latex_keeps_signs_apart():
    assert latex.escape("[a] --b 5% −1") == r"{[}a{]} -{}-b 5\% \ensuremath{-}1"


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.text("a1 .)(-+=:#*_`[]{}<>!&;|\\~$@\n\x1b", max_size=12))
def test_escaped_text_parses_as_itself(text):
    source = markup.inline(text)
    # This parser knows no spans, in which braces are kept.
    tokens = MarkdownIt().parse(re.sub(r"\[((?:&#123;)+)\]\{\.text\}", r"\1", source))
    assert [token.type for token in tokens] in ([], ["paragraph_open", "inline", "paragraph_close"])
    read = "".join(child.content for token in tokens for child in token.children or ())
    assert read == printable(text).strip()
    assert "{{" not in source


def test_rounding_never_changes_what_a_number_says():
    assert number(-0.001, signed=True) == "0.00"
    assert [percent(share) for share in (0, 1e-5, 1 - 1e-5, 1)] == [
        "0.0%",
        "<0.1%",
        ">99.9%",
        "100.0%",
    ]
    assert SHARE.cell(Interval(0.02, 0.0002, 0.04)) == "+2.0 [0.02, 4.0]"
    assert NumberFormat(digits=2).cell(Interval(None, None, None)) == "–"


def test_a_markdown_table_can_be_read_as_it_is():
    plain = ["Effect [95% CrI]", "P(> 0)", "+0.9 [−0.6, 2.4]", "<0.01"]
    assert list(map(markup.escape, plain)) == plain
    for text in [*plain, "a [1, 2](b)", "<b>", "@a [95% CI]"]:
        page = MarkdownIt().enable("table").parse(f"| {markup.escape(text)} |\n| - |")
        (cell,) = (token.children for token in page if token.children)
        assert [(part.type, part.content) for part in cell] == [("text", text)]
