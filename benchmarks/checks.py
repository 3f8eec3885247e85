"""How often each design check finds a planted fault, and how often it warns without one.

    python benchmarks/checks.py [--studies N] [--fitted N] [--workers N | --scheduler ADDRESS]

Exits 1 if a fault is found in under 9 of 10 studies, or over 1 in 10 sound studies gets a warning.
"""

import argparse
import sys
from collections import Counter

from check_studies import (
    blocks,
    boards,
    factorial,
    games,
    graded,
    judges,
    prompts,
    questions,
    ratings,
    retries,
    runs,
    sweep,
)

from matchlift.analysis.checks import CHECKS, review
from matchlift.analysis.design import Design
from matchlift.analysis.executors import open_executor, run_seeded
from matchlift.data.study.file import build_study
from matchlift.data.trials.prepare import prepare

SCALES = ["1-10", "0-100", "0-1", "signed", "count"]
# Each scenario: how to make a study, and the checks that should warn, with the model to be named
# (None for any).
SCENARIOS = {
    "boards": (lambda rng: games(rng, boards(rng)), {}),
    "throws": (lambda rng: games(rng, blocks()), {}),
    "judges": (judges, {}),
    "factorial": (factorial, {}),
    "questions": (questions, {}),
    "few-items": (lambda rng: questions(rng, items=12, repetitions=1), {}),
    "repetitions": (lambda rng: questions(rng, items=18, repetitions=10), {}),
    "clusters": (lambda rng: questions(rng, cluster=10, numeric=True), {}),
    # Cell 0 is open on 11 boards, so this rate gives 39 of 48 picks on average.
    "cell-0": (
        lambda rng: games(rng, boards(rng, on_cell_0=8), habit=(0, 39 / 44), mute=True),
        {"position-bias": "m0", "target-imbalance": "", "habit-confound": "m0"}
        | {"invalid-outputs": "m1", "truncation": "m1"},
    ),
    "paper": (lambda rng: games(rng, blocks(), habit=("paper", 0.694)), {"position-bias": "m0"}),
    "overflow": (
        lambda rng: factorial(rng, overflow=True),
        {"invalid-outputs": "m0", "differential-invalid": "m0", "truncation": "m0"},
    ),
    "unpaired": (lambda rng: questions(rng, fault="unpaired"), {"confounded-factor": ""}),
    "batch": (lambda rng: questions(rng, fault="batch"), {"confounded-factor": ""}),
    "missing": (lambda rng: questions(rng, fault="missing"), {"missing-cells": "m0"}),
    "ceiling": (lambda rng: questions(rng, fault="ceiling"), {"ceiling": "m0"}),
    "doubled": (lambda rng: questions(rng, fault="doubled"), {"duplicate-trials": "m0"}),
    "outlier": (
        lambda rng: questions(rng, items=30, numeric=True, fault="outlier"),
        {"influential-item": "m0"},
    ),
    "wording": (lambda rng: questions(rng, fault="wording"), {"wording": "(all)"}),
    "random-half": (lambda rng: retries(rng, rule="random", numeric=rng.random() < 0.5), {}),
    "numbered": (sweep, {}),
    "scales": (lambda rng: ratings(rng, scale=rng.choice(SCALES)), {}),
    "texts": (prompts, {}),
    "runs": (lambda rng: runs(rng, numeric=rng.random() < 0.5), {}),
    "retried": (
        lambda rng: retries(rng, rule=rng.choice(["failed", "passed"]), numeric=rng.random() < 0.5),
        {"selected-on-outcome": None},
    ),
    "some-retried": (lambda rng: retries(rng, rule="some"), {"selected-on-outcome": None}),
    "setting": (lambda rng: sweep(rng, column="shots", values=(0, 5)), {"hidden-factor": ""}),
    "unnamed": (lambda rng: sweep(rng, values=(1, 2), effect=1.5), {"hidden-factor": ""}),
    "code": (
        lambda rng: ratings(rng, scale=rng.choice(SCALES[:3]), code=rng.choice([-1, -99, 999])),
        {"special-value": ""},
    ),
    "ids": (
        lambda rng: prompts(rng, fault=rng.choice(["plain", "shuffled", "other", "restart"])),
        {"item-identity": ""},
    ),
    "copied-run": (
        lambda rng: runs(rng, copied="run", numeric=True),
        {"duplicate-trials": "m0"},
    ),
    "copied-model": (lambda rng: runs(rng, copied="model", items=120), {"duplicate-trials": ""}),
    "tallies": (lambda rng: ratings(rng, scale="tally", items=20), {}),
    "third-value": (
        lambda rng: ratings(rng, scale="binary", code=2, name="correct"),
        {"special-value": ""},
    ),
    "runaway": (
        lambda rng: ratings(rng, scale="count", items=30, runaway=2048),
        {"influential-item": "m0"},
    ),
    "graded": (graded, {}),
    "fooled": (lambda rng: graded(rng, fooled=0.3), {"grader-bias": None}),
}
# These fit the choice model, which costs far more than every other check.
FITTED = ("boards", "throws", "judges", "cell-0", "paper")


def alarms(scenario, rng):
    """The check and model of each warning or error, and the checks that could run."""
    frame, study = SCENARIOS[scenario][0](rng)
    part = review(Design(prepare(frame, build_study(study, scenario))))
    ran = {row["check"] for row in part.tables["checks"].to_dicts() if row["state"] != "skipped"}
    anyone = {check for check, model in SCENARIOS[scenario][1].items() if model is None}
    grave = [one for one in part.findings if one.severity != "note"]
    return {(one.check, None if one.check in anyone else one.model) for one in grave}, ran


def rate(hits, count):
    """With its Monte Carlo standard error, smoothed so that 0 of n is not shown as exact."""
    smoothed = (hits + 1) / (count + 2)
    return f"{hits}/{count} = {hits / count:.1%} ± {(smoothed * (1 - smoothed) / count) ** 0.5:.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", choices=list(SCENARIOS), metavar="SCENARIO")
    parser.add_argument("--studies", type=int, default=50, help="of each scenario")
    parser.add_argument("--fitted", type=int, default=40, help="of those that fit a model")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--scheduler")
    options = parser.parse_args()

    passed, false, tried = True, Counter(), Counter()
    with open_executor(options.workers, options.scheduler) as executor:
        for name in options.scenarios or SCENARIOS:
            count = options.fitted if name in FITTED else options.studies
            seed = options.seed * 1000 + list(SCENARIOS).index(name)
            found = run_seeded(alarms, [name] * count, seed=seed, executor=executor)
            planted = SCENARIOS[name][1]
            for check, model in planted.items():
                hits = sum((check, model) in own for own, _ in found)
                passed &= hits >= 0.9 * count
                print(f"{name:12} {check:21} found  {rate(hits, count)}", flush=True)
            wrong = [{check for check, _ in own - set(planted.items())} for own, _ in found]
            if planted:
                wrong = [checks - {"wording"} if name == "wording" else checks for checks in wrong]
            else:
                passed &= sum(map(bool, wrong)) <= 0.1 * count
                false.update(check for checks in wrong for check in checks)
                tried.update(check for _, ran in found for check in ran)
            kinds = dict(Counter(check for checks in wrong for check in checks))
            label = "any other warning" if planted else "any warning"
            print(f"{name:12} {label:28} {rate(sum(map(bool, wrong)), count)} {kinds}", flush=True)
    for check in filter(tried.get, CHECKS):
        print(f"{'all sound':12} {check:21} warned {rate(false[check], tried[check])}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
