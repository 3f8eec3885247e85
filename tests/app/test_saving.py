"""What saving keeps of a frame, and of files that somebody edited. The trials are simulated."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import matchlift
from matchlift.data.results.edits import write_page

OPTIONS = {"outcome": "score", "factors": {"condition": "plain"}}


def simulated(seed=0, repetitions=1):
    rng = np.random.default_rng(seed)
    rows = [
        {"model": model, "item": item, "condition": condition, "score": int(rng.random() < rate)}
        for model in ("open", "unreleased")
        for item in range(40)
        for condition, rate in (("plain", 0.3), ("hint", 0.6))
        for _ in range(repetitions)
    ]
    return pl.DataFrame(rows).with_columns(
        email=pl.format("p{}@example.org", pl.int_range(pl.len()))
    )


def saved(folder):
    return pl.read_parquet(folder / "trials.parquet")


def assert_gives_the_same(result, folder):
    again = matchlift.analyze(folder, refit=True)
    assert again.effects.equals(result.effects)
    assert again.findings.equals(result.findings)


def test_only_the_used_rows_and_columns_are_saved(tmp_path, contents):
    frame = simulated().with_columns(wave=pl.col("item") // 30)
    result = matchlift.analyze(frame, where="model = 'open' AND wave = 0", out=tmp_path, **OPTIONS)
    assert saved(tmp_path).equals(frame.filter(model="open", wave=0).drop("email"))
    assert not any(b"example.org" in content for content in contents(tmp_path).values())
    assert "email" in result.trials.columns
    assert_gives_the_same(result, tmp_path)


def test_repetitions_that_only_a_dropped_column_told_apart_are_no_copies(tmp_path):
    result = matchlift.analyze(simulated(repetitions=3), out=tmp_path, **OPTIONS)
    assert "email" not in saved(tmp_path).columns
    assert saved(tmp_path).n_unique() == 480
    assert_gives_the_same(result, tmp_path)


def test_columns_that_the_checks_rest_on_are_saved(tmp_path):
    hinted = pl.col("condition") == "hint"
    frame = simulated().with_columns(
        temperature=pl.when(hinted).then(1.0).otherwise(0.0),
        error=pl.when(hinted, pl.col("item") < 9, score=0).then(pl.lit("APIError: overloaded")),
    )
    result = matchlift.analyze(frame, out=tmp_path, **OPTIONS)
    assert saved(tmp_path).columns == [name for name in frame.columns if name != "email"]
    assert_gives_the_same(result, tmp_path)


def test_a_wide_frame_keeps_the_rows_of_its_kept_trials(tmp_path):
    wide = simulated().pivot("condition", index=["model", "item"], values="score")
    options = OPTIONS | {"wide": {"condition": ["plain", "hint"]}, "where": "item < 25"}
    result = matchlift.analyze(wide.with_columns(note=pl.lit("private")), out=tmp_path, **options)
    assert saved(tmp_path).equals(wide.filter(pl.col("item") < 25))
    assert_gives_the_same(result, tmp_path)


def test_the_same_frame_is_not_fitted_again(tmp_path, request, contents):
    matchlift.analyze(simulated(), out=tmp_path, **OPTIONS)
    before = contents(tmp_path)
    request.getfixturevalue("no_fit")
    matchlift.analyze(simulated(), out=tmp_path, **OPTIONS)
    matchlift.analyze(tmp_path, out=tmp_path)
    assert contents(tmp_path) == before


def test_each_version_keeps_its_own_frame(tmp_path, cli):
    first, second = (matchlift.analyze(simulated(seed), **OPTIONS) for seed in (1, 2))
    versions = [result.report(tmp_path, format="docx") for result in (first, second)]
    assert not saved(versions[0]).equals(saved(versions[1]))
    assert_gives_the_same(first, versions[0])
    assert matchlift.load(versions[0]).trials["score"].equals(first.trials["score"])
    assert cli("verify", tmp_path).code == 0
    (versions[0] / "trials.parquet").write_bytes((tmp_path / "trials.parquet").read_bytes())
    assert "v1/trials.parquet no longer matches" in cli("verify", tmp_path).out


@pytest.mark.parametrize("name", ["effects.csv", "manifest.json", "study.toml"])
def test_an_edited_file_is_kept_and_named(project, cli, name):
    path, stem = Path("out", name), Path(name).stem
    for copy in (path.name, path.with_stem(f"{stem}-2").name):
        text = path.read_text()
        edited = text.replace('"seed"', f'"{copy}": 1, "seed"') if "json" in name else text + "#\n"
        path.write_text(edited)
        ran = cli("analyze", "out")
        assert f"kept as {Path('out/edited', copy)}" in ran.out, ran.err
        assert Path("out/edited", copy).read_text() == edited
    assert "kept as" not in cli("analyze", "out").out
    assert cli("verify", "out").code == 0


def test_the_api_warns_of_an_edited_file(project):
    result = matchlift.load("out")
    Path("out/means.csv").write_text("mine")
    with pytest.warns(UserWarning, match="kept as"):
        result.save("out")
    assert Path("out/edited/means.csv").read_text() == "mine"


def test_a_page_is_copied_aside_only_if_it_was_edited(tmp_path):
    page = tmp_path / "index.html"
    assert write_page(page, b"<p>one</p>\n", tmp_path) == []
    assert write_page(page, b"<p>two</p>\n", tmp_path) == []
    page.write_bytes(page.read_bytes().replace(b"two", b"mine"))
    [note] = write_page(page, b"<p>three</p>\n", tmp_path)
    assert "edited" in note
    assert b"mine" in (tmp_path / "edited/index.html").read_bytes()
    assert b"three" in page.read_bytes()


def test_replies_that_no_number_rests_on_stay_out_of_the_saved_frame(tmp_path):
    frame = simulated().with_columns(reply=pl.format("Private {}", pl.int_range(pl.len())))
    matchlift.analyze(frame, out=tmp_path, **OPTIONS)
    assert "reply" not in saved(tmp_path).columns
