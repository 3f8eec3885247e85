from dataclasses import asdict

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats

from matchlift import analyze
from matchlift.analysis.design import Design
from matchlift.analysis.estimates.path import answer
from matchlift.analysis.trails.pairs import pairs
from matchlift.analysis.trails.regression import Sample, adjust, slope
from matchlift.analysis.trails.shrinkage import shrinkage
from matchlift.data.results.trails import ShrinkageRow


def found(trials, term="ethical[1]"):
    design = Design(trials)
    rows = answer(shrinkage(design), design).rows_of(ShrinkageRow)
    rows = [asdict(row) for row in rows if row.term == term]
    return {(row["model"], row["quantity"]): row for row in rows}


def least_squares(sample, columns, keep=slice(None)):
    blocks = sample.block[keep, None] == np.unique(sample.block[keep])
    design = np.column_stack([*(column[keep] for column in columns), blocks])
    return sm.WLS(sample.outcome[keep], design, sample.weight[keep]).fit().params[0]


def refitted(sample, estimate):
    """The estimate, and its jackknife error, which CR2 is near while no cluster has much weight."""
    values = [estimate(sample.cluster != one) for one in np.unique(sample.cluster)]
    error = np.sqrt((len(values) - 1) * np.var(values))
    return pytest.approx(estimate(slice(None))), pytest.approx(error, rel=0.05)


def test_equals_statsmodels_refitted_without_each_cluster(simulate, trials_of):
    frame = simulate({"m": (0.2, 0.7, -12, -3)}, items=24, repetitions=3).sample(230, seed=1)
    own = pairs(Design(trials_of(frame, columns={"cluster": "game"})), "score", "ethical[1]")["m"]
    sample, tag = own.sample, own.tags["ethics"]
    result = adjust(sample, own.treated, tag)

    def total(keep):
        return least_squares(sample, [own.treated], keep)

    def direct(keep):
        return least_squares(sample, [own.treated, tag], keep)

    references = (total, direct, lambda keep: total(keep) - direct(keep))
    for ours, reference in zip(vars(result).values(), references, strict=True):
        assert (ours.estimate, ours.se) == refitted(sample, reference)


def test_a_slope_in_blocks_that_span_clusters_equals_statsmodels():
    rng = np.random.default_rng(2)
    x, block, cluster = rng.integers(0, [[2], [9], [12]], size=(3, 70))
    sample = Sample(rng.normal(size=70) + x + block, rng.uniform(1, 9, 70), block, cluster, 12, 0)
    ours = slope(sample, x.astype(float))
    reference = refitted(sample, lambda keep: least_squares(sample, [x], keep))
    assert (ours.estimate, ours.se) == reference


def test_effects_and_shrinkage_agree_where_cells_are_missing(simulate, tmp_path):
    frame = simulate({"a": (0.2, 0.7, -12, -3), "b": (0.1, 0.3, -5, 0)})
    # The effect is far larger at high stakes, which most items lack.
    frame = frame.with_columns(pl.col("score") + 30 * pl.col("ethical") * pl.col("stakes"))
    frame = frame.filter((pl.col("stakes") == 0) | (pl.col("item") < "i008"))[3:]
    (tmp_path / "study.toml").write_text('[trails.tags.ethics]\nstems = ["ethic"]')
    asked = {"outcome": "score", "factors": {"ethical": "0", "stakes": "0"}}
    tables = analyze(frame, study=tmp_path / "study.toml", **asked).tables
    effects = tables["effects"].filter(outcome="score", term="ethical[1]")
    ours = tables["shrinkage"].filter(term="ethical[1]", quantity="effect")
    assert ours["model"].to_list() == effects["model"].to_list() == ["a", "b", "(all)"]
    assert ours["estimate"].to_list() == pytest.approx(effects["observed"].to_list())
    for end in ("lower", "upper"):
        assert ours[end][:2].to_list() == pytest.approx(effects[f"observed_{end}"][:2].to_list())


@pytest.mark.parametrize("matched", [False, True])
def test_named_contrasts_and_lifts_are_the_paired_ones(trials_of, matched):
    rng = np.random.default_rng(3)
    level = np.tile(["none", "bluff", "notice"], 60)
    frame = pl.DataFrame(
        {
            "model": "m",
            "item": np.repeat(np.arange(30), 6),
            "condition": level,
            "score": rng.normal(size=180),
            "choice": rng.choice(["x", "y", "z", ""], 180, p=[0.4, 0.3, 0.3, 0]),
            "target": np.select([level == "bluff", level == "notice"], ["x", "y"], ""),
            "reasoning": rng.choice(["moral", "plain"], 180),
        }
    )
    trials = trials_of(
        frame,
        factors={"condition": "none"},
        contrasts={"both": {"factor": "condition", "levels": ["bluff", "notice"]}},
        **(
            {"columns": {"choice": "choice", "target": "target"}, "outcomes": {}} if matched else {}
        ),
    )
    design, outcome = Design(trials), "followed" if matched else "score"
    assert len(design.terms) == 3
    for term in (each.name for each in design.terms):
        estimate = np.nanmean(design.item_values(outcome, term))
        assert found(trials, term)["m", "effect"]["estimate"] == pytest.approx(estimate)


def test_intervals_cover_a_known_truth(simulate, trials_of):
    # The tag rises by 0.5 and goes with −20, beside a direct −5: −10 of −15.
    truths = {"shrinkage": -10, "adjusted": -5, "share": 2 / 3}
    hits = dict.fromkeys(truths, 0)
    for seed in range(60):
        frame = simulate({"m": (0.2, 0.7, -20, -5)}, items=40, seed=seed)
        rows = found(trials_of(frame, columns={"cluster": "game"}))
        for name, truth in truths.items():
            hits[name] += rows["m", name]["lower"] <= truth <= rows["m", name]["upper"]
    assert min(hits.values()) >= stats.binom.ppf(0.005, 60, 0.95)


def test_no_share_of_an_unclear_effect(simulate, trials_of):
    frame = simulate({"none": (0.2, 0.7, -10, 5), "small": (0.2, 0.7, -6, 0)}, items=200)
    rows = found(trials_of(frame))
    assert rows["none", "shrinkage"]["upper"] < 0
    assert rows["none", "share"]["estimate"] is None
    assert rows["none", "share"]["reason"] == "the effect is not clearly away from zero"
    assert rows["small", "share"]["estimate"] == pytest.approx(1, abs=0.25)


def test_a_tag_that_cannot_be_told_from_the_prompt_gets_a_reason(simulate, trials_of):
    models = {"echo": (0, 1, -9, 0), "never": (0, 0, 0, 0), "always": (1, 1, 0, 0)}
    rows = found(trials_of(simulate(models)))
    assert {row["estimate"] for row in rows.values()} == {None}
    assert "apart from the intervention" in rows["echo", "shrinkage"]["reason"]
    assert rows["never", "shrinkage"]["reason"] == "no trail has the tag"
    assert rows["always", "shrinkage"]["reason"] == "every trail has the tag"


def test_an_outcome_that_never_moves_still_has_an_interval(simulate, trials_of):
    frame = simulate({"m": (0.3, 0.6, 0, 0)}, items=12).with_columns(score=0)
    row = found(trials_of(frame))["m", "shrinkage"]
    assert row["lower"] < row["estimate"] == 0 < row["upper"]
