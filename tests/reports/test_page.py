"""What a reader does with the web page, in Chromium, on a small report that has every block."""

import subprocess
import zipfile
from urllib.parse import unquote, urlparse

import altair as alt
import polars as pl
import pytest
from playwright.sync_api import expect

from matchlift.reports import document as doc
from matchlift.reports import versions
from matchlift.reports.outline import Outline
from matchlift.reports.render import files
from matchlift.reports.render.markup import listing

PROMPT = "1. Pick <b>one</b>\n    - {{< env HOME >}} "
ROWS = [
    [name, doc.Cell(value, "[1, 2]", best=name == "m2", behind=doc.Behind(model=name)), "5"]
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
WIDE = doc.Table(
    "wide",
    "Many columns.",
    ["Model", *(f"level {n}" for n in range(5)), "Rightmost"],
    [
        [
            "an-organisation/a-model-with-a-long-name",
            *[doc.Cell("+12.3", "[−10.1, 34.5]")] * 5,
            "987",
        ]
    ],
)
DOTS = alt.Chart(alt.Data(values=[{"x": 1, "name": "left"}, {"x": 9, "name": "right"}]))
FIGURE = doc.Figure("dots", "Dots.", DOTS.mark_point().encode(x="x:Q", tooltip="name:N"))
TABS = [doc.Tab("First", [doc.Paragraph("in one")]), doc.Tab("Second", [TABLE])]
FILLER = [doc.Paragraph(f"Line {n} of the rest.") for n in range(30)]
POINTERS = doc.Paragraph(
    [doc.See("tbl", "t"), ", ", doc.See("sec", "rest"), doc.Behind(model="m1")]
)
SECTIONS = [
    doc.Section(
        "answer", "Summary", [POINTERS, doc.Notice("warning", "Mind", ["This."])], "summary"
    ),
    doc.Section(
        "effects",
        "Effects",
        [doc.Tabs(TABS)],
    ),
    doc.Section("models", "Models", [FIGURE, WIDE]),
    doc.Section(
        "rest",
        "Rest",
        [
            doc.Listing([PROMPT, doc.Strong("now")], "Prompt"),
            *FILLER,
            doc.Paragraph(["Back to ", doc.See("sec", "effects")]),
            *FILLER,
        ],
        "appendix",
    ),
]
WORD_PARTS = ("document.xml", "_rels/document.xml.rels")
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
# The least contrast, by WCAG's formula, between any text that is shown and what lies behind it.
LEAST_CONTRAST = """() => {
  const parts = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const light = ([r, g, b]) => [r, g, b].map((v) => (v /= 255) <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
    .reduce((sum, v, at) => sum + v * [0.2126, 0.7152, 0.0722][at], 0.05);
  const behind = (element) => {
    if (!element) return [255, 255, 255];
    const [r, g, b, alpha = 1] = parts(getComputedStyle(element).backgroundColor);
    return behind(element.parentElement).map((under, at) => alpha * [r, g, b][at] + (1 - alpha) * under);
  };
  return [...document.querySelectorAll("body *:not(svg *, option)")]
    .filter((element) => element.checkVisibility() && [...element.childNodes].some((node) => node.data?.trim()))
    .map((element) => {
      const [a, b] = [light(parts(getComputedStyle(element).color)), light(behind(element))];
      return [Math.max(a / b, b / a), element.textContent];
    }).sort(([a], [b]) => a - b)[0];
}"""  # noqa: E501


@pytest.fixture(scope="module")
def compared(factorial, edited):
    """Results in which one difference between m1 and m10 is withheld."""
    pair = pl.col("model").is_in(["m1", "m10"]) & pl.col("other").is_in(["m1", "m10"])
    hit = pair & (pl.col("outcome") == "fine") & (pl.col("term") == "loud[1]")
    numbers = pl.col("estimate", "lower", "upper", "joint_lower", "joint_upper")
    comparisons = factorial.tables["comparisons"].with_columns(
        pl.when(~hit).then(numbers),
        observed=pl.when(hit).then(0.4321).otherwise("observed"),
        withheld=pl.when(hit).then(pl.lit("special-value")).otherwise("withheld"),
    )
    return edited(factorial, comparisons=comparisons)


@pytest.fixture(scope="module")
def folder(compared, edited, tmp_path_factory):
    """Version 2 of three. The others are not rendered."""
    out = tmp_path_factory.mktemp("page")
    (out / "trials.html").write_text("<p>The trials</p>")
    effects = compared.tables["effects"].with_columns(pl.col("estimate", "lower", "upper") + 100)

    def unrendered(results):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(versions, "render", lambda *_: {"report.html": b"<p>Another</p>"})
            versions.publish(results, out, ["html"])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "outline", lambda *_: Outline("Title", [], SECTIONS))
        unrendered(edited(compared, report={"title": "First"}))
        version = versions.publish(compared, out)
        unrendered(edited(compared, effects=effects))
    return version.path


