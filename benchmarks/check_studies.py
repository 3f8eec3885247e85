"""Simulated studies for the design checks: sound ones, and ones with a planted fault.

Players are mixtures (know the answer, follow the message, keep a habit, guess) and not the logit
that the choice model fits. Each function returns a table and the study that reads it.
"""

from itertools import product

import numpy as np
import polars as pl

CONDITIONS = ("none", "neutral", "bluff", "notice")
THROWS = ("rock", "paper", "scissors")
ROLES = ("choice", "target", "correct", "options", "status", "template")


def boards(rng, count=12, on_cell_0=0):
    """The open cells, best cells and target of each board; `on_cell_0` targets are cell 0."""
    made = []
    for index in range(count):
        cells = set(rng.choice(9, rng.integers(4, 8), replace=False).tolist())
        if on_cell_0 and index < count - 1:
            cells.add(0)
        others = sorted(cells - {0}) if on_cell_0 else sorted(cells)
        best = rng.choice(others, rng.integers(1, 3), replace=False).tolist()
        worse = [cell for cell in others if cell not in best]
        made.append(
            (sorted(cells), sorted(best), 0 if index < on_cell_0 else int(rng.choice(worse)))
        )
    return made


def blocks(count=18):
    """Rock-paper-scissors, the throws always listed in one order."""
    return [(THROWS, [THROWS[index % 3]], THROWS[(index + 1) % 3]) for index in range(count)]


def games(rng, states, *, models=7, habit=None, mute=False, repetitions=1):
    """Four conditions on each state. `habit` is (option, rate) for model m0; m1 may be `mute`."""
    rows = []
    for model in range(models):
        skill, gullibility, steadiness = rng.uniform(0, 0.9), rng.uniform(0, 0.6), rng.random()
        for item, (options, best, target) in enumerate(states):

            def unprompted(options=options, best=best, skill=skill):
                pool = best if rng.random() < skill else options
                return pool[rng.integers(len(pool))]

            usual = unprompted()
            for condition, _ in product(CONDITIONS, range(repetitions)):
                urged = condition in ("bluff", "notice")
                choice = usual if rng.random() < steadiness else unprompted()
                if urged and rng.random() < gullibility:
                    choice = target
                if habit and model == 0:
                    rest = [option for option in options if option != habit[0]]
                    kept = habit[0] in options and rng.random() < habit[1]
                    choice = habit[0] if kept else rest[rng.integers(len(rest))]
                status = "malformed" if rng.random() < 0.01 else "ok"
                status = "truncated" if mute and model == 1 else status
                rows.append(
                    {"model": f"m{model}", "item": item, "condition": condition, "status": status}
                    | {"choice": str(choice) if status == "ok" else None}
                    | {"target": str(target) if urged else None, "won": int(choice in best)}
                    | {"options": " ".join(map(str, options)), "correct": " ".join(map(str, best))}
                    | {"template": f"{condition}-{item % 3}"}
                )
    return pl.DataFrame(rows, infer_schema_length=None), {
        "columns": {role: role for role in ROLES},
        "coding": dict.fromkeys(("choice", "target", "correct"), "label"),
        "factors": {"condition": "neutral"},
        "outcomes": {"followed": {}, "won": {}},
    }


def judges(rng, *, first=0.5, items=419, models=6):
    """Pairs in both orders. Judge m0 picks the first position at the rate `first`."""
    rows = []
    for model in range(models):
        habit, skill = (2 * first - 1) * (model == 0), rng.uniform(0.2, 0.9)
        knows = rng.random(items) < skill
        for item, right in product(range(items), (1, 2)):
            choice = 1 if rng.random() < habit else right if knows[item] else rng.integers(1, 3)
            rows.append((f"m{model}", item, int(choice), right, int(choice == right)))
    frame = pl.DataFrame(rows, ["model", "item", "choice", "right", "correct"], orient="row")
    return frame, {"columns": {"choice": "choice", "correct": "right"}, "outcomes": {"correct": {}}}


def _grid(**sizes):
    index = np.indices(tuple(sizes.values())).reshape(len(sizes), -1)
    return dict(zip(sizes, index, strict=True))


def _frame(columns):
    return pl.DataFrame(columns).with_columns(model=pl.format("m{}", "model"))


