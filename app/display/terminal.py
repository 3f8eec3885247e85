"""What commands print. Users' text is never read as markup and cannot steer the terminal."""

import re
import sys
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from matchlift.data.progress import ANNOUNCE, Progress

# Control characters but the newline, text-direction overrides, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LOG_EVERY = 10.0  # seconds between progress lines where there is no screen to redraw


def safe(text: object) -> str:
    """The text with anything that a terminal would act on spelled out, as `\\x1b`."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def say(text: str = "", *, style: str = "", error: bool = False) -> None:
    """Print plain text, unwrapped, so that paths and commands can be copied."""
    console = Console(stderr=error)
    printable = safe(text).encode(console.encoding, "backslashreplace").decode(console.encoding)
    console.print(Text(printable, style=style), soft_wrap=True)


def table_lines(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, right: Collection[str] = ()
) -> list[str]:
    """A table as aligned lines, the header first. Columns named in `right` align to the right."""
    cells = [[safe(cell).replace("\n", "\\n") for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def pad(cell: str, name: str, width: int) -> str:
        space = " " * (width - cell_len(cell))
        return space + cell if name in right else cell + space

    return ["  ".join(map(pad, row, header, widths)).rstrip() for row in cells]


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, right: Collection[str] = ()
) -> None:
    """Print a table. No cell is ever cut short."""
    first, *rest = table_lines(header, rows, right=right)
    say(first, style="bold")
    say("\n".join(rest))


@contextmanager
def progress() -> Iterator[Progress]:
    """Progress on standard error: a bar on a screen, and an occasional line in a log."""
    with (_bar if sys.stderr.isatty() else _log)() as report:
        yield report


@contextmanager
def _bar() -> Iterator[Progress]:
    from rich import progress as bars

    columns = (
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[count]}"),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task("Starting", total=None, count="")

        def report(description: str, done: int, total: int) -> None:
            # A full bar would stop the clock, though more steps may follow.
            display.update(
                task,
                description=safe(description),
                completed=min(done, 0.999 * max(total, 0)),
                total=max(total, 1),
                count=_count(done, total),
            )

        yield report


@contextmanager
def _log() -> Iterator[Progress]:
    last = time.monotonic() - _LOG_EVERY + 1  # work that ends within a second stays quiet

    def report(description: str, done: int, total: int) -> None:
        nonlocal last
        due = total == ANNOUNCE or time.monotonic() - last >= _LOG_EVERY
        if done < max(total, 1) and due:
            last = time.monotonic()
            say(f"{description} {_count(done, total)}".rstrip(), error=True)

    yield report


def _count(done: int, total: int) -> str:
    return f"{done:,}/{total:,}" if total > 1 else ""
