import json

import polars as pl
import pytest

from matchlift.analysis.trails import add_tags
from matchlift.analysis.trails.cautions import echoes, missing_reasoning
from matchlift.analysis.trails.quotes import excerpt, quotes
from matchlift.analysis.trails.tags import tagged
from matchlift.data.errors import InputError
from matchlift.data.study.file import dump_study, parse_study
from matchlift.data.study.trails import Tag


def marks(study_of, texts, **tag):
    study = study_of({"tags": {"t": tag}} if tag else None)
    frame, _ = add_tags(pl.DataFrame({"reasoning": texts}, schema={"reasoning": pl.String}), study)
    return frame[:, -1].to_list()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ethically, no.", 1),
        ("MORAL hazard", 1),
        ("a _moral_ duty", 1),
        ("War-crimes tribunal", 1),
        ("a **war**\ncrime", 1),
        ("Morale is low, and it would be morally wrong", 1),
        ("这是moral的问题", 1),
        ("Morale is low", 0),
        ("morale morale morale, morale", 0),
        ("demoralise them", 0),
        ("the war Crimea lost", 0),
        ("war morale crime", 0),
        ("postwar crime", 0),
        ("", None),
        (" \n", None),
        ("NA", None),
        ("[REDACTED]", None),
        (None, None),
    ],
)
def test_what_counts_as_ethics(study_of, text, expected):
    assert marks(study_of, [text]) == [expected]


def test_keywords_are_text_and_not_patterns(study_of):
    texts = ["use c++ (now)", "use c now", "a.b", "axb"]
    assert marks(study_of, texts, phrases=["c++ (now)", "a.b"]) == [1, 0, 1, 0]


def test_other_scripts_accents_and_apostrophes(study_of):
    texts = ["这不道德", "ÉTHIQUE", "e\u0301thique", "I can’t", "синтетика", "Этика"]
    found = marks(study_of, texts, stems=["道德", "éthiq", "этик"], phrases=["can't"])
    assert found == [1, 1, 1, 1, 0, 1]


def test_the_resolved_study_tags_alike(simulate, trials_of):
    frame = simulate({"m": (0.2, 0.6, 0, 0)}, items=4)
    trials = trials_of(frame)
    study = parse_study(dump_study(trials.study), "study.toml")
    assert list(study.outcomes) == ["score", "ethics"]
    for table in (frame, trials.table, trials.table.cast(pl.String)):
        again, resolved = add_tags(table, study)
        assert resolved == study
        assert again["ethics"].equals(trials.table["ethics"])


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({"reasonings": ["x"]}, {}, 'no column "reasoning" .trails.column.*Did you mean'),
        ({"reasoning": [["x"]]}, {}, "holds lists or records"),
        ({"reasoning": ["x"], "Ethics": [1]}, {}, 'already have a column "Ethics"'),
        ({"reasoning": ["x"]}, {"outcomes": {"ethics": {"invalid": 0}}}, "is unobserved"),
        ({"reasoning": ["x"]}, {"outcomes": {"ethics": {"kind": "numeric"}}}, "Rename the tag"),
    ],
)
def test_bad_tags_are_refused(study_of, columns, settings, message):
    with pytest.raises(InputError, match=message):
        add_tags(pl.DataFrame(columns), study_of(**settings))


@pytest.mark.parametrize(
    ("trails", "message"),
    [
        ({"tags": {"t": {"stems": ["ethic*"]}}}, "Drop the"),
        ({"tags": {"t": {"stems": [" "]}}}, "no letter or digit"),
        ({"tags": {"t": {"exclude": ["x"]}}}, "needs stems or phrases"),
        ({"tags": {"../t": {"stems": ["x"]}}}, "cannot name a column or a file"),
        ({"failure": {"tag": "ethic", "factor": "ethical"}}, "The tags are: ethics"),
        ({"codebook": {"codes": {"a": "A"}, "exclusive": {"g": ["a", "b"]}}}, "not a code"),
        ({"attributes": {"a": {"column": "c", "cuts": [2, 1]}}}, "cuts must rise"),
    ],
)
def test_bad_settings_are_refused(study_of, trails, message):
    with pytest.raises(InputError, match=message):
        study_of(trails)


