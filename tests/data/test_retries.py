"""--carry-control on simulated retries, against the success rates counted directly."""

import numpy as np
import polars as pl
import pytest

from matchlift.analysis.checks import selected_on_outcome
from matchlift.analysis.checks.context import Context
from matchlift.analysis.design import Design
from matchlift.analysis.questions import answer
from matchlift.data.errors import InputError
from matchlift.data.study.file import build_study
from matchlift.data.trials.prepare import prepare


def attempts(*, tries=4, repetitions=1, items=80, seed=0, rate=0.4):
    """Every attempt of two models, with whether it would be `run` and the success `so_far`."""
    shape = {"model": 2, "item": items, "rep": repetitions, "attempt": tries}
    index = np.indices(tuple(shape.values())).reshape(len(shape), -1)
    y = np.random.default_rng(seed).random(index.shape[1]) < rate
    frame = pl.DataFrame(dict(zip(shape, index, strict=True)) | {"y": y * 1})
    so_far = pl.col("y").cum_max()
    run = so_far.shift(fill_value=0) == 0
    keys = ("model", "item", "rep")
    return frame.with_columns(so_far=so_far.over(keys), run=run.over(keys))


def trials_of(frame, carry=True, **study):
    base = {"outcomes": {"y": {}}, "factors": {"attempt": "0"}, "data": {"carry_control": carry}}
    return prepare(frame.drop("so_far", "run", "rep", strict=False), build_study(base | study))


def means(trials):
    by_item = trials.frame.group_by("cell", "model", "item").agg(pl.col("outcome:y").mean())
    return dict(by_item.group_by("cell").agg(pl.col("outcome:y").mean()).rows())


def rates(frame):
    return dict(frame.group_by(pl.format("attempt={}", "attempt")).agg(pl.mean("so_far")).rows())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("blanks", [False, True])
@pytest.mark.parametrize(("tries", "repetitions"), [(4, 1), (2, 5), (4, 3)])
def test_attempts_until_success_give_the_success_so_far(tries, repetitions, blanks, seed):
    frame = attempts(tries=tries, repetitions=repetitions, seed=seed)
    table = frame.with_columns(y=pl.when("run").then("y")) if blanks else frame.filter("run")
    trials = trials_of(table.sample(fraction=1, shuffle=True, seed=seed))
    assert means(trials) == pytest.approx(rates(frame))
    [note] = [one.message for one in trials.findings if one.check == "carry-control"]
    assert ("attempt=3 follows attempt=2" in note) == (tries == 4)
    assert note.startswith("A trial" if repetitions > 1 else "An item")


@pytest.mark.parametrize(("tries", "repetitions"), [(3, 1), (2, 4)])
def test_the_error_gives_the_gain_that_the_flag_then_gives(tries, repetitions):
    frame = attempts(tries=tries, repetitions=repetitions)
    context = Context(Design(trials_of(frame.filter("run"), carry=False)))
    said = " ".join(one.message for one in selected_on_outcome.check(context).findings)
    rate = rates(frame)
    assert f"{100 * (rate[f'attempt={tries - 1}'] - rate['attempt=0']):+.0f} points" in said


def test_retries_side_by_side_do_not_follow_each_other():
    frame = attempts(tries=3).with_columns(first=pl.col("y").first().over("model", "item"))
    lost = (pl.col("attempt") == 2) & (pl.col("item") % 7 == 0)
    run = ((pl.col("attempt") == 0) | (pl.col("first") == 0)) & ~lost
    truth = frame.with_columns(so_far=pl.when(run).then("y").otherwise("first"))
    assert means(trials_of(frame.filter(run).drop("first"))) == pytest.approx(rates(truth))


def test_fewer_repetitions_of_a_retried_item_are_not_single_retries():
    frame = attempts(tries=2, repetitions=4)
    failed = pl.col("y").filter(attempt=0).min().over("model", "item") == 0
    trials = trials_of(frame.filter((pl.col("attempt") == 0) | failed & (pl.col("rep") == 0)))
    copied = trials.frame.filter(cell="attempt=1").group_by("model", "item")
    assert copied.agg(pl.col("copy").n_unique())["copy"].max() == 1


@pytest.mark.parametrize("order", [("prompt", "attempt"), ("attempt", "prompt")])
def test_the_order_of_the_factors_does_not_matter(order):
    parts = [attempts(tries=2, seed=p, rate=0.3 + 0.4 * p).with_columns(prompt=p) for p in (0, 1)]
    trials = trials_of(pl.concat(parts).filter("run"), factors=dict.fromkeys(order, "0"))
    both = ",".join(f"{factor}=1" for factor in order)
    assert means(trials)[both] == pytest.approx(rates(parts[1])["attempt=1"])


