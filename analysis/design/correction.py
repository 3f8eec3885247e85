"""A grader's values, corrected by labels on a random part of the trials.

A trial keeps its label if it has one. Any other gets the label that its grade f predicts,

    F + δ + b · (f − F),

where F is the mean grade in its column (one model in one cell), b the slope of labels on grades,
and δ the grader's mean error there. With each column's own δ, the mean of these values is the
prediction-powered estimate (PPI++; Angelopoulos, Duchi and Zrnic 2023).

A few labels say little about one column, so its δ borrows from the others, as in small-area
estimation (Fay and Herriot 1979):

    δ = cell + γ · F + model + own,    model ~ N(0, τ²),    own ~ N(0, ω²).

Each cell has a free term, so nothing assumes that the grader errs alike in two arms. The estimate
is averaged over τ and ω, and its error includes what borrowing may have got wrong.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Index = NDArray[np.intp]

# A column with this many labelled items borrows half as much as the model above would have it, and
# one with many more stands alone. So a model that alone fools the grader is not pulled to the rest.
SELF_RELIANT = 20
# The weight, in labels, of what all columns show of a slope and of a variance.
SHARED_SLOPE, SHARED_VARIANCE = 20, 5
# Errors can be rare enough for a sample to miss them, so each δ allows for so many more.
UNSEEN_ERRORS = 0.2
# The SD of γ. A grader that gets a tenth wrong either way has γ = 0.25.
LEVEL_SD = 0.5
# τ and ω, as shares of the SD of the errors, and their half-Cauchy(0.3) prior on this grid.
_SPREADS = 0.03 * 2.2 ** np.arange(7)
_PRIOR = np.diff(np.arctan(np.array([0, *(_SPREADS[1:] / 2.2**0.5), np.inf]) / 0.3))


class Labels(NamedTuple):
    """For each item and column, sums over some of its trials, divided by the number of them all.

    The trials are `drawn` into the labelled sample, `open` if they have only a grade, or exact,
    as an invalid one is that a rule scores.
    """

    drawn: Array
    drawn_label: Array
    drawn_grade: Array
    open: Array
    open_grade: Array
    exact_label: Array

    @property
    def grade(self) -> Array:
        """Each entry's mean before any correction."""
        return self.drawn_grade + self.open_grade + self.exact_label


def label_parts() -> list[pl.Expr]:
    """Each trial's part in the fields of `Labels`, from its `score`, `label` and `drawn`."""
    grade, label, drawn = pl.col("score"), pl.col("label"), pl.col("drawn")
    is_open = label.is_null() & grade.is_not_null()
    parts = (drawn, label * drawn, grade * drawn, is_open, grade * is_open, label * ~drawn)
    return [part.alias(name) for name, part in zip(Labels._fields, parts, strict=True)]


@dataclass(frozen=True)
class Correction:
    """The completed `values`, and the error of each column's predictions, which bears on its `open`
    share of them.

    That error has each cluster's `influence` on it, and `sources` that belong to no cluster, as
    (source, column). `support` is each cluster's share of the labels behind it. A part of a larger
    panel is `apart`: its sources are not those of the other parts.
    """

    values: Array
    open: Array
    influence: Array
    sources: Array
    support: Array
    apart: bool = False


def correct(labels: Labels, cluster: Index, models: Index, cells: Index, span: Array) -> Correction:
    """`models` and `cells` number each column's, and every cell has labels in two clusters.

    `cluster` is sorted and numbers each item's. No column's mean is moved out of the `span`.
    """
    absent = np.isnan(labels.drawn)
    drawn, label, grade, open_, open_grade, exact = (np.nan_to_num(part) for part in labels)
    starts = np.flatnonzero(np.diff(cluster, prepend=-1))
    graded, total = drawn + open_, drawn.sum(axis=0)
    level = _ratio((grade + open_grade).sum(axis=0), graded.sum(axis=0))
    share = _ratio(drawn, total)
    count = _ratio(1, (share**2).sum(axis=0))
    centred = (_ratio(grade, drawn) - level) * (drawn > 0)
    error = _ratio(label - grade, drawn)

    tilt, leverage = _tilt(centred, error, share * count, cells)
    adjusted = error - tilt * centred
    direct = (share * adjusted).sum(axis=0)
    unseen = UNSEEN_ERRORS * _squared_size(error[drawn > 0], span[1] - span[0])
    variance, spread = _variances(adjusted, direct, share * count, cells, unseen)
    smoother, doubt = _smoother(direct, variance, count, spread, level, models, cells)
    delta = np.clip(smoother @ direct, *(span[:, None] - level))
    values = exact + label + open_grade + open_ * delta + tilt * (open_grade - open_ * level)

    self_weight, shares = np.diag(smoother), np.add.reduceat(share, starts)
    residuals = np.add.reduceat(share * (adjusted - delta) / np.sqrt(1 - leverage), starts)
    residuals /= np.sqrt(1 - np.minimum(self_weight * shares, 0.9))
    pull = np.add.reduceat(grade + open_grade - graded * level, starts)
    # A prediction also rests on F, whose own error cancels only in a column that stands alone.
    pull = -tilt * _ratio(pull, graded.sum(axis=0))
    floor = smoother * _ratio(np.sqrt(unseen * self_weight.clip(0, 1)), count)
    return Correction(
        values=np.where(absent, np.nan, values),
        open=open_,
        influence=(residuals - pull) @ smoother.T + pull,
        sources=_root(doubt + floor @ floor.T),
        support=shares @ np.abs(smoother.T),
    )


