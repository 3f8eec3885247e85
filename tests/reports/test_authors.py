"""What an author adds to a report, and what a study that somebody sent may not do."""

import html
import io
import json
import re
import shutil
import subprocess
import zipfile
from pathlib import Path
from types import SimpleNamespace

import altair as alt
import pytest
import tomli_w
from PIL import Image

import matchlift
from matchlift.data.errors import InputError
from matchlift.data.study.report import ReportSpec
from matchlift.reports import authored, versions
from matchlift.reports.assets import asset
from matchlift.reports.render.extras import Extras
from matchlift.reports.render.prose import Prose
from matchlift.reports.render.quarto import find_quarto
from matchlift.workflows import extension

EXAMPLE = Path(__file__).parents[2] / "examples" / "trials.csv"
BIB = b"@article{smith2020, author={Smith, Jane}, title={On Bluffs}, journal={J}, year={2020}}"
CHART = alt.Chart(alt.Data(values=[{"fruit": "quince"}])).mark_bar().encode(x="fruit:N")
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20">{}</svg>'
TEXT = """As @smith2020 found, see @fig-mine, @fig-chart, @fig-drawn and @tbl-own.[^n]

[^n]: A footnote.

![A picture](<pictures/my one.png>){#fig-mine width=40%}

![A chart](chart.json){#fig-chart}

![A drawing](drawn.svg){#fig-drawn}

{{< include more.md >}}
"""
MORE = "| a | b |\n|---|---|\n| 1 | 2 |\n\n: My table {#tbl-own}\n"


def png(colour):
    content = io.BytesIO()
    Image.new("RGB", (40, 20), colour).save(content, "PNG")
    return content.getvalue()


