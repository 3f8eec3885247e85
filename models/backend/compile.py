"""Turns a PyMC model into Numba functions whose array sizes are arguments.

nutpie's own compiler fixes the number of parameters, so each new shape of study would cost
another compile, which takes far longer than sampling.
"""

import importlib
import sys
from pathlib import Path
from typing import Any

import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import compile as compile_graph
from pymc.pytensorf import rewrite_pregrad
from pytensor.graph.replace import clone_replace

from matchlift.models.backend.program import Signature, store


class _Reader:
    """Cuts consecutive arrays from one flat vector."""

    def __init__(self, flat: Any, start: int = 0) -> None:
        self.flat, self.start = flat, start

    def take(self, shape: list[Any]) -> Any:
        size: Any = 1
        for length in shape:
            size *= length
        start, self.start = self.start, self.start + size
        if not shape:
            return self.flat[start]
        values = self.flat[start : self.start]
        return values if len(shape) == 1 else values.reshape(shape)


def compile_model(model: pm.Model) -> tuple[Signature, Any, Any]:
    """The log density with its gradient, and the deterministics, from (point, packed data).

    The packed data are their own length, the length of each dimension, every array's shape, and
    then every array's values.
    """

    def dims_of(variables: list[Any]) -> dict[str, list[str]]:
        return {v.name: list(model.named_vars_to_dims.get(v.name, ())) for v in variables}

    signature = Signature(
        dims=list(model.dim_lengths),
        data=[shared.name for shared in model.data_vars],
        free=dims_of(model.free_RVs),
        outputs=dims_of(model.deterministics),
    )
    point, packed = pt.dvector("point"), pt.dvector("packed")
    data, parameters = _Reader(packed, start=1), _Reader(point)
    length = {dim: data.take([]).astype("int64") for dim in signature.dims}
    shapes = [[data.take([]).astype("int64") for _ in range(v.ndim)] for v in model.data_vars]

    swap = {model.dim_lengths[dim]: length[dim] for dim in signature.dims}
    for shared, shape in zip(model.data_vars, shapes, strict=True):
        swap[shared] = data.take(shape).astype(shared.dtype)
    for rv in model.free_RVs:
        shape = [length[dim] for dim in signature.free[rv.name]]
        swap[model.rvs_to_values[rv]] = parameters.take(shape)

    graphs = [model.logp(), *model.replace_rvs_by_values(model.deterministics)]
    density, *outputs = clone_replace(graphs, swap, rebuild_strict=False)
    density = rewrite_pregrad(density)
    expanded = pt.concatenate([output.astype("float64").ravel() for output in outputs])
    with model:
        functions = [
            compile_graph([point, packed], results, mode="NUMBA", on_unused_input="ignore")
            for results in ([density, pytensor.grad(density, point)], [expanded])
        ]
    return signature, functions[0].vm.jit_fn, functions[1].vm.jit_fn


if __name__ == "__main__":
    module, function, folder = sys.argv[1:]
    store(Path(folder), *compile_model(getattr(importlib.import_module(module), function)()))
