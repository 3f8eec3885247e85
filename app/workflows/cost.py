"""What a study's requests will cost, from its plan and perhaps from a pilot's replies."""

from collections.abc import Mapping

import polars as pl

from matchlift.data.results.planning import CostRow
from matchlift.data.runs import prices
from matchlift.data.study import Study
from matchlift.data.study.collection import ModelSpec
from matchlift.data.study.task import KIND, TURN
from matchlift.data.trials.kinds import applies
from matchlift.harness.tasks.custom.conversations import FIRST_REPLY
from matchlift.harness.tasks.graders.task import VerdictTask

EACH_MODEL = "each model"
# The columns of a pilot's table that hold what a grader read and wrote.
GRADER_TOKENS = ("{}_input_tokens", "{}_output_tokens")


def planned_cost(
    plan: pl.DataFrame, study: Study, models: Mapping[str, ModelSpec], pilot: pl.DataFrame | None
) -> list[CostRow]:
    """A row for each model and grader. `plan` has one model's requests, and `pilot` trials.

    A conversation sends each reply again with every later turn, and a grader reads it too.
    """
    has_turns = bool(study.task and study.task.follow_ups)
    limit = study.run.max_tokens if study.run else None
    rows, replies = [], []
    for name, spec in (models or {EACH_MODEL: ModelSpec()}).items():
        seen = None if pilot is None else pilot.filter(pl.col("model") == name)
        piloted = _reply_lengths(plan, study, seen)
        most = spec.parameters.get("max_completion_tokens", spec.parameters.get("max_tokens"))
        most = most if isinstance(most, int) else limit
        lengths = pl.repeat(most or 0, plan.height, eager=True) if piloted is None else piloted
        if has_turns:
            sent = (plan["prompt_tokens"] + lengths * (plan[TURN] - 1)).sum()
        else:
            sent = float(plan["prompt_tokens"].sum()) * _tokens_per_estimate(plan, seen)
        written = None if piloted is None and most is None else float(lengths.sum())
        rows.append(_row(name, spec, plan.height, float(sent), written, piloted is not None))
        replies.append(lengths)
    for name, grader in study.graders.items():
        if grader.tag:
            continue
        graded = applies([name], study, plan)
        if has_turns and FIRST_REPLY in grader.shown:
            graded &= plan[TURN] > 1
        requests = int(graded.sum()) * len(replies)
        read, wrote = (_mean(pilot, column.format(name)) for column in GRADER_TOKENS)
        if read is None:
            shown = len({"reply", FIRST_REPLY, "reasoning"} & set(grader.shown))
            blank = {"": dict.fromkeys(grader.shown, "")}
            quoted = shown * sum(float(lengths.filter(graded).sum()) for lengths in replies)
            read = VerdictTask(grader, blank).input_tokens() + quoted / max(requests, 1)
        each = wrote or grader.run.max_tokens
        sent, written = read * requests, each and each * requests
        rows.append(_row(f"grader {name}", grader.model, requests, sent, written, bool(wrote)))
    return [row for row in rows if row.requests]


def _row(
    name: str, spec: ModelSpec, requests: int, sent: float, written: float | None, piloted: bool
) -> CostRow:
    def cost(output: float | None) -> float | None:
        # A listed price may rise with a prompt's length, so it is taken for one request.
        share = 1 / max(requests, 1)
        each = prices.cost(name, spec, sent * share, output and output * share)
        return each and each * requests

    return CostRow(
        model=name,
        requests=requests,
        input_tokens=round(sent),
        output_tokens=None if written is None else round(written),
        input_cost=cost(0),
        cost=cost(written),
        output_basis="" if written is None else "pilot" if piloted else "max_tokens",
    )


def _mean(pilot: pl.DataFrame | None, column: str) -> float | None:
    if pilot is None or column not in pilot.columns:
        return None
    mean: float | None = pilot.select(pl.col(column).cast(pl.Float64, strict=False).mean()).item()
    return mean


def _reply_lengths(plan: pl.DataFrame, study: Study, seen: pl.DataFrame | None) -> pl.Series | None:
    """For each planned request, the pilot's mean tokens in a reply of its kind and cell."""
    overall = _mean(seen, "output_tokens")
    if seen is None or not overall:
        return None
    named = dict.fromkeys([KIND, *study.columns.by_columns, *study.factors])
    shared = [pl.col(name).cast(pl.String) for name in named if name in plan and name in seen]
    stratum = pl.concat_str(pl.lit(""), *shared, separator="\n").alias("stratum")
    tokens = pl.col("output_tokens").cast(pl.Float64, strict=False)
    means = seen.with_columns(stratum).group_by("stratum").agg(tokens.mean())
    matched = plan.with_columns(stratum).join(means, "stratum", "left", maintain_order="left")
    turns = study.task.turns if study.task and not study.by_turn else 1
    return matched["output_tokens"].fill_null(overall) / turns


def _tokens_per_estimate(plan: pl.DataFrame, seen: pl.DataFrame | None) -> float:
    """The endpoint's count of the pilot's prompts, over the estimate from their characters."""
    if seen is None or not {"trial", "input_tokens"} <= set(seen.columns):
        return 1.0
    counted = pl.col("input_tokens").cast(pl.Float64, strict=False)
    both = seen.select(pl.col("trial").cast(pl.String), counted).drop_nulls().join(plan, "trial")
    estimate = both["prompt_tokens"].sum()
    return float(both["input_tokens"].sum()) / float(estimate) if estimate else 1.0