def write_study(folder, **report):
    folder.mkdir(exist_ok=True)
    shutil.copy(EXAMPLE, folder)
    study = {
        "data": {"path": "trials.csv", "where": "model = 'sim-compliant'"},
        "factors": {"condition": "neutral"},
        "outcomes": {"followed": {}},
        "report": report,
    }
    (folder / "study.toml").write_text(tomli_w.dumps(study), encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def extended(cli, tmp_path_factory):
    folder = write_study(
        tmp_path_factory.mktemp("extended"),
        sections=[{"title": "Discussion", "text": TEXT}],
        bibliography="refs.bib",
        theme=["darkly", "mine.scss"],
    )
    (folder / "pictures").mkdir()
    (folder / "pictures/my one.png").write_bytes(png("red"))
    (folder / "chart.json").write_text(CHART.to_json())
    (folder / "drawn.svg").write_text(SVG.format('<circle r="9"/>'))
    (folder / "more.md").write_text(MORE)
    (folder / "refs.bib").write_bytes(BIB)
    (folder / "mine.scss").write_text('/*-- scss:rules --*/\n@import "colours";\n')
    (folder / "_colours.scss").write_text("h1.title { color: rgb(250, 200, 3); }")
    ran = cli("report", folder)
    assert ran.code == 0, ran.err
    return folder


@pytest.fixture
def unrendered(monkeypatch):
    monkeypatch.setattr(versions, "render", lambda *_: {"report.html": b""})


@pytest.fixture
def words(program):
    def of(path):
        if path.suffix == ".pdf":
            text = subprocess.check_output([program("pdftotext"), "-raw", path, "-"]).decode()
        elif path.suffix == ".docx":
            with zipfile.ZipFile(path) as word:
                text = word.read("word/document.xml").decode().replace("</w:p>", " ")
        else:
            text = re.sub(r"<(script|style)\b.*?</\1>", "", path.read_text("utf-8"), flags=re.S)
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", text)).split())

    return of


@pytest.mark.parametrize("name", ["report.html", "report.pdf", "report.docx"])
def test_every_format_has_the_authors_floats_and_citations(extended, words, name):
    text = words(extended / "results/versions/v1" / name)
    assert "As Smith (2020) found, see Figure 2, Figure 3, Figure 4 and Table 1." in text
    assert re.search(r"Figure 2[.:] A picture.*Table 1[.:] My table", text)
    assert re.search(r"References.*Smith, Jane\. 2020\. “On Bluffs", text)


def test_the_page_has_the_theme_and_a_live_chart_and_asks_nothing_of_a_network(extended, browser):
    page, requests = browser.new_context(offline=True).new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((extended / "results/versions/v1/report.html").as_uri())
    page.wait_for_selector("body.ready")
    style = "element => getComputedStyle(element)"
    assert page.locator("h1.title").evaluate(f"{style}.color") == "rgb(250, 200, 3)"
    assert page.locator("body").evaluate(f"{style}.backgroundColor") == "rgb(34, 34, 34)"
    assert "quince" in page.locator("#fig-chart .chart svg").text_content()
    assert page.locator("#fig-mine img").evaluate("image => image.naturalWidth") == 40
    assert [url for url in requests if not url.startswith("data:")] == [page.url]


def test_a_copy_renders_to_the_same_text_with_plain_quarto(extended, words, tmp_path):
    version = extended / "results/versions/v1"
    reports = ["report.html", "report.pdf", "report.docx"]
    copy = shutil.copytree(version, tmp_path / "copy", ignore=lambda *_: reports)
    find_quarto().run(["render"], copy, "all")
    assert [words(copy / name) for name in reports] == [words(version / name) for name in reports]


def test_the_files_carry_over_without_the_study(extended, cli, unrendered, tmp_path):
    out = shutil.copytree(extended / "results", tmp_path / "alone")
    assert "not changed since version 1" in cli("report", out, "--format", "html").out
    assert cli("report", out, "--format", "html", "--title", "Again").code == 0
    first, second = (
        {path.name: path.read_bytes() for path in (out / "versions" / name / "author").iterdir()}
        for name in ("v1", "v2")
    )
    assert first == second and png("red") in second.values()


def test_a_changed_picture_makes_the_next_version(extended, cli, unrendered, tmp_path):
    folder = shutil.copytree(extended, tmp_path / "study")
    (folder / "pictures/my one.png").write_bytes(png("blue"))
    assert "New version 2" in cli("report", folder, "--format", "html").out
    version = folder / "results/versions/v2"
    assert png("blue") in [path.read_bytes() for path in version.glob("author/*.png")]
    assert "Files" in dict(json.loads((version / "version.json").read_text())["revision"]["topics"])
    assert cli("verify", folder).code == 0


def test_a_program_adds_the_same(extended, cli, unrendered, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("other.bib").write_bytes(BIB.replace(b"smith2020", b"jones"))
    result = matchlift.load(extended / "results")
    section = {"title": "Mine", "text": "@fig-x [@jones]\n\n![Fruit](fruit){#fig-x}"}
    with pytest.raises(InputError, match='No section shows the chart "fruit"'):
        result.report("out", charts={"fruit": CHART})
    bibliography = ["refs.bib", Path("other.bib")]
    result.report(
        "out", format="html", sections=[section], charts={"fruit": CHART}, bibliography=bibliography
    )
    Path("other.bib").unlink()
    assert cli("report", "out", "--format", "html", "--title", "Again").code == 0
    source = Path("out/versions/v2/report.qmd").read_text(encoding="utf-8")
    assert "# Discussion" in source and "@fig-x [@jones]" in source
    (drawing,) = Path("out/versions/v2/author").glob("fruit*.svg")
    assert "quince" in drawing.read_text()


@pytest.mark.parametrize(
    "report",
    [
        {"abstract": "![](../secret.png)"},
        {"abstract": "![](link.png)"},
        {"abstract": "![][a]\n\n[a]: HOME/secret.png"},
        {"abstract": "{{< include ../secret.md >}}"},
        {"bibliography": ["../secret.bib"]},
        {"theme": ["imports.scss"]},
        {"theme": ["program.scss"]},
    ],
)
def test_what_reaches_outside_the_folder_needs_consent(tmp_path, report):
    folder = tmp_path / "study"
    folder.mkdir()
    for ending in ("png", "md", "bib", "scss"):
        (tmp_path / f"secret.{ending}").write_text("secret")
    (folder / "link.png").symlink_to(tmp_path / "secret.png")
    (folder / "imports.scss").write_text('@import "../secret";')
    (folder / "program.scss").write_text('a { b: unquote("ur" + "l(../secret.png)"); }')
    spec = ReportSpec(**json.loads(json.dumps(report).replace("HOME", tmp_path.as_posix())))
    refused, allowed = (
        b"".join(authored.gather(spec, folder, lambda asked, yes=yes: yes or not asked).values())
        for yes in (False, True)
    )
    assert refused in (b"", b'@import "../secret";')
    assert len(allowed) > len(refused)


def test_the_command_asks_for_that_consent(cli, unrendered, tmp_path):
    (tmp_path / "shared.png").write_bytes(png("green"))
    folder = write_study(tmp_path / "study", abstract="![Ours](../shared.png)")
    ran = cli("report", folder, "--format", "html")
    assert (ran.code, "shared.png" in ran.err, "--trust" in ran.err) == (2, True, True)
    assert not list(folder.glob("results/*.zip")) + list(folder.glob("results/versions/*"))
    assert cli("report", folder, "--format", "html", "--trust").code == 0
    assert len(list(folder.glob("results/versions/v1/author/*.png"))) == 1


def rewritten(text, **sources):
    quarto = find_quarto()
    named = {name.replace("_", "."): content for name, content in sources.items()}
    extras = Extras(ReportSpec(), named, asset("references.bib"), quarto)
    prose = Prose(quarto, extras, lambda: {"n-trials": "72"}, {"fig-effects"})
    return prose.markdown(text), prose.notes


@pytest.mark.parametrize(
    "text",
    [
        "*a* **b** `c` [d](https://example.org/e)",
        "## Part {#sec-part}\n\n- a\n- b",
        "@fig-effects [see @hoffman2014, chapter 2]",
        "[see @hoffman2014, pp. 3–4; @hoffman2014, § 2], *and*, so on",
        "$$\\alpha_i^2$$ {#eq-a}",
        '::: {.callout-tip title="Mind this"}\nText\n:::',
        "``` python\nx = {1: 2}\n```",
        "{{< pagebreak >}}",
    ],
)
def test_ordinary_markdown_stays_as_it_was_written(text):
    assert rewritten(text) == (text, [])


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("# Top\n\n{{< var n-trials >}} cost $5", "## Top\n\n72 cost \\$5"),
        ("<script>x</script> \\input{f}", "\\<script>x\\</script> \\\\input[&#123;]{.text}f}"),
        ("[a](file:///etc/hosts) [b](javascript:x)", "[a]{.text} [b]{.text}"),
        ('[a]{onclick="x" style="background: url(/a)" .mark}', "[a]{.mark}"),
        ("![far](https://example.org/a.png)", "[far]{.text}"),
        ("`#read(1)`{=typst}", "`#read(1)`[&#123;]{.text}=typst}"),
        ("$<b>{{< env A >}}$", "$< b>{ {< env A >}}$"),
        ("@fig-none", "[\\@fig-none]{.text}"),
    ],
)
def test_what_would_run_or_read_is_written_as_text(text, written):
    assert rewritten(text)[0] == written


