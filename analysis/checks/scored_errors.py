"""For `invalid-outputs`: trials that count as valid although their source records an error."""

import polars as pl

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.verdict import probably_above
from matchlift.analysis.design.shares import shares
from matchlift.data.errors import quoted
from matchlift.data.findings import Finding
from matchlift.data.numbers import counted, number, series
from matchlift.data.trials import invalid_column, value_column
from matchlift.data.trials.columns import snake_case
from matchlift.data.trials.failures import REPLY_COLUMN


def scored_errors(context: Context, check: str, size: float) -> tuple[int, list[Finding]]:
    """How many there are, a warning for each model with probably over `size` of them in a cell,
    and one note for the rest."""
    if not context.has("error"):
        return 0, []
    scored = ~pl.all_horizontal(map(invalid_column, context.outcomes))
    hit = pl.col("error").is_not_null() & scored
    failed = context.replies.filter(hit)
    if failed.is_empty():
        return 0, []
    heavy: dict[str, list[tuple[str, int, int]]] = {}
    for (model, cell), share in shares(context.replies, ["model", "cell"], hit).items():
        if share.count and probably_above(share, size):
            heavy.setdefault(model, []).append((cell, round(share.count), share.n))
    findings = []
    for model, cells in sorted(heavy.items()):
        cells.sort(key=lambda each: (-each[1] / each[2], each[0]))
        own = failed.filter(pl.col("cell").is_in([cell for cell, *_ in cells]), model=model)
        places = (f"{k:,} of {n:,} trials{cell and f' in {cell}'}" for cell, k, n in cells)
        message = (
            f"{model} has an error recorded for {series(places, 3)}, {_evidence(context, own)} "
            f"So its results may measure failures and not answers. {_remedy(own)}"
        )
        findings.append(Finding(check, "warning", message, model))
        failed_elsewhere = ~pl.col("row").is_in(own["row"].implode())
        failed = failed.filter(failed_elsewhere)
    if failed.height:
        trials = counted(failed.height, "other trial" if heavy else "trial")
        message = f"An error is recorded for {trials}, {_evidence(context, failed)}"
        findings.append(Finding(check, "note", f"{message} {_remedy(failed)}"))
    return context.replies.select(hit.sum()).item(), findings


def _commonest(column: pl.Series) -> str:
    return str(column.mode().min())


def _evidence(context: Context, failed: pl.DataFrame) -> str:
    source = _commonest(failed["error_column"])
    example = _commonest(failed.filter(error_column=source)["error"])
    outcome = context.outcomes[0]
    mean = failed.select(pl.col(value_column(outcome)).mean()).item()
    score = "" if mean is None else f", with a mean {outcome} of {number(mean)}"
    return f"in column {quoted(source)} ({quoted(example)}). They count as valid{score}."


def _remedy(failed: pl.DataFrame) -> str:
    source = _commonest(failed["error_column"])
    name = source if source.replace(".", "_").isidentifier() else quoted(source)
    if REPLY_COLUMN.fullmatch(snake_case(source.rpartition(".")[2])):
        return "Leave their outcomes empty to make them invalid, or leave them out with --where."
    return f"If an error means that there is no usable answer, give --status {name}."
