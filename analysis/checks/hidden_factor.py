"""`hidden-factor`: a column of the design varies, and the study does not name it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl
from scipy.special import chdtr, chdtrc

from matchlift.analysis.checks import columns
from matchlift.analysis.checks.context import UNIT, Context
from matchlift.analysis.checks.mending import matters, where_it_matters
from matchlift.analysis.checks.verdict import CHANCE, Verdict, skipped
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.results.estimates import MEAN
from matchlift.data.trials import names, outcome_column
from matchlift.data.values import as_text, natural_key

NAME = "hidden-factor"
_READINGS = {
    "To analyse each value by itself": "--by {column}",
    "To compare the values": "--factor {column}={first}",
}
UNEVEN = FindingKind(
    NAME,
    "withhold",
    "{column} is {value} in {high:percent} of the trials of {high_cell:cell}{high_model:model} and "
    "in {low:percent} of those of {low_cell:cell}{low_model:model}.",
    "A difference between them is partly one of {column}.",
    readings=_READINGS,
)
AVERAGED = FindingKind(
    NAME,
    "qualify",
    "Each item's value is a mean over {column} ({values}).",
    readings=_READINGS,
    severity="note",
)
# A crossed column has at most this part of the chi-square that random values would have.
EVEN = 0.3


@dataclass(frozen=True)
class Hidden:
    """A column that the experimenter set, with its `values` in the context's sample of trials.

    It is `crossed` if every item has the same mix of values, and `per_file` if each of several
    files has one. It is a `setting` if its name says so.
    """

    values: pl.Series
    crossed: bool
    per_file: bool
    setting: bool

    @property
    def seen(self) -> dict[str, Any]:
        """What every finding says of it."""
        levels = sorted(self.values.unique(), key=natural_key)
        shown = [level if len(level) <= 30 else f"{level[:30]}…" for level in levels]
        return {"column": self.values.name, "values": shown, "first": levels[0]}


def check(context: Context) -> Verdict:
    """Withhold what an uneven mix of its values moves. An even mix is a mean over them."""
    if context.from_harness:
        return Verdict("The study's own plan set every trial.")
    if next(columns.other_columns(context), None) is None:
        if context.has("repetition") or not context.sample["unit"].is_duplicated().any():
            return Verdict("Every column of the table has a role.")
        return skipped("Needs the table's other columns: it has none that tells repetitions apart.")
    findings = []
    averaged = context.once(averaged_over)
    for hidden in context.once(_design_columns):
        uneven = [
            finding for outcome in context.outcomes for finding in _uneven(context, hidden, outcome)
        ]
        findings += uneven
        if hidden.values.name in averaged and not uneven:
            findings.append(AVERAGED(severity="warning" if hidden.setting else None, **hidden.seen))
    detail = "The columns with no role were compared within items, and between cells and models."
    return Verdict(detail, findings)


def _design_columns(context: Context) -> list[Hidden]:
    """Those that are no result of a trial, by their name or their pattern; the settings first."""
    frame, table = context.sample, context.trials.table
    texts = [as_text(values).fill_null("(empty)") for values in columns.few_valued(context, frame)]
    files = table["file"].gather(frame["row"]) if "file" in context.trials.added else None
    hidden = []
    for values in texts:
        counts_rows = columns.is_named(values.name, f"{names.REPETITION}|{names.ORIGIN}")
        if counts_rows or _is_result(context, values):
            continue
        setting = columns.is_named(values.name, names.SETTING)
        beforehand = columns.is_named(values.name, names.BEFOREHAND)
        if columns.is_named(values.name, names.WORDING):
            # A wording serves several items, which an item's own text does not.
            setting = frame.select("item", value=values).n_unique() >= 2 * values.n_unique()
            beforehand = setting
        crossed = _is_crossed(frame, values, len(texts) * context.groups)
        per_file = files is not None and (
            pl.DataFrame({"file": files, "value": values}).n_unique()
            == files.n_unique()
            < len(files)
        )
        if crossed or per_file or beforehand:
            hidden.append(Hidden(values, crossed, per_file, setting))
    return sorted(hidden, key=lambda column: (not column.setting, column.values.n_unique()))


def _is_result(context: Context, values: pl.Series) -> bool:
    """By its name, or because it says what an outcome was, as a reply does."""
    if columns.names_a_result(values.name):
        return True
    for outcome in context.outcomes:
        pairs = context.sample.select(outcome_column(outcome), value=values).drop_nulls().unique()
        if pairs.height == pairs["value"].n_unique():
            return True
    return False


def averaged_over(context: Context) -> dict[str, pl.Series]:
    """The fewest columns that account for how an item's trials in one cell differ by design."""
    candidates = [
        hidden.values
        for hidden in context.once(_design_columns)
        if hidden.setting or hidden.crossed or hidden.per_file
    ]
    # What is already meant to vary explains any column that goes with it.
    shown = [role for role in ("template", "options") if context.has(role)]
    key, averaged = context.sample.select("unit", *shown).hash_rows(), {}
    for values in candidates:
        finer = pl.DataFrame({"key": key, "value": values}).hash_rows()
        if finer.n_unique() > key.n_unique():
            key, averaged[values.name] = finer, values
    return averaged


