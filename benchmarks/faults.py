"""Simulated studies with one fault planted in each, and the true values of what they estimate.

Each function takes a generator, a number of items and the fault's size. It gives a `Case`, which
the fault's absence would leave sound.
"""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

MODELS = ("a", "b", "c")
RATE, GAIN = 0.5, 0.1
TREATED = pl.col("condition") == "treated"
FIRST = pl.col("model") == "a"


@dataclass
class Case:
    """A table, the keywords that analyse it, and the `truth` for the rows of one result table.

    `truth` is a number, or an expression over that table's columns.
    """

    trials: pl.DataFrame
    truth: float | pl.Expr
    options: dict = field(default_factory=dict)
    table: str = "effects"

    @property
    def keywords(self):
        factors = {"factors": {"condition": "control"}} if "condition" in self.trials else {}
        return {"outcome": "y", **factors, **self.options}


def _grid(rng, items, repetitions=1, conditions=("control", "treated")):
    """Every trial with its item's `ease`, from -1 to 1, and two uniform numbers to spend."""
    model, item, condition, repetition = np.indices(
        (len(MODELS), items, len(conditions), repetitions)
    ).reshape(4, -1)
    ease = (rng.uniform(-1, 1, items)[item] + rng.uniform(-1, 1, (3, items))[model, item]) / 2
    columns = {"model": np.array(MODELS)[model], "item": item, "rep": repetition, "ease": ease}
    columns |= {"luck": rng.random(len(item)), "lot": rng.random(len(item))}
    return pl.DataFrame(columns | {"condition": np.array(conditions)[condition]})


def _passes(frame, more=0.0):
    """Passes at `RATE`, and `GAIN` more when treated."""
    chance = RATE + 0.2 * pl.col("ease") + GAIN * TREATED + more
    return frame.with_columns(y=(pl.col("luck") < chance).cast(pl.Int64))


def _scores(rng, frame, more=0.0):
    """Scores from 0 to 1, with the same means."""
    noise = pl.Series(rng.uniform(-0.15, 0.15, frame.height))
    return frame.with_columns(
        y=(RATE + 0.2 * pl.col("ease") + GAIN * TREATED + more + noise).round(4)
    )


def _seen(frame, *others):
    return frame.select("model", "item", "condition", "y", *others)


def _replaced(frame, hit, value):
    return frame.with_columns(y=pl.when(hit).then(value).otherwise("y"))


def code(rng, items, size):
    """A share of the treated scores are -1."""
    frame = _replaced(_scores(rng, _grid(rng, items)), TREATED & (pl.col("lot") < size), -1)
    return Case(_seen(frame), GAIN)


def percent(rng, items, size):
    """A share of one model's items are in percent."""
    hit = FIRST & (pl.col("item") < size * items)
    return Case(_seen(_replaced(_scores(rng, _grid(rng, items)), hit, 100 * pl.col("y"))), GAIN)


def failed_requests(rng, items, size):
    """A share of the treated requests failed, and were stored as 0."""
    hit = TREATED & (pl.col("lot") < size)
    frame = _replaced(_passes(_grid(rng, items)), hit, 0)
    return Case(
        _seen(frame, pl.when(hit).then(pl.lit("429 Too Many Requests")).alias("error")), GAIN
    )


def cut_replies(rng, items, size):
    """A share of the treated replies were cut off, and were stored as 0."""
    hit = TREATED & (pl.col("lot") < size)
    reason = pl.when(hit).then(pl.lit("length")).otherwise(pl.lit("stop")).alias("finish_reason")
    return Case(_seen(_replaced(_passes(_grid(rng, items)), hit, 0), reason), GAIN)


def lost_replies(rng, items, size):
    """A share of the treated wrong answers became blanks."""
    hit = TREATED & (pl.col("y") == 0) & (pl.col("lot") < size)
    return Case(_seen(_replaced(_passes(_grid(rng, items)), hit, None)), GAIN)


def copied_runs(rng, items, size):
    """Independent runs, each of which is in the table `size` times on average."""
    frame = _grid(rng, items).with_columns(ease=pl.Series(rng.uniform(-1, 1, 6 * items)))
    times = 1 + rng.poisson(size - 1, frame.height)
    frame = _scores(rng, frame)[np.repeat(np.arange(frame.height), times)]
    return Case(_seen(frame).drop("item"), GAIN, {"independent": True})


def stale_rows(rng, items, size):
    """A resumed run left a placeholder for a share of the treated trials."""
    frame = _passes(_grid(rng, items)).with_columns(note=pl.lit(""))
    stale = frame.filter(TREATED, pl.col("lot") < size)
    stale = stale.with_columns(y=pl.lit(0, pl.Int64), note=pl.lit("not evaluated"))
    return Case(_seen(pl.concat([stale, frame]), "note"), GAIN)


