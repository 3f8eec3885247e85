"""A user's formula, read without running any of it.

formulaic parses the terms. It would hand a piece such as `log(x)` to Python, so each piece is
translated here into SQL, from a short list of functions, and formulaic is only ever
asked to look up columns.
"""

import ast
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import polars as pl

from matchlift.data.errors import InputError, listing, quoted

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

MOST_CHARACTERS = 2000
MOST_TERMS = 200
FUNCTIONS = {
    "log": "LN({})",
    "log2": "LOG2({})",
    "log10": "LOG10({})",
    "log1p": "LOG1P({})",
    "exp": "EXP({})",
    "sqrt": "SQRT({})",
    "abs": "ABS({})",
    "I": "({})",
}
_OPERATORS: Mapping[type, str] = {
    ast.Add: "({} + {})",
    ast.Sub: "({} - {})",
    ast.Mult: "({} * {})",
    ast.Div: "(1.0 * {} / {})",
    ast.Pow: "POWER(1.0 * {}, {})",
    ast.Lt: "({} < {})",
    ast.LtE: "({} <= {})",
    ast.Gt: "({} > {})",
    ast.GtE: "({} >= {})",
    ast.Eq: "({} = {})",
    ast.NotEq: "({} <> {})",
}


@dataclass(frozen=True)
class Variable:
    """One piece of a formula, such as `x` or `log(x)`, and the `columns` that it is made from.

    `sql` works it out, and is None for a column as it stands. `function` is given where the piece
    is one function of one column; `C` makes the column categorical.
    """

    name: str
    columns: tuple[str, ...]
    sql: str | None = None
    function: str = ""


@dataclass(frozen=True)
class Formula:
    """The `outcome`, the `predictors` by name, and each term as the predictors that it multiplies.
    The intercept is the term that has none."""

    outcome: Variable
    predictors: Mapping[str, Variable]
    terms: tuple[tuple[str, ...], ...]

    @property
    def columns(self) -> list[str]:
        """Every column that the right side uses."""
        return list(dict.fromkeys(c for each in self.predictors.values() for c in each.columns))


class Coding:
    """How a formula's terms become columns of numbers, for predictors like these `values`.

    An enum is coded against the first of its `levels`, whether or not these values have that one.
    `terms` names each column, as `a[1]:x`, and gives the predictors in it.
    """

    def __init__(self, formula: Formula, values: pl.DataFrame) -> None:
        from formulaic import ModelSpec, SimpleFormula
        from formulaic.parser.types import Factor, Term

        self.levels: dict[str, list[str]] = {}
        for column in values:
            if isinstance(column.dtype, pl.Enum):
                reference, present = column.dtype.categories[0], column.unique().sort()
                self.levels[column.name] = list(dict.fromkeys([reference, *present]))
        widths = {name: len(levels) - 1 for name, levels in self.levels.items()}
        count = sum(math.prod(widths.get(name, 1) for name in term) for term in formula.terms)
        if count > MOST_TERMS:
            widest = (
                f" {quoted(max(widths, key=widths.__getitem__))} has the most levels."
                if widths
                else ""
            )
            raise InputError(
                f"--formula has {count:,} coefficients, and the limit is {MOST_TERMS}.{widest} "
                "Name what trials share with --item or --cluster, and not with a term."
            )
        terms = [
            Term([Factor(name, eval_method="lookup") for name in names])
            if names
            else Term([Factor("1", eval_method="literal")])
            for names in formula.terms
        ]
        spec = ModelSpec(formula=SimpleFormula(terms), output="numpy")
        self._spec: Any = spec.get_model_matrix(self._for_formulaic(values.head(1))).model_spec
        self.terms: dict[str, list[str]] = {
            column.replace("[T.", "["): [f.expr for f in term.factors if f.expr != "1"]
            for term, places in self._spec.term_indices.items()
            for column in (self._spec.column_names[place] for place in places)
        }

    def is_level(self, term: str) -> bool:
        """Whether a coefficient is an intercept, of all trials or of one level, and no change."""
        names = self.terms[term]
        if any(name not in self.levels for name in names):
            return False
        return sum(other == names for other in self.terms.values()) == math.prod(
            len(self.levels[name]) for name in names
        )

    def matrix(self, values: pl.DataFrame) -> "NDArray[np.float64]":
        """The design matrix, as (row, term)."""
        import numpy as np  # `run` reads a study and needs no NumPy.

        return np.asarray(self._spec.get_model_matrix(self._for_formulaic(values)), dtype=float)

    def _for_formulaic(self, values: pl.DataFrame) -> Any:
        import pandas as pd

        return pd.DataFrame(
            {
                name: pd.Categorical(column.to_numpy(), self.levels[name])
                if name in self.levels
                else column.to_numpy()
                for name, column in values.to_dict().items()
            }
        )


