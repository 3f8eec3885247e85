"""Do the 95% intervals cover the truth, and do they beat an unpooled paired analysis?

    python benchmarks/calibration.py [--studies 200] [--scenario NAME]... [--workers N]

Prints Markdown tables, and exits with 1 if a scenario misses a target.
"""

import argparse
import sys
from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy import stats
from worlds import SCENARIOS, Array, Scenario, Simulated, simulate, table

from matchlift.analysis.design import Design
from matchlift.analysis.estimates.estimate import estimate
from matchlift.analysis.executors import open_executor, run_seeded
from matchlift.data.study import Columns, Outcome, Sampler, Study
from matchlift.data.trials.prepare import prepare

# Half the default, for speed. A fit that needs more runs longer by itself, as any does.
DRAWS = 1000
MIN_COVERAGE = 0.92
MIN_EXCEPTIONAL = {"exceptional-12x1": 0.80, "exceptional-18x10": 0.90}
JUDGED = ("effects", "means", "(all)", "comparisons")

# A quantity: where matchlift reports it, and its weights[model, cell] in pieces that are each
# paired by item.
type Quantity = tuple[str, tuple[str, ...], list[Array]]


def quantities(scenario: Scenario) -> Iterator[Quantity]:
    """Spelled out here, so that the truth does not depend on the code that is tested."""
    settings = [
        dict(zip(scenario.levels, s, strict=True)) for s in product(*scenario.levels.values())
    ]
    cells = [",".join(f"{f}={level}" for f, level in s.items()) for s in settings]
    one = np.eye(len(cells))
    if len(scenario.levels) == 1:
        ((factor, levels),) = scenario.levels.items()
        terms = {f"{factor}[{level}]": one[n] - one[0] for n, level in enumerate(levels) if n}
    else:
        terms = {"a[1]": np.array([-1, -1, 1, 1]) / 2, "b[1]": np.array([-1, 1, -1, 1]) / 2}
        terms["a[1]:b[1]"] = np.array([1, -1, -1, 1])
        terms |= {cell: one[n] - one[0] for n, cell in enumerate(cells) if n}
    models = {f"m{n:02}": row for n, row in enumerate(np.eye(scenario.models))}
    for name, named in (("effects", terms), ("means", dict(zip(cells, one, strict=True)))):
        for term, weights in named.items():
            each = {model: np.outer(row, weights) for model, row in models.items()}
            yield from ((name, (model, term), [piece]) for model, piece in each.items())
            yield name, ("(all)", term), [piece / len(each) for piece in each.values()]
    for model, other in combinations(models, 2):
        sign = models[model] - models[other]
        yield "comparisons", (model, other, "mean"), [np.outer(sign, c) / len(cells) for c in one]
        for term, weights in terms.items():
            yield "comparisons", (model, other, term), [np.outer(sign, weights)]


def unpooled(means: Array, cluster: Array, pieces: list[Array]) -> tuple[float, float, float]:
    """The paired t interval, with the usual cluster-robust standard error."""
    centre, error, used = 0.0, np.zeros(int(cluster.max()) + 1), set()
    for weights in pieces:
        values = means[:, weights != 0] @ weights[weights != 0]
        valid = ~np.isnan(values)
        centre += values[valid].mean()
        residual = (values[valid] - values[valid].mean()) / valid.sum()
        groups = set(cluster[valid])
        error += np.bincount(cluster[valid], residual, len(error)) / np.sqrt(1 - 1 / len(groups))
        used |= groups
    half = stats.t.ppf(0.975, len(used) - 1) * np.linalg.norm(error)
    return centre, centre - half, centre + half


def one_study(name: str, rng: Generator) -> pl.DataFrame:
    """A row for each quantity of one simulated study, with both analyses and the truth."""
    scenario = SCENARIOS[name]
    simulated = simulate(scenario, rng)
    study = Study(
        seed=int(rng.integers(2**31)),
        sampler=Sampler(draws=DRAWS),
        columns=Columns(cluster="cluster" if scenario.clusters else None),
        factors={factor: levels[0] for factor, levels in scenario.levels.items()},
        outcomes={"y": Outcome(baseline="start" if scenario.change else None)},
    )
    result = estimate(Design(prepare(table(scenario, simulated), study)))
    keys = {"effects": ["model", "term"], "means": ["model", "cell"]}
    keys["comparisons"] = ["model", "other", "term"]
    found = {
        (kind, row[:-3]): row[-3:]
        for kind, columns in keys.items()
        for row in result.part.tables[kind].select(*columns, "estimate", "lower", "upper").rows()
    }
    warned = any(finding.severity != "note" for finding in result.part.findings)
    return pl.DataFrame(_rows(scenario, simulated, found)).with_columns(
        scenario=pl.lit(name), failed=not result.passed, warned=warned
    )


def _rows(scenario: Scenario, simulated: Simulated, found: dict) -> Iterator[dict]:
    means = np.ma.masked_invalid(simulated.values).mean(axis=3).filled(np.nan)
    for kind, key, pieces in quantities(scenario):
        if found[kind, key][0] is None:
            continue
        role = ""
        if kind == "effects" and key[0] != "(all)":
            role = "responding" if int(key[0][1:]) < scenario.responding else "null"
        yield {
            "kind": "(all)" if key[0] == "(all)" else kind,
            "role": role,
            "truth": float((sum(pieces) * simulated.truth).sum()),
            **dict(zip(("estimate", "lower", "upper"), found[kind, key], strict=True)),
            **dict(
                zip(
                    ("peer_estimate", "peer_lower", "peer_upper"),
                    unpooled(means, simulated.cluster, pieces),
                    strict=True,
                )
            ),
        }


