"""`duplicate-trials`: a trial, a run or a file is in the table more than once."""

import re
from dataclasses import replace

import polars as pl

from matchlift.analysis.checks.context import UNIT, Context
from matchlift.analysis.checks.copies import Copies, contained_files, equal_runs
from matchlift.analysis.checks.hidden_factor import hidden_columns
from matchlift.analysis.checks.verdict import CHANCE, Verdict, skipped
from matchlift.data.errors import listing
from matchlift.data.findings import Finding, Severity
from matchlift.data.numbers import counted, rough_percent, series
from matchlift.data.trials.columns import snake_case

NAME = "duplicate-trials"
SIZE = 0.01
# A copy gets a new one of these when tables are joined.
ROW_NUMBER = re.compile(r"_?|unnamed.*|index|row(_(id|index|n[or]|num|number))?")
# Where these differ, trials with one repetition number are still different trials.
SHOWN = ("template", "target", "options", "correct")


def check(context: Context) -> Verdict:
    """Warn when whole files or runs are copies, or over `SIZE` of a model's rows are."""
    if context.from_harness or not context.outcomes:
        return _by_row(context)
    if files := contained_files(context):
        return Verdict("Files were compared row by row.", [_doubled_files(context, files)])
    rows, runs = _by_row(context), _equal_runs(equal_runs(context))
    detail = f"{rows.detail} Whole runs were compared by their results."
    if any(finding.severity != "note" for finding in runs):
        return Verdict(detail, runs)
    return replace(rows, detail=detail, findings=[*rows.findings, *runs])


def _doubled_files(context: Context, files: list[tuple[str, str, int]]) -> Finding:
    inner, outer, size = files[0]
    more = f" So it is with {listing((name for name, *_ in files[1:]), 3)}." if files[1:] else ""
    message = (
        f"All {size:,} trials of {inner} are also in {outer}, with the same results.{more} They "
        "inflate the counts and make repetitions seem to agree. Remove the copies, or name the "
        "files to read with --pattern. If they are real reruns, they added nothing."
    )
    return Finding(NAME, "warning", message)


def _equal_runs(found: list[Copies]) -> list[Finding]:
    """One finding for the same labels, in however many cells or models they are equal."""
    alike: dict[tuple[object, ...], list[Copies]] = {}
    for one in found:
        keys = [name for name in one.differ if name != "file"] or ["file"]
        alike.setdefault((one.clear, *one.labels.select(keys).rows()), []).append(one)
    findings = []
    for first, *rest in alike.values():
        labels = first.labels
        if "file" in first.differ or ("file" in labels and "item" in first.differ):
            names, place = series(labels["file"], 4), ""
        else:
            names = series((_spell(row) for row in labels.select(first.differ).to_dicts()), 4)
            same = labels.drop(*first.differ, "file", strict=False)
            place = f" ({_spell(same.row(0, named=True))}{f', and {len(rest)} more' * bool(rest)})"
        remedy = (
            "A copy inflates the evidence and hides a difference. Check which was really run, and "
            "leave the other out with --where."
            if first.clear
            else "Deterministic replies can do that, and so can a cache or a copy."
        )
        message = (
            f"{names} have the same result in each of {first.n_trials:,} trials"
            f"{place.replace(' ()', '')}. {remedy}"
        )
        models = {m for one in (first, *rest) if "model" in one.labels for m in one.labels["model"]}
        model = models.pop() if len(models) == 1 else ""
        findings.append(Finding(NAME, "warning" if first.clear else "note", message, model))
    return findings


def _spell(labels: dict[str, str]) -> str:
    named = {"model": "{}", "cell": "{}"}
    return ", ".join(named.get(key, f"{key} {{}}").format(v) for key, v in labels.items() if v)


def _by_row(context: Context) -> Verdict:
    size = f"The practical size is {rough_percent(SIZE)} of a model's rows."
    if context.trials.study.data.independent:
        return skipped("Independent runs have no label by which to find a single copied row.")
    if context.repeated.is_empty():
        return Verdict(f"No two rows share a model, an item and a cell. {size}")
    if context.has("repetition"):
        extra, clear = _same_repetition(context), True
        what = "repeat the item, cell and repetition of another"
        method = "Rows were compared by model, item, cell and repetition."
    else:
        rows = _contents(context)
        if not rows["content"].is_duplicated().any():
            return Verdict(
                "No two rows are identical. To find copies that differ in a column such as a "
                f"timestamp, give --repetition COL. {size}"
            )
        extra, clear = (rows.clear(), False) if context.planned else _copies(context, rows)
        if extra.is_empty():
            return Verdict(
                "Identical rows may be repetitions that agree, or copies: --repetition COL would "
                "tell.",
                sure=False,
            )
        what = "are exact copies of another, " + ("beyond" if clear else "perhaps by") + " chance"
        method = "Identical rows may be repetitions; --repetition COL would make this check exact."
    if extra.is_empty():
        return Verdict(f"No trial is doubled. {method} {size}")
    return Verdict(f"{method} {size}", [_finding(context, extra, what, clear)])


def _same_repetition(context: Context) -> pl.DataFrame:
    keys = [*UNIT, "repetition", *(role for role in SHOWN if context.has(role))]
    frame = context.originals.filter(pl.col("repetition").is_not_null())
    # Rows that differ in a hidden factor are no copies, and that check reports them.
    for number, hidden in enumerate(context.once(hidden_columns)):
        keys.append(f"hidden:{number}")
        frame = frame.with_columns(
            context.trials.table[hidden.name].gather(frame["row"]).alias(keys[-1])
        )
    return frame.filter(~pl.struct(keys).hash().is_first_distinct())


def _contents(context: Context) -> pl.DataFrame:
    """Each trial, with hashes of its unit and of its whole row in the source."""
    frame = context.originals.filter(pl.col("collected") | context.planned)
    table = pl.DataFrame(
        [
            column
            for column in context.trials.table.get_columns()
            if not (column.dtype.is_object() or ROW_NUMBER.fullmatch(snake_case(column.name)))
        ]
    )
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
    sizes = dict(context.originals.group_by("model").len().iter_rows())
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
