"""Errors and finish reasons that a table records in columns which the study does not name.

`unscored` makes invalid the trials that plainly got no reply, and the checks judge the rest.
"""

import re

import polars as pl

from matchlift.data.trials.columns import Rows, header_key, named_columns, snake_case
from matchlift.data.values import (
    blank_out,
    labels,
    parse_numbers,
    parse_truths,
    per_value,
    without_missing,
)

_FINISH = re.compile(
    r"(\w+_)?(finish|finished|stop|done)_?reason|incomplete_details_reason|finish(_type)?"
    r"|(termination|end|exit|stopping)_reason"
)
# A column with none of these holds codes, or says how a game ended, and vouches for nothing.
_FINISH_WORD = r"(?i)stop|end.?turn|eos|tool|function|length|token|limit|truncat|context|filter|err"
_AT_LIMIT = r"(?i)^(length|max_(output_|new_)?tokens)$"
_ENDINGS = (
    rf"{_AT_LIMIT}|^(stop(_sequence)?|end_turn|eos(_token)?|tool_(calls|use)|content_filter)$"
)
# No question, topic or verdict is likely to read like this.
_OUTAGE = re.compile(
    r"(?i)rate.?limit(ed|.?error|.exceeded|.reached)|too many requests|service unavailable"
    r"|bad gateway|connection.?(error|reset|refused)|(request|api).?(timed.?out|timeout|error)"
    r"|(error|http|status)\W{0,3}(code\W{0,3})?(429|50[0234]|529)\b"
)
_TRUNCATED = re.compile(r"((is|was)_)?(truncated|cut_off)|hit_(max_tokens|(token_)?limit)")
ERROR_COLUMN = re.compile(
    r"(\w+_)?(error|err|exception|traceback)s?"
    r"(_(message|msg|type|code|text|reason|info|details?|flag|occurred))?"
    r"|(\w+_)?(errored|timed_out)|failure_(reason|message)|(api|parse|parsing|request)_fail(ed|ure)"
)
# The call may have failed, or the model may have failed the task.
FAILED_COLUMN = re.compile(r"((is|has|run|call)_)?(failed|timeout|crashed)")
_STATUS = re.compile(r"((run|api|http|request|response|parse|call|exit)_)?(status|state)(_code)?")
_VALID = re.compile(
    r"(is_)?(valid|parsed)(_(response|output|answer|json|format))?"
    r"|(parse|parsing|api|request|call)_(ok|success|successful)"
)
REPLY_COLUMN = re.compile(
    r"((model|raw|llm|assistant|judge|grader|parsed|extracted)_)?"
    r"(reply|response|output|completion|generation|answer|prediction)(_text)?"
)
# What a script writes in place of the reply that it did not get.
_IN_PLACE_OF_REPLY = (
    r"^\s*(\$ERROR\$|(API[ _])?ERROR\b|\[(?i:(api[ _])?error|timeout)\b|[A-Z]\w+Error[:(]"
    r"|(?i:error(:| code: )))"
)
_NO_ERROR = r"(?i)^(ok|no.?error|success|false|no|0|200|\[\]|\{\})$"
_TECHNICAL = (
    r"(?i)(^|\b[a-z]*)error\b:|^(\w+_)?error(ed)?$|[a-z]error\b|exception|traceback|time.?d?.?out"
    r"|rate.?limit|\bapi\b|connection|overload|quota|cancel|abort|^[45]\d\d\b|(code|http).{0,3}[45]\d\d"
    r"|unpars|pars(e|ing)|malformed|empty|no.(answer|response|reply)|invalid"
    r"|^incomplete$|^exit_|truncat|^length$|max.?tokens|context.?(length|window|limit)"
)
# The service, and not the model, failed.
NO_SERVICE = (
    r"(?i)rate.?limit|too many requests|overload|quota|unavailable|gateway|connection"
    r"|(request|api|read|connect).?time.?d?.?out|(^|(error|code|http|status)\W{0,3})(429|50[234]|529)\b"
)
# A column with these tells how the model's own program failed.
_WRONG_PROGRAM = (
    r"(?i)assertion|(syntax|indentation|name)error|compil|wrong.answer|tests?.fail|time.limit.exc"
)
# Token limits are the check `truncation`'s.
_BAD_FINISH = (
    r"(?i)err|filter|safety|block|prohibit|malformed|recitation|cancel|abort|time.?out"
    r"|^(time|working|message|turn|cost|operator|custom)_limit$"
)


