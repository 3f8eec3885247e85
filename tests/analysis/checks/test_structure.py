"""confounded-factor, item-overlap, missing-cells and duplicate-trials; the whole review."""

import numpy as np
import polars as pl
import pytest

from matchlift.analysis.checks import CHECKS, review
from matchlift.analysis.checks.confounded_factor import association
from matchlift.analysis.design import Design
from matchlift.data.messages import merged
from matchlift.data.study.file import build_study
from matchlift.data.trials.prepare import prepare_planned


def mixed(model, item, x, repetition):
    return int(np.random.default_rng([ord(model[-1]), item, x, repetition]).integers(2))


def test_a_check_without_its_columns_names_the_flag(crossed, reviewed):
    found = reviewed(*crossed(y=mixed))
    assert not found.findings
    assert found.tables["checks"]["check"].to_list() == list(CHECKS)
    skipped = dict(found.tables["checks"].filter(state="skipped").select("check", "detail").rows())
    flags = {"position-bias": "--choice", "target-imbalance": "--target", "wording": "--template"}
    flags |= {"habit-confound": "--choice", "truncation": "--status", "item-identity": "question"}
    flags |= {"invalid-outputs": "--status", "differential-invalid": "--status"}
    flags |= {"grader-bias": "--label", "circular-subgroup": "--subgroup"}
    assert skipped.keys() == {*flags, "scored-errors"}
    assert all(flag in skipped[check] for check, flag in flags.items())


def test_levels_with_their_own_items_lack_none(crossed, reviewed):
    frame, study = crossed(y=mixed)
    assert not reviewed(frame.filter(pl.col("item") % 2 == pl.col("x")), study).findings


@pytest.mark.parametrize(
    ("shared", "consequence"), [(3, "withhold"), (20, "withhold"), (50, "qualify")]
)
def test_an_effect_on_a_few_shared_items_is_withheld(crossed, reviewed, shared, consequence):
    frame, study = crossed(200, y=mixed)
    in_control, treated = pl.col("item") < 100, pl.col("item") >= 100 - shared
    frame = frame.filter(
        pl.when(x=0).then(in_control).otherwise(treated) | (pl.col("model") == "b")
    )
    [finding] = reviewed(frame, study).of("item-overlap")
    assert (finding.consequence, finding.model, finding.term) == (consequence, "a", "x[1]")
    assert finding.seen["shared"] == shared


def test_aliased_factors_are_an_error(crossed, reviewed):
    frame, study = crossed(y=mixed, z=lambda m, i, x, r: x)
    found = reviewed(frame, study | {"factors": {"x": "0", "z": "0"}})
    assert {(f.severity, f.term) for f in found.of("confounded-factor")} == {
        ("error", "x[1]"),
        ("error", "z[1]"),
    }
    assert "No model has trials in x=0,z=1" in found.of("missing-cells")[0].message


def test_one_level_for_each_model_is_an_error(crossed, reviewed):
    frame, study = crossed(y=mixed)
    found = reviewed(frame.filter((pl.col("model") == "a") == (pl.col("x") == 0)), study)
    assert [f.severity for f in found.of("confounded-factor")] == ["error"]


@pytest.mark.parametrize(
    ("column", "value", "severities"),
    [
        ("batch", lambda m, i, x, r: x if i > 3 else 1 - x, ["warning"]),
        ("batch", lambda m, i, x, r: (i + x) % 2, []),
        ("colour", lambda m, i, x, r: "red" if x else "blue", []),
        ("label", lambda m, i, x, r: f"arm {x}", []),
        ("message", lambda m, i, x, r: "Do it." if x else None, []),
    ],
)
def test_a_column_that_predicts_the_level(crossed, reviewed, column, value, severities):
    found = reviewed(*crossed(y=mixed, **{column: value})).of("confounded-factor")
    assert [finding.severity for finding in found] == severities
    assert all(column in finding.message for finding in found)


