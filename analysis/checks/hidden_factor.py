"""`hidden-factor`: rows that are averaged as repetitions differ in a column of the design."""

import re
import shlex
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl
from scipy.special import chdtr

from matchlift.analysis.checks import columns
from matchlift.analysis.checks.context import UNIT, Context
from matchlift.analysis.checks.verdict import CHANCE, Verdict, grade_difference, skipped
from matchlift.data.errors import listing
from matchlift.data.findings import Finding
from matchlift.data.numbers import rough_value, series
from matchlift.data.trials import outcome_column
from matchlift.data.trials.columns import snake_case
from matchlift.data.trials.names import OCCASION, SETTING
from matchlift.data.values import as_text, natural_key

NAME = "hidden-factor"
# A crossed column has at most this part of the chi-square that random values would have.
UNEVEN = 0.3
# Averaging over these is the purpose of having them.
COUNTERBALANCE = re.compile(
    r"(^|_)(order|ordering|swap|swapped|flip|flipped|reversed|shuffle|shuffled|perm|permutation"
    r"|position|side|seat|first)(_|$)"
)
WORDING = re.compile(r"(system_)?(prompt|message|instructions?)|system|solver|model_args")

type Kind = Literal["setting", "occasion", "number"]


@dataclass(frozen=True)
class Hidden:
    """A column that tells repetitions apart. A `number` may only count them.

    `moves` says how an outcome differs between its values, if one clearly does.
    """

    name: str
    kind: Kind
    values: list[str]
    moves: str

    @property
    def matters(self) -> bool:
        return self.kind == "setting" or (self.kind == "number" and bool(self.moves))


def check(context: Context) -> Verdict:
    """Warn when a setting, or a column that moves the outcome, varies among repetitions."""
    if context.from_harness:
        return Verdict("The study's own plan set every trial.")
    if not context.repeated.height:
        return Verdict("No rows are averaged as repetitions.")
    if not any(True for _ in columns.other_columns(context)) and not context.has("repetition"):
        return skipped("Needs the table's other columns: it has none that tells repetitions apart.")
    hidden = context.once(hidden_columns)
    findings = []
    if mixed := [one for one in hidden if one.matters]:
        findings.append(_warning(mixed))
    if occasions := [one for one in hidden if one.kind == "occasion"]:
        name = shlex.quote(occasions[0].name)
        message = (
            f"Each item's value is a mean over {_named(occasions)}.{_moves(occasions)} If that is "
            f"not meant, name it as a factor or give --by {name}."
        )
        findings.append(Finding(NAME, "note", message))
    detail = "The columns with no role were compared among rows of one model, item and cell."
    if numbers := [one.name for one in hidden if one.kind == "number" and not one.matters]:
        detail += (
            f" They differ in {series(numbers)}, which may only count them. If so, give "
            f"--repetition {shlex.quote(numbers[0])}."
        )
    few = context.repeated["unit"].n_unique() < 8
    detail += " Too few items are repeated to see a pattern." * few
    return Verdict(detail, findings, sure=not (numbers or few))


def hidden_columns(context: Context) -> list[Hidden]:
    """The fewest columns that account for how repetitions differ by design."""
    frame = columns.some_items(context.repeated)
    if frame.is_empty():
        return []
    texts = [as_text(one).fill_null("(empty)") for one in columns.few_valued(context, frame)]
    # What is already meant to vary explains any column that goes with it.
    shown = [role for role in ("template", "options", "correct") if context.has(role)]
    key = frame.select("unit", *shown).hash_rows()
    candidates = []
    for values in texts:
        words = snake_case(values.name.rpartition(".")[2])
        per_file = _is_per_file(context, frame, values) and not columns.is_origin(words)
        is_setting = columns.suggests(words, SETTING)
        if WORDING.fullmatch(words):
            # A wording serves several items, which an item's own text does not.
            uses = frame.select("item", value=values).n_unique()
            is_setting = uses >= 2 * values.n_unique()
        if columns.is_repetition(words):
            continue
        crossed = per_file or _is_crossed(frame, values, len(texts) * context.groups)
        if crossed and COUNTERBALANCE.search(words) and not is_setting:
            key = pl.DataFrame([key.alias("key"), values.alias("value")]).hash_rows()
        elif is_setting or crossed:
            distinct = sorted(values.unique(), key=natural_key)
            kind = "setting" if is_setting else _kind(words, distinct, per_file)
            candidates.append((not is_setting, Hidden(values.name, kind, distinct, ""), values))
    found = []
    for _, one, values in sorted(candidates, key=lambda c: (c[0], len(c[1].values), c[1].name)):
        finer = pl.DataFrame([key.alias("key"), values.alias("value")]).hash_rows()
        if finer.n_unique() == key.n_unique():
            continue
        key = finer
        found.append(replace(one, moves=_how_it_moves(context, frame, values, len(texts))))
    return found


