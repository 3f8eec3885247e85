"""How long work tells its caller where it is."""

from collections.abc import Callable

# Called with a short description, the steps done and the steps in all.
type Progress = Callable[[str, int, int], None]

# In place of a total: a long wait, of which even a log should be told at once.
ANNOUNCE = -1


def silent(description: str, done: int, total: int) -> None:
    """Report nothing."""
