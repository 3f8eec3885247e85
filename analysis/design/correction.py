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


def slope(grade: Array, label: Array, labelled_grade: Array) -> float:
    """The b of least variance, from all items' grades and the labelled items' labels and grades.

    Its limits are those of PPI++, whose λ = b · (unlabelled / all) runs from 0 to 1.
    """
    n, total = len(label), len(grade)
    variance = grade.var(ddof=1)
    if not FEWEST_FOR_SLOPE <= n < total or variance <= 1e-24 * np.mean(grade**2):
        return 0.0
    covariance = np.mean((label - label.mean()) * (labelled_grade - labelled_grade.mean()))
    return float(np.clip(covariance / variance, 0, total / (total - n)))
