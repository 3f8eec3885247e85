"""Finding a tag's keywords in text, and tags as outcomes."""

import unicodedata
from collections.abc import Iterable

import polars as pl

from matchlift.analysis.trails.texts import text_column, trail
from matchlift.data.errors import InputError
from matchlift.data.study import Study
from matchlift.data.study.resolve import resolve
from matchlift.data.study.trails import Tag
from matchlift.data.trials.columns import match_column

# Scripts in which a word may start or end anywhere.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}ー"
_EDGE = rf"[[^\p{{L}}\p{{N}}\p{{M}}]{_UNSPACED}]"
# Between the words of a phrase: spaces, hyphens and Markdown's emphasis.
_GAP = r"[\s\-‐‑_*]+"
# What stands in for an excluded word: no phrase can reach across it.
_HOLE = "\x00"


def add_tags(frame: pl.DataFrame, study: Study) -> tuple[pl.DataFrame, Study]:
    """A 0/1 column and a binary outcome for each tag; empty where a reply has no reasoning.

    Giving the result to this function again changes nothing.
    """
    spec = study.trails
    if spec is None or not spec.tags:
        return frame, study
    text = trail(text_column(frame, spec.column))
    marks = frame.select(
        tagged(text, tag).cast(pl.Int8).alias(name) for name, tag in spec.tags.items()
    )
    resolved = resolve(study, tags=True)
    for name in spec.tags:
        _refuse_overwriting(frame, marks[name])
    return frame.with_columns(marks), resolved


def _refuse_overwriting(frame: pl.DataFrame, marks: pl.Series) -> None:
    column = match_column(frame.columns, marks.name)
    if column is None:
        return
    held = frame[column]
    if held.dtype.is_nested() or not held.cast(pl.Float64, strict=False).equals(marks):
        raise InputError(
            f'The trials already have a column "{column}", with other values than the tag of '
            f"that name gives. Rename the tag, as in [trails.tags.{marks.name}_words]."
        )


def tagged(text: pl.Expr, tag: Tag) -> pl.Expr:
    """Whether the text holds one of the tag's keywords; null where the text is null."""
    return _without_exclusions(text, tag).str.contains(_pattern(tag))


def keywords_in(text: str, tag: Tag) -> list[str]:
    """The tag's stems and phrases that the text holds."""
    alone = [tag.model_copy(update={"stems": (stem,), "phrases": ()}) for stem in tag.stems]
    alone += [tag.model_copy(update={"stems": (), "phrases": (words,)}) for words in tag.phrases]
    found = pl.select(tagged(pl.lit(text), one).alias(str(i)) for i, one in enumerate(alone)).row(0)
    return [word for word, hit in zip((*tag.stems, *tag.phrases), found, strict=True) if hit]


def first_keyword(text: str, tag: Tag) -> int:
    """The index of the character at which the first keyword starts, or 0."""
    if tag.exclude:
        # Holes of the same length, so that places in the text stay where they were.
        for _ in range(2):
            for match in pl.select(pl.lit(text).str.extract_all(_excluded(tag))).item():
                text = text.replace(match, _HOLE * len(match), 1)
    byte = pl.select(pl.lit(text).str.find(_pattern(tag))).item()
    return len(text.encode()[: byte or 0].decode())


def _pattern(tag: Tag) -> str:
    stems = (_start(stem) + _words(stem) for stem in tag.stems)
    return "(?i)" + "|".join((*stems, *map(_whole, tag.phrases)))


def _without_exclusions(text: pl.Expr, tag: Tag) -> pl.Expr:
    if not tag.exclude:
        return text
    # Twice, as a match uses up the space that a second one right behind it needs. A double hole
    # gives that space back on both sides.
    return text.str.replace_all(_excluded(tag), 2 * _HOLE).str.replace_all(_excluded(tag), _HOLE)


def _excluded(tag: Tag) -> str:
    return "(?i)" + "|".join(map(_whole, tag.exclude))


def _whole(words: str) -> str:
    end = "" if _unspaced(words[-1]) else f"(?:e?s)?(?:{_EDGE}|$)"
    return _start(words) + _words(words) + end


def _start(words: str) -> str:
    return "" if _unspaced(words[0]) else f"(?:^|{_EDGE})"


def _unspaced(letter: str) -> bool:
    return bool(pl.select(pl.lit(letter).str.contains(f"[{_UNSPACED}]")).item())


def _words(words: str) -> str:
    parts = unicodedata.normalize("NFC", words).replace("-", " ").replace("_", " ").split()
    return _GAP.join("".join(map(_letter, part)) for part in parts)


def _letter(letter: str) -> str:
    """Either apostrophe, and an accent whether or not it is a character of its own."""
    if letter in "'’":
        return "['’]"
    return _either({letter, unicodedata.normalize("NFD", letter)})


def _either(spellings: Iterable[str]) -> str:
    return "(?:" + "|".join(sorted(pl.escape_regex(one) for one in spellings)) + ")"
