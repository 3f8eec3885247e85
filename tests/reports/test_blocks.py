"""Tabs, folds, listings and tables that sort, in a small report of their own."""

import subprocess
import zipfile

import pytest
from playwright.sync_api import expect, sync_playwright

from matchlift.data.progress import silent
from matchlift.reports import document as doc
from matchlift.reports.outline import Outline
from matchlift.reports.render import files
from matchlift.reports.render.formats import render
from matchlift.reports.render.markup import listing
from matchlift.reports.render.quarto import find_quarto
from matchlift.reports.view import View

PROMPT = "1. Pick <b>one</b>\n    - {{< env HOME >}} "
ROWS = [
    [name, doc.Cell(value, "[1, 2]", best=name == "m2"), "5"]
    for name, value in (
        ("m1", "−3.0"),
        ("m10", "–"),
        ("m2", "+1,200.0"),
        ("m3", "+9.0"),
        ("all", "0"),
    )
]
TABLE = doc.Table(
    "t", "Caption.", ["Model", "Effect", "n"], ROWS, over=["", "Both", "Both"], total=True
)
TABS = [doc.Tab("First", [doc.Paragraph("in one")]), doc.Tab("Second", [TABLE])]
SECTIONS = [
    doc.Section(
        "answer",
        "Summary",
        [doc.Paragraph([doc.See("tbl", "t"), ", ", doc.See("sec", "rest")])],
        "summary",
    ),
    doc.Section(
        "effects",
        "Effects",
        [doc.Tabs(TABS), doc.Details("More", [doc.Paragraph("screen only")], printed=False)],
    ),
    doc.Section("rest", "Rest", [doc.Listing([PROMPT, doc.Strong("now")], "Prompt")], "appendix"),
]


@pytest.fixture(scope="module")
def folder(drift, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "outline", lambda view, changed: Outline("Title", [], SECTIONS))
        draft = files.draft(View(drift), "", [], {}, silent)
    place = tmp_path_factory.mktemp("blocks")
    files.write_files(
        place, {**draft.files, **render(draft, ["html", "pdf", "docx"], find_quarto())}
    )
    return place


def test_a_screen_has_tabs_folds_and_tables_that_sort(folder, program):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_page()
        page.goto((folder / "report.html").as_uri())
        table, names = page.locator("#tbl-t"), page.locator("#tbl-t td:first-child")
        expect(table).to_be_hidden()
        page.get_by_role("link", name="Table 1").click()
        expect(table).to_be_visible()
        expect(page.get_by_text("in one")).to_be_hidden()
        for order in ("m2 m3 m1 m10", "m1 m3 m2 m10", "m1 m10 m2 m3"):
            table.get_by_role("button", name="Effect").click()
            assert names.all_inner_texts() == [*order.split(), "all"]
        page.get_by_role("tab", name="First").click()
        expect(table).to_be_hidden()
        expect(page.get_by_text("screen only")).to_be_hidden()
        page.get_by_text("More").click()
        expect(page.get_by_text("screen only")).to_be_visible()
        expect(page.locator(".listing")).to_be_hidden()
        page.get_by_role("link", name="Appendix A").click()
        assert page.locator(".listing").inner_text().replace("\xa0", " ") == PROMPT + "now"
        browser.close()


@pytest.mark.parametrize("kind", [str, doc.Strong])
def test_a_listing_keeps_its_spaces_on_every_line(kind):
    written = listing([kind(" a  b\n  c  "), "d"]).replace("&#160;", "~")
    assert written.replace("**", "") == "~a~~b\\\n~~c~~d"
    assert ("~~**c**~~" in written) is (kind is doc.Strong)


def pages(program, pdf):
    text = subprocess.check_output([program("pdftotext"), "-raw", pdf, "-"]).decode()
    return [" ".join(page.split()) for page in text.split("\f")[:-1]]


def test_print_has_headings_for_tabs_and_a_page_for_each_part(folder, program):
    first, body, appendix = pages(program, folder / "report.pdf")
    assert "Table 1, Appendix A" in first
    assert "1.1 First in one 1.2 Second Table 1. Caption. Both Model Effect n" in body
    assert "A Rest Prompt 1. Pick <b>one</b> - {{< env HOME >}} now" in appendix
    word = zipfile.ZipFile(folder / "report.docx").read("word/document.xml").decode()
    assert word.count('w:type="page"') == 2
    assert "screen only" not in body + word


def test_an_author_can_render_the_source_with_quarto(folder, program):
    command = ["render", "report.qmd", "--to", "typst", "--output", "own.pdf"]
    find_quarto().run(command, folder, "pdf")
    text = " ".join(pages(program, folder / "own.pdf"))
    assert "Table 1. Caption." in text and "{{< env HOME >}} now" in text
    assert "screen only" not in text
