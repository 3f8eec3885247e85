"""A PyMC model compiled once, for data of every shape, and kept in the cache."""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import warnings
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from filelock import FileLock

_CALLBACKS = Path(__file__).with_name("callbacks.py")
# Written last, so that an interrupted compile is begun again.
_SIGNATURE = "signature.json"


class CacheWarning(UserWarning):
    """The cache could not be used, so a model was compiled that need not have been."""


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
def compiled(program: Program, root: Path) -> Compiled:
    """The program from memory, from the cache at `root`, or compiled now."""
    try:
        return _cached(program, root)
    except OSError as error:
        warnings.warn(
            f"The cache at {root} cannot be used ({error}), so every run compiles its models "
            "again. Set MATCHLIFT_CACHE to a folder that you can write to.",
            CacheWarning,
            stacklevel=2,
        )
    with tempfile.TemporaryDirectory() as scratch:
        return _cached(program, Path(scratch))


def is_cached(program: Program, root: Path) -> bool:
    """Whether the next fit can skip the compile."""
    return os.path.exists(_folder(program, root) / _SIGNATURE)  # noqa: PTH110  # never raises


def store(folder: Path, signature: Signature, density: Any, expand: Any) -> None:
    """Have Numba write the machine code of these functions into the folder."""
    shutil.copyfile(_CALLBACKS, folder / _CALLBACKS.name)
    _callbacks(folder, {"_density": density, "_expand": expand})
    (folder / _SIGNATURE).write_text(json.dumps(asdict(signature)))


def _cached(program: Program, root: Path) -> Compiled:
    folder = _folder(program, root)
    damaged = False
    if is_cached(program, root):
        try:
            return _load(folder)
        except Exception as error:  # Damaged machine code fails in many ways.
            damaged = True
            warnings.warn(
                f"The compiled model in {folder} could not be loaded ({type(error).__name__}), so "
                "it is compiled again. If this recurs, set MATCHLIFT_CACHE to a folder that "
                "nothing else changes.",
                CacheWarning,
                stacklevel=3,
            )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(root / "locks" / folder.name):
        # Another process may have compiled it while this one waited.
        if damaged or not is_cached(program, root):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            _compile(program, folder, root)
        return _load(folder)


def cache_variables(root: Path) -> dict[str, str]:
    """The environment in which PyTensor and Numba keep their caches under `root`."""
    place = root / "pytensor"
    return {
        "PYTENSOR_FLAGS": f"base_compiledir={shlex.quote(str(place))},floatX=float64",
        "NUMBA_CACHE_DIR": str(place / "numba"),
    }


def _compile(program: Program, folder: Path, root: Path) -> None:
    """In a process of its own, since PyTensor fixes its cache's place when it is imported, and the
    caller may be using it with settings of their own."""
    variables = cache_variables(root) | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [sys.executable, "-P", "-m", f"{__package__}.compile", *asdict(program).values(), folder],
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        said = "\n".join(done.stderr.strip().splitlines()[-20:])
        raise RuntimeError(
            f"The model could not be compiled. If {root} is damaged, delete it; if its "
            f"disk is full, set MATCHLIFT_CACHE to a folder elsewhere.\n{said}"
        )


def _load(folder: Path) -> Compiled:
    signature = Signature(**json.loads((folder / _SIGNATURE).read_text()))
    return Compiled(signature, _callbacks(folder, {}))


def _callbacks(folder: Path, functions: dict[str, Any]) -> ModuleType:
    from numba.core import config

    spec = spec_from_file_location(f"_matchlift_{folder.name}", folder / _CALLBACKS.name)
    if spec is None or spec.loader is None:
        raise FileNotFoundError(folder)
    module = sys.modules[spec.name] = module_from_spec(spec)
    vars(module).update(functions)
    # With no folder of its own, Numba keeps machine code beside the source.
    elsewhere, config.CACHE_DIR = config.CACHE_DIR, ""
    try:
        spec.loader.exec_module(module)
    finally:
        config.CACHE_DIR = elsewhere
    return module


def _folder(program: Program, root: Path) -> Path:
    return root / "models" / f"{program.function}_{_fingerprint(program.module)}"


@cache
def _fingerprint(module: str) -> str:
    """Of all that the machine code depends on. Machines that share a cache keep theirs apart."""
    from llvmlite import binding

    spec = find_spec(module)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(module)
    sources = (Path(spec.origin), _CALLBACKS, _CALLBACKS.with_name("compile.py"))
    facts = [sys.version, binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()]
    facts += map(version, ("pymc", "pytensor", "numba", "numpy"))
    content = "\n".join(facts).encode() + b"".join(source.read_bytes() for source in sources)
    return hashlib.sha256(content).hexdigest()[:20]
