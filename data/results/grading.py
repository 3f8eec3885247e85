"""The rows of grading.csv."""

from dataclasses import dataclass
from typing import Literal

from matchlift.data.display import RAISED, UNDETECTED, Display
from matchlift.data.results.estimates import Estimate

type Measure = Literal["corrected", "uncorrected", "labels-only", "bias", "agreement", "error"]

_SOURCES = {"corrected": "Corrected", "uncorrected": "Grader alone", "labels-only": "Labels alone"}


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
    DISPLAYS = (
        Display(
            section="grading",
            title="Correction by labels",
            name="grading-{outcome}",
            subject="{effect}",
            rank="body",
            where=lambda row: row.measure in _SOURCES,
            clear="",
            labels={"measure": lambda row: _SOURCES[row.measure]},
            nouns={"measure": "source of the scores"},
            macro=("grading", "outcome", "term", "measure", "model"),
            method="A grader's scores were corrected by trusted labels on a random part of the "
            "trials: each unlabelled trial got the label that its grade predicts, as in "
            "prediction-powered inference, with the grader's mean error free in each cell and "
            "partially pooled over models.",
            cite=("angelopoulos2023", "fay1979"),
        ),
        Display(
            section="grading",
            name="grading-{outcome}",
            subject="{effect}",
            rank="check",
            where=lambda row: row.measure == "uncorrected",
            clear=f"the grader alone would suggest that {RAISED}",
            unclear=f"the grader alone would suggest that {UNDETECTED}",
        ),
        Display(
            section="grading",
            name="grader-agreement-{outcome}",
            subject="the grader's agreement with the labels of {outcome}",
            unit="share",
            rank="appendix",
            where=lambda row: row.measure == "agreement",
            macro=("grading", "outcome", "cell", "measure", "model"),
            clear="",
            figure="",
        ),
        Display(
            section="grading",
            name="grader-error-{outcome}",
            subject="the grade minus the label of {outcome}",
            unit="difference",
            rank="appendix",
            where=lambda row: row.measure == "error",
            macro=("grading", "outcome", "cell", "measure", "model"),
            clear="",
            figure="",
        ),
        Display(
            section="grading",
            name="",
            subject="",
            unit="difference",
            rank="export",
            where=lambda row: row.measure == "bias",
        ),
    )

    outcome: str
    model: str = ""
    term: str = ""
    cell: str = ""
    measure: Measure
