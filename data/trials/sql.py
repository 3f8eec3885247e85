"""A user's SQL expression over a table, whatever types the file gave its columns.

Each mention of a column is read as the expression uses it there: as a number in `n > 2`, as text
in `n LIKE '0%'`, as a truth value in `NOT n`.

Only SQLGlot reads the user's text. Polars evaluates what is written back from the checked tree.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import polars as pl
from sqlglot import exp, parse_one
from sqlglot.dialects.postgres import Postgres
from sqlglot.errors import ErrorLevel, SqlglotError
from sqlglot.generators.postgres import PostgresGenerator
from sqlglot.parsers.postgres import PostgresParser

from matchlift.data.errors import InputError, quoted
from matchlift.data.trials.columns import find_column
from matchlift.data.values import (
    as_text,
    labels,
    parse_numbers,
    parse_truths,
    per_value,
    without_missing,
)

type Use = Literal["number", "text", "truth", "any"]

# A query is the only way from an expression to a file.
_QUERIES = (exp.Query, exp.From, exp.Table, exp.Values, exp.Command, exp.Block)
_MOST_TERMS = 2000
_FILLS = ("coalesce", "ifnull")
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Pow, exp.Neg)
_ON_TEXT = re.compile(
    r".*(like|length|trim|with|regexp.*)|lower|upper|initcap|substr(ing)?|left|right|replace"
    r"|reverse|split.*|strpos(ition)?|normalize"
)


class _Polars(Postgres):
    class Tokenizer(Postgres.Tokenizer):
        IDENTIFIERS: ClassVar = ['"', "`"]

    class Parser(PostgresParser):
        # Functions are Polars' own, so they keep their names and arguments.
        FUNCTIONS: ClassVar[dict[str, Any]] = {}

    class Generator(PostgresGenerator):
        TRANSFORMS: ClassVar = {
            **PostgresGenerator.TRANSFORMS,
            exp.TryCast: lambda writer, cast: writer.cast_sql(cast, safe_prefix="TRY_"),
        }


@dataclass(frozen=True)
class Mention:
    """A column at one place in an expression, and the texts and columns compared with it."""

    name: str
    use: Use
    texts: frozenset[str]
    beside: frozenset[str]


class Expression:
    """One SQL expression. `flag` names it in messages, and a `condition` must be true or false.

    `mentions` are its columns and `numbers` its numeric constants. `minds_empty` says whether it
    deals with empty cells itself.
    """

    def __init__(self, sql: str, flag: str, *, condition: bool = False) -> None:
        self.sql, self.flag, self.condition = sql, flag, condition
        try:
            tree = parse_one(sql, dialect=_Polars)
            self._check(tree)
            columns = list(tree.find_all(exp.Column, bfs=False))
            self.mentions = [_mention(column, condition) for column in columns]
            self.numbers = [_signed(node) for node in tree.find_all(exp.Literal) if node.is_number]
            self.minds_empty = any(map(_minds_empty, tree.walk()))
            self._expression = _for_polars(tree, columns)
        except (SqlglotError, RecursionError, pl.exceptions.PolarsError) as error:
            raise self._failed(error) from None

    def evaluate(self, table: pl.DataFrame, decimal: str | None = None) -> pl.Series:
        """A value for each row."""
        return self.apply(self.columns(table, decimal), table.height)

    def columns(self, table: pl.DataFrame, decimal: str | None = None) -> list[pl.Series]:
        """The column of each mention, in the type that its use needs."""
        remedy = "Text goes in single quotes, and a column's name in double quotes or none."
        typed = {}
        for mention in dict.fromkeys(self.mentions):
            column = table[find_column(table.columns, mention.name, self.flag, remedy)]
            try:
                typed[mention] = _typed(column, mention, decimal).alias(mention.name)
            except InputError as error:
                raise self._failed(error) from None
        # A column of answers with some text in it is compared as text with a key of numbers.
        worded = {m.name for m, c in typed.items() if m.use == "any" and c.dtype == pl.String}
        numeric = {m.name for m, c in typed.items() if m.use == "any" and c.dtype.is_numeric()}
        for mention in typed:
            other = worded if mention.name in numeric else numeric
            if mention.use == "any" and mention.beside & other:
                column = table[find_column(table.columns, mention.name, self.flag)]
                text = labels(column).str.replace(r"^(-?\d+)\.0+$", "${1}")
                typed[mention] = without_missing(text).alias(mention.name)
        return [typed[mention] for mention in self.mentions]

    def apply(self, columns: Sequence[pl.Series], height: int) -> pl.Series:
        frame = pl.DataFrame([column.alias(str(i)) for i, column in enumerate(columns)])
        frame = frame if columns else pl.repeat(0, height, eager=True).to_frame()
        try:
            values = frame.with_columns(value=self._expression)["value"]
        except pl.exceptions.PolarsError as error:
            raise self._failed(error) from None
        if self.condition and values.dtype != pl.Boolean:
            raise self._failed(ValueError("it is not true or false"))
        return values

    def _check(self, tree: exp.Expr) -> None:
        if tree.find(*_QUERIES):
            raise InputError(
                f"{self.flag} {quoted(self.sql, 200)} holds a query, and may only use this table's "
                "columns. Give an expression such as shots = 'zero' AND round > 1."
            )
        if sum(1 for _ in tree.find_all(exp.Binary, exp.Unary)) > _MOST_TERMS:
            raise InputError(f"{self.flag} is too long to read. Use IN (…) for a list of values.")
        for call in tree.find_all(exp.Anonymous):
            if not call.name.isidentifier():
                raise self._failed(ValueError(f"{quoted(call.name)} is no function"))

    def _failed(self, error: Exception) -> InputError:
        cause = re.sub(r" for <class .*|\. Line \d.*|\.$", "", str(error).strip().splitlines()[0])
        return InputError(
            f"{self.flag} {quoted(self.sql, 200)} cannot be applied: {cause}. Give SQL such as "
            "shots = 'zero' AND round > 1, and compare numbers only with columns that hold no text."
        )


def _for_polars(tree: exp.Expr, columns: Sequence[exp.Column]) -> pl.Expr:
    """The expression, with each mention as a column of its own that is named by its number."""
    for number, column in enumerate(columns):
        for part in ("table", "db", "catalog"):
            column.set(part, None)
        column.set("this", exp.to_identifier(str(number), quoted=True))
    # Polars takes `3.0` for a fixed-point number, and would round `n / 3.0` to six places.
    for node in list(tree.find_all(exp.Literal)):
        computed = isinstance(node.parent, _ARITHMETIC) and not node.find_ancestor(exp.In)
        if computed and node.is_number and "." in node.name:
            node.replace(exp.cast(node.copy(), "DOUBLE"))
    return pl.sql_expr(tree.sql(_Polars, comments=False, unsupported_level=ErrorLevel.RAISE))


def _function(node: exp.Expr) -> str:
    return node.name.lower() if isinstance(node, exp.Anonymous) else node.key


def _minds_empty(node: exp.Expr) -> bool:
    return _function(node) in ("null", "nullsafeeq", *_FILLS)


def _signed(number: exp.Literal) -> float:
    return -float(number.name) if isinstance(number.parent, exp.Neg) else float(number.name)


def _mention(column: exp.Column, condition: bool) -> Mention:
    use, others = _use(column, condition)
    texts = frozenset(other.name for other in others if other.is_string)
    beside = frozenset(_name(other) for other in others if isinstance(other, exp.Column))
    return Mention(_name(column), use, texts, beside)


def _name(column: exp.Column) -> str:
    return ".".join(part.name for part in column.parts)


def _use(node: exp.Expr, condition: bool) -> tuple[Use, list[exp.Expr]]:
    """What the place of a node asks for, and what it is compared with."""
    parent, first = node.parent, node.arg_key == "this"
    if parent is None:
        return "truth" if condition else "any", []
    if isinstance(parent, exp.Paren):
        return _use(parent, condition)
    if isinstance(parent, exp.Connector | exp.Not):
        return "truth", []
    if isinstance(parent, _ARITHMETIC):
        return "number", []
    function = _function(parent)
    first = first or (isinstance(parent, exp.Anonymous) and node.index == 0)
    if function == "if" and first:
        subject = parent.parent.this if parent.arg_key == "ifs" and parent.parent else None
        return ("any" if subject else "truth"), []
    if (first and _ON_TEXT.fullmatch(function)) or function in ("dpipe", "concat", "concat_ws"):
        return "text", []
    if isinstance(parent, exp.Case) and first:
        others = [branch.this for branch in parent.args["ifs"]]
    elif isinstance(parent, exp.Predicate) or function in ("nullif", *_FILLS):
        others = [other.unnest() for other in parent.iter_expressions() if other is not node]
    else:
        others = []
    for other in others:
        if other.is_string or _function(other) in ("lower", "upper", "trim", "substr", "substring"):
            return "text", others
        if other.is_number or isinstance(other, _ARITHMETIC):
            return "number", others
        if isinstance(other, exp.Boolean):
            return "truth", others
    # `COALESCE(flag, other)` is what its own place asks for.
    return _use(parent, condition) if function in _FILLS else ("any", others)


def _typed(column: pl.Series, mention: Mention, decimal: str | None) -> pl.Series:
    use = mention.use
    if column.dtype.is_nested() or (
        column.dtype.is_temporal() and (mention.texts or use != "text")
    ):
        return column
    if column.dtype.is_numeric() and use in ("number", "any"):
        return column.fill_nan(None) if column.dtype.is_float() else column
    text = labels(column)
    known = without_missing(text.unique()).drop_nulls().sort()
    truths = parse_truths(known)
    if use == "text":
        return _as_compared(column, text, dict(zip(known, truths, strict=True)), mention.texts)
    if use != "truth" and not known.cast(pl.Int64, strict=False).has_nulls():
        return text.cast(pl.Int64, strict=False)
    numbers = parse_numbers(known, decimal)
    if use != "truth" and not numbers.has_nulls():
        return per_value(text, lambda values: parse_numbers(values, decimal).fill_nan(None))
    if not truths.has_nulls():
        return per_value(text, parse_truths).cast(pl.Boolean if use == "truth" else pl.Int64)
    if use == "any":
        return text
    odd = known.filter((truths if use == "truth" else numbers).is_null())[0]
    wanted = "true or false" if use == "truth" else "a number"
    raise InputError(f"column {quoted(column.name)} holds {quoted(odd)}, which is not {wanted}")


def _as_compared(
    column: pl.Series, text: pl.Series, truths: dict[str, float | None], texts: frozenset[str]
) -> pl.Series:
    """Text as the expression spells it: its 'yes' means the file's TRUE, and '1.0' stays."""
    if not texts or text.is_in(texts).any():
        return text
    if None not in truths.values():
        words = pl.Series(sorted(texts), dtype=pl.String)
        spelled = dict(zip(parse_truths(words), words, strict=True))
        return text.replace({value: spelled.get(truth, value) for value, truth in truths.items()})
    raw = as_text(column)
    return raw if raw.is_in(texts).any() else text
