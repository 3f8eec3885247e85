"""Our compile against nutpie's own, and the cache that keeps it."""

import ctypes
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from matchlift.data.cache import cache_folder
from matchlift.models.backend import plain, program
from matchlift.models.backend.diagnostics import diagnose
from matchlift.models.backend.nuts import with_data
from matchlift.models.backend.program import CacheWarning, Program, compiled
from matchlift.models.backend.sampling import Settings, sample, until_converged

HERE = Path(__file__).parent
LINE = Program("line", "line")


@pytest.fixture(autouse=True)
def built(monkeypatch):
    """The folder of the model in the usual cache."""
    monkeypatch.syspath_prepend(HERE)
    return Path(compiled(LINE, cache_folder()).callbacks.__file__).parent


@pytest.fixture
def compiles(built, monkeypatch):
    """The compiles asked for. Each is answered with a copy of a real one, and none from memory."""
    asked = []

    def copy(_, folder, root):
        asked.append(root)
        shutil.copytree(built, folder, dirs_exist_ok=True)

    monkeypatch.setattr(program, "_compile", copy)
    monkeypatch.setattr("matchlift.models.backend.sampling.compiled", compiled.__wrapped__)
    return asked


def fit(y, cache, draws=1000):
    settings = Settings(cache, seed=1, draws=draws)
    return sample(LINE, {"y": y}, {"group": len(y)}, settings, watch=lambda v: v["scaled"])


def density(callback, data, point):
    """The log density and its gradient, called as nutpie calls them."""
    found = np.zeros(len(point) + 1)
    address, size = ctypes.c_void_p, ctypes.c_uint64
    call = ctypes.CFUNCTYPE(ctypes.c_int64, size, *[address] * 4)(callback.address)
    arrays = (point, found[1:], found, data)
    assert call(len(point), *(array.ctypes.data for array in arrays)) == 0
    return found


def test_the_density_and_draws_are_those_of_nutpies_public_compile():
    import nutpie

    y = [0.3, -1.2, 2.0]
    theirs = nutpie.compile_pymc_model(runpy.run_path(str(HERE / "line.py"))["line"](y))
    ours = with_data(compiled(LINE, cache_folder()), {"y": y}, {"group": 3})
    for point in np.random.default_rng(0).normal(size=(5, 4)):
        expected = density(theirs.compiled_logp_func, theirs.user_data, point)
        assert density(ours.callbacks.density, ours.packed, point) == pytest.approx(expected)
    trace = nutpie.sample(theirs, draws=4000, seed=1, target_accept=0.95, progress_bar=False)
    expected = trace.posterior["scaled"].median(["chain", "draw"]).to_numpy()
    found = np.median(fit(y, cache_folder(), 4000).values["scaled"], axis=(0, 1))
    assert found == pytest.approx(expected, abs=0.06)


def test_one_compile_serves_every_shape(compiles, tmp_path):
    for n in (1, 6):
        assert fit(np.ones(n), tmp_path).values["scaled"].shape[2] == n
    assert compiles == [tmp_path]


def test_a_damaged_model_is_compiled_again_once_and_not_in_silence(compiles, tmp_path):
    fit([0.0], tmp_path)
    for code in tmp_path.rglob("*.nbc"):
        code.write_bytes(code.read_bytes()[:100])
    with pytest.warns(CacheWarning, match="could not be loaded"):
        fit([0.0], tmp_path)
    fit([0.0], tmp_path)
    assert len(compiles) == 2


def test_a_cache_that_cannot_be_written_names_the_remedy(compiles, tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(CacheWarning, match="every run compiles.*Set MATCHLIFT_CACHE"):
        assert fit([0.0], tmp_path / "file").values["scaled"].size


def test_a_later_process_loads_the_code_without_pymc_and_writes_nowhere_else(built, tmp_path):
    cache = tmp_path / "my cache"
    shutil.copytree(built, cache / "models" / built.name)
    script = (
        "import sys; from matchlift.models.backend.program import Program, compiled; "
        "from matchlift.data.cache import cache_folder; "
        f"compiled({LINE!r}, cache_folder()); sys.exit('pymc' in sys.modules)"
    )
    variables = {"MATCHLIFT_CACHE": str(cache), "NUMBA_CACHE_DIR": str(tmp_path / "numba")}
    command = [sys.executable, "-W", "error::UserWarning", "-c", script]
    subprocess.run(command, env=os.environ | variables, cwd=HERE, check=True)
    assert [path.name for path in tmp_path.iterdir()] == ["my cache"]
    assert not (cache / "pytensor").exists()


def test_a_short_run_is_made_longer_by_itself():
    result = fit([0.0, 1.0], cache_folder(), draws=100)
    assert result.runs > 1
    assert result.values["scaled"].shape == (2, result.draws, 2)
    assert result.draws > 100


def test_chains_that_differ_fail_the_diagnosis():
    draws = np.random.default_rng(0).normal(size=(2, 1000, 2))
    draws[1, :, 1] += 1
    rhat, ess = diagnose(draws)
    assert rhat[0] < 1.01 < rhat[1]
    assert ess[1] < 400 < ess[0]


@pytest.mark.parametrize("memory", [-0.5, 0.0, 0.9])
@pytest.mark.parametrize("length", [300, 301])
def test_the_diagnostics_are_those_of_arviz(memory, length):
    from arviz_stats.base import array_stats
    from scipy.signal import lfilter

    draws = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(5, 3, length)))
    draws = np.exp(np.round(draws, 1)) * [[1], [1], [1.2]]
    rhat, ess = diagnose(np.moveaxis(draws, 0, -1))
    assert rhat == pytest.approx(array_stats.rhat(draws), abs=0.002)
    assert ess == pytest.approx(array_stats.ess(draws, method="bulk"), rel=0.05)


@pytest.mark.parametrize(("gap", "divergences", "second"), [(0, 9, 1000), (1, 0, 3000)])
def test_only_chains_that_did_not_mix_are_run_longer(tmp_path, gap, divergences, second):
    rng, lengths = np.random.default_rng(0), []

    def run(tuning, seed, chains, tune, draws):
        first = not lengths
        lengths.append(draws)
        x = rng.normal(size=(chains, draws, 1))
        x[0] += gap * first
        return {"x": x}, divergences * first

    found = until_converged(run, plain.RUNS, Settings(tmp_path, 1, draws=1000), lambda v: v["x"])
    assert found.passed
    assert lengths == [1000, second]
