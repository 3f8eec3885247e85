import numpy as np
import polars as pl
import pytest

from matchlift.analysis.design import Design
from matchlift.analysis.estimates.estimate import estimate
from matchlift.analysis.questions import answer
from matchlift.data.results import Part
from matchlift.data.study.file import build_study
from matchlift.data.trials.prepare import prepare


class Fitted:
    def __init__(self, trials, findings=()):
        design = Design(trials)
        self.estimates = estimate(design, findings=findings)
        answers = answer(design, [*findings, *self.estimates.part.findings])
        self.part = Part.join([self.estimates.part, answers])
        self.tables = self.part.tables

    def row(self, name, **equal):
        (found,) = self.tables[name].filter(**equal).to_dicts()
        return found

    def findings(self, check):
        return [finding for finding in self.part.findings if finding.check == check]


@pytest.fixture(scope="session")
def trials():
    """A frame as trials. By default the outcome is `y`, and `condition` has the control `c0`."""

    def build(frame, **study):
        defaults = {"outcomes": {"y": {}}, "sampler": {"draws": 1000}}
        if "condition" in frame.columns:
            defaults["factors"] = {"condition": "c0"}
        return prepare(frame, build_study(defaults | study, "study.toml"))

    return build


@pytest.fixture(scope="session")
def fitted(trials):
    return lambda frame, findings=(), **study: Fitted(trials(frame, **study), findings)


@pytest.fixture(scope="session")
def long():
    """`values[item, model, cell]`, with repetitions last if any, as rows. NaN is invalid."""

    def build(values):
        values = np.asarray(values, dtype=float)
        item, model, cell = np.indices(values.shape).reshape(values.ndim, -1)[:3]
        return pl.DataFrame(
            {
                "item": item,
                "model": [f"m{number}" for number in model],
                "condition": [f"c{number}" for number in cell],
                "y": pl.Series(values.ravel()).fill_nan(None),
            }
        )

    return build
