"""Does each part of the estimator earn its place? Takes it out, and runs what should then fail.

    python benchmarks/adjustments.py [--studies 100] [--part NAME]...

That is a scenario of calibration.py, or a property test. Prints a Markdown table, and exits with 1
if nothing fails without some part.
"""

import argparse
import sys
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

import calibration
import numpy as np
import pytest

from matchlift.analysis.design import observed
from matchlift.analysis.design.panel import Panel
from matchlift.analysis.estimates import differences, fit, forms, sharing, standing
from matchlift.models import pooled

PROPERTIES = Path(__file__).parents[1] / "tests/analysis/estimation/test_properties.py"


def _far_ends(panel: Panel) -> tuple[float, float]:
    return panel.span if panel.scale.ends else (panel.span[0] - 1e6, panel.span[1] + 1e6)


# What takes each part out, and the scenario or the property test that needs it.
PARTS = {
    "cluster-df": (
        patch.object(observed, "cluster_df", lambda sizes: np.count_nonzero(sizes, axis=0) - 1.0),
        "one-large-cluster",
    ),
    "floor-for-ties": (
        patch.object(observed, "tie_floor", lambda means, spans, df: (0 * df, 0 * df)),
        "ties",
    ),
    "near-ties": (patch.object(observed, "NEAR", 1e-9), "test_that_holds_when_nearly_every"),
    "typical-move": (patch.object(observed.Measured, "moving", lambda one, _: one), "stubborn"),
    "heavy-tails": (patch.object(pooled.Priors, "typical", 1 - 1e-12), "exceptional-12x1"),
    "scatter": (
        patch.object(pooled.Priors, "spread_median", lambda _, __, error: np.median(error) / 10),
        "two-camps",
    ),
    "twins": (patch.object(sharing, "among_twins", lambda moves, _: moves), "checkpoints"),
    "benchmarking": (
        patch.object(sharing, "benchmark_shares", lambda _, member: 0.0 * member),
        "shared-error",
    ),
    "bearing": (patch.object(differences, "_bearing", lambda *_: 1.0), "overlap"),
    "small-models": (patch.object(standing, "FEW", 0), "small-model"),
    "skew": (patch.object(forms, "skew_doubt", lambda *_: 0.0), "test_a_lone_responder"),
    "score-intervals": (
        patch.object(fit.Posterior, "_on_scale", lambda own, errors: own.observed + errors),
        "test_a_rare_rate",
    ),
    "ends": (patch.object(Panel, "ends", property(_far_ends)), "test_the_unit_changes"),
}


def failures(where: str, studies: int, seed: int) -> list[str]:
    if where.startswith("test_"):
        with redirect_stdout(sys.stderr):
            code = pytest.main([str(PROPERTIES), "-q", "--tb=no", "-k", where])
        return ["the test fails"] if code == pytest.ExitCode.TESTS_FAILED else []
    summary = calibration.summarise(calibration.run([where], studies, seed))
    return [miss.removeprefix(f"{where}, ") for miss in calibration.misses(summary)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--part", action="append", choices=PARTS)
    options = parser.parse_args()
    print("| Without | In | What fails |\n|---|---|---|")
    needless = False
    for name in options.part or PARTS:
        without, where = PARTS[name]
        with without, warnings.catch_warnings(action="ignore"):
            found = failures(where, options.studies, options.seed)
        print(f"| {name} | {where} | {'; '.join(found) or 'nothing'} |", flush=True)
        needless |= not found
    return int(needless)


if __name__ == "__main__":
    sys.exit(main())
