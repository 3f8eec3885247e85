"""The names of a study's terms and cells, each with the factors and levels that it stands for.

A level may itself hold brackets, colons and commas, so a name is looked up and never taken apart.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import Literal

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.questions import Side, comparison, doses
from matchlift.data.study import Study, unlogged
from matchlift.data.trials import cell_name, term_name
from matchlift.data.trials.columns import match_column

type Levels = Mapping[str, Sequence[str]]
type Setting = Mapping[str, str]
type TermKind = Literal["main", "named", "custom", "weighted", "trend", "interaction", "cell"]


@dataclass(frozen=True)
class Term:
    """What an effect is of.

    `levels` gives the treated level of each factor of a main effect or an interaction, and of
    every factor for a cell. A named contrast pools several levels, which the study lists. A
    custom comparison has its two `sides`, and a weighted one a weight for each of its sides, with
    a `constant` to take from their sum. A trend has its `factor`, and in `doses` each level's
    place along it, which is a natural logarithm if `log`.
    """

    name: str
    kind: TermKind
    levels: Setting = field(default_factory=dict, hash=False)
    sides: tuple[Side, ...] = field(default=(), hash=False, kw_only=True)
    weights: tuple[float, ...] = field(default=(), kw_only=True)
    constant: float = field(default=0.0, kw_only=True)
    factor: str = field(default="", kw_only=True)
    doses: Mapping[str, float] = field(default_factory=dict, hash=False, kw_only=True)
    log: bool = field(default=False, kw_only=True)

    @property
    def is_primary(self) -> bool:
        """Whether it is an effect that a reader meets first, for checks to look into."""
        return self.kind not in ("interaction", "cell", "weighted")

    @property
    def is_against_number(self) -> bool:
        """Whether it is one mean minus the constant."""
        return self.weights == (1,)

    @property
    def has_sides(self) -> bool:
        """Whether it is one mean minus another, so that control + effect = treated."""
        return self.kind not in ("trend", "interaction", "weighted")


def cells_of(levels: Levels) -> dict[str, Setting]:
    """Every combination of levels by its name, the all-control cell first."""
    return {cell_name(setting): setting for setting in settings(levels)}


def terms_of(study: Study, levels: Levels) -> dict[str, Term]:
    """By name: what the study asks, main effects, named contrasts, interactions and cells."""
    factorial = [
        Term(term_name(treated), "main" if order == 1 else "interaction", treated)
        for order in range(1, len(levels) + 1)
        for factors in combinations(levels, order)
        for treated in settings({factor: levels[factor][1:] for factor in factors})
    ]
    mains = [term for term in factorial if term.kind == "main"]
    named = [Term(name, "named") for name in study.contrasts]
    cells = [Term(name, "cell", setting) for name, setting in cells_of(levels).items()]
    every = [*mains, *named, *factorial[len(mains) :], *(cells[1:] if len(levels) > 1 else [])]
    asked = [*_comparisons(study, levels), *_trends(study, levels)]
    names = Counter(["", "mean", *(term.name for term in (*asked, *every))])
    if taken := [term.name for term in asked if names[term.name] > 1]:
        raise InputError(
            f"{quoted(taken[0])} is empty, or names something else in the results. Give the "
            "comparison another name."
        )
    return {term.name: term for term in (*asked, *every)}


def _comparisons(study: Study, levels: Levels) -> Iterator[Term]:
    for name, text in (study.compare or {}).items():
        read = comparison(name, text, levels)
        yield Term(name, "weighted" if read.weights else "custom", **vars(read))


def _trends(study: Study, levels: Levels) -> Iterator[Term]:
    asked: dict[tuple[str, bool], None] = {}
    for typed, log in map(unlogged, study.trend or ()):
        if (factor := match_column(list(levels), typed)) is None:
            raise InputError(
                f"--trend names {quoted(typed)}, and the factors are: {listing(levels) or 'none'}."
            )
        asked[factor, log] = None
    for factor, log in asked:
        name = f"log({factor})" if log and (factor, False) in asked else factor
        places = doses(factor, levels[factor], log, study.data.decimal)
        yield Term(f"{name}[slope]", "trend", factor=factor, doses=places, log=log)


def settings(levels: Levels) -> Iterator[dict[str, str]]:
    """Each way to give every factor one of its levels."""
    for chosen in product(*levels.values()):
        yield dict(zip(levels, chosen, strict=True))


def headline_terms[T: Term](terms: Iterable[T]) -> list[T]:
    """The primary terms, where a slope stands in for its factor's levels against the control."""
    primary = [term for term in terms if term.is_primary]
    trended = {term.factor for term in primary if term.kind == "trend"}
    return [term for term in primary if trended.isdisjoint(term.levels)]
