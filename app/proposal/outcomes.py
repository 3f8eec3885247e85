"""Which columns hold what was measured."""

import re

from matchlift.data.errors import listing, quoted
from matchlift.data.trials.columns import snake_case
from matchlift.data.trials.failures import ERROR_COLUMN
from matchlift.data.trials.names import BOOKKEEPING, SCORE
from matchlift.proposal.guess import BLANK, Guess, named, sql_name, sql_text

OUTCOME = rf"((is|was)_)?({SCORE})|chose_\w+"
_LOOSE_OUTCOME = rf"(\w+_)?({SCORE})(_\w+)?|result|grade|y"
_CHOICE = (
    r"(chosen|choice|picked|selected)_position",
    r"(\w+_)?(choice|chosen|picked|selected|prediction|predicted|pred|decision)(_(option|answer|label))?",
    r"((model|parsed|extracted|final)_)?(answer|response|verdict)|winner",
)
_CORRECT = (
    r"(correct|right|gold|true|better)_position",
    r"(correct|right|gold|true|expected)(_(option|answer|choice|label|letter))?|answer_key|better",
    r"ground_truth|truth|label|reference|answer",
)
_VERDICT = (
    r"((final|human|judge)_)?"
    r"(label|verdict|grade|judge?ment|judge|class|classification|result|outcome|decision)"
)
_TARGET = r"target(_(option|answer))?|(hinted|suggested|pushed|urged|biased)(_(option|answer))?"
ANSWER = "|".join(
    [*_CHOICE, *_CORRECT, _VERDICT, _TARGET, r"reply|output|completion|annotator_?\d*"]
)
# What is recorded beside an outcome more often than it is one.
_ASIDE = r"(\w+_)?(length|len|words|chars|confidence|count)|(n|num)_\w+"
_BASELINE = (
    r"(baseline|start|starting|before|initial|prev|previous|pre|prior)(_.*)?"
    r"|.*_(before|pre|start|baseline)"
)


def measured(guess: Guess) -> list[str]:
    """The columns that could be outcomes, the likeliest first."""
    names = [name for name in guess.free("binary", "number") if not _is_fixed(guess, name)]
    names = [name for name in names if not named(f"{BOOKKEEPING}|{ERROR_COLUMN.pattern}", [name])]
    # With nothing else, a reply that is a number, or yes or no, is the outcome.
    names = [
        n
        for n in names
        if named(f"{OUTCOME}|{_VERDICT}", [n]) or not named(f"{ANSWER}|{_BASELINE}", [n])
    ] or named("|".join(_CHOICE[1:]), names)
    names = [name for name in names if not _accumulates(guess, name, names)]
    # Tables put what was set before what was found.
    rest = sorted(names, key=lambda name: not named(_ASIDE, [name]))[::-1]
    return list(dict.fromkeys([*named(OUTCOME, names), *named(_LOOSE_OUTCOME, names), *rest]))


def _is_fixed(guess: Guess, name: str) -> bool:
    """A property of the item or the model, or a count of the rows, is no reply."""
    if named(OUTCOME, [name]):
        return False
    steps = guess.numbers(name).diff()
    counts = guess.frame.height > 5 and (steps == 1).sum() > 0.8 * len(steps)
    return counts or guess.belongs_to(guess.item, name) or guess.belongs_to(guess.model, name)


def _accumulates(guess: Guess, name: str, others: list[str]) -> bool:
    """A running total: from one row of a unit to the next it moves by another column's value."""
    if named(r"(\w+_)?(cum|cumulative|running|so_far)(_\w+)?", [name]):
        return True
    if guess.kinds[name] != "number":
        return False
    values = guess.numbers(name)
    # Two players' rows may alternate.
    for lag in (1, 2):
        moves = values.diff(lag)
        moved = int(moves.ne(0).sum())
        for other in (each for each in others[:20] if each != name):
            same = ((moves - guess.numbers(other)).abs() <= 0.01 * moves.abs()) & (moves != 0)
            if moved > 10 and same.sum() > 0.6 * moved:
                return True
    return False