def recorded_failures(rows: Rows, frame: pl.DataFrame) -> list[pl.Series]:
    """The trials' columns `finish_reason`, `error` and `error_column`, where the table has any."""
    named = set(map(header_key, named_columns(rows.study)))
    finishes, errors = [], {}
    for name, kind in rows.table.schema.items():
        if header_key(name) in named or kind.is_nested() or kind in (pl.Object, pl.Binary):
            continue
        parts = [snake_case(part) for part in name.split(".")]
        words = {parts[-1], "_".join(parts[-2:])}
        forms = (_FINISH, _TRUNCATED, ERROR_COLUMN, FAILED_COLUMN, _STATUS, _VALID, REPLY_COLUMN)
        form = next((f for f in forms if any(map(f.fullmatch, words))), None)
        if form is None and kind == pl.String:
            form = _form_by_values(rows.table[name])
        if form is None:
            continue
        if form is REPLY_COLUMN:
            reply = rows.column(name, "a reply").cast(pl.String)
            failed = reply.str.contains(_IN_PLACE_OF_REPLY).fill_null(False)
            empty = ~reply.str.contains(r"\S").fill_null(False)
            # A plain `answer` is as often the key, which some questions lack.
            if parts[-1] != "answer" and holds_placeholder(empty, frame):
                reply = pl.select(pl.when(empty).then(pl.lit("(empty)")).otherwise(reply))[:, 0]
                failed |= empty
            if failed.any():
                errors[name] = blank_out(reply, ~failed)
            continue
        text = per_value(labels(rows.column(name, "a record of failures")), without_missing)
        if form is _FINISH:
            if text.unique().str.contains(_FINISH_WORD).any():
                finishes.append(text)
                errors[name] = blank_out(text, ~text.str.contains(_BAD_FINISH))
        elif form is _OUTAGE:
            failed = text.str.contains(_OUTAGE.pattern).fill_null(False)
            if holds_placeholder(failed, frame) and not _goes_with_items(failed, frame):
                errors[name] = blank_out(text, ~failed)
        elif form is FAILED_COLUMN:
            flags = _flagged(text, 1, f"{name} is true")
            if holds_placeholder(flags.is_not_null(), frame):
                errors[name] = flags
        elif form is _TRUNCATED:
            finishes.append(_flagged(text, 1, "length", "stop"))
        elif form is _VALID:
            errors[name] = _flagged(text, 0, f"{name} is false")
        elif form is _STATUS:
            failed = text.str.contains(_TECHNICAL).fill_null(False)
            vague = text.str.contains(r"(?i)^fail(ed|ure)?$").fill_null(False)
            if not text.str.contains("(?i)^pass").any() and holds_placeholder(vague, frame):
                failed |= vague
            if failed.any():
                errors[name] = blank_out(text, ~failed)
        elif (found := _errors(name, text)) is not None and not _marks_wrong_answers(found, frame):
            errors[name] = found
    columns = {}
    if finishes := [each for each in finishes if each.is_not_null().any()]:
        columns["finish_reason"] = pl.coalesce(map(pl.lit, finishes))
    if errors:
        columns["error"] = pl.coalesce(map(pl.lit, errors.values()))
        sources = (pl.when(each.is_not_null()).then(pl.lit(name)) for name, each in errors.items())
        columns["error_column"] = pl.coalesce(sources)
    return pl.select([each.alias(name) for name, each in columns.items()]).get_columns()


def _form_by_values(column: pl.Series) -> re.Pattern[str] | None:
    """Under any name, a column may hold the providers' own words for an ending or an outage."""
    values = column.filter(column.str.len_bytes().is_between(1, 200)).unique()
    if values.str.contains(_ENDINGS).all() and values.str.contains(_AT_LIMIT).any():
        return _FINISH if len(values) > 1 else None
    return _OUTAGE if values.str.contains(_OUTAGE.pattern).any() else None


def _goes_with_items(flags: pl.Series, frame: pl.DataFrame) -> bool:
    """Whether an item that has it has it in all of several rows, as with a question's topic."""
    items = frame.select("item", flag=flags).filter(pl.col("flag").any().over("item"))
    return bool(items["flag"].all() and items["item"].is_duplicated().any())


def _flagged(text: pl.Series, truth: int, word: str, otherwise: str | None = None) -> pl.Series:
    words = {float(truth): word, 1.0 - truth: otherwise}
    return parse_truths(text).replace_strict(words, default=None, return_dtype=pl.String)


def _errors(name: str, text: pl.Series) -> pl.Series | None:
    known = text.drop_nulls().unique()
    if not parse_truths(known).has_nulls():
        return _flagged(text, 1, f"{name} is true")
    numbers = parse_numbers(known)
    if not numbers.has_nulls():
        # Other numbers are a measurement, such as a standard error.
        is_code = ((numbers == 0) | (numbers == 200) | numbers.is_between(400, 599)).all()
        return blank_out(text, ~text.str.contains(r"^[45]\d\d$")) if is_code else None
    if known.str.contains(_WRONG_PROGRAM).any():
        return blank_out(text, ~text.str.contains(NO_SERVICE))
    return blank_out(text, text.str.contains(_NO_ERROR))


def holds_placeholder(flags: pl.Series, frame: pl.DataFrame) -> bool:
    """Whether these trials all have one score, and are not simply the trials that failed a task."""
    for value in frame.select(pl.selectors.starts_with("value:")) if flags.any() else ():
        scores, others = (value.filter(part).drop_nulls().unique() for part in (flags, ~flags))
        if len(scores) == 1 and (len(others) > 1 or scores[0] in others):
            return True
    return False


def _marks_wrong_answers(errors: pl.Series, frame: pl.DataFrame) -> bool:
    """A column such as `error_type` that is filled in exactly when the score is 0."""
    if errors.is_null().all() or errors.drop_nulls().unique().str.contains(_TECHNICAL).any():
        return False
    values = frame.select(pl.selectors.starts_with("value:"))
    return any((errors.is_not_null() == (value == 0)).all() for value in values)