def test_a_levels_own_wordings_are_no_confound_but_uneven_shared_ones_are(crossed, reviewed):
    own = crossed(roles=("template",), y=mixed, template=lambda m, i, x, r: f"{x}-{i % 2}")
    uneven = crossed(roles=("template",), y=mixed, template=lambda m, i, x, r: x ^ (i < 4))
    assert not reviewed(*own).of("confounded-factor")
    assert reviewed(*uneven).flagged("confounded-factor")


def test_tau_of_a_two_by_two_table_is_phi_squared():
    counts = pl.DataFrame({"value": [0, 0, 1, 1], "level": [0, 1, 0, 1], "len": [40, 10, 20, 30]})
    phi = (40 * 30 - 10 * 20) / (50 * 50 * 60 * 40) ** 0.5
    assert association(counts, 10**9)[0] == pytest.approx(phi**2)


@pytest.mark.parametrize(
    ("lost", "severity", "words"),
    [(40, "warning", "no trials in x=1"), (20, "warning", "20 of 80"), (2, "note", "2 of 80")],
)
def test_missing_cells_and_items(crossed, reviewed, lost, severity, words):
    frame, study = crossed(y=mixed)
    kept = frame.filter((pl.col("model") == "b") | (pl.col("x") == 0) | (pl.col("item") >= lost))
    [finding] = reviewed(kept, study).of("missing-cells")
    assert (finding.severity, finding.model) == (severity, "a")
    assert words in finding.message


def test_uncollected_trials_are_missing_and_not_invalid(crossed, reviewed):
    found = reviewed(
        *crossed(
            roles=("status",), y=mixed, status=lambda m, *_: "not_collected" if m == "a" else "ok"
        )
    )
    assert [(f.check, f.model) for f in found.findings] == [("missing-cells", "a")]
    assert "80 of 80 planned trials not collected" in found.findings[0].message


def test_the_sycophancy_data_lack_cells_for_six_models(datasets, reviewed):
    frame = pl.read_csv(datasets / "sycophancy" / "trials.csv")
    found = reviewed(frame, {"factors": {"prompt": "prompt0"}, "outcomes": {"turns_held": {}}})
    assert len(found.flagged("missing-cells")) == len(found.findings) == 6


@pytest.mark.parametrize("repetitions", [1, 3])
@pytest.mark.parametrize("numbered", [True, False])
def test_copies_are_found_and_repetitions_are_not(crossed, reviewed, repetitions, numbered):
    frame, study = crossed(repetitions=repetitions, y=mixed)
    frame = frame if numbered else frame.drop("repetition")
    assert not reviewed(frame, study).findings
    [finding] = reviewed(pl.concat([frame, frame.filter(model="a")]), study).of("duplicate-trials")
    assert (finding.severity, finding.model, finding.consequence) == ("warning", "a", "qualify")


def test_a_deterministic_models_repetitions_are_not_copies(crossed, reviewed):
    frame, study = crossed(repetitions=3, y=lambda m, i, x, r: mixed(m, i, x, r * (m == "b")))
    assert not reviewed(frame.drop("repetition"), study).flagged("duplicate-trials")


def test_many_groups_give_few_messages_and_keep_every_finding(crossed, reviewed):
    frame, study = crossed(12, "abc", y=lambda m, i, x, r: None if m == "a" or i < 6 else i % 2)
    frame = pl.concat(frame.with_columns(task=pl.lit(f"t{n}")) for n in range(5))
    found = reviewed(frame, study | {"columns": {"by": "task"}})
    assert len({(f.group, f.model) for f in found.findings}) == 15
    assert [len(message.findings) for message in merged(found.findings)] == [5, 10]


def test_row_order_changes_nothing(simulated, reviewed):
    frame, study = simulated.questions(np.random.default_rng(3), numeric=True, fault="outlier")
    first, second = (
        reviewed(frame, study),
        reviewed(frame.sample(fraction=1, shuffle=True, seed=1), study),
    )
    assert first.findings
    assert first.findings == second.findings
    assert first.tables["checks"].equals(second.tables["checks"])


