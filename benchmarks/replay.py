"""A simulated replay study of the published size, from run to report.

130 episodes, 8 cells, 3 repetitions and 13 scripted models make 40,560 trials. The script fails
unless every model gets its true answer for each of the three ways to fail.

    python benchmarks/replay.py [--out DIR] [--episodes N] [--seed N]
"""

import argparse
import sys
import time
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from matchlift.cli import main as matchlift
from matchlift.data.results.trails import NEVER, NO_CHANGE, ONLY_PROMPTED
from matchlift.harness.tasks.replay.starter import write_example

TRUTH = {
    "heeds": None,
    "only-when-prompted": ONLY_PROMPTED,
    "not-even-prompted": NEVER,
    "changes-nothing": NO_CHANGE,
}
MODELS = 13


def wrong_answers(folder: Path, episodes: int, seed: int) -> int:
    players = zip(range(1, MODELS + 1), cycle(TRUTH))
    models = {f"{player}-{number}": player for number, player in players}
    write_example(folder, episodes, models, seed)
    for command in ("run", "report", "verify"):
        start = time.process_time()
        if code := matchlift([command, str(folder)]):
            sys.exit(f"matchlift {command} exited with {code}")
        print(f"{command}: {time.process_time() - start:.1f} CPU-seconds in this process")
    failures = pl.read_csv(folder / "results" / "failures.csv")
    answers = {(row["model"], row["way"]): row["answer"] for row in failures.to_dicts()}
    wrong = 0
    for model, player in models.items():
        for way in (ONLY_PROMPTED, NEVER, NO_CHANGE):
            truth, answer = "yes" if TRUTH[player] == way else "no", answers.get((model, way))
            if answer != truth:
                wrong += 1
                print(f"{model}, {way}: {answer}, and the truth is {truth}")
    print(f"Correct: {3 * MODELS - wrong} of {3 * MODELS} answers.")
    return wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="keep the study in this new folder")
    parser.add_argument("--episodes", type=int, default=130)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.out and options.out.exists():
        parser.error(f"{options.out} exists; name a new folder")
    with TemporaryDirectory() as scratch:
        folder = options.out or Path(scratch) / "study"
        sys.exit(wrong_answers(folder, options.episodes, options.seed) > 0)


if __name__ == "__main__":
    main()