def retried_failures(rng, items, size):
    """Only failures, a share `size` of the items, were tried again. Half of them then pass."""
    frame = _grid(rng, items)
    frame = frame.with_columns(y=(pl.col("luck") > pl.when(TREATED).then(0.5).otherwise(size)) * 1)
    failed = pl.col("y").first().over("model", "item") == 0
    return Case(_seen(frame.filter(~TREATED | failed)), size / 2)


def unfinished_retries(rng, items, size):
    """Those failures are carried, and one model's retries stopped a share `size` short."""
    frame = retried_failures(rng, items, 0.6).trials
    frame = frame.filter(~(FIRST & TREATED & (pl.col("item") >= (1 - size) * items)))
    return Case(frame, 0.3, {"carry_control": True})


def needless_retries(rng, items, size):
    """Those failures are carried, and a share of the successes were rerun by mistake."""
    frame = _grid(rng, items).with_columns(y=(pl.col("luck") > 0.5) * 1)
    failed = pl.col("y").first().over("model", "item") == 0
    frame = frame.filter(~TREATED | failed | (pl.col("lot") < size))
    return Case(_seen(frame), 0.25, {"carry_control": True})


def first_pass(rng, items, size):
    """Sampling stopped at the first pass, or after `size` tries."""
    frame = _passes(_grid(rng, items, size, ["control"]))
    frame = frame.filter(pl.col("y").cum_sum().over("model", "item") == pl.col("y"))
    return Case(frame.select("model", "item", "rep", "y"), RATE, {"repetition": "rep"}, "means")


def circular_subgroup(rng, items, size):
    """Items are called hard if under half of their `size` control trials passed."""
    frame = _passes(_grid(rng, items, size))
    hard = pl.col("y").filter(~TREATED).mean().over("model", "item") < 0.5
    return Case(
        _seen(frame, "rep", hard.alias("hard")),
        GAIN * pl.col("against").eq(""),
        {"subgroup": "hard"},
        "subgroups",
    )


def survivors(rng, items, size):
    """pass^3, where three items in ten are hard, and lose a share of their repetitions."""
    hard = pl.lit(pl.Series(rng.random(items) < 0.3)).gather(pl.col("item"))
    frame = _grid(rng, items, 3, ["control"]).with_columns(
        y=(pl.col("luck") < 0.9 - 0.8 * hard) * 1
    )
    frame = _replaced(frame, hard & (pl.col("lot") < size), None)
    truth = pl.when(metric="pass^k", k=3).then(0.7 * 0.9**3 + 0.3 * 0.1**3)
    options = {"repetition": "rep", "pass_k": 3}
    return Case(frame.select("model", "item", "rep", "y"), truth, options, "passes")


def hidden_factor(rng, items, size):
    """Of ten repetitions, `size` more have examples when treated, and examples help."""
    has_shots = pl.col("rep") < 2 + size * TREATED
    frame = _passes(_grid(rng, items, 10), 0.2 * has_shots)
    return Case(_seen(frame, (5 * has_shots).alias("shots")), GAIN)


def shuffled_ids(rng, items, size):
    """A share of the treated questions have each other's ids."""
    ids, moved = np.arange(items), round(size * items)
    ids[:moved] = np.roll(ids[:moved], 1)
    frame = _scores(rng, _grid(rng, items)).with_columns(question=pl.format("What is {}?", "item"))
    item = pl.when(TREATED).then(pl.lit(pl.Series(ids)).gather(pl.col("item"))).otherwise("item")
    return Case(_seen(frame.with_columns(item=item), "question"), GAIN)


def tiny_overlap(rng, items, size):
    """The levels have their own items, but for a share of them."""
    shared = max(round(size * items), 2)
    frame = _scores(rng, _grid(rng, 2 * items - shared))
    kept = pl.when(TREATED).then(pl.col("item") >= items - shared).otherwise(pl.col("item") < items)
    return Case(_seen(frame.filter(kept)), GAIN)


def different_cells(rng, items, size):
    """Two factors interact by `size`, and one model lacks the cell with both."""
    frame = _grid(rng, items, 2).rename({"rep": "hint"})
    both = TREATED & (pl.col("hint") == 1)
    frame = _scores(rng, frame, -size * both).filter(~(FIRST & both))
    truth = pl.when(term="condition[treated]").then(GAIN - size / 2)
    options = {"factors": {"condition": "control", "hint": "0"}}
    return Case(_seen(frame, "hint"), truth, options)


