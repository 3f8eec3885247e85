"""Any declared question is shown, and no withheld number is. The estimates are set by hand."""

import json
import math
import re
import subprocess
import sys
from dataclasses import dataclass, replace

import polars as pl
import pytest

from matchlift.data.display import Display
from matchlift.data.findings import FindingKind, accepting
from matchlift.data.results import Part, Results
from matchlift.data.results.beyond_means import CoefficientRow
from matchlift.data.results.estimates import (
    ComparisonRow,
    EffectRow,
    Estimate,
    LeaderboardRow,
    MeanRow,
)
from matchlift.data.results.questions import RatioRow
from matchlift.data.results.review import FollowedSplitRow, PositionRow
from matchlift.data.study import Study
from matchlift.display import summary
from matchlift.reports import document as doc
from matchlift.reports import presenter
from matchlift.reports.charts.theme import specification
from matchlift.reports.outline import outline
from matchlift.reports.presenter import withheld
from matchlift.reports.tables import latex, manuscript
from matchlift.reports.tables.headlines import headlines
from matchlift.reports.versions import revision
from matchlift.reports.view import View

MANIFEST = {
    **dict.fromkeys(("n_read", "n_kept", "n_items", "n_models"), 2),
    "n_uncollected": 0,
    "n_invalid": {},
    "simulated": False,
    "diagnostics": {"passed": True},
}
CODE = FindingKind(
    "special-value",
    "withhold",
    "{n} scores are -1.",
    readings={"If it means no score": "--missing {outcome}=-1"},
)


def around(value):
    ends = {"lower": value - 0.5, "upper": value + 0.5}
    return {"estimate": value, "observed": value, **ends}


def everything(results):
    """Each place where a number could be printed."""
    view = View(results)
    report = outline(view)
    return {
        "terminal": " ".join(summary.as_text(results).split()),
        "notebook": summary.as_html(results),
        "page one": str([b for b in report.sections[0].blocks if not isinstance(b, doc.Figure)]),
        "report": str([b for b in report.blocks() if not isinstance(b, doc.Figure)]),
        "figures": json.dumps([specification(figure.chart) for figure in report.figures]),
        "latex": "".join(latex.table(table, 6) for table in report.tables),
        "macros": manuscript.number_files(headlines(view, every=True))["numbers.tex"].decode(),
    }


def scores(b=None, findings=(), protocol=None, term="p[x]", kind="main", **study):
    """Models a and b under p = x; `b` replaces b's numbers."""
    sides = {"control": 1.0, "treated": 3.0}
    rows = [
        EffectRow(outcome="s", model="a", term=term, kind=kind, **around(2.0), **sides),
        EffectRow(outcome="s", model="b", term=term, kind=kind, **b or around(4.0)),
        MeanRow(outcome="s", model="a", cell="p=x", **around(3.0)),
    ]
    spec = Study(factors={"p": "n"}, outcomes={"s": {}}, **study)
    manifest = MANIFEST | {"levels": {"p": ["n", "x"]}, "protocol": protocol}
    return Results(spec, Part(rows=[*rows, *findings]).tables, manifest)


def test_a_withheld_number_is_nowhere_and_its_place_has_the_reason_and_the_flags():
    kept = {"observed": 7.77, "control": 7.77, "treated": 7.77, "withheld": "special-value"}
    places = everything(scores(kept, [CODE(outcome="s", model="b", n=40)]))
    assert [name for name, text in places.items() if "7.77" in text or "7.8" in text] == []
    assert all("withheld" in text for text in places.values())
    for name in ("terminal", "notebook", "page one", "report"):
        assert "40 scores are -1." in places[name]
        assert "--missing s=-1" in places[name] and "--accept special-value" in places[name]
    assert "40 scores are" in places["latex"]
    assert "\\mlEffectSPXB}{withheld}" in places["macros"]
    assert "There is no estimate" not in places["terminal"]


def test_every_macro_of_an_estimate_outlasts_its_withholding():
    ends = dict.fromkeys(("joint_lower", "joint_upper", "observed_lower", "observed_upper"), 4.0)
    before = headlines(View(scores(around(4.0) | ends | {"p_positive": 0.9})))
    after = headlines(View(scores({"withheld": "special-value"})))
    assert {headline.macro for headline in before} <= {headline.macro for headline in after}


