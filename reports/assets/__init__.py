"""Styles, scripts and templates that ship with the package."""

from importlib.resources import files


def asset(name: str) -> bytes:
    """One of this folder's files."""
    return (files(__name__) / name).read_bytes()
