"""A study's own Python, named as `file.py:function`."""

import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from matchlift.data.errors import InputError
from matchlift.data.files import sha256


def code_file(reference: str, root: Path) -> Path:
    """The file that holds the function."""
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise InputError(f'"{reference}" does not name a function. Write it as "file.py:function".')
    if not (root / file).is_file():
        raise InputError(f'"{reference}": there is no file {root / file}.')
    return root / file


def code_hash(reference: str, root: Path) -> str:
    """The SHA-256 of the function's file, which is not run."""
    return sha256(code_file(reference, root).read_bytes().replace(b"\r\n", b"\n"))


def load_function(reference: str, root: Path) -> Callable[..., Any]:
    """Run the file from its source, never from cached bytecode, which the lock does not cover."""
    path, name = code_file(reference, root), reference.rpartition(":")[2]
    module = ModuleType(f"matchlift_study_{code_hash(reference, root)[:12]}")
    module.__file__ = str(path.resolve())
    sys.modules[module.__name__] = module  # Dataclasses look their module up.
    try:
        exec(compile(path.read_bytes(), module.__file__, "exec"), module.__dict__)
    except Exception as error:
        raise InputError(f"{path} failed to load: {describe(error)}") from error
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        raise InputError(f'{path} has no function "{name}".')
    return function


def describe(error: BaseException) -> str:
    """The exception and the last line of the study's code that it passed through."""
    place, trace = "", error.__traceback__
    while trace is not None:
        if trace.tb_frame.f_globals.get("__name__", "").startswith("matchlift_study_"):
            place = f" ({Path(trace.tb_frame.f_code.co_filename).name}, line {trace.tb_lineno})"
        trace = trace.tb_next
    return f"{type(error).__name__}: {error}{place}"
