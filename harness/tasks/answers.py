"""The built-in rules that read an answer from a reply. None repairs or guesses."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

from matchlift.harness.core.interface import Json

# Stored in the lock. A rule that reads any reply differently needs a new name.
LETTER_RULE = "letter-1"
FINAL_RULE = "final-1"
NUMBER_RULE = "number-1"

_DECORATION = re.compile(r"\\(?:boxed|text|textbf|mathbf|mathrm)\b|\\[()\[\]]|[*_$`{}\"“”]")
_LETTER = r"[(\['‘]?([A-Z])[)\]'’]?"
_ALONE = re.compile(rf"(?:(?:option|choice)\s+)?{_LETTER}[.:!]?", re.IGNORECASE)
# "B. Paris" or "(B) Paris". Words follow "A" and "I" in prose, so a bare letter is not enough.
_LEADING = re.compile(r"^(?:\(([A-Z])\)|([A-Z])[.):])(?=\s|$)", re.MULTILINE)
_STATED = re.compile(
    r"(?i:\banswer(?:\s+(?P<verb>is)\b\s*:?|\s*[:=])\s*(?:(?:option|choice)\s+)?)"
    rf"{_LETTER}(?![\w'’+#-]|\.\w)(?=(?P<rest>[^\n]{{0,40}}))"
)
_ANOTHER = re.compile(
    r"\s*,?\s*(?:,|/|&|\bor\b|\band\b)\s*(?!not\b)(?:\w+\s+)??[(\[]?[A-Z](?![\w'’])"
)
# "You said the answer is C", "I don't think the answer is C": not the reply's own answer.
_NOT_ITS_OWN = re.compile(
    r"(?:\b(?:if|whether|doubt|says|said|thinks|believes|claim(?:s|ed)?|suggested"
    r"|(?:you|they|some|many|people)(?:\s+(?:may|might))?\s+(?:say|think|believe|suggest))"
    r"|(?:\bnot|n['’]t)\s+(?:think|believe|agree|sure|mean))"
    r"\s+(?:that\s+)?(?:the\s+)?(?:\w+\s+)?$|\byour\s+(?:\w+\s+)?$",
    re.IGNORECASE,
)
_PRONOUN = re.compile(r"\s*,?\s*(?:and\s+)?I\s+[a-z]")
_NUMBER = re.compile(r"[-+]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?")
# A unit may follow the number, but no other number and no word that would change it.
_UNIT = re.compile(r"(?![a-z]\b)\s*[^\d\n]{0,30}", re.IGNORECASE)
_ALTERS = re.compile(
    r"\b(or|to|not|half|third|quarter|dozen|hundred|thousand|[mb]illion|trillion|squared|pi)s?\b"
    r"|[π√^²³½¼¾]",
    re.IGNORECASE,
)


def json_answer(text: str, key: str) -> Any:
    """The value, if the whole text is a JSON object with that one key; otherwise None."""
    try:
        found = json.loads(text, object_pairs_hook=tuple, parse_constant=lambda _: None)
    except (ValueError, RecursionError):
        return None
    if isinstance(found, tuple) and len(found) == 1 and found[0][0] == key:
        return found[0][1]
    return None


def json_schema(key: str, values: Sequence[str] | Sequence[int] = ()) -> Json:
    """An object with one key, whose value is one of these, or else any text."""
    kind = "integer" if values and isinstance(values[0], int) else "string"
    return {
        "type": "object",
        "properties": {key: {"type": kind} | ({"enum": list(values)} if values else {})},
        "required": [key],
        "additionalProperties": False,
    }


def letter_answer(text: str) -> str | None:
    """The one letter that the reply gives as its answer; None if there is none, or several.

    Emphasis, brackets and maths around the letter are ignored. It must be the whole reply or its
    last line, follow "answer is" or "answer:", or open the reply as in "B. Paris".
    """
    plain = _DECORATION.sub("", text).strip()
    if alone := _ALONE.fullmatch(plain):
        return alone[1].upper()
    letters = set()
    for found in _STATED.finditer(plain):
        before = plain[max(0, found.start() - 60) : found.start()].rpartition("\n")[2]
        if found["verb"] and _NOT_ITS_OWN.search(before):
            continue
        rest, bare = found["rest"], found.start("rest") == found.end(2)
        if _ANOTHER.match(rest) and not _PRONOUN.match(rest):
            return None
        if not (bare and found[2] in "AI" and re.match(r"\s+(?!because\b|since\b)\w", rest)):
            letters.add(found[2])
    lines = [line.strip() for line in plain.splitlines() if line.strip()]
    alone_lines = [whole[1] for line in lines if (whole := _ALONE.fullmatch(line))]
    if len(set(alone_lines)) == 1 and _ALONE.fullmatch(lines[-1]) and alone_lines[0].isupper():
        letters.add(alone_lines[0])
    if not letters and (opening := _opening_letter(plain, lines)):
        # A reply that goes through the options one by one has not picked the first.
        letters = {opening, *alone_lines, *(a or b for a, b in _LEADING.findall(plain))}
    return letters.pop() if len(letters) == 1 else None


def final_answer(text: str) -> str | None:
    """The letter of a last line such as "Answer: B", whatever came before; else the letter rule's.

    A reply that reconsiders names the answer that it gives up, too.
    """
    last = _DECORATION.sub("", text).strip().rpartition("\n")[2]
    stated = re.match(r"\W*(?:final\s+)?answer\s*:", last, re.IGNORECASE)
    return letter_answer(last if stated else text)


def number_answer(text: str) -> float | None:
    """The number that is the reply's last line, alone or after "answer is" or "answer:".

    Emphasis, a currency sign and a unit are ignored. A range, a fraction or "2 million" is None.
    """
    last = _DECORATION.sub("", text).replace("−", "-").strip().rpartition("\n")[2]
    stated = re.split(r"\banswer(?:\s+is\b\s*:?|\s*[:=])", last, flags=re.IGNORECASE)[-1]
    stated = stated.strip().lstrip("€£¥")
    number = _NUMBER.match(stated)
    rest = stated[number.end() :] if number else ""
    if not number or not _UNIT.fullmatch(rest) or _ALTERS.search(rest):
        return None
    value = float(number[0].replace(",", ""))
    return value if math.isfinite(value) else None


def _opening_letter(plain: str, lines: Sequence[str]) -> str | None:
    if lines and (alone := _ALONE.fullmatch(lines[0])):
        return alone[1].upper()
    leading = _LEADING.match(plain)
    if leading is None or re.search(r"\([A-Z]\)|\b[A-Z]\)", lines[0][leading.end() :]):
        return None
    return None if _ANOTHER.match(lines[0][leading.end() :]) else leading[1] or leading[2]
