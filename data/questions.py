"""What a study's own comparisons and trends say, read against its factors' levels."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import polars as pl

from matchlift.data.errors import InputError, listing, quoted, suggestion
from matchlift.data.trials.columns import match_column
from matchlift.data.values import match_level, parse_numbers

# The settings whose mean is one side of a comparison. Each may leave factors out.
type Side = tuple[Mapping[str, str], ...]

_FORM = 'Write it as "NAME: a=1,b=0 vs a=0,b=0".'
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:/0*[1-9]\d*|%)?"
_CONSTANT = rf"[-−]?{_NUMBER}"
_WEIGHT = rf"([-−]\s*)?(?:({_NUMBER})(?:\s*\*\s*|\s+))?"
# In place of FACTOR=LEVEL, the mean over all cells.
_EVERY_CELL = ("mean", "overall")


@dataclass(frozen=True)
class Comparison:
    """The sum of the means of some `sides`, each times its weight, less a `constant`.

    With no `weights` it is the first side minus the second, over the cells that both have.
    """

    sides: tuple[Side, ...]
    weights: tuple[float, ...] = ()
    constant: float = 0.0


def comparison(name: str, text: str, levels: Mapping[str, Sequence[str]]) -> Comparison:
    """Read `a=1,b=0 vs a=0,b=0`, `a=1 vs 0.25` or `a=0 + a=2 - 2*a=1 vs 0`.

    A side may list levels, `a=1,2`. A + takes the mean of cells, unless some cell has a minus or a
    weight: then it adds.
    """
    try:
        after = rf"(?=[^=]+=|{_CONSTANT}$|(?:{'|'.join(_EVERY_CELL)})$)"
        halves = re.split(rf"(?i)\s+(?:vs\.?|versus)\s+{after}", text.strip())
        if len(halves) != 2:
            raise InputError(f'{quoted(text, 120)} needs two sides with "vs" between them. {_FORM}')
        return _weighted(halves, levels) or _plain(halves, levels)
    except InputError as error:
        raise InputError(f"the comparison {quoted(name)}: {error}") from None


def _plain(halves: Sequence[str], levels: Mapping[str, Sequence[str]]) -> Comparison:
    first, second = (_side(half, levels) for half in halves)
    for one, other in product(first, second):
        if all(other.get(factor, level) == level for factor, level in one.items()):
            both = ",".join(f"{factor}={level}" for factor, level in {**one, **other}.items())
            raise InputError(
                f"both sides take in {both}. Name a factor on both, at different levels."
            )
    return Comparison((first, second))


def _weighted(halves: Sequence[str], levels: Mapping[str, Sequence[str]]) -> Comparison | None:
    """None where each side is only a mean of cells."""
    signed = list(zip((1, -1), halves, strict=True))
    numbers = [-sign * _number(half) for sign, half in signed if re.fullmatch(_CONSTANT, half)]
    means = [(sign, half) for sign, half in signed if not re.fullmatch(_CONSTANT, half)]
    if not means:
        raise InputError(f"both sides are numbers. {_FORM}")
    addends = [
        (sign, *_weight(piece, levels))
        for sign, half in means
        for piece in re.split(r"\s(?:\+\s|(?=[-−]\s))(?=[^=+,]+=)", half)
    ]
    if any(weight is not None for _, weight, _ in addends):
        weighed = [(sign * (1 if w is None else w), cell) for sign, w, cell in addends]
    elif numbers or any(half.lower() in _EVERY_CELL for half in halves):
        weighed = list(means)
    else:
        return None
    sides = tuple(_side(cell, levels) for _, cell in weighed)
    if len(addends) == 1 and addends[0][1] is None:
        _refuse_level_as_number(sides[0][0], halves, levels)
    return Comparison(sides, tuple(float(weight) for weight, _ in weighed), sum(numbers))


def _refuse_level_as_number(
    setting: Mapping[str, str], halves: Sequence[str], levels: Mapping[str, Sequence[str]]
) -> None:
    """`dose=2 vs 1` is as likely short for `dose=2 vs dose=1`."""
    for factor, half in product(setting, halves):
        if half in levels[factor] and half != setting[factor]:
            number = f"{half}0" if "." in half else f"{half}.0"
            raise InputError(
                f"{half} could be a level of {quoted(factor)} or a number. Write {factor}={half} "
                f"for the level, or {number} for the number."
            )


def _weight(piece: str, levels: Mapping[str, Sequence[str]]) -> tuple[float | None, str]:
    """The sign and weight in front of a cell, if it has either, and the cell."""
    front = re.match(_WEIGHT, piece)
    # A factor's own name may start with a number.
    if not front or not front[0] or piece.partition("=")[0].strip() in levels:
        return None, piece
    return (-1 if front[1] else 1) * _number(front[2] or "1"), piece[front.end() :]


def _number(text: str) -> float:
    """`0.125`, `1/8` or `12.5%`."""
    top, _, bottom = text.replace("−", "-").replace("%", "/100").partition("/")
    return float(top) / float(bottom or 1)


def _side(text: str, levels: Mapping[str, Sequence[str]]) -> Side:
    if text.lower() in _EVERY_CELL:
        return ({},)
    found: list[dict[str, str]] = []
    # A level may hold a plus or a comma, so only those before a factor's name divide.
    for cell in re.split(r"\s\+\s(?=[^=+]+=)", text):
        chosen: dict[str, list[str]] = {}
        for part in re.split(r",(?=[^=,]+=)", cell):
            typed, equals, wanted = (each.strip() for each in part.partition("="))
            if not equals:
                raise InputError(f"{quoted(part.strip())} is not FACTOR=LEVEL. {_FORM}")
            factor = _factor(typed, levels)
            chosen.setdefault(factor, []).extend(_levels(factor, wanted, levels[factor]))
        for each in product(*chosen.values()):
            if (setting := dict(zip(chosen, each, strict=True))) not in found:
                found.append(setting)
    return tuple(found)


def _factor(typed: str, levels: Mapping[str, Sequence[str]]) -> str:
    if factor := match_column(list(levels), typed):
        return factor
    raise InputError(
        f"{quoted(typed)} is not a factor. The factors are: {listing(levels) or 'none'}."
        f"{suggestion(typed, levels) or f' Add it with --factor {typed}=CONTROL.'}"
    )


def _levels(factor: str, wanted: str, known: Sequence[str]) -> list[str]:
    if level := match_level(wanted, known):
        return [level]
    found = []
    for each in map(str.strip, wanted.split(",")):
        if (level := match_level(each, known)) is None:
            raise InputError(
                f"factor {quoted(factor)} has no level {quoted(each)}. It has: {listing(known)}."
                f"{suggestion(each, known)}"
            )
        found.append(level)
    return found


def doses(factor: str, names: Sequence[str], log: bool, decimal: str | None) -> dict[str, float]:
    """Each level's place along a trend, from the lowest. A range, such as 3-4, is at its middle."""
    flag = f"--trend {quoted(f'log({factor})' if log else factor)}"
    text = pl.Series(names, dtype=pl.String)
    ends = text.str.extract_groups(r"^([\d.]+) ?[-–] ?([\d.]+)$").struct.unnest()
    middles = (parse_numbers(ends["1"]) + parse_numbers(ends["2"])) / 2
    found = dict(zip(names, parse_numbers(text, decimal).fill_null(middles), strict=True))
    if words := [name for name, x in found.items() if x is None or not math.isfinite(x)]:
        raise InputError(
            f"{flag} needs levels that are numbers, and these are not: {listing(words)}. Give "
            f"each a number with --map {factor}={words[0]}:dose=1 and use --trend dose, leave "
            "them out with --where, or compare levels with --compare."
        )
    if log and (low := [name for name, x in found.items() if x <= 0]):
        raise InputError(
            f"{flag} needs levels above zero, and it has {listing(low)}. Leave those out with "
            f"--where, or use --trend {factor}."
        )
    if len(set(found.values())) < 2:
        raise InputError(
            f"{flag} needs two different numbers, and it has only {listing(names)}. Add trials at "
            "another level, or loosen --where."
        )
    ordered = sorted(found.items(), key=lambda pair: pair[1])
    return {name: math.log(x) if log else x for name, x in ordered}
