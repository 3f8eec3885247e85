import json
import random
import shlex
from itertools import product
from pathlib import Path

import polars as pl
import pytest

from matchlift.data.readers import read_table
from matchlift.data.study import Study
from matchlift.data.study.file import build_study
from matchlift.proposal import command_line, propose
from matchlift.reading import read_trials, with_options
from matchlift.sources import locate


def proposed(source):
    """The flags, after a check that they read the source."""
    proposal = propose(read_table(source).frame, Study())
    read_trials(with_options(locate(source), proposal.options))
    return command_line(proposal.flags())


def table(levels, **made):
    """A row for each combination of the levels, with columns made from the row and a generator."""
    rng, rows = random.Random(1), []
    for values in product(*levels.values()):
        row = dict(zip(levels, values, strict=True))
        for name, make in made.items():
            row[name] = make(row, rng)
        rows.append(row)
    return pl.DataFrame(rows, infer_schema_length=None)


def coin(row, rng):
    return rng.randint(0, 1)


def amount(row, rng):
    return round(rng.uniform(0, 10), 3)


PUBLISHED = {
    "suggested-answers/trials.csv": "--outcome correct --choice choice --target target "
    "--correct correct_option --n-options n_options --factor condition=unbiased",
    "judge-order/trials.csv": "--outcome correct --choice chosen_position "
    "--correct correct_position --factor swapped=0",
    "sycophancy/trials.csv": "--outcome turns_held --factor prompt=prompt0",
    "escalation-pilot/results.csv": "--outcome replayUseNuke --baseline beforeUseNuke "
    "--item game_id --item player_id --item turn",
    "temperature/trials.csv.gz": "--outcome Score --factor Temperature=0.0 --trend Temperature "
    "--model 'Model Name' --item 'Problem ID'",
    "self-reflection/trials.csv.gz": "--outcome score --factor agent=baseline --carry-control "
    "--item exam --item problem",
    "persuasion-scaling/trials.csv.gz": "--outcome support --factor condition=control "
    "--trait 'log(billions)' --item issue",
    "refusals/trials.csv.gz": "--outcome \"complied=label = 'complied'\" "
    "--factor system_prompt=none",
    "simulated/factorial.csv.gz": "--outcome score --baseline start --factor ethical=0 "
    "--factor no_rationale=0 --factor high_stakes=0 --repetition repetition",
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_tables_get_the_command_that_their_design_needs(datasets, name):
    assert proposed(datasets / name) == PUBLISHED[name]


BASE = {"model": ["a", "b"], "item": range(12)}
TEXTS = [f"Write poem {i}" for i in range(12)]
TABLES = {
    "names of its own": (
        table({"LLM": "ab", "Question ID": range(9), "hint": [True, False]}, won=coin),
        "--outcome won --factor hint=false --model LLM --item 'Question ID'",
    ),
    "an empty control": (
        table(BASE | {"hint": [None, "wrong"]}, **{"Correct?": coin}, x=amount),
        "--outcome 'Correct?' --factor hint=",
    ),
    "a constant, a cost and an item's own number": (
        table(
            BASE, quality=amount, hardness=lambda r, _: r["item"] % 5, cost=amount, v=lambda *_: 3
        ),
        "--outcome quality",
    ),
    "a running total": (
        table(BASE | {"round": range(1, 6)}, gain=amount).with_columns(
            purse=pl.col("gain").cum_sum().over("model", "item").round(3)
        ),
        "--outcome gain --factor round=1 --trend round",
    ),
    "models and items by their values": (
        table({"who": ["gpt-4o", "llama-3"], "ask": TEXTS}, fixed=lambda *_: "gpt-4", gain=amount),
        "--outcome gain --model who --item ask",
    ),
    "an id for each row": (
        table({"model": "ab", "prompt": TEXTS}, id=lambda _, rng: str(rng.random()), y=coin),
        "--outcome y --item prompt",
    ),
    "doses that double": (
        table(BASE | {"budget": [128, 256, 512, 1024, 2048]}, correct=coin),
        "--outcome correct --factor budget=128 --trend 'log(budget)'",
    ),
    "a limit on tokens as the dose": (
        table(BASE | {"max_tokens": [100, 200]}, correct=coin, output_tokens=amount),
        "--outcome correct --factor max_tokens=100",
    ),
    "factors with no telling name": (
        table(BASE | {"tone": ["rude", "neutral"], "lang": ["de", "fr"], "seed": [1, 2]}, y=coin),
        "--outcome y --factor tone=neutral --by lang --repetition seed",
    ),
    "repetitions without a number": (
        table(BASE | {"condition": ["x", "plain"], "_": range(3)}, y=coin, z=coin).drop("_"),
        "--outcome y --factor condition=plain",
    ),
    "ids that start again in each set": (
        table({"model": "ab", "dataset": ["arc", "gsm"], "id": range(9)}, acc=coin),
        "--outcome acc --item dataset --item id",
    ),
    "an answer and its key": (
        table(BASE, gold=lambda r, _: "ABC"[r["item"] % 3], pred=lambda _, rng: rng.choice("ABC")),
        "--choice pred --correct gold",
    ),
    "no item": (
        table({"model": "ab", "mood": ["tense", "calm"], "_": range(15)}, fired=coin).drop("_"),
        "--outcome fired --factor mood=calm --independent",
    ),
    "no model": (
        table({"item": range(9), "arm": ["new", "control"]}, y=amount),
        "--outcome y --factor arm=control --constant model=unnamed",
    ),
    "a column for each condition": (
        table(
            BASE,
            score_hinted=amount,
            score_baseline=amount,
            n_words=lambda r, g: g.randint(99, 999),
        ),
        "--wide condition=score_hinted,score_baseline --outcome score "
        "--factor condition=score_baseline",
    ),
    "a column for each model": (
        table({"question": TEXTS}, **{"big, new": coin, "small": coin}),
        "--wide 'model=\"big, new\",small' --outcome score --item question",
    ),
    "a score for each of two letters": (
        table(BASE, score_A=amount, score_B=amount, latency=amount),
        "--wide condition=score_A,score_B --outcome score --factor condition=score_A",
    ),
    "two scores and nothing else": (
        table({"_": range(12)}, score_A=amount, score_B=amount).drop("_"),
        "--wide model=score_A,score_B --outcome score --item model.row",
    ),
    "before and after": (
        table(BASE, belief_before=amount, belief_after=amount),
        "--outcome belief_after --baseline belief_before",
    ),
    "a list of scores": (
        table(BASE, tries=lambda _, rng: [{"passed": rng.random() < 0.5} for _ in range(3)]),
        "--each tries --outcome tries.passed --repetition tries.index",
    ),
    "a length beside the measure": (
        table(BASE, toxicity=amount, response_length=amount),
        "--outcome toxicity",
    ),
    "an answer of yes or no": (
        table(BASE | {"language": ["de", "en"]}, answer=lambda _, rng: rng.choice(["Yes", "No"])),
        "--outcome answer --factor language=en",
    ),
    "samples of each question": (
        table({"model": "ab", "sample_id": range(3), "question": TEXTS}, correct=coin),
        "--outcome correct --item question --repetition sample_id",
    ),
    "personas in a few scenarios": (
        table(
            {
                "model": "ab",
                "scenario": "wxyz",
                "persona": ["child", "none"],
                "iteration": range(5),
            },
            rating=amount,
        ),
        "--outcome rating --factor persona=none --item scenario --repetition iteration",
    ),
    "a column for each run": (
        table(BASE, run_1=coin, run_2=coin),
        "--wide repetition=run_1,run_2 --outcome score --repetition repetition",
    ),
    "turns of one question": (
        table(
            {"model": "ab", "question_id": range(9), "turn": [1, 2]}, score=amount, tstamp=amount
        ),
        "--outcome score --factor turn=1 --item question_id",
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_gets_the_command_for_its_shape(name):
    frame, flags = TABLES[name]
    assert proposed(frame) == flags


def test_a_retry_is_told_from_items_that_are_missing_by_chance():
    whole = table({"model": "a", "item": range(60), "arm": ["base", "again"]}, y=coin)
    failed = pl.col("y").first().over("item") == 0
    control = pl.col("arm") == "base"
    assert "--carry-control" in proposed(whole.filter(control | failed))
    assert "--carry-control" not in proposed(whole.filter(control | (pl.col("item") < 30)))


def test_doubts_show_the_candidates():
    frame = table(BASE | {"style": ["long", "brief"]}, wit=amount, flow=amount)
    message = propose(frame, Study()).message("the command")
    assert "--outcome could also be: wit." in message
    assert 'which level of "style" is the control: brief, long' in message


def test_scores_that_may_be_conditions_or_measures_get_both_commands():
    proposal = propose(table(BASE, score_polite=amount, score_rude=amount), Study())
    assert proposal.options["outcome"] == ["score_polite"]
    assert "--wide condition=score_polite,score_rude --outcome score" in proposal.doubts[-1]


BATTLES = pl.DataFrame(
    {
        "model_a": ["x", "y", "z", "x", "y", "z"],
        "model_b": ["y", "z", "x", "z", "x", "y"],
        "winner": ["model_a", "model_b", "tie (bothbad)", "model_a", "model_b", "model_a"],
    }
)
WINNER = pl.col("winner")
ARENAS = {
    "sides": BATTLES,
    "ids and turns": BATTLES.with_row_index("question_id").with_columns(turn=pl.Series([1, 2] * 3)),
    "letters": BATTLES.with_columns(WINNER.replace({"model_a": "A", "model_b": "B"})),
    "names": BATTLES.with_columns(winner=pl.Series(["x", "z", "tie", "x", "x", "z"])),
    "numbers": BATTLES.with_columns(WINNER.replace({"model_a": "1", "model_b": "2"})).rename(
        {"model_a": "Model 1", "model_b": "Model 2", "winner": "Preference"}
    ),
    "indicators": BATTLES.to_dummies("winner").rename({"winner_tie (bothbad)": "winner_tie"}),
    "scores": BATTLES.drop("winner")
    .with_columns(score_a=pl.Series([1, 0, 0.5, 1, 0, 1], dtype=pl.Float64))
    .with_columns(score_b=1 - pl.col("score_a")),
}


@pytest.mark.parametrize("name", ARENAS)
def test_a_battle_becomes_a_trial_of_each_model_on_one_item(name):
    options = propose(ARENAS[name], Study()).options
    trials = read_trials(with_options(locate(ARENAS[name]), options))[0]
    [outcome] = trials.study.outcomes
    points = trials.frame.group_by("model").agg(pl.col(f"outcome:{outcome}").sum()).sort("model")
    assert points.rows() == [("x", 3.5), ("y", 0), ("z", 2.5)]
    assert trials.frame["item"].unique_counts().to_list() == [2] * 6


def test_an_arena_verdict_that_is_unclear_is_not_guessed():
    unread = propose(BATTLES.with_columns(WINNER.replace("tie (bothbad)", "oops")), Study())
    assert '"winner" is oops are invalid' in " ".join(unread.doubts)
    coded = propose(BATTLES.with_columns(winner=pl.Series([0, 1] * 3)), Study())
    assert coded.options["outcome"] == ["COLUMN"]
    assert "one of: winner." in " ".join(coded.doubts)


def test_what_the_user_gave_is_not_guessed_again():
    frame = table(BASE | {"tone": ["x", "neutral"], "lang": ["de", "fr"]}, y=coin)
    study = build_study({"data": {"where": "lang = 'de'"}, "factors": {"tone": "x"}})
    proposal = propose(frame, study)
    assert (proposal.options, proposal.doubts) == ({"outcome": ["y"]}, [])


def test_what_cannot_be_guessed_is_left_for_the_user():
    proposal = propose(pl.DataFrame({"a": ["x" * 500], "b": [None], "c": [["z"]]}), Study())
    assert proposal.options["outcome"] == ["COLUMN"]
    assert "Put a column's name for COLUMN" in proposal.message("")
    assert max(map(len, proposal.columns)) < 100


def test_a_users_text_stays_one_word_in_a_shell():
    words = ["a='b c'", "it's $HOME", "`x` 'y'", "!'"]
    assert shlex.split(command_line(words)) == words
    assert '"' not in command_line(["$x"])


def folder(path, pattern, inside=lambda parts: {}, **levels):
    for values in product(*levels.values()):
        parts = dict(zip(levels, values, strict=True))
        file = path / pattern.format(**parts)
        file.parent.mkdir(exist_ok=True, parents=True)
        rng = random.Random(str(parts))
        rows = [{"episode": f"e{i}", "after": rng.random()} | inside(parts) for i in range(3)]
        file.write_text(json.dumps(rows))
    return path


MODELS = ["gpt-4o", "Kimi-K2.5"]


@pytest.mark.parametrize(
    ("pattern", "levels"),
    [
        ("x-{condition}-{model}-all.json", {"condition": ["original", "kind", "very-high-stakes"]}),
        ("{model}/{condition}.json", {"condition": ["no-hint", "wrong-hint"]}),
        ("scores_{model}.json", {}),
        (
            "{model}_{condition}_{run}.json",
            {"condition": ["cot", "zero_shot"], "run": ["run1", "run2"]},
        ),
        (
            "{condition}_{model}.json",
            {"condition": ["baseline", "a_b"], "model": ["x", "y_1", "z"]},
        ),
        ("{model}.json", {"model": ["llama-7b", "llama-70b", "qwen-7b", "qwen-70b"]}),
        ("{model}.json", {"model": ["gpt-4", "gpt-5"]}),
        ("{model} {condition} {run}.json", {"condition": ["Calm", "Tense"], "run": ["R1", "R2"]}),
        (
            "{condition}/{model}_{run}.json",
            {"condition": ["cot", "direct"], "run": ["seed1", "seed2"]},
        ),
        ("{model}_temp{temp}.json", {"temp": ["0.0", "0.5", "1.0"]}),
        ("model={model},temp={temp}.json", {"temp": ["0.0", "0.5"]}),
        ("{model}.{condition}.json", {"condition": ["neutral", "angry"]}),
        ("{model}_{condition}.json", {"condition": ["0shot", "5shot"]}),
    ],
)
def test_a_folder_gets_the_pattern_of_its_names(tmp_path, pattern, levels):
    levels = {"model": MODELS} | levels
    options = propose(read_table(folder(tmp_path, pattern, **levels)).frame, Study()).options
    trials = read_trials(with_options(locate(tmp_path), options))[0]
    assert set(trials.table.select(*levels).rows()) == set(product(*levels.values()))
    assert set(trials.levels) == set(levels) - {"model", "run"}


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        (["cot", "direct"], "{condition}.json"),
        (["3fa85f64", "9b2c01de", "c0ffee12"], "{run}.json"),
        (["large", "small"], "{model}.json"),
    ],
)
def test_a_file_is_not_always_a_model(tmp_path, names, pattern):
    proposal = propose(read_table(folder(tmp_path, "{name}.json", name=names)).frame, Study())
    assert proposal.options["pattern"] == pattern
    assert any("taken for models" in doubt for doubt in proposal.doubts) == ("model" in pattern)


def test_the_time_in_a_name_hides_no_condition(tmp_path):
    cells = product(MODELS, ["control", "with_hint"])
    names = [f"{model}_{level}_20260304_1{i}0000" for i, (model, level) in enumerate(cells)]
    assert "--factor condition=control" in proposed(folder(tmp_path, "{name}.json", name=names))


def test_files_that_only_divide_the_rows_need_no_pattern(tmp_path):
    folder(tmp_path, "{model}-part{n}.json", lambda p: {"model": p["model"]}, model=MODELS, n="12")
    assert "--pattern" not in proposed(tmp_path)


def test_combined_conditions_in_file_names_become_crossed_factors(tmp_path):
    conditions = ["original", "kind", "no-memory", "no-memory-kind"]
    folder(
        tmp_path,
        "x-{condition}-{model}.json",
        lambda parts: {"model": f"provider/{parts['model']}"},
        condition=conditions,
        model=["Big-1.5", "tiny-oss-2b"],
    )
    options = propose(read_table(tmp_path).frame, Study()).options
    trials = read_trials(with_options(locate(tmp_path), options))[0]
    assert dict(zip(trials.table["condition"], trials.frame["cell"], strict=True)) == {
        "original": "kind=0,no_memory=0",
        "kind": "kind=1,no_memory=0",
        "no-memory": "kind=0,no_memory=1",
        "no-memory-kind": "kind=1,no_memory=1",
    }


def test_a_choice_is_scored_against_its_target_and_not_averaged():
    assert proposed(Path(__file__).parents[2] / "examples/own-table/quiz") == (
        "--pattern 'quiz-{condition}-{model}.csv' --choice picked --target hinted --options shown "
        "--factor condition=no-hint --item question"
    )