@pytest.mark.parametrize(
    "text",
    [
        "a\n\n---\nfilters: [a.lua]\n---\n",
        "````\n```{dot}\n//| file: /a\n```\n---\n{{< include /a >}}\n````",
        "```{mermaid}\ngraph\n\nTD\n```",
        "`{{< env HOME >}}` [a](https://example.org/{{<env%20HOME>}})",
    ],
)
def test_nothing_is_left_that_quarto_looks_for_before_pandoc(text):
    assert not re.search(r"\{\{<|^\s*---\s*$|``` *\{", rewritten(text)[0], re.MULTILINE)


@pytest.mark.parametrize(
    ("text", "sources", "message"),
    [
        ("{{< var n-trails >}}", {}, r'"n-trails".*Did you mean n-trials\?'),
        ("![](gone.png)", {}, r'"gone.png", and there is no such file'),
        ("![](a.png)", {"a_png": b"words"}, "cannot be shown"),
        ("![](a.json)", {"a_json": b'{"data": {"url": "a.csv"}}'}, "leads outside"),
        ("![](a.json)", {"a_json": b'{"rows": 1}'}, "cannot be shown"),
        ("![](a.json)", {"a_json": b'{"config": 1}'}, "not a Vega-Lite chart"),
        ("![](a.json)", {"a_json": b'{"config": {"style": {"values": {"url": "a"}}}}'}, "outside"),
        ("![](a.svg)", {"a_svg": b'<?xml version="1.0" encoding="odd"?><svg/>'}, "cannot be shown"),
        ("{{< include a.md >}}", {"a_md": png("red")}, "Save it as UTF-8"),
        ("![](a.svg)", {"a_svg": SVG.format('<image href="/a.png"/>').encode()}, "another file"),
        ("![](a.svg)", {"a_svg": SVG.format("<script/>").encode()}, "a script"),
        ("{{< include a.md >}}", {"a_md": b"{{< include a.md >}}"}, "includes itself"),
    ],
)
def test_bad_input_is_refused_with_its_cause(text, sources, message):
    with pytest.raises(InputError, match=message):
        rewritten(text, **sources)