def _is_crossed(frame: pl.DataFrame, values: pl.Series, comparisons: int) -> bool:
    """Whether items have the same mix of values, far more evenly than chance would deal them.

    A result never does: replies to one item agree at least as often as replies to different ones.
    """
    counts = frame.select("model", "cell", "unit", value=values).group_by(pl.all()).len()
    cells = _chi_squares(counts, ["model", "cell"], "unit").filter(pl.col("df") > 0)
    # One cell can show it, where others were run on some of the items.
    sums = cells.group_by("cell").agg(pl.col("chi_square", "parts", "df").sum()).drop("cell")
    # The chi-square's tail is too thin for pairs, each of which differs by chance half the time.
    return any(
        df
        and chi_square <= EVEN * df
        and max(chdtr(df, max(chi_square, 0)), 0.5**units)
        <= CHANCE / 2 / comparisons / (1 + sums.height)
        for chi_square, units, df in (*sums.rows(), sums.sum().row(0))
    )


def _chi_squares(counts: pl.DataFrame, within: list[str], part: str) -> pl.DataFrame:
    """For each of `within`, Pearson's test of whether its parts have the same mix of values."""
    count, parts = pl.col("len").cast(pl.Float64), pl.col(part).n_unique() - 1
    margins = count.sum().over(*within, part) * count.sum().over(*within, "value")
    return (
        counts.with_columns(term=count**2 / margins)
        .group_by(within)
        .agg(
            chi_square=count.sum() * (pl.col("term").sum() - 1),
            parts=parts,
            df=parts * (pl.col("value").n_unique() - 1),
        )
    )


def _means(context: Context, hidden: Hidden, outcome: str) -> pl.DataFrame:
    """For each model, cell and value: its trials, their `share` of the cell, and their `mean`."""
    column = context.trials.table[hidden.values.name].gather(context.frame["row"])
    return (
        context.frame.select(*UNIT, outcome_column(outcome), value=as_text(column))
        .group_by("model", "cell", pl.col("value").fill_null("(empty)"))
        .agg(pl.len(), items=pl.col("item").n_unique(), mean=pl.col(outcome_column(outcome)).mean())
        .with_columns(share=pl.col("len") / pl.col("len").sum().over("model", "cell"))
        .drop_nulls("mean")
    )


def _uneven(context: Context, hidden: Hidden, outcome: str) -> Iterator[Finding]:
    """A model's cells, or a cell's models, have different mixes. Mending gives them all one."""
    if _is_paired_out(context.sample, hidden.values):
        return
    means = _means(context, hidden, outcome)
    for within, part in (("model", "cell"), ("cell", "model")):
        rows = means
        if not hidden.crossed:
            # Values may have been dealt at random, and then to items and not to their repetitions.
            tests = _chi_squares(means.with_columns(len="items"), [within], part)
            chance = chdtrc(tests["df"].to_numpy(), tests["chi_square"].to_numpy())
            clear = tests.filter(chance <= CHANCE / 20 / tests.height / context.groups)
            rows = means.join(clear, on=within, how="semi")
        common = pl.col("len").sum().over(within, "value")
        rows = rows.with_columns(common=common / pl.col("len").sum().over(within)).with_columns(
            change=pl.col("common") / pl.col("common").sum().over("model", "cell")
            - pl.col("share") / pl.col("share").sum().over("model", "cell")
        )
        shifts = rows.group_by("model", "cell").agg((pl.col("change") * pl.col("mean")).sum())
        moved = {(model, cell): shift for model, cell, shift in shifts.iter_rows()}
        if not (faulty := matters(context.design, outcome, moved)):
            continue
        seen = hidden.seen | _widest_gap(rows, means, within, part)
        if within == "model":
            yield from where_it_matters(UNEVEN, context.design, outcome, moved, **seen)
            return
        yield from (UNEVEN(outcome=outcome, model=model, term=MEAN, **seen) for model in faulty)


def _is_paired_out(frame: pl.DataFrame, values: pl.Series) -> bool:
    """Whether it is a property of the items, and what is compared shares its items."""
    other = "cell" if frame["cell"].n_unique() > 1 else "model"
    items = frame.select("item", other, value=values).group_by("item").n_unique()
    return bool((items["value"] == 1).all() and (items[other] > 1).any())


def _widest_gap(rows: pl.DataFrame, means: pl.DataFrame, within: str, part: str) -> dict[str, Any]:
    """The value that is most unevenly spread, and where it is most and least common."""
    worst = rows.sort(-pl.col("change").abs().round(9), "value", within, part).row(0, named=True)
    share = pl.col("share").filter(pl.col("value") == worst["value"]).sum().round(9)
    parts = means.filter(pl.col(within) == worst[within]).group_by(part).agg(share)
    (low_part, low), *_, (high_part, high) = parts.sort("share", part).rows()
    places = dict.fromkeys(("low_cell", "low_model", "high_cell", "high_model"))
    places |= {f"low_{part}": low_part, f"high_{part}": high_part}
    return places | {"value": worst["value"], "low": low, "high": high}