def few_valid(rng, items, size):
    """One model has valid replies only on the easiest share of the items."""
    frame = _grid(rng, items, conditions=["control"])
    frame = _scores(rng, frame.with_columns(pl.col("ease").first().over("item")))
    frame = _replaced(
        frame, FIRST & (pl.col("ease").rank(descending=True).over("model") > size * items), None
    )
    truth = pl.when(~FIRST).then(RATE)
    return Case(frame.select("model", "item", "y"), truth, table="leaderboard")


def different_opponents(rng, items, size):
    """Four models play in pairs, and this share of the games are between neighbours in skill.

    A lead in skill adds to one side's chance and takes from the other's, so the scores of two
    models in their own games differ by twice that lead.
    """
    skill, games = np.array([0.15, 0.05, -0.05, -0.15]), 4 * items
    pairs = np.array([(0, 1), (2, 3), (1, 2), (0, 2), (1, 3), (0, 3)])
    chance = size * np.array([0.45, 0.45, 0.1, 0, 0, 0]) + (1 - size) / 6
    pair = pairs[rng.choice(6, games, p=chance)]
    won = rng.random(games) < 0.5 + skill[pair[:, 0]] - skill[pair[:, 1]]
    columns = {"model": np.array([*"abcd"])[pair.ravel()], "item": np.arange(games).repeat(2)}
    frame = pl.DataFrame(columns | {"y": np.column_stack([won, ~won]).ravel() * 1})
    truth = 0.5 + 2 * pl.col("model").replace_strict([*"abcd"], skill, return_dtype=pl.Float64)
    return Case(frame, truth, table="leaderboard")


def clusters(rng, items, size):
    """The effect varies between ten clusters, with this standard deviation."""
    frame = _grid(rng, items).with_columns(cluster=pl.col("item") % 10)
    more = pl.lit(pl.Series(rng.normal(0, size, 10))).gather(pl.col("cluster")) * TREATED
    return Case(_seen(_scores(rng, frame, more), "cluster"), GAIN)


def _graded(rng, items):
    """A grader that errs on a fifth of the replies; `label` is the truth."""
    frame = _passes(_grid(rng, 2 * items)).rename({"y": "label"})
    errs = pl.Series(rng.random(frame.height) < 0.2)
    return frame.with_columns(y=(pl.col("label").cast(pl.Boolean) ^ errs).cast(pl.Int64))


_LABELLED = {"label": {"y": "label"}}
_MEANS = RATE + GAIN * pl.col("cell").eq("condition=treated")


def chosen_labels(rng, items, size):
    """Replies that the grader passed were labelled more often than the rest, by this much."""
    labelled = pl.col("lot") < 0.4 + size * (pl.col("y") - 0.5)
    frame = _graded(rng, items).with_columns(label=pl.when(labelled).then("label"))
    return Case(_seen(frame, "label"), _MEANS, _LABELLED, "means")


def ungraded_labels(rng, items, size):
    """The grader gave no grade to a share of the truly passing replies."""
    frame = _replaced(_graded(rng, items), (pl.col("label") == 1) & (pl.col("lot") < size), None)
    drawn = pl.col("item").is_in(rng.choice(2 * items, items, replace=False).tolist())
    frame = frame.with_columns(label=pl.when(drawn).then("label"))
    return Case(_seen(frame, "label"), _MEANS, _LABELLED, "means")


# Each fault at three sizes, and the size at which it is absent, if there is one.
FAULTS = {
    code: ((0.01, 0.05, 0.25), 0),
    percent: ((0.1, 0.5, 1), 0),
    failed_requests: ((0.02, 0.1, 0.4), 0),
    cut_replies: ((0.02, 0.1, 0.4), 0),
    lost_replies: ((0.05, 0.2, 0.6), 0),
    copied_runs: ((1.2, 2, 6), 1),
    stale_rows: ((0.02, 0.1, 0.4), 0),
    retried_failures: ((0.1, 0.4, 0.8), None),
    unfinished_retries: ((0.05, 0.3, 0.7), 0),
    needless_retries: ((0.02, 0.1, 0.3), 0),
    first_pass: ((2, 3, 8), 1),
    circular_subgroup: ((1, 3, 5), None),
    survivors: ((0.03, 0.15, 0.5), 0),
    hidden_factor: ((1, 3, 6), 0),
    shuffled_ids: ((0.07, 0.3, 1), 0),
    tiny_overlap: ((0.03, 0.15, 0.4), 1),
    different_cells: ((0.02, 0.08, 0.25), None),
    few_valid: ((0.8, 0.4, 0.1), 1),
    different_opponents: ((0.3, 0.7, 1), 0),
    clusters: ((0.01, 0.04, 0.15), 0),
    chosen_labels: ((0.1, 0.4, 0.8), 0),
    ungraded_labels: ((0.05, 0.2, 0.5), 0),
}
