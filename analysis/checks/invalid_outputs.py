"""`invalid-outputs`: trials that were collected and have no usable outcome."""

from dataclasses import replace

import polars as pl

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.selected_on_outcome import selected_cells
from matchlift.analysis.checks.verdict import NEEDS_REPLIES, NEEDS_STATUS, Verdict, probably_above
from matchlift.analysis.design.shares import Share, shares
from matchlift.data.errors import listing, quoted
from matchlift.data.findings import Finding, Severity
from matchlift.data.numbers import counted, rough_percent
from matchlift.data.results.review import ValidityRow
from matchlift.data.trials import OK, invalid_column

NAME = "invalid-outputs"
SIZE = 0.05


def check(context: Context) -> Verdict:
    """Warn when probably over `SIZE` of a model's trials are invalid; all of them is an error."""
    if not context.outcomes:
        return NEEDS_REPLIES
    table = ValidityRow.from_frame(_counts(context, context.frame))
    findings = []
    run = context.replies.filter(~pl.col("cell").is_in(selected_cells(context, left_empty=True)))
    for names in context.invalid_sets:
        flag = pl.col(invalid_column(names[0]))
        by_model = shares(run, ["model"], flag)
        causes, counts = _causes(context, flag), _counts(context, context.originals)
        for (model,), share in sorted(by_model.items(), key=lambda pair: -pair[1].share):
            if share.count:
                cells = counts.filter(outcome=names[0], model=model)
                seen = _seen(context, names, model, share) + _where(cells, causes.get(model, []))
                findings += _findings(context, names, model, share, seen)
    flags = [invalid_column(name) for name in context.outcomes]
    invalid, collected = context.originals.select(
        pl.any_horizontal(flags).sum().alias("invalid"), pl.col("collected").sum()
    ).row(0)
    if not invalid and not context.records_failures:
        return replace(NEEDS_STATUS, rows=table)
    detail = (
        f"{invalid:,} of {counted(collected, 'collected trial')} are invalid. "
        f"The practical size is {rough_percent(SIZE)} of a model's trials."
    )
    return Verdict(detail, findings, table)


def _counts(context: Context, frame: pl.DataFrame) -> pl.DataFrame:
    counts = (
        frame.group_by("model", "cell")
        .agg(
            *(pl.col(invalid_column(name)).sum() for name in context.outcomes),
            n_trials=pl.col("collected").sum(),
            n_uncollected=(~pl.col("collected")).sum(),
        )
        .sort("model", "cell")
    )
    shared = ("model", "cell", "n_trials", "n_uncollected")
    return pl.concat(
        counts.select(*shared, outcome=pl.lit(name), n_invalid=invalid_column(name))
        for name in context.outcomes
    )


def _causes(context: Context, flag: pl.Expr) -> dict[str, list[str]]:
    if not context.has("status"):
        return {}
    found = context.replies.filter(flag, pl.col("status") != OK).group_by("model", "status").len()
    causes: dict[str, list[str]] = {}
    for model, status, count in found.sort(-pl.col("len").cast(pl.Int64), "status").iter_rows():
        causes.setdefault(model, []).append(
            f"{count:,} {quoted(status, 40) if ' ' in status else status}"
        )
    return causes


def _seen(context: Context, names: tuple[str, ...], model: str, share: Share) -> str:
    scope = "" if len(names) == len(context.outcomes) else f" of {listing(names)}"
    if share.count == share.n:
        return f"{model} has no valid trial{scope} among {share.n:,}"
    return (
        f"{model} has {share.count:,.0f} of {share.n:,} trials{scope} invalid, "
        f"or {rough_percent(share.share)}"
    )


def _where(cells: pl.DataFrame, causes: list[str]) -> str:
    parts = [listing(causes, 3)] if causes else []
    hit = cells.filter(pl.col("n_invalid") > 0).sort("n_invalid", "cell", descending=[True, False])
    if cells.height > 1 and (cells["n_invalid"] < cells["n_trials"]).any():
        named = [f"{n:,} in {cell}" for cell, n in hit.select("cell", "n_invalid").iter_rows()]
        parts.append(listing(named, 2) if len(named) < 3 else f"most in one cell: {named[0]}")
    return f" ({'; '.join(parts)})." if parts else "."


def _findings(
    context: Context, names: tuple[str, ...], model: str, share: Share, seen: str
) -> list[Finding]:
    rules = {name: context.trials.study.outcomes[name].invalid for name in names}
    scored = listing(f"{rule:g} on {name}" for name, rule in rules.items() if rule is not None)
    dropped = listing(name for name, rule in rules.items() if rule is None)
    severity: Severity
    if share.count == share.n:
        severity = "error"
        fates = [f"is scored {scored}"] * bool(scored)
        fates += [f"has no estimate of {dropped}"] * bool(dropped)
        rest = (
            f"It {' and '.join(fates)}: a failure of the protocol, which says nothing of its "
            "skill. Read its replies, then mend the format or the token limit, or exclude it."
        )
    else:
        severity = "warning" if probably_above(share, SIZE) else "note"
        fates = [f"scored {scored}"] * bool(scored) + [f"left out of {dropped}"] * bool(dropped)
        rest = f"{'It is' if share.count == 1 else 'They are'} {' and '.join(fates)}"
        if severity == "note":
            rest += "."
        elif scored:
            rest += ", so its score mixes format with skill. Read those replies for the cause."
        else:
            rest += ", so its results hold only where it answered. Read those replies for the "
            rest += "cause, or score them with --invalid OUTCOME=NUMBER."
    outcomes = ("",) if len(names) == len(context.outcomes) else names
    return [Finding(NAME, severity, f"{seen} {rest}", model, name) for name in outcomes]
