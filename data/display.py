"""How a question's estimates are shown. The presenter in reports/ needs to be told nothing else."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

type Unit = Literal[
    "effect",  # a difference on the outcome's scale; a mean where the term is `mean`
    "difference",  # the same, whatever the term
    "mean",  # a value on the outcome's scale
    "spread",  # a standard deviation on the outcome's scale
    "share",  # a share of 0-1, printed in percent
    "points",  # a difference of shares
    "ratio",  # set against 1, on a logarithmic axis
    "coefficient",  # a plain number that is set against 0
    "number",  # a plain number
]
type Rank = Literal[
    "first",  # what the study asked: it opens page one and the terminal
    "main",  # the study's effects, which follow
    "body",  # in the report's body, and on page one where there is room
    "appendix",  # in the appendix, for the primary outcome
    "export",  # only in the exported tables and the macros
]


@dataclass(frozen=True, kw_only=True)
class Display:
    """One way to show some of a table's rows: a sentence, a table, a figure and macros.

    Texts are templates. `{key}` is a row's label in that key column, and a part in square brackets
    is left out where the rows differ in a key that it holds, or have none. There are also
    `{measure}` (the rate of “won”) and `{effect}` (the effect of “bluff” on the rate of “won”).

    Attributes
    ----------
    section, title
        The name and the heading of the report's section. Displays may share one.
    name
        The name of the figure's and the table's files. Each value of a key in it gets its own.
    subject
        What one row estimates, as a noun.
    down, across
        The keys whose values are the lines of the table and the figure, and those whose values
        are their columns and panels. By default `across` has every other key.
    where
        Which rows this display is for.
    clear, unclear
        The claim where an interval leaves out the unit's reference, and where none does. `{above}`,
        `{rises}` and `{raised}` become "below", "falls" and "lowered" as the estimates require.
    labels
        For a key, its label in a row, where that is not just its value.
    nouns
        For a key, what one of its values is called, where that is not its name.
    columns
        Further columns of the table: a heading, and the text for a row.
    figure
        A module of reports/figures whose `draw` makes the figure; empty for none.
    macro
        The first word of the macros' names, and then the keys in order. By default, the table's
        name and all its keys.
    remark
        A sentence that follows the numbers, wherever they are told.
    method, cite
        Sentences for the section and the methods, and the keys of their references.

    Examples
    --------
    >>> Display(
    ...     section="coefficients",
    ...     title="Regression",
    ...     name="coefficients-{outcome}",
    ...     subject="the coefficient[ of {term}] for {outcome}",
    ...     unit="coefficient",
    ...     rank="first",
    ... )
    """

    section: str
    name: str
    subject: str
    title: str = ""
    unit: Unit = "effect"
    rank: Rank = "body"
    down: tuple[str, ...] = ("model",)
    across: tuple[str, ...] | None = None
    where: Callable[[Any], bool] = lambda _: True
    clear: str = "{subject} is {above} {reference}"
    unclear: str = "{subject} is not clearly different from {reference}"
    labels: Mapping[str, Callable[[Any], str]] = field(default_factory=dict, hash=False)
    nouns: Mapping[str, str] = field(default_factory=dict, hash=False)
    columns: Mapping[str, Callable[[Any], str]] = field(default_factory=dict, hash=False)
    figure: str = "forest"
    macro: tuple[str, ...] = ()
    remark: str = ""
    method: str = ""
    cite: tuple[str, ...] = ()
