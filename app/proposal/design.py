"""Which columns say who answered what under which condition."""

import re
from math import prod

import polars as pl

from matchlift.data.errors import listing, quoted
from matchlift.data.trials.failures import ERROR_COLUMN
from matchlift.data.trials.names import (
    AVERAGED,
    BOOKKEEPING,
    COLLECTION,
    DOSE,
    FACTOR,
    MAYBE_REPETITION,
    REPETITION,
    TIME,
)
from matchlift.proposal.file_names import combined_factors
from matchlift.proposal.guess import CONTROL_WORDS, MODEL_FAMILY, Guess, control_of, named
from matchlift.proposal.outcomes import ANSWER, OUTCOME

NO_ITEM = (
    "No column seems to say which question or episode a row is, so each row is taken for a run of "
    "its own. If one does, give it as --item in place of --independent."
)
_MOST_LEVELS = 30
_MOST_CELLS = 32
_MOST_GROUPS = 8
_MODELS = (
    r"model(_?(name|id|slug))?|llm(_name)?",
    r"(target|subject|tested|eval|player|test)_model|model_(friendly|label|version)|generator(_2)?",
    r"judge(_model)?|system|engine|agent|checkpoint|provider",
)
_THING = "question|sample|doc|problem|example|episode|task|case|test|instance|scenario|puzzle|pair"
_ITEMS = (
    rf"item(_?id)?|({_THING})_?(id|idx|index|number|num|no|key)|q_?(id|idx)",
    r"question|problem|instruction|query|id|uid|idx|index",
    r".*_id|turn",
    r"episode|sample|example|doc|case|board|game|puzzle|stimulus|vignette|issue|claim|statement",
    r"prompt|input|text|task|scenario|topic",
)


def model_column(guess: Guess) -> str | None:
    names = [name for name, kind in guess.kinds.items() if kind != "empty"]
    found = guess.present([guess.study.columns.model]) or named(_MODELS[0], names)
    by_value = [name for name in names if name != "file" and _holds_models(guess, name)]
    varying = sorted(by_value, key=lambda name: guess.sizes[name] == 1)
    return next(
        iter([*found, *named(_MODELS[1], names), *varying, *named(_MODELS[2], names)]), None
    )


def _holds_models(guess: Guess, name: str) -> bool:
    values = guess.levels(name) if guess.sizes[name] <= 300 else []
    known = sum(len(value) <= 100 and bool(re.search(MODEL_FAMILY, value)) for value in values)
    return bool(known) and known >= len(values) / 2


def guess_model(guess: Guess) -> None:
    model = model_column(guess)
    if model is None:
        guess.options["constants"] = {"model": "unnamed"}
        guess.doubts.append("No column seems to name the model. If one does, give it as --model.")
        return
    guess.model = [model]
    if not guess.present([guess.study.columns.model]):
        guess.options["model"] = model


def guess_item(guess: Guess) -> None:
    """What models or conditions have in common; an id that no two rows share is the last resort."""
    roles = guess.study.columns
    if guess.study.data.independent:
        return
    if len(known := guess.present(roles.item)) == len(roles.item):
        guess.item = known
        return
    free = [name for name in guess.free() if not named(f"{FACTOR}|{REPETITION}", [name])]
    free = [name for name in free if name != "file" and not guess.frame[name].has_nulls()]
    free = [name for name in free if not guess.belongs_to(guess.model, name)]
    shared = [name for name in free if guess.sizes[name] < guess.frame.height]
    tiers = [named(form, shared) for form in _ITEMS]
    # Two or three prompts are a factor.
    tiers[-1] = [
        name for name in tiers[-1] if guess.sizes[name] > (2 if named("scenario", [name]) else 5)
    ]
    # A few samples of each of many questions are repetitions.
    others = [name for tier in tiers for name in tier]
    for name in named(MAYBE_REPETITION, others):
        if any(
            guess.count([name, o]) > 1.5 * guess.sizes[o] > 3 * guess.sizes[name] for o in others
        ):
            tiers = [[each for each in tier if each != name] for tier in tiers]
    tiers.append([name for name in shared if _recurs_evenly(guess, name)])
    tiers += [named(REPETITION, guess.free()) if "pattern" in guess.options else []]
    tiers += [named(form, free) for form in _ITEMS[:-1]]
    place, found = next(((i, tier) for i, tier in enumerate(tiers) if tier), (0, []))
    if not found:
        guess.options["independent"] = True
        guess.doubts.append(NO_ITEM)
        return
    guess.item = found if place == 2 else found[:1]
    others = [name for tier in tiers[:6] for name in tier if name not in guess.item]
    finer = [n for n in dict.fromkeys(others) if guess.sizes[n] > guess.count(guess.item)]
    if finer or (others and place > 2):
        guess.doubts.append(f"--item could also be: {listing(finer or dict.fromkeys(others), 4)}.")


