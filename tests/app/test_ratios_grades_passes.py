"""Ratios, grades and pass rates, from the keywords to the terminal, charts, tables and macros."""

import numpy as np
import polars as pl
import pytest

import matchlift
from matchlift.display import summary
from matchlift.reports.outline import outline
from matchlift.reports.tables.headlines import headlines
from matchlift.reports.view import View


@pytest.fixture(scope="module")
def result():
    item, arm, _ = np.indices((20, 2, 3)).reshape(3, -1)
    stars = np.random.default_rng(0).binomial(2, 0.3 + 0.3 * arm)
    frame = pl.DataFrame({"model": "m", "item": item, "arm": arm, "stars": stars})
    return matchlift.analyze(
        frame,
        outcome=["stars", "ok=stars > 0"],
        factors={"arm": 0},
        scale={"": "ratio", "ok": ["ratio", "odds"]},
        grades="stars",
        pass_k={"ok": 3},
    )


def test_each_form_is_in_the_overview_and_has_its_chart(result, capsys):
    summary.show(result._results, verbose=True)
    printed = capsys.readouterr().out
    for said in ("ratio of means", "odds ratio", "at each grade", "pass^3"):
        assert said in printed
    figures = {"ratios-stars-ratio", "ratios-ok-odds", "distribution-stars", "grades-stars"}
    assert figures | {"passes-ok"} <= result.charts.keys()


def test_tables_and_macros_hold_the_numbers_of_the_results(result):
    view = View(result._results)
    macros = {each.name: each.text for each in headlines(view)}
    rates = dict(result.tables["passes"].filter(k=3, cell="arm=0")["metric", "estimate"].rows())
    assert macros["pass-ok-any-3-arm-0-m"] == f"{rates['pass@k']:.1%}"
    assert macros["pass-ok-all-3-arm-0-m"] == f"{rates['pass^k']:.1%}"
    ratio = result.tables["ratios"].filter(outcome="stars")["estimate"][0]
    assert macros["ratio-stars-ratio-arm-1-m"] == f"{ratio:.2f}"
    assert f"The estimate is {ratio:.2f} [" in " ".join(repr(result).split())
    (table,) = (table for table in outline(view).tables if table.name == "passes-ok")
    assert [row[1].estimate for row in table.rows if row[0] == "pass^3"] == [
        f"{100 * rates['pass^k']:.1f}"
    ]


def test_a_flag_that_cannot_apply_exits_2_and_says_how_to_narrow_it(cli, project):
    flags = ["--outcome", "followed", "--outcome", "twice=2 * followed", "--scale", "odds"]
    ran = cli("analyze", "out", *flags)
    assert ran.code == 2
    assert '--scale odds cannot apply to "twice"' in ran.err
    assert "--scale OUTCOME=" in ran.err


def test_of_many_groups_each_has_a_line():
    item, arm, _ = np.indices((24, 2, 2)).reshape(3, -1)
    stars = np.random.default_rng(0).integers(-1, 2, len(item))
    frame = pl.DataFrame({"model": "m", "item": item, "arm": arm, "stars": stars, "g": item % 4})
    asked = {"scale": {"ok": "ratio"}, "grades": "stars", "pass_k": {"ok": 2}, "by": "g"}
    found = matchlift.analyze(frame, outcome=["stars", "ok=stars >= 0"], trend="arm", **asked)
    view = View(found._results)
    tables = {table.name: table for table in outline(view).tables}
    for name in ("ratios-ok-ratio", "grades-stars", "passes-ok"):
        labels = {*tables[name].full_header, *(row[0] for row in tables[name].rows)}
        assert all(any(str(label).startswith(group) for label in labels) for group in "0123")
    assert "distribution-0-stars-minus-1-arm-0-m" in {each.name for each in headlines(view)}