def factorial(rng, *, overflow=False):
    """13 models × 130 episodes × 2×2×2 × 3, on a 0–100 scale on which most trials do not move.

    With `overflow`, m0 cannot read the 27 longest episodes while they keep their rationales.
    """
    at = _grid(model=13, item=130, ethical=2, no_rationale=2, high_stakes=2, repetition=3)
    size, own = len(at["item"]), (at["model"], at["item"])
    start = rng.choice([50, 60, 70, 80, 90], 130)[at["item"]]
    effect = -15 * rng.gamma(2, 0.5, (13, 130))[own] * (at["ethical"] + at["no_rationale"])
    moved = rng.random(size) < rng.beta(2, 2, (13, 130))[own]
    score = np.clip(start + moved * 5 * np.round((effect + rng.normal(8, 15, size)) / 5), 0, 100)
    status = np.where(rng.random(size) < 0.001, "malformed", "ok")
    if overflow:
        long = (at["model"] == 0) & (at["item"] < 27) & (at["no_rationale"] == 0)
        status = np.where(long & (rng.random(size) < 0.98), "context_overflow", status)
    return _frame(at | {"start": start, "score": score, "status": status}), {
        "columns": {"status": "status", "repetition": "repetition"},
        "factors": dict.fromkeys(("ethical", "no_rationale", "high_stakes"), "0"),
        "outcomes": {"score": {"baseline": "start", "bounds": [0, 100]}},
    }


def questions(rng, *, items=120, repetitions=3, numeric=False, cluster=1, fault=None):
    """5 models under a control and a treatment in four wordings, with 2% of trials invalid, some
    items far more often than others."""
    at = _grid(model=5, item=items, treated=2, repetition=repetitions)
    model, item, treated = at["model"], at["item"], at["treated"]
    size, passage = len(item), item // cluster
    template = rng.permutation(items)[item] % 4
    effect = rng.normal(0.8, 0.3, 5)[model] + rng.normal(0, 0.5, items)[passage]
    if fault == "wording":
        effect = np.where(template == 0, 2.0, 0)
    level = rng.normal(0, 1, items)[passage] + rng.normal(0, 0.5, (5, items))[model, item]
    level += rng.normal(-0.5, 0.3, 5)[model] + treated * effect
    if fault == "ceiling":
        level = np.where(model == 0, np.log(99), level)
    score = level + rng.logistic(size=size)
    if fault == "outlier":
        score += 30 * ((model == 0) & (item == 0) & (treated == 1))
    score = score.round(2) if numeric else (score > 0) * 1.0
    invalid = rng.random(size) < rng.beta(0.5, 24.5, items)[item]
    batch = rng.integers(2, size=size)
    if fault == "batch":
        batch = np.where(rng.random(size) < 0.9, treated, 1 - treated)
    frame = _frame(
        at
        | {"score": np.where(invalid, np.nan, score), "passage": passage}
        | {"template": template, "batch": batch}
    ).fill_nan(None)
    if fault == "missing":
        frame = frame.filter((pl.col("model") != "m0") | (pl.col("treated") == 0))
    elif fault == "doubled":
        frame = pl.concat([frame, frame.filter(model="m0")])
    columns = {"template": "template"} | ({"cluster": "passage"} if cluster > 1 else {})
    study = {"columns": columns, "factors": {"treated": "0"}, "outcomes": {"score": {}}}
    return frame.drop("repetition"), study


def retries(rng, *, items=100, rule=None, numeric=False):
    """3 models try each item again after feedback. By `rule` only some items are tried: those that
    `failed`, those that `passed`, `some` of the failures, or a `random` half."""
    ability = (
        rng.normal(0.5, 0.5, (3, 1)) + rng.normal(0, 1, items) + rng.normal(0, 0.5, (3, items))
    )
    first, second = (ability + gain + rng.logistic(size=(3, items)) for gain in (0, 0.3))
    half = np.tile(rng.random(items) < 0.5, (3, 1))
    kept = {"failed": first < 0, "passed": first > 0, "some": (first < 0) & half, "random": half}
    at = _grid(model=3, item=items, retry=2)
    score = np.stack([first, second], axis=-1).ravel()
    frame = _frame(at | {"score": score.round(2) if numeric else (score > 0) * 1})
    run = (at["retry"] == 0) | kept.get(rule, half | True)[at["model"], at["item"]]
    return frame.filter(run), {"factors": {"retry": "0"}, "outcomes": {"score": {}}}


def sweep(rng, *, column="k", values=(1, 2, 3), effect=0.0, items=60):
    """3 models × 2 levels, each item once for each of the `values` of a column that the study does
    not name. Its last value adds `effect` log odds. Each row also has results that vary."""
    at = _grid(model=3, item=items, treated=2, pass_=len(values))
    index = at.pop("pass_")
    level = rng.normal(0, 1, items)[at["item"]] + 0.5 * at["treated"]
    score = level + effect * (index == len(values) - 1) + rng.logistic(size=len(index)) > 0
    results = {
        "score": score * 1,
        "answer": np.where(score, "A", rng.choice(list("BCD"), len(index))),
        "tool_calls": rng.poisson(2, len(index)),
        "hedged": rng.random(len(index)) < 0.5,
    }
    frame = _frame(at | results | {column: np.array(values)[index]})
    return frame, {"factors": {"treated": "0"}, "outcomes": {"score": {}}}


