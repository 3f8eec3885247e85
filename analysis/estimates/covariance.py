"""The sampling covariance of a panel's column means, made safe to use with few items."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from matchlift.analysis.design.observed import effective_clusters, influence
from matchlift.analysis.design.panel import Array, Index, Panel
from matchlift.analysis.estimates.correlation import own_part, same_items, steadied

# The size of an unseen move is borrowed from all columns, so few items do not make it vaguer.
MOST_WIDENED = 1.15
# An item that moves one model tends to move others: the correlation of their unseen moves.
UNSEEN_SHARED = 0.3


@dataclass(frozen=True)
class Errors:
    """How uncertain the column means are.

    `sample` is each column's design-based variance, `unseen` the sum of squares added for a move
    that these items happened not to show, and `widen` the factor on a standard error that pays
    for having estimated it. The correlation of the errors is `own + shared`: the first is zero
    between models, and the second is what the choice of items does to several models at once.
    """

    sample: Array
    unseen: Array
    clusters: Array
    widen: Array
    own: Array
    shared: Array

    def standard(self, size: Array) -> Array:
        """The widened standard error of each column, given its number of items."""
        unseen = self.unseen * (np.minimum(self.widen, MOST_WIDENED) / size) ** 2
        return np.asarray(np.sqrt(self.sample * self.widen**2 + unseen))


def errors(panel: Panel) -> Errors:
    shares = influence(panel, panel.values, panel.valid)
    sample = shares.T @ shares
    overlap = same_items(panel)
    unseen = _unseen(panel, _twins(sample, overlap))
    clusters = effective_clusters(panel, panel.valid)
    move = np.sqrt(unseen) / panel.size
    alike = UNSEEN_SHARED * overlap + (1 - UNSEEN_SHARED) * np.eye(len(move))
    covariance = sample + alike * np.outer(move, move)
    sd = np.sqrt(np.diag(covariance))
    correlation = steadied(panel, covariance / np.outer(sd, sd), float(np.median(clusters)))
    own = own_part(panel, correlation)
    widen = widening(clusters - 1)
    return Errors(np.diag(sample).copy(), unseen, clusters, widen, own, correlation - own)


def widening(df: Array | float) -> Array:
    """The ratio of the t quantile to the normal one, at 95%."""
    return np.asarray(stdtrit(df, 0.975) / ndtri(0.975))


def _unseen(panel: Panel, twin: Index) -> Array:
    """Where most items tie, the variance rests on a few moves, and a sample can miss them all.

    So each column gets half of one more move, weighted by the squared share of ties: in its
    values, against another cell of its model, or against its `twin`, whichever is most. For a
    paired binary outcome this comes near the adjustment of Agresti and Min (2005); for a continuous
    one it is nothing.
    """
    sibling = np.zeros_like(twin)
    for columns in panel.columns_of.values():
        sibling[columns] = [columns[-1], *[columns[0]] * (len(columns) - 1)]
    values = panel.values.T
    width = (panel.span[1] - panel.span[0]) / (2 if panel.scale.is_change else 1)
    most, typical = _one_move([_moves(panel, column) for column in values], width**2)
    for others in (sibling, twin):
        moves = [
            _moves(panel, values[own] - values[other] if own != other else values[own, :0])
            for own, other in enumerate(others)
        ]
        most = np.maximum(most, _one_move(moves, typical)[0])
    return most / 2


def _twins(sample: Array, alike: Array) -> Index:
    """Each column's nearest among other models in its cell, or itself if there is none."""
    variance = np.diag(sample)
    apart = np.where(alike > 0, variance[:, None] + variance - 2 * sample, np.inf)
    np.fill_diagonal(apart, np.finfo(float).max)
    return np.asarray(apart.argmin(axis=1))


def _moves(panel: Panel, values: Array) -> tuple[float, float, float]:
    """The share of items at the median, and the number and sum of squares of the others."""
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return 0.0, 0.0, 0.0
    gaps = np.abs(values - np.partition(values, len(values) // 2)[len(values) // 2])
    moves = gaps[gaps > 1e-9 * (panel.span[1] - panel.span[0])]
    # One item is the median itself, which is no tie.
    return 1 - len(moves) / (len(values) - 1), len(moves), float(moves @ moves)


def _one_move(moves: list[tuple[float, float, float]], otherwise: float) -> tuple[Array, float]:
    """Each column's weighted squared move, and the typical one, `otherwise` if none was seen."""
    ties, count, squares = np.array(moves).T
    # A median, so that one wild value widens its own column alone.
    moved = count > 0
    typical = float(np.median(squares[moved] / count[moved])) if moved.any() else otherwise
    return ties**2 * (squares + typical) / (count + 1), typical


def normal_draws(covariance: Array, count: int, rng: np.random.Generator) -> Array:
    """As (draw, dimension), from a covariance that may be singular."""
    values, vectors = np.linalg.eigh(covariance)
    # The symmetric root does not depend on how the eigenvectors happen to be signed.
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    return np.asarray(rng.standard_normal((count, len(root))) @ root)
