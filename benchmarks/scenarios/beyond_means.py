"""Regressions, statistics and ratings, with 30 items and with 12 unequal clusters.

A truth is the same quantity in a very large sample of the same world, by NumPy, SciPy, statsmodels
or scikit-learn, or in closed form.
"""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import polars as pl
import statsmodels.api as sm
from numpy.random import Generator
from scipy import stats
from scipy.special import expit
from sklearn import metrics

from matchlift.analysis.design import Design
from matchlift.analysis.questions import answer
from matchlift.data.results.beyond_means import CoefficientRow, RatingRow, SideRow, StatisticRow
from matchlift.data.study.file import build_study
from matchlift.data.trials.prepare import prepare
from scenarios import SAMPLER, Scenario, Scored

# Each model's response to the treatment, on the latent scale. The last is exceptional.
RESPONSES = (0.3, 0.4, 0.5, 1.2)
SIZES = {"30-items": np.ones(30, dtype=int), "12-clusters": np.tile([4, 6, 8, 14], 3)}
LARGE = np.full(50_000, 4)


def world(sizes: np.ndarray, rng: Generator) -> pl.DataFrame:
    """Items have a covariate `x`. Clusters differ in level and response, and noise grows in x."""
    cluster = np.repeat(np.arange(len(sizes)), sizes)
    level, reaction, centre = rng.normal(size=(3, len(sizes)))[:, cluster]
    x = 0.5 * centre + rng.normal(0, 0.85, len(cluster))
    model, arm, item = np.indices((len(RESPONSES), 2, len(cluster))).reshape(3, -1)
    latent = (
        0.5 * level[item] + 0.5 * x[item] + arm * (np.take(RESPONSES, model) + 0.3 * reaction[item])
    )
    y = latent + rng.normal(size=len(item)) * (0.7 + 0.3 * np.abs(x[item]))
    return pl.DataFrame(
        {
            "model": model,
            "arm": arm,
            "item": item,
            "cluster": cluster[item],
            "x": x[item],
            "y": y,
            "log_likelihood": y - 20,
            "right": rng.binomial(1, expit(1.5 * latent - 0.3)),
            "count": rng.poisson(np.exp(0.5 + 0.5 * latent)),
            "confidence": expit(y),
            "says": (y > 0.2).astype(int),
            "grade": np.digitize(y, [-1, 0, 1]),
        }
    )


@cache
def population() -> pl.DataFrame:
    return world(LARGE, np.random.default_rng(0))


def answered(frame: pl.DataFrame, **settings: object):
    return answer(Design(prepare(frame, build_study(settings | {"sampler": SAMPLER}))))


def scored(kind: str, truth: float, row) -> Scored:
    numbers = (
        row.estimate,
        row.lower,
        row.upper,
        row.observed,
        row.observed_lower,
        row.observed_upper,
    )
    return Scored(kind, truth, *numbers)


FAMILIES = {
    "gaussian": ("y", sm.families.Gaussian()),
    "binomial": ("right", sm.families.Binomial()),
    "poisson": ("count", sm.families.Poisson()),
}


@cache
def true_coefficients(family: str) -> dict[str, dict[str, float]]:
    outcome, peer = FAMILIES[family]
    truths = {}
    for (model,), rows in population().group_by("model"):
        matrix = sm.add_constant(rows["arm", "x"].to_numpy())
        fitted = sm.GLM(rows[outcome].to_numpy(), matrix, peer).fit().params
        truths[str(model)] = dict(zip(("Intercept", "arm[1]", "x"), fitted, strict=True))
    return with_mean(truths)


