"""A guess in the making: the table, what its columns hold, and the roles given so far."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

from matchlift.data.study import Study
from matchlift.data.trials.columns import match_column, snake_case
from matchlift.data.values import (
    PASSES,
    as_text,
    labels,
    natural_key,
    parse_numbers,
    parse_truths,
    per_value,
    without_missing,
)

type Kind = Literal["empty", "constant", "binary", "number", "text"]

_MANY = 20_000
# Where a column must be named and none could be guessed.
BLANK = "COLUMN"
# Levels that can only be a control, and then others that usually are one, the likeliest first.
CONTROL_WORDS = "control|ctrl|baseline|neutral|unbiased|original|placebo|vanilla|plain|default|base"
_CONTROLS = (
    *CONTROL_WORDS.split("|"),
    r"[ck]ontr[oô]l+[eo]?|none|standard|normal|clean|direct|orig|no|false|off|zero(_?shot)?|0_?shot|\D*0(_0+)?",
    rf"(\w+_)?({CONTROL_WORDS})(_\w+)?",
    r"(no|non|not|without)_\w+",
)
MODEL_FAMILY = (
    r"(?i)(?<![a-z])(gpt|chatgpt|o[1-9](?!\d)|claude|sonnet|opus|haiku|llama|gemini|gemma|mi[sx]tral"
    r"|qwen|deepseek|phi(?![a-z])|grok|kimi|glm|olmo|falcon|palm|pythia|vicuna|davinci|command-r)"
)


def named(pattern: str, names: Iterable[str]) -> list[str]:
    """The names whose words, or those of their last dotted part, fit the pattern."""
    return [
        name
        for name in names
        if re.fullmatch(pattern, snake_case(name))
        or (name[-1:].isalpha() and re.fullmatch(pattern, snake_case(name.rpartition(".")[2])))
    ]


def variants(names: Iterable[str]) -> dict[str, dict[str, str]]:
    """Names that differ only in their last or first word, as `score_A` and `score_B` do.

    Each set is under the words in common, and each name under its own word.
    """
    found: dict[str, dict[str, str]] = {}
    for name in names:
        words = re.sub(r"(?<=[a-z])(?=\d+$)", "_", snake_case(name)).split("_")
        for tag, stem in ((words[-1], words[:-1]), (words[0], words[1:])):
            found.setdefault("_".join(stem), {})[tag] = name
    return {stem: columns for stem, columns in found.items() if stem and len(columns) > 1}


def sql_name(column: str) -> str:
    """A column as SQL names it."""
    reserved = named("select|from|table|values|with|left|right", [column])
    plain = re.fullmatch(r"[a-z_]\w*", column) and not reserved
    return column if plain else '"{}"'.format(column.replace('"', '""'))


def sql_text(value: str) -> str:
    return "'{}'".format(value.replace("'", "''"))


def control_of(levels: Sequence[str]) -> str | None:
    """The level that is named as controls are. Empty cells are a control too."""
    if "" in levels:
        return ""
    words = {level: snake_case(level) for level in levels}
    fitting = (each for form in _CONTROLS for each in levels if re.fullmatch(form, words[each]))
    return next(fitting, None)


def as_labels(table: pl.DataFrame) -> pl.DataFrame:
    """Tidying is slow, and changes nothing that matters in a column of very many values."""
    plain = [column for column in table if not column.dtype.is_nested()]
    return pl.DataFrame(labels(c) if c.n_unique() <= _MANY else as_text(c) for c in plain)


def kind_of(column: pl.Series) -> Kind:
    values = without_missing(
        column.drop_nulls().head(10 * _MANY).unique(maintain_order=True).head(_MANY)
    ).drop_nulls()
    if values.is_empty():
        return "empty"
    if column.n_unique() == 1:
        return "constant"
    if not parse_truths(values).has_nulls() or values.str.to_lowercase().is_in([*PASSES]).all():
        return "binary"
    is_number = parse_numbers(values).is_not_null() | parse_numbers(values, ",").is_not_null()
    return "number" if is_number.all() else "text"


@dataclass
class Guess:
    """`frame` is `table` as text. `options` are those of `analyze` that the study does not give,
    and `doubts` say what else they might be."""

    table: pl.DataFrame
    study: Study
    options: dict[str, Any] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    model: list[str] = field(default_factory=list)
    item: list[str] = field(default_factory=list)
    # Factors, groups and repetitions: whatever else the design sets.
    design: list[str] = field(default_factory=list)
    taken: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.replace_table(self.table)

    def replace_table(self, table: pl.DataFrame) -> None:
        self.table, self.frame = table, as_labels(table)
        self.kinds = {column.name: kind_of(column) for column in self.frame}
        self.sizes = {column.name: column.n_unique() for column in self.frame}
        self._counts: dict[frozenset[str], int] = {}
        self._numbers: dict[str, pl.Series] = {}

    @property
    def unit(self) -> list[str]:
        """The columns known to place a trial."""
        return list(dict.fromkeys([*self.model, *self.item, *self.design]))

    def free(self, *kinds: Kind) -> list[str]:
        """The columns that vary and have no role yet."""
        used = {*self.unit, *self.taken}
        kinds = kinds or ("binary", "number", "text")
        return [name for name, kind in self.kinds.items() if kind in kinds and name not in used]

    def present(self, wanted: Iterable[str | None]) -> list[str]:
        """The table's spelling of those of the columns that it has."""
        return [c for name in wanted if name and (c := match_column(self.frame.columns, name))]

    def levels(self, name: str) -> list[str]:
        return sorted(self.frame[name].fill_null("").unique(), key=natural_key)

    def numbers(self, name: str) -> pl.Series:
        if name not in self._numbers:
            text = self.frame[name]
            values = text.cast(pl.Float64, strict=False)
            if values.null_count() > text.null_count():
                values = per_value(text, lambda v: parse_numbers(v).fill_null(parse_truths(v)))
            self._numbers[name] = values
        return self._numbers[name]

    def count(self, columns: Sequence[str]) -> int:
        """How many combinations of their values there are."""
        if (key := frozenset(columns)) and key not in self._counts:
            self._counts[key] = self.frame.select(sorted(key)).hash_rows().n_unique()
        return self._counts.get(key, 1)

    def splits(self, name: str) -> bool:
        """Whether the column tells apart trials that the known columns do not."""
        return self.count([*self.unit, name]) > self.count(self.unit)

    def belongs_to(self, columns: Sequence[str], name: str) -> bool:
        """Whether it has one value for each of those, although they have many rows."""
        count = self.count(columns)
        return 1 < count <= self.frame.height / 2 and self.count([*columns, name]) == count
