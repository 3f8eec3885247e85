"""The rows of grading.csv."""

from dataclasses import dataclass
from typing import Literal

from matchlift.data.results.estimates import Estimate

type Measure = Literal["corrected", "uncorrected", "labels-only", "bias", "agreement", "error"]


@dataclass(frozen=True, kw_only=True)
class GradingRow(Estimate):
    """A grader against the labels, for one term or one cell.

    For a term: its effect `corrected` by the labels, as in effects.csv; `uncorrected`; from the
    `labels-only`; and the grader's `bias`, which is its effect minus the labels'. For a cell:
    the share of labelled trials in `agreement`, and the mean `error`, grade minus label. The last
    four are not pooled, so their estimate is the observed value.
    """

    TABLE = "grading"
    KEYS = ("outcome", "model", "term", "cell", "measure")

    outcome: str
    model: str = ""
    term: str = ""
    cell: str = ""
    measure: Measure
