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
    "main",  # the study's effects, which open page one and the terminal
    "lead",  # what the study is about, in the place of its effects
    "first",  # what else the study asked: always on page one and in the terminal
    "body",  # in the report's body, and on page one where there is room
    "appendix",  # in the appendix, for the primary outcome
    "check",  # a second analysis of the effects: on page one only where it disagrees with them
    "export",  # as macros and, if it has a name, as a table on request
]


@dataclass(frozen=True, kw_only=True)
class Display:
    """One way to show some of a table's rows: a sentence, a table, a figure and macros.

    Texts are templates. `{key}` is a row's label in that key column, and a part in square brackets
    is left out where the rows differ in a key that it holds, or have none. There are also
    `{quantity}` (the rate of “won”), `{cause}` (“bluff”) and `{effect}` (the effect of “bluff” on
    the rate of “won”).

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
        are their columns and panels. By default `across` has every other key. Where `down` lacks
        `model`, only the means over models are shown.
    where
        Which rows this display is for.
    restate
        A row as it is shown in this study, or None to leave it out.
    question
        For a `lead` display: what the study asks, which is the report's title by default.
    ranked
        Whether the models' ranks are shown. Nothing else calls a model the highest.
    clear, unclear
        The claim where an interval leaves out the unit's reference, and where none does. `{above}`,
        `{higher}`, `{rises}` and `{raised}` become their opposites as the estimates require.
        With `clear` empty there is no sentence.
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
        name and its keys, with `model` last.
    setting
        The study's setting that asks for it. It is marked if the locked plan lacks that setting,
        and findings of a check by that name stand beside it.
    aside
        Words that follow a row's numbers in a sentence.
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
    ... )
    """

    section: str
    name: str
    subject: str
    title: str = ""
    unit: Unit = "effect"
    rank: Rank = "first"
    down: tuple[str, ...] = ("model",)
    across: tuple[str, ...] | None = None
    where: Callable[[Any], bool] = lambda _: True
    restate: Callable[[Any, Any], Any] = lambda row, _: row
    question: str = ""
    ranked: bool = False
    clear: str = "{subject} is {above} {reference}"
    unclear: str = "{subject} is not clearly different from {reference}"
    labels: Mapping[str, Callable[[Any], str]] = field(default_factory=dict, hash=False)
    nouns: Mapping[str, str] = field(default_factory=dict, hash=False)
    columns: Mapping[str, Callable[[Any], str]] = field(default_factory=dict, hash=False)
    figure: str = "forest"
    macro: tuple[str, ...] = ()
    setting: str = ""
    aside: Callable[[Any], str] = lambda _: ""
    remark: str = ""
    method: str = ""
    cite: tuple[str, ...] = ()


# The claims of any display of effects on the outcome itself.
RAISED = "{cause} {raised} {quantity}"
UNDETECTED = "{cause} had no detectable effect on {quantity}"


def minus(key: str, other: str) -> dict[str, Callable[[Any], str]]:
    """`labels` for a key whose value is set against that of another: `law − algebra`."""
    return {key: lambda row: " − ".join(filter(None, (row.key(key), row.key(other))))}