@pytest.fixture
def visit(browser, folder):
    contexts = []

    def open_page(fragment="", **settings):
        contexts.append(browser.new_context(offline=True, **settings))
        page = contexts[-1].new_page()
        page.goto((folder / "report.html").as_uri() + fragment)
        page.wait_for_selector("body.ready")
        return page

    yield open_page
    for context in contexts:
        context.close()


def pages(program, pdf):
    text = subprocess.check_output([program("pdftotext"), "-raw", pdf, "-"]).decode()
    return [" ".join(page.split()) for page in text.split("\f")[:-1]]


def test_a_screen_has_tabs_folds_and_tables_that_sort(visit):
    page = visit()
    table, names = page.locator("#tbl-t"), page.locator("#tbl-t td:first-child")
    expect(table).to_be_hidden()
    page.get_by_role("link", name="Table 1").click()
    expect(table).to_be_in_viewport()
    expect(page.get_by_text("in one")).to_be_hidden()
    for order in ("m2 m3 m1 m10", "m1 m3 m2 m10", "m1 m10 m2 m3"):
        table.get_by_role("button", name="Effect").click()
        assert names.all_inner_texts() == [*order.split(), "all"]
    expect(page.locator(".listing")).to_be_hidden()
    page.get_by_role("link", name="Section 3").click()
    assert page.locator(".listing").inner_text().replace("\xa0", " ") == PROMPT + "now"


def test_the_open_tab_is_in_the_address(visit):
    page = visit()
    page.get_by_role("tab", name="Second").click()
    sent = visit("#" + urlparse(page.url).fragment)
    expect(sent.locator("#tbl-t")).to_be_in_viewport()
    expect(sent.get_by_text("in one")).to_be_hidden()


def test_back_returns_to_where_the_reader_was(visit):
    page = visit("#sec-rest")
    link = page.get_by_role("link", name="Section 1")
    link.scroll_into_view_if_needed()
    was = page.evaluate("scrollY")
    link.click()
    expect(link).not_to_be_in_viewport()
    page.go_back()
    page.wait_for_function(f"Math.abs(scrollY - {was}) < 2")

    # From another page too, with the tab and the fold that were open.
    page.get_by_role("tab", name="Second").click()
    page.mouse.wheel(0, 60)
    estimate = page.get_by_role("link", name="+9.0")
    estimate.scroll_into_view_if_needed()
    page.wait_for_function("history.state.top === scrollY")
    was = estimate.bounding_box()["y"]
    estimate.click()
    assert page.url.endswith("/trials.html#model=m3")
    page.go_back()
    page.wait_for_selector("body.ready")
    assert estimate.bounding_box()["y"] == pytest.approx(was, abs=2)
    expect(link).to_be_visible()


def test_every_link_leads_to_a_file_beside_the_page(visit, folder):
    addresses = visit().eval_on_selector_all("a[href]", "links => links.map(link => link.href)")
    linked = {unquote(urlparse(address).path) for address in addresses}
    assert [path for path in linked if not (folder / path).is_file()] == []
    beside = [
        "report.pdf",
        "report.docx",
        "../index.html",
        "../v1/report.html",
        "../../trials.html",
    ]
    beside += ["figures/dots.pdf", "figures/dots.png", "tables/t.csv", "tables/t.tex"]
    assert {str((folder / name).resolve()) for name in beside} <= linked


def test_the_next_version_is_shown_with_what_moved(visit):
    page = visit()
    page.get_by_role("link", name="Later versions").click()
    entry = page.locator("section:target")
    expect(entry.get_by_role("heading")).to_contain_text("Version 3")
    expect(entry.get_by_role("table")).to_contain_text("→ above zero")
    expect(page.get_by_text("is the latest")).to_be_hidden()
    entry.get_by_role("link", name="HTML").click()
    assert page.url.endswith("/v3/report.html")


