"""Who answered what in which cell: models, items, clusters, groups and factor levels."""

from collections import Counter
from collections.abc import Mapping
from itertools import combinations, product
from math import prod

import polars as pl

from matchlift.data import limits
from matchlift.data.errors import InputError, listing, nearest, quoted, suggestion
from matchlift.data.findings import FindingKind
from matchlift.data.numbers import counted
from matchlift.data.study import (
    ALL_MODELS,
    ITEM_OR_INDEPENDENT,
    SHARED_CONTROL,
    Columns,
    Contrast,
    Study,
)
from matchlift.data.trials import cell_name, level_column, term_name
from matchlift.data.trials.columns import (
    MISSING_LABELS,
    Rows,
    header_key,
    match_column,
    named_columns,
)
from matchlift.data.trials.controls import shared_control
from matchlift.data.trials.questions import in_bands
from matchlift.data.values import (
    labels,
    match_level,
    natural_key,
    parse_numbers,
    parse_truths,
    scattered,
)

# The name of a control whose cells are left empty.
EMPTY_LEVEL = "(empty)"

type Levels = Mapping[str, tuple[str, ...]]

CLUSTERED = FindingKind(
    "input",
    "repair",
    "The column {column:quoted} is taken as the cluster, so the intervals rest on its {n:#value} "
    "and not on single items.",
)
ITEMS_IGNORED = FindingKind(
    "input",
    "qualify",
    "Column {column:quoted} has {n:#value} in {rows:#row}, and --independent ignores it.",
    "Nothing is paired, and every row counts as separate evidence.",
    remedy="If those are the items, leave out --independent, or give --cluster {column}.",
)
EQUAL_NUMBERS = FindingKind(
    "labels",
    "qualify",
    "Factor {factor:quoted} has levels that are equal as numbers: {levels:quoted}.",
    "They were kept apart.",
    remedy="Write them alike, or say distinct_labels = [{factor:quoted}] under [data] in the "
    "study.",
)


def with_cluster(rows: Rows) -> Study:
    """A column called `cluster` is the cluster, unless the study gives it or that role away."""
    study = rows.study
    for name in ("cluster", "cluster_id"):
        if not rows.has(name):
            continue
        named = named_columns(study.model_copy(update={"column": None}))
        taken = [column for column in named if column != study.columns.cluster]
        if match_column(taken, name) or study.columns.cluster not in (None, name):
            continue
        count = labels(rows.column(name, "--cluster")).drop_nulls().n_unique()
        if count > 1:
            rows.notice(CLUSTERED(column=name, n=count))
            columns = study.columns.model_copy(update={"cluster": name})
            return study.model_copy(update={"columns": columns})
    return study


def read_design(rows: Rows) -> tuple[pl.DataFrame, Levels]:
    """The columns that place each trial, and each factor's levels with the control first.

    A control that all models share has no model yet, and may have no group.
    """
    study, roles = rows.study, rows.study.columns
    _check_roles(study)
    if not rows.has(roles.model):
        _models(rows)  # the first thing that a table must say
    item = _items(rows)
    cluster = rows.key(roles.cluster, "--cluster", ids=True) if roles.cluster else item
    frame = pl.DataFrame({"row": rows.index, "item": item, "cluster": cluster})
    levels = {}
    for factor, control in study.factors.items():
        column = in_bands(rows, factor, item)
        if column is None:
            column, levels[factor] = _factor(rows, factor, control)
        else:
            levels[factor] = tuple(sorted(column.unique(), key=float))
        frame = frame.with_columns(column.alias(level_column(factor)))
    shared = _is_empty(rows, roles.model)
    if not shared_control(shared, frame, levels):
        shared = rows.constant(False)
    model = scattered(_models(rows.without(shared)), ~shared)
    group = _groups(rows, shared) if roles.by_columns else pl.lit("")
    frame = frame.with_columns(group=group, model=model, copy=False)
    frame = frame.select("row", "group", "model", pl.exclude("row", "group", "model"))
    _check_size(frame, levels)
    _check_names(levels, study)
    _check_items(frame, study)
    frame = frame.with_columns(cell=_cells(frame, levels))
    for role in ("repetition", "template"):
        if name := getattr(roles, role):
            text = labels(rows.column(name, f"--{role}")).fill_null("")
            frame = frame.with_columns(rows.one_spelling(text, ids=True).alias(role))
    return frame, levels


def resolve_contrasts(study: Study, levels: Levels) -> dict[str, Contrast]:
    """Named contrasts, with factors and levels spelled as the trials spell them."""
    resolved = {}
    for name, contrast in study.contrasts.items():
        factor = match_column(list(levels), contrast.factor)
        if factor is None:
            raise InputError(
                f"contrast {quoted(name)} is on {quoted(contrast.factor)}, which is not a factor. "
                f"The factors are: {listing(levels) or 'none'}."
                f"{suggestion(contrast.factor, levels)}"
            )
        pooled = []
        for wanted in contrast.levels:
            level = match_level(wanted, levels[factor])
            if level is None:
                raise InputError(
                    f"contrast {quoted(name)}: factor {quoted(factor)} has no level "
                    f"{quoted(wanted)}. It has: {listing(levels[factor])}."
                    f"{suggestion(wanted, levels[factor])}"
                )
            if level == levels[factor][0]:
                raise InputError(
                    f"contrast {quoted(name)} includes the control {quoted(level)}, which is what "
                    "its levels are compared with. Take the control out of its levels."
                )
            pooled.append(level)
        resolved[name] = Contrast(factor=factor, levels=tuple(dict.fromkeys(pooled)))
    return resolved


