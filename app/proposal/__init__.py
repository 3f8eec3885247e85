"""For a first run with no flags: the table's columns, and a guess at the command.

The guess is only ever printed. Nothing is analysed until the user has named the outcome. It goes
by names and by the shape of the design, in this order: `file_names`, `battles`, `shapes`,
`design`, `outcomes`. Then it is tried on the table.
"""

import csv
import io
import shlex
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, cast

import polars as pl

from matchlift.data.errors import InputError, listing
from matchlift.data.readers.derived import add_derived
from matchlift.data.study import Study
from matchlift.data.trials import Trials
from matchlift.data.trials.columns import Rows
from matchlift.data.trials.prepare import prepare
from matchlift.data.trials.where import keep_rows
from matchlift.options import Options, apply_options, flag_of
from matchlift.proposal import design, outcomes, shapes
from matchlift.proposal.battles import make_battles
from matchlift.proposal.file_names import guess_pattern
from matchlift.proposal.guess import BLANK, Guess
from matchlift.terminal import table_lines

_MOST_COLUMNS = 40
_CHOICES = ("choice", "target", "correct", "options", "n_options")
_ORDER = (
    *("pattern", "each", "wide", "outcome", *_CHOICES, "baseline", "factors", "map", "trend"),
    *("carry_control", "trait", "by", "model", "constants", "item", "independent", "cluster"),
    "repetition",
)
# What may be left out of a guess that the table refuses, in this order.
_OPTIONAL = (
    ("trait",),
    ("trend",),
    ("cluster",),
    ("baseline",),
    ("options", "n_options"),
    _CHOICES,
)


@dataclass(frozen=True)
class Proposal:
    """The columns as lines of a table, the keyword options of a likely analysis, and sentences on
    what else they might be."""

    columns: list[str]
    options: dict[str, Any]
    doubts: list[str] = field(default_factory=list)

    def message(self, command: str) -> str:
        """What to tell a user who has named no outcome."""
        columns = "\n".join(f"  {line}" for line in self.columns)
        blank = BLANK in self.options.get("outcome", ())
        todo = f"Put a column's name for {BLANK}" if blank else "Check it"
        doubts = "".join(
            "\n"
            + textwrap.fill(
                doubt, 98, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False
            )
            for doubt in self.doubts
        )
        return (
            f"No outcome is named yet. The table has these columns:\n\n{columns}\n\n"
            f"Here is a guess from their names and values. {todo}, then run:\n\n  {command}"
            + (f"\n{doubts}" if doubts else "")
        )

    def flags(self) -> list[str]:
        """The options as words of a command."""
        words = []
        for name, value in self.options.items():
            flag = flag_of(name)
            words += (
                [flag] if value is True else [w for each in _texts(value) for w in (flag, each)]
            )
        return words


def command_line(words: Iterable[str]) -> str:
    """For a shell. SQL's single quotes stay legible inside double ones, where that is safe."""
    return " ".join(
        f'"{word}"' if "'" in word and not set(word) & set('"$`\\!\n') else shlex.quote(word)
        for word in words
    )


def _texts(value: Any) -> Iterator[str]:
    if not isinstance(value, Mapping):
        yield from value if isinstance(value, list) else [value]
        return
    for key, each in value.items():
        if isinstance(each, Mapping):
            for level, columns in each.items():
                yield f"{key}={level}:{','.join(_texts(columns))}"
        elif isinstance(each, list):
            csv.writer(line := io.StringIO(), lineterminator="").writerow(each)
            yield f"{key}={line.getvalue()}"
        else:
            yield f"{key}={each}"


class NoOutcomeError(InputError):
    """The message is for Python; the command line words the proposal as a command."""

    def __init__(self, proposal: Proposal) -> None:
        keywords = "".join(f", {name}={value!r}" for name, value in proposal.options.items())
        super().__init__(proposal.message(f"matchlift.analyze(trials{keywords})"))
        self.proposal = proposal