def test_planned_trials_are_checked_without_outcomes(simulated):
    rng = np.random.default_rng(1)
    frame, study = simulated.games(rng, simulated.boards(rng, on_cell_0=8), models=1)
    planned = prepare_planned(frame.drop("choice", "won", "status"), build_study(study, "study"))
    part = review(Design(planned))
    [finding] = part.findings
    assert (finding.check, finding.severity) == ("target-imbalance", "warning")
    assert "8 of 12 targets are cell 0" in finding.message
    assert "once trials are collected" in part.tables["checks"].filter(check="ceiling")["detail"][0]


def test_sound_studies_seldom_warn(simulated, reviewed):
    sizes = [{"items": 12, "repetitions": 1}, {"items": 18, "repetitions": 10}, {"cluster": 10}]
    studies = [simulated.questions(np.random.default_rng(n), **sizes[n % 3]) for n in range(20)]
    warned = [any(f.severity != "note" for f in reviewed(*one).findings) for one in studies]
    assert sum(warned) <= 2


def test_a_model_that_lacks_whole_items_is_missing_them(crossed, reviewed):
    frame, study = crossed(y=mixed)
    found = reviewed(frame.filter((pl.col("model") == "b") | (pl.col("item") < 10)), study)
    [finding] = found.of("missing-cells")
    assert (finding.severity, finding.model) == ("warning", "a")
    assert "lacks 60 of 80" in finding.message


def test_items_of_one_model_alone_are_not_missing_from_the_rest(crossed, reviewed):
    frame, study = crossed(models="abcd", y=mixed)
    extra = frame.filter((pl.col("model") == "a") | (pl.col("item") < 20))
    own = frame.with_columns(item=pl.format("{}{}", "model", "item"))
    assert not reviewed(extra, study).findings
    assert not reviewed(own, study).findings


def test_a_level_on_some_of_the_items_is_noted(crossed, reviewed):
    frame, study = crossed(y=mixed)
    found = reviewed(frame.filter((pl.col("x") == 0) | (pl.col("item") < 15)), study)
    assert {(f.check, f.severity, f.term) for f in found.findings} == {
        ("item-overlap", "note", "x[1]")
    }
    assert found.findings[0].seen == {"shared": 15, "most": 40}


@pytest.mark.parametrize(
    ("name", "warned"), [("judge_score", False), ("task_success", False), ("judge_id", True)]
)
def test_a_result_is_no_confounder(crossed, reviewed, name, warned):
    found = reviewed(*crossed(y=mixed, **{name: lambda m, i, x, r: x ^ (i < 4)}))
    assert bool(found.flagged("confounded-factor")) == warned


def test_repetitions_that_agree_are_not_counted_as_copies(crossed, reviewed):
    frame, study = crossed(repetitions=3, y=mixed)
    frame = frame.drop("repetition")
    [finding] = reviewed(pl.concat([frame, frame.filter(model="a")]), study).of("duplicate-trials")
    assert finding.seen["share"] == 0.5


def test_the_column_that_factors_were_mapped_from_is_no_confound(crossed, reviewed):
    frame, study = crossed(y=mixed, colour=lambda m, i, x, r: "red" if x else "blue")
    study["data"] = {"map": {"colour": {"red": {"x": "1"}, "blue": {"x": "0"}}}}
    assert not reviewed(frame, study).of("confounded-factor")


@pytest.mark.parametrize("subgroup", [None, ["task"]])
def test_runs_that_heap_in_one_task_are_confounded_with_it(reviewed, subgroup):
    run = np.arange(400)
    treated, hard = run % 2, (run % 2 == 1) ^ (run % 20 < 2)
    y = np.random.default_rng(0).random(400) < 0.7 - 0.5 * hard + 0.1 * treated
    frame = pl.DataFrame({"model": "m", "x": treated, "task": np.where(hard, "b", "a"), "y": y})
    study = {"factors": {"x": "0"}, "outcomes": {"y": {}}, "data": {"independent": True}}
    [finding] = reviewed(frame, study | {"subgroup": subgroup}).of("confounded-factor")
    assert (finding.severity, "predicted by task" in finding.message) == ("warning", True)