def summarise(rows: pl.DataFrame) -> pl.DataFrame:
    """Means over studies, with Monte Carlo errors that treat the study as the unit."""
    truth, measures = pl.col("truth"), {}
    for prefix in ("", "peer_"):
        centre, lower, upper = (pl.col(prefix + name) for name in ("estimate", "lower", "upper"))
        miss = pl.max_horizontal(lower - truth, truth - upper, 0)
        measures |= {
            f"{prefix}cover": miss <= 1e-12,
            # The interval score of Gneiting and Raftery (2007): lower is better.
            f"{prefix}score": upper - lower + 2 / 0.05 * miss,
            f"{prefix}error": (centre - truth) ** 2,
            f"{prefix}found": (lower > 0) | (upper < 0),
        }
    measures |= {f"{m}_gap": measures[m] - measures[f"peer_{m}"] for m in ("score", "error")}
    by_role = rows.filter(pl.col("role") != "").with_columns(kind="role")
    studies = (
        pl.concat([rows, by_role])
        .group_by("scenario", "kind", "study", maintain_order=True)
        .agg(**{name: measure.mean() for name, measure in measures.items()})
    )
    error = (pl.col(*measures).std() / pl.len().sqrt()).name.suffix("_mc")
    return studies.group_by("scenario", "kind", maintain_order=True).agg(
        pl.col(*measures).mean(), error
    )


def misses(summary: pl.DataFrame) -> Iterator[str]:
    """Worse than the peer means by more than two Monte Carlo errors."""
    for row in summary.iter_rows(named=True):
        where = f"{row['scenario']}, {row['kind']}"
        floor = MIN_EXCEPTIONAL.get(row["scenario"], 0) if row["kind"] == "responding" else 0
        if row["cover"] < (MIN_COVERAGE if row["kind"] in JUDGED else floor):
            yield f"{where}: coverage is {row['cover']:.1%}"
        for name in ("score", "error") if row["kind"] in JUDGED else ():
            if row[f"{name}_gap"] > 2 * row[f"{name}_gap_mc"]:
                yield f"{where}: {name} is {row[name] / row[f'peer_{name}']:.2f} of the peer's"


def report(summary: pl.DataFrame) -> Iterator[str]:
    def share(row: dict, name: str) -> str:
        return f"{100 * row[name]:.1f} ± {100 * row[f'{name}_mc']:.1f}"

    def ratio(row: dict, name: str, power: float) -> str:
        value = (row[name] / row[f"peer_{name}"]) ** power
        return f"{value:.2f} ± {power * row[f'{name}_gap_mc'] / row[f'peer_{name}']:.2f}"

    columns = {
        "Coverage, %": lambda row: share(row, "cover"),
        "Interval score, as a ratio to the unpooled analysis": lambda row: ratio(row, "score", 1),
        "Root mean squared error, as a ratio to it": lambda row: ratio(row, "error", 0.5),
        "Coverage of the unpooled analysis, %": lambda row: share(row, "peer_cover"),
        "Intervals that exclude zero, % (unpooled)": lambda row: (
            f"{share(row, 'found')} ({100 * row['peer_found']:.1f})"
        ),
    }
    found = {(row["scenario"], row["kind"]): row for row in summary.iter_rows(named=True)}
    for title, cell in columns.items():
        kinds = ("responding", "null") if "zero" in title else (*JUDGED, "responding", "null")
        yield f"\n{title}\n\n| Scenario | {' | '.join(kinds)} |\n|---|{'---:|' * len(kinds)}"
        for name in summary["scenario"].unique(maintain_order=True):
            cells = (cell(found[name, k]) if (name, k) in found else "" for k in kinds)
            yield f"| {name} | {' | '.join(cells)} |"


def run(
    names: list[str], studies: int, seed: int, workers: int | None = 1, scheduler: str | None = None
) -> pl.DataFrame:
    """A scenario's studies depend on the seed and its name, whichever others are run."""
    frames = []
    with open_executor(workers, scheduler) as executor:
        for name in names:
            own = seed * len(SCENARIOS) + list(SCENARIOS).index(name)
            answers = run_seeded(one_study, [name] * studies, seed=own, executor=executor)
            frames += [rows.with_columns(study=number) for number, rows in enumerate(answers)]
            print(f"{name}: done", file=sys.stderr)
    return pl.concat(frames)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--scenario", action="append", choices=SCENARIOS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--scheduler", help="a Dask cluster whose workers can import worlds.py")
    parser.add_argument("--save", help="write every quantity of every study to this Parquet file")
    options = parser.parse_args()
    names = options.scenario or list(SCENARIOS)
    rows = run(names, options.studies, options.seed, options.workers, options.scheduler)
    if options.save:
        rows.write_parquet(options.save)
    summary = summarise(rows)
    fits = rows.unique(["scenario", "study"])
    missed = list(misses(summary))
    print(*report(summary), sep="\n")
    print(f"\nOf {fits.height} fits, {fits['failed'].sum()} failed; {fits['warned'].sum()} warned.")
    print(*missed or ["Every target holds."], sep="\n")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