def _tilt(grade: Array, error: Array, weight: Array, cells: Index) -> tuple[Array, Array]:
    """Each column's b − 1, with b between 0 and 1 as in PPI++, and each label's leverage on it."""
    grade, error = (part - _cell_means(part, weight, cells) for part in (grade, error))
    squares, products = (weight * grade**2).sum(axis=0), (weight * grade * error).sum(axis=0)
    if not squares.sum() > 1e-24 * weight.sum():
        return np.zeros(len(cells)), np.zeros_like(grade)
    prior = SHARED_SLOPE * squares.sum() / weight.sum()
    shared = products.sum() / squares.sum()
    tilt = np.clip((products + prior * shared) / (squares + prior), -1, 0)
    leverage = weight * grade**2 * (1 + prior / squares.sum()) / (squares + prior)
    return tilt, np.minimum(leverage, 0.5)


def _cell_means(values: Array, weight: Array, cells: Index) -> Array:
    """For each column, the mean over its cell."""
    sums, sizes = (np.bincount(cells, part.sum(axis=0)) for part in (weight * values, weight))
    return _ratio(sums, sizes)[cells]


def _squared_size(errors: Array, widest: float) -> float:
    """The square of a typical error that is not 0; with next to none, of the widest possible."""
    squares = errors**2
    seen = squares.sum() ** 2 / ((squares**2).sum() or 1)
    doubt = np.exp(-seen) * widest**2
    return float(_ratio((squares**2).sum() + doubt * widest**2, squares.sum() + doubt))


def _variances(
    errors: Array, means: Array, weight: Array, cells: Index, unseen: float
) -> tuple[Array, float]:
    """The variance of one label's error within each column, and over all columns of a cell."""
    count = weight.sum(axis=0)
    squares = (weight * (errors - _cell_means(errors, weight, cells)) ** 2).sum() + unseen
    overall = max(squares / max(count.sum() - len(set(cells)), 1), 1e-300)
    within = np.bincount(cells, (weight * (errors - means) ** 2).sum(axis=0))
    free = np.bincount(cells, np.maximum(count - 1, 0))
    return ((within + SHARED_VARIANCE * overall) / (free + SHARED_VARIANCE))[cells], overall


def _smoother(
    direct: Array,
    variance: Array,
    count: Array,
    spread: float,
    level: Array,
    models: Index,
    cells: Index,
) -> tuple[Array, Array]:
    """The matrix that turns the columns' `direct` errors into their δ, and the covariance of what
    that leaves wrong. Both are averaged over τ and ω by their restricted likelihood."""
    seen, identity = count > 0, np.eye(len(count))
    design = (cells[:, None] == np.unique(cells)).astype(float)
    if design.shape[1] == len(count):
        return identity, 0 * identity
    # In units of the errors' SD, so that nothing overflows.
    noise, errors = variance[seen] / count[seen] / spread, direct / np.sqrt(spread)
    level = LEVEL_SD * (level - design @ np.linalg.lstsq(design, level)[0]) / np.sqrt(spread)
    borrowed = (1 / (1 + (count / SELF_RELIANT) ** 2))[:, None]
    known, same_model = design[seen], models[:, None] == models
    smoother, doubt, moved, total, top = 0 * identity, 0 * identity, 0 * errors, 0.0, -np.inf
    for (tau, tau_prior), (omega, omega_prior) in product(
        zip(_SPREADS, _PRIOR, strict=True), repeat=2
    ):
        prior = tau**2 * same_model + omega**2 * identity + np.outer(level, level)
        covariance = prior[np.ix_(seen, seen)] + np.diag(noise)
        precision = np.linalg.inv(covariance)
        information = known.T @ precision @ known
        fixed = np.linalg.solve(information, known.T @ precision)
        projection = precision - precision @ known @ fixed
        weights = 0 * identity
        weights[:, seen] = design @ fixed + prior[:, seen] @ projection
        left = borrowed * (identity - weights)
        volume = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(information)[1]
        score = (
            np.log(tau_prior * omega_prior)
            - (volume + errors[seen] @ projection @ errors[seen]) / 2
        )
        kept, weight = np.exp(top - max(top, score)), np.exp(score - max(top, score))
        top, total, shift = max(top, score), kept * total + weight, left @ errors
        smoother = kept * smoother + weight * (identity - left)
        doubt = kept * doubt + weight * (left @ prior @ left.T + np.outer(shift, shift))
        moved = kept * moved + weight * shift
    return smoother / total, spread * (doubt / total - np.outer(moved, moved) / total**2)


def _root(covariance: Array) -> Array:
    values, vectors = np.linalg.eigh(covariance)
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T)


def _ratio(top: Array | float, bottom: Array | float) -> Array:
    """0 where there is nothing to divide by."""
    return np.where(bottom, top, 0) / np.where(bottom, bottom, 1)