def _check_roles(study: Study) -> None:
    roles = study.columns
    uses = [(roles.model, "the model"), *((name, "the item") for name in roles.item)]
    uses += [(name, "a factor") for name in study.factors]
    uses += [(name, "an outcome") for name in study.outcomes]
    uses += [
        (name, "the --by column")
        for name in roles.by_columns
        if match_column(list(study.factors), name)
    ]
    seen: dict[str, str] = {}
    for name, use in uses:
        first = seen.setdefault(name, use)
        # Items may be a model's own, as its recorded episodes are.
        if first != use and {first, use} != {"the model", "the item"}:
            raise InputError(
                f"column {quoted(name)} is given as both {first} and {use}. Give it one role."
            )
    if len({header_key(name) for name in study.factors}) < len(study.factors):
        raise InputError(f"a factor is given twice in: {listing(study.factors)}. Give each once.")


def _is_empty(rows: Rows, name: str) -> pl.Series:
    return labels(rows.column(name, "a label")).is_in(MISSING_LABELS).fill_null(True)


def _groups(rows: Rows, shared: pl.Series) -> pl.Series:
    """The value of `by`; with several columns, `a=1,b=0`."""
    names = rows.study.columns.by_columns
    parts = []
    for name in names:
        unplaced = shared & _is_empty(rows, name) if rows.has(name) else shared
        parts.append(scattered(rows.without(unplaced).key(name, "--by"), ~unplaced))
    if len(parts) == 1:
        return parts[0]
    values = pl.DataFrame(parts)
    named = [pl.lit(f"{part.name}=") + pl.lit(part) for part in parts]
    groups = values.select(pl.concat_str(named, separator=",")).to_series()
    if groups.n_unique() < values.n_unique():
        raise InputError(
            f"the values of {listing(names)} (--by) do not tell every group apart: some are empty "
            "in the shared control, or hold commas. Fill them in or rename them."
        )
    return groups


def _models(rows: Rows) -> pl.Series:
    remedy = (
        "Name the column that holds the model with --model. If the model is in the file's name, "
        "give --pattern; if there is only one, give --constant model=NAME."
    )
    model = rows.key(rows.study.columns.model, "the model", remedy)
    for name, use in (
        (ALL_MODELS, "the mean over models"),
        (SHARED_CONTROL, "control rows with no model"),
    ):
        if (model == name).any():
            raise InputError(
                f"a model is called {name} in {rows.place(model == name)}, and results use "
                f"that name for {use}. Rename it, or leave it out with --where."
            )
    return model


def _items(rows: Rows) -> pl.Series:
    if rows.study.data.independent:
        if rows.study.columns.item != Columns().item:
            raise InputError(ITEM_OR_INDEPENDENT)
        _notice_unused_items(rows)
        return (rows.index + 1).cast(pl.String)
    remedy = (
        "Name the column that says which question, board or episode it was with --item. If each "
        "row is a run of its own, with nothing held fixed across conditions, give --independent."
    )
    names = dict.fromkeys(rows.study.columns.item)
    parts = [rows.key(name, "the item", remedy, ids=True) for name in names]
    if len(parts) == 1:
        return parts[0]
    escaped = [part.str.replace_many(["\\", "|"], ["\\\\", "\\|"]) for part in parts]
    return pl.select(pl.concat_str(map(pl.lit, escaped), separator="|")).to_series()


def _notice_unused_items(rows: Rows) -> None:
    """A stored study names the default item whether or not the user did, so this is no error."""
    roles = rows.study.columns
    [name] = roles.item
    if roles.cluster or not rows.has(name):
        return
    items = labels(rows.column(name, "the item")).drop_nulls()
    if 1 < (count := items.n_unique()) < len(items):
        rows.notice(ITEMS_IGNORED(column=name, n=count, rows=len(items)))


