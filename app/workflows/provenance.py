"""The manifest: what the results were made from, and the fingerprint that spares a refit."""

import importlib.util
import json
import platform
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from matchlift.data.files import json_sha256, sha256
from matchlift.data.results import Part
from matchlift.data.results.encoding import storable
from matchlift.data.results.estimates import FitRow
from matchlift.data.results.export import to_csv
from matchlift.data.results.manifest import FORMAT, TRIALS, Manifest
from matchlift.data.study import Study
from matchlift.data.trials import Trials, invalid_column
from matchlift.sources import with_paths

_PACKAGES = ("pymc", "pytensor", "nutpie", "numba", "arviz-stats", "numpy", "scipy", "polars")


@cache
def packages() -> dict[str, str]:
    """The versions of what the numbers depend on, found without importing any of it."""
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


@cache
def code_hash() -> str:
    """A hash of the code that makes tables, so that a corrected matchlift always fits again."""
    files: list[Path] = []
    for package in ("data", "models", "analysis", "sources", "workflows"):
        spec = importlib.util.find_spec(f"matchlift.{package}")
        assert spec is not None and spec.origin is not None
        files += sorted(Path(spec.origin).parent.rglob("*.py"))
    sources = [sha256(file.read_bytes()) for file in files if file.is_file()]
    return json_sha256([version("matchlift"), packages(), sources])


def settings_hash(study: Study) -> str:
    """A hash of all that a study says about the numbers: not its wording, nor where files are."""
    # Without defaults, so that a later release's new settings leave it as it is.
    unplaced = with_paths(study, None, lambda _: "")
    return json_sha256(unplaced.model_dump(mode="json", exclude={"report"}, exclude_defaults=True))


def fingerprint(trials: Trials, known: Mapping[str, Any], parts: Iterable[Part]) -> dict[str, str]:
    """Equal fingerprints mean equal tables. `known` and `parts` are what precedes the fit."""
    tables = {name: sha256(to_csv(t)) for part in parts for name, t in part.tables.items()}
    rows = sha256(trials.frame.hash_rows().to_numpy().tobytes())
    findings = sorted(repr(finding) for part in parts for finding in part.findings)
    return {
        "code": code_hash(),
        "settings": settings_hash(trials.study),
        "data": json_sha256([known, rows, tables, findings]),
    }


def is_unchanged(stored: Manifest, now: Manifest) -> bool:
    """Whether stored results are those that an analysis with this manifest would give.

    A saved frame is only the used part of what was analysed, so it is known by its file's hash.
    """
    fingerprint = dict(stored.get("fingerprint", {}))
    if TRIALS in stored["files"] and stored.get("inputs") == now["inputs"]:
        fingerprint["data"] = now["fingerprint"]["data"]
    return bool(fingerprint == now["fingerprint"])


def describe(
    trials: Trials, inputs: Sequence[Mapping[str, str]], protocol: Mapping[str, Any] | None
) -> dict[str, Any]:
    """The part of the manifest that needs no fit."""
    frame, study = trials.frame.filter(~pl.col("copy")), trials.study
    return {
        "format": FORMAT,
        "matchlift": version("matchlift"),
        "packages": packages(),
        "seed": study.seed,
        "inputs": list(inputs),
        "n_read": trials.n_read,
        "n_kept": frame.height,
        "n_uncollected": int((~frame["collected"]).sum()),
        "n_invalid": {name: int(frame[invalid_column(name)].sum()) for name in study.outcomes},
        "n_items": frame["item"].n_unique(),
        "n_models": trials.frame["model"].n_unique(),
        "levels": {factor: list(levels) for factor, levels in trials.levels.items()},
        "scales": {name: trials.scale(name).to_json() for name in study.outcomes},
        "simulated": study.data.simulated,
        **({"protocol": json.loads(json.dumps(protocol))} if protocol else {}),
    }


def diagnostics(whole: Part, passed: bool) -> dict[str, Any]:
    """The worst of every fit's checks. A choice model's failure shows only as a finding."""
    fits = [row for row in whole.rows if isinstance(row, FitRow)]
    failed = any((each.check, each.severity) == ("sampler", "error") for each in whole.findings)
    worst = storable(FitRow.to_frame(fits)).select(pl.max("rhat"), pl.min("ess"))
    # JSON has no infinity.
    finite = worst.select(pl.when(pl.col(name).is_finite()).then(name) for name in worst.columns)
    return {
        "passed": passed and not failed,
        "fits": len(fits),
        **finite.row(0, named=True),
        "divergences": sum(int(fit.divergences) for fit in fits),
    }
