"""Do the 95% intervals cover the truth, and do they beat an unpooled paired analysis?

    python benchmarks/calibration.py [--studies 200] [--scenario NAME]... [--workers N]

Prints Markdown tables, and exits with 1 if a scenario misses a target. To add a scenario, add a
module to scenarios/.
"""

import argparse
import sys
import zlib
from collections.abc import Iterator

import polars as pl
from numpy.random import Generator
from scenarios import MIN_COVERAGE, Scored, every

from matchlift.analysis.executors import open_executor, run_seeded

SCHEMA = dict.fromkeys(Scored._fields, float) | {"kind": str, "excused": bool, "failed": bool}
# Pooling must not cost these anything. A single model's effect may pay for the others' gain.
NO_WORSE = ("effects", "means", "(all)", "comparisons")
# By this share, and by two Monte Carlo errors.
WORSE = 0.05
MOST_FAILED = 0.01


def one_study(name: str, rng: Generator) -> pl.DataFrame:
    rows = [tuple(row) for row in every()[name].study(rng)]
    return pl.DataFrame(rows, SCHEMA, orient="row").with_columns(scenario=pl.lit(name))


def summarise(rows: pl.DataFrame) -> pl.DataFrame:
    """Means over studies, with Monte Carlo errors that treat the study as the unit."""
    truth, measures = pl.col("truth"), {name: pl.col(name) for name in ("excused", "failed")}
    for prefix in ("", "peer_"):
        centre, lower, upper = (pl.col(prefix + name) for name in ("estimate", "lower", "upper"))
        miss = (lower - truth).clip(0) + (truth - upper).clip(0)
        measures |= {
            f"{prefix}cover": miss <= 1e-12,
            # The interval score of Gneiting and Raftery (2007): lower is better.
            f"{prefix}score": upper - lower + 2 / 0.05 * miss,
            f"{prefix}error": (centre - truth) ** 2,
            f"{prefix}found": (lower > 0) | (upper < 0),
        }
    measures |= {f"{m}_gap": measures[m] - measures[f"peer_{m}"] for m in ("score", "error")}
    measures["cover_or_warn"] = measures["cover"] | pl.col("excused")
    studies = rows.group_by("scenario", "kind", "study", maintain_order=True).agg(
        **{name: measure.mean() for name, measure in measures.items()}
    )
    error = (pl.col(*measures).std() / pl.len().sqrt()).name.suffix("_mc")
    return studies.group_by("scenario", "kind", maintain_order=True).agg(
        pl.col(*measures).mean(), error
    )


def misses(summary: pl.DataFrame) -> Iterator[str]:
    for row in summary.iter_rows(named=True):
        scenario, kind = every()[row["scenario"]], row["kind"]
        where = f"{row['scenario']}, {kind}"
        if row["cover_or_warn"] < scenario.floors.get(kind, MIN_COVERAGE):
            yield f"{where}: coverage is {row['cover']:.1%} ± {row['cover_mc']:.1%}"
        if kind == "effects" and row["failed"] > MOST_FAILED:
            yield f"{where}: {row['failed']:.0%} of fits fail their checks"
        if kind in scenario.power and row["found"] < scenario.power[kind] * row["peer_found"]:
            yield f"{where}: power is {row['found']:.1%}, and the peer's {row['peer_found']:.1%}"
        judged = kind in (*NO_WORSE, *scenario.no_worse) and row["peer_error"]
        for name in ("score", "error") if judged else ():
            if row[f"{name}_gap"] > max(2 * row[f"{name}_gap_mc"], WORSE * row[f"peer_{name}"]):
                yield f"{where}: {name} is {row[name] / row[f'peer_{name}']:.2f} of the peer's"


def report(summary: pl.DataFrame) -> Iterator[str]:
    """Scenarios that have the same kinds share a table."""

    def cover(row: dict) -> str:
        warned = f" ({row['excused']:.0%} warned)" if row["excused"] >= 0.1 else ""
        return f"{100 * row['cover']:.1f} ± {100 * (row['cover_mc'] or 0):.1f}{warned}"

    def ratio(row: dict, name: str, power: float) -> str:
        return f"{(row[name] / row[f'peer_{name}']) ** power:.2f}" if row[f"peer_{name}"] else ""

    def beside(row: dict, name: str) -> str:
        return "" if row[f"peer_{name}"] is None else f"{100 * row[f'peer_{name}']:.1f}"

    columns = {
        "Coverage, %": cover,
        "Interval score, as a ratio to the peer": lambda row: ratio(row, "score", 1),
        "Root mean squared error, as a ratio to the peer": lambda row: ratio(row, "error", 0.5),
        "Coverage of the peer, %": lambda row: beside(row, "cover"),
        "Intervals that exclude zero, % (the peer's)": lambda row: (
            f"{100 * row['found']:.1f} ({beside(row, 'found')})"
        ),
    }
    found = {(row["scenario"], row["kind"]): row for row in summary.iter_rows(named=True)}
    alike: dict[str, list[str]] = {}
    for name, kind in summary.unique("scenario", maintain_order=True)["scenario", "kind"].rows():
        alike.setdefault(kind, []).append(name)
    for title, cell in columns.items():
        yield f"\n{title}"
        for names in alike.values():
            kinds = list(dict.fromkeys(kind for name, kind in found if name in names))
            yield f"\n| Scenario | {' | '.join(kinds)} |\n|---|{'---:|' * len(kinds)}"
            for name in names:
                cells = (cell(found[name, k]) if (name, k) in found else "" for k in kinds)
                yield f"| {name} | {' | '.join(cells)} |"


def run(
    names: list[str], studies: int, seed: int, workers: int | None = 1, scheduler: str | None = None
) -> pl.DataFrame:
    """A scenario's studies depend on the seed and its name, whichever others there are."""
    frames = []
    with open_executor(workers, scheduler) as executor:
        for name in names:
            own = zlib.crc32(f"{seed} {name}".encode())
            answers = run_seeded(one_study, [name] * studies, seed=own, executor=executor)
            frames += [rows.with_columns(study=number) for number, rows in enumerate(answers)]
            print(f"{name}: done", file=sys.stderr)
    return pl.concat(frames)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--scenario", action="append", choices=every())
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--scheduler", help="a Dask cluster whose workers can import scenarios/")
    parser.add_argument("--save", help="write every quantity of every study to this Parquet file")
    options = parser.parse_args()
    names = options.scenario or list(every())
    rows = run(names, options.studies, options.seed, options.workers, options.scheduler)
    if options.save:
        rows.write_parquet(options.save)
    summary = summarise(rows)
    fits = rows.unique(["scenario", "study"])
    missed = list(misses(summary))
    print(*report(summary), sep="\n")
    print(f"\nOf {fits.height} studies, {fits['failed'].sum()} had a fit that failed its checks.")
    print(*missed or ["Every target holds."], sep="\n")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