def with_mean(truths: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
    terms = next(iter(truths.values()))
    return truths | {"(all)": {t: np.mean([own[t] for own in truths.values()]) for t in terms}}


def regressions(sizes: np.ndarray, rng: Generator) -> Iterator[Scored]:
    frame = world(sizes, rng)
    for family, (outcome, _) in FAMILIES.items():
        part = answered(frame, formula=f"{outcome} ~ arm + x", family=family, factors={"arm": 0})
        for row in part.rows_of(CoefficientRow):
            if row.estimate is not None:
                kind = f"{family}, (all)" if row.model == "(all)" else family
                yield scored(kind, true_coefficients(family)[row.model][row.term], row)


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    return np.abs(np.bincount((confidence * 10).astype(int), confidence - right)).sum() / len(right)


STATISTICS = {
    "median(y)": np.median,
    "quantile(y, 0.8)": partial(np.quantile, q=0.8),
    "sd(y)": np.std,
    "auroc(confidence, right)": lambda score, right: metrics.roc_auc_score(right, score),
    "ece(confidence, right)": calibration_error,
    "f1(says, right)": metrics.f1_score,
    "mcc(says, right)": metrics.matthews_corrcoef,
    "kappa(says, right)": metrics.cohen_kappa_score,
    "pearson(x, y)": lambda x, y: stats.pearsonr(x, y)[0],
    "spearman(x, y)": lambda x, y: stats.spearmanr(x, y)[0],
    "perplexity(log_likelihood)": lambda y: np.exp(-y.mean()),
}
DISTANCES = {
    "distance(grade)": lambda a, b: np.abs(np.bincount(a) - np.bincount(b)).sum() / len(a) / 2,
    "wasserstein(y)": stats.wasserstein_distance,
}


@cache
def true_statistic(name: str) -> dict[str, dict[str, float]]:
    columns = [c for c in name.partition("(")[2][:-1].split(", ") if c in population().columns]
    truths = {}
    for (model,), rows in population().group_by("model"):
        control, treated = ([rows.filter(arm=a)[c].to_numpy() for c in columns] for a in (0, 1))
        if name in DISTANCES:
            truths[str(model)] = {"arm=1": DISTANCES[name](*control, *treated)}
        else:
            first, second = STATISTICS[name](*control), STATISTICS[name](*treated)
            truths[str(model)] = {"arm=0": first, "arm=1": second, "arm[1]": second - first}
    return with_mean(truths)


def statistics(sizes: np.ndarray, rng: Generator) -> Iterator[Scored]:
    part = answered(world(sizes, rng), statistic=[*STATISTICS, *DISTANCES], factors={"arm": 0})
    for row in part.rows_of(StatisticRow):
        if row.estimate is not None:
            truth = true_statistic(row.statistic)[row.model][row.term]
            yield scored(row.statistic.partition("(")[0], truth, row)
            if row.model == "(all)":
                yield scored("statistics, (all)", truth, row)
            elif row.kind != "level":
                yield scored("their contrasts", truth, row)


RATINGS = np.array([-1.2, -0.6, -0.3, -0.2, 0.0, 0.3, 0.4, 1.6])


def battles(sizes: np.ndarray, rng: Generator) -> pl.DataFrame:
    """Each model suits some prompts better than others. Close battles are ties."""
    prompt = np.repeat(np.arange(len(sizes)), sizes)
    left = rng.integers(len(RATINGS), size=len(prompt))
    right = (left + rng.integers(1, len(RATINGS), len(prompt))) % len(RATINGS)
    strength = RATINGS + rng.normal(0, 0.6, (len(sizes), len(RATINGS)))
    lead = strength[prompt, left] - strength[prompt, right] + 0.4 + rng.logistic(size=len(prompt))
    winner = np.array(["right", "tie", "left"])[np.digitize(lead, [-0.4, 0.4])]
    return pl.DataFrame({"prompt": prompt, "left": left, "right": right, "winner": winner})


@cache
def true_ratings() -> np.ndarray:
    """About their mean, and then the advantage of side."""
    frame = battles(LARGE * 2, np.random.default_rng(0))
    one = np.eye(len(RATINGS))
    matrix = (one[frame["left"]] - one[frame["right"]])[:, 1:]
    won = frame["winner"].replace_strict({"left": 1.0, "tie": 0.5, "right": 0.0})
    matrix = sm.add_constant(matrix, prepend=False)
    fitted = sm.GLM(won.to_numpy(), matrix, sm.families.Binomial()).fit().params
    ratings = np.r_[0, fitted[:-1]]
    return np.r_[ratings - ratings.mean(), fitted[-1]]


def ratings(sizes: np.ndarray, rng: Generator) -> Iterator[Scored]:
    frame = battles(sizes * 360 // sizes.sum(), rng)
    part = answered(frame, pairwise=["left", "right"], winner="winner")
    for row in part.rows_of(RatingRow):
        yield scored("ratings", true_ratings()[int(row.model)], row)
    for row in part.rows_of(SideRow):
        yield scored("side", true_ratings()[-1], row)


SCENARIOS = {
    f"{study.__name__}-{name}": Scenario(f"{study.__name__.title()}, {name}", partial(study, sizes))
    for study in (regressions, statistics, ratings)
    for name, sizes in SIZES.items()
}