def _recurs_evenly(guess: Guess, name: str) -> bool:
    """Many values, most of them in as many rows as each other and with every model."""
    if guess.sizes[name] < 6 or named(f"{OUTCOME}|{ANSWER}|{TIME}|{DOSE}", [name]):
        return False
    counts = guess.frame[name].unique_counts()
    crossed = guess.count([*guess.model, name]) > 0.8 * guess.count(guess.model) * len(counts)
    return crossed and (counts == counts.mode().max()).sum() > 0.8 * len(counts)


def guess_factors(guess: Guess) -> None:
    """Find what the design sets, and then what to do with each such column."""
    roles, options = guess.study.columns, guess.options
    given = guess.present([*guess.study.factors, *roles.by_columns, *(guess.study.data.map or ())])
    guess.design = [*given, *guess.present([roles.repetition])]
    numbered = guess.item and all(guess.kinds[name] != "text" for name in guess.item)
    for name in named(COLLECTION, guess.free("text")) if numbered else ():
        if guess.count([*guess.item, name]) > 1.5 * guess.count(guess.item):
            guess.item.insert(0, name)
    found = _design_columns(guess)
    repeats = named(REPETITION, found) or [name for name in found if name.endswith(".index")]
    repeats = repeats or named(r"sample(_\w+)?", named(MAYBE_REPETITION, found))
    found = [name for name in found if name not in repeats]
    settings = named(AVERAGED, found) if guess.item else []
    # A persona beside `none` is the treatment.
    settings = [n for n in settings if not named(f"{CONTROL_WORDS}|none", guess.levels(n))]
    times = [name for name in named(TIME, found) if guess.kinds[name] != "text"]
    found = [name for name in found if name not in (*settings, *times)]
    if found or guess.study.factors:
        repeats += times
    else:
        found, repeats = times[:1], repeats + times[1:]
    settings += _place(guess, found)
    if repeats and not roles.repetition:
        if len(repeats) == 1:
            options["repetition"] = repeats[0]
        else:
            guess.doubts.append(f"Rows that differ in {listing(repeats)} are averaged.")
    if settings and guess.item:
        if len(guess.item) == 1 and not roles.cluster:
            options["cluster"] = guess.item[0]
        guess.item += settings
        guess.doubts.append(
            f"Each item was run with several values of {listing(settings)}, and results average "
            "over them. To compare them, give one as --factor or --by in place of --item."
        )
    if guess.item and guess.item != guess.present(roles.item):
        if "item" in roles.model_fields_set and guess.present(roles.item):
            options.pop("cluster", None)
        else:
            options["item"] = guess.item


def _design_columns(guess: Guess) -> list[str]:
    """Those that are named as factors are, and those that are dealt out evenly within a unit."""
    measured = f"{OUTCOME}|{ANSWER}|{BOOKKEEPING}|{ERROR_COLUMN.pattern}|file|status"
    few = [name for name in guess.free() if guess.sizes[name] <= _MOST_LEVELS]
    found = named(FACTOR, few)
    few = [name for name in few if named(DOSE, [name]) or not named(measured, [name])]
    found += [
        name for name in few if name not in found and named(CONTROL_WORDS, guess.levels(name))
    ]
    found = [name for i, name in enumerate(found) if not _restates(guess, found[:i], name)]
    guess.design += found
    counters = named(rf"{REPETITION}|{TIME}|\w+_index|sample_(id|idx)", guess.free())
    while name := next((n for n in (*few, *counters) if _is_dealt(guess, n)), None):
        guess.design.append(name)
        found.append(name)
    return found


def _restates(guess: Guess, others: list[str], name: str) -> bool:
    return bool(others) and guess.count([*others, name]) == guess.count(others)


def _is_dealt(guess: Guess, name: str) -> bool:
    """A design gives every unit the same levels, where replies would differ by chance."""
    if name in guess.unit or not guess.splits(name):
        return False
    if named(REPETITION, [name]):
        return True
    rows = "\0rows"
    counts = guess.frame.group_by(*guess.unit, name, pl.lit(0).alias("\0all")).len(rows).sort(name)
    units = (
        counts.group_by(pl.exclude(name, rows))
        .agg(
            pl.col(rows).sum(),
            pl.len().alias("\0levels"),
            (pl.col(rows).n_unique() == 1).alias("\0even"),
            pl.struct(name, rows).hash().sum().alias("\0layout"),
        )
        .filter(pl.col(rows) > 1)
    )
    layouts = units["\0layout"].unique_counts().sort(descending=True)
    alike = units.height >= 10 and layouts.head(2).sum() > 0.9 * units.height
    # Scores that never tie are even too, but no two units have the same.
    even = (
        units["\0even"].sum() > 0.8 * units.height and guess.sizes[name] <= guess.frame.height / 2
    )
    even &= layouts.head(4).sum() > 0.6 * units.height
    unpaired = not guess.item and guess.kinds[name] == "text"
    return (units["\0levels"] > 1).sum() > 0.9 * units.height and (even or alike or unpaired)


