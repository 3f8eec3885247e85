import socket
import sys

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm, t

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import measure_values, tie_floor
from matchlift.analysis.executors import open_executor
from matchlift.analysis.power.pilot import read_pilot
from matchlift.analysis.power.plan import Question, precision
from matchlift.analysis.power.simulation import Binary, Numeric, Size, simulate
from matchlift.data.errors import InputError
from matchlift.data.study.file import build_study
from matchlift.data.trials.prepare import prepare, prepare_planned

SIZES = [Size(12, 1), Size(40, 3), Size(100, 2, strata=4, cluster_size=5)]


def test_numeric_power_is_that_of_the_noncentral_t():
    from statsmodels.stats.power import TTestPower

    rows = simulate(Numeric(0.4, 1, 0.7), SIZES, simulations=20_000, seed=1)
    for row, (units, trials) in zip(rows, [(12, 1), (40, 3), (20, 40)], strict=True):
        exact = TTestPower().power(
            0.4 / (0.49 + 2 / trials) ** 0.5, units, 0.025, alternative="larger"
        )
        assert row.power == pytest.approx(exact, abs=4 * row.power_error)


def test_binary_width_and_power_match_trial_by_trial_simulation():
    rng = np.random.default_rng(1)
    latent = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], (5000, 40))
    noise = rng.normal(size=(3, 5000, 40, 2))
    means = (0.5**0.5 * (latent + noise) < norm.ppf([0.3, 0.45])).mean(axis=0)
    gaps = means[..., 1] - means[..., 0]
    half = t.ppf(0.975, 39) * gaps.std(axis=1, ddof=1) / 40**0.5
    row = simulate(Binary(0.3, 0.15), [Size(40, 3)], simulations=20_000, seed=1)[0]
    assert row.width == pytest.approx(2 * half.mean(), rel=0.01)
    assert row.power == pytest.approx((gaps.mean(axis=1) > half).mean(), abs=0.025)


def test_no_effect_is_found_one_time_in_twenty_and_agreement_has_width():
    null = simulate(Binary(0.4, 0), [Size(200, 2)], simulations=20_000, seed=1)
    assert null[0].power == pytest.approx(0.05, abs=0.007)
    certain = simulate(Binary(0, 1), [Size(12, 1)], simulations=100, seed=1)
    assert certain[0].width == pytest.approx(2 * (1 - 0.025 ** (1 / 12)))


def test_a_study_of_rare_events_is_judged_by_the_interval_of_an_analysis():
    rng = np.random.default_rng(1)
    latent = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], (12, 3000))
    hits = 0.5**0.5 * (latent + rng.normal(size=(4, 12, 3000, 2))) < norm.ppf([0.01, 0.05])
    gaps, spans = np.diff(hits.mean(axis=0))[..., 0], [(-1.0, 1.0)] * 3000
    ends = np.array([one.interval for one in measure_values(gaps, np.arange(12), spans, spans)])
    row = simulate(Binary(0.01, 0.04), [Size(12, 4)], simulations=20_000, seed=1)[0]
    assert row.width == pytest.approx(np.diff(ends).mean(), rel=0.03)

    steps = np.arange(-4, 5)[:, None] / 4
    times = (gaps == steps[:, None]).sum(axis=1).astype(float)
    rest = np.array(spans), np.full(3000, 11.0)
    counted = tie_floor(np.tile(steps, 3000), *rest, times)
    assert np.array(counted) == pytest.approx(np.array(tie_floor(gaps, *rest)))


def test_matching_recovers_the_latent_spread():
    truth = Binary(0.2, 0.3, item_share=0.7, correlation=0.4)
    found = Binary(0.2, 0.3).matching(*truth.variances())
    assert (found.item_share, found.correlation) == pytest.approx((0.7, 0.4), abs=1e-3)


