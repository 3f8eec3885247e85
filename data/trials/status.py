"""Which trials a status column calls valid, invalid or never collected."""

import re

import polars as pl

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.findings import FindingKind
from matchlift.data.trials import NOT_COLLECTED, OK
from matchlift.data.trials.columns import Rows, snake_case
from matchlift.data.trials.failures import ERROR_COLUMN
from matchlift.data.values import MISSING, labels, parse_truths

# Includes the finish reasons and the HTTP code of a complete reply.
_FINE = re.compile(
    r"ok(ay)?|valid|good|fine|success(ful)?|succeeded|complete(d)?|done|finished|parsed|scored"
    r"|submitted|answered|normal|no_?error|stop|end_turn|stop_sequence|eos(_token)?|tool_calls?|tool_use"
    r"|function_call|200(_ok)?"
)
_UNCOLLECTED = re.compile(r"(not_?|un)collected|not_run|pending|queued|planned")
_FAILED = re.compile(
    r"err|invalid|fail|malformed|illegal|truncat|refus|overflow|time_?d?_?out|length|max_tokens"
    r"|filter|unpars|exception|limit|empty|block|cancel|incomplete|crash|^exit_|^[45]\d\d$"
)
_REMEDY = "Name each value that does with --ok, or as ok = […] under [data] in the study."
_NEGATED = re.compile(r"(^|_)(no|not|non|without)_")

UNKNOWN = FindingKind(
    "status",
    "qualify",
    "Trials whose {column:quoted} is {words:quoted} were counted as invalid.",
    remedy="If some of these are valid, name every valid status with --ok.",
)


def read_status(rows: Rows) -> pl.Series:
    """`ok`, `not_collected` or the source's own word for what went wrong."""
    name = rows.study.columns.status
    if name is None:
        return rows.constant(OK)
    text = labels(rows.column(name, "--status")).fill_null("")
    if text.n_unique() > 1 or text[0]:
        words = {value: _word(value) for value in sorted(text.unique())}
        return text.replace(_meanings(rows, name, words))
    return rows.constant(OK)


def _word(value: str) -> str:
    return re.sub(r"[\s\-]+", "_", value.strip().casefold())


def _meanings(rows: Rows, name: str, words: dict[str, str]) -> dict[str, str]:
    uncollected = {value for value, word in words.items() if _UNCOLLECTED.fullmatch(word)}
    said = [value for value in words if value not in uncollected]

    if rows.study.data.ok is not None:
        accepted = {_word(value) for value in rows.study.data.ok}
        fine = {value for value in said if words[value] in accepted}
    else:
        blank = {value for value in said if not value or value.casefold() in MISSING}
        said = [value for value in said if value not in blank]
        flags = _flags(name, said)
        if flags:
            return dict.fromkeys(blank, OK) | dict.fromkeys(uncollected, NOT_COLLECTED) | flags
        fine = blank | {value for value in said if _FINE.fullmatch(words[value])}
    unknown = [value for value in said if value not in fine and not _FAILED.search(words[value])]
    if ERROR_COLUMN.fullmatch(snake_case(name)):
        unknown = []  # In a column of errors any message is one.
    verdicts = {"pass", "passed", "correct"} & set(words.values())
    if unknown and (not fine or (verdicts and rows.study.data.ok is None)):
        raise InputError(
            f"column {quoted(name)} (--status) holds {listing(map(quoted, said))}, and it is not "
            f"clear that any of them means a valid trial. {_REMEDY} Or leave out --status."
        )
    if unknown and rows.study.data.ok is None:
        rows.notice(UNKNOWN(column=name, words=unknown[:8]))
    causes = {value: value if value and value != OK else "invalid" for value in words}
    return causes | dict.fromkeys(fine, OK) | dict.fromkeys(uncollected, NOT_COLLECTED)


def _flags(name: str, values: list[str]) -> dict[str, str]:
    """A yes-or-no column says what it means by its name: `valid` or `refused`."""
    truths = parse_truths(pl.Series(values, dtype=pl.String))
    if not values or truths.has_nulls():
        return {}
    header = snake_case(name)
    bad = bool(_FAILED.search(header))
    good = any(_FINE.fullmatch(part) for part in header.split("_"))
    if bad == good or _NEGATED.search(header):
        raise InputError(
            f"column {quoted(name)} (--status) holds {listing(map(quoted, values))}, and its name "
            f"does not tell which means a valid trial. {_REMEDY}"
        )
    cause = header if bad else "invalid"
    return {v: OK if bool(t) == good else cause for v, t in zip(values, truths, strict=True)}
