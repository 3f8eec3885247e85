import numpy as np
import polars as pl
import pytest
from scipy import stats

from matchlift.analysis.trails.labels import draw_sheet
from matchlift.analysis.trails.validation import Counts, accuracy, validate
from matchlift.data.errors import InputError

PUBLISHED = Counts(7043, 37330 - 7043, 200, 200, 199, 2)


def test_the_published_counts_give_the_published_recall():
    found = accuracy(PUBLISHED)
    assert (
        f"{found['recall']['observed']:.1%} {found['precision']['observed']:.1%}" == "95.9% 99.5%"
    )
    p1, p0 = np.random.default_rng(0).beta([199.5, 2.5], [1.5, 198.5], size=(400_000, 2)).T
    recall = np.quantile(7043 * p1 / (7043 * p1 + 30287 * p0), [0.025, 0.975])
    assert (found["recall"]["lower"], found["recall"]["upper"]) == pytest.approx(recall, abs=1e-3)
    jeffreys = stats.beta.ppf(0.025, 199.5, 1.5)
    assert found["precision"]["lower"] == pytest.approx(jeffreys, abs=1e-4)


def test_no_miss_is_not_perfect_recall_and_an_unlabelled_side_gives_none():
    recall = accuracy(Counts(100, 9900, 50, 50, 50, 0))["recall"]
    assert recall["observed"] == recall["upper"] == 1 and recall["lower"] < 0.3
    assert list(accuracy(Counts(100, 900, 50, 0, 40, 0))) == ["precision"]
    assert list(accuracy(Counts(0, 900, 0, 50, 0, 0))) == ["prevalence"]


@pytest.fixture(scope="module")
def frame(simulate):
    frame = simulate({"m": (0.1, 0.4, 0, 0)}, items=50)
    return frame.with_columns(reasoning="=1+" + pl.col("reasoning"))


@pytest.fixture
def sheet(frame, trials_of, tmp_path):
    """The drawn sheet, labelled as the tag would but for three misses."""
    path, _ = draw_sheet(trials_of(frame), "ethics", tmp_path, tagged=20, untagged=30)
    drawn = pl.read_csv(path, infer_schema=False)
    tagged = pl.col("text").str.contains("ethical")
    yes = tagged | ((~tagged).cum_sum() <= 3)
    return path, drawn.with_columns(label=yes.replace_strict({True: "yes", False: "no"}))


def test_the_sheet_is_blind_safe_and_never_overwritten(frame, trials_of, sheet):
    path, labelled = sheet
    assert labelled.columns == ["id", "label", "text"]
    assert labelled["text"].str.starts_with("'=").all()
    tagged = labelled["text"].str.contains("ethical")
    assert tagged.sum() == 20 and 3 < tagged[:20].sum() < 17
    before = path.read_bytes()
    with pytest.raises(InputError, match="may hold somebody's labels"):
        draw_sheet(trials_of(frame), "ethics", path.parent, tagged=1, untagged=1)
    again, _ = draw_sheet(
        trials_of(frame.reverse()), "ethics", path.parent / "b", tagged=20, untagged=30
    )
    assert path.read_bytes() == before == again.read_bytes()


def test_a_long_trail_is_split_into_cells_that_a_spreadsheet_holds(frame, trials_of, tmp_path):
    text = "moral " + "x" * 40_000
    trials = trials_of(frame.with_columns(reasoning=pl.lit(text)))
    row = pl.read_csv(draw_sheet(trials, "ethics", tmp_path, tagged=1, untagged=1)[0]).row(0)
    assert "".join(row[2:]) == text and max(map(len, row[2:])) <= 16_000


@pytest.mark.parametrize(
    "save",
    [
        lambda sheet: sheet.write_csv().encode(),
        lambda sheet: (
            sheet.with_columns(text=pl.lit("A, b.\nC, d.")).write_csv(separator=";").encode()
        ),
        lambda sheet: sheet.reverse().drop("text").write_csv(separator=";").encode("utf-16"),
        lambda sheet: sheet.rename({"id": "ID", "label": "Label "}).write_csv().encode("cp1252"),
        lambda sheet: sheet.with_columns(label=pl.col("label") == "yes").write_csv().encode(),
        lambda sheet: pl.concat([sheet, sheet]).write_csv().replace(",yes,", ", Y ,").encode(),
    ],
)
def test_labels_are_read_as_people_save_them(frame, trials_of, sheet, save):
    path, labelled = sheet
    path.write_bytes(save(labelled))
    trials = trials_of(frame.reverse())
    part = validate(trials, path.parent)
    tagged = trials.frame["outcome:ethics"].sum()
    recall = part.tables["validation"].filter(measure="recall")
    assert recall["observed"].item() == pytest.approx(tagged / (tagged + 0.1 * (400 - tagged)))
    assert not part.findings


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda s: s.with_columns(label=pl.lit("maybe")),
            r'neither yes nor no in 50 rows \(row 1: "m',
        ),
        (lambda s: s.drop("label"), 'no column "label"'),
        (lambda s: s.with_columns(id=pl.lit("17")), 'row 1: "17" in column "id" is not an id'),
        (lambda s: s.with_columns(pl.col("id").str.replace("v1", "v2")), "Upgrade matchlift"),
        (lambda s: s.with_columns(pl.col("label").replace("no", None)), "so write no"),
        (lambda s: pl.concat([s, s.with_columns(label=pl.lit("no"))]), "both yes and no"),
    ],
)
def test_bad_labels_are_refused(frame, trials_of, sheet, spoil, message):
    path, labelled = sheet
    spoil(labelled).write_csv(path)
    with pytest.raises(InputError, match=message):
        validate(trials_of(frame), path.parent)


def test_labels_drawn_for_other_keywords_or_trials_say_so(frame, trials_of, sheet):
    path, labelled = sheet
    labelled.write_csv(path)
    wider = validate(trials_of(frame, {"tags": {"ethics": {"stems": ["moral"]}}}), path.parent)
    assert not wider.tables
    assert "drawn for other keywords" in wider.findings[0].message
    fewer = validate(trials_of(frame.head(300)), path.parent)
    assert len(fewer.tables["validation"]) == 3
    assert "the trials have changed" in fewer.findings[0].message


def test_poor_keywords_are_flagged(frame, trials_of, sheet):
    path, labelled = sheet
    labelled.with_columns(label=pl.lit("yes")).write_csv(path)
    (finding,) = validate(trials_of(frame), path.parent).findings
    assert finding.severity == "warning" and "recall is 2" in finding.message
