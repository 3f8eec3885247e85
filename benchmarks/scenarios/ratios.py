"""Ratios of means, of odds and of geometric means, scored as logarithms. One model of six responds
far more than the rest in half the studies."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.special import logit, ndtr

from matchlift.analysis.design import Design
from matchlift.analysis.questions import answer
from matchlift.data.results.questions import RatioRow
from matchlift.data.study.file import build_study
from matchlift.data.trials.prepare import prepare
from scenarios import SAMPLER, Scenario, Scored

MODELS = 6
# Standard deviations on the latent scale: an item's level, its response, and a trial's noise.
LEVEL, REACTION, NOISE = 0.8, 0.3, 0.6


def study(binary: bool, items: int, start: float, rng: Generator) -> Iterator[Scored]:
    """The outcome is the latent value cut at zero, or its exponential. `start` is its mean."""
    effect = rng.normal(0.3, 0.15, MODELS) + np.eye(MODELS)[0] * rng.choice([0, 1])
    centre = start + rng.normal(0, 0.3, (MODELS, 1)) + np.outer(effect, [0, 1])
    level, reaction = rng.normal(size=(2, items, 1, 1))
    latent = centre + LEVEL * level + REACTION * reaction * [0, 1]
    latent = latent + rng.normal(0, NOISE, latent.shape)
    variance = LEVEL**2 + NOISE**2 + np.array([0, REACTION**2])
    means = ndtr(centre / np.sqrt(variance)) if binary else np.exp(centre + variance / 2)
    means = np.vstack([means, means.mean(axis=0)])
    truth = {"ratio": np.diff(np.log(means))[:, 0]}
    if binary:
        truth["odds"] = np.diff(logit(means))[:, 0]
    else:
        truth["log"] = np.append(effect, effect.mean())

    item, model, arm = np.indices(latent.shape).reshape(3, -1)
    y = (latent > 0).astype(int) if binary else np.exp(latent)
    frame = pl.DataFrame({"item": item, "model": model, "arm": arm, "y": y.ravel()})
    settings = {"outcomes": {"y": {"scale": list(truth)}}, "factors": {"arm": 0}}
    trials = prepare(frame, build_study(settings | {"sampler": SAMPLER}))
    for row in answer(Design(trials)).rows_of(RatioRow):
        if row.estimate is not None:
            whole = row.model == "(all)"
            peer = np.log([row.observed_lower, row.observed_upper])
            yield Scored(
                f"{row.scale}, (all)" if whole else row.scale,
                truth[row.scale][MODELS if whole else int(row.model)],
                *np.log([row.estimate, row.lower, row.upper]),
                peer.mean(),
                *peer,
            )


SCENARIOS = {
    "ratios-binary": Scenario("Rates near a half, 24 items", partial(study, True, 24, -0.2)),
    "ratios-rare": Scenario("Rates near 5%, 40 items", partial(study, True, 40, -1.7)),
    "ratios-skewed-12": Scenario("Log-normal values, 12 items", partial(study, False, 12, 5)),
    "ratios-skewed-60": Scenario("Log-normal values, 60 items", partial(study, False, 60, 5)),
}
