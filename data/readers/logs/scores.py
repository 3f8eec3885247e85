"""Which of the logs' scores are the outcomes, and whether they give what each log states."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.readers.logs.record import LOG, SETUP, Log, Metric, numeric
from matchlift.data.study import Outcome, Study
from matchlift.data.trials import OK
from matchlift.data.trials.columns import match_column, named_columns

_STATED = FindingKind(
    "input",
    "qualify",
    "{file} states {stated:.3g} for {score}, and its items give {mean:.3g}.",
    "{ungraded:?The grader failed on {ungraded:#sample}, which matchlift leaves out. }"
    "{errored:?{errored:#sample} ended in an error, which matchlift leaves out. }"
    "{reducer:?The log reduces epochs by {reducer}, and matchlift averages them; "
    "--pass-k gives pass@k and pass^k. }"
    "{metric:?The first is the log's metric {metric}, and matchlift gives the plain mean. }"
    "{outer:?The first is the outer task's own formula, and matchlift averages the inner runs. }"
    "{more:?There {more:is/are} {more:#smaller difference} of this kind.}",
)
_NO_CAUSES = dict.fromkeys(("ungraded", "errored", "reducer", "metric", "outer"))
_PARTIAL = FindingKind(
    "input",
    "qualify",
    "Only some of the logs have the {scores:score/scores} {scores}, and the others' trials count "
    "as invalid for {scores:it/them}.",
    remedy="Analyse one kind at a time, with --outcome and --where.",
)
_AS_STATISTIC = FindingKind(
    "input",
    "repair",
    "{name} is not a mean of one number for each item. It is computed as its tool computes it, and "
    "given as the statistic {statistic}.",
)
_OF_LISTS = FindingKind(
    "input",
    "qualify",
    "{names} {names:has/have} a list of results for each item, and {names:was/were} left out.",
    readings={"For the mean over all the lists' elements": "--outcome {names}"},
    severity="note",
)
_LEFT_OUT = FindingKind(
    "input",
    "qualify",
    "{names} cannot be read as a mean of one number for each item, and {names:was/were} left out.",
    severity="note",
)


def with_scores(
    frame: pl.DataFrame, logs: Sequence[Log], study: Study
) -> tuple[Study, list[Finding]]:
    """The study with the logs' scores if it names none, and with no metric taken for a mean."""
    metrics = {
        metric.name: metric
        for log in logs
        for metric in log.metrics
        if metric.of_lists or metric.name not in frame.columns
    }
    outcomes, findings = dict(study.outcomes), list[Finding]()
    asked = outcomes or study.statistic or study.formula or study.pairwise
    if not asked and not study.columns.imply_followed:
        names, findings = _by_default(frame, logs, metrics, named_columns(study))
        outcomes = dict.fromkeys(names, Outcome())
    for name in {share for log in logs for share in log.shares} & outcomes.keys():
        is_share = frame[name].is_between(0, 1).all() and not outcomes[name].sql
        if is_share and not outcomes[name].bounds:
            outcomes[name] = outcomes[name].model_copy(update={"bounds": (0.0, 1.0)})
    statistics, lists = list(study.statistic or ()), []
    for name, spec in list(outcomes.items()):
        known = match_column(list(metrics), name)
        if known is None or spec.sql:
            continue
        metric = metrics[known]
        if metric.statistic:
            del outcomes[name]
            statistics.append(metric.statistic)
            findings.append(_AS_STATISTIC(name=known, statistic=metric.statistic))
        elif metric.of_lists:
            lists.append(known)
        else:
            raise _refusal(metric)
    update = {"outcomes": outcomes, "statistic": tuple(dict.fromkeys(statistics)) or None}
    return _by_element(study.model_copy(update=update), lists), findings


def _by_default(
    frame: pl.DataFrame, logs: Sequence[Log], metrics: Mapping[str, Metric], taken: Sequence[str]
) -> tuple[list[str], list[Finding]]:
    """All that can be analysed together, and findings that name the rest."""
    scores = list(dict.fromkeys(name for log in logs for name in log.scores if name not in taken))
    means, findings = numeric(frame, scores), []
    if partial := [name for name in means if any(name not in log.scores for log in logs)]:
        findings.append(_PARTIAL(scores=partial))
    chosen = [*means, *(name for name, metric in metrics.items() if metric.statistic)]
    lists = [name for name, metric in metrics.items() if metric.of_lists]
    if chosen and lists:
        findings.append(_OF_LISTS(names=lists))
    words = [name for name in scores if name not in means and frame[name].count()]
    others = [name for name in metrics if name not in (*chosen, *lists)]
    if others and not (chosen or lists or words):
        raise _refusal(metrics[others[0]])
    if words or others:
        findings.append(_LEFT_OUT(names=[*words, *others]))
    return chosen or lists, findings


def _by_element(study: Study, lists: list[str]) -> Study:
    """With each element as an item, the mean over items is the tool's, and lists are clusters."""
    if not lists or study.data.each:
        return study
    if len(lists) < len(study.outcomes) or study.statistic:
        raise InputError(
            f"{listing(lists)} has a list of results for each item, and its mean is over their "
            "elements. Analyse it apart from the scores that have one number for each item."
        )
    roles = study.columns
    item = (*roles.item, f"{lists[0]}.index")
    roles = roles.model_copy(update={"item": item, "cluster": roles.cluster or "item"})
    return study.model_copy(update={"columns": roles}).with_data(each=tuple(lists))


def _refusal(metric: Metric) -> InputError:
    remedy = "Name another score with --outcome."
    if metric.values:
        remedy = f"For the plain mean of the items' numbers, give --outcome {metric.values}."
    return InputError(
        f"The log's {quoted(metric.name)} is not a mean of one number for each item, and matchlift "
        f"cannot compute it as its tool does. {remedy}"
    )


def stated_differently(frame: pl.DataFrame, logs: Mapping[str, Log]) -> list[Finding]:
    """Where the mean over a log's items is not the figure that its tool reported."""
    gaps: list[tuple[float, dict[str, Any]]] = []
    for (name,), rows in frame.filter(status=OK).partition_by(LOG, as_dict=True).items():
        for stated in logs[name].stated if name in logs else ():
            score = pl.col(stated.score).cast(pl.Float64, strict=False).mean()
            mean = rows.group_by(SETUP, "model", "item").agg(score).select(score).item()
            gap = 0 if mean is None else relative_gap(mean, stated.value)
            if gap > stated.rounding:
                seen = {"file": name, "score": stated.score, "stated": stated.value, "mean": mean}
                gaps.append((gap, seen | _NO_CAUSES | dict(stated.causes)))
    gaps.sort(key=lambda gap: -gap[0])
    return [
        _STATED(matters=gap > 0.02, more=more, **seen)
        for (gap, seen), more in zip(gaps, (0, 0, len(gaps[3:])), strict=False)
    ]


def relative_gap(mean: float, stated: float) -> float:
    """How far a mean is from a stated figure, which some tools give in percent."""
    readings = [stated, stated / 100] if stated > 1 >= mean else [stated]
    return min(abs(mean - value) / max(1, abs(value)) for value in readings)
