"""The correlation of the errors of a panel's columns.

With few items the sample matrix is mostly chance, or singular, so it is shrunk toward simple
structures as far as the number of items calls for.
"""

from dataclasses import dataclass

import numpy as np

from matchlift.analysis.design.panel import Array, Index, Mask, Panel

TINY = 1e-6


@dataclass(frozen=True)
class _Layout:
    """Each column's model and cell by number, and how far each two columns' clusters overlap."""

    model: Index
    cell: Index
    overlap: Array

    @property
    def same_model(self) -> Mask:
        return np.asarray(self.model[:, None] == self.model)


def steadied(panel: Panel, sample: Array, n: float) -> Array:
    """Shrunk twice: toward cells that are related alike, then toward models that are."""
    layout = _layout(panel)
    width = np.bincount(layout.model).max()
    weight = width / (width + n)
    correlation = (1 - weight) * sample + weight * _alike_cells(layout, sample)

    root, inverse_root = np.zeros((2, *sample.shape))
    for columns in panel.columns_of.values():
        block = np.ix_(columns, columns)
        values, vectors = _positive(correlation[block], TINY**2)
        root[block] = vectors * np.sqrt(values) @ vectors.T
        inverse_root[block] = vectors / np.sqrt(values) @ vectors.T
    whitened = inverse_root @ correlation @ inverse_root
    target = _alike_models(layout, whitened)
    values, vectors = _positive(whitened + _shrinkage(layout, whitened, target, n), TINY)
    blend = root @ (vectors * values) @ vectors.T @ root
    return np.asarray(blend / np.sqrt(np.outer(np.diag(blend), np.diag(blend))))


def own_part(panel: Panel, correlation: Array) -> Array:
    """Each model's error given the other models' errors, scaled down just enough that what
    remains of the correlation is a covariance too."""
    precision = np.linalg.inv(correlation)
    own, root = np.zeros((2, *correlation.shape))
    for columns in panel.columns_of.values():
        block = np.ix_(columns, columns)
        values, vectors = _positive(precision[block], TINY)
        own[block], root[block] = vectors / values @ vectors.T, vectors * np.sqrt(values)
    return np.asarray(own * max(np.linalg.eigvalsh(root.T @ correlation @ root)[0], TINY))


def same_items(panel: Panel) -> Array:
    """For columns of one cell, how far their clusters overlap; zero across cells."""
    layout = _layout(panel)
    return np.asarray(layout.overlap * (layout.cell[:, None] == layout.cell))


def _layout(panel: Panel) -> _Layout:
    model, cell = np.zeros((2, len(panel.mean)), dtype=np.intp)
    for number, columns in enumerate(panel.columns_of.values()):
        model[columns] = number
    numbers: dict[object, int] = {}
    for (_, key), column in reversed(panel.column.items()):
        cell[column] = numbers.setdefault(key, len(numbers))
    sizes = panel.by_cluster(panel.valid)
    sizes = sizes / np.linalg.norm(sizes, axis=0)
    return _Layout(model, cell, sizes.T @ sizes)


def _totals(matrix: Array, labels: Index) -> Array:
    """Sums over the rows and columns that have the same labels."""
    member = np.eye(labels.max() + 1)[labels]
    return np.asarray(member.T @ matrix @ member)


def _alike_cells(layout: _Layout, sample: Array) -> Array:
    """For each two models: one correlation within a cell and one across cells, where items
    overlap."""
    same_cell = layout.cell[:, None] == layout.cell
    target = np.zeros_like(sample)
    for mask in (same_cell, ~same_cell):
        overlap = layout.overlap * mask
        mean = _totals(sample * mask, layout.model) / (_totals(overlap, layout.model) + TINY**2)
        target += mean[np.ix_(layout.model, layout.model)] * overlap
    return target


def _alike_models(layout: _Layout, whitened: Array) -> Array:
    """One cells-by-cells matrix for all pairs of models, where their items overlap."""
    others = ~layout.same_model
    overlap = np.maximum(_totals(layout.overlap * others, layout.cell), 1)
    values, vectors = np.linalg.eigh(_totals(whitened * others, layout.cell) / overlap)
    shared = (vectors * np.maximum(values, 0) @ vectors.T)[np.ix_(layout.cell, layout.cell)]
    return np.where(others, shared * layout.overlap, np.eye(len(shared)))


def _shrinkage(layout: _Layout, whitened: Array, target: Array, n: float) -> Array:
    """The step toward the target, with the weight of Ledoit and Wolf (2004), or less where the
    items far outnumber the columns.

    A pair of models that is plainly unlike the other pairs, such as two checkpoints that nearly
    always agree, keeps more of its own correlation.
    """
    others = ~layout.same_model
    gap = (target - whitened) * others
    misfit = _totals(gap**2, layout.model)
    noise = _totals((1 - target**2) ** 2 * others / n, layout.model) + TINY**2
    common = min(noise.sum() / (misfit.sum() + TINY**2), 2 * len(gap) / (len(gap) + n), 1)
    # Both are in squared standard errors: over all of a pair's cells, and in its overall level.
    anywhere = np.where(misfit > 3 * noise + 12 / n, misfit / noise, 0)
    cells = np.sqrt(np.bincount(layout.model))
    seen, usual = (
        np.arctanh(np.clip(_totals(matrix, layout.model) / np.outer(cells, cells), -0.9999, 0.9999))
        for matrix in (whitened, target)
    )
    level = (n - 3) * (seen - usual) ** 2
    pairs = 1 / np.maximum(1 / common, np.maximum(anywhere, np.where(level > 6, level, 0)))
    return np.asarray(pairs[np.ix_(layout.model, layout.model)] * gap)


def _positive(matrix: Array, floor: float) -> tuple[Array, Array]:
    """Eigenvalues and vectors. Shrinking unevenly can make a value negative; its size is then the
    scale of the doubt, where zero would claim certainty."""
    values, vectors = np.linalg.eigh(matrix)
    return np.maximum(np.abs(values), floor), vectors
