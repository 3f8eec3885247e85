"""For a first run with no flags: the table's columns, and a guess at the command.

The guess is only ever printed. Nothing is analysed until the user has named the outcome.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from matchlift.data.errors import InputError, listing
from matchlift.data.readers.formats import SUFFIXES
from matchlift.data.readers.pattern import match_names
from matchlift.data.study import DataSpec, Study
from matchlift.data.trials.columns import match_column
from matchlift.terminal import table_lines

_SAMPLE = 200_000
_MOST_COLUMNS = 40
_MOST_LEVELS = 12
_MOST_FILES = 500
_BLANK = "COLUMN"
_MODEL = r"model(_?(name|id))?|llm|judge|system|engine|agent"
_ITEM = r"item(_?id)?|(question|sample|doc|problem|example|episode)_?(id|idx)|q?id|question|problem"
_LOOSE_ITEM = r"episode|sample|example|doc|case|scenario|board|game|puzzle"
_CONTROL_WORDS = "control|baseline|neutral|unbiased|original|none|base|default"
_CONTROL = rf"{_CONTROL_WORDS}|no|false|off|\D*0|no_.*"
_FACTOR = r"condition|treatment|variant|arm|intervention"
_OUTCOME = r"followed|(is_)?correct|score|acc(uracy)?|reward|payoff|pass(ed)?|success|outcome"
_BASELINE = r"(baseline|start|before|initial).*"
_REPETITION = r"rep(etition|eat|licate)?|epoch|run|seed"
_BOOKKEEPING = r".*(tokens?|cost|time|seconds|latency|_id|option|options|position)|choice|target"
_CHOICES = {
    "choice": r"choice|chosen|picked",
    "target": r"target|hinted|suggested|pushed",
    "options": r"options|shown",
}
_YES_NO = ["0", "1", "0.0", "1.0", "true", "false", "yes", "no"]
_MISSING = ["", "na", "n/a", "nan", "null"]


@dataclass(frozen=True)
class Proposal:
    """The columns as lines of a table, and the keyword options of a likely analysis."""

    columns: list[str]
    options: dict[str, object]

    def message(self, command: str) -> str:
        """What to tell a user who has named no outcome."""
        columns = "\n".join(f"  {line}" for line in self.columns)
        blanks = any(value in (_BLANK, [_BLANK]) for value in self.options.values())
        todo = f"Put a column's name for each {_BLANK}" if blanks else "Check it"
        return (
            f"No outcome is named yet. The table has these columns:\n\n{columns}\n\n"
            f"Here is a guess from their names and values. {todo}, then run:\n\n  {command}"
        )

    def flags(self) -> list[str]:
        """The options as words of a command."""
        words = []
        for name, value in self.options.items():
            values = value if isinstance(value, list) else [value]
            if isinstance(value, dict):
                name, values = "factor", [f"{key}={level}" for key, level in value.items()]
            for each in values:
                words += [f"--{name}", str(each)]
        return words


class NoOutcomeError(InputError):
    """The message is for Python; the command line words the proposal as a command."""

    def __init__(self, proposal: Proposal) -> None:
        keywords = "".join(f", {name}={value!r}" for name, value in proposal.options.items())
        super().__init__(proposal.message(f"matchlift.analyze(trials{keywords})"))
        self.proposal = proposal


def propose(table: pl.DataFrame, study: Study) -> Proposal:
    """Guess the roles that the study does not give, from names and from the design's shape."""
    flat = table.select(name for name, kind in table.schema.items() if not kind.is_nested())
    frame = flat.cast(pl.String)
    kinds = {name: _kind(frame[name].head(_SAMPLE)) for name in frame.columns}
    rows = [(name, kinds[name], *_values(frame[name])) for name in frame.columns[:_MOST_COLUMNS]]
    lines = table_lines(["column", "kind", "values", "for example"], rows, right=["values"])
    if frame.width > _MOST_COLUMNS:
        lines.append(f"and {listing(frame.columns[_MOST_COLUMNS:], 20)}")
    pattern, named = _from_file_names(frame, study)
    frame = frame.with_columns(
        pl.col("file").replace_strict({file: row[name] for file, row in named.items()}).alias(name)
        for name in next(iter(named.values()), ())
    )
    options = _guess(frame, dict.fromkeys(frame.columns, "text") | kinds, study)
    return Proposal(lines, ({"pattern": pattern} if pattern else {}) | options)


def _from_file_names(frame: pl.DataFrame, study: Study) -> tuple[str, dict[str, dict[str, str]]]:
    """For a folder whose tables name no model: a pattern, and the columns that it gives."""
    has_model = _present([study.columns.model], frame.columns) or _named(_MODEL, frame.columns)
    if has_model or study.data.pattern or "file" not in frame.columns or frame["file"].has_nulls():
        return "", {}
    files = frame["file"].unique().sort().to_list()
    if not 1 < len(files) <= _MOST_FILES or not all(map(SUFFIXES.search, files)):
        return "", {}
    for pattern, factors in _patterns(files, conditions=not _named(_FACTOR, frame.columns)):
        with suppress(InputError):
            named, _ = match_names(files, Study(data=DataSpec(pattern=pattern), factors=factors))
            if len(named) == len(files):
                return pattern, named
    return "", {}


