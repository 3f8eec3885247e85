"""The trails' sections for designs that lack most of what they can show."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from matchlift.analysis.design import Design
from matchlift.analysis.questions import answer
from matchlift.analysis.trails import add_tags, explain
from matchlift.data.findings import Finding
from matchlift.data.results import Part, Results
from matchlift.data.results.encoding import storable
from matchlift.data.results.estimates import EffectRow, MeanRow
from matchlift.data.study.file import build_study
from matchlift.data.trials.prepare import prepare
from matchlift.reports import document as doc
from matchlift.reports.presenter import sections
from matchlift.reports.sections import trails
from matchlift.reports.view import View

TAGS = {"tags": {"ethics": {"stems": ["moral"]}, "absent": {"stems": ["zebra"]}}}
KIND = {"attributes": {"kind": {"column": "kind"}}}


def blocks_of(folder, where=None, **settings):
    """With no fit of the main effects, and so without effects on the tags or a failure map."""
    rng, row = np.random.default_rng(0), np.arange(480)
    frame = pl.DataFrame(
        {
            "model": np.where(row < 240, "a", "b"),
            "item": row // 4 % 60,
            "prompt": row % 2,
            "kind": row // 4 % 2,
            "task": row // 8 % 5,
            "score": rng.random(480) < 0.2 + 0.6 * (row % 2) * (row // 4 % 2),
            "reasoning": rng.choice(["moral", "plain", ""], 480),
        }
    )
    study = {"factors": {"prompt": "0"}, "outcomes": {"score": {}}, "trails": TAGS | KIND}
    study = build_study(study | {"data": {"where": where}} | settings, "study.toml")
    trials = prepare(*add_tags(frame, study))
    design = Design(trials)
    part = Part.join([explain(design, SimpleNamespace(), folder), answer(design)])
    cells = trials.frame.select("group", "model", "cell").unique().to_dicts()
    tables = {
        **part.tables,
        "effects": EffectRow.to_frame(
            EffectRow(
                group=one.group, outcome="score", model="a", term=t.name, kind=t.kind, estimate=0
            )
            for one in design.groups
            for t in one.terms
        ),
        "means": MeanRow.to_frame(
            MeanRow(**c, outcome=o) for c in cells for o in trials.study.outcomes
        ),
        "findings": Finding.to_frame(part.findings),
    }
    stored = {name: storable(frame) for name, frame in tables.items()}
    view = View(Results(trials.study, stored, {"levels": trials.levels}))
    shown = {
        name: list(doc.walk([b for part in sections.blocks(view, name) for b in part]))
        for name in ("trails", "attributes")
    }
    return [*trails.appendix(view), *shown["trails"]], shown["attributes"]


def prose(blocks):
    texts = (block.text for block in blocks if isinstance(block, doc.Paragraph))
    return "".join(
        getattr(p, "text", p if isinstance(p, str) else "") for t in texts for p in doc.pieces(t)
    )


@pytest.mark.parametrize(
    ("settings", "in_trails", "in_attributes"),
    [
        ({}, "with a tag in the regression", "points ["),
        ({"where": "model = 'a'"}, "with a tag in the regression", "“score” differs by “kind”"),
        ({"where": "ethics IS NULL"}, "0 are valid and have reasoning", "“kind”"),
        ({"columns": {"by": "task"}}, "For each of the 5 groups, see tags.csv", "“kind”"),
        ({"columns": {"by": "kind"}}, "the median one is shown", "“prompt” raised"),
        ({"factors": {}}, "have not been checked against labels", "differs by"),
        ({"outcomes": {}}, "drawn at random", "“kind”"),
        ({"trails": KIND}, "", "the estimate is +"),
    ],
)
def test_sections_say_what_there_is(tmp_path, settings, in_trails, in_attributes):
    parts = blocks_of(tmp_path, **settings)
    for blocks, words in zip(parts, (in_trails, in_attributes), strict=True):
        assert words in prose(blocks) if words else not prose(blocks)
        named = {("fig", block.name) for block in blocks if isinstance(block, doc.Figure)}
        named |= {("tbl", block.name) for block in blocks if isinstance(block, doc.Table)}
        paragraphs = (doc.pieces(b.text) for b in blocks if isinstance(b, doc.Paragraph))
        cited = {(p.kind, p.name) for text in paragraphs for p in text if isinstance(p, doc.See)}
        assert cited <= named
