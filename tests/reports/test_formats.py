"""One report in all three formats, of a study whose names look like markup."""

import csv
import html
import json
import re
import subprocess
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from matchlift.reports.outline import outline
from matchlift.reports.render.quarto import find_quarto
from matchlift.reports.view import View


def squeezed(text):
    return re.sub(r"\s", "", text)


@pytest.fixture(scope="module")
def browsed(published, browser):
    """What a browser with no network finds in the page."""
    seen = {"requests": [], "errors": []}
    page = browser.new_context(offline=True).new_page()
    page.on("request", lambda request: seen["requests"].append(request.url))
    page.on("console", lambda said: said.type == "error" and seen["errors"].append(said.text))
    page.on("pageerror", lambda error: seen["errors"].append(str(error)))
    page.goto((published / "report.html").as_uri())
    page.wait_for_selector("body.ready", timeout=120_000)
    headline = page.locator("#fig-headline").bounding_box()
    seen["headline"] = headline["y"] + headline["height"] - page.viewport_size["height"]
    seen["charts"] = page.locator(".chart svg.marks").count()
    page.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
    point = "#fig-effects-won .mark-symbol.role-mark path[aria-label*='script']"
    page.locator(f"{point}[aria-label*='bluff'][aria-label*='Estimate']").hover(force=True)
    seen["tooltip"] = page.locator("#vg-tooltip-element.visible").inner_text()
    seen["text"] = page.locator("body").inner_text()
    seen["title"] = page.title()
    seen["links"] = page.eval_on_selector_all("a", "all => all.map(a => a.href)")
    page.set_viewport_size({"width": 390, "height": 844})
    seen["phone"] = page.evaluate("document.documentElement.scrollWidth")
    return seen


@pytest.fixture(params=["html", "pdf", "docx"])
def text(request, published, program):
    if request.param == "html":
        return request.getfixturevalue("browsed")["text"]
    if request.param == "pdf":
        command = [program("pdftotext"), "-raw", published / "report.pdf", "-"]
        return subprocess.run(command, capture_output=True, check=True).stdout.decode()
    body = zipfile.ZipFile(published / "report.docx").read("word/document.xml").decode()
    assert str(Path.home()) not in body
    assert body.count("<w:drawing>") >= 3
    styles = zipfile.ZipFile(published / "report.docx").read("word/styles.xml")
    defined = [
        value
        for style in ElementTree.fromstring(styles)
        for key, value in style.items()
        if key.endswith("styleId")
    ]
    assert all(defined.count(name) == 1 for name in re.findall(r'<w:pStyle w:val="(\w+)"', body))
    return html.unescape(re.sub(r"<[^>]*>", "", body))


def test_the_page_works_offline(browsed, published):
    outside = [url for url in browsed["requests"] if not url.startswith("data:")]
    assert outside == [(published / "report.html").as_uri()]
    assert browsed["errors"] == []
    assert browsed["charts"] == len(list(published.glob("figures/*.svg")))


def test_the_headline_figure_needs_no_scrolling_and_a_phone_none_sideways(browsed):
    assert browsed["headline"] <= 0
    assert browsed["phone"] == 390


def test_a_tooltip_gives_the_tables_numbers(browsed, awkward, awkward_names):
    name = awkward_names[2]
    (row,) = awkward.tables["effects"].filter(model=name, term="prompt[bluff]").to_dicts()
    assert name in browsed["tooltip"]
    numbers = re.search(r"(\S+) \[(\S+), (\S+)\]", browsed["tooltip"].replace("−", "-")).groups()
    expected = [100 * row[column] for column in ("estimate", "lower", "upper")]
    assert [float(each) for each in numbers] == pytest.approx(expected, abs=0.051)


def test_names_stay_text(text, awkward, awkward_names):
    for name in (*awkward_names, awkward.study.report.title, "= Second", "prompt = - notice"):
        assert squeezed(name) in squeezed(text)
    # Each is the label of a line in several tables.
    for name in awkward_names:
        assert len(re.findall(re.escape(squeezed(name)) + r"[+−]?\d+\.\d", squeezed(text))) >= 3
    assert str(Path.home()) not in text
    assert not re.search("[\u200b\u2060\ufeff]", text)


