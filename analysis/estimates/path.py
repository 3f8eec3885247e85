"""The path that every question takes, from measurements to rows.

It gives each model's estimate and that of `(all)`, pooled where the question allows; joint
intervals; ranks; and the differences between models. All of them obey the findings.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np

from matchlift.analysis.design import Design
from matchlift.analysis.design.panel import Array
from matchlift.analysis.estimates import joint, ranks
from matchlift.analysis.estimates.differences import Numbers, differences, measured_pairs
from matchlift.analysis.estimates.fit import Fit, Posterior, fit
from matchlift.analysis.estimates.measurement import IDENTITY, Asked, Measurement
from matchlift.analysis.estimates.standing import Standing, binding, touching
from matchlift.analysis.estimates.trust import sampler_findings
from matchlift.data.findings import Finding, accepting
from matchlift.data.progress import Progress, silent
from matchlift.data.results import Part
from matchlift.data.results.estimates import DifferenceRow, Estimate
from matchlift.data.rows import Row
from matchlift.data.study import ALL_MODELS, Study

# A table with more differences than this for one outcome has none in differences.csv.
MOST_DIFFERENCES = 5000

_ON_SCALE = (
    *("estimate", "lower", "upper", "joint_lower", "joint_upper"),
    *("observed", "observed_lower", "observed_upper"),
)


@dataclass
class Answer:
    """One measurement's `rows` by model, and what lies behind them.

    `leads` are its clear differences between models; `rank_shares` each one's chance of each rank.
    """

    standing: Standing
    posterior: Posterior | None
    rows: dict[str, Estimate] = field(default_factory=dict)
    differences: list[Estimate] = field(default_factory=list)
    leads: list[ranks.Lead] = field(default_factory=list)
    rank_shares: dict[str, Array] = field(default_factory=dict)


def answer(asked: Iterable[Asked], design: Design, findings: Collection[Finding] = ()) -> Part:
    """The rows and findings of what some questions yielded.

    Args:
        asked: Measurements, which become estimates; findings, which are obeyed as the others are;
            and rows, which are kept as they are unless a finding withholds them.
        design: The whole study's.
        findings: Those of the trials and of the review.
    """
    study, items = design.trials.study, list(asked)
    raised = accepting((item for item in items if isinstance(item, Finding)), study.accept)
    obeyed, rows = binding([*findings, *raised]), list[Row]()
    families: dict[tuple[str, str, str], list[Measurement]] = {}
    for item in items:
        if isinstance(item, Measurement):
            place = (item.row.TABLE, item.row.group, item.row.key("outcome"))
            families.setdefault(place, []).append(item)
        elif not isinstance(item, Finding):
            rows.append(item)
    rows = list(_obeying(rows, obeyed))
    for (_, group, outcome), family in families.items():
        answers, fitted = answer_together(family, study, obeyed, len(design.groups))
        rows += (row for result in answers for row in (*result.rows.values(), *result.differences))
        raised += tuple(sampler_findings(fitted, group, outcome))
    return Part(rows=rows, findings=raised)


def _obeying(rows: Iterable[Row], obeyed: Sequence[Finding]) -> Iterator[Row]:
    """The rows, with those estimates withheld that a finding would withhold or widen."""
    for row in rows:
        if isinstance(row, Estimate) and row.estimate is not None:
            models = [row.key("model")] if row.key("model") != ALL_MODELS else []
            finding = touching(obeyed, row, models)
            yield row.withholding(finding.check) if finding else row
        else:
            yield row


def answer_together(
    measurements: Sequence[Measurement],
    study: Study,
    findings: Collection[Finding] = (),
    groups: int = 1,
    progress: Progress = silent,
) -> tuple[list[Answer], Fit]:
    """An answer for each of one group's measurements, whose draws are joint, and their fit.

    Joint intervals hold for the rows of one table, in this many `groups` at once.
    """
    obeyed = binding(findings)
    # What cannot be widened is withheld, unless the user accepts the check.
    unaccepted = [f for f in obeyed if f.withholds or f.check not in (study.accept or ())]
    standings = [
        Standing(measurement, obeyed if measurement.worst else unaccepted, study.reference or ())
        for measurement in measurements
    ]
    fitted = fit(
        [standing.evidence for standing in standings if standing.evidence], study, progress
    )
    posteriors = iter(fitted.posteriors)
    answers = [
        Answer(standing, next(posteriors) if standing.evidence else None) for standing in standings
    ]

    by_table: dict[tuple[str, str], list[Answer]] = {}
    for answer in answers:
        asked = answer.standing.measurement
        if asked.compare and "model" in asked.row.KEYS:
            table = asked.pair_row.TABLE if asked.pair_row else ""
            by_table.setdefault((table, "" if table else asked.row.TABLE), []).append(answer)
    for (own_table, _), family in by_table.items():
        count = sum(math.comb(len(answer.standing.measurement.measured), 2) for answer in family)
        if own_table or count <= MOST_DIFFERENCES:
            tail = _tail(family, groups, study.seed, pairs=True)
            for done, answer in enumerate(family):
                progress("comparing models", done, len(family))
                _compare(answer, tail)
    for table in dict.fromkeys(measurement.row.TABLE for measurement in measurements):
        family = [answer for answer in answers if table == answer.standing.measurement.row.TABLE]
        tail = _tail(family, groups, study.seed, pairs=False)
        for answer in family:
            _rank(answer, study.seed)
            _write(answer, tail)
    return answers, fitted


def _tail(family: Sequence[Answer], groups: int, seed: int, *, pairs: bool) -> float:
    evidence = [answer.posterior.evidence for answer in family if answer.posterior]
    # The mean over one model is that model.
    sets = [(e.by_model if pairs or len(e.by_model) < 2 else e.measured).values() for e in evidence]
    return joint.tail([list(values) for values in sets], groups, seed, pairs=pairs)


def _compare(answer: Answer, tail: float) -> None:
    """A question that has a table of its own for them lists every pair, with a number or not."""
    standing, posterior = answer.standing, answer.posterior
    asked, withheld = standing.measurement, standing.withheld
    if not any(value.has_scale for value in asked.measured.values()):
        return
    numbers = differences(asked, posterior, tail) if posterior else {}
    if withheld.keys() - {ALL_MODELS}:
        for model, other, gap in measured_pairs(asked, list(asked.measured)):
            if gap and (model in withheld or other in withheld):
                numbers[model, other] = {"observed": gap.estimate, "n_items": gap.n_items}
    template = asked.pair_row or DifferenceRow.of(asked.row)
    keys = {name: getattr(template, name) for name in ("group", *template.KEYS)}
    # What touches a model has been obeyed; these name the table of differences.
    further = [finding for finding in standing.findings if template.TABLE in finding.tables]
    clear = {}
    for pair in combinations(asked.by_model, 2):
        if pair not in numbers and not asked.pair_row:
            continue
        columns: dict[str, Any] = keys | _linked(numbers.get(pair, {}), asked.link.difference)
        columns["model"], columns["other"] = pair
        columns["widened"] = standing.widened.get(pair[0]) or standing.widened.get(pair[1], "")
        row = type(template)(**columns)
        finding = touching(further, row, pair, asked.cells, asked.outcomes)
        check = withheld.get(pair[0]) or withheld.get(pair[1]) or (finding and finding.check)
        if check and pair in numbers:
            row = row.withholding(check)
        elif pair in numbers:
            clear[pair] = numbers[pair]["lower"], numbers[pair]["upper"]
        answer.differences.append(row)
    answer.leads = ranks.leads(clear)


def _rank(answer: Answer, seed: int) -> None:
    posterior, standing = answer.posterior, answer.standing
    asked = standing.measurement
    if posterior is None or not asked.rank or "model" not in asked.row.KEYS:
        return
    by_model = posterior.evidence.by_model
    values = {
        model: float(posterior.estimates[posterior.column[model]])
        for model in by_model
        if model not in standing.reference
    }
    evidence = {model: value.n_items for model, value in by_model.items()}
    while (model := ranks.unrankable(values, evidence, answer.leads)) is not None:
        del values[model]
    if values:
        shares = ranks.rank_shares(posterior, list(values), seed)
        answer.rank_shares = dict(zip(values, shares, strict=True))


def _write(answer: Answer, tail: float) -> None:
    standing, asked = answer.standing, answer.standing.measurement
    fitted = _fitted(answer.posterior, tail) if answer.posterior else {}
    measured = {
        **asked.by_model,
        **({ALL_MODELS: standing.overall} if standing.has_overall else {}),
    }
    for model, value in measured.items():
        models = standing.members if model == ALL_MODELS else [model]
        columns: dict[str, Any] = {"model": model} if "model" in asked.row.KEYS else {}
        if value:
            numbers = fitted.get(model, {"observed": value.estimate})
            columns |= _linked(numbers, asked.link.value)
            columns |= {"n_items": value.n_items, "n_models": asked.row.n_models or len(models)}
        if model in fitted and model in standing.widened:
            columns |= {"widened": standing.widened[model], "p_positive": None}
        if model in answer.rank_shares:
            columns |= ranks.rank_columns(answer.rank_shares[model])
        if asked.columns:
            columns |= asked.columns(model, models if value else ())
        row = replace(asked.row, **columns)
        check = standing.withheld.get(model) if value else None
        answer.rows[model] = row.withholding(check) if check else row


def _fitted(posterior: Posterior, tail: float) -> dict[str, Numbers]:
    measured, level = posterior.evidence.measured, posterior.evidence.level
    stretch = np.array([joint.stretch(value.df, tail) for value in measured.values()])
    names = ("estimate", "lower", "upper", "joint_lower", "joint_upper")
    columns = np.vstack([posterior.estimates, posterior.interval(), posterior.interval(stretch)])
    positive = [None] * len(measured) if level else (posterior.free_draws() > 0).mean(0).tolist()
    rows = {}
    for (model, value), numbers, above in zip(
        measured.items(), columns.T.tolist(), positive, strict=True
    ):
        plain = value.plain or value
        lower, upper = plain.interval
        rows[model] = dict(zip(names, numbers, strict=True)) | {
            "observed": plain.estimate,
            "observed_lower": lower,
            "observed_upper": upper,
            "observed_p": None if level else plain.p_value,
            "p_positive": above,
        }
    return rows


def _linked(numbers: Mapping[str, Any], inverse: Callable[[Any], Array]) -> dict[str, Any]:
    if inverse is IDENTITY.value:
        return dict(numbers)
    with np.errstate(over="ignore"):
        return {k: float(inverse(v)) if k in _ON_SCALE else v for k, v in numbers.items()}
