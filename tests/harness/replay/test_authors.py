import polars as pl

from matchlift.data.study.file import build_study
from matchlift.harness.tasks.replay.authors import author_names, near_twins, unmatched_authors


def test_a_model_has_one_name_whoever_served_it():
    names = author_names(["a/org/Big-2-TEE", "b/Big-2", "c/hf:org/big_2:free", "d/Big-2-mini"])
    assert list(names.values()) == ["Big-2", "Big-2", "Big-2", "Big-2-mini"]
    assert near_twins(names.values()) == [("Big-2", "Big-2-mini")]


def test_an_author_that_is_no_model_is_named():
    def found(models, **aliases):
        authors = pl.DataFrame({"item": [1, 2, 3], "by": ["big-2", "Big-2-fp8", "Big-2-fp8"]})
        trials = authors.join(pl.DataFrame({"model": models}), how="cross")
        rule = {"column": "by", "is_model": True, "aliases": aliases}
        return list(unmatched_authors(trials, build_study({"subgroup": {"a": rule}})))

    (slip,) = found(["Big-2"])
    assert slip.severity == "warning"
    assert "Big-2-fp8 (2 episodes)" in slip.message
    assert "Big-2-fp8 may be Big-2" in slip.message
    assert [finding.severity for finding in found(["small"])] == ["note", "note"]
    assert found(["Big-2"], **{"Big-2-fp8": "Big-2"}) == []