def test_the_authors_markdown_runs_nothing(text, awkward):
    (mean,) = awkward.tables["effects"].filter(model="(all)", term="prompt[bluff]")["estimate"]
    printed = [each.name for each in outline(View(awkward)).figures if each.printed]
    number = printed.index("effects-won") + 1
    literal = [
        f"We saw {100 * mean:.1f} points in Figure {number}",
        "An abstract of 2,940 trials.",
        '{{< include /etc/hostname >}} <script>console.error("ran")</script>',
        "print(6 * 7)",
        '#read("/etc/hostname")',
        "a picture and a link",
    ]
    for each in literal:
        assert squeezed(each) in squeezed(text)


def test_only_web_links_are_kept(browsed, awkward):
    assert "https://example.org/a" in browsed["links"]
    assert not [link for link in browsed["links"] if link.startswith("javascript")]
    assert browsed["title"] == awkward.study.report.title


def test_citations_are_resolved(text):
    assert "Vehtarietal.2021" in squeezed(text)
    assert "?@" not in text


def test_every_figure_is_three_files_of_the_stated_width(published, program, awkward_names):
    drawings = sorted(published.glob("figures/*.svg"))
    assert len(drawings) >= 3
    for drawing in drawings:
        svg = drawing.read_text(encoding="utf-8")
        assert 'width="6in"' in svg
        for name in awkward_names:
            assert f">{html.escape(name, quote=False)}</t" in svg
        with Image.open(drawing.with_suffix(".png")) as picture:
            assert picture.width == pytest.approx(1800, abs=1)
        said = subprocess.check_output([program("pdfinfo"), drawing.with_suffix(".pdf")], text=True)
        assert re.search(r"Page size:\s+432 x", said)


def test_tables_macros_and_methods_compile_in_latex(published, program, tmp_path, awkward_names):
    macros = re.findall(r"\\newcommand\{(\\[A-Za-z]+)\}", (published / "numbers.tex").read_text())
    lines = [
        r"\documentclass{article}\usepackage{booktabs}\usepackage[paperwidth=40cm]{geometry}",
        rf"\input{{{published}/numbers.tex}}\begin{{document}}",
        r"Trials: \mlNTrials;",
        r"lift: \mlEffectWonPromptBluffAll\ \mlEffectWonPromptBluffAllInterval.",
        *(rf"{macro}\par" for macro in macros),
        *(rf"\input{{{table}}}\clearpage" for table in sorted(published.glob("tables/*.tex"))),
        rf"\input{{{published}/methods.tex}}\bibliographystyle{{plain}}\bibliography{{references}}",
        r"\end{document}",
    ]
    (tmp_path / "paper.tex").write_text("\n".join(lines))
    (tmp_path / "references.bib").write_bytes((published / "references.bib").read_bytes())
    latex = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "paper"]
    for command in (latex, [program("bibtex"), "paper"], latex):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]
    command = [program("pdftotext"), "-raw", tmp_path / "paper.pdf", "-"]
    printed = squeezed(subprocess.check_output(command).decode())
    variables = dict(
        line.split(": ") for line in (published / "_variables.yml").read_text().splitlines()
    )
    assert f"Trials:2,940;lift:{json.loads(variables['effect-won-prompt-bluff-all'])}[" in printed
    assert awkward_names[2] in printed
    assert "Rank-normalization" in printed


def test_variables_print_as_they_are_in_quarto(published, tmp_path):
    with (published / "numbers.csv").open(encoding="utf-8") as file:
        numbers = list(csv.DictReader(file))
    # One of each shape: signed, bracketed, a percentage, a bound on a probability.
    shapes = {re.sub(r"\d+", "0", each["text"]): each for each in numbers}
    assert {">0.0", "<0.0", "0.0%", "[−0.0, 0.0]"} <= set(shapes)
    lines = (f"It is {{{{< var {each['variable']} >}}}} here.\n\n" for each in shapes.values())
    (tmp_path / "paper.qmd").write_text("".join(lines))
    (tmp_path / "_variables.yml").write_bytes((published / "_variables.yml").read_bytes())
    (tmp_path / "_quarto.yml").write_text("project: {type: default}")
    find_quarto().run(["render", "paper.qmd", "--to", "plain"], tmp_path, "plain")
    printed = (tmp_path / "paper.txt").read_text(encoding="utf-8")
    assert re.findall("It is (.*) here", printed) == [each["text"] for each in shapes.values()]
