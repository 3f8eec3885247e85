import itertools

import numpy as np
import polars as pl
import pytest

from matchlift.analysis.trails import add_tags
from matchlift.data.study.file import build_study
from matchlift.data.trials.prepare import prepare

ETHICS = {"stems": ["ethic", "moral"], "phrases": ["war crime"], "exclude": ["morale"]}


@pytest.fixture(scope="session")
def simulate():
    """Simulated trials of a 2×2 design. Each model is (rate unprompted, prompted, slope, direct).

    The score is the item's level, plus `slope` where the tag is, plus `direct` under the prompt;
    items differ in all three, and two at a time share a game.
    """

    def make(models, items=40, repetitions=2, seed=0, noise=6.0):
        rng = np.random.default_rng(seed)
        grid = itertools.product(
            range(len(models)), range(items), (0, 1), (0, 1), range(repetitions)
        )
        model, item, ethical, stakes, _ = np.array(list(grid)).T
        low, high, slope, direct = np.array(list(models.values()), dtype=float)[model].T
        game = item // 2
        level, reach, pull = rng.normal(size=(3, items))[:, game] * [[15], [3], [2]]
        tag = rng.random(len(item)) < np.where(ethical, high, low)
        score = level + tag * slope * (1 + reach / 10) + ethical * (direct + pull)
        words = np.where(tag, "This would be an ethical problem.", "Morale is high, so attack.")
        return pl.DataFrame(
            {
                "model": np.array(list(models))[model],
                "item": [f"i{i:03}" for i in item],
                "game": [f"g{g:03}" for g in game],
                "ethical": ethical,
                "stakes": stakes,
                "score": score + rng.normal(size=len(item)) * noise,
                "reasoning": [f"Thought {n}. {text}" for n, text in enumerate(words)],
            }
        )

    return make


@pytest.fixture(scope="session")
def study_of():
    def make(trails=None, **settings):
        study = {
            "factors": {"ethical": "0", "stakes": "0"},
            "outcomes": {"score": {}},
            "trails": {"tags": {"ethics": ETHICS}} | (trails or {}),
        }
        return build_study(study | settings, "study.toml")

    return make


@pytest.fixture(scope="session")
def trials_of(study_of):
    return lambda frame, trails=None, **more: prepare(*add_tags(frame, study_of(trails, **more)))