def _place(guess: Guess, found: list[str]) -> list[str]:
    """Make each column a factor, or else a `--by`. Gives those that are left."""
    if guess.study.factors:
        if found:
            guess.doubts.append(f"The design also varies {listing(found)}: see --factor and --by.")
        return []
    controls = {name: _control(guess, name) for name in found}
    found = sorted(found, key=lambda name: (not named(FACTOR, [name]), controls[name] is None))
    factors = [name for i, name in enumerate(found) if i == 0 or controls[name] is not None]
    by = [name for name in found if name not in factors]
    for name in reversed(factors[1:]):
        others = [*by, *(other for other in factors if other != name)]
        crossed = guess.count([*others, name]) == guess.count(others) * guess.sizes[name]
        if not crossed or prod(guess.sizes[other] for other in factors) > _MOST_CELLS:
            factors.remove(name)
            by.append(name)
    left = []
    while guess.count(by) > _MOST_GROUPS or (by and guess.study.columns.by):
        left.append(max(by, key=guess.sizes.__getitem__))
        by.remove(left[-1])
    for name in factors:
        _add_factor(guess, name, controls[name])
    if by:
        guess.options["by"] = by
        guess.doubts.append(
            f"Each value of {listing(by)} is analysed apart. To compare them, give one as --factor."
        )
    return left


def _control(guess: Guess, name: str) -> str | None:
    levels = guess.levels(name)
    known = [level for level in levels if level]
    if named(r"(\w+_)?(lang|language|locale)", [name]):
        known = [level for level in known if named("en(_\\w\\w)?|eng|english", [level])]
        return next(iter(known), None)
    if guess.kinds[name] == "number" and known == levels:
        return "0" if "0" in levels else levels[0]
    return control_of(known) if named(FACTOR, [name]) and control_of(known) else control_of(levels)


def _add_factor(guess: Guess, name: str, control: str | None) -> None:
    levels, options = guess.levels(name), guess.options
    factors = options.setdefault("factors", {})
    treatments = combined_factors(levels) if len(levels) > 3 and not guess.study.data.map else None
    new = sorted({each for found in (treatments or {}).values() for each in found})
    if treatments and not guess.present(new):
        factors |= dict.fromkeys(new, "0")
        entries = {
            level: dict.fromkeys(on, "1") or {new[0]: "0"} for level, on in treatments.items()
        }
        options.setdefault("map", {})[name] = entries
        return
    factors[name] = levels[0] if control is None else control
    if control is None:
        guess.doubts.append(
            f"Nothing shows which level of {quoted(name)} is the control: {listing(levels, 6)}."
        )
    if guess.kinds[name] == "number" and len(levels) > 3 and "" not in levels:
        options.setdefault("trend", []).append(_on_its_scale(guess, name))


def _on_its_scale(guess: Guess, name: str) -> str:
    """The logarithm of values that grow by multiples."""
    values = guess.numbers(name).drop_nulls().unique().sort()
    if values[0] <= 0 or values[-1] < 8 * values[0]:
        return name
    # The scale on which the values leave the smaller gap.
    gaps = [each.diff().sort()[-1] / (each[-1] - each[0]) for each in (values, values.log())]
    return f"log({name})" if gaps[1] < gaps[0] else name


def guess_properties(guess: Guess) -> None:
    """A model's size, and the kinds of item."""
    asked = guess.options.get("factors") and not guess.study.trait
    for name in guess.free("number") if asked else ():
        measure = named(rf"{OUTCOME}|{BOOKKEEPING}", [name])
        if guess.sizes[name] >= 5 and guess.belongs_to(guess.model, name) and not measure:
            guess.options.setdefault("trait", []).append(_on_its_scale(guess, name))
    kinds = [
        name
        for name in guess.kinds
        if (name in guess.free("text") or (name in guess.item[:-1] and named(COLLECTION, [name])))
        and guess.sizes[name] <= min(_MOST_LEVELS, guess.count(guess.item) / 5)
        and guess.belongs_to(guess.item, name)
        and not named(ANSWER, [name])
    ]
    if kinds and guess.options.get("factors"):
        guess.doubts.append(
            f"--subgroup gives the effect within each value of: {listing(kinds, 4)}."
        )
