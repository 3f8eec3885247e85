"""Controlled experiments on language models.

Only the names in `__all__`, the commands and the files are public.
"""

from typing import TYPE_CHECKING

from matchlift.data.errors import InputError

if TYPE_CHECKING:
    from matchlift.api import FitWarning, Result, StrictError, analyze, load

__all__ = ["FitWarning", "InputError", "Result", "StrictError", "analyze", "load"]


def __getattr__(name: str) -> object:
    """Import on first use, since every command imports this package."""
    if name == "__version__":
        from importlib.metadata import version

        return version("matchlift")
    if name in __all__:
        from matchlift import api

        return getattr(api, name)
    raise AttributeError(f"module 'matchlift' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