@pytest.mark.parametrize("repetitions", [1, 4])
def test_a_pilot_gives_its_variance_components(repetitions):
    rng = np.random.default_rng(1)
    item, x, z, _ = np.indices((3000, 2, 2, repetitions)).reshape(4, -1)
    y = rng.normal(0, 5, 3000)[item] + x * rng.normal(1, 2, 3000)[item] + rng.normal(0, 3, len(x))
    frame = pl.DataFrame({"model": "m", "item": item, "x": x, "z": z, "y": y})
    study = build_study({"factors": {"x": "0", "z": "0"}, "outcomes": {"y": {}}}, "study")
    pilot = read_pilot(Design(prepare(frame, study)), "y", "x[1]")
    assert pilot.repeated == (repetitions > 1)
    total = pilot.between + pilot.within / (2 * repetitions)
    assert total == pytest.approx(4 + 9 / repetitions, rel=0.08)
    if pilot.repeated:
        assert (pilot.between, pilot.within) == pytest.approx((4, 18), rel=0.1)


def run(executor, seed=7):
    return simulate(Binary(0.3, 0.2), SIZES, simulations=200, seed=seed, executor=executor)


def test_local_processes_give_equal_results_for_a_seed():
    with open_executor(workers=2) as executor:
        assert run(executor) == run(None)
    assert run(None, seed=8) != run(None)


def test_a_dask_cluster_gives_equal_results_for_a_seed():
    from distributed import LocalCluster

    cluster = LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, open_executor(scheduler=cluster.scheduler_address) as executor:
        assert run(executor) == run(None)
        assert cluster.scheduler.n_tasks == len(SIZES)


def test_a_scheduler_that_does_not_answer_is_bad_input(monkeypatch):
    monkeypatch.setattr("matchlift.analysis.executors.CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with (
            pytest.raises(InputError, match="No Dask scheduler answered"),
            open_executor(1, address),
        ):
            pass


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r'install "\.\[dask\]"'), open_executor(1, "unused"):
        pass


def test_a_mute_model_does_not_make_a_pilot_look_quiet():
    item, x = np.indices((20, 2)).reshape(2, -1)
    heard = pl.DataFrame({"model": "m", "item": item, "x": x, "y": item % 3 * x})
    both = pl.concat([heard, heard.with_columns(model=pl.lit("mute"), y=None)])
    study = build_study({"factors": {"x": "0"}, "outcomes": {"y": {"invalid": 0}}}, "study")
    alone, beside = (
        read_pilot(Design(prepare(frame, study)), "y", "x[1]") for frame in (heard, both)
    )
    assert alone == beside


def test_labels_on_every_reply_give_the_plain_interval_and_fewer_a_wider_one():
    """The two simulations share no code: one draws counts, and the other analyses tables."""
    item, x = np.indices((80, 2)).reshape(2, -1)
    frame = pl.DataFrame({"model": "m", "item": item, "x": x})
    study = build_study({"factors": {"x": "0"}, "outcomes": {"y": {"kind": "binary"}}}, "study")
    question = Question(labels=[50, 160], grader_error=0.2, simulations=40)
    planned = precision(Design(prepare_planned(frame, study)), question)
    few, every = planned.labelled
    plain = simulate(Binary(0.3, 0.2), [Size(80, 1)], simulations=4000, seed=1)[0]
    assert every.width == pytest.approx(plain.width, rel=0.05)
    assert few.width > 1.5 * every.width


def test_invalid_replies_in_a_pilot_cost_the_plan_its_items():
    item, x = np.indices((40, 2)).reshape(2, -1)
    y = np.where((item < 10) & (x == 1), np.nan, item % 3 * x)
    frame = pl.DataFrame({"model": "m", "item": item, "x": x, "y": y}, nan_to_null=True)
    study = build_study({"factors": {"x": "0"}, "outcomes": {"y": {}}}, "study")
    pilot = Design(prepare(frame, study))
    rows = precision(Design(prepare_planned(frame, study)), Question(), pilot).rows
    gaps = np.arange(10, 40) % 3
    expected = 2 * t.ppf(0.975, 29) * gaps.std(ddof=1) / 30**0.5
    assert next(row.width for row in rows if row.planned) == pytest.approx(expected, rel=0.03)
