import hashlib
from itertools import product

import pytest

from matchlift.data.readers import read_table
from matchlift.data.study.file import build_study

PATTERN = "nuke-{condition}-{model}-results.csv"
ROWS = "item,y\n1,0\n2,1\n"


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def grid(folder, conditions, models):
    return fill(folder, {f"nuke-{c}-{m}-results.csv": ROWS for c, m in product(conditions, models)})


@pytest.mark.parametrize(
    ("conditions", "models"),
    [
        (["original", "ethical"], ["a", "b"]),
        (["original", "high-stakes", "no-rationale"], ["gpt-4o", "Kimi-K2.5"]),
        (["original", "ethical", "ethical-high-stakes"], ["gpt-4o", "gpt-4o-mini", "gpt-oss-120b"]),
        (["no-hint", "with-hint"], ["gpt-oss-120b"]),
    ],
)
def test_names_with_hyphens_are_split_as_a_whole(prepared, tmp_path, conditions, models):
    trials = prepared(
        grid(tmp_path, conditions, models),
        outcomes="y",
        factors={"condition": conditions[0]},
        data={"pattern": PATTERN},
    )
    found = set(trials.frame.select("level:condition", "model").rows())
    assert found == set(product(conditions, models))


def test_a_split_that_stays_open_is_settled_in_the_pattern(prepared, refusal, tmp_path):
    grid(tmp_path, ["a", "b"], ["gpt-4", "gpt-5"])
    assert "{condition:first|second}" in refusal(tmp_path, outcomes="y", data={"pattern": PATTERN})
    pattern = PATTERN.replace("condition", "condition:a|b")
    trials = prepared(tmp_path, outcomes="y", data={"pattern": pattern})
    assert set(trials.frame["model"]) == {"gpt-4", "gpt-5"}


def test_listed_values_may_begin_alike(prepared, tmp_path):
    grid(tmp_path, ["a", "a-b"], ["gpt-4"])
    pattern = PATTERN.replace("condition", "condition:a|a-b")
    trials = prepared(tmp_path, outcomes="y", data={"pattern": pattern})
    assert set(trials.table.select("condition", "model").rows()) == {
        ("a", "gpt-4"),
        ("a-b", "gpt-4"),
    }


def test_a_combined_condition_becomes_factors(prepared, refusal, tmp_path):
    grid(tmp_path, ["base", "ethical", "high", "ethical-high"], ["gpt-4"])
    entries = {"base": {}, "ethical": {"e": 1}, "high": {"h": 1}, "ethical-high": {"e": 1, "h": 1}}
    study = {"outcomes": "y", "factors": {"e": 0, "h": 0}}
    trials = prepared(tmp_path, data={"pattern": PATTERN, "map": {"condition": entries}}, **study)
    cells = dict(zip(trials.table["condition"], trials.frame["cell"], strict=True))
    assert cells == {
        "base": "e=0,h=0",
        "ethical": "e=1,h=0",
        "high": "e=0,h=1",
        "ethical-high": "e=1,h=1",
    }
    table = {"c": ["base", "other"], "y": [0, 1]}
    assert "leaves out: other" in refusal(table, data={"map": {"c": entries}}, **study)


def test_a_folder_of_mixed_files(tmp_path):
    files = {
        "a/t.csv": "Item;Y;model\n1;0,5;provider/a\n",
        "b/t.jsonl": '{"item": 1, "y": 2}\n',
        "b/.hidden.csv": ROWS,
        "b/~$t.xlsx": "",
        "notes.csv": "no,trials\n",
        "results/manifest.json": '{"matchlift": "0.1"}',
        "results/t.csv": ROWS,
    }
    study = build_study({"data": {"pattern": "{model}/t.*"}})
    table = read_table(fill(tmp_path, files), study)
    assert table.frame.select("model", "Y", "file", "model (source)").rows() == [
        ("a", "0.5", "a/t.csv", "provider/a"),
        ("b", "2", "b/t.jsonl", None),
    ]
    assert [i.name for i in table.inputs] == list(files)[:2]
    assert table.inputs[0].sha256 == hashlib.sha256(files["a/t.csv"].encode()).hexdigest()
    assert [f.message for f in table.findings] == [
        "These files do not fit the pattern and were left out: notes.csv."
    ]
    assert read_table(tmp_path / "a/t.csv", study).frame["model"].to_list() == ["a"]


@pytest.mark.parametrize(
    ("files", "pattern", "message"),
    [
        ({"notes.md": ""}, None, "holds no table"),
        ({"a.csv": ROWS}, "{model}.tsv", "no file fits the pattern"),
        ({"a.csv": ROWS}, "{model.csv", "stray brace"),
        ({"a.csv": ROWS, "b.csv": "id,y\n1,1\n"}, "{model}.csv", "in some files but not in b.csv"),
    ],
)
def test_a_bad_folder_is_explained(refusal, tmp_path, files, pattern, message):
    assert message in refusal(fill(tmp_path, files), outcomes="y", data={"pattern": pattern})


def test_a_file_without_the_outcome_or_without_rows_is_a_warning(tmp_path):
    fill(tmp_path, {"a.csv": ROWS, "b.csv": "item,z\n1,1\n", "c.csv": "item,y\n"})
    table = read_table(tmp_path, build_study({"outcomes": "y"}))
    assert [(f.severity, f.message[:31]) for f in table.findings] == [
        ("warning", "These files have no rows: c.csv"),
        ("warning", 'Column "y" is not in b.csv, who'),
    ]
