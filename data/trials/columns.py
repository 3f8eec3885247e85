"""Find the columns that a study names, and read the kept rows of each."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from matchlift.data.errors import InputError, listing, quoted, suggestion
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.formula import parse_formula
from matchlift.data.messages import word
from matchlift.data.numbers import counted
from matchlift.data.statistics import built_in_statistics
from matchlift.data.study import Outcome, Study, unlogged
from matchlift.data.values import folded, labels, scattered

MISSING_LABELS = ("NA", "N/A", "NaN", "nan", "<NA>", "#N/A", "NULL", "null")

FILLED = FindingKind(
    "derived-outcome",
    "qualify",
    "{flag} {sql:quoted} has a value in {n:#row} where {column:quoted} is empty, such as "
    "row {row}.",
    "That value is used like any other.",
    remedy="If it should be empty too, start with CASE WHEN {column:quoted} IS NULL THEN NULL.",
)
LOOKS_MISSING = FindingKind(
    "labels",
    "qualify",
    "Column {column:quoted} ({purpose}) has what looks like a missing value, {label:quoted}, in "
    "{n:#row}, such as row {row}.",
    "It was read as a label like any other.",
    remedy="If it is not one, fill it in or leave those rows out with --where.",
)
SPELLED_TWICE = FindingKind(
    "labels",
    "qualify",
    "Column {column:quoted} has labels that differ only by case or spaces: {labels:quoted}.",
    "They were kept apart.",
    remedy="Spell them alike, or say under [data] in the study: merge_labels = [{column:quoted}] "
    "if they are the same, distinct_labels = [{column:quoted}] if they are not.",
)


def header_key(name: str) -> str:
    """What is left of a header when case, spaces, hyphens and underscores are set aside."""
    return re.sub(r"[\s_\-\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())


def snake_case(name: str) -> str:
    """A header's words, for telling what it is from them: `finishReason` as `finish_reason`."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip("_").casefold()


def match_column(columns: Sequence[str], name: str) -> str | None:
    """The header that `name` means: itself, or the only one that differs in case or spacing."""
    if name in columns:
        return name
    found = [column for column in columns if header_key(column) == header_key(name)]
    if len(found) > 1:
        raise InputError(
            f"column {quoted(name)} could be any of {listing(map(quoted, found))}. "
            "Spell it exactly as one of them, or rename the others."
        )
    return found[0] if found else None


def find_column(columns: Sequence[str], name: str, purpose: str, remedy: str = "") -> str:
    """As `match_column`, for a column that must be there."""
    found = match_column(columns, name)
    if found is None:
        raise InputError(
            f"there is no column {quoted(name)} ({purpose}). The columns are: "
            f"{listing(columns, 30)}.{suggestion(name, columns)}{remedy and ' '}{remedy}"
        )
    return found


def named_columns(study: Study) -> list[str]:
    """Every column that the study names, `where` apart."""
    roles = study.columns
    names = [*roles.item, *roles.by_columns, *study.factors, *study.outcomes]
    names += study.data.map or ()
    names += [name for typed, spec in study.outcomes.items() for name in used_columns(typed, spec)]
    names += [name for _, name in roles if isinstance(name, str)]
    specs = (*study.outcomes.values(), *study.overrides.values())
    names += [spec.baseline for spec in specs if spec.baseline]
    names += [unlogged(text)[0] for text in (*(study.trend or ()), *(study.trait or ()))]
    names += study.subgroup_columns.values()
    names += [study.composite.task] if study.composite and study.composite.task else []
    names += [*(study.column or ()), *columns_in(study.retried)]
    if study.formula:
        formula = parse_formula(study.formula)
        names += [*formula.outcome.columns, *formula.columns]
    names += [name for statistic in built_in_statistics(study) for name in statistic.columns]
    names += filter(None, [*(study.pairwise or ()), study.winner])
    return list(dict.fromkeys([*names, *source_columns(study, names)]))


def used_columns(outcome: str, spec: Outcome) -> list[str]:
    """The columns that an outcome's definition uses."""
    return columns_in(spec.sql or outcome.partition("=")[2])


def columns_in(sql: str | None) -> list[str]:
    """The columns that a user's SQL names. A fault in it is told when it is evaluated."""
    if not sql:
        return []
    from matchlift.data.trials.sql import Expression  # slow to load, and seldom needed

    try:
        return [mention.name for mention in Expression(sql, "").mentions]
    except InputError:
        return []


def source_columns(study: Study, names: Iterable[str]) -> list[str]:
    """These names, with the columns that it is worked out from in place of each `--column`."""
    sources = list(names)
    for derived, sql in reversed((study.column or {}).items()):
        if kept := [name for name in sources if header_key(name) == header_key(derived)]:
            sources = [name for name in sources if name not in kept] + columns_in(sql)
    return list(dict.fromkeys(sources))


