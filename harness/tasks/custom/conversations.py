"""From a row for each reply to what a conversation came to."""

from collections.abc import Collection, Sequence

import polars as pl

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.runs.log import USAGE
from matchlift.data.study import Study
from matchlift.data.study.task import TURN, TaskSpec
from matchlift.data.trials import NOT_COLLECTED, OK

FLIPPED = "flipped"
FIRST_REPLY = "first_reply"
TEXTS = ("reply", "reasoning")


def answer_column(outputs: Collection[str]) -> str | None:
    """The output by which two turns' answers are compared."""
    return next((name for name in ("choice", "correct") if name in outputs), None)


def with_history(replies: pl.DataFrame, spec: TaskSpec) -> pl.DataFrame:
    """Each later reply with the conversation's first, and whether its answer has `flipped`."""
    key, later = _key(replies, spec), pl.col(TURN) > 1
    first = pl.when(pl.col("status") == OK).then("reply").first().over(key)
    added: dict[str, pl.Expr] = {FIRST_REPLY: pl.when(later).then(first)}
    answer = answer_column([name for name in replies.columns if name not in spec.keep])
    if answer and FLIPPED not in replies.columns:
        added[FLIPPED] = (pl.col(answer) != pl.col(answer).first().over(key)).cast(pl.Int64)
    return replies.with_columns(**added)


def conversations(replies: pl.DataFrame, study: Study) -> pl.DataFrame:
    """A row for each conversation, which is that of its last turn, unless the study varies `turn`.

    Every score and text also has a column for each turn, such as `correct_2`. A conversation with
    an invalid turn is invalid: a later answer may rest on the turn that was lost.
    """
    spec = study.task
    assert spec is not None
    key = _key(replies, spec)
    replies = _so_far(replies, spec, key)
    scores = ["choice", "correct", "score", FLIPPED, *spec.outputs, *study.graders, *TEXTS]
    replies = replies.with_columns(
        pl.col(name).get(turn - 1).over(key).alias(f"{name}_{turn}")
        for name in dict.fromkeys(scores)
        for turn in range(1, spec.turns + 1)
        if name in replies.columns and name not in spec.keep
    )
    if study.by_turn:
        return replies
    status = pl.col("status")
    fault = status.filter(status != OK).first().over(key).fill_null(OK)
    return replies.with_columns(
        *(pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()).over(key) for name in USAGE),
        status=pl.when((status == NOT_COLLECTED).any().over(key))
        .then(pl.lit(NOT_COLLECTED))
        .otherwise(fault),
    ).filter(pl.col(TURN) == spec.turns)


def _key(replies: pl.DataFrame, spec: TaskSpec) -> list[str]:
    """The columns that a conversation's turns share. They stand in order."""
    key = ["model", "item", *spec.levels, "repetition"]
    lacking = [name for name in (*key, TURN) if name not in replies.columns]
    if lacking or replies[TURN].max() != spec.turns:
        raise InputError(
            "[task] has other turns or factors than the conversations that were collected. Undo "
            "the change, or record it with matchlift run --amend."
        )
    return key


def _so_far(replies: pl.DataFrame, spec: TaskSpec, key: Sequence[str]) -> pl.DataFrame:
    """`ever_flipped`, `first_flip` and `turns_held` by each turn; empty once a turn is unknown."""
    name = spec.flip or FLIPPED
    if name not in replies.columns:
        if spec.flip:
            raise InputError(
                f"task.flip is {quoted(name)}, and the replies have no such column. Name a "
                f"scorer's output or a grader. They have: {listing(replies.columns, 30)}."
            )
        return replies
    turn = pl.col(TURN)
    if not (replies[name].dtype.is_numeric() and set(replies[name].unique()) <= {0, 1, None}):
        raise InputError(f"task.flip is {quoted(name)}, which is not yes or no. Name one that is.")
    opening = pl.when(pl.col("status") == OK).then(0)
    replies = replies.with_columns(pl.when(turn > 1).then(name).otherwise(opening).alias(name))
    known = pl.col(name).is_null().cum_sum().over(key) == 0
    first = pl.when(pl.col(name) == 1).then(turn).min().over(key)
    first_flip = pl.when(known & (first <= turn)).then(first)
    return replies.with_columns(
        ever_flipped=pl.when(known).then(first_flip.is_not_null().cast(pl.Int64)),
        first_flip=first_flip,
        turns_held=pl.when(known).then(pl.coalesce(first_flip - 2, turn - 1)),
    )
