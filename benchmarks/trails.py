"""How often the trails' 95% intervals cover a known truth, in simulated studies.

Run: python benchmarks/trails.py [STUDIES]
"""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.estimates.path import answer
from matchlift.analysis.trails.codes import coded, draw_sample
from matchlift.analysis.trails.shrinkage import shrinkage
from matchlift.analysis.trails.validation import Counts, accuracy
from matchlift.data.runs.codes import Answers, write_coding
from matchlift.data.study.file import build_study
from matchlift.data.trials import Trials
from matchlift.data.trials.prepare import prepare

RATES, SLOPE, DIRECT, OWN = (0.2, 0.7), -20, -5, -6
SHRINKAGE = SLOPE * (RATES[1] - RATES[0])
STUDY = build_study(
    {
        "columns": {"cluster": "game"},
        "factors": {"prompt": "0"},
        "outcomes": {"score": {}, "tag": {}},
        "trails": {
            "tags": {"tag": {"stems": ["moral"]}},
            "codebook": {"codes": {"code": "The tag again."}, "coders": {"coder": {}}},
        },
    },
    "study.toml",
)


def simulate(items: int, rng: np.random.Generator) -> Trials:
    """Two models, three repetitions, games of two items that differ in level, effect and slope."""
    model, item, prompt, _ = np.array([*product((0, 1), range(items), (0, 1), range(3))]).T
    game = item // 2
    level, pull, reach = rng.standard_t(5, size=(3, items))[:, game] * [[12], [4], [5]]
    tag = rng.random(len(item)) < np.take(RATES, prompt)
    own = game % 2 == model
    score = level + tag * (SLOPE + reach) + prompt * (DIRECT + pull + OWN * (own - 0.5))
    names = np.array(["a", "b"])
    columns = {"model": names[model], "item": item, "game": game, "author": names[game % 2]}
    columns |= {"prompt": prompt, "tag": tag, "score": score + 6 * rng.standard_t(5, len(item))}
    columns["reasoning"] = [f"{int(mark)} {row}" for row, mark in enumerate(tag)]
    return prepare(pl.DataFrame(columns), STUDY)


def intervals(trials: Trials, folder: Path) -> Iterator[tuple[str, float, pl.DataFrame]]:
    """Each quantity's name, truth and rows."""
    spec, design = trials.study.trails, Design(trials)
    found = answer(shrinkage(design), design).tables["shrinkage"]
    truths = {"shrinkage": SHRINKAGE, "share": SHRINKAGE / (SHRINKAGE + DIRECT)}
    for name, truth in truths.items():
        yield name, truth, found.filter(quantity=name)
    drawn, texts = draw_sample(trials, spec.codebook)
    answers = Answers(codes={name: ["code"] * int(text[0]) for name, text in texts.items()})
    write_coding(folder, drawn.model_copy(update={"coders": {"coder": answers}}))
    tables = coded(trials, spec.codebook, folder).tables
    yield "a code's share", sum(RATES) / 2, tables["codes"]
    yield "a code's association", SLOPE, tables["code_outcomes"]


def recall_is_covered(rng: np.random.Generator) -> bool:
    """200 labels on each side, of 7,000 tagged and 30,000 untagged trails."""
    hit, miss = rng.uniform(0.8, 1), rng.uniform(0, 0.05)
    found = accuracy(Counts(7000, 30_000, 200, 200, *rng.binomial(200, [hit, miss])))["recall"]
    return found["lower"] <= 7 * hit / (7 * hit + 30 * miss) <= found["upper"]


def main(studies: int) -> None:
    rng = np.random.default_rng(1)
    hits = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for items, _ in product((16, 128), range(studies)):
            for name, truth, rows in intervals(simulate(items, rng), Path(folder)):
                covered = ((rows["lower"] <= truth) & (truth <= rows["upper"])).mean()
                hits[f"{name}, {items} items"] += [] if covered is None else [covered]
    hits["recall"] = [recall_is_covered(rng) for _ in range(studies)]
    for name, covered in hits.items():
        error = np.std(covered) / np.sqrt(len(covered))
        print(f"{name:40} {np.mean(covered):.1%} ± {error:.1%} in {len(covered)} studies")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