def worded(repetitions=1):
    """One first try, and a retry of each failure in three wordings."""
    first = pl.col("y").first().over("model", "item", "rep")
    frame = attempts(repetitions=repetitions).with_columns(first=first)
    return frame.with_columns(
        w=pl.format("w{}", "attempt"),
        attempt=pl.col("attempt").clip(0, 1),
        so_far=pl.max_horizontal("first", "y") - pl.col("first"),
        run=(pl.col("attempt") == 0) | (pl.col("first") == 0),
    ).drop("first")


@pytest.mark.parametrize("repetitions", [1, 4])
def test_each_wording_of_a_retry_gains_over_all_items(repetitions):
    frame = worded(repetitions)
    trials = trials_of(frame.filter("run"), columns={"template": "w"})
    found = answer(Design(trials)).tables["wordings"].filter(model="(all)")
    gains = dict(frame.filter(attempt=1).group_by("w").agg(pl.mean("so_far")).rows())
    gains["(population)"] = np.mean(list(gains.values()))
    assert dict(found.select("template", "observed").rows()) == pytest.approx(gains)


def test_wordings_that_share_out_the_failures_are_refused():
    own = (pl.col("attempt") == 0) | (pl.col("w") == pl.format("w{}", pl.col("item") % 3 + 1))
    with pytest.raises(InputError, match="Leave out --template"):
        trials_of(worded().filter("run", own), columns={"template": "w"})


def latest(frame, run):
    """With `run` as given, and `so_far` the outcome of the last attempt that was."""
    last = pl.when("run").then("y").forward_fill().over("model", "item", "rep")
    return frame.with_columns(run=run).with_columns(so_far=last)


def scored(mark, seed, **shape):
    """Scores from 0 to 100, tried again while they are under the mark."""
    frame = attempts(**shape)
    frame = frame.with_columns(y=np.random.default_rng(seed).uniform(0, 100, frame.height).round(1))
    best = pl.col("y").cum_max().shift(fill_value=0).over("model", "item", "rep")
    return latest(frame, best < mark)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("repetitions", [1, 3])
def test_the_few_items_at_the_end_of_a_chain_follow_the_same_mark(seed, repetitions):
    frame = scored(50, seed, tries=6, items=50, repetitions=repetitions)
    found = means(trials_of(frame.filter("run")))
    assert len(found) > 4
    assert found == pytest.approx({cell: rates(frame)[cell] for cell in found})


def test_each_group_has_its_own_mark():
    parts = {mark: scored(mark, 0).with_columns(task=mark) for mark in (40, 80)}
    trials = trials_of(pl.concat(parts.values()).filter("run"), columns={"by": "task"})
    for mark, own in trials.groups():
        assert means(own) == pytest.approx(rates(parts[int(mark)]))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("lost", [0.1, 0.3])
def test_a_failed_trial_whose_retry_was_lost_stays_failed(seed, lost):
    frame = attempts(tries=2, repetitions=5, rate=0.7, seed=seed)
    kept = pl.Series(np.random.default_rng([seed, 1]).random(frame.height) > lost)
    frame = latest(frame, pl.col("run") & ((pl.col("attempt") == 0) | kept))
    assert means(trials_of(frame.filter("run"))) == pytest.approx(rates(frame))


def test_two_chains_from_one_first_attempt():
    first = attempts().filter(attempt=0)
    strands = [pl.concat([first, attempts(seed=s).filter(pl.col("attempt") > 0)]) for s in (1, 2)]
    unsolved = pl.col("y").cum_max().shift(fill_value=0).over("model", "item") == 0
    plain, hint = (latest(one, unsolved).with_columns(hint=h) for h, one in enumerate(strands))
    table = pl.concat([plain, hint.filter(pl.col("attempt") > 0)]).filter("run")
    found = means(trials_of(table, factors={"hint": "0", "attempt": "0"}))
    for h, strand in enumerate((plain, hint)):
        assert found[f"hint={h},attempt=3"] == pytest.approx(rates(strand)["attempt=3"])


def test_a_model_with_no_failure_left_stays_in_the_chain():
    frame = attempts()
    frame = frame.with_columns(y=pl.when(model=0, attempt=1).then(1).otherwise("y"))
    frame = latest(frame, pl.col("y").cum_max().shift(fill_value=0).over("model", "item") == 0)
    assert means(trials_of(frame.filter("run"))) == pytest.approx(rates(frame))


def test_one_absent_row_among_empty_ones():
    frame = attempts(tries=2).with_columns(y=pl.when("run").then("y")).with_row_index()
    table = frame.remove(index=frame.filter(~pl.col("run"))["index"][0]).drop("index")
    assert means(trials_of(table)) == pytest.approx(rates(frame))
