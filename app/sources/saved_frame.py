"""The part of a frame that its analysis used, which is all of it that saved results keep.

Results are shared, and a frame may hold anything: names, addresses, other studies' rows.
"""

import io
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import polars as pl

from matchlift.data.errors import InputError
from matchlift.data.findings import Finding
from matchlift.data.readers import read_table
from matchlift.data.trials import Trials
from matchlift.data.trials.columns import columns_in, header_key, named_columns
from matchlift.data.trials.where import kept_rows
from matchlift.sources import Source
from matchlift.sources.reading import read_trials

# Equal in two rows if every column that was left out was equal in them.
OTHERS = "other_columns_id"
_ROW = "matchlift:row"


def saved_frame(source: Source, findings: Iterable[Finding]) -> tuple[bytes, list[str]]:
    """The used rows and columns as Parquet, and a note if more had to be kept.

    They are read back first, and must give the same trials as the whole frame.
    """
    assert isinstance(source.data, pl.DataFrame)
    whole = source.data.drop(pl.selectors.object())
    trials = read_trials(source)[0]
    narrow = _narrowed(whole, _used_columns(trials, findings))
    attempts = {
        "": narrow[_used_rows(whole, source)],
        "All of the frame's rows are saved with the results, since those that `where` leaves out "
        "decide how the others are read. Filter the frame first if they are private.": narrow,
    }
    for note, part in attempts.items():
        if part.equals(whole) or _gives(replace(source, data=part), trials):
            return _parquet(part), [note] if note else []
    return _parquet(whole), [
        "The whole frame is saved with the results, since no part of it gave the same trials. "
        "Drop its private columns first if you will share them."
    ]


def _used_columns(trials: Trials, findings: Iterable[Finding]) -> set[str]:
    """Those that the study names, that were read into the trials, or that a finding is about."""
    study, data = trials.study, trials.study.data
    names = {*named_columns(study), *trials.read, *columns_in(data.where)}
    names.update(data.missing or (), data.each or (), *(data.wide or {}).values())
    names.update(*(columns_in(outcome.label) for outcome in study.outcomes.values()))
    names.update(*(grader.shown for grader in study.graders.values()))
    names.update([study.trails.column] if study.trails else [])
    names.update(text for finding in findings for text in _texts([finding.seen, finding.keys]))
    # The fields of a list's elements are named after the list.
    names.update(name.partition(".")[0] for name in list(names))
    return set(map(header_key, names))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from _texts([*value, *value.values()])
    elif isinstance(value, list | tuple):
        for element in value:
            yield from _texts(element)


def _narrowed(whole: pl.DataFrame, used: set[str]) -> pl.DataFrame:
    """Rows that differed only in what is left out must not come to look like copies."""
    narrow = whole[[name for name in whole.columns if header_key(name) in used]]
    if narrow.width == whole.width or narrow.n_unique() == whole.n_unique():
        return narrow
    others = whole[[name for name in whole.columns if name not in narrow.columns]].hash_rows()
    first = others.to_frame("hash").with_row_index().select(pl.first("index").over("hash"))
    return narrow.with_columns(first.to_series().rank("dense").alias(OTHERS))


def _used_rows(whole: pl.DataFrame, source: Source) -> pl.Series:
    """The frame's rows that `where` keeps, or that hold a trial which it keeps."""
    table = read_table(whole.with_row_index(_ROW), source.study).frame
    try:
        kept = kept_rows(table, source.study).index
    except InputError:  # It tests a column that is added later, such as a grader's.
        return table[_ROW].unique(maintain_order=True)
    return table[_ROW].gather(kept).unique(maintain_order=True)


def _gives(source: Source, trials: Trials) -> bool:
    try:
        again = read_trials(source)[0]
    except InputError:
        return False
    # These only number the rows.
    numbering = ["row", "item", "cluster"] if trials.study.data.independent else ["row"]
    return again.frame.drop(numbering).equals(trials.frame.drop(numbering))


def _parquet(frame: pl.DataFrame) -> bytes:
    file = io.BytesIO()
    frame.rechunk().write_parquet(file)
    return file.getvalue()
