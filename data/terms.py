"""The names of a study's terms and cells, each with the factors and levels that it stands for.

A level may itself hold brackets, colons and commas, so a name is looked up and never taken apart.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import Literal

from matchlift.data.study import Study
from matchlift.data.trials import cell_name

type Levels = Mapping[str, Sequence[str]]
type Setting = Mapping[str, str]
type TermKind = Literal["main", "named", "interaction", "cell"]


@dataclass(frozen=True)
class Term:
    """What an effect is of.

    `levels` gives the treated level of each factor of a main effect or an interaction, and of
    every factor for a cell. A named contrast pools several levels, which the study lists.
    """

    name: str
    kind: TermKind
    levels: Setting = field(default_factory=dict, hash=False)


def cells_of(levels: Levels) -> dict[str, Setting]:
    """Every combination of levels by its name, the all-control cell first."""
    return {cell_name(setting): setting for setting in settings(levels)}


def terms_of(study: Study, levels: Levels) -> dict[str, Term]:
    """Main effects, named contrasts, interactions of every order, and then cells, by name."""
    factorial = [
        Term(
            ":".join(f"{factor}[{level}]" for factor, level in treated.items()),
            "main" if order == 1 else "interaction",
            treated,
        )
        for order in range(1, len(levels) + 1)
        for factors in combinations(levels, order)
        for treated in settings({factor: levels[factor][1:] for factor in factors})
    ]
    mains = [term for term in factorial if term.kind == "main"]
    named = [Term(name, "named") for name in study.contrasts]
    cells = [Term(name, "cell", setting) for name, setting in cells_of(levels).items()]
    every = [*mains, *named, *factorial[len(mains) :], *(cells[1:] if len(levels) > 1 else [])]
    return {term.name: term for term in every}


def settings(levels: Levels) -> Iterator[dict[str, str]]:
    """Each way to give every factor one of its levels."""
    for chosen in product(*levels.values()):
        yield dict(zip(levels, chosen, strict=True))
