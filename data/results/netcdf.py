"""Draws as a netCDF file.

Writing does without xarray, whose import takes longer than a fit.
"""

import io
from collections.abc import Hashable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import xarray as xr
    from numpy.typing import NDArray


class Variable(NamedTuple):
    """Numbers, or text as objects. Text that is not named for its dimension labels that one."""

    dims: tuple[str, ...]
    values: "NDArray[Any]"


# Each group's variables.
type Tree = Mapping[str, Mapping[str, Variable]]


def to_bytes(tree: Tree) -> bytes:
    """The same tree gives the same bytes."""
    import h5netcdf
    import h5py

    content = io.BytesIO()
    with h5netcdf.File(content, "w") as file:
        for title, variables in tree.items():
            group = file.create_group(title)
            group.dimensions = {
                dim: size
                for dims, values in variables.values()
                for dim, size in zip(dims, values.shape, strict=True)
            }
            texts = [
                name for name, variable in variables.items() if variable.values.dtype == object
            ]
            if labels := [name for name in texts if name not in group.dimensions]:
                group.attrs["coordinates"] = " ".join(labels)
            for name, (dims, values) in variables.items():
                kind = h5py.string_dtype() if name in texts else values.dtype
                group.create_variable(name, dims, kind, data=values)
    return content.getvalue()


def from_bytes(content: bytes) -> "xr.DataTree":
    """The tree, in memory, with an index on each label."""
    import xarray as xr

    with xr.open_datatree(io.BytesIO(content), engine="h5netcdf") as stored:
        groups = stored.load().to_dict()
    for path, group in groups.items():
        for name in [name for name in group.coords if name not in group.xindexes]:
            groups[path] = groups[path].set_xindex([name], _label_index())
    return xr.DataTree.from_dict(groups)


@cache
def _label_index() -> "type[xr.Index]":
    from xarray.indexes import PandasIndex

    class LabelIndex(PandasIndex):
        """Keeps labels off ArviZ's summaries, which cannot stack variables with unlike ones."""

        __slots__ = ()

        def should_add_coord_to_array(self, name: Hashable, var: Any, dims: set[Hashable]) -> bool:
            return self.dim in dims and "summary" not in dims

    return LabelIndex