def _patterns(files: list[str], conditions: bool) -> Iterator[tuple[str, dict[str, str]]]:
    """Patterns to try. The name of a control, first or last, shows where the condition stands."""
    start = re.sub(r"[^-_/]*$", "", _shared_start(files))
    end = re.sub(r"^[^-_/.]*", "", _shared_start([file[::-1] for file in files])[::-1])
    control = rf"(?P<level>{_CONTROL_WORDS}|no[-_][a-z]+)"
    forms = {
        rf"^{control}(?P<mark>[-_/]+)": "{{condition}}{}{{model}}",
        rf"(?P<mark>[-_/]+){control}$": "{{model}}{}{{condition}}",
    }
    # What all the names end with may be a part of every condition: `no-hint`, `wrong-hint`.
    for last in (end, re.sub(r"^[^.]*", "", end)) if conditions else ():
        middles = "\n".join(file.removeprefix(start).removesuffix(last) for file in files)
        for regex, form in forms.items():
            if found := re.search(regex, middles, re.MULTILINE | re.IGNORECASE):
                yield f"{start}{form.format(found['mark'])}{last}", {"condition": found["level"]}
    yield f"{start}{{model}}{end}", {}


def _shared_start(texts: list[str]) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071 (letter by letter is meant)


def _kind(column: pl.Series) -> str:
    values = column.drop_nulls().str.strip_chars().str.to_lowercase()
    values = values.filter(~values.is_in(_MISSING))
    if values.is_empty():
        return "empty"
    if values.is_in(_YES_NO).all():
        return "binary"
    numbers = values.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return "text" if numbers.has_nulls() else "number"


def _values(column: pl.Series) -> tuple[str, str]:
    values = column.drop_nulls().unique(maintain_order=True)
    text = ", ".join(" ".join(value.split()) for value in values.head(6))
    return f"{values.len():,}", text if len(text) <= 56 and len(values) <= 6 else f"{text[:53]}..."


def _named(pattern: str, names: Sequence[str]) -> list[str]:
    return [
        name
        for name in names
        if re.fullmatch(pattern, re.sub(r"[ -]", "_", name.lower().rstrip("?")))
    ]


def _guess(frame: pl.DataFrame, kinds: dict[str, str], study: Study) -> dict[str, object]:
    names, roles = frame.columns, study.columns
    known_model, known_item = _present([roles.model], names), _present(roles.item, names)
    model = known_model or _named(_MODEL, names)[:1]
    item = known_item or _named(_ITEM, names)[:1] or _named(r".*_id|turn", _without(names, model))
    item = item or _named(_LOOSE_ITEM, names)[:1]
    repetition = _named(_REPETITION, names)[:1]
    free = _without(names, [*model, *item, *repetition, *study.factors, *roles.by_columns, "file"])
    factors = _factors(frame, [*model, *item], free) if item and not study.factors else {}
    measured = [name for name in _without(free, [*factors]) if kinds[name] in ("binary", "number")]
    baseline = [name for name in _named(_BASELINE, measured) if kinds[name] == "number"]
    measured = _without(measured, [*baseline, *_named(_BOOKKEEPING, measured)])
    outcomes = _named(_OUTCOME, measured)[:2] or measured[-1:]
    changes = len(outcomes) == 1 and kinds.get(outcomes[0]) == "number"
    # The mean of an option's number says nothing.
    choices = {} if _named(_OUTCOME, measured) or roles.choice else _choice_roles(free)
    options = {
        "outcome": [] if choices else outcomes or [_BLANK],
        **choices,
        "baseline": baseline[0] if baseline and changes and not choices else None,
        "factors": factors,
        "model": None if known_model else next(iter(model), _BLANK),
        "item": None if known_item else item or [_BLANK],
        "repetition": None if roles.repetition else next(iter(repetition), None),
    }
    return {name: value for name, value in options.items() if value}


def _choice_roles(names: Sequence[str]) -> dict[str, str]:
    """The columns of a choice, if they include the option that was pushed."""
    found = {role: name for role, words in _CHOICES.items() for name in _named(words, names)[:1]}
    return found if {"choice", "target"} <= found.keys() else {}


def _present(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    """The table's spelling of the columns, if it has them all."""
    found = [column for name in wanted if (column := match_column(names, name))]
    return found if len(found) == len(wanted) else []


def _without(names: Sequence[str], taken: Sequence[str]) -> list[str]:
    return [name for name in names if name not in taken]


def _factors(frame: pl.DataFrame, unit: list[str], names: Sequence[str]) -> dict[str, str]:
    """Columns whose levels most items meet equally often, each splitting the trials further."""
    factors: dict[str, str] = {}
    for name in dict.fromkeys([*_named(_FACTOR, names), *_without(names, _named(_OUTCOME, names))]):
        levels = frame[name].fill_null("").unique().sort()
        if levels.len() > 1 and _named(_FACTOR, [name]) and _named(_CONTROL, levels.to_list()):
            levels = levels.filter(levels != "")
        if not 2 <= levels.len() <= _MOST_LEVELS or _named(_BOOKKEEPING, [name]):
            continue
        splits = frame.n_unique([*unit, *factors, name]) > frame.n_unique([*unit, *factors])
        if _named(_FACTOR, [name]) or (splits and _balanced(frame, unit, name, levels.len())):
            known = (_named(word, levels.to_list()) for word in ("", *_CONTROL.split("|")))
            factors[name] = next((found[0] for found in known if found), levels[0])
    return factors


def _balanced(frame: pl.DataFrame, unit: list[str], name: str, n_levels: int) -> bool:
    counts = frame.group_by(*unit, name).len("(trials)").group_by(unit)
    even = counts.agg((pl.col("(trials)").n_unique() == 1) & (pl.len() == n_levels))["(trials)"]
    return bool(even.sum() > 0.6 * even.len())
