"""A PyMC model compiled once, for data of every shape, and kept in the user's cache."""

import contextlib
import hashlib
import importlib
import json
import os
import shutil
import sys
import tempfile
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

_CALLBACKS = Path(__file__).with_name("callbacks.py")


@dataclass(frozen=True)
class Program:
    """Names a function that returns a PyMC model, so that PyMC is imported only to compile it.

    The model takes its inputs as `pm.Data`, gives `dims` to every free variable and deterministic
    that is not a scalar (`add_coord(name, length=...)`), and uses no transform that changes a
    shape. Its deterministics are what sampling returns.
    """

    module: str
    function: str


@dataclass(frozen=True)
class Signature:
    """The names of a model's dimensions and data, and the dimensions of its variables."""

    dims: list[str]
    data: list[str]
    free: dict[str, list[str]]
    outputs: dict[str, list[str]]


@dataclass(frozen=True)
class Compiled:
    """`callbacks` is this model's copy of the callbacks module."""

    signature: Signature
    callbacks: ModuleType


@cache
def compiled(program: Program) -> Compiled:
    """The program from memory, from the cache folder, or compiled now."""
    folder = _folder(program)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            # A cache that is missing, damaged or from another processor only costs a compile.
            with contextlib.suppress(Exception):
                stored = json.loads((folder / "signature.json").read_text())
                return Compiled(Signature(**stored), _load(folder, {}))
            return _compile(program, folder)
    except OSError:
        with tempfile.TemporaryDirectory() as scratch:
            return _compile(program, Path(scratch))


def is_cached(program: Program) -> bool:
    """Whether the next fit can skip the compile."""
    return (_folder(program) / "signature.json").exists()


def _compile(program: Program, folder: Path) -> Compiled:
    from matchlift.models.backend.compile import compile_model

    model = getattr(importlib.import_module(program.module), program.function)()
    signature, density, expand = compile_model(model)
    shutil.rmtree(folder / "__pycache__", ignore_errors=True)
    shutil.copyfile(_CALLBACKS, folder / _CALLBACKS.name)
    callbacks = _load(folder, {"_density": density, "_expand": expand})
    (folder / "signature.json").write_text(json.dumps(asdict(signature)))
    return Compiled(signature, callbacks)


def _load(folder: Path, functions: dict[str, Any]) -> ModuleType:
    spec = spec_from_file_location(f"_matchlift_{folder.name}", folder / _CALLBACKS.name)
    if spec is None or spec.loader is None:
        raise FileNotFoundError(folder)
    module = sys.modules[spec.name] = module_from_spec(spec)
    vars(module).update(functions)
    spec.loader.exec_module(module)
    return module


@cache
def _folder(program: Program) -> Path:
    spec = find_spec(program.module)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(program.module)
    digest = hashlib.sha256(sys.version.encode())
    for source in (Path(spec.origin), _CALLBACKS, _CALLBACKS.with_name("compile.py")):
        digest.update(source.read_bytes())
    for package in ("pymc", "pytensor", "numba", "numpy"):
        digest.update(version(package).encode())
    root = Path(os.environ.get("MATCHLIFT_CACHE") or user_cache_path("matchlift"))
    return root / "models" / f"{program.function}_{digest.hexdigest()[:20]}"
