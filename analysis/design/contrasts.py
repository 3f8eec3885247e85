"""What is estimated: each term as weights on cells, apart from any data."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import combinations, product

from matchlift.data.study import Contrast
from matchlift.data.trials import cell_name

type Levels = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Stratum:
    """One difference, or difference of differences, with the other factors held fixed.

    `treated` is the cell in which every factor of the term is off its control.
    """

    weights: Mapping[str, float]
    treated: str


@dataclass(frozen=True)
class Term:
    """The average of its strata."""

    name: str
    kind: str
    strata: tuple[Stratum, ...]


def cells(levels: Levels) -> dict[str, dict[str, str]]:
    """Every combination of levels by its name, the all-control cell first."""
    return {cell_name(setting): setting for setting in _settings(levels)}


def urging(levels: Levels, present: Set[str], targeted: Set[str]) -> tuple[set[str], str | None]:
    """The cells whose trials saw their targets, since a table may state targets on controls too.

    The urging factor is one with a level that has no targets. If every cell has them it is taken
    to be the first factor, which is then returned too.
    """
    settings = {cell: setting for cell, setting in cells(levels).items() if cell in present}
    pushed = {pair for cell in targeted for pair in settings[cell].items()}
    silent = [f for s in settings.values() for f, level in s.items() if (f, level) not in pushed]
    assumed = next(iter(levels), None) if targeted == present else None
    factors = silent[:1] or ([assumed] if assumed else list(levels))
    return {
        cell
        for cell in targeted
        if not factors or any(settings[cell][factor] != levels[factor][0] for factor in factors)
    }, assumed


def terms(levels: Levels, named: Mapping[str, Contrast]) -> list[Term]:
    """Main effects, named contrasts, interactions of every order, and then cells."""
    factorial = [
        Term(
            ":".join(f"{factor}[{level}]" for factor, level in treated.items()),
            "main" if order == 1 else "interaction",
            _strata(levels, treated),
        )
        for order in range(1, len(levels) + 1)
        for factors in combinations(levels, order)
        for treated in _settings({factor: levels[factor][1:] for factor in factors})
    ]
    pooled = [
        Term(
            name,
            "named",
            tuple(s for level in spec.levels for s in _strata(levels, {spec.factor: level})),
        )
        for name, spec in named.items()
    ]
    control, *others = cells(levels)
    by_cell = [Term(cell, "cell", (Stratum({cell: 1, control: -1}, cell),)) for cell in others]
    mains = [term for term in factorial if term.kind == "main"]
    return [*mains, *pooled, *factorial[len(mains) :], *(by_cell if len(levels) > 1 else [])]


def _settings(levels: Levels) -> Iterator[dict[str, str]]:
    for chosen in product(*levels.values()):
        yield dict(zip(levels, chosen, strict=True))


def _strata(levels: Levels, treated: Mapping[str, str]) -> tuple[Stratum, ...]:
    def name(setting: Mapping[str, str]) -> str:
        return cell_name({factor: setting[factor] for factor in levels})

    corners = list(_settings({f: (level, levels[f][0]) for f, level in treated.items()}))
    signs = [(-1.0) ** sum(corner[f] != treated[f] for f in treated) for corner in corners]
    return tuple(
        Stratum(
            {name(corner | rest): sign for corner, sign in zip(corners, signs, strict=True)},
            name({**treated, **rest}),
        )
        for rest in _settings({f: values for f, values in levels.items() if f not in treated})
    )
