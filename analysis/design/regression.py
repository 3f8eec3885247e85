"""Generalised linear models, with errors that are robust to clusters and hold with few of them.

The errors are CR2 on the model's working residuals, each with Satterthwaite's degrees of freedom
(Bell and McCaffrey 2002; Pustejovsky and Tipton 2018). For a lone intercept they are those of a
mean.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, logit

from matchlift.data.errors import InputError

type Array = NDArray[np.float64]
type Mask = NDArray[np.bool_]
type Index = NDArray[np.intp]

# Rows times columns of one design matrix, which is held about four times over.
MOST_ENTRIES = 50_000_000
MOST_STEPS = 100
# A trial whose weight in the fit falls below this share of the usual one is predicted perfectly.
SEPARATED = 1e-9
# Degrees of freedom allow for how the residuals of this many clusters, the weightiest, covary.
MOST_COVARYING = 200
# Beyond this many, clusters share their entries of an influence.
MOST_INFLUENCES = 5000


@dataclass(frozen=True)
class Family:
    """A canonical link: its inverse `mean`, the `variance` at a mean, and the `cumulant`."""

    link: Callable[[Array], Array]
    mean: Callable[[Array], Array]
    variance: Callable[[Array], Array]
    cumulant: Callable[[Array], Array]


FAMILIES = {
    "gaussian": Family(np.asarray, np.asarray, np.ones_like, lambda eta: eta**2 / 2),
    "binomial": Family(logit, expit, lambda p: p * (1 - p), lambda eta: np.logaddexp(0, eta)),
    "poisson": Family(np.log, np.exp, np.asarray, np.exp),
}


def check_size(rows: int, columns: int, what: str, remedy: str) -> None:
    """Refuse a design matrix that would not fit in memory, before it is made."""
    if rows * columns > MOST_ENTRIES:
        raise InputError(
            f"{what} has {rows:,} rows and {columns:,} terms, and the limit is {MOST_ENTRIES:,} "
            f"rows times terms. {remedy}"
        )


@dataclass(frozen=True)
class Basis:
    """Coordinates in which a matrix has orthonormal columns: `matrix @ root`.

    `unseen` holds the directions, in units of `lengths`, along which the matrix says nothing.
    """

    root: Array
    unseen: Array
    lengths: Array

    @classmethod
    def of(cls, matrix: Array) -> "Basis":
        lengths = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
        lengths[lengths == 0] = 1
        _, values, directions = np.linalg.svd(np.linalg.qr(matrix, mode="r") / lengths)
        rank = int((values > 1e-9).sum())
        return cls((directions[:rank] / lengths).T / values[:rank], directions[rank:], lengths)

    def determines(self, contrasts: Array) -> Mask:
        """For each row of weights on the coefficients: whether the matrix fixes their sum."""
        scaled = contrasts / self.lengths
        beyond = np.linalg.norm(scaled @ self.unseen.T, axis=1)
        return np.asarray(beyond <= 1e-6 * np.linalg.norm(scaled, axis=1))


@dataclass(frozen=True)
class Errors:
    """For some contrasts: each cluster's part in the error as (contrast, cluster), and the degrees
    of freedom. `lone` marks those that rest on a single cluster, whose error no residual shows."""

    influence: Array
    df: Array
    lone: Mask


class Regression:
    """The maximum-likelihood fit of `outcome` on the columns of `matrix`.

    `cluster` numbers each row's cluster, from 0 to `n_clusters`. Collinear columns and separated
    outcomes are allowed: ask `identified` and `finite` which contrasts have an estimate.
    `weight` says how many trials each row stands for. A linear fit with no residual `is_exact`.
    """

    def __init__(
        self,
        matrix: Array,
        outcome: Array,
        family: Family,
        cluster: Index,
        n_clusters: int,
        weight: Array | float = 1.0,
    ) -> None:
        self.family, self._cluster, self._n_clusters = family, cluster, n_clusters
        self._whole = Basis.of(matrix)
        self.coefficients = self._whole.root @ _maximise(
            matrix @ self._whole.root, outcome, family, weight
        )
        fitted = family.mean(matrix @ self.coefficients)
        variance = family.variance(fitted)
        self.is_exact = family is FAMILIES["gaussian"] and bool(
            np.abs(outcome - fitted).max() <= 1e-11 * np.abs(outcome).max()
        )
        self._separated = variance < SEPARATED * max(float(variance.mean()), 1e-2)
        deviation = np.sqrt(np.where(self._separated, 0, variance * weight))
        self._residual = weight * (outcome - fitted) / np.where(self._separated, np.inf, deviation)
        self._weighted = matrix * deviation[:, None]
        self._working = Basis.of(self._weighted)

    def identified(self, contrasts: Array) -> Mask:
        """False for a contrast that other columns could stand in for."""
        return self._whole.determines(contrasts)

    def finite(self, contrasts: Array) -> Mask:
        """False also for one that only perfectly predicted rows bear on, and that has no bound."""
        return self._working.determines(contrasts)

    @property
    def leverage(self) -> Array:
        """Each row's share in its own fitted value."""
        return np.asarray(((self._weighted @ self._working.root) ** 2).sum(axis=1))

    def reach(self, contrast: Array) -> float:
        """How far a linear fit's contrast moves if the rows on its heavier side all move by 1."""
        weights = self._weighted @ (self._working.root @ (contrast @ self._working.root))
        return float(max(weights[weights > 0].sum(), -weights[weights < 0].sum()))

    def model_variance(self, contrasts: Array) -> Array:
        """The variances that the family itself implies, were all rows independent."""
        return np.asarray(((contrasts @ self._working.root) ** 2).sum(axis=1))

    def errors(self, contrasts: Array) -> Errors:
        """The cluster-robust errors of each row of weights on the coefficients."""
        cluster, loading, leverage, residual = self._components
        member = sparse.csr_array(
            (np.ones(len(cluster)), (cluster, np.arange(len(cluster)))),
            shape=(self._n_clusters, len(cluster)),
        )
        # A direction that one cluster alone determines leaves it no residual.
        free = leverage < 1 - 1e-8
        inflation = free / np.sqrt(np.where(free, 1 - leverage, 1))
        influence, df, lone = [], [], []
        for direction in contrasts @ self._working.root:
            pull = loading @ direction
            influence.append(_folded(member @ (pull * inflation * residual)))
            lone.append(pull[~free] @ pull[~free] > 1e-8 * (pull @ pull))
            variance = member @ (pull**2 * free)
            heaviest = np.argsort(-variance)[:MOST_COVARYING]
            shared = member[heaviest].multiply(pull * inflation) @ loading
            covariance = np.triu(shared @ shared.T, 1)
            squares = variance @ variance + 2 * (covariance**2).sum()
            df.append(max(variance.sum() ** 2 / squares, 1) if squares else 1)
        return Errors(np.array(influence), np.array(df), np.array(lone))

    @cached_property
    def _components(self) -> tuple[Index, Array, Array, Array]:
        """Each cluster's rows, rotated so that its block of the hat matrix is diagonal. Gives every
        new row's cluster, its loading on the basis, its leverage and its residual."""
        parts = []
        for rows in _by_size(self._cluster):
            block = self._weighted[rows] @ self._working.root
            rotation, values, directions = np.linalg.svd(block, full_matrices=False)
            directions *= values[..., None]
            parts.append(
                (
                    np.repeat(self._cluster[rows[:, 0]], values.shape[1]),
                    directions.reshape(values.size, block.shape[-1]),
                    values.ravel() ** 2,
                    np.einsum("gij,gi->gj", rotation, self._residual[rows]).ravel(),
                )
            )
        cluster, loading, leverage, residual = map(np.concatenate, zip(*parts, strict=True))
        return cluster, loading, leverage, residual


