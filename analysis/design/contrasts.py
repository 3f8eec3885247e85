"""What is estimated: each term as weights on cells, apart from any data."""

from collections.abc import Container, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from itertools import product
from statistics import fmean

from matchlift.data.errors import InputError, quoted
from matchlift.data.questions import Side
from matchlift.data.study import Study
from matchlift.data.terms import Levels, Setting, Term, cells_of, settings, terms_of
from matchlift.data.trials import cell_name


@dataclass(frozen=True)
class Stratum:
    """One difference, difference of differences or slope, with the other factors held fixed.

    `treated` is the cell in which every factor of the term is off its control.
    """

    weights: Mapping[str, float]
    treated: str


@dataclass(frozen=True)
class Contrast(Term):
    """A term with its weights: the average of its strata."""

    strata: tuple[Stratum, ...] = field(default=(), hash=False)

    def among(self, present: Set[str]) -> "Contrast":
        """With the strata that these cells allow. A slope goes through those that there are."""
        strata = [s for s in self.strata if present >= s.weights.keys()]
        if self.kind == "trend":
            lines = (slope_among(stratum.weights, present) for stratum in self.strata)
            strata = [Stratum(line, list(line)[-1]) for line in lines if line]
        return replace(self, strata=tuple(strata))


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
        Contrast(**vars(term), strata=_weigh(study, levels, term))
        for term in terms_of(study, levels).values()
    ]


def _weigh(study: Study, levels: Levels, term: Term) -> tuple[Stratum, ...]:
    if term.kind == "cell":
        control = cell_name({factor: names[0] for factor, names in levels.items()})
        return (Stratum({term.name: 1, control: -1}, term.name),)
    if term.kind == "named":
        spec = study.contrasts[term.name]
        return tuple(s for level in spec.levels for s in _strata(levels, {spec.factor: level}))
    if term.kind == "custom":
        return tuple(_pairs(levels, term))
    if term.kind == "weighted":
        return _weighted(levels, term)
    if term.kind == "trend":
        return tuple(_slopes(levels, term))
    return _strata(levels, term.levels)


def slope_weights[K](doses: Mapping[K, float]) -> dict[K, float]:
    """The weights on means that give their least-squares slope; none if the doses are all one."""
    centre = fmean(doses.values()) if doses else 0.0
    squares = sum((x - centre) ** 2 for x in doses.values())
    varied = len(set(doses.values())) > 1
    return {key: (x - centre) / squares for key, x in doses.items()} if varied else {}


def slope_among[K](weights: Mapping[K, float], kept: Container[K]) -> dict[K, float]:
    """The same slope through only some of its means. Weights are doses, centred and rescaled."""
    if all(key in kept for key in weights):
        return dict(weights)
    squares = sum(weight**2 for weight in weights.values())
    return slope_weights({key: w / squares for key, w in weights.items() if key in kept})


def _slopes(levels: Levels, term: Term) -> Iterator[Stratum]:
    for rest in settings({f: names for f, names in levels.items() if f != term.factor}):
        doses = {_name(levels, rest | {term.factor: level}): x for level, x in term.doses.items()}
        yield Stratum(slope_weights(doses), list(doses)[-1])


def _pairs(levels: Levels, term: Term) -> Iterator[Stratum]:
    """Each cell of one side against each of the other that agrees on the factors not named."""
    cells = cells_of(levels)
    named = {factor for side in term.sides for setting in side for factor in setting}
    first, second = (_cells_in(levels, side) for side in term.sides)
    for treated, other in product(first, second):
        if all(cells[treated][f] == cells[other][f] for f in levels.keys() - named):
            yield Stratum(
                {treated: 1.0, other: -1.0}, _most_treated(levels, cells, (treated, other))
            )


def _weighted(levels: Levels, term: Term) -> tuple[Stratum, ...]:
    """One stratum, so that a model has the whole sum or none of it."""
    weights: dict[str, float] = {}
    for weight, side in zip(term.weights, term.sides, strict=True):
        cells = _cells_in(levels, side)
        weights |= {cell: weights.get(cell, 0) + weight / len(cells) for cell in cells}
    weights = {cell: weight for cell, weight in weights.items() if abs(weight) > 1e-12}
    if not weights:
        raise InputError(f"The weights of the comparison {quoted(term.name)} cancel. Change them.")
    return (Stratum(weights, _most_treated(levels, cells_of(levels), weights)),)


def _cells_in(levels: Levels, side: Side) -> list[str]:
    cells = cells_of(levels).items()
    return [cell for cell, setting in cells if any(s.items() <= setting.items() for s in side)]


def _most_treated(levels: Levels, cells: Mapping[str, Setting], among: Iterable[str]) -> str:
    """The cell in which the most factors are off their controls."""
    return max(among, key=lambda cell: sum(v != levels[f][0] for f, v in cells[cell].items()))


def _name(levels: Levels, setting: Mapping[str, str]) -> str:
    return cell_name({factor: setting[factor] for factor in levels})


def _strata(levels: Levels, treated: Mapping[str, str]) -> tuple[Stratum, ...]:
    corners = list(settings({f: (level, levels[f][0]) for f, level in treated.items()}))
    signs = [(-1.0) ** sum(corner[f] != treated[f] for f in treated) for corner in corners]
    return tuple(
        Stratum(
            {
                _name(levels, corner | rest): sign
                for corner, sign in zip(corners, signs, strict=True)
            },
            _name(levels, {**treated, **rest}),
        )
        for rest in settings({f: values for f, values in levels.items() if f not in treated})
    )