@dataclass
class Rows:
    """The rows of a table that a study keeps, and what was noticed while reading them."""

    table: pl.DataFrame
    index: pl.Series
    study: Study
    findings: list[Finding] = field(default_factory=list)
    read: set[str] = field(default_factory=set)

    def has(self, name: str) -> bool:
        return match_column(self.table.columns, name) is not None

    def column(self, name: str, purpose: str, remedy: str = "") -> pl.Series:
        """The kept rows of a column, under the study's spelling of its name."""
        header = find_column(self.table.columns, name, purpose, remedy)
        column = self._kept(header).alias(name)
        for twin in self.table.columns if column.has_nulls() else ():
            if twin == header or header_key(twin) != header_key(header):
                continue
            there = self._kept(twin).is_not_null()
            if there.any() and not (there & column.is_not_null()).any():
                raise InputError(
                    f"column {quoted(header)} ({purpose}) is spelled {quoted(twin)} in "
                    f"{self.place(there)}. Spell it one way, or rename one of them."
                )
        return column

    def column_or_sql(self, text: str, flag: str, wanted: pl.Series) -> pl.Series:
        """The column of that whole name if there is one, or else `text` as SQL."""
        return self.column(text, flag) if self.has(text) else self.sql(text, flag, wanted)

    def sql(self, text: str, flag: str, wanted: pl.Series) -> pl.Series:
        """An expression's value in each kept row that is `wanted`, and null in the others."""
        from matchlift.data.trials.sql import Expression

        expression = Expression(text, flag)
        table = self.table[self.index.filter(wanted)]
        columns = expression.columns(table, self.study.data.decimal)
        values = expression.apply(columns, table.height)
        for column in () if expression.minds_empty else {c.name: c for c in columns}.values():
            filled = scattered(column.is_null() & values.is_not_null(), wanted)
            if filled.any():
                self.notice(FILLED(flag=flag, sql=text, column=column.name, **self.first(filled)))
        return scattered(values, wanted).alias(text)

    def _kept(self, header: str) -> pl.Series:
        self.read.add(header)
        column = self.table[header]
        return column if len(column) == len(self.index) else column.gather(self.index)

    def constant(self, value: str | bool | None) -> pl.Series:
        return pl.repeat(value, len(self.index), eager=True)

    def place(self, bad: pl.Series, column: pl.Series | None = None) -> str:
        """How many rows are `bad` and which, counted from 1 below the header, with their values."""
        at = bad.fill_null(False).arg_true()
        shown = [
            f"row {self.index[i] + 1}" + ("" if column is None else f": {quoted(column[i])}")
            for i in at.head(3)
        ]
        return f"{counted(len(at), 'row')} ({', '.join(shown)}{', …' if len(at) > 3 else ''})"

    def first(self, bad: pl.Series) -> dict[str, Any]:
        """For a finding: the count `n` of the rows that are `bad`, and the first one's `row`."""
        at = bad.fill_null(False).arg_true()
        return {"n": len(at), "row": self.index[at[0]] + 1}

    def notice(self, finding: Finding) -> None:
        if finding not in self.findings:
            self.findings.append(finding)

    def complete(self, text: pl.Series, purpose: str, remedy: str = "") -> pl.Series:
        """Labels that every trial must have."""
        if text.has_nulls():
            raise InputError(
                f"column {quoted(text.name)} ({purpose}) is empty in {self.place(text.is_null())}. "
                f"Fill it in, or leave those rows out with --where.{remedy and ' '}{remedy}"
            )
        absent = text.is_in(MISSING_LABELS)
        if absent.any() and self.study.factors.get(text.name) not in MISSING_LABELS:
            seen = {"column": text.name, "purpose": purpose, "label": text.filter(absent)[0]}
            self.notice(LOOKS_MISSING(**seen, **self.first(absent)))
        return text

    def without(self, left_out: pl.Series) -> "Rows":
        """These rows less some, with the same findings."""
        return replace(self, index=self.index.filter(~left_out))

    def key(self, name: str, purpose: str, remedy: str = "", *, ids: bool = False) -> pl.Series:
        """A complete column of labels, each spelled one way."""
        text = self.complete(labels(self.column(name, purpose, remedy)), purpose)
        return self.one_spelling(text, ids=ids)

    def one_spelling(self, text: pl.Series, *, ids: bool = False) -> pl.Series:
        """Settle labels that differ only by case or spaces. Ids may, so those only warn."""
        source, name = self.study.data, str(text.name)
        if match_column(source.distinct_labels or (), name):
            return text
        distinct = text.drop_nulls().unique()
        twins = distinct.filter(folded(distinct).is_duplicated())
        if twins.is_empty():
            return text
        uses = text.filter(text.is_in(twins.implode())).alias("label").value_counts()
        uses = uses.with_columns(key=folded(uses["label"]))
        uses = uses.sort("key", "count", "label", descending=[False, True, False])
        if match_column(source.merge_labels or (), name):
            commonest = uses.select(pl.col("label").first().over("key")).to_series()
            return text.replace(uses["label"], commonest)
        sets = uses.group_by("key", maintain_order=True).agg("label")["label"]
        seen = SPELLED_TWICE(column=name, labels=sets[0].head(3))
        if not ids:
            examples = "; ".join(" and ".join(map(quoted, group[:3])) for group in sets.head(3))
            raise InputError(
                f"column {quoted(name)} has labels that differ only by case or spaces: {examples}. "
                f"{word(seen).remedy}"
            )
        self.notice(seen)
        return text
