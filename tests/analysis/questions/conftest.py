import numpy as np
import polars as pl
import pytest

from matchlift.analysis.design import Design
from matchlift.data.study.file import build_study
from matchlift.data.trials.prepare import prepare


@pytest.fixture(scope="session")
def grid():
    """Every combination of the columns' values, with standard normal `y`."""

    def build(seed=0, **columns):
        index = np.indices([len(values) for values in columns.values()]).reshape(len(columns), -1)
        frame = {name: np.array(v)[i] for (name, v), i in zip(columns.items(), index, strict=True)}
        return pl.DataFrame(frame | {"y": np.random.default_rng(seed).normal(size=index.shape[1])})

    return build


@pytest.fixture(scope="session")
def design_of():
    return lambda frame, **study: Design(
        prepare(frame, build_study({"outcomes": {"y": {}}} | study))
    )
