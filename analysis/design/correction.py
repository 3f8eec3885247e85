"""Prediction-powered inference: a grader's values, corrected by labels on a random part of them.

The estimate is PPI++ (Angelopoulos, Duchi and Zrnic 2023) on each item's value of a contrast. For
grades f and labels y it is the sum of two means,

    b · f over all items   +   y − b · f over the labelled items,

where b is the slope of y on f. So a grader that knows nothing leaves the labels' own mean.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]

# With fewer labelled items than this, a slope would fit their noise and hide it.
FEWEST_FOR_SLOPE = 10


@dataclass(frozen=True)
class Labels:
    """For each item and column of a panel, the means over its labelled trials; NaN with none."""

    label: Array
    grade: Array


def regression(
    grade: Array, label: Array, labelled_grade: Array, own: Array
) -> tuple[float, Array]:
    """The b of least variance, and the labelled items' y − b · f.

    `grade` is of all items. On the labelled items it is `own`, and `labelled_grade` is of their
    labelled trials alone: where those are a few of the repetitions, it has noise of its own.

    The limits of b are those of PPI++, whose λ = b · (unlabelled / all) runs from 0 to 1. Each
    item's distance from the mean uses the slope without that item (Allen 1974), since its own pull
    on the slope would make the error look smaller than it is.
    """
    n, total = len(label), len(grade)
    variance = grade.var(ddof=1)
    if not FEWEST_FOR_SLOPE <= n < total or variance <= 1e-24 * np.mean(grade**2):
        return 0.0, label
    y, f, most = label - label.mean(), labelled_grade - labelled_grade.mean(), total / (total - n)
    # A labelled item's grades enter both means. With every repetition labelled, this is just f.
    net = most * (f - (own - own.mean()) * n / total)
    variance += max(net.var(ddof=1) - own.var(ddof=1), 0) / most
    slope = float(np.clip(y @ net / n / variance, 0, most))
    without = np.clip((y @ net - y * net * n / (n - 1)) / (n - 1) / variance, 0, most)
    distance = y - without * f
    return slope, np.mean(label - slope * labelled_grade) + distance - distance.mean()
