"""Battles: each row shows two models in an order, and says which won."""

from collections.abc import Mapping

import polars as pl

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.study import Columns, Study
from matchlift.data.trials.columns import Rows, snake_case
from matchlift.data.values import blank_out, labels, per_value, without_missing

PROMPT = "prompt"
_TIE = r"^(tie[sd]?|drawn?|equal(ly)?|even|same|both|neither|no_preference)(_|$)|^both(bad|good)$"
_SIDES = {"left": 1.0, "first": 1.0, "a": 1.0, "right": 0.0, "second": 0.0, "b": 0.0}


def with_battle_roles(rows: Rows) -> Study:
    """A battle is a trial of the model on the left. Those on one item or prompt are a cluster."""
    study, roles = rows.study, rows.study.columns
    if not (study.pairwise or study.winner):
        return study
    if not (study.pairwise and study.winner):
        raise InputError(
            "battles need both --pairwise LEFT,RIGHT, the columns of the two models in the order "
            "shown, and --winner COL."
        )
    if study.outcomes or study.factors or study.statistic or len(roles.item) > 1:
        raise InputError(
            "--pairwise rates models by who won, so it takes no outcome, factor, formula or "
            "statistic, and at most one --item. To rate them in each condition, give --by COL."
        )
    default = Columns().item
    shared = [roles.cluster, *(roles.item if roles.item != default else ())]
    shared += [name for name in (*default, PROMPT) if rows.has(name)]
    cluster = next(filter(None, shared), None)
    roles = roles.model_copy(
        update={"model": study.pairwise[0], "item": default, "cluster": cluster}
    )
    return study.model_copy(update={"columns": roles}).with_data(independent=True)


def read_battles(rows: Rows, valid: pl.Series) -> list[pl.Series]:
    """The `opponent`, and `won`: 1 if the left model won, 0.5 for a tie, null with no verdict."""
    if not (rows.study.pairwise and rows.study.winner):
        return []
    names = rows.study.pairwise
    left, right = (rows.key(name, "a model in --pairwise") for name in names)
    merged = rows.one_spelling(pl.concat([left, right]))
    # The left column's spelling stands, since the trials are already named for it.
    spellings = pl.DataFrame({"merged": merged.head(len(left)), "left": left}).unique("merged")
    right = merged.slice(len(left)).replace(spellings["merged"], spellings["left"])
    winner = labels(rows.column(rows.study.winner, "--winner"))
    winner = blank_out(per_value(winner, without_missing), ~valid)
    word = per_value(winner, lambda text: pl.Series([snake_case(t) for t in text], dtype=pl.String))
    tie = pl.when(word.str.contains(_TIE)).then(0.5)
    is_left, is_right = (pl.lit(winner == side).cast(pl.Float64) for side in (left, right))
    readings = pl.select(
        name=pl.when(is_left + is_right > 0).then(is_left / (is_left + is_right)).otherwise(tie),
        side=pl.coalesce(word.replace_strict(_sides(names), default=None), tie),
    )
    won = min(readings, key=pl.Series.null_count)
    if (unread := won.is_null() & winner.is_not_null()).any():
        raise InputError(
            f"column {quoted(winner.name)} (--winner) names neither side in "
            f"{rows.place(unread, winner)}. Give the winning model's name in every row, or else "
            f"its side: {listing(dict.fromkeys([*names, 'left', 'right']))}. Write tie for a tie. "
            f'For no verdict, give --missing {winner.name}=VALUE; --column "NAME=SQL" recodes.'
        )
    if won.name == "name":
        # Where a model beat itself, its name does not say on which side.
        won = blank_out(won, ((winner == left) & (left == right)).fill_null(False))
    if won.is_null().all():
        raise InputError(f"column {quoted(winner.name)} (--winner) is empty. Name another.")
    return [right.alias("opponent"), won.alias("won")]


def _sides(columns: tuple[str, str]) -> Mapping[str, float]:
    """The columns' own names, and their last words as in model_a, come before the usual words."""
    left, right = map(snake_case, columns)
    endings = {name.rpartition("_")[2]: score for name, score in ((left, 1.0), (right, 0.0))}
    sides = _SIDES | {end: score for end, score in endings.items() if end in _SIDES}
    return sides | {"model_a": sides["a"], "model_b": sides["b"], left: 1.0, right: 0.0}
