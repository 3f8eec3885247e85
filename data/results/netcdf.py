"""Draws as a netCDF file.

xarray's own writer imports Dask wherever that is installed, which takes longer than a fit.
"""

import io
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr


def to_bytes(tree: "xr.DataTree") -> bytes:
    """A tree of one level, holding numbers and text. The same tree gives the same bytes."""
    import h5netcdf
    import h5py

    content = io.BytesIO()
    with h5netcdf.File(content, "w") as file:
        for title, node in tree.children.items():
            group = file.create_group(title)
            group.dimensions = dict(node.sizes)
            group.attrs.update(node.attrs)
            if labels := [str(name) for name in node.coords if name not in node.dims]:
                group.attrs["coordinates"] = " ".join(labels)
            for name, variable in node.variables.items():
                is_text = variable.dtype.kind in "OUT"
                values = variable.values.astype(object) if is_text else variable.values
                kind = h5py.string_dtype() if is_text else variable.dtype
                group.create_variable(name, variable.dims, kind, data=values)
    return content.getvalue()


def from_bytes(content: bytes) -> "xr.DataTree":
    """The tree, in memory."""
    import xarray as xr

    with xr.open_datatree(io.BytesIO(content), engine="h5netcdf") as tree:
        return tree.load()
