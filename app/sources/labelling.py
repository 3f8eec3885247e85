"""The blind sheet on which somebody labels an outcome, and its way back into the trials.

A row's id is a hash of its model, item and shown text. So it gives away none of them, outlasts a
change of row order or flags, and cannot pass to a reply that has changed.
"""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.numbers import counted, exact
from matchlift.data.sheets import in_cells, read_sheet, sheet_column, short_hash, shuffled
from matchlift.data.study import Outcome, Study
from matchlift.data.study.graders import YES_NO
from matchlift.data.study.resolve import all_outcomes
from matchlift.data.study.task import SO_FAR, TURN
from matchlift.data.trials import OK, Trials, invalid_column, outcome_column
from matchlift.data.trials.columns import find_column, match_column, used_columns
from matchlift.data.trials.labels import disagree
from matchlift.data.trials.where import kept_rows
from matchlift.data.values import as_text, labels, parse_numbers, without_missing

FORMAT = 1
FEWEST_ITEMS = 20
_LABEL = "label_"
_ID = re.compile(r"v(\d{1,4})-([0-9a-f]{16})")


def graded_texts(study: Study, outcome: str) -> list[str]:
    """The columns that the outcome's grader read; in a conversation, at the turns it rests on."""
    name = study.graded_by(outcome) or ""
    if name not in study.graders:
        return []
    shown = study.graders[name].shown
    if not (study.task and study.task.follow_ups):
        return list(shown)
    from matchlift.harness.tasks.custom.conversations import TEXTS

    used = set(used_columns(outcome, study.outcomes[outcome]) or [outcome])
    so_far = study.task.flip == name and bool(used & set(SO_FAR))
    turns = range(1, study.task.turns + 1)
    ends = [f"_{turn}" for turn in turns if f"{name}_{turn}" in used or (so_far and turn > 1)]
    if name in used or not ends:
        ends.append("")
    texts = [each + end for each in shown for end in (ends if each in TEXTS else [""])]
    return [*texts, TURN] if so_far and study.by_turn else texts


def draw_sheet(
    trials: Trials, outcome: str, shown: Sequence[str], items: int | None, replies: int | None
) -> tuple[pl.DataFrame, pl.Series]:
    """A random sample in a random order, and which of the trials it will label.

    It has so many `replies`, or else every valid trial of so many `items`, by default a fifth. A
    larger sample holds every smaller one. Equal replies of a model to an item are one row.
    """
    study, frame = trials.study, trials.frame
    columns = [find_column(trials.table.columns, name, "--show") for name in shown]
    for name in (study.columns.model, *study.factors, outcome):
        if found := match_column(columns, name):
            raise InputError(
                f"The sheet would show {quoted(found)}, and not be blind. Give --show only "
                "for what a label needs, such as the question and the reply."
            )
    frame = frame.filter(pl.col("status") == OK if "status" in frame.columns else "collected")
    # Of a mixed study, only the kinds of item that have this outcome.
    frame = frame.filter(
        pl.col(outcome_column(outcome)).is_not_null() | pl.col(invalid_column(outcome))
    )
    if not replies:
        every = frame.select(id="item").unique()
        count = items or max(math.ceil(every.height / 5), FEWEST_ITEMS)
        drawn = shuffled(every, str(study.seed), "items").head(count)["id"]
        frame = frame.filter(pl.col("item").is_in(drawn.implode()))
    table = trials.table
    ids, texts = _ids(table, study, columns), table.select(_text(table[name]) for name in columns)
    sheet = pl.concat([ids.to_frame("id"), texts], how="horizontal")[frame["row"].unique()]
    sheet = shuffled(sheet.unique("id"), str(study.seed), "order").slice(0, replies)
    labelled = ids.gather(trials.frame["row"]).is_in(sheet["id"].implode())
    blind = sheet.select(
        pl.format(f"v{FORMAT}-{{}}", "id").alias("id"),
        pl.lit("").alias(_LABEL + outcome),
        *(part for name in columns for part in in_cells(sheet[name], f"{_braced(name)} ({{}})")),
    )
    return blind, labelled


def wanted_labels(trials: Trials, outcome: str) -> str:
    """What to write in the sheet. A number is read as a score, even if a verdict is that number."""
    verdicts = trials.study.verdicts_of(outcome)
    if not verdicts or verdicts == YES_NO:
        return "yes or no" if trials.scale(outcome).is_share else "a score on its scale"
    if parse_numbers(pl.Series(list(verdicts)), None).is_null().all():
        return f"the grader's verdict ({listing(verdicts, len(verdicts))})"
    scores = [f"{exact(score)} for {word}" for word, score in verdicts.items()]
    return f"the score of the grader's verdict ({listing(scores, 10)})"


