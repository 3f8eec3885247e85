import numpy as np
import pytest

from matchlift.data.results import netcdf
from matchlift.data.results.netcdf import Variable


@pytest.mark.parametrize("names", [["a", "模型 | b", ""], []])
def test_xarray_reads_back_what_was_written(names):
    labels = Variable(("id",), np.array(names, dtype=object))
    values = np.random.default_rng(0).normal(size=(2, 5, len(names)))
    group = {"effect": Variable(("chain", "draw", "id"), values), "id": labels, "model": labels}
    content = netcdf.to_bytes({"posterior": group})
    effect = netcdf.from_bytes(content)["posterior"]["effect"]
    assert effect.dims == ("chain", "draw", "id")
    assert np.array_equal(effect, values)
    assert effect["model"].values.tolist() == effect["id"].values.tolist() == names
    assert netcdf.to_bytes({"posterior": group}) == content
