"""What the findings and the study leave of a measurement: who is withheld, widened and pooled."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from matchlift.analysis.design.observed import Measured, t_quantile
from matchlift.analysis.estimates.fit import Evidence
from matchlift.analysis.estimates.measurement import Measurement
from matchlift.data.findings import Finding
from matchlift.data.results.estimates import Estimate
from matchlift.data.study import ALL_MODELS

# Fewer items, or clusters, than this say little of the spread between them.
FEW = 5


def binding(findings: Collection[Finding]) -> list[Finding]:
    """The findings that change a number, those that withhold it first."""
    widening = [finding for finding in findings if finding.consequence == "widen"]
    return [*(finding for finding in findings if finding.withholds), *widening]


def touching(
    findings: Sequence[Finding],
    row: Estimate,
    models: Collection[str],
    cells: Collection[str] = (),
    outcomes: Sequence[str] = (),
    terms: Collection[str] = (),
) -> Finding | None:
    """The first of the findings that bears on a row of these models; none stands for all."""
    if not findings:
        return None
    keys = {name: row.key(name) for name in row.KEYS}
    cells = cells or ([keys["cell"]] if keys.get("cell") else ())
    return next(
        (
            finding
            for finding in findings
            for outcome in outcomes or [row.key("outcome")]
            for term in (row.term_name, *terms)
            if finding.touches(
                group=row.group,
                outcome=outcome,
                models=[model for model in models if model],
                cells=cells,
                term=term,
                table=row.TABLE,
                keys=keys,
            )
        ),
        None,
    )


@dataclass(frozen=True, eq=False)
class Standing:
    """`findings` are `binding`. `reference` models stand apart from the rest."""

    measurement: Measurement
    findings: Sequence[Finding]
    reference: Collection[str]

    @cached_property
    def has_overall(self) -> bool:
        return self.measurement.overall and "model" in self.measurement.row.KEYS

    @cached_property
    def _touched(self) -> dict[str, Finding]:
        asked = self.measurement
        by_model = {
            model: touching(
                self.findings,
                asked.row,
                [model, *asked.baselines],
                asked.cells,
                asked.outcomes,
                asked.terms,
            )
            for model in (*asked.measured, *([ALL_MODELS] if self.has_overall else []))
        }
        return {model: finding for model, finding in by_model.items() if finding}

    @cached_property
    def withheld(self) -> dict[str, str]:
        """The check, for each model whose row is withheld. So is `(all)` if it has no other."""
        can_widen = self.measurement.worst is not None
        checks = {m: f.check for m, f in self._touched.items() if f.withholds or not can_widen}
        wanted = self._eligible(self.measurement.measured)
        if wanted and all(model in checks for model in wanted):
            checks.setdefault(ALL_MODELS, checks[wanted[0]])
        return checks

    @cached_property
    def widened(self) -> dict[str, str]:
        """The check, for each model whose interval covers the worst case, and for their mean."""
        checks = {
            model: finding.check
            for model, finding in self._touched.items()
            if model not in self.withheld and model != ALL_MODELS
        }
        if ALL_MODELS in self._touched and not checks:
            checks = dict.fromkeys(self.members, self._touched[ALL_MODELS].check)
        inside = [checks[model] for model in self.members if model in checks]
        return checks | ({ALL_MODELS: inside[0]} if inside else {})

    @cached_property
    def members(self) -> tuple[str, ...]:
        """The models of `(all)`; if it is withheld, those that it would have had.

        A model with a few items beside others with many would be all the error of their mean.
        """
        measured = self.measurement.measured
        models = self._eligible(measured)
        models = [model for model in models if model not in self.withheld] or models
        counts = [_n_clusters(measured[model]) for model in models]
        least = min(FEW, max(counts, default=0) / 2)
        return tuple(model for model, count in zip(models, counts, strict=True) if count >= least)

    @cached_property
    def overall(self) -> Measured | None:
        """The mean over the members, before any widening."""
        wanted = self.has_overall and self.members
        return self.measurement.mean_over(self.members) if wanted else None

    @cached_property
    def evidence(self) -> Evidence | None:
        """What may be estimated, if anything."""
        asked = self.measurement
        by_model = {
            model: _covering(value, asked.worst(model))
            if asked.worst and model in self.widened
            else value
            for model, value in asked.measured.items()
            if model not in self.withheld and value.has_scale
        }
        if not by_model:
            return None
        overall = self.overall if ALL_MODELS not in self.withheld else None
        if overall and ALL_MODELS in self.widened:
            slacks = [by_model[model].slack for model in self.members if model in by_model]
            down, up = np.mean(slacks, axis=0).tolist()
            overall = _with_slack(overall, down, up)
        unpooled = {*self.reference, *self.widened, *asked.alone}
        pooled = (
            [m for m in by_model if m not in unpooled] if asked.pool and not asked.level else []
        )
        members = tuple(model for model in self.members if model in by_model)
        return Evidence(by_model, overall, members, tuple(pooled), asked.level, asked.pool)

    def _eligible(self, models: Collection[str]) -> list[str]:
        return [m for m in models if m not in self.reference and m not in self.measurement.apart]


def _n_clusters(value: Measured) -> float:
    return value.df + 1 if value.cluster is None else float(np.count_nonzero(value.sizes))


def _covering(value: Measured, extremes: Sequence[Measured]) -> Measured:
    """With the slack that takes in the intervals of its least and its most."""
    least, most = extremes
    half, below, above = (
        t_quantile(version.df) * version.error for version in (value, least, most)
    )
    down = max(value.estimate - least.estimate, 0) + max(below - half, 0) + least.slack[0]
    up = max(most.estimate - value.estimate, 0) + max(above - half, 0) + most.slack[1]
    return _with_slack(value, down, up)


def _with_slack(value: Measured, down: float, up: float) -> Measured:
    return replace(value, slack=(max(down, value.slack[0]), max(up, value.slack[1])), plain=None)
