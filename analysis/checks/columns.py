"""The table's columns that the study gives no role, and what their names suggest."""

import re
from collections.abc import Iterator

import polars as pl

from matchlift.analysis.checks.context import Context
from matchlift.data.trials import names
from matchlift.data.trials.columns import named_columns

MOST_VALUES = 50
MOST_ROWS = 200_000


def _any_word(words: str) -> re.Pattern[str]:
    return re.compile(rf"(^|_)({words})s?(_|\d|$)")


# What an experimenter sets.
SETTING = _any_word(
    "temperature|temp|top_p|top_k|shot|fewshot|cot|condition|treatment|arm|variant|intervention"
    "|persona|framing|strategy|method|effort|experiment|setting|quantization"
    "|prompt_(type|style|name|format|version)|max_(new_|output_|completion_)?token"
)
# What may change between levels without being meant to.
NUISANCE = _any_word(
    "batch|run|day|date|week|month|session|wave|phase|order|temperature|temp|top_p|provider"
    "|endpoint|region|version|snapshot|seed|source|dataset|subset|split|task|topic|domain|category"
    "|difficulty|language|lang|judge|grader|rater|annotator|shot|seat|opponent|game"
)
# Such as judge_score or task_success.
RESULT = re.compile(
    r"_(score|rating|grade|verdict|result|outcome|success|correct|passed|solved|completed|won"
    r"|answer|choice|move|reply|response|output|status|error|token|text|length)s?$"
)
REPETITION = re.compile(f"{names.REPETITION}|{names.MAYBE_REPETITION}")
# When or where a row was written.
BOOKKEEPING = re.compile(
    r"(^|_)(id|idx|index|uuid|row|unnamed|time|timestamp|date|created|file|filename|path)(_|$)|^_?$"
)


def is_plain(column: pl.Series) -> bool:
    """Whether each value can be written as a label."""
    kind = column.dtype
    # Polars takes such a name for a pattern.
    if column.name.startswith("^") and column.name.endswith("$"):
        return False
    return not (kind.is_nested() or kind in (pl.Object, pl.Binary, pl.Duration, pl.Null))


def other_columns(context: Context) -> Iterator[pl.Series]:
    """The source's own columns that have no role, with a value for each row of the table."""
    trials = context.trials
    if context.from_harness:
        # The harness crosses its own columns; the rest of its log records replies.
        return
    taken = {*named_columns(trials.study), *trials.added}
    for column in trials.table.get_columns():
        if column.name not in taken and is_plain(column):
            yield column


def few_valued(context: Context, frame: pl.DataFrame) -> Iterator[pl.Series]:
    """Those that could be categories, with a value for each of these trials."""
    for column in other_columns(context):
        values = column.gather(frame["row"])
        if 1 < values.n_unique() <= MOST_VALUES:
            yield values


def some_items(frame: pl.DataFrame) -> pl.DataFrame:
    """A large table's trials on enough of its items to judge its columns by."""
    if frame.height <= MOST_ROWS:
        return frame
    kept = frame.filter(pl.col("item").hash() % (frame.height // MOST_ROWS + 1) == 0)
    return kept if kept["item"].n_unique() >= 20 else frame