def with_sheet(table: pl.DataFrame, study: Study, *paths: Path) -> tuple[pl.DataFrame, Study]:
    """The table with the sheets' labels as columns, and the study with those as its `label`s."""
    columns: dict[str, pl.Series] = {}
    for path in paths:
        for own in _read_labels(table, study, path):
            if (earlier := columns.get(own.name)) is None:
                columns[own.name] = own
                continue
            verdicts = study.verdicts_of(own.name.removeprefix(_LABEL))
            if clashes := disagree(earlier, own, verdicts).sum():
                raise InputError(
                    f"{path} and an earlier sheet differ in {quoted(own.name)} for "
                    f"{counted(int(clashes), 'trial')}. Keep one label for each reply."
                )
            columns[own.name] = earlier.fill_null(own)
    named = {column.removeprefix(_LABEL): Outcome(label=column) for column in columns}
    for name, spec in study.overrides.items():
        named[name] = named.get(name, spec).model_copy(update=spec.model_dump(exclude_unset=True))
    return table.with_columns(columns.values()), study.with_overrides(named)


def _read_labels(table: pl.DataFrame, study: Study, path: Path) -> list[pl.Series]:
    """The sheet's columns of labels, with a row for each of the table's."""
    if not path.is_file():
        raise InputError(f"The label sheet {path} is not there. Correct --label-sheet.")
    if study.column:
        table = kept_rows(table, study).table
    outcomes = all_outcomes(study)
    sheet = read_sheet(path, *(_LABEL + name for name in outcomes))
    found = {name: _LABEL + name for name in outcomes if match_column(sheet.columns, _LABEL + name)}
    if not found:
        raise InputError(
            f"{path} has no column of labels for an outcome of this analysis, such as "
            f"{quoted(_LABEL + next(iter(outcomes)))}. It has: {listing(sheet.columns)}."
        )
    shown = [name for name in sheet.columns if name in table.columns and name not in found.values()]
    given = pl.DataFrame(
        _written(sheet_column(path, sheet, column), study.verdicts_of(name)).alias(column)
        for name, column in found.items()
    )
    given = given.with_columns(id=sheet_column(path, sheet, "id"))
    given = given.filter(pl.any_horizontal(pl.col(list(found.values())).is_not_null())).unique()
    if given.is_empty():
        raise InputError(
            f"{path} has no labels yet. Fill in {listing(found.values())} and save it."
        )
    given = given.with_columns(id=pl.Series([_id(path, word) for word in given["id"]]))
    ids = _ids(table, study, [name for name in shown if name != "id"])
    _check_ids(path, given["id"], ids)
    joined = ids.to_frame("id").join(given, on="id", how="left", maintain_order="left").drop("id")
    return joined.get_columns()


def _written(label: pl.Series, verdicts: Iterable[str]) -> pl.Series:
    """Null for no label. A verdict such as `none` is one, though it elsewhere means no value."""
    is_verdict = label.str.to_lowercase().is_in([word.strip().lower() for word in verdicts])
    return label.zip_with(is_verdict.fill_null(False), without_missing(label))


def _braced(name: str) -> str:
    return name.replace("{", "{{").replace("}", "}}")


def _text(column: pl.Series) -> pl.Series:
    return as_text(column).fill_null("")


def _ids(table: pl.DataFrame, study: Study, shown: Sequence[str]) -> pl.Series:
    named = (
        match_column(table.columns, name) for name in (study.columns.model, *study.columns.item)
    )
    keys = [labels(table[name]).fill_null("") for name in named if name]
    texts = [_text(table[name]).str.replace_all("\r\n", "\n") for name in sorted(shown)]
    ids = pl.Series([short_hash(row) for row in zip(*keys, *texts, strict=True)], dtype=pl.String)
    if not study.data.independent:
        return ids
    # A label that passed to every run with its text would favour the commonest replies.
    numbered = ids.to_frame("id").with_columns(n=pl.int_range(pl.len()).over("id").cast(pl.String))
    return pl.Series([short_hash(row) for row in numbered.iter_rows()], dtype=pl.String)


def _id(path: Path, word: str | None) -> str:
    found = _ID.fullmatch((word or "").lower())
    if found is None:
        raise InputError(
            f'{path}: {quoted(word or "")} in column "id" is no id that `matchlift sheet` wrote. '
            "Restore the id, or delete the row."
        )
    if int(found[1]) > FORMAT:
        raise InputError(
            f"{path} has format {found[1]}, and this matchlift reads format {FORMAT}. Upgrade it."
        )
    return found[2]


def _check_ids(path: Path, given: pl.Series, known: pl.Series) -> None:
    if len(twice := given.filter(given.is_duplicated())):
        raise InputError(f"{path}: the row whose id ends in {twice[0]} has two labels. Keep one.")
    if len(lost := given.filter(~given.is_in(known.implode()))):
        raise InputError(
            f"{path}: no trial matches {counted(len(lost), 'labelled row')}, such as the one whose "
            f"id ends in {lost[0]}. Give the trials, --model and --item or --independent that the "
            "sheet was drawn with, and keep its columns of text under their headers."
        )
