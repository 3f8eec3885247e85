"""For a run that names no outcome: the table's columns, and the command with blanks to fill.

Nothing is guessed. What was measured, what was varied and which level is the control are known
only to whoever designed the study, and a plausible wrong command would be pasted and run.
"""

import shlex
import textwrap
from collections.abc import Iterable, Sequence

import polars as pl

from matchlift.data.errors import InputError, listing
from matchlift.data.study import Study
from matchlift.data.trials.columns import match_column
from matchlift.data.values import (
    labels,
    natural_key,
    parse_numbers,
    parse_truths,
    without_missing,
)
from matchlift.display.terminal import table_lines

_COLUMN, _CONTROL = "COLUMN", "CONTROL"
_MOST_COLUMNS = 60
_MOST_LEVELS = 20
# A column's kind is told from this many of its distinct values.
_SAMPLED_VALUES = 20_000
_WIDTH, _VALUES_WIDTH = 98, 64


class NoOutcomeError(InputError):
    """The study names no outcome. The message is for Python; `for_command` is for a shell."""

    def __init__(self, table: pl.DataFrame, study: Study) -> None:
        self._columns = _column_lines(table)
        self._open = _open_settings(table, study)
        values = {name: repr(value) for name, (value, _) in self._open.items()}
        factors = f", factors={{{_COLUMN!r}: {_CONTROL!r}}}"
        keywords = "".join(
            factors if name == "factor" else f", {name}={value}" for name, value in values.items()
        )
        super().__init__(self._message(f"matchlift.analyze(trials{keywords})"))

    def for_command(self, command: Sequence[str], given: Sequence[str]) -> str:
        """The message, with the blanks between the `command` and the flags that were `given`."""
        flags = [word for name, (value, _) in self._open.items() for word in (f"--{name}", value)]
        return self._message(command_line([*command, *flags, *given]))

    def _message(self, command: str) -> str:
        columns = "\n".join(f"  {line}".rstrip() for line in self._columns)
        meanings = "\n".join(
            textwrap.fill(
                meaning,
                _WIDTH,
                initial_indent=f"  {name:<9}",
                subsequent_indent=" " * 11,
                break_on_hyphens=False,
            )
            for name, (_, meaning) in self._open.items()
            if meaning
        )
        return (
            f"No outcome is named yet. The table has these columns:\n\n{columns}\n\n"
            f"Say which column is which:\n\n{meanings}\n\n"
            f"Replace the words in capitals, then run:\n\n  {command}"
        )


def command_line(words: Iterable[str]) -> str:
    """For a shell. SQL's single quotes stay legible inside double ones, where that is safe."""
    return " ".join(
        f'"{word}"' if "'" in word and not set(word) & set('"$`\\!\n') else shlex.quote(word)
        for word in words
    )


def _open_settings(table: pl.DataFrame, study: Study) -> dict[str, tuple[str, str]]:
    """For each setting that the study leaves open: its value or a blank, and what a blank means."""
    roles, columns = study.columns, table.columns
    settings = {
        "outcome": (
            _COLUMN,
            "What was measured: a number, or yes or no. For words, write a rule such as --outcome "
            "\"refused=label = 'refusal'\". For a choice among options, see --choice; for a column "
            "for each condition or model, --wide; for a list of trials in a cell, --each.",
        )
    }
    if not study.factors:
        settings["factor"] = (
            f"{_COLUMN}={_CONTROL}",
            "What you varied, and the level that the others are compared with. Repeat it for each "
            "factor. Leave it out if you only compare models.",
        )
    if not match_column(columns, roles.model):
        settings["model"] = (
            _COLUMN,
            "Who answered. If all rows are one model's, give --constant model=NAME instead.",
        )
    if not study.data.independent and not all(match_column(columns, name) for name in roles.item):
        settings["item"] = (
            _COLUMN,
            "The question or episode that is the same across conditions. Repeat it if several "
            "columns make the key. If no two rows share one, give --independent instead.",
        )
    if not roles.repetition and (repetition := match_column(columns, "repetition")):
        settings["repetition"] = (repetition, "")
    return settings


def _column_lines(table: pl.DataFrame) -> list[str]:
    rows = []
    for column in table[:, :_MOST_COLUMNS]:
        kind, count, values = _describe(column)
        first, *rest = textwrap.wrap(values, _VALUES_WIDTH, break_on_hyphens=False) or [""]
        rows += [(column.name, kind, count, first), *(("", "", "", line) for line in rest)]
    lines = table_lines(["column", "kind", "distinct", "values"], rows, right=["distinct"])
    if table.width > _MOST_COLUMNS:
        lines.append(f"and {listing(table.columns[_MOST_COLUMNS:], 20)}")
    if "file" in table.columns and table["file"].n_unique() > 1:
        lines += ["", "--pattern takes columns from file names, as in '{condition}-{model}.csv'."]
    return lines


def _describe(column: pl.Series) -> tuple[str, str, str]:
    """The column's kind, its number of distinct values, and its levels, range or first values."""
    if column.dtype.is_nested():
        return "list", "", ""
    distinct = column.unique(maintain_order=True)
    text = labels(distinct.head(_SAMPLED_VALUES)).unique(maintain_order=True)
    levels, present = text.drop_nulls(), without_missing(text).drop_nulls()
    if levels.is_empty():
        return "empty", "0", ""
    sampled = len(distinct) > _SAMPLED_VALUES
    count = len(distinct) - distinct.null_count() if sampled else len(levels)
    numbers = parse_numbers(present)
    if present.is_empty() or (numbers.has_nulls() and parse_truths(present).has_nulls()):
        kind = "text"
    else:
        kind = "number" if parse_truths(present).has_nulls() else "yes or no"
    if count <= (_MOST_LEVELS if kind == "text" else _MOST_LEVELS / 2):
        shown = ", ".join(_shortened(level, 50) for level in sorted(levels, key=natural_key))
    elif kind == "number":
        numbers = distinct.cast(pl.Float64, strict=False) if sampled else numbers
        ordered = numbers.drop_nulls().drop_nans().sort()
        shown = f"{ordered[0]:g} to {ordered[-1]:g}" if len(ordered) else ""
    else:
        shown = _shortened(", ".join(levels.head(_MOST_LEVELS)), 50, more=True)
    return kind, f"{count:,}", f"{shown} (some empty)" if text.has_nulls() else shown


def _shortened(text: str, width: int, *, more: bool = False) -> str:
    line = " ".join(text[: 10 * width].split())
    return f"{line[: width - 3]}..." if more or len(line) > width else line
