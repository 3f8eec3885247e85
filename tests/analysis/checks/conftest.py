import runpy
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

from matchlift.analysis.checks import review
from matchlift.analysis.design import Design
from matchlift.data.study.file import build_study
from matchlift.data.trials.prepare import prepare


class Reviewed:
    def __init__(self, trials):
        self.trials, self.part = trials, review(Design(trials))
        self.tables, self.findings = self.part.tables, self.part.findings
        assert all(finding.message for finding in self.findings)

    def of(self, check, model=None):
        return [f for f in self.findings if f.check == check and model in (None, f.model)]

    def flagged(self, check):
        return {f.model for f in self.of(check) if f.severity != "note"}

    def withheld(self):
        """The check, model, term and cells of each finding that withholds."""
        return {(f.check, f.model, f.term, f.cells) for f in self.findings if f.withholds}

    def row(self, check):
        return self.tables["checks"].filter(check=check).row(0, named=True)


@pytest.fixture(scope="session")
def trials_of():
    return lambda frame, study: prepare(frame, build_study(study, "study"))


@pytest.fixture(scope="session")
def reviewed(trials_of):
    return lambda frame, study: Reviewed(trials_of(frame, study))


@pytest.fixture(scope="session")
def reviewed_trials():
    return Reviewed


@pytest.fixture(scope="session")
def simulated():
    """The benchmark's simulated studies."""
    path = Path(__file__).parents[3] / "benchmarks" / "check_studies.py"
    return SimpleNamespace(**runpy.run_path(str(path)))


@pytest.fixture(scope="session")
def crossed():
    """A table of models × items × levels 0 and 1 × repetitions, and its study.

    Each keyword is a column, as a function of (model, item, level, repetition).
    """

    def make(items=40, models="ab", repetitions=1, roles=(), outcome=None, **columns):
        rows = [
            dict(zip(("model", "item", "x", "repetition"), key, strict=True))
            | {name: value(*key) for name, value in columns.items()}
            for key in product(models, range(items), (0, 1), range(repetitions))
        ]
        study = {"factors": {"x": "0"}, "outcomes": {"y": outcome or {}}}
        study["columns"] = {role: role for role in roles}
        return pl.DataFrame(rows, infer_schema_length=None), study

    return make
