"""How well a tag's keywords find what a reader finds."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypedDict

import numpy as np
import polars as pl
from scipy.special import betaincinv

from matchlift.analysis.trails.arrays import Reals
from matchlift.analysis.trails.labels import (
    Label,
    keywords_fingerprint,
    population_fingerprint,
    read_labels,
    sheets,
)
from matchlift.analysis.trails.texts import named_trails, spec_of
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.results import Part
from matchlift.data.results.trails import ValidationRow
from matchlift.data.trials import Trials, outcome_column

CHECK = "tag-validation"
_AGAIN = "Move the file elsewhere and run `matchlift trails sample` again."
EMPTY = FindingKind(
    CHECK,
    "qualify",
    "{file}: no trail is labelled yet.",
    remedy="Write yes or no in column label.",
    severity="note",
)
OTHER_SAMPLE = FindingKind(
    CHECK,
    "qualify",
    "{file} was drawn for other {used:?keywords}{used:!trials}, so it gives no precision or recall "
    "for these.",
    remedy=_AGAIN,
)
CHANGED = FindingKind(
    CHECK,
    "qualify",
    "{file}: the trials have changed since it was drawn, and {used} of its {given} labels are of "
    "present trails.",
    "The figures assume that any new trails are like them.",
    remedy=_AGAIN,
)
UNFINISHED = FindingKind(
    CHECK,
    "qualify",
    "{file}: {n} of {total} trails have no label and are left out.",
    "That is sound if they were not passed over for being hard to judge.",
    severity="note",
)
BY_MODEL = FindingKind(
    CHECK,
    "qualify",
    "{file}: {n} of its trails are model-labelled.",
    "Precision and recall measure agreement with that model, which may itself be wrong.",
    severity="note",
)
WEAK = {
    "precision": FindingKind(
        CHECK,
        "qualify",
        "{file}: precision is {observed:percent} ({lower:percent} to {upper:percent}).",
        "Many tagged trails lack the reasoning, so the tag's rates are too high.",
        remedy="Add exclusions or narrow the stems, then draw a new sample.",
    ),
    "recall": FindingKind(
        CHECK,
        "qualify",
        "{file}: recall is {observed:percent} ({lower:percent} to {upper:percent}).",
        "The keywords miss much of the reasoning, so the tag's rates are too low and a model may "
        "only seem silent.",
        remedy="Add the words that the missed trails use, then draw a new sample.",
    ),
}
# A tag is flagged when its precision or recall is probably below this.
SOUND = 0.8
_STEPS = 1000


@dataclass(frozen=True)
class Counts:
    """Trails with and without the tag: in all, labelled, and labelled yes."""

    n_tagged: int
    n_untagged: int
    labelled_tagged: int
    labelled_untagged: int
    yes_tagged: int
    yes_untagged: int


class Accuracy(TypedDict):
    estimate: float
    lower: float
    upper: float
    observed: float


def accuracy(counts: Counts) -> dict[str, Accuracy]:
    """Precision, recall and prevalence, each with a Jeffreys posterior and its observed value.

    The sample takes tagged and untagged trails in its own proportions, so each side's share of yes
    is scaled up to the side's size: recall = N₁p₁ / (N₁p₁ + N₀p₀) (Begg and Greenes 1983).
    """
    seen1, grid1 = _share(counts.yes_tagged, counts.labelled_tagged, counts.n_tagged)
    seen0, grid0 = _share(counts.yes_untagged, counts.labelled_untagged, counts.n_untagged)
    seen = _measures(counts, np.array(seen1), np.array(seen0))
    posterior = _measures(counts, grid1[:, None], grid0[None, :])
    return {
        name: _summary(posterior[name], float(value))
        for name, value in seen.items()
        if not np.isnan(value)
    }


def validate(trials: Trials, folder: Path) -> Part:
    """Every tag that has a sheet, over the whole study."""
    drawn = {tag: paths for tag in spec_of(trials.study).tags if (paths := sheets(folder, tag))}
    if not drawn:
        return Part()
    trails = named_trails(trials)
    rows: list[ValidationRow] = []
    findings: list[Finding] = []
    for tag, paths in drawn.items():
        labels = read_labels(paths)
        counts = _counts(trails, tag, labels)
        file = paths[0].name
        usable, remarks = _fit_of_sheet(trials, trails, tag, file, labels, counts)
        findings += remarks
        measures = accuracy(counts) if usable else {}
        by_model = sum(one.by_model and one.present is not None for one in labels.values())
        if by_model:
            findings.append(BY_MODEL(outcome=tag, file=file, n=by_model))
        rows += [
            ValidationRow(
                tag=tag, measure=name, n_model_labelled=by_model, **values, **asdict(counts)
            )
            for name, values in measures.items()
        ]
        findings += [
            kind(outcome=tag, file=file, **measures[name])
            for name, kind in WEAK.items()
            if name in measures and measures[name]["upper"] < SOUND
        ]
    return Part(rows=rows, findings=tuple(findings))


def _share(yes: int, labelled: int, size: int) -> tuple[float, Reals]:
    """The observed share of yes, and evenly spaced quantiles of its posterior."""
    if size == 0:
        return 0.0, np.zeros(1)
    grid = betaincinv(yes + 0.5, labelled - yes + 0.5, (np.arange(_STEPS) + 0.5) / _STEPS)
    return yes / labelled if labelled else np.nan, grid


def _measures(counts: Counts, p1: Reals, p0: Reals) -> dict[str, Reals]:
    found, missed = counts.n_tagged * p1, counts.n_untagged * p0
    with np.errstate(invalid="ignore"):
        return {
            "precision": p1 if counts.n_tagged else p1 * np.nan,
            "recall": found / (found + missed),
            "prevalence": (found + missed) / (counts.n_tagged + counts.n_untagged),
        }


def _summary(posterior: Reals, observed: float) -> Accuracy:
    """The interval reaches the observed value, which at 0 or 1 it otherwise would not."""
    lower, upper = np.quantile(posterior, [0.025, 0.975], method="hazen")
    return {
        "estimate": float(posterior.mean()),
        "lower": min(float(lower), observed),
        "upper": max(float(upper), observed),
        "observed": observed,
    }


def _counts(trails: pl.DataFrame, tag: str, labels: dict[str, Label]) -> Counts:
    marks = trails[outcome_column(tag)]
    sides: dict[float, list[bool]] = {0: [], 1: []}
    for name, mark in zip(trails["id"], marks, strict=True):
        if name in labels and (present := labels[name].present) is not None:
            sides[mark].append(present)
    tagged = int(marks.sum())
    return Counts(
        tagged, len(marks) - tagged, len(sides[1]), len(sides[0]), sum(sides[1]), sum(sides[0])
    )


def _fit_of_sheet(
    trials: Trials,
    trails: pl.DataFrame,
    tag: str,
    file: str,
    labels: dict[str, Label],
    counts: Counts,
) -> tuple[bool, list[Finding]]:
    """Whether the labels are still a random sample of each side, and what to say of them."""
    given = sum(label.present is not None for label in labels.values())
    used = counts.labelled_tagged + counts.labelled_untagged
    if not given:
        return False, [EMPTY(outcome=tag, file=file)]
    keywords = keywords_fingerprint(spec_of(trials.study).tags[tag])
    same_keywords = all(label.keywords == keywords for label in labels.values())
    same_trails = {one.population for one in labels.values()} == {
        population_fingerprint(trails, tag)
    }
    if not used or not (same_keywords or same_trails):
        return False, [OTHER_SAMPLE(outcome=tag, file=file, used=used)]
    remarks = [] if same_trails else [CHANGED(outcome=tag, file=file, used=used, given=given)]
    if given < len(labels):
        remarks.append(UNFINISHED(outcome=tag, file=file, n=len(labels) - given, total=len(labels)))
    return True, remarks
