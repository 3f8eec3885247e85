"""`duplicate-trials`: one trial is in the table more than once."""

import polars as pl

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.verdict import CHANCE, Verdict, skipped
from matchlift.data.errors import listing
from matchlift.data.findings import Finding, Severity
from matchlift.data.numbers import counted, rough_percent

NAME = "duplicate-trials"
SIZE = 0.01
UNIT = ("model", "item", "cell")
# Where these differ, trials with one repetition number are still different trials.
SHOWN = ("template", "target", "options", "correct")


def check(context: Context) -> Verdict:
    """Warn when over `SIZE` of a model's rows are copies."""
    size = f"The practical size is {rough_percent(SIZE)} of a model's rows."
    if not context.frame.select(pl.struct(UNIT).hash().is_duplicated().any()).item():
        return Verdict(f"No two rows share a model, an item and a cell. {size}")
    if context.has("repetition"):
        extra, clear = _same_repetition(context), True
        what = "repeat the item, cell and repetition of another"
        method = "Rows were compared by model, item, cell and repetition."
    else:
        rows = _contents(context)
        if not rows["content"].is_duplicated().any():
            return Verdict(
                "No two rows are identical. To find copies that differ in a column such as a row "
                f"number, give --repetition COL. {size}"
            )
        extra, clear = (rows.clear(), False) if context.planned else _copies(context, rows)
        if extra.is_empty():
            return skipped(
                "Needs --repetition COL to tell whether identical rows are repetitions or copies."
            )
        what = "are exact copies of another, " + ("beyond" if clear else "perhaps by") + " chance"
        method = "Identical rows may be repetitions; --repetition COL would make this check exact."
    if extra.is_empty():
        return Verdict(f"No trial is doubled. {method} {size}")
    return Verdict(f"{method} {size}", [_finding(context, extra, what, clear)])


def _same_repetition(context: Context) -> pl.DataFrame:
    keys = [*UNIT, "repetition", *(role for role in SHOWN if context.has(role))]
    frame = context.frame.filter(pl.col("repetition").is_not_null())
    return frame.filter(~pl.struct(keys).hash().is_first_distinct())


def _contents(context: Context) -> pl.DataFrame:
    """Each trial, with hashes of its unit and of its whole row in the source."""
    frame = context.frame if context.planned else context.collected
    table = context.trials.table.select(~pl.selectors.object())
    return frame.select(*UNIT, unit=pl.struct(UNIT).hash(), content=table[frame["row"]].hash_rows())


def _copies(context: Context, frame: pl.DataFrame) -> tuple[pl.DataFrame, bool]:
    """Without repetition numbers, two equal rows may be two equal replies. They are copies if
    other repetitions always differ, or if units are multiples of their rows too often. Gives the
    copies, and whether chance is ruled out."""
    units = (
        frame.group_by("unit", "content")
        .len()
        .group_by("unit")
        .agg(size=pl.col("len").sum(), distinct=pl.len(), least=pl.col("len").min())
    )
    size, repeats = pl.col("size"), pl.col("distinct") < pl.col("size")
    usual = units["size"].mode().min()
    clean = units.filter(size > 1, ~repeats).height
    suspects = units.filter(size > usual)
    suspects = suspects if suspects.height else units.filter(size > 1)
    doubled = suspects.filter(pl.col("least") > 1)
    clear, real = True, pl.col("distinct")
    if doubled.height >= 0.95 * suspects.height:
        guilty, clear = doubled, _agreement(context) ** doubled.height < CHANCE / 2
        # Repetitions that agree are no copies, so a unit keeps more than its distinct rows.
        real = pl.max_horizontal(real, size // pl.col("least").min())
    elif usual != 1 and clean >= 20 and units.filter(size <= usual, repeats).is_empty():
        guilty = units.filter(repeats)
    else:
        guilty = units.clear()
    rows = frame.join(guilty.select("unit", real=real), on="unit")
    return rows.filter(pl.int_range(pl.len()).over("unit") >= pl.col("real")), clear


def _agreement(context: Context) -> float:
    """A generous chance that two real repetitions agree: the square root of that for two
    unrelated trials."""
    columns = [name for name in context.collected.columns if name.startswith("outcome:")]
    counts = context.collected.group_by("model", "cell", *columns).len()
    share = pl.col("len") / pl.col("len").sum().over("model", "cell")
    chance = counts.select((share * pl.col("len")).sum() / pl.col("len").sum()).item()
    return float(chance**0.5)


def _finding(context: Context, extra: pl.DataFrame, what: str, clear: bool) -> Finding:
    sizes = dict(context.frame.group_by("model").len().iter_rows())
    counts = dict(extra.group_by("model").len().sort("model").iter_rows())
    worst = max(count / sizes[model] for model, count in counts.items())
    severity: Severity = "warning" if clear and worst > SIZE else "note"
    whose = f" of {listing(counts, 4)}" if len(counts) < len(sizes) else ""
    model, item = extra.select("model", "item").sort("model", "item").row(0)
    remedy = (
        "Remove the copies; if they are different trials, name what tells them apart with --item "
        "or --factor."
        if context.has("repetition")
        else "Remove the copies; if they are repetitions that agree, give --repetition COL."
    )
    message = (
        f"{counted(extra.height, 'row')}{whose} {what} (such as item {item} of {model}). They "
        f"inflate the counts and make repetitions seem to agree. {remedy}"
    )
    return Finding(NAME, severity, message, model if len(counts) == 1 else "")
