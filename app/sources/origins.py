"""Tell where the settings that an error speaks of were made.

An error names a setting by its flag or its key, and the code that raises it cannot know whether the
user typed that flag or wrote the key in a file.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from matchlift.data.errors import InputError
from matchlift.data.study import SETTINGS, Study
from matchlift.data.study.file import load_study
from matchlift.data.study.flags import ANY_NAME, Setting
from matchlift.sources import Source


class _ExplainedError(InputError):
    """Its message already has the origins."""


@contextmanager
def naming_origins(source: Source) -> Iterator[None]:
    """To an error about a setting of the source's study file, add the file and key of each side."""
    try:
        yield
    except InputError as error:
        lines = _origins(str(error), source) if type(error) is InputError else []
        if not lines:
            raise
        raise _ExplainedError("\n  ".join([str(error), *lines])) from None


def _origins(message: str, source: Source) -> list[str]:
    file = source.study_file
    if file is None or not file.is_file():
        return []
    written = _written_keys(load_study(file))
    lines, given = [], []
    for keyword, setting in SETTINGS.items():
        keys = [key for key in written if _is_key_of(key, setting)]
        named = re.search(rf"(?<![\w-]){setting.flag}(?![\w-])", message)
        if keyword in source.options:
            if keys:
                given.append(f"{setting.flag} was given for this run, over {keys[0]} in {file}.")
            elif named:
                given.append(f"{setting.flag} was given for this run.")
        elif named and keys:
            lines.append(f"{setting.flag} is set in {file}, as {', '.join(keys[:3])}.")
    # A message may also spell out a key or a table, or quote the name of an entry in one.
    spelled = re.findall(r"(?<=\[)[\w.-]+(?=\])|\b\w+(?:\.[\w-]+)+", message)
    replaced = {SETTINGS[keyword].key[0] for keyword in source.options}
    for key in written:
        table, _, name = key.partition(".")
        if key in spelled or (f'"{name}"' in message and name and table not in replaced):
            lines.append(f"{key} is set in {file}.")
    # With a single setting there is no other side, and the message says enough.
    return lines + given if lines and len(lines + given) > 1 else []


def _written_keys(study: Study) -> list[str]:
    """Each key and table that does not have its default, with the tables that lead to it."""

    def walk(table: object, path: str) -> Iterator[str]:
        for name, value in table.items() if isinstance(table, dict) else ():
            yield path + name
            yield from walk(value, f"{path}{name}.")

    return list(walk(study.model_dump(mode="json", exclude_defaults=True), ""))


def _is_key_of(key: str, setting: Setting) -> bool:
    return bool(re.fullmatch(r"\.".join(setting.key).replace(ANY_NAME, ".+"), key))