def propose(table: pl.DataFrame, study: Study) -> Proposal:
    """Guess the roles that the study does not give."""
    kept = keep_rows(Rows(table, pl.int_range(table.height, dtype=pl.UInt32, eager=True), study))
    guess = Guess(table[kept] if study.data.where else table, study)
    columns = _describe(guess)
    guess_pattern(guess, design.model_column(guess))
    shapes.guess_each(guess)
    battles = None
    with suppress(InputError):
        battles = make_battles(guess)
    guess = battles or guess
    _guess_design(guess)
    if not battles and (wide := shapes.wide_columns(guess)):
        with suppress(InputError):
            guess = shapes.make_long(guess, *wide)
            _guess_design(guess)
    if "wide" in guess.options:
        shapes.pair_rows(guess)
    else:
        outcomes.guess_outcomes(guess)
        shapes.doubt_wide(guess)
    design.guess_properties(guess)
    options, trials = _that_runs(guess)
    if trials and _is_retry(trials):
        options["carry_control"] = True
        guess.doubts.append(
            "The treated levels were run only on items with a certain control outcome, as in a "
            "retry of failures. --carry-control lets the other items keep theirs."
        )
    return Proposal(
        columns, {name: options[name] for name in _ORDER if name in options}, guess.doubts
    )


def _guess_design(guess: Guess) -> None:
    design.guess_model(guess)
    design.guess_item(guess)
    design.guess_factors(guess)


def _that_runs(guess: Guess) -> tuple[dict[str, Any], Trials | None]:
    """The options, less a part that the table refuses. If it refuses them all, say why."""
    options = guess.options
    if BLANK in options.get("outcome", ()):
        return options, None
    try:
        return options, _tried(guess, options)
    except InputError as refusal:
        for part in (part for part in _OPTIONAL if options.keys() & set(part)):
            fewer = {name: value for name, value in options.items() if name not in part}
            with suppress(InputError):
                return fewer, _tried(guess, fewer)
        guess.doubts.insert(0, f"As it stands it will stop: {refusal}")
        return options, None


def _tried(guess: Guess, options: Mapping[str, Any]) -> Trials:
    """The guess's table has been reshaped already, and has the columns from file names."""
    done = dict.fromkeys(("path", "pattern", "each", "wide", "map", "constants", "where"))
    rest = {name: each for name, each in options.items() if name not in ("pattern", "each", "wide")}
    study = apply_options(guess.study.with_data(**done), cast("Options", rest))
    return prepare(add_derived(guess.table, study, "The table"), study)


def _is_retry(trials: Trials) -> bool:
    cells = trials.frame.group_by("group", "model", "item").agg(pl.col("cell").n_unique())["cell"]
    if cells.n_unique() == 1 or trials.study.columns.imply_followed:
        return False
    from matchlift.analysis.checks.context import Context
    from matchlift.analysis.checks.selected_on_outcome import selections
    from matchlift.analysis.design import Design

    found = (each for one in Design(trials).groups for each in selections(Context(one)))
    return any(each.first == trials.levels[each.factor][0] for each in found)


def _describe(guess: Guess) -> list[str]:
    names = guess.frame.columns
    rows = [
        (name, guess.kinds[name], *_values(guess.frame[name])) for name in names[:_MOST_COLUMNS]
    ]
    lines = table_lines(["column", "kind", "values", "for example"], rows, right=["values"])
    more = [f"and {listing(names[_MOST_COLUMNS:], 20)}"] if len(names) > _MOST_COLUMNS else []
    return [*lines, *more]


def _values(column: pl.Series) -> tuple[str, str]:
    values = column.drop_nulls().unique(maintain_order=True)
    text = ", ".join(" ".join(value.split()) for value in values.head(6))
    return f"{values.len():,}", text if len(text) <= 56 and len(values) <= 6 else f"{text[:53]}..."
