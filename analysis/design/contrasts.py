"""What is estimated: each term as weights on cells, apart from any data."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from matchlift.data.study import Study
from matchlift.data.terms import Levels, Term, cells_of, settings, terms_of
from matchlift.data.trials import cell_name


@dataclass(frozen=True)
class Stratum:
    """One difference, or difference of differences, with the other factors held fixed.

    `treated` is the cell in which every factor of the term is off its control.
    """

    weights: Mapping[str, float]
    treated: str


@dataclass(frozen=True)
class Contrast(Term):
    """A term with its weights: the average of its strata."""

    strata: tuple[Stratum, ...] = field(default=(), hash=False)


def urging(levels: Levels, present: Set[str], targeted: Set[str]) -> tuple[set[str], str | None]:
    """The cells whose trials saw their targets, since a table may state targets on controls too.

    The urging factor is one with a level that has no targets. If every cell has them it is taken
    to be the first factor, which is then returned too.
    """
    cells = {cell: setting for cell, setting in cells_of(levels).items() if cell in present}
    pushed = {pair for cell in targeted for pair in cells[cell].items()}
    silent = [f for s in cells.values() for f, level in s.items() if (f, level) not in pushed]
    assumed = next(iter(levels), None) if targeted == present else None
    factors = silent[:1] or ([assumed] if assumed else list(levels))
    return {
        cell
        for cell in targeted
        if not factors or any(cells[cell][factor] != levels[factor][0] for factor in factors)
    }, assumed


def contrasts(study: Study, levels: Levels) -> list[Contrast]:
    """Every term of the study, in their order."""
    return [
        Contrast(term.name, term.kind, term.levels, _weigh(study, levels, term))
        for term in terms_of(study, levels).values()
    ]


def _weigh(study: Study, levels: Levels, term: Term) -> tuple[Stratum, ...]:
    if term.kind == "cell":
        control = cell_name({factor: names[0] for factor, names in levels.items()})
        return (Stratum({term.name: 1, control: -1}, term.name),)
    if term.kind == "named":
        spec = study.contrasts[term.name]
        return tuple(s for level in spec.levels for s in _strata(levels, {spec.factor: level}))
    return _strata(levels, term.levels)


def _strata(levels: Levels, treated: Mapping[str, str]) -> tuple[Stratum, ...]:
    def name(setting: Mapping[str, str]) -> str:
        return cell_name({factor: setting[factor] for factor in levels})

    corners = list(settings({f: (level, levels[f][0]) for f, level in treated.items()}))
    signs = [(-1.0) ** sum(corner[f] != treated[f] for f in treated) for corner in corners]
    return tuple(
        Stratum(
            {name(corner | rest): sign for corner, sign in zip(corners, signs, strict=True)},
            name({**treated, **rest}),
        )
        for rest in settings({f: values for f, values in levels.items() if f not in treated})
    )
