"""The sheet on which somebody checks a tag: drawn blind, and read back as they saved it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from matchlift.analysis.trails.texts import named_trails, spec_of
from matchlift.data.errors import InputError, quoted
from matchlift.data.files import write_durably
from matchlift.data.numbers import counted
from matchlift.data.runs.codes import MODEL_LABELLED
from matchlift.data.sheets import (
    in_cells,
    read_sheet,
    sheet_bytes,
    sheet_column,
    sheet_exists,
    short_hash,
    shuffled,
    write_sheet,
)
from matchlift.data.study.trails import Tag
from matchlift.data.trials import Trials, outcome_column
from matchlift.data.trials.columns import match_column
from matchlift.data.values import MISSING, as_text, parse_truths, trimmed

FORMAT = 1
# Trails of each kind on a sheet, by default.
DRAWN = 200
BY = "labelled_by"
SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")
# In a column of labels, "none" and "-" could as well mean no.
_UNLABELLED = sorted(MISSING - {"none", "nil", "-", "--", "–", "—"})
# Format, keywords, the trails drawn from, and the trail. Only the last differs between rows.
_ID = re.compile(r"v(\d{1,4})-([0-9a-f]{4})-([0-9a-f]{4})-([0-9a-f]{16})")


@dataclass(frozen=True)
class Label:
    """One row of a sheet. `keywords` and `population` are fingerprints from when it was drawn."""

    keywords: str
    population: str
    present: bool | None
    by_model: bool = False


def sheets(folder: Path, tag: str) -> list[Path]:
    """The tag's sheet in each form in which it has been saved."""
    paths = (folder / f"labels-{tag}{suffix}" for suffix in SUFFIXES)
    return [path for path in paths if path.is_file()]


def keywords_fingerprint(tag: Tag) -> str:
    lists = (tag.stems, tag.phrases, tag.exclude)
    return short_hash(("\n".join(sorted({word.lower() for word in words})) for words in lists), 4)


def population_fingerprint(trails: pl.DataFrame, tag: str) -> str:
    return short_hash(
        sorted(f"{i}{m}" for i, m in trails["id", outcome_column(tag)].iter_rows()), 4
    )


def draw_sheet(
    trials: Trials, tag: str, folder: Path, *, tagged: int, untagged: int
) -> tuple[Path, int]:
    """Write a shuffled sample that shows neither tag, model nor cell. Gives its path and size."""
    if held := sheets(folder, tag):
        raise sheet_exists(held[0])
    trails, mark = named_trails(trials), pl.col(outcome_column(tag))
    if trails.is_empty():
        raise InputError(
            f'No trial has reasoning in column "{spec_of(trials.study).column}", so there is '
            "nothing to label. Check trails.column."
        )
    # New keywords get a new sample: labels that shaped them would flatter them.
    keywords = keywords_fingerprint(spec_of(trials.study).tags[tag])
    seed = (str(trials.study.seed), keywords)
    pool = shuffled(trails, *seed, "draw")
    drawn = pl.concat([pool.filter(mark == 1).head(tagged), pool.filter(mark == 0).head(untagged)])
    drawn = shuffled(drawn, *seed, "order")
    sheet = drawn.select(
        (f"v{FORMAT}-{keywords}-{population_fingerprint(trails, tag)}-" + pl.col("id")).alias("id"),
        pl.lit("").alias("label"),
        *in_cells(drawn["text"], "text_{}"),
    )
    path = folder / f"labels-{tag}.csv"
    write_sheet(path, sheet)
    return path, len(sheet)


def sheet_to_fill(folder: Path, tag: str) -> Path:
    """The tag's sheet, if it is one that a grader can fill in."""
    held = sheets(folder, tag)
    if [path.suffix for path in held] != [".csv"]:
        raise InputError(
            f"A grader fills in {folder / f'labels-{tag}.csv'}, which must be the tag's only "
            "sheet. Draw it with `matchlift trails sample`, and move any other elsewhere."
        )
    return held[0]


