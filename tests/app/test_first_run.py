import re
import shlex

import polars as pl
import pytest

import matchlift
from matchlift.data.study.file import build_study
from matchlift.sources.first_run import NoOutcomeError, command_line

TABLE = pl.DataFrame(
    {
        "LLM": ["gpt-4", "claude"] * 10,
        "question_id": range(20),
        "condition": ["control", "hint", "rude", None] * 5,
        "correct": ["TRUE", "FALSE", "NA", "TRUE"] * 5,
        "reply": [f"{i} \x1b[2J" + "word\n" * 500 for i in range(20)],
        "tries": [[1, 0]] * 20,
        "note": [None] * 20,
    }
)


def message(table, **settings):
    return NoOutcomeError(table, build_study(settings)).for_command(["run"], ["--seed", "3"])


def test_columns_are_listed_with_their_kinds_and_levels():
    lines = message(TABLE).splitlines()
    rows = {cells[0]: cells[1:] for cells in (re.split(" {2,}", x.strip()) for x in lines[3:])}
    assert rows["question_id"] == ["number", "20", "0 to 19"]
    assert rows["condition"] == ["text", "3", "control, hint, rude (some empty)"]
    assert rows["correct"] == ["yes or no", "3", "FALSE, NA, TRUE"]
    assert (rows["tries"], rows["note"]) == (["list"], ["empty", "0"])
    assert max(map(len, lines)) < 105
    assert "\x1b" not in "".join(lines)


def test_telling_names_fill_in_nothing():
    assert message(TABLE).endswith(
        "run --outcome COLUMN --factor COLUMN=CONTROL --model COLUMN --item COLUMN --seed 3"
    )


def test_what_the_user_or_a_documented_name_states_is_not_asked():
    table = TABLE.rename({"LLM": "Model"}).with_columns(repetition=1)
    text = message(table, factors={"condition": "control"}, columns={"item": "question_id"})
    assert text.endswith("run --outcome COLUMN --repetition repetition --seed 3")


def test_python_gets_the_call_with_blanks():
    with pytest.raises(matchlift.InputError) as raised:
        matchlift.analyze(TABLE, model="LLM", independent=True)
    assert str(raised.value).endswith(
        "matchlift.analyze(trials, outcome='COLUMN', factors={'COLUMN': 'CONTROL'})"
    )


def test_a_users_text_stays_one_word_in_a_shell():
    words = ["a='b c'", "it's $HOME", "`x` 'y'", "!'"]
    assert shlex.split(command_line(words)) == words
    assert '"' not in command_line(["$x"])
