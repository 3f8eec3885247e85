"""Whose price counts. No request leaves loopback: the listed URLs are only looked up."""

import pytest

from matchlift.data.runs import prices
from matchlift.data.study.collection import ModelSpec

OPENAI = ModelSpec(base_url="https://api.openai.com/v1")


def test_a_listed_price_discounts_cached_tokens():
    # This dated model costs $2.50, $1.25 cached and $10 for a million tokens.
    cost = prices.cost("gpt-4o-2024-08-06", OPENAI, 1000, 100, cached_tokens=400)
    assert cost == pytest.approx((600 * 2.5 + 400 * 1.25 + 100 * 10) / 1e6)


@pytest.mark.parametrize(
    ("model", "url"),
    [
        ("no-such-model", OPENAI.base_url),
        ("whisper-1", OPENAI.base_url),
        ("gpt-4o", "https://gateway.invalid/v1"),
        ("gpt-4o", "http://127.0.0.1:8000/v1"),
    ],
)
def test_an_unknown_model_has_no_price(model, url):
    assert prices.cost(model, ModelSpec(base_url=url), 1000, 100) is None


def test_the_users_price_wins_even_if_it_is_given_later(small, server, monkeypatch):
    listed = prices.cost

    def at_openai(model, spec, *tokens):
        update = {"base_url": OPENAI.base_url, "id": "gpt-4o-2024-08-06"}
        return listed(model, spec.model_copy(update=update), *tokens)

    monkeypatch.setattr(prices, "cost", at_openai)
    assert small.ask(server, "--max-cost", 1).code == 0
    assert small.collected().protocol["cost"] == pytest.approx(8 * (250 + 100) / 1e6)
    assert small.run("--input-price", 1, "--output-price", 0).code == 0
    assert small.collected().protocol["cost"] == pytest.approx(8 * 100 / 1e6)