def test_a_new_version_says_what_is_now_withheld_without_its_number():
    before, after = scores(around(7.77)), scores({"observed": 7.77, "withheld": "special-value"})
    changes = revision.compare(1, before, after)
    assert "s, x, b (above zero → withheld)" in dict(changes.topics)["Conclusions"]
    assert not re.search(r"7\.77|7\.8", str(changes.blocks()))
    assert (
        "(withheld → above zero)" in dict(revision.compare(2, after, before).topics)["Conclusions"]
    )


def test_a_new_version_says_that_a_coefficient_changed_its_sign():
    def regression(value):
        row = CoefficientRow(outcome="s", model="a", term="x", family="gaussian", **around(value))
        return plain_study([row], formula="s ~ x")

    changes = revision.compare(1, regression(2.0), regression(-2.0))
    assert "s, a, x (above zero → below zero)" in dict(changes.topics)["Conclusions"]


def test_the_split_of_a_withheld_lift_is_not_shown():
    rates = {"naive": 0.777, "control": 0.2, "lift": 0.577, "chance": 0.2, "n_items": 9}
    shares = dict.fromkeys(("estimate", "lower", "upper", "observed", "observed_all"), 0.5)
    rows = [
        PositionRow(model="b", position="1", kind="option", n_trials=9, **shares),
        EffectRow(outcome="followed", model="b", term="p[x]", kind="main", withheld="copies"),
        FollowedSplitRow(model="b", cell="p=x", **rates),
    ]
    study = Study(factors={"p": "n"}, outcomes={"followed": {"kind": "matched"}})
    results = Results(study, Part(rows=rows).tables, MANIFEST | {"levels": {"p": ["n", "x"]}})
    assert not re.search(r"77\.7|57\.7|0\.777", str(everything(results)))


def test_an_estimate_that_could_not_be_widened_is_withheld_with_the_reason():
    lost = FindingKind("differential-invalid", "widen", "{n} replies were lost under x.")
    results = scores({"withheld": lost.check}, [lost(outcome="s", model="b", n=40)])
    [held] = withheld.by_check(presenter.exhibits(View(results)))
    assert held.reason == "For b: 40 replies were lost under x."


def test_a_widened_interval_says_so():
    places = everything(scores(around(4.0) | {"widened": "differential-invalid"}))
    assert [name for name, text in places.items() if "widened" not in text] == ["macros"]


def test_an_interval_that_was_widened_over_zero_is_not_called_no_detectable_effect():
    wide = {"estimate": 1.0, "observed": 1.0, "lower": -1.0, "upper": 3.0, "widened": "lost"}
    results = scores()
    effects = results.tables["effects"].with_columns(**{k: pl.lit(v) for k, v in wide.items()})
    text = summary.as_text(replace(results, tables={**results.tables, "effects": effects}))
    assert "Lost replies leave the direction of the effect" in text
    assert "no detectable" not in text


def plain_study(rows, **study):
    return Results(Study(outcomes={"s": {}}, **study), Part(rows=rows).tables, MANIFEST)


def test_means_whose_leaderboard_is_withheld_rank_no_model():
    means = [
        MeanRow(outcome="s", model=model, cell="", p_best=value / 9, **around(value))
        for model, value in (("a", 1.0), ("b", 9.0))
    ]
    board = [LeaderboardRow(outcome="s", model=m, n_cells=1, withheld="opponents") for m in "ab"]
    results = plain_study([*means, *board])
    table = outline(View(results)).tables[0]
    assert [(row[0], row[1].best) for row in table.rows] == [("a", False), ("b", False)]
    places = everything(results)
    assert "do not rank the models" in places["page one"]
    assert "highest" not in places["terminal"] and set(
        re.findall(r"PBest}{(.*)}", places["macros"])
    ) == {"withheld"}


def test_each_model_is_set_against_a_reference_whichever_way_the_pair_was_stored():
    rows = [MeanRow(outcome="s", model=m, cell="", **around(1.0)) for m in ("a", "people", "z")]
    rows += [
        ComparisonRow(outcome="s", term="mean", model=model, other=other, **around(gap))
        for model, other, gap in (("a", "people", 2.0), ("people", "z", -3.0), ("a", "z", -1.0))
    ]
    text = everything(plain_study(rows, reference=["people"]))["terminal"]
    assert "Compared with people, mean “s” is higher in both models." in text
    assert "For z the estimate is +3.00 [2.50, 3.50]; for a +2.00 [1.50, 2.50]." in text


