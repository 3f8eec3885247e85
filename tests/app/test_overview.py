from itertools import product

import pytest

from matchlift.data.findings import Finding
from matchlift.data.results import Part, Results
from matchlift.data.results.estimates import EffectRow, MeanRow
from matchlift.data.study import Study
from matchlift.display import summary

NUMBERS = {"estimate": -0.3, "lower": -0.4, "upper": -0.2, "observed": -0.31}
MANIFEST = {
    "n_read": 120,
    "n_kept": 100,
    "n_uncollected": 0,
    "n_invalid": {"score": 7},
    "n_items": 10,
    "n_models": 2,
    "simulated": True,
    "diagnostics": {"passed": True},
}


@pytest.fixture(autouse=True)
def screen(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")


def results(effects=(), means=(), findings=(), **study):
    rows = [EffectRow(outcome="score", **NUMBERS | row) for row in effects]
    rows += [MeanRow(outcome="score", cell="", **NUMBERS | row) for row in means]
    return Results(Study(**study), Part(rows=[*rows, *findings]).tables, MANIFEST)


def models(n):
    return [*(f"m{index}" for index in range(n)), "(all)"]


def test_with_no_factor_the_means_are_shown_and_never_called_effects():
    means = [{"model": "a"}, {"model": "mute"} | dict.fromkeys(NUMBERS)]
    text = summary.as_text(results(means=means, outcomes={"score": {"baseline": "start"}}))
    assert text.startswith("100 simulated trials, 10 items, 2 models; 20 rows of 120 left out; ")
    assert "invalid: 7 for score." in text
    assert "score, change from start\n  a      -0.30 [-0.40, -0.20]     -0.31" in text
    assert "mute            no estimate" in text
    assert "effect" not in text.lower()


def test_a_factorial_study_shows_each_models_main_effects_in_a_screenful():
    kinds = ["main"] * 3 + ["interaction"] * 4 + ["cell"] * 7
    effects = [
        {"model": model, "term": f"{kind}{index}", "kind": kind}
        for model, (index, kind) in product(models(13), enumerate(kinds))
    ]
    text = summary.as_text(results(effects, factors={"a": "0", "b": "0", "c": "0"}))
    assert len(text.splitlines()) <= 25
    assert text.count("-0.30 [-0.40, -0.20]") == 14 * 3
    assert "42 of 196 estimates" in text
    assert "averaged over the other factors" in " ".join(text.split())


def test_a_narrow_screen_gets_fewer_terms_and_is_told(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    effects = [
        {"model": model, "term": f"c[{level}]", "kind": "main"}
        for model, level in product(models(9), "xyz")
    ]
    text = summary.as_text(results(effects, factors={"c": "n"}))
    assert max(map(len, text.splitlines())) <= 60
    assert "20 of 30 estimates" in text


def test_many_groups_and_findings_stay_short_and_say_what_is_left_out():
    effects = [
        {"group": f"g{group}", "model": model, "term": "c[x]", "kind": "main"}
        for group, model in product(range(50), models(3))
    ]
    findings = [Finding("ceiling", "warning", "No room.", group=f"g{n}") for n in range(50)]
    findings += [
        Finding("wording", "warning", "One template."),
        Finding("sampler", "error", "Bad."),
    ]
    text = summary.as_text(results(effects, findings=findings, factors={"c": "n"}))
    assert len(text.splitlines()) <= 42
    assert "24 of 200 estimates" in text
    assert text.index("error sampler: Bad.") < text.index("warning ceiling [g0]: No room.")
    assert "warning wording" in text
    assert "44 ceiling warnings" in text


def test_users_text_stays_text_in_a_notebook_and_a_terminal():
    name = "<b>x</b>\x1b[2J"
    shown = results(means=[{"model": name}], findings=[Finding("labels", "note", name, group=name)])
    assert summary.as_html(shown).count("&lt;b&gt;x") == 3
    assert "<b>x" not in summary.as_html(shown)
    assert "\x1b" not in summary.as_text(shown)
