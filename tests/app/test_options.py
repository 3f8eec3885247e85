import re

import pytest
import tomli_w

from matchlift.data.errors import InputError
from matchlift.data.study import SETTINGS, Columns, Contrast, Outcome, Study
from matchlift.data.study.file import parse_study
from matchlift.data.study.resolve import resolve
from matchlift.sources.options import apply_options

FILE = """
seed = 5
factors = { condition = "neutral", tone = "plain" }
columns = { model = "llm", cluster = "game" }
contrasts.urged = { factor = "condition", levels = ["bluff", "notice"] }
composite.outcomes = { payoff = 1, valid = 1 }
outcomes.payoff = { invalid = 0, rope = 0.05 }
outcomes.valid = {}
"""


def study(text="", **flags):
    by_flag = {setting.flag[2:].replace("-", "_"): setting for setting in SETTINGS.values()}
    options = {by_flag[name].keyword: by_flag[name].read(words) for name, words in flags.items()}
    return resolve(apply_options(parse_study(text), options))


def test_every_role_of_a_column_is_a_flag():
    assert set(Columns.model_fields) <= set(SETTINGS)


def test_help_opens_with_the_eight_common_flags(cli):
    common = cli("analyze", "--help").out.split("Common flags:\n")[1].split("\n\n")[0]
    flags = re.findall(r"(?m)^  (--[\w-]+)", common)
    assert set(flags) == {
        *("--outcome", "--factor", "--model", "--item", "--cluster", "--by", "--where", "--out")
    }


def test_a_flag_a_keyword_and_a_key_have_one_name_and_meaning():
    from_flags = study(
        accept=["missing-codes"],
        retried=["correct = 0"],
        attempts=['1, 2,"3,last"'],
        column=["long=tokens >= 500"],
        reference=["human"],
        formula=["y ~ a"],
        family=["poisson"],
        statistic=["auroc(confidence, correct)"],
        pairwise=["a,b"],
        winner=["won"],
    )
    keywords = {
        "accept": "missing-codes",
        "retried": "correct = 0",
        "attempts": [1, 2, "3,last"],
        "column": {"long": "tokens >= 500"},
        "reference": "human",
        "formula": "y ~ a",
        "family": "poisson",
        "statistic": "auroc(confidence, correct)",
        "pairwise": ["a", "b"],
        "winner": "won",
    }
    assert from_flags.attempts == ("1", "2", "3,last")
    assert from_flags == resolve(apply_options(Study(), keywords))
    assert from_flags == study(tomli_w.dumps(keywords))
    as_typed = {"column": "long=tokens >= 500", "pairwise": "a,b"}
    assert resolve(apply_options(Study(), keywords | as_typed)) == from_flags


def test_chosen_subgroups_replace_a_list_and_leave_those_with_a_rule():
    assert list(study("subgroup = ['a']", subgroup=["b"]).subgroup) == ["b"]
    got = study("subgroup = { a = {}, n.cuts = [5] }", subgroup=["b", "n"]).subgroup
    assert (list(got), got["n"].cuts) == (["n", "b"], (5,))


def test_a_derived_column_is_added_to_those_of_the_file():
    assert study("column.a = 'x + 1'", column=["b=a * 2"]).column == {"a": "x + 1", "b": "a * 2"}


def test_flags_and_a_file_say_the_same():
    from_flags = study(
        outcome=["score"],
        factor=["condition=a=b", "blank="],
        item=["game", "turn"],
        contrast=["urged=condition:bluff, notice"],
        baseline=["start"],
        bounds=["-5,100"],
        invalid=["score=-5"],
        rope=["2"],
        threshold=["80"],
        where=["turn > 3", "a OR b"],
        pattern=["{model}.csv"],
        map=["arm=both:ethical=1,stakes=1", "arm=none:ethical=0,stakes=0"],
        constant=["wave=2"],
        coding=["from0", "choice=letter"],
        simulated=True,
        seed=["0"],
        title=["A title"],
    )
    assert from_flags == parse_study("""
        seed = 0
        factors = { condition = "a=b", blank = "" }
        columns.item = ["game", "turn"]
        coding = { choice = "letter", target = "from0", correct = "from0" }
        contrasts.urged = { factor = "condition", levels = ["bluff", "notice"] }
        report.title = "A title"
        [outcomes.score]
        baseline = "start"
        bounds = [-5, 100]
        invalid = -5
        rope = 2
        threshold = 80
        [data]
        where = "(turn > 3) AND (a OR b)"
        pattern = "{model}.csv"
        simulated = true
        constants.wave = "2"
        map.arm = { both = { ethical = 1, stakes = 1 }, none = { ethical = 0, stakes = 0 } }
    """)


def test_no_flag_leaves_the_file_as_it_is():
    assert study(FILE) == parse_study(FILE)