@pytest.mark.parametrize(
    ("report", "content", "message"),
    [
        ({"bibliography": ["gone.bib"]}, b"", "no such file"),
        ({"bibliography": ["a.bib"]}, b"no entry", "no BibTeX entry"),
        ({"bibliography": ["a.bib"]}, b"@misc{a, title={\\includegraphics{/a}}}", "a picture"),
        ({"bibliography": ["a.bib"]}, b"@misc{a, url={JavaScript:x}}", "a script"),
        ({"bibliography": ["a.bib"]}, b"@misc{a, title={\\href{data:x}{y}}}", "a script"),
        ({"theme": ["drakly"]}, b"", "darkly"),
    ],
)
def test_a_bad_bibliography_or_theme_is_refused(report, content, message):
    with pytest.raises(InputError, match=message):
        Extras(ReportSpec(**report), {"a.bib": content}, b"", find_quarto())


@pytest.mark.parametrize("title", ["Learning from data: A short course", "JavaScript: A guide"])
def test_a_title_is_not_taken_for_an_address(title):
    entry = f"@book{{mine, title={{{title}}}, url={{https://example.org/data:1}}}}"
    spec = ReportSpec(bibliography=["a.bib"])
    assert Extras(spec, {"a.bib": entry.encode()}, b"", find_quarto()).citations == {"mine"}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("A claim[^n]\n\n[^n]: " + "a long note " * 40, []),
        ("![](data:image/png;base64," + "A" * 400 + ")", []),
        ("![Shares in $[0, 1)$](a.png)", ["a.png"]),
        ("![](~draft.png)", ["~draft.png"]),
    ],
)
def test_odd_text_gathers_just_the_pictures_that_it_shows(tmp_path, text, names):
    for name in ("a.png", "~draft.png"):
        (tmp_path / name).write_bytes(png("red"))
    assert list(authored.gather(ReportSpec(abstract=text), tmp_path, lambda a: not a)) == names


def test_a_file_in_the_home_folder_is_read_only_with_consent(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "library.bib").write_bytes(BIB)
    spec, folder = ReportSpec(bibliography=["~/library.bib"]), tmp_path / "study"
    assert authored.gather(spec, folder, lambda asked: not asked) == {}
    assert authored.gather(spec, folder, lambda _: True) == {"~/library.bib": BIB}


def test_two_files_of_one_stem_stay_apart():
    sources = {"a.css": b"h1 { color: red; }", "a.scss": b"h2 { color: blue; }"}
    extras = Extras(ReportSpec(theme=list(sources)), sources, b"", find_quarto())
    assert len(extras.files) == 2


@pytest.mark.parametrize("charts", [{"fruit": "fruit.png"}, {"fruit.1": CHART}])
def test_charts_takes_only_altair_charts_under_plain_names(unpaired, charts):
    sections = [{"title": "Mine", "text": "![](fruit) ![](fruit.1)"}]
    with pytest.raises(InputError, match="takes Altair charts"):
        extension.extended(SimpleNamespace(results=unpaired), {"sections": sections}, charts)
