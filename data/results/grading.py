"""The rows of grading.csv."""

from dataclasses import dataclass
from typing import Literal

from matchlift.data.rows import Row

type Measure = Literal["corrected", "uncorrected", "labels-only", "bias", "agreement", "error"]


@dataclass(frozen=True, kw_only=True)
class GradingRow(Row):
    """A grader against the labels, for one term or one cell.

    For a term: its effect `corrected` by the labels, as in effects.csv; `uncorrected`; from the
    `labels-only`; and the grader's `bias`, which is its effect minus the labels'. For a cell:
    the share of labelled trials in `agreement`, and the mean `error`, grade minus label. The last
    four are not pooled, so their estimate is the observed value.
    """

    TABLE = "grading"

    outcome: str
    model: str
    term: str = ""
    cell: str = ""
    measure: Measure
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    observed: float | None = None
    observed_lower: float | None = None
    observed_upper: float | None = None
    n_items: int = 0