def test_a_flag_overrides_only_what_it_names():
    got = study(FILE, model=["name"], rope=["payoff=0.1"])
    assert (got.seed, got.columns.model, got.columns.cluster) == (5, "name", "game")
    assert got.outcomes == {"payoff": Outcome(invalid=0, rope=0.1), "valid": Outcome()}


def test_chosen_outcomes_keep_their_settings_and_drop_a_composite_that_needs_others():
    got = study(FILE, outcome=["payoff"])
    assert got.outcomes == {"payoff": Outcome(invalid=0, rope=0.05)}
    assert got.composite is None


def test_chosen_outcomes_leave_a_tag_its_settings():
    text = "outcomes = { a = {}, b = {}, ethics.rope = 0.1 }\ntrails.tags.ethics.stems = ['ethic']"
    assert study(text, outcome=["b"]).outcomes == {"b": Outcome(), "ethics": Outcome(rope=0.1)}


def test_chosen_factors_keep_only_their_own_contrasts():
    assert study(FILE, factor=["tone=plain"]).contrasts == {}
    kept = study(FILE, factor=["condition=none"]).contrasts
    assert kept == {"urged": Contrast(factor="condition", levels=("bluff", "notice"))}


def test_a_named_setting_wins_over_one_for_all():
    got = study(outcome=["a", "acc,none"], rope=["acc,none=0.01", "2"])
    assert (got.outcomes["a"].rope, got.outcomes["acc,none"].rope) == (2, 0.01)


def test_the_derived_outcome_takes_a_rope_but_not_a_columns_scale():
    got = study(outcome=["a"], choice=["c"], target=["t"], rope=["0.1"], baseline=["start"])
    assert got.outcomes == {
        "a": Outcome(rope=0.1, baseline="start"),
        "followed": Outcome(kind="matched", rope=0.1),
    }


def test_a_setting_for_all_spares_reasoning_tags():
    text = "outcomes = { score = {}, ethics = {} }\ntrails.tags.ethics.stems = ['ethic']"
    assert study(text, rope=["5"]).outcomes == {"score": Outcome(rope=5), "ethics": Outcome()}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"factor": ["condition"]}, "names no control.*--factor COL=CONTROL"),
        ({"factor": ["a=0", "a=1"]}, 'gives "a" two values'),
        ({"model": ["a", "b"]}, "--model a --model b: this can be given only once"),
        ({"invalid": ["0"]}, "--invalid OUTCOME=NUMBER"),
        ({"invalid": ["score=zero"]}, '"zero" where a number'),
        ({"invalid": ["score=nan"]}, '"nan" where a number'),
        ({"invalid": ["scor=0"]}, 'not an outcome.*Did you mean "score"'),
        ({"bounds": ["0-100"]}, "two numbers, such as 0,100"),
        ({"rope": ["-1"]}, "rope.*greater than 0"),
        ({"scale": ["foo"]}, """: --scale is "foo": it should be 'ratio', 'odds' or 'log'"""),
        ({"pass_k": ["score=0"]}, ': --pass-k for score is "0"'),
        ({"coding": ["foo"]}, ': --coding is "foo"[^\n]*$'),
        ({"decimal": ["x"]}, ': --decimal is "x"'),
        ({"independent": True, "item": ["item"]}, "Give one of them"),
        ({"pairwise": ["a"]}, '--pairwise is "a": name two different columns'),
        ({"attempts": ["a"]}, "--attempts.*at least 2"),
        ({"family": ["normal"]}, "--family.*gaussian"),
        ({"seed": ["-1"]}, "--seed.*greater than or equal to 0"),
        ({"contrast": ["urged=bluff,notice"]}, "NAME=FACTOR:A,B"),
    ],
)
def test_a_bad_flag_says_how_to_write_it(flags, message):
    with pytest.raises(InputError, match=message):
        study(outcome=["score"], **flags)


def test_settings_wait_for_the_outcomes_that_a_log_supplies():
    waiting = apply_options(Study(), {"rope": {"": 0.1, "f1": 0.2}})
    assert waiting.outcomes == {}
    read = waiting.model_copy(update={"outcomes": {"acc": Outcome(), "f1": Outcome()}})
    assert resolve(read).outcomes == {"acc": Outcome(rope=0.1), "f1": Outcome(rope=0.2)}


@pytest.mark.parametrize(
    ("roles", "rest", "outcomes"),
    [
        ("target = 't', correct = 'k'", "", ["followed"]),
        ("target = 't'", "outcomes = ['a']", ["followed", "a"]),
        ("target = 't'", "outcomes = ['a', 'Followed']", ["a", "followed"]),
        ("correct = 'k'", "trails.tags.x.stems = ['x']", ["correct", "x"]),
        ("correct = 'k'", "outcomes = ['a']", ["a"]),
    ],
)
def test_implied_outcomes_are_resolved_once_and_for_all(roles, rest, outcomes):
    resolved = resolve(parse_study(f"columns = {{ choice = 'c', {roles} }}\n{rest}"), tags=True)
    assert list(resolved.outcomes) == outcomes
    assert resolve(resolved) == resolved