def fill_sheet(path: Path, verdicts: Mapping[str, float | None], grader: str) -> int:
    """Write a model's 0 or 1 for each trail id, and give their number. No other label changes."""
    sheet = read_sheet(path, "label")
    ids, words = (sheet_column(path, sheet, name).fill_null("") for name in ("id", "label"))
    labels = dict(_read(path))
    authors = _authors(sheet).to_list()
    said = words.to_list()
    for row, name in enumerate(id_[-16:].lower() for id_ in ids):
        label, verdict = labels.get(name), verdicts.get(name)
        if label and verdict is not None and (label.present is None or label.by_model):
            said[row], authors[row] = "yes" if verdict else "no", f"{MODEL_LABELLED}: {grader}"
    texts = sheet.drop(match_column(sheet.columns, name) or name for name in ("id", "label"))
    filled = pl.DataFrame({"id": ids, "label": said, BY: authors}).hstack(
        texts.drop(BY, strict=False)
    )
    write_durably(path, sheet_bytes(filled))
    return sum(author.startswith(MODEL_LABELLED) for author in authors)


def _authors(sheet: pl.DataFrame) -> pl.Series:
    if BY not in sheet.columns:
        return pl.repeat("", sheet.height, eager=True)
    return trimmed(as_text(sheet[BY])).fill_null("")


def read_labels(paths: list[Path]) -> dict[str, Label]:
    """Every trail on the sheets, labelled or not, by its id."""
    labels: dict[str, Label] = {}
    files = " and ".join(map(str, paths))
    for path in paths:
        for name, label in _read(path):
            earlier = labels.get(name)
            if earlier is None or earlier.present is None:
                labels[name] = label
            elif label.present not in (None, earlier.present):
                raise InputError(
                    f"{files}: the trail whose id ends in {name} is labelled both yes "
                    "and no. Keep one label."
                )
    given = {label.present for label in labels.values()}
    if given == {True, None} and not any(label.by_model for label in labels.values()):
        raise InputError(
            f"{files}: every label is yes or empty. An empty label means not yet read, "
            "so write no where a trail lacks the reasoning."
        )
    return labels


def _read(path: Path) -> list[tuple[str, Label]]:
    sheet = read_sheet(path, "label")
    ids, words = (sheet_column(path, sheet, name) for name in ("id", "label"))
    truths = parse_truths(words.str.replace(r"^([01])[.,]0+$", "$1"))
    unread = truths.is_null() & ~words.str.to_lowercase().is_in(_UNLABELLED)
    if unread.any():
        rows = (f"row {row + 1}: {quoted(words[row])}" for row in unread.arg_true().head(3))
        raise InputError(
            f'{path}: column "label" is neither yes nor no in {counted(int(unread.sum()), "row")} '
            f"({', '.join(rows)}). Write yes or no, or leave the label empty."
        )
    return [
        _label(f"{path}, row {row}", name or "", truth, by.startswith(MODEL_LABELLED))
        for row, (name, truth, by) in enumerate(zip(ids, truths, _authors(sheet), strict=True), 1)
        if name or truth is not None
    ]


def _label(place: str, name: str, truth: float | None, by_model: bool) -> tuple[str, Label]:
    if (version := re.match(r"v(\d{1,4})-", name)) and int(version[1]) > FORMAT:
        raise InputError(
            f"{place} has format {version[1]}, and this matchlift reads format {FORMAT}. "
            "Upgrade matchlift."
        )
    found = _ID.fullmatch(name.lower())
    if found is None:
        raise InputError(
            f'{place}: {quoted(name)} in column "id" is not an id that `matchlift trails sample` '
            "wrote. Restore the id, or delete the row."
        )
    return found[4], Label(found[2], found[3], None if truth is None else bool(truth), by_model)