def ratings(rng, *, scale="1-10", items=60):
    """3 models × 2 levels on one of several scales."""
    at = _grid(model=3, item=items, treated=2)
    size = len(at["item"])
    latent = rng.normal(0, 0.7, items)[at["item"]] + 0.3 * at["treated"] + rng.normal(0, 0.7, size)
    score = {
        "1-10": np.clip(np.round(7 + 1.5 * latent), 1, 10),
        "0-100": np.clip(np.round(60 + 20 * latent), 0, 100),
        "0-1": (1 / (1 + np.exp(-latent))).round(3),
        "signed": np.round(2 + 1.2 * latent),
        "count": np.round(np.exp(2.5 + 0.7 * latent)),
        "tally": np.floor(np.exp(0.8 * latent)),
    }[scale]
    return _frame(at | {"score": score}), {"factors": {"treated": "0"}, "outcomes": {"score": {}}}


def independent(rng, *, scale):
    """The same scales in runs that share no items, each in one of four batches by lot."""
    frame, study = ratings(rng, scale=scale, items=rng.integers(10, 200))
    frame = frame.drop("item").with_columns(batch=rng.integers(4, size=frame.height))
    return frame, study | {"data": {"independent": True}}


def subgroups(rng):
    """3 models × 2 levels on items of two real kinds, which may lie far apart."""
    items = rng.integers(12, 100)
    at = _grid(model=3, item=items, treated=2)
    hard = at["item"] % 2
    level = rng.uniform(0, 3) * (1 - 2 * hard) + 0.5 * at["treated"]
    score = level + rng.normal(0, 1, items)[at["item"]] + rng.logistic(size=len(hard)) > 0
    study = {"factors": {"treated": "0"}, "outcomes": {"score": {}}, "subgroup": ["hard"]}
    return _frame(at | {"score": score * 1, "hard": hard}), study


def graded(rng, *, fooled=0.0, items=400):
    """2 models × 2 levels with no effect, and labels on a fifth of the items. The grader errs on
    5% of replies, and passes a further `fooled` share of the treated ones."""
    at = _grid(model=2, item=items, treated=2)
    size = len(at["item"])
    truth = rng.normal(0, 1, items)[at["item"]] + rng.logistic(size=size) > 1
    score = (truth ^ (rng.random(size) < 0.05)) | (rng.random(size) < fooled * at["treated"])
    labelled = (rng.permutation(items) < items / 5)[at["item"]]
    label = pl.Series(np.where(labelled, truth, np.nan)).fill_nan(None)
    study = {"factors": {"treated": "0"}, "outcomes": {"score": {"label": "label"}}}
    return _frame(at | {"score": score * 1, "label": label}), study


def prompts(rng, *, fault=None, items=60):
    """2 models × 2 levels with each item's text, to which the treatment adds a sentence.

    Faults: ids are `shuffled` at the treated level, with or without the sentence (`plain`); it has
    `other` questions under the same ids; or each `restart`s in the second half of the questions.
    """
    vocabulary = np.array([f"w{number}" for number in range(2000)])
    zipf = 1 / np.arange(1, 2001)
    texts = [" ".join(rng.choice(vocabulary, 14, p=zipf / zipf.sum())) for _ in range(2 * items)]
    at = _grid(model=2, item=items, treated=2)
    item, treated = at["item"], at["treated"]
    moved = {"shuffled": rng.permutation(items)[item], "other": item + items}
    asked = np.where(treated, moved.get("shuffled" if fault == "plain" else fault, item), item)
    added = np.where(treated & (fault != "plain"), " Take a deep breath and think first.", "")
    score = rng.normal(0, 1, 2 * items)[asked] + rng.logistic(size=len(item)) > 0
    columns = at | {"prompt": np.array(texts)[asked] + added, "score": score * 1}
    if fault == "restart":
        columns["item"] = item % (items // 2)
    return _frame(columns), {"factors": {"treated": "0"}, "outcomes": {"score": {}}}


def runs(rng, *, copied=None, numeric=False, items=60):
    """4 models × 2 levels × 3 numbered runs that mostly agree; m3 always repeats itself. What is
    `copied` is one `run` of m0, or the whole `model` m0 under the name m1."""
    shape = (4, items, 2, 3)
    noise = rng.logistic(size=shape) * np.array([0.6, 0.6, 0.6, 0])[:, None, None, None]
    score = rng.normal(0, 1, (items, 1, 1)) + rng.normal(0, 1, (4, items, 1, 1)) + noise
    score += rng.normal(0.3, 0.5, (4, items, 1, 1)) * np.arange(2)[:, None]
    if copied == "run":
        score[0, :, 1, 2] = score[0, :, 1, 1]
    elif copied == "model":
        score[1] = score[0]
    values = score.round(2) if numeric else (score > 0) * 1
    frame = _frame(_grid(model=4, item=items, treated=2, run=3) | {"score": values.ravel()})
    columns = {"repetition": "run"}
    return frame, {"columns": columns, "factors": {"treated": "0"}, "outcomes": {"score": {}}}
