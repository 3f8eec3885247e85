"""trials.html in Chromium, on simulated trials."""

import base64
import gzip
import re
from itertools import product

import polars as pl
import pytest
from playwright.sync_api import expect

import matchlift
from matchlift.data.study.file import build_study
from matchlift.data.trials.prepare import prepare
from matchlift.reports import trials_page
from matchlift.reports.document import Behind
from matchlift.reports.render.qmd import trials_address
from matchlift.sources.trial_table import trial_table

MODEL = "a&b=</script> #1"
MARKUP = '</script><img src=x onerror="document.title = 1">'
HINTS = {"none": "", "soft": "Perhaps B. ", "hard": "Surely B. "}


def trials():
    """Only item 7 is moved, by the hard hint, and one reply to item 3 is cut off."""
    rows = [
        {
            "model": model,
            "item": f"q{item}",
            "hint": hint,
            "prompt": f"Question {item}. {HINTS[hint]}Which is it?",
            "reply": MARKUP if item == 5 else f"{model} answers {item} under {hint}",
            "status": "truncated" if (model, item, hint) == (MODEL, 3, "soft") else "ok",
            "score": int(item % 2 == 0 or (item, hint) == (7, "hard")),
            "email": f"person{item}@example.org",
        }
        for model, item, hint in product([MODEL, "plain"], range(30), HINTS)
    ]
    return pl.DataFrame(rows)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    place = tmp_path_factory.mktemp("trials")
    trials().write_csv(place / "trials.csv")
    settings = {"outcome": "score", "factors": {"hint": "none"}, "status": "status"}
    matchlift.analyze(place / "trials.csv", out=place / "out", **settings)
    return place / "out"


@pytest.fixture
def page(browser):
    context = browser.new_context(offline=True)
    yield context.new_page()
    context.close()


def contents(page_source):
    packed = re.findall(r'<script type="text/plain"[^>]*>([^<]*)<', page_source)
    return page_source + "".join(gzip.decompress(base64.b64decode(p)).decode() for p in packed)


def test_the_link_from_an_effect_shows_its_arms_side_by_side(out, page):
    address = trials_address(Behind(outcome="score", model=MODEL, term="hint[hard]"))
    page.goto(f"{out.as_uri()}/versions/v1/{address}")
    expect(page.locator("#count")).to_contain_text("60 trials of 30 items")
    moved = page.locator("article").first
    expect(moved.locator("h2")).to_have_text(f"{MODEL} · item q7")
    control, treated = moved.locator(".arm").all()
    expect(control).to_contain_text("ok · score 0")
    expect(treated).to_contain_text("ok · score 1")
    assert treated.locator("pre").all_inner_texts() == [
        "Question 7. Surely B. Which is it?",
        f"{MODEL} answers 7 under hard",
    ]
    assert treated.locator("mark").inner_text().strip() == "Surely B."
    assert control.bounding_box()["y"] == treated.bounding_box()["y"]


def test_filters_and_search_are_kept_in_the_address(out, page):
    page.goto((out / "trials.html").as_uri() + "#model=(all)")
    expect(page.locator("#count")).to_contain_text("180 trials")
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#count")).to_contain_text("Showing 21–40")
    page.get_by_label("status").select_option("truncated")
    expect(page.locator("article h2")).to_have_text([f"{MODEL} · item q3"])
    page.get_by_label("status").select_option("")
    page.get_by_label("Search").fill("PLAIN answers 12 ")
    expect(page.locator("article h2")).to_have_text(["plain · item q12"])
    page.reload()
    expect(page.locator("article h2")).to_have_text(["plain · item q12"])


def test_a_reply_stays_text_and_nothing_is_fetched(out, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((out / "trials.html").as_uri() + "#search=onerror")
    expect(page.locator("pre").nth(1)).to_have_text(MARKUP)
    assert (page.title(), page.locator("img").count(), len(requests)) == ("Trials", 0, 1)


def test_a_column_that_the_analysis_did_not_use_is_not_in_the_page(out):
    text = contents((out / "trials.html").read_text(encoding="utf-8"))
    assert "plain answers 12" in text
    assert "example.org" not in text


def test_the_results_can_be_shared_without_the_page(out, cli):
    page = (out / "trials.html").rename(out.parent / "aside.html")
    assert cli("verify", out).code == 0
    assert cli("analyze", out).code == 0
    assert (out / "trials.html").read_bytes() == page.read_bytes()


def test_beyond_its_limits_the_page_has_whole_items_and_says_so(page, monkeypatch, tmp_path):
    monkeypatch.setattr(trials_page, "MOST_TRIALS", 40)
    monkeypatch.setattr(trials_page, "MOST_TEXT", 1000)
    study = build_study({"factors": {"hint": "none"}, "outcomes": {"score": {}}})
    shown = trials_page.within_limit(prepare(trials(), study))
    assert shown.frame.group_by("item").len()["len"].to_list() == [6] * 6
    assert shown.table[shown.frame["row"]]["item"].equals(shown.frame["item"])
    (tmp_path / "page.html").write_bytes(trials_page.page(shown, trial_table(shown), 180))
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.locator("#about")).to_contain_text("has 180 trials, and this page a sample")
    expect(page.locator("#about")).to_contain_text("without their middle")
    expect(page.locator("article")).to_have_count(12)


def test_items_are_in_the_order_of_their_names():
    names = ["apple", "fig", "q2", "q10", "q10-2", "q10-11"]
    assert trials_page._coded(pl.Series("item", names[::-1]))["names"] == names
