"""scored-errors."""

import polars as pl
import pytest

NAME = "scored-errors"


def failing(crossed, text, score=lambda item: 0, count=30):
    """Model b has this error in `count` treated trials."""

    def error(m, i, x, r):
        return text if m == "b" and x and i < count else None

    return crossed(y=lambda m, i, x, r: score(i) if error(m, i, x, r) else i % 2, run_error=error)


def test_an_unknown_error_with_one_score_withholds_its_model_and_cell(crossed, reviewed):
    frame, study = failing(crossed, "something broke")
    [finding] = reviewed(frame, study).of(NAME)
    assert (finding.withholds, finding.model, finding.cells) == (True, "b", ("x=1",))
    assert "--status run_error --invalid y=0" in finding.message
    declared = reviewed(frame, study | {"columns": {"status": "run_error"}})
    assert (declared.trials.frame["invalid:y"].sum(), declared.of(NAME)) == (30, [])


@pytest.mark.parametrize(
    ("text", "score"), [("could not parse", lambda i: 0), ("HTTP 500", lambda i: int(i < 2))]
)
def test_a_score_that_may_be_real_is_only_qualified(crossed, reviewed, text, score):
    [finding] = reviewed(*failing(crossed, text, score)).of(NAME)
    assert (finding.consequence, finding.severity) == ("qualify", "warning")


def test_a_stray_error_is_a_note(crossed, reviewed):
    [finding] = reviewed(*failing(crossed, "something broke", count=1)).of(NAME)
    assert (finding.consequence, finding.severity) == ("qualify", "note")


def test_scores_over_ten_answers_of_which_some_failed_stay(datasets, reviewed):
    frame = pl.read_csv(datasets / "temperature" / "trials.csv.gz", infer_schema=False)
    columns = {"model": "Model Name", "item": ["Source", "Problem ID"]}
    study = {"columns": columns, "factors": {"Temperature": "0"}, "outcomes": ["Score"]}
    found = reviewed(frame.filter(pl.col("Model Name") == "gpt-35-turbo"), study)
    assert not any(finding.withholds for finding in found.of(NAME))
    hottest = found.trials.frame.filter(cell="Temperature=1.6")
    assert hottest["outcome:Score"].mean() == pytest.approx(0.05)


def test_an_outage_is_known_by_its_words_under_any_name_but_a_topic_is_none(crossed, trials_of):
    def invalid(hit):
        frame, study = crossed(
            y=lambda m, i, x, r: 0 if hit(i, x) else i % 2,
            remark=lambda m, i, x, r: "HTTP 429 Too Many Requests" if hit(i, x) else "fine",
        )
        return trials_of(frame, study).frame["invalid:y"].sum()

    assert invalid(lambda item, x: x and item < 10) == 20
    assert invalid(lambda item, x: item < 10) == 0


def test_a_token_limit_is_known_by_its_words_under_any_name(crossed, reviewed):
    frame, study = crossed(
        y=lambda m, i, x, r: 0 if x and i < 20 else i % 2,
        why=lambda m, i, x, r: "max_tokens" if x and i < 20 else "end_turn",
    )
    assert reviewed(frame, study).withheld() == {("truncation", "", "", ("x=1",))}