def _factor(rows: Rows, factor: str, control: str) -> tuple[pl.Series, tuple[str, ...]]:
    text = labels(rows.column(factor, "a factor"))
    if control.strip() in ("", EMPTY_LEVEL) and text.has_nulls():
        text, control = text.fill_null(EMPTY_LEVEL), EMPTY_LEVEL
    remedy = f"If empty means the control, give --factor {factor}= with nothing after the sign."
    text = rows.complete(text, "a factor", remedy)
    distinct = text.unique()
    if len(distinct) > limits.CELLS:
        raise InputError(
            f"factor {quoted(factor)} has {len(distinct):,} levels, and one analysis takes "
            f"{limits.CELLS} cells. Is it an item or a measurement? If not, use --where."
        )
    truths = parse_truths(distinct)
    if not truths.has_nulls() and truths.n_unique() == 2:
        # A yes-or-no factor has two levels, however its file mixes TRUE, yes and 1.
        numeric = not parse_numbers(pl.Series([control.strip()])).has_nulls()
        if numeric or len(distinct) > 2:
            text = text.replace(distinct, truths.cast(pl.Int8).cast(pl.String))
    text = rows.one_spelling(text)
    levels = sorted(text.unique(), key=natural_key)
    _notice_equal_numbers(rows, factor, levels)
    found = match_level(control, levels)
    if found is None:
        near = nearest(control, levels)
        raise InputError(
            f"column {quoted(factor)} has no level {quoted(control)}. It has: {listing(levels)}. "
            + (f"Did you mean --factor {factor}={near}?" if near else "Give one as the control.")
        )
    if len(levels) == 1:
        raise InputError(
            f"factor {quoted(factor)} has only its control, {quoted(found)}, so there is nothing "
            "to compare. Add trials at another level, loosen --where, or leave the factor out."
        )
    return text, (found, *(level for level in levels if level != found))


def _notice_equal_numbers(rows: Rows, factor: str, levels: list[str]) -> None:
    """Two files may write one dose as `0` and `0.0`; but versions `1.1` and `1.10` do differ."""
    numbers = parse_numbers(pl.Series(levels))
    twins = pl.Series(levels).filter(numbers.is_not_null() & numbers.is_duplicated())
    if len(twins) and not match_column(rows.study.data.distinct_labels or (), factor):
        rows.notice(EQUAL_NUMBERS(factor=factor, levels=twins))


def _cell_names(levels: Levels) -> list[str]:
    return [cell_name(dict(zip(levels, cell, strict=True))) for cell in product(*levels.values())]


def _cells(frame: pl.DataFrame, levels: Levels) -> pl.Series:
    """Gathered from one copy of each name, which keeps millions of rows small."""
    index = pl.zeros(frame.height, pl.UInt32, eager=True)
    for factor, names in levels.items():
        index = index * len(names) + frame[level_column(factor)].cast(pl.Enum(names)).to_physical()
    return pl.Series(_cell_names(levels)).gather(index)


def _check_size(frame: pl.DataFrame, levels: Levels) -> None:
    cells = prod(map(len, levels.values()))
    pairs = frame.lazy().select("group", "model").unique().drop_nulls("model")
    sizes = pairs.group_by("group").len().collect(engine="streaming")["len"].to_list()
    models = max(sizes)
    for count, limit, what, remedy in (
        (len(sizes), limits.GROUPS, "values of --by", "Check --by, or keep some with --where"),
        (models, limits.MODELS, "models", "Check --model, or split them with --by or --where"),
        (cells, limits.CELLS, "cells", "Give fewer factors, or move one to --by"),
        (
            models * cells,
            limits.MODEL_CELLS,
            f"model-by-cell pairs ({counted(models, 'model')} × {cells} cells)",
            "Move a factor to --by, or keep fewer models with --where",
        ),
    ):
        if count > limit:
            raise InputError(f"there are {count:,} {what}, and the limit is {limit:,}. {remedy}.")


def _check_names(levels: Levels, study: Study) -> None:
    mains = [[(factor, level) for level in names[1:]] for factor, names in levels.items()]
    terms = [
        term_name(dict(parts))
        for size in range(1, len(mains) + 1)
        for factors in combinations(mains, size)
        for parts in product(*factors)
    ]
    names = Counter([*terms, *_cell_names(levels), "mean", *study.contrasts])
    for name, count in names.items():
        if count > 1:
            raise InputError(
                f"{quoted(name, 200)} would name two different things in the results. Rename the "
                "contrast, or the levels that hold a comma, an equals sign or a bracket."
            )
    if any(not name.strip() for name in study.contrasts):
        raise InputError("a contrast has no name. Give it one, as in [contrasts.persuasion].")


def _check_items(frame: pl.DataFrame, study: Study) -> None:
    roles = study.columns
    if (frame["item"] == frame["item"][0]).all():
        raise InputError(
            f"there is only one item ({quoted(frame['item'][0])}), and an interval over items "
            "needs at least two. Check that --item names the column that tells questions, boards "
            "or episodes apart, or add items. For repeated runs of one prompt, give "
            "--independent in place of --item."
        )
    if not roles.cluster:
        return
    pairs = frame.select("group", "item", "cluster").unique()
    split = pairs.filter(pl.len().over("group", "item") > 1).sort(pl.all())
    if split.height:
        item = split["item"][0]
        clusters = split.filter(pl.col("item") == item)["cluster"].unique(maintain_order=True)
        raise InputError(
            f"item {quoted(item)} is in more than one cluster ({listing(clusters, 4)}); "
            f"{counted(split['item'].n_unique(), 'item')} in all. If items are numbered anew in "
            f"each cluster, add --item {roles.cluster}; otherwise correct the cluster column, "
            "or name another with --cluster."
        )
    if pairs["cluster"].n_unique() == 1:
        raise InputError(
            f"all items are in one cluster ({quoted(pairs['cluster'][0])}), and an interval over "
            "clusters needs at least two. Leave out --cluster."
        )
