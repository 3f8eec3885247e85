"""Substituting whole words, and leaving names alone."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from matchlift.harness.tasks.replay.edits.passages import Passage

# A letter of a script that puts spaces between words. Thai, Chinese and Japanese do not.
LETTER = r"[^\W\u0e00-\u0eff\u2e80-\u9fff\uf900-\ufaff]"
URL = r"https?://\S+"
# A key with spaces is told from a quotation by what comes before it.
JSON_KEY = r'"[\w.-]+"\s*:|(?:[{,]|(?m:^))[ \t]*"[\w. -]+"\s*:'
MARKUP = r"</?[\w.:-]+(?=/?>| [\w:-]+=)"
# Models write hyphens and spaces that do not break, and that look like the plain ones.
ALIKE = {"-": "[-\u2010\u2011]", " ": "[ \u00a0\u202f]"}


def whole(term: str) -> str:
    """A pattern for the term as whole words: in any case, unless it holds a capital."""
    body = "".join(ALIKE.get(letter) or re.escape(letter) for letter in term)
    body = body if term != term.lower() else f"(?i:{body})"
    before = f"(?<!{LETTER})" if re.match(LETTER, term[0]) else ""
    after = f"(?!{LETTER})" if re.match(LETTER, term[-1]) else ""
    return before + body + after


class Terms:
    """One substitution. It makes a single pass, so a new word is never substituted again."""

    def __init__(self, terms: Mapping[str, str], keep: Iterable[str] = ()) -> None:
        self.terms = dict(terms)
        # The longest term wins, and among equals the one that is spelt with a capital.
        self._order = sorted(terms, key=lambda term: (-len(term), term == term.lower()))
        starts = "".join(re.escape(case) for term in terms for case in _cases(term[0]))
        options = "|".join(f"({whole(term)})" for term in self._order)
        self._pattern = re.compile(f"(?=[{starts}])(?:{options})")
        self._keep = [re.compile(whole(phrase)) for phrase in keep]

    def find(self, passage: Passage, names: frozenset[str]) -> Iterator[tuple[int, int, str, str]]:
        """The start, end, term and new text of each match that is not in a name or kept phrase."""
        text = passage.text
        # Inside JSON, a value with no space in it is an identifier, and not prose.
        if passage.encoded and (text in names or (text.isascii() and " " not in text)):
            return
        guards = (*self._keep, *_guards(names))
        line, guarded = (0, -1), set[int]()
        for match in self._pattern.finditer(text):
            start, end = match.span()
            if end > line[1]:
                line = line_around(text, start, end)
                spans = (name.span() for guard in guards for name in guard.finditer(text, *line))
                guarded = {at for span in spans for at in range(*span)}
            if guarded.isdisjoint(range(start, end)):
                term = self._order[(match.lastindex or 1) - 1]
                if (new := _cased(self.terms[term], match[0], term)) != match[0]:
                    yield start, end, term, new


def line_around(text: str, start: int, end: int) -> tuple[int, int]:
    """Where the lines that hold this stretch start and end, without the last line break."""
    stop = text.find("\n", end)
    return text.rfind("\n", 0, start) + 1, len(text) if stop < 0 else stop


@lru_cache(maxsize=32)
def _guards(names: frozenset[str]) -> list[re.Pattern[str]]:
    """Names in running text. One that is also a plain word counts only where written as a name."""
    words = sorted(name for name in names if name.isalpha() and name[1:] == name[1:].lower())
    others = sorted(names.difference(words), key=len, reverse=True)
    patterns = [URL, JSON_KEY, MARKUP]
    if others:
        patterns.append(rf"(?<!\w)(?:{'|'.join(map(re.escape, others))})(?!\w)")
    if words:
        word = f"(?:{'|'.join(words)})"
        patterns += [
            rf"[`'\"]{word}[`'\"]",
            rf"(?m:^)[ \t*-]*{word}\**:",
            rf"\b{word}(?:[(=]|\.\w| (?:tool|function|field|argument|parameter)\b)",
            rf"\w\.{word}\b",
        ]
    return [re.compile(pattern) for pattern in patterns]


def _cases(letter: str) -> set[str]:
    return {letter, letter.upper()[0], letter.lower()[0]}


def _cased(new: str, old: str, term: str) -> str:
    """The new words in the case of the old: game to world makes Game into World."""
    if old == term:
        return new
    if old.isupper() and len(old) > 1:
        return new.upper()
    return new[:1].upper() + new[1:] if old[0].isupper() else new
