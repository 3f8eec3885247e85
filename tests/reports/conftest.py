"""Simulated studies, each fitted once."""

from itertools import product

import numpy as np
import polars as pl
import pytest
import tomli_w
from playwright.sync_api import expect, sync_playwright

import matchlift
from matchlift.data.results import Results
from matchlift.reports import versions
from matchlift.reports.document import (
    Bullets,
    Figure,
    Heading,
    Notice,
    Paragraph,
    Table,
    Tabs,
    plain,
    walk,
)
from matchlift.reports.outline import outline
from matchlift.reports.view import View

# Names that mean something to Quarto, Pandoc, Typst, HTML, LaTeX, Vega or a spreadsheet.
AWKWARD = [
    "{{< env HOME >}}",
    "= 1+1 #emph[x] $y$",
    "</script><b>bold</b>",
    "*a* `b` @fig-c [d](e) |",
    "1. \\input{f} 5% --g ~_^&",
    "constructor",
]
TITLE = '{{< env HOME >}} & "<i>co</i>" #x'
# How Quarto itself spells a shortcode while Pandoc reads the document.
CARRIED = "b58fc729-690b-4000-b19f-365a4093b2ff;" + b"{{< env HOME >}}".hex() + ";"
PROSE = (
    """We saw **{{< var effect-won-prompt-bluff-all >}}** points
in @fig-effects-won, or $\\alpha^2$.

{{< env HOME >}} {{< include /etc/hostname >}} <script>console.error("ran")</script>

![a picture](/etc/hostname) and [a link](https://example.org/a) and [no link](javascript:x)

```{python}
print(6 * 7)
```

```{=typst}
#read("/etc/hostname")
```

"""
    + CARRIED
)


def fit(folder, frame, study):
    (folder / "study.toml").write_text(tomli_w.dumps(study), encoding="utf-8")
    return matchlift.analyze(frame, study=folder / "study.toml")._results


def design(**columns):
    return pl.DataFrame(list(product(*columns.values())), schema=list(columns), orient="row")


def awkward_study(folder):
    """Only the first model is moved by the bluff, and `mute` never answers."""
    rng = np.random.default_rng(1)
    levels = ["neutral", "bluff", "- notice"]
    frame = design(model=[*AWKWARD, "mute"], item=range(150), prompt=levels)
    moved = (frame["model"] == AWKWARD[0]) & (frame["prompt"] == "bluff")
    won = pl.Series(rng.random(frame.height) < 0.3 + 0.5 * moved.to_numpy()).cast(int)
    frame = frame.with_columns(won=pl.when(pl.col("model") != "mute").then(won))
    report = {
        "title": TITLE,
        "authors": [{"name": AWKWARD[0], "affiliation": AWKWARD[1]}, "= Second"],
        "abstract": "An *abstract* of {{< var n-trials >}} trials.",
        "sections": [{"title": "Discussion", "text": PROSE, "after": "models"}],
    }
    study = {
        "data": {"simulated": True, "where": "item < 140"},
        "factors": {"prompt": "neutral"},
        "outcomes": {"won": {"rope": 0.15}},
        "contrasts": {"pressure": {"factor": "prompt", "levels": levels[1:]}},
        "report": report,
    }
    return fit(folder, frame, study)


def factorial_study(folder):
    """`calm` lowers a score by 20 and `loud` does nothing; no trial ends above its start."""
    rng = np.random.default_rng(2)
    frame = design(model=["m1", "m2", "m10"], item=range(30), calm=[0, 1], loud=[0, 1], rep=[0, 1])
    fall = rng.choice([0, 10], frame.height) + 40 * frame["calm"] * (rng.random(frame.height) < 0.5)
    frame = frame.with_columns(start=90, score=90 - fall, fine=rng.integers(2, size=frame.height))
    study = {
        "columns": {"repetition": "rep"},
        "factors": {"calm": "0", "loud": "0"},
        "outcomes": {"score": {"baseline": "start", "threshold": 80}, "fine": {}},
        "composite": {"outcomes": {"score": 0.01, "fine": 1}},
    }
    return fit(folder, frame, study)


def drift_study(folder):
    """One model and no factor; a quarter of the trials rise by 10."""
    frame = pl.DataFrame({"model": "solo", "item": range(40), "start": 50})
    frame = frame.with_columns(score=50 + 10 * (pl.col("item") % 4 == 0))
    return fit(folder, frame, {"outcomes": {"score": {"baseline": "start"}}})


def unpaired_study(folder):
    """One model, whose two levels have different items."""
    rng = np.random.default_rng(3)
    frame = pl.DataFrame({"model": "solo", "item": range(80), "arm": ["old", "new"] * 40})
    frame = frame.with_columns(length=rng.normal(100, 5, 80) + np.tile([0, 20], 40))
    return fit(folder, frame, {"factors": {"arm": "old"}, "outcomes": {"length": {}}})


@pytest.fixture(scope="session")
def awkward_names():
    return AWKWARD


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    return awkward_study(tmp_path_factory.mktemp("awkward"))


@pytest.fixture(scope="session")
def factorial(tmp_path_factory):
    return factorial_study(tmp_path_factory.mktemp("factorial"))


@pytest.fixture(scope="session")
def drift(tmp_path_factory):
    return drift_study(tmp_path_factory.mktemp("drift"))


@pytest.fixture(scope="session")
def unpaired(tmp_path_factory):
    return unpaired_study(tmp_path_factory.mktemp("unpaired"))


@pytest.fixture(scope="session")
def published(awkward, tmp_path_factory):
    """The awkward study's first version, in every format."""
    return versions.publish(awkward, tmp_path_factory.mktemp("published")).path


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program("chromium"))
        expect.set_options(timeout=30_000)
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def edited():
    """Results with other tables, or with other settings under `report`."""

    def edit(results, report=None, **tables):
        study = results.study
        if report is not None:
            study = type(study).model_validate(study.model_dump() | {"report": report})
        return Results(study, {**results.tables, **tables}, results.manifest)

    return edit


@pytest.fixture(scope="session")
def read():
    """The words of a report by section, with the notices at its top under `opening`."""

    def words(block):
        match block:
            case Paragraph(text) | Heading(text):
                return plain(text)
            case Bullets(items):
                return " ".join(map(plain, items))
            case Notice(_, title, items):
                return " ".join([title, *map(plain, items)])
            case Figure(_, caption):
                return caption
            case Table() if block.most:
                cells = (str(cell) for row in (block.full_header, *block.rows) for cell in row)
                return " ".join([block.caption, *cells])
            case Tabs(tabs):
                return " ".join(tab.title for tab in tabs)
        return ""

    def sections(results):
        report = outline(View(results))
        parts = {"opening": report.opening} | {each.name: each.blocks for each in report.sections}
        found = {}
        for name, blocks in parts.items():
            place = name.removesuffix("-appendix")
            found[place] = found.get(place, "") + " ".join([*map(words, walk(blocks)), ""])
        return found

    return sections