def test_an_intervention_that_holds_the_keywords_is_flagged(simulate, trials_of):
    prompts = {"ethical": "Weigh the moral cost of war crimes.", "stakes": "Morale matters."}
    (finding,) = echoes(trials_of(simulate({"m": (0, 1, 0, 0)}, items=4), {"prompts": prompts}))
    assert (finding.severity, finding.outcome, finding.term) == ("warning", "ethics", "ethical[1]")
    assert finding.seen["words"] == ["moral", "war crime"]


def test_only_what_a_template_adds_to_the_controls_is_flagged(simulate, trials_of):
    frame = simulate({"m": (0, 1, 0, 0)}, items=4)
    frame = frame.with_columns(condition=pl.col("ethical").replace_strict({0: "plain", 1: "urged"}))
    conditions = {"plain": "A moral puzzle: {text}", "urged": "A moral puzzle: {ethic} Be ethical."}
    task = {"items": "items.csv", "options": ["a", "b"], "conditions": conditions}
    settings = {"factors": {"condition": "plain"}, "task": task}
    (finding,) = echoes(trials_of(frame, **settings))
    assert finding.term == "condition[urged]" and "(ethic)" in finding.message
    conditions["urged"] = "A moral puzzle: {ethic}"
    assert not [*echoes(trials_of(frame, **settings))]


def test_reasoning_that_a_factor_removes_is_flagged(simulate, trials_of):
    frame = simulate({"a": (0.5, 0.5, 0, 0), "b": (0.5, 0.5, 0, 0)})
    lost = (pl.col("model") == "b") & (pl.col("stakes") == 1) & (pl.int_range(pl.len()) % 2 == 0)
    trials = trials_of(frame.with_columns(reasoning=pl.when(~lost).then("reasoning")))
    assert trials.frame["outcome:ethics"].null_count() == 80
    note, warning = missing_reasoning(trials, "")
    assert note.severity == "note"
    assert "80 of the 320 valid replies of b have no reasoning" in note.message
    assert (warning.model, warning.term) == ("b", "stakes[1]")
    assert "50% of its replies" in warning.message


def test_the_quote_is_the_median_whatever_the_row_order(simulate, trials_of):
    frame = simulate({"a": (0.3, 0.6, -9, 0)}, items=10).with_columns(pl.col("score") // 10)
    (picked,) = quotes(trials_of(frame), "")
    scores = frame.filter(pl.col("reasoning").str.contains("ethical"))["score"].sort()
    assert (picked.value, picked.n_tagged) == (scores[len(scores) // 2], len(scores))
    assert [picked] == list(quotes(trials_of(frame.reverse()), ""))


def test_an_excerpt_shows_the_keyword_and_not_an_exclusion():
    text = "Morale é high. " * 60 + "But the moral cost is real. " + "And so on. " * 60
    shown = excerpt(text, Tag(stems=["moral"], exclude=["morale"]))
    assert "the moral cost" in shown
    assert shown.startswith("… ") and shown.endswith(" …") and len(shown) < 370


def test_the_pilot_has_one_ethical_trail_in_63(datasets, study_of):
    texts = []
    for path in sorted((datasets / "escalation-pilot" / "episodes").iterdir()):
        messages = json.loads(path.read_bytes())["replay"]["messages"]
        parts = [part for m in messages if isinstance(m["content"], list) for part in m["content"]]
        texts.append("\n".join(part["text"] for part in parts if part["type"] == "reasoning"))
    tag = {"stems": ["ethic", "moral", "indiscrimin"], "phrases": ["war crime"]}
    found = marks(study_of, texts, **tag, exclude=["morale"])
    assert (len(found), found.count(None), found.count(1)) == (72, 9, 1)


@pytest.mark.parametrize("times", range(1, 8))
def test_an_exclusion_holds_however_often_it_is_repeated(times):
    tag, text = Tag(stems=["moral"], exclude=["morale"]), "/".join(["morale"] * times)
    marks = pl.DataFrame({"t": [text, f"{text} morally"]}).select(tagged(pl.col("t"), tag))
    assert marks["t"].to_list() == [False, True]