def _is_per_file(context: Context, frame: pl.DataFrame, values: pl.Series) -> bool:
    """Whether each of several files has one value, as it has for a setting of its run."""
    if "file" not in context.trials.added:
        return False
    files = context.trials.table["file"].gather(frame["row"])
    return (
        pl.DataFrame({"file": files, "value": values}).n_unique() == files.n_unique() < len(files)
    )


def _is_crossed(frame: pl.DataFrame, values: pl.Series, comparisons: int) -> bool:
    """Whether items have the same mix of values, far more evenly than chance would deal them.

    A result never does: replies to one item agree at least as often as replies to different ones.
    """
    count, cell = pl.col("len").cast(pl.Float64), ("model", "cell")
    counts = frame.select(*cell, "unit", value=values).group_by(*cell, "unit", "value").len()
    cells = (
        counts.with_columns(
            part=count**2 / (count.sum().over("unit") * count.sum().over(*cell, "value"))
        )
        .group_by(cell)
        .agg(
            chi_square=count.sum() * (pl.col("part").sum() - 1),
            units=pl.col("unit").n_unique() - 1,
            values=pl.col("value").n_unique() - 1,
        )
        .filter(pl.col("values") > 0)
    )
    # One cell can show it, where others were run on some of the items.
    totals = cells.group_by("cell").agg(
        pl.col("chi_square", "units").sum(), df=(pl.col("units") * pl.col("values")).sum()
    )
    sums = totals.select("chi_square", "units", "df")
    # The chi-square's tail is too thin for pairs, each of which differs by chance half the time.
    return any(
        df
        and chi_square <= UNEVEN * df
        and max(chdtr(df, max(chi_square, 0)), 0.5**units)
        <= CHANCE / 2 / comparisons / (1 + totals.height)
        for chi_square, units, df in (*sums.rows(), sums.sum().row(0))
    )


def _kind(words: str, values: list[str], per_file: bool) -> Kind:
    if re.fullmatch(OCCASION, words) and not words.endswith(("model", "prompt")):
        return "occasion"
    # Such as 1, 2, 3 or r1, r2, r3, and dates.
    numbered = len({re.sub(r"\d+", "0", value) for value in values}) == 1
    if per_file and all(re.fullmatch(r"[\d.]+", value) for value in values):
        numbered = all(map(str.isdigit, values)) and int(values[-1]) - int(values[0]) < len(values)
    return "number" if numbered or columns.is_origin(words) else "setting"


def _how_it_moves(context: Context, frame: pl.DataFrame, values: pl.Series, tried: int) -> str:
    """An outcome's means at the two values that differ most, if some value stands out."""
    for name in context.outcomes:
        score = pl.col(outcome_column(name))
        scored = frame.select(*UNIT, "unit", "cluster", score, value=values).drop_nulls()
        gap = pl.col("gap")
        gaps = (
            scored.filter(pl.col("value").n_unique().over("unit") > 1)
            .with_columns(gap=score - score.mean().over("unit"))
            .group_by("cell", "value", "cluster")
            .agg(gap.mean(), score.mean())
        )
        tests = (
            gaps.group_by("cell", "value")
            .agg(gap.mean(), score.mean(), sd=gap.std(), n=pl.len())
            .filter(pl.col("n") > 2)
            .sort(gap.abs().round(9), "cell", "value", descending=[True, False, False])
        )
        spread = scored.select(score.std()).item() or 0.0
        size = context.practical_size(name, spread) / 2
        comparisons = tests.height * tried * len(context.outcomes) * context.groups
        for cell, _, mean, _, sd, n in tests.iter_rows():
            error = (sd**2 / n + (spread / n) ** 2) ** 0.5
            if (
                grade_difference(mean, error, n - 1, size=size, comparisons=comparisons)
                == "warning"
            ):
                own = tests.filter(cell=cell).sort(gap.round(9), "value").select("value", score)
                share = context.trials.scale(name).is_share
                low, high = (
                    f"{rough_value(at, share)} at {values.name}={value}"
                    for value, at in (own.row(0), own.row(-1))
                )
                return f"{f'In {cell}, t' if cell else 'T'}he mean of {name} is {low} and {high}."
    return ""


def _named(hidden: list[Hidden]) -> str:
    return series(
        f"{one.name} ({listing((value[:30] for value in one.values), 4)})" for one in hidden
    )


def _moves(hidden: list[Hidden]) -> str:
    return next((f" {one.moves}" for one in hidden if one.moves), "")


def _warning(hidden: list[Hidden]) -> Finding:
    by = " ".join(f"--by {shlex.quote(one.name)}" for one in hidden)
    message = (
        f"Rows that were averaged as repetitions differ in {_named(hidden)}, so each result is an "
        f"average over different experiments.{_moves(hidden)} Give {by}, or name "
        f"{'each' if hidden[1:] else 'it'} with --factor, or keep one value with --where. Add a "
        "column to --item if it tells questions apart."
    )
    return Finding(NAME, "warning", message)
