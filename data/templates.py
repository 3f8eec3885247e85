"""Prompt templates. `{name}` is filled in, `{{name}}` gives `{name}`, and JSON is left alone."""

import re
from collections.abc import Mapping

_NAME = r"\w[\w .-]*"
_PLACE = re.compile(rf"\{{(\{{{_NAME}\}})\}}|\{{({_NAME})\}}")


def placeholders(template: str) -> list[str]:
    return [found[2] for found in _PLACE.finditer(template) if found[2]]


def fill(template: str, values: Mapping[str, str]) -> str:
    """In one pass, so that braces in an item's own text stay text."""
    return _PLACE.sub(lambda found: found[1] or values[found[2]], template)