@cache
def parse_formula(text: str) -> Formula:
    """`log(y) ~ a * x + z`. All but columns, numbers, arithmetic and `FUNCTIONS` is refused."""
    import formulaic

    example = 'Write one outcome and its predictors, as in "log(minutes) ~ condition + length".'
    if len(text) > MOST_CHARACTERS or text.count("*") > 12:
        raise _refusal(text, f"is too long. The limit is {MOST_TERMS} terms.")
    if "|" in re.sub(r"`[^`]*`", "", text):
        raise _refusal(
            text,
            "has a random effect. Leave it out: coefficients are pooled over models anyway, and "
            "--item or --cluster names what else the trials share.",
        )
    try:
        parsed: Any = formulaic.Formula(text)
    except (formulaic.errors.FormulaicError, SyntaxError, ValueError, RecursionError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise _refusal(text, f"cannot be read: {cause}. {example}") from None
    left = [factor for term in getattr(parsed, "lhs", ()) for factor in term.factors]
    if len(left) != 1 or left[0].eval_method.value == "literal" or not len(parsed.rhs):
        raise _refusal(text, f"needs one outcome before the ~, and terms after it. {example}")
    terms = [
        [_variable(text, factor) for factor in term.factors if factor.expr != "1"]
        for term in parsed.rhs
    ]
    return Formula(
        _variable(text, left[0]),
        {variable.name: variable for term in terms for variable in term},
        tuple(tuple(variable.name for variable in term) for term in terms),
    )


def quoted_column(name: str) -> str:
    """A column's name as SQL."""
    return '"' + name.replace('"', '""') + '"'


def _refusal(text: str, cause: str) -> InputError:
    return InputError(f"--formula {quoted(text, 200)} {cause}")


def _variable(text: str, factor: Any) -> Variable:
    source: str = factor.expr
    if factor.eval_method.value == "lookup":
        return Variable(source, (source,))
    backticked = {name: f"_column_{n}" for n, name in enumerate(re.findall(r"`([^`]*)`", source))}
    names = {alias: name for name, alias in backticked.items()}
    columns: list[str] = []
    refusal = _refusal(
        text,
        f"has {quoted(source)}. A formula may use columns, numbers, arithmetic inside I(), C() "
        f"for a categorical column, and {listing(list(FUNCTIONS)[:-1], 9)}. Work "
        'out anything else with --column "NAME=SQL"; --factor COL=LEVEL sets a reference level.',
    )

    def as_sql(node: ast.expr) -> str:
        match node:
            case ast.Name(id=name):
                columns.append(names.get(name, name))
                return quoted_column(columns[-1])
            case ast.Constant(value=int(number) | float(number)):
                return str(number)
            case ast.Constant(value=str(label)):
                return "'" + label.replace("'", "''") + "'"
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return f"(-{as_sql(operand)})"
            case (
                ast.BinOp(left=left, op=op, right=right)
                | ast.Compare(left=left, ops=[op], comparators=[right])
            ) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)].format(as_sql(left), as_sql(right))
            case ast.Call(func=ast.Name(id=name), args=[inner], keywords=[]) if name in FUNCTIONS:
                return FUNCTIONS[name].format(as_sql(inner))
        raise refusal

    # R writes a power as x^2, which Python would bind less tightly than a sum.
    python = re.sub(r"`([^`]*)`", lambda match: backticked[match[1]], source).replace("^", "**")
    try:
        tree = ast.parse(python, mode="eval").body
    except SyntaxError:
        raise refusal from None
    function = ""
    match tree:
        case ast.Call(func=ast.Name(id=function), args=[ast.Name(id=name)], keywords=[]) if (
            function in ("C", "factor")
        ):
            return Variable(names.get(name, name), (names.get(name, name),), function="C")
        case ast.Call(args=[ast.Name()]):
            pass
        case _:
            function = ""
    sql = as_sql(tree)
    if not columns:
        raise refusal
    return Variable(source, tuple(dict.fromkeys(columns)), sql, function)