def test_a_ratio_with_no_upper_limit_is_printed_and_drawn():
    ends = {"estimate": 40.0, "lower": 6.0, "upper": math.inf}
    ratio = RatioRow(outcome="s", model="a", term="p[x]", scale="odds", **ends)
    results = scores()
    tables = {**results.tables, "ratios": RatioRow.to_frame([ratio])}
    places = everything(replace(results, tables=tables))
    assert "40.00 [6.00, ∞]" in places["terminal"] and r"\infty" in places["latex"]
    assert "Infinity" not in places["figures"]


def test_page_one_says_what_was_accepted():
    findings = accepting([CODE(outcome="s", model="b", n=40)], ["special-value"])
    places = everything(scores(findings=findings))
    for name in ("terminal", "page one"):
        assert "--accept special-value was given" in places[name]
        assert "40 scores are -1." in places[name]


def test_a_model_whose_own_trials_did_not_move_is_not_said_to_have():
    pooled = around(1.0) | {"observed": 0.0, "control": 0.0, "treated": 0.0}
    assert "in 1 of 2 models" in everything(scores(pooled))["page one"]


def test_a_mean_that_is_set_against_a_number_is_no_cause():
    b = around(-2.0) | {"control": 5.0, "treated": 3.0}
    results = scores(b, term="fair", kind="weighted", compare={"fair": "p=x vs 5"})
    effects = results.tables["effects"].filter(model="b")
    places = everything(replace(results, tables={**results.tables, "effects": effects}))
    assert "mean “s” under “x” is below 5." in places["page one"]
    assert "It was 3.00, against 5.00 as stated: a difference of -2.00" in places["terminal"]
    assert "lowered" not in places["report"]


@pytest.mark.parametrize(
    ("changed", "marked"),
    [
        (["compare", "late"], True),
        (["compare"], True),
        (["data", "where"], True),
        (["compare", "other"], False),
        (["outcomes", "s", "scale"], False),
        (["outcomes", "s", "baseline"], True),
    ],
)
def test_a_comparison_that_was_not_in_the_plan_is_marked(changed, marked):
    protocol = {"unplanned_settings": [changed]}
    results = scores(term="late", kind="custom", compare={"late": "p=x vs p=n"}, protocol=protocol)
    assert ("not in the locked plan" in " ".join(summary.as_text(results).split())) == marked


@pytest.fixture
def slopes():
    """Results of a question that nothing in reports/ knows, with no outcome, factor or model."""

    @dataclass(frozen=True, kw_only=True)
    class SlopeRow(Estimate):
        TABLE = "slopes"
        KEYS = ("predictor",)
        DISPLAYS = (
            Display(
                section="slopes",
                title="Slopes",
                name="slopes",
                subject="the slope[ on {predictor}]",
                unit="coefficient",
                down=("predictor",),
                method="Slopes came from least squares.",
            ),
        )

        predictor: str

    rows = [SlopeRow(predictor="age", **around(1.25)), SlopeRow(predictor="rank", **around(0.25))]
    yield Results(Study(), Part(rows=rows).tables, MANIFEST)
    # The class may outlive the test, and is then a table with nothing to show.
    SlopeRow.DISPLAYS = ()


def test_a_newly_declared_question_reaches_every_place(slopes):
    places = everything(slopes)
    assert all("1.25" in text for text in places.values())
    assert "The slope is above zero in 1 of 2 predictors." in places["page one"]
    assert "\\mlSlopesAge}{1.25}" in places["macros"]
    report = outline(View(slopes))
    assert "Slopes" in [section.title for section in report.sections]
    assert [figure.name for figure in report.figures] == ["headline", "slopes"]
    assert b"least squares" in manuscript.methods_files(View(slopes))["methods.tex"]


def test_a_study_with_nothing_estimated_still_has_a_summary_and_a_report(slopes):
    assert everything(replace(slopes, tables={}))["terminal"].startswith("2 trials")


def test_the_terminal_does_not_wait_for_altair():
    code = "import sys, matchlift.display.summary; sys.exit('altair' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
