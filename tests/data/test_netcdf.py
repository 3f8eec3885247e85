import numpy as np
import pytest
import xarray as xr

from matchlift.data.results import netcdf


@pytest.mark.parametrize("names", [["a", "模型 | b", ""], []])
def test_xarray_reads_back_what_was_written(names):
    labels = np.array(names, dtype=object)
    effect = xr.DataArray(
        np.random.default_rng(0).normal(size=(2, 5, len(names))),
        dims=("chain", "draw", "id"),
        coords={"chain": [0, 1], "draw": range(5), "id": labels, "model": ("id", labels)},
    )
    tree = xr.DataTree.from_dict({"posterior": xr.Dataset({"effect": effect}, attrs={"a": "b"})})
    content = netcdf.to_bytes(tree)
    xr.testing.assert_identical(netcdf.from_bytes(content), tree)
    assert netcdf.to_bytes(tree) == content