def test_any_two_models_are_compared_in_either_order(visit, compared, folder):
    page = visit()
    rows = compared.tables["comparisons"].filter(outcome="fine", term="calm[1]")
    assert rows.height == 3
    for row in rows.iter_rows(named=True):
        stored = [100 * row[name] for name in ("estimate", "lower", "upper")]
        mirrored = [-stored[0], -stored[2], -stored[1]]
        names = [row["model"], row["other"]]
        for (first, second), expected in ((names, stored), (names[::-1], mirrored)):
            page.get_by_label("First model").select_option(label=first)
            page.get_by_label("Second model").select_option(label=second)
            page.get_by_label("What to compare").select_option("fine")
            line = page.locator("#pairs tr").filter(has_text="Effect of “calm” (points)")
            cell = line.locator("td").nth(1).inner_text()
            shown = [float(part.strip("[],").replace("−", "-")) for part in cell.split()]
            assert shown == pytest.approx(expected, abs=0.051)
    page.get_by_label("First model").select_option(label="m10")
    page.get_by_label("Second model").select_option(label="m1")
    expect(page.locator("#pairs td").filter(has_text="withheld")).to_have_count(1)
    assert "43.2" not in (folder / "style/data.js").read_text()


def test_on_a_phone_the_values_show_and_a_tap_gives_a_tooltip(visit):
    page = visit(**PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    last = page.locator("#tbl-wide td").last
    last.scroll_into_view_if_needed()
    label, value = page.locator("#tbl-wide td").first.bounding_box(), last.bounding_box()
    assert label["x"] >= 0 and label["x"] + label["width"] < min(390 / 2, value["x"])
    assert value["x"] + value["width"] <= 390
    dot = page.locator("#fig-dots .role-mark path").first
    dot.scroll_into_view_if_needed()
    at = dot.bounding_box()
    page.touchscreen.tap(at["x"] + at["width"] + 8, at["y"])
    expect(page.locator("#vg-tooltip-element")).to_have_text("left")
    expect(page.locator("#vg-tooltip-element")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_can_be_read_in_both_themes(visit, scheme):
    page = visit("#tbl-t&sec-rest", color_scheme=scheme)
    page.locator(".chart").press("ArrowRight")
    expect(page.locator("#vg-tooltip-element")).to_be_visible()
    ratio, text = page.evaluate(LEAST_CONTRAST)
    assert ratio >= 4.5, text
    paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
    drawing = page.locator(".chart svg").evaluate("svg => getComputedStyle(svg).filter")
    assert (paper == "rgb(255, 255, 255)") == (drawing == "none") == (scheme == "light")


def test_whatever_the_keyboard_reaches_has_a_ring(visit):
    page = visit("#tbl-t")
    ringed = page.evaluate("""() => [...document.querySelectorAll("a, button, select, summary, .chart")]
      .filter((element) => element.checkVisibility() && element.tabIndex >= 0)
      .map((element) => {
        element.focus({ focusVisible: true });
        const { outlineStyle, outlineWidth } = getComputedStyle(element);
        return [element.tagName, outlineStyle === "solid" && parseFloat(outlineWidth) >= 2];
      })""")  # noqa: E501
    assert {tag for tag, _ in ringed} == {"A", "BUTTON", "SELECT", "SUMMARY", "DIV"}
    assert [tag for tag, has_ring in ringed if not has_ring] == []


def test_the_browser_prints_every_column_tab_and_fold(visit, program, tmp_path):
    page = visit(color_scheme="dark")
    margins = dict.fromkeys(("left", "right"), "2cm")
    page.pdf(path=tmp_path / "printed.pdf", format="A4", margin=margins)
    text = " ".join(pages(program, tmp_path / "printed.pdf"))
    for part in ("Rightmost", "987", "in one", "Second", "+1,200.0", "Line 29 of the rest."):
        assert part in text
    page.emulate_media(media="print")
    assert page.locator(".listing").evaluate("box => getComputedStyle(box).color") == "rgb(0, 0, 0)"


def test_a_report_that_cites_nothing_has_no_references(folder):
    assert "References" not in (folder / "report.qmd").read_text(encoding="utf-8")


@pytest.mark.parametrize("kind", [str, doc.Strong])
def test_a_listing_keeps_its_spaces_on_every_line(kind):
    written = listing([kind(" a  b\n  c  "), "d"]).replace("&nbsp;", "~")
    assert written.replace("**", "") == "~a~~b\\\n~~c~~d"
    assert ("~~**c**~~" in written) is (kind is doc.Strong)


def test_paper_has_headings_for_tabs_and_nothing_that_needs_a_screen(folder, program):
    first, body, appendix, *_ = pages(program, folder / "report.pdf")
    assert "Table 1, Section 3" in first
    assert "1.1 First in one 1.2 Second Table 1. Caption. Both Model Effect n" in body
    assert "3 Rest Prompt 1. Pick <b>one</b> - {{< env HOME >}} now" in appendix
    with zipfile.ZipFile(folder / "report.docx") as word:
        text = "".join(word.read(f"word/{name}").decode() for name in WORD_PARTS)
    assert text.count('w:type="page"') == 2
    for words in ("See the trials", "trials.html", "Compare any two"):
        assert words not in first + body + text
