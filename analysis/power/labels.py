"""Precision of a graded outcome's effect once labels correct it.

Nothing here knows how the correction works. Each simulated study is a table of the planned trials
with a grade for each and a label for some, which is read and measured as an analysis would.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.contrasts import Contrast
from matchlift.analysis.design.observed import measure
from matchlift.analysis.executors import run_seeded
from matchlift.analysis.power.simulation import Binary, Simulated, Truth, judged
from matchlift.data.progress import Progress, silent
from matchlift.data.study import Columns, Outcome, Study
from matchlift.data.trials import Trials, level_column
from matchlift.data.trials.prepare import prepare

GRADE, LABEL = "simulated grade", "simulated label"
# Studies in one job, which is the least that a worker takes on.
BATCH = 20


@dataclass(frozen=True)
class Labelling:
    """The planned trials of so many `models`, of which a grader gets the share `error` wrong.

    A wrong grade is the other answer, or for a number that of another trial. The errors are alike
    in every cell. The share `usable` of the items have valid replies.
    """

    planned: Trials
    term: Contrast
    truth: Truth
    models: int
    error: float
    usable: float = 1.0

    def table(self) -> tuple[pl.DataFrame, Study]:
        """The trials with no outcome yet, and a study that asks for the term alone."""
        study, frame = self.planned.study, self.planned.frame
        factors = {factor: pl.col(level_column(factor)) for factor in study.factors}
        treated = {cell for s in self.term.strata for cell, w in s.weights.items() if w > 0}
        design = frame.select("item", "cluster", **factors).with_columns(
            frame["cell"].is_in(treated).alias("simulated side")
        )
        names = pl.DataFrame({"model": [f"model {n}" for n in range(self.models)]})
        asking = Study(
            columns=Columns(cluster="cluster" if study.columns.cluster else None),
            factors=study.factors,
            contrasts=study.contrasts,
            compare=study.compare,
            outcomes={GRADE: Outcome(label=LABEL)},
        )
        return names.join(design, how="cross", maintain_order="left_right"), asking


def simulate_labels(
    labelling: Labelling,
    counts: Sequence[int],
    *,
    simulations: int,
    seed: int,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> list[Simulated]:
    """One model's corrected interval, with each of these `counts` of random labels in all."""
    batches = simulations // BATCH
    jobs = [(labelling, count) for count in counts for _ in range(batches)]
    intervals = run_seeded(_intervals, jobs, seed=seed, executor=executor, progress=progress)
    by_count = np.reshape(intervals, (len(counts), -1, 2))
    return [judged(ends[:, 0], ends[:, 1], labelling.truth.effect) for ends in by_count]


def _intervals(job: tuple[Labelling, int], rng: np.random.Generator) -> list[tuple[float, float]]:
    labelling, count = job
    (table, study), truth = labelling.table(), labelling.truth
    unit = table.select(pl.struct("model", "cluster").rank("dense") - 1).to_series().to_numpy()
    treated, intervals = table["simulated side"].to_numpy(), []
    for _ in range(BATCH):
        value = truth.trials(unit, treated, rng)
        wrong = 1 - value if isinstance(truth, Binary) else rng.permutation(value)
        grade = np.where(rng.random(len(value)) < labelling.error, wrong, value)
        valid = (rng.random(unit.max() + 1) < labelling.usable)[unit]
        drawn = np.zeros(len(value), dtype=bool)
        drawn[rng.permutation(np.flatnonzero(valid))[:count]] = True
        columns = (
            pl.Series(GRADE, np.where(valid, grade, np.nan), nan_to_null=True),
            pl.Series(LABEL, np.where(drawn, value, np.nan), nan_to_null=True),
        )
        design = Design(prepare(table.with_columns(columns), study))
        effect = design.effects(GRADE, labelling.term.name).get("model 0")
        ends = measure(design.panel(GRADE), effect.quantity).interval if effect else (np.nan,) * 2
        intervals.append(ends)
    return intervals
