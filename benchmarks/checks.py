"""Whether what is printed despite a fault is right, and whether sound studies are left alone.

    python benchmarks/checks.py [NAME ...] [--studies N] [--workers N | --scheduler ADDRESS]

Each fault of `faults.py` is planted at three sizes and analysed. Exits 1 if, at any size, under 90%
of the intervals that are printed cover the truth; if over 1% of the sound studies have anything
withheld; or if a limit that only qualifies a number is found in under 9 of 10 studies. With few
studies a size can fail by chance: each share is printed with its Monte Carlo error.
"""

import argparse
import sys
import zlib
from collections import Counter

import check_studies as studies
import numpy as np
import polars as pl
from faults import FAULTS

from matchlift.analysis.checks import review
from matchlift.analysis.design import Design
from matchlift.analysis.estimates.estimate import estimate
from matchlift.analysis.estimates.path import answer
from matchlift.analysis.executors import open_executor, run_seeded
from matchlift.analysis.questions import ask_all
from matchlift.data.study import Study
from matchlift.data.study.file import build_study
from matchlift.data.trials.prepare import prepare
from matchlift.sources.options import apply_options

COVERAGE, WITHHELD, FOUND = 0.90, 0.01, 0.90
ITEMS = (30, 100, 300)
PLANTED = {fault.__name__: fault for fault in FAULTS}
SCALES = ("1-10", "0-100", "0-1", "signed", "count", "tally")
# Sound studies of other shapes than those that the faults are planted in.
SOUND = {
    "questions": studies.questions,
    "few_items": lambda rng: studies.questions(rng, items=12, repetitions=1),
    "repetitions": lambda rng: studies.questions(rng, items=18, repetitions=10),
    "passages": lambda rng: studies.questions(rng, cluster=10, numeric=True),
    "random_half": lambda rng: studies.retries(rng, rule="random", numeric=rng.random() < 0.5),
    "numbered": studies.sweep,
    "even_shots": lambda rng: studies.sweep(rng, column="shots", values=(0, 5), effect=1),
    "scales": lambda rng: studies.ratings(rng, scale=rng.choice(SCALES), items=rng.choice(ITEMS)),
    "runs_on_scales": lambda rng: studies.independent(rng, scale=rng.choice(SCALES)),
    "real_subgroups": studies.subgroups,
    "texts": studies.prompts,
    "runs": lambda rng: studies.runs(rng, numeric=rng.random() < 0.5),
    "graded": studies.graded,
}
# Limits that qualify a number, and the check that should warn of each.
LIMITS = {
    "habit-confound": lambda rng: studies.games(
        rng, studies.boards(rng, on_cell_0=8), habit=(0, 39 / 44)
    ),
    "position-bias": lambda rng: studies.games(rng, studies.blocks(), habit=("paper", 0.694)),
    "truncation": lambda rng: studies.factorial(rng, overflow=True),
    "confounded-factor": lambda rng: studies.questions(rng, fault="batch"),
    "missing-cells": lambda rng: studies.questions(rng, fault="missing"),
    "ceiling": lambda rng: studies.questions(rng, fault="ceiling"),
    "duplicate-trials": lambda rng: studies.questions(rng, fault="doubled"),
    "influential-item": lambda rng: studies.questions(rng, items=30, numeric=True, fault="outlier"),
    "wording": lambda rng: studies.questions(rng, fault="wording"),
    "grader-bias": lambda rng: studies.graded(rng, fooled=0.3),
}


def analysed(job, rng):
    """Of the rows that have a true value: how many cover it, are printed, and there are; and the
    checks that withheld anything."""
    name, size = job
    case = PLANTED[name](rng, int(rng.choice(ITEMS)), size)
    trials = prepare(case.trials, apply_options(Study(), case.keywords))
    design = Design(trials)
    findings = trials.findings + review(design).findings
    estimates = estimate(design, findings=findings).part
    answers = answer(ask_all(design), design, findings + estimates.findings)
    tables = estimates.tables | answers.tables
    rows = tables[case.table].with_columns(truth=case.truth).drop_nulls("truth")
    printed = rows.drop_nulls(["lower", "upper"])
    covering = printed.filter(pl.col("truth").is_between("lower", "upper"))
    checks = {
        check for table in tables.values() for check in table.get_column("withheld", default=[])
    }
    return covering.height, printed.height, rows.height, checks - {""}


def reviewed(name, rng):
    """The checks that warn, and those that withhold."""
    frame, study = (SOUND | LIMITS)[name](rng)
    trials = prepare(frame, build_study(study, name))
    findings = (*trials.findings, *review(Design(trials)).findings)
    warning = {finding.check for finding in findings if finding.severity != "note"}
    return warning, {finding.check for finding in findings if finding.withholds}


def covers(name, size, results):
    """Print one line, and say whether it passes. A study's intervals are not independent."""
    covering, printed, rows = np.array([result[:3] for result in results]).T
    line = f"{name:20} {size:<5g} printed {printed.sum():4} of {rows.sum():4}"
    if not printed.any():
        print(line, flush=True)
        return True
    share = covering.sum() / printed.sum()
    error = np.linalg.norm(covering - share * printed) / printed.sum()
    passed = share >= COVERAGE
    print(f"{line}, covering {share:6.1%} ± {error:.1%}{'' if passed else '  FAILED'}", flush=True)
    return passed


def main():
    names = [*PLANTED, *SOUND, *LIMITS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=names, metavar="NAME")
    parser.add_argument("--studies", type=int, default=100, help="of each kind and size")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--scheduler")
    options = parser.parse_args()

    passed, sound = True, []
    with open_executor(options.workers, options.scheduler) as executor:

        def run(work, job):
            seed = zlib.crc32(f"{options.seed} {job}".encode())
            return run_seeded(work, [job] * options.studies, seed=seed, executor=executor)

        for name in options.names or names:
            withheld = []
            if name in PLANTED:
                sizes, absent = FAULTS[PLANTED[name]]
                for size in sizes:
                    passed &= covers(name, size, run(analysed, (name, size)))
                if absent is not None:
                    withheld = [result[3] for result in run(analysed, (name, absent))]
            elif name in SOUND:
                withheld = [checks for _, checks in run(reviewed, name)]
            else:
                found = sum(name in checks for checks, _ in run(reviewed, name))
                passed &= found >= FOUND * options.studies
                print(f"{name:20} found in {found} of {options.studies}", flush=True)
            if any(withheld):
                by_check = dict(Counter(check for checks in withheld for check in checks))
                print(f"{name:20} sound, and withheld by {by_check}", flush=True)
            sound += map(bool, withheld)
    print(f"Sound studies with anything withheld: {sum(sound)} of {len(sound)}")
    return 0 if passed and sum(sound) <= WITHHELD * len(sound) else 1


if __name__ == "__main__":
    sys.exit(main())
