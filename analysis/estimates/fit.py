"""Fits the hierarchical model to a panel."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit, xlogy

from matchlift.analysis.design.panel import Array, Index, Panel
from matchlift.analysis.design.quantities import effects, weights
from matchlift.analysis.estimates.covariance import MOST_WIDENED, Errors, errors, normal_draws
from matchlift.analysis.estimates.priors import Prior, prior_for
from matchlift.analysis.sampler import sampler_settings
from matchlift.data.study import Study
from matchlift.models.backend.program import Program
from matchlift.models.backend.sampling import Sample, sample

# The least eigenvalue of the correlation of a model's coefficients that is sampled as it is.
RIDGE = 0.02


@dataclass(frozen=True)
class Fit:
    """`mean[draw, column]` is on the outcome's own scale, with the chains end to end."""

    panel: Panel
    errors: Errors
    prior: Prior
    sample: Sample
    mean: Array


def program(panel: Panel) -> Program:
    return Program("matchlift.models.pooled", "normal" if panel.bounds is None else "binomial")


def fit(panel: Panel, study: Study, watched: Array, rng: np.random.Generator) -> Fit:
    """`watched[column, quantity]` gives the sums of columns whose sampling must converge.

    Pooling acts only on the error that is each model's own. The error that models share is added
    in full afterwards: a model that responds more also varies more between items, so a fit that
    saw both would explain true differences between models as a chance sample of items.
    """
    error = errors(panel)
    prior = prior_for(panel, study.priors)
    observed = (panel.mean - prior.origin) / prior.unit
    own = np.sqrt(np.diag(error.own))
    correlation = error.own / np.outer(own, own)
    if panel.bounds is None:
        sd = error.standard(panel.size) / prior.unit
        data = {"observed": observed, "error": sd * own}
        rough, rough_sd = observed, sd * own
    else:
        share = np.clip(observed, 0, 1)
        whole = _effective_size(panel, error, share, prior.unit) / error.widen**2
        # On the arcsine scale a share's error is the same everywhere.
        sd, size = 0.5 / np.sqrt(whole), np.maximum(whole, error.clusters) / own**2
        # A size cannot go below the clusters, so with very few the doubt falls on the pairing.
        trusted = np.minimum(MOST_WIDENED * np.sqrt(whole / error.clusters), 1)
        correlation = correlation * np.outer(trusted, trusted) + np.diag(1 - trusted**2)
        entropy = -xlogy(share, share) - xlogy(1 - share, 1 - share)
        data = {"observed": share, "size": size, "entropy": entropy}
        eased = (share * size + 0.25) / (size + 0.5)
        rough, rough_sd = logit(eased), 1 / np.sqrt(size * eased * (1 - eased))

    basis, term, is_level = _coefficients(panel)
    root = np.linalg.cholesky(correlation)
    rough_root = basis * rough_sd @ root
    rough_error = np.linalg.norm(rough_root, axis=1)
    # A logit's error reflects its nearness to a bound, and not how much the model varies.
    noise = rough_error * np.sqrt(np.abs(basis) @ panel.size / np.abs(basis).sum(axis=1))
    data["noisiness"] = _noisiness(noise, term) if panel.bounds is None else np.ones(len(term))
    result = sample(
        program(panel),
        data
        | prior.data(is_level)
        | {"design": np.linalg.inv(basis), "term_of": term, "whiten": np.linalg.inv(root)}
        | {"rough": basis @ rough}
        | _coordinates(panel, rough_root @ rough_root.T, prior.effect),
        {"cell": len(term), "coefficient": len(term), "term": len(is_level)},
        sampler_settings(study),
        watch=lambda values: values["mean"] @ watched,
    )
    mean = result.values["mean"].reshape(-1, len(term))
    shared = sd * normal_draws(error.shared, len(mean), rng)
    mean = mean + shared if panel.bounds is None else np.sin(np.arcsin(mean**0.5) + shared) ** 2
    mean = prior.origin + prior.unit * mean
    if panel.spec.bounds is not None:
        mean = np.clip(mean, *panel.span)
    return Fit(panel, error, prior, result, mean)


def _effective_size(panel: Panel, error: Errors, share: Array, unit: float) -> Array:
    """The number of independent trials that would be as precise as each column.

    It is the number of items where each gives one binary trial, and never less than the number of
    clusters. A column with few events borrows its dispersion from the others.
    """
    n = panel.size
    squares, unseen = error.sample * n * (n - 1) / unit**2, error.unseen / unit**2
    binomial, most = n * share * (1 - share), n / error.clusters
    typical = (squares.sum() + unseen.mean()) / (binomial.sum() + unseen.mean() / most)
    dispersion = (squares + unseen) / (binomial + unseen / typical)
    return np.asarray(n / np.minimum(dispersion * n / (n - 1), most))


def _coefficients(panel: Panel) -> tuple[Array, Index, list[bool]]:
    """Each model's columns as the coefficients that are pooled: the effects that it has, and as
    many levels as it takes to determine the rest.

    Returns the matrix from columns to coefficients, each coefficient's term, and which terms are
    levels.
    """
    size = len(panel.mean)
    factorial = [term.name for term in panel.terms if term.levels]
    found = {name: effects(panel, name) for name in factorial}
    rows: list[Array] = []
    names: list[object] = []
    for model, columns in panel.columns_of.items():
        candidates: dict[object, Array] = {
            name: weights(panel, found[name][model].quantity)
            for name in factorial
            if model in found[name]
        }
        for key in panel.keys:
            if (model, key) in panel.column:
                candidates[key] = weights(panel, [{panel.column[model, key]: 1}])
        spanned = np.zeros((0, len(columns)))
        for name, row in candidates.items():
            rest = row[columns] - spanned.T @ (spanned @ row[columns])
            if (length := np.linalg.norm(rest)) > 1e-6:
                spanned = np.vstack([spanned, rest / length])
                rows.append(row)
                names.append(name)
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    term = np.array([numbers[name] for name in names], dtype=np.intp)
    return np.reshape(rows, (size, size)), term, [name not in found for name in numbers]


def _coordinates(panel: Panel, covariance: Array, widest: float) -> dict[str, Array]:
    """How to sample each model's coefficients, given the covariance of their errors.

    Where one cell is far vaguer than another, as a count of zero is beside thousands of trials,
    they lie on a narrow ridge. That model is sampled along the ridge's own axes, centred on its
    data, which a negligible `rough_error` brings about.
    """
    error, mix = np.sqrt(np.diag(covariance)), np.eye(len(covariance))
    centred = np.zeros(len(covariance))
    for columns in panel.columns_of.values():
        block = np.ix_(columns, columns)
        correlation = covariance[block] / np.outer(error[columns], error[columns])
        if np.linalg.eigvalsh(correlation)[0] < RIDGE:
            values, vectors = np.linalg.eigh(covariance[block])
            error[columns] *= 1e-6
            centred[columns] = 1
            lengths = (1 / np.abs(values) + 1 / widest**2) ** -0.5
            mix[block] = vectors * lengths / error[columns, None]
    return {"rough_error": error, "mix": mix, "centred": centred}


def _noisiness(noise: Array, term: Index) -> Array:
    """How many times more a coefficient varies between items than its term's lower quartile.

    A model that varies more usually responds more, so it may stray that much further.
    """
    usual = np.array([np.quantile(noise[term == number], 0.25) for number in np.unique(term)])
    return np.asarray(np.maximum(noise / usual[term], 1))