def _folded(influence: Array) -> Array:
    """Summed in turn into fewer entries. That keeps the error, and its correlation with others to
    within about 0.015."""
    if len(influence) <= MOST_INFLUENCES or not influence.any():
        return influence
    sums = np.bincount(np.arange(len(influence)) % MOST_INFLUENCES, influence)
    return np.asarray(sums * np.linalg.norm(influence) / np.linalg.norm(sums))


def _by_size(cluster: Index) -> Iterator[Index]:
    """The rows of all clusters of one size at a time, as (cluster, row)."""
    order, sizes = np.argsort(cluster, kind="stable"), np.bincount(cluster)
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]):
        yield order[starts[sizes == size][:, None] + np.arange(size)]


def _maximise(matrix: Array, outcome: Array, family: Family, weight: Array | float) -> Array:
    """Newton's method with halved steps. Under separation it goes on until the rows that are
    predicted perfectly weigh nothing, by when the other coefficients have settled."""

    def likelihood(coefficients: Array) -> float:
        linear = matrix @ coefficients
        with np.errstate(over="ignore"):
            return float((weight * (outcome * linear - family.cumulant(linear))).sum())

    with np.errstate(divide="ignore"):
        start = np.nan_to_num(family.link(outcome.mean(keepdims=True)), posinf=0, neginf=0)
    coefficients = matrix.sum(axis=0) * start
    reached = likelihood(coefficients)
    for _ in range(MOST_STEPS):
        fitted = family.mean(matrix @ coefficients)
        weighted = matrix * np.sqrt(weight * family.variance(fitted))[:, None]
        gradient = matrix.T @ (weight * (outcome - fitted))
        step = np.linalg.lstsq(weighted.T @ weighted, gradient, rcond=1e-15)[0]
        gain = step @ gradient
        while (trial := likelihood(coefficients + step)) < reached - 1e-12 * abs(reached):
            step /= 2
        coefficients, reached = coefficients + step, trial
        if gain < 1e-12 or family is FAMILIES["gaussian"]:
            break
    return coefficients