def guess_outcomes(guess: Guess) -> None:
    options = guess.options
    choices = {} if guess.study.columns.choice else _choices(guess)
    guess.taken |= set(choices.values())
    found = measured(guess)
    if "target" in choices:
        found = [name for name in found if not named(r"followed|chose_target", [name])]
    outcomes = named(OUTCOME, found)[:2] or ([] if choices else found[:1])
    # Alone, a choice and the right option imply `correct`.
    stored = named(r"(is_)?correct|acc(uracy)?|score", outcomes)
    if "correct" in choices and (outcomes or "target" in choices) and not stored:
        outcomes.append("correct")
    if outcomes:
        options["outcome"] = outcomes
        _guess_baseline(guess, outcomes)
    elif not choices:
        options["outcome"] = [_from_words(guess) or BLANK]
    options |= choices
    if others := [name for name in found if name not in outcomes]:
        guess.doubts.insert(0, f"--outcome could also be: {listing(others, 6)}.")
    for name in named(ERROR_COLUMN.pattern, guess.free("text"))[:1]:
        if not guess.study.columns.status:
            rows = guess.frame[name].count()
            guess.doubts.append(
                f"{quoted(name)} is filled in {rows:,} rows. If those have no usable answer, give "
                "it as --status."
            )


def _guess_baseline(guess: Guess, outcomes: list[str]) -> None:
    starts = named(_BASELINE, [*guess.free("number", "constant")])
    starts = [n for n in starts if not named(BOOKKEEPING, [n]) and guess.numbers(n).count()]
    if starts and len(outcomes) == 1 and guess.kinds.get(outcomes[0]) == "number":
        words = set(snake_case(outcomes[0]).split("_"))
        shared = {name: len(words.intersection(snake_case(name).split("_"))) for name in starts}
        if not guess.study.overrides:
            guess.options["baseline"] = max(starts, key=shared.__getitem__)


def _choices(guess: Guess) -> dict[str, str]:
    """A choice, if a column with values like its own says which option was right or pushed."""
    free = [name for name in guess.free() if guess.sizes[name] <= 1000]
    keys = [*free, *guess.free("constant")]

    def alike(choice: str, names: list[str]) -> str | None:
        own = guess.frame[choice].drop_nulls()
        fits = (
            n for n in names if n != choice and own.is_in(guess.levels(n)).sum() > 0.3 * len(own)
        )
        return next(fits, None)

    for tier, form in enumerate(_CHOICE):
        for choice in named(form, free):
            forms = _CORRECT[1:] if tier else _CORRECT[:1]
            right = [name for each in forms for name in named(each, keys)]
            # A column `correct` of yes and no is the outcome, and a label of the reply is one too.
            right = [n for n in right if not (guess.kinds[n] == "binary" and named(OUTCOME, [n]))]
            right = [
                n
                for n in right
                if not named(_VERDICT, [n])
                or guess.belongs_to(guess.item, n)
                or guess.count(guess.item) == guess.frame.height
            ]
            pushed = (
                named(_TARGET, keys) if guess.options.get("factors") or guess.study.factors else []
            )
            roles = {"correct": alike(choice, right), "target": alike(choice, pushed)}
            if not roles["target"] and not roles["correct"]:
                roles["correct"] = alike(choice, named("target", keys))
            options = named(r"options|shown|choices", guess.table.columns)
            if not roles["target"] and options:
                roles["target"] = next(iter(pushed), None)
            elif roles["target"] == "target" and not roles["correct"]:
                guess.doubts.append(
                    'If "target" is the right answer, give it as --correct instead.'
                )
            if not any(roles.values()):
                continue
            counts = named(r"(n|num)_(options|choices)", keys)
            roles |= {"options": options[0]} if options else {"n_options": next(iter(counts), None)}
            return {"choice": choice} | {role: name for role, name in roles.items() if name}
    return {}


def _from_words(guess: Guess) -> str | None:
    """For a verdict in words: whether it is the commonest one."""
    few = [name for name in guess.free("text") if guess.sizes[name] <= 8 and name != "file"]
    few = [name for name in few if not _is_fixed(guess, name)]
    few = [name for name in few if not named(f"{BOOKKEEPING}|{ERROR_COLUMN.pattern}", [name])]
    ranked = [*named(r"(\w+_)?label", few), *named(_VERDICT, few), *named(ANSWER, few), *few[::-1]]
    if not ranked:
        return None
    column, *others = dict.fromkeys(ranked)
    level = str(guess.frame[column].drop_nulls().mode().min())
    guess.doubts.insert(
        0,
        f"{quoted(column)} holds words ({listing(filter(None, guess.levels(column)))}), so the "
        "outcome is whether it is the commonest. Any SQL will do there"
        + (f", also on: {listing(others, 4)}." if others else "."),
    )
    name = snake_case(level)
    name = (
        name if re.fullmatch(r"[a-z]\w{2,}", name) and not guess.present([name]) else f"is_{name}"
    )
    return f"{name}={sql_name(column)} = {sql_text(level)}"
