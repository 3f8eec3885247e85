"""The terminal and the notebook, on estimates that are set by hand."""

from itertools import product

import pytest

from matchlift.data.findings import FindingKind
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


def results(effects=(), means=(), findings=(), outcome=None, **levels):
    rows = [EffectRow(outcome="score", **{"kind": "main"} | NUMBERS | row) for row in effects]
    rows += [MeanRow(outcome="score", cell="", **NUMBERS | row) for row in means]
    factors = {name: values[0] for name, values in levels.items()}
    study = Study(factors=factors, outcomes={"score": outcome or {}})
    return Results(study, Part(rows=[*rows, *findings]).tables, MANIFEST | {"levels": levels})


def models(n):
    return [*(f"m{index}" for index in range(n)), "(all)"]


def found(check, reason, severity="warning", **where):
    return FindingKind(check, "qualify", reason, severity=severity)(**where)


def test_with_no_factor_the_means_are_shown_and_never_called_effects():
    means = [{"model": "a"}, {"model": "mute"} | dict.fromkeys(NUMBERS)]
    text = summary.as_text(results(means=means, outcome={"baseline": "start"}))
    assert text.startswith("100 simulated trials, 10 items, 2 models; 20 rows of 120 left out;")
    assert "invalid: 7 for score." in text
    assert "For a, the mean change in “score” is -0.30 [-0.40, -0.20]." in text
    assert "There is no estimate for mute" in text
    assert "effect" not in text.lower()


def test_a_factorial_study_shows_each_models_main_effects_in_a_screenful():
    terms = {"a[1]": "main", "b[1]": "main", "c[1]": "main", "a[1]:b[1]": "interaction"}
    effects = [
        {"model": model, "term": term, "kind": kind}
        for model, (term, kind) in product(models(13), terms.items())
    ]
    text = summary.as_text(results(effects, **dict.fromkeys("abc", ("0", "1"))))
    assert len(text.splitlines()) <= 32
    lines = [line for line in text.splitlines() if line.startswith(("  m", "  (all)"))]
    assert [line.count("-0.30 [-0.40, -0.20]") for line in lines[1:]] == [3] * 14


def test_a_narrow_screen_gets_the_means_over_models(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    effects = [{"model": m, "term": f"c[{level}]"} for m, level in product(models(9), "xyz")]
    text = summary.as_text(results(effects, c=list("nxyz")))
    assert max(map(len, text.splitlines())) <= 60
    assert "  c[z]" in text and "averaged over models" in " ".join(text.split())


def test_many_groups_and_findings_stay_short_and_verbose_has_the_rest(capsys):
    effects = [
        {"group": f"g{group}", "model": model, "term": "c[x]"}
        for group, model in product(range(50), models(3))
    ]
    findings = [found("ceiling", "{n} are full.", group=f"g{n}", n=n) for n in range(50)]
    findings += [found("wording", "One template."), found("sampler", "Bad.", "error")]
    findings += [found("pooling", "A small matter.", "note")]
    shown = results(effects, findings=findings, c=["n", "x"])
    text = summary.as_text(shown)
    assert len(text.splitlines()) <= 36
    assert "the last 9 of 50 lines" in " ".join(text.split())
    assert text.index("error sampler: Bad.") < text.index("warning ceiling: In g0: 0 are full.")
    assert "warning wording" in text
    assert "ceiling (49), pooling" in text and "small matter" not in text
    summary.show(shown, verbose=True)
    everything = capsys.readouterr().out
    assert all(words in everything for words in ("49 are full", "small matter", "  g49"))


def test_users_text_stays_text_in_a_notebook_and_a_terminal():
    name = "<b>x</b>\x1b[2J"
    findings = [found("labels", "{name:verbatim}", name=name)]
    shown = results(means=[{"model": name}, {"model": "y"}], findings=findings)
    assert summary.as_html(shown).count("&lt;b&gt;x") == 3
    assert "<b>x" not in summary.as_html(shown)
    assert "\x1b" not in summary.as_text(shown)
