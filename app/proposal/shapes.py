"""Tables with several trials in a row: `--each` and `--wide`."""

import re
import shlex
from contextlib import suppress

from matchlift.data.errors import InputError, listing
from matchlift.data.readers.reshape import as_list, reshaped, row_column
from matchlift.data.study import Columns, DataSpec, Outcome, Study
from matchlift.data.trials.names import BOOKKEEPING, MAYBE_REPETITION, REPETITION, SCORE
from matchlift.proposal.design import NO_ITEM
from matchlift.proposal.guess import CONTROL_WORDS, MODEL_FAMILY, Guess, named, variants
from matchlift.proposal.outcomes import OUTCOME, measured

# Lists that belong to one trial.
_WHOLE = (
    r"messages|conversations?|turns|history|choices|options|shown|tags|tool_calls"
    r"|.*(embedding|logprob)s?"
)
# After `score_`, these name what was compared. Other words may name what was measured.
_LETTERS = {*"abcdefgh", "left", "right"}


def guess_each(guess: Guess) -> None:
    """A list of records or scores, in a table that has no score of its own."""
    lists = []
    for column in guess.table if not guess.study.data.each else ():
        heads = [as_list(cell) for cell in column.drop_nulls().head(20).to_list()]
        first = next((each[0] for each in heads if each), None)
        if None not in heads and isinstance(first, dict | int | float):
            lists += [] if named(_WHOLE, [column.name]) else [column.name]
    if lists and named(OUTCOME, guess.free("binary", "number")):
        guess.doubts.append(f"--each makes a row for each element of a list in: {listing(lists)}.")
    elif lists:
        each = (named(rf"(\w+_)?({OUTCOME}|result|judge?ment)s?", lists) or lists)[:1]
        with suppress(InputError):
            guess.replace_table(reshaped(guess.table, Study(data=DataSpec(each=tuple(each)))))
            guess.options["each"] = each


def wide_columns(guess: Guess) -> tuple[str, list[str]] | None:
    """Columns of like values, headed by models or by conditions, and which of the two."""
    names = measured(guess)
    names += [
        name
        for name in guess.free("constant")
        if guess.numbers(name).is_in([0.0, 1.0]).fill_null(False).all()
    ]
    names = [name for name in guess.kinds if name in names and not named(BOOKKEEPING, [name])]
    controls = named(
        rf"(\w+_)?({CONTROL_WORDS})(_\w+)?|none|no_\w+", guess.free("binary", "number")
    )
    names = [name for name in guess.kinds if name in (*names, *controls)]
    if guess.study.data.wide or named(OUTCOME, names):
        return None
    models = [name for name in names if re.search(MODEL_FAMILY, name)]
    if not guess.model and len(models) > 1:
        return "model", _alike(guess, models[0], names)
    if len(runs := named(rf"({REPETITION}|{MAYBE_REPETITION})_?\d+", names)) > 1:
        return "repetition", runs
    if controls and not guess.options.get("factors") and not guess.study.factors:
        alike = _alike(guess, controls[0], names)
        # `baseline` beside one `score_after` is a starting value.
        if len(alike) > 1 and not named(r"(\w+_)?(after|final|post|end)(_\w+)?", alike):
            return "condition", alike
    for columns in _score_sets(guess, names) if guess.model else ():
        if columns.keys() <= _LETTERS:
            return _factor_name(guess), list(columns.values())
    # Without a model's column, `precision` and `recall` are still two measures.
    measures = named(r"(\w+_)?(precision|recall|length|count|rate|loss|confidence|total)", names)
    alike = _alike(guess, names[-1], names) if names and not measures else []
    return ("model", alike) if not guess.model and len(alike) == len(names) > 1 else None


def _score_sets(guess: Guess, names: list[str]) -> list[dict[str, str]]:
    """Columns on one scale that are named as one score, each under the word that sets it apart."""
    return [
        columns
        for stem, columns in variants(names).items()
        if named(rf"(\w+_)?({SCORE})s?", [stem])
        and len(_alike(guess, min(columns.values()), list(columns.values()))) == len(columns)
    ]


def _factor_name(guess: Guess) -> str:
    return "variant" if guess.present(["condition"]) else "condition"


def _cells_name(guess: Guess) -> str:
    return "cells" if guess.present(["score"]) else "score"


def doubt_wide(guess: Guess) -> None:
    """`score_polite` and `score_rude` may be conditions as well as two measures."""
    chosen = guess.options.get("outcome", [])
    if guess.study.data.wide or "baseline" in guess.options:
        return
    for found in _score_sets(guess, guess.free("binary", "number")):
        if set(chosen) & set(columns := list(found.values())):
            name = _factor_name(guess)
            flags = ["--wide", f"{name}={','.join(columns)}", "--outcome", _cells_name(guess)]
            guess.doubts.append(
                f"If {listing(columns, 4)} are one score under different conditions, give "
                f"{shlex.join([*flags, '--factor', f'{name}={columns[0]}'])}."
            )
            return


def _alike(guess: Guess, first: str, names: list[str]) -> list[str]:
    """Those on the first one's scale: yes or no as it is, or over much the same range."""
    spans = {}
    for name in names:
        values = guess.numbers(name).drop_nulls().sort()
        binary = guess.kinds[name] != "number"
        spans[name] = None if binary or values.is_empty() else (values[0], values[-1])
    if not (own := spans[first]):
        return [name for name in names if not spans[name]]
    reach = own[1] - own[0]
    return [
        name
        for name, span in spans.items()
        if span
        and span[0] >= own[0] - 2 * reach
        and span[1] <= own[1] + 2 * reach
        and span[1] - span[0] > reach / 5
    ]


def make_long(guess: Guess, name: str, columns: list[str]) -> Guess:
    """A fresh guess at the long table."""
    cells, row = _cells_name(guess), row_column(name)
    study = Study(
        data=DataSpec(wide={name: tuple(columns)}),
        columns=Columns(item=(row,)),
        outcomes={cells: Outcome()},
    )
    kept = {key: guess.options[key] for key in ("pattern", "each") if key in guess.options}
    options = kept | {"wide": {name: columns}, "outcome": [cells]}
    doubt = (
        f"The columns {listing(columns, 4)} are taken for {name}s. If each is a measure of its "
        "own, give them as --outcome."
    )
    return Guess(reshaped(guess.table, study), guess.study, options, [doubt], taken={cells, row})


def pair_rows(guess: Guess) -> None:
    """With no other item, the trials that came from one row of a wide table share one."""
    options = guess.options
    [name] = options["wide"]
    if options.get("factors", {}).keys() <= {name} and options.pop("independent", None):
        options["item"] = guess.item = [row_column(name)]
        guess.doubts.remove(NO_ITEM)
        guess.doubts.append(
            "No column seems to say which question a row is, so each row is taken for an item. If "
            "one does, give it as --item."
        )
