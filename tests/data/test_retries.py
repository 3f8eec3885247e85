"""Declared and undeclared retries on simulated data, against success rates counted directly."""

import numpy as np
import polars as pl
import pytest

from matchlift.analysis.checks import selected_on_outcome
from matchlift.analysis.checks.context import Context
from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import measure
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


def declared(tries=2, rule="y = 0"):
    return {"carry": None, "retried": rule, "attempts": [str(n) for n in range(tries)]}


def withheld(trials):
    found = selected_on_outcome.check(Context(Design(trials))).findings
    return {(f.model, cell): f for f in found if f.withholds for cell in f.cells}


def means(trials):
    by_item = trials.frame.group_by("cell", "model", "item").agg(pl.col("outcome:y").mean())
    return dict(by_item.group_by("cell").agg(pl.col("outcome:y").mean()).rows())


def rates(frame):
    return dict(frame.group_by(pl.format("attempt={}", "attempt")).agg(pl.mean("so_far")).rows())


@pytest.mark.parametrize("declares", [False, True])
@pytest.mark.parametrize("blanks", [False, True])
@pytest.mark.parametrize(("tries", "repetitions"), [(4, 1), (2, 5), (4, 3)])
def test_attempts_until_success_give_the_success_so_far(tries, repetitions, blanks, declares):
    frame = attempts(tries=tries, repetitions=repetitions)
    table = frame.with_columns(y=pl.when("run").then("y")) if blanks else frame.filter("run")
    study = declared(tries) if declares else {}
    trials = trials_of(table.sample(fraction=1, shuffle=True, seed=1), **study)
    assert means(trials) == pytest.approx(rates(frame))
    [note] = trials.findings
    assert note.seen["chain"] == ([*"0123"] if tries == 4 else [])
    assert not withheld(trials)


def test_undeclared_retries_are_withheld_with_the_flag_that_declares_them():
    found = withheld(trials_of(attempts(tries=3).filter("run"), carry=False))
    assert set(found) == {(model, f"attempt={n}") for model in "01" for n in (1, 2)}
    assert "--retried 'y = 0'" in found["0", "attempt=1"].message


def with_reruns():
    """The last attempt also ran some items that the first had solved."""
    frame = attempts(tries=3, items=100)
    solved = pl.col("y").first().over("model", "item") == 1
    rerun = solved & (pl.col("attempt") == 2) & (pl.col("item") % 8 == 0)
    return frame, frame.filter(pl.col("run") | rerun)


def test_a_retry_that_was_not_meant_is_ignored():
    frame, table = with_reruns()
    trials = trials_of(table, **declared(3))
    assert means(trials) == pytest.approx(rates(frame))
    assert trials.findings[0].seen["ignored"] == table.height - frame["run"].sum()


def test_a_chain_with_reruns_is_not_guessed():
    found = withheld(trials_of(with_reruns()[1]))
    assert set(found) == {("0", "attempt=2"), ("1", "attempt=2")}
    assert "--attempts 0,1,2 --retried 'y = 0'" in found["0", "attempt=2"].message


def test_a_chain_is_not_taken_for_unfinished_retries():
    trials = trials_of(attempts(tries=3).filter("run"), carry=None, retried="y = 0")
    assert "--attempts 0,1,2" in withheld(trials)["0", "attempt=2"].message


def unfinished(seed=0, items=400):
    """Model 1's retries stopped after a third of the items."""
    frame = attempts(tries=2, items=items, seed=seed)
    stopped = (pl.col("model") == 1) & (pl.col("attempt") == 1) & (pl.col("item") > items / 3)
    return frame.filter("run", ~stopped)


def test_missing_retries_leave_the_gain_unbiased_and_covered():
    found = []
    for seed in range(30):
        design = Design(trials_of(unfinished(seed), **declared()))
        found.append(measure(design.panel("y"), design.effects("y", "attempt[1]")["1"].quantity))
    assert np.mean([gain.estimate for gain in found]) == pytest.approx(0.6 * 0.4, abs=0.02)
    assert np.mean([gain.interval[0] < 0.24 < gain.interval[1] for gain in found]) >= 0.9
    missing = design.trials.frame.filter(~pl.col("collected"))
    assert design.trials.findings[1].seen["n"] == missing.height > 100


def test_a_bare_flag_withholds_only_the_model_whose_retries_stopped():
    assert set(withheld(trials_of(unfinished()))) == {("1", "attempt=1")}


def test_where_every_trial_was_rerun_the_repetition_tells_which_retry_counts():
    frame = attempts(tries=2, repetitions=4)
    table = frame.with_columns(r="rep")
    trials = trials_of(table, columns={"repetition": "r"}, **declared())
    assert means(trials) == pytest.approx(rates(frame))


def test_several_retries_of_each_failure_weigh_as_that_failure():
    table = pl.DataFrame({"attempt": [0] * 4 + [1] * 2, "y": [1, 0, 0, 0, 1, 0]})
    table = table.join(pl.DataFrame({"model": "m", "item": [1, 2]}), how="cross")
    assert means(trials_of(table, **declared()))["attempt=1"] == pytest.approx((1 + 3 * 0.5) / 4)


def test_the_rule_may_name_a_derived_outcome_and_finds_its_factor():
    parts = [attempts(tries=2, seed=p, rate=0.3 + 0.4 * p).with_columns(prompt=p) for p in (0, 1)]
    table = pl.concat(parts).filter("run").rename({"y": "points"})
    study = {"outcomes": {"y": {"sql": "points > 0"}}, "factors": {"prompt": "0", "attempt": "0"}}
    found = means(trials_of(table, carry=None, retried="NOT y", **study))
    assert found["prompt=1,attempt=0"] == pytest.approx(rates(parts[1])["attempt=0"])
    assert found["prompt=1,attempt=1"] == pytest.approx(rates(parts[1])["attempt=1"])


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"attempts": ["0", "7"]}, "just one factor has"),
        ({"attempts": ["1", "0"]}, "can only be the first"),
        ({"retried": "y = 5"}, "true of no trial"),
        ({"retried": "why = 0"}, "no column"),
    ],
)
def test_a_bad_declaration_is_explained(study, message):
    with pytest.raises(InputError, match=message):
        trials_of(attempts().filter("run"), carry=None, **study)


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


def test_single_trials_whose_retries_were_lost_are_not_taken_for_whole_items():
    frame = attempts(tries=2, repetitions=5, rate=0.7)
    kept = pl.Series(np.random.default_rng(1).random(frame.height) > 0.2)
    table = frame.filter(pl.col("run") & ((pl.col("attempt") == 0) | kept))
    assert withheld(trials_of(table))["0", "attempt=1"].seen["rule"] == "y = 0"
    assert means(trials_of(table, **declared())) == pytest.approx(rates(frame), abs=0.02)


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
