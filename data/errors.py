"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the file, row or column, the cause and the remedy."""


def listing(values: Iterable[object], most: int = 8) -> str:
    """Values for a message: the first few, then a count of the rest."""
    names = list(values)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(quoted(name, 100)[1:-1] for name in names[:most]) + rest


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is probably a slip for."""
    folded = {name.casefold(): name for name in known}
    found = get_close_matches(word.casefold(), folded, n=1)
    return folded[found[0]] if found else None


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing if no known word is near."""
    found = nearest(word, known)
    return f" Did you mean {quoted(found)}?" if found else ""


def one_of(setting: str, given: str | None, known: Iterable[str], kinds: str) -> str:
    """The name that `setting` gives, which may be left out where only one is `known`."""
    names = list(known)
    if given is None and len(names) == 1:
        return names[0]
    if given is None or given not in names:
        said = "is needed" if given is None else f"is {quoted(given)}"
        hint = suggestion(given or "", names) or (" Name one of them." if names else "")
        raise InputError(
            f"{setting} {said}, and the {kinds} are: {listing(names) or 'none'}.{hint}"
        )
    return given


def quoted(value: object, most: int = 60) -> str:
    """A user's value for a message: in quotes, on one line and not too long."""
    text = str(value)
    shown = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text[:most])
    return f'"{shown}…"' if len(text) > most else f'"{shown}"'
