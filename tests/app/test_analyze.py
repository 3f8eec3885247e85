import json
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from matchlift.workflows import analysis as workflow
from matchlift.workflows import provenance

FLAGS = ["--outcome", "followed", "--factor", "condition=neutral"]
AGAIN = ["analyze", "trials.csv", *FLAGS, "--out", "out"]
HEADERS = {
    "effects": "outcome,model,term,kind,estimate,lower,upper,p_positive,observed,observed_lower,"
    "observed_upper,n_items,n_models",
    "means": "outcome,model,cell,against,estimate,lower,upper,observed,n_trials,n_invalid",
    "comparisons": "outcome,term,model,other,estimate,lower,upper,p_positive",
    "positions": "model,position,estimate,lower,upper,observed,expected",
    "findings": "check,severity,model,message",
}


def tables(contents, folder):
    return {name: data for name, data in contents(folder).items() if name.endswith(".csv")}


def test_the_folder_has_every_promised_file_and_column(project):
    for name, header in HEADERS.items():
        assert Path(f"out/{name}.csv").read_text().startswith(f"group,{header}")
    manifest = json.loads(Path("out/manifest.json").read_text())
    assert (manifest["format"], manifest["seed"], manifest["n_kept"]) == (2, 1, 1440)
    assert manifest["diagnostics"]["passed"]
    assert manifest["diagnostics"]["rhat"] <= 1.01
    assert {"study.toml", "posterior.nc", "effects.csv"} <= manifest["files"].keys()
    assert [each["name"] for each in manifest["inputs"]] == ["trials.csv"]


def test_the_resolved_study_fits_to_the_same_bytes_from_anywhere(
    cli, project, contents, monkeypatch
):
    monkeypatch.chdir(project.parent)
    assert cli("analyze", project / "out/study.toml", "--out", "again", "--refit").code == 0
    assert tables(contents, "again") == tables(contents, project / "out")
    assert Path("again/posterior.nc").read_bytes() == (project / "out/posterior.nc").read_bytes()


@pytest.mark.parametrize(
    "command",
    [AGAIN, ["analyze", "out"], ["analyze", "trials.csv", "--study", "out", "--out", "out"]],
)
def test_running_again_fits_nothing_and_changes_nothing(cli, project, no_fit, contents, command):
    before = contents("out")
    ran = cli(*command)
    assert ran.code == 0
    assert "the stored fit was used" in ran.out
    assert "sim-compliant" in ran.out
    assert contents("out") == before


def test_running_again_imports_no_sampler_and_no_chart(project):
    script = "import sys, matchlift.cli as c; assert not c.main(sys.argv[1:]); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script, *AGAIN], text=True)
    heavy = {"pymc", "nutpie", "numba", "xarray", "altair", "httpx2", "scipy.stats"}
    assert not heavy & set(printed.splitlines()[-1].split())


def test_help_imports_nothing_heavy():
    script = "import sys, matchlift.cli as c; c.main(['report', '--help']); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "--factor COL=CONTROL" in printed
    assert not {"polars", "numpy", "httpx2"} & set(printed.splitlines()[-1].split())


def test_version(cli):
    assert cli("--version").out.startswith("matchlift 0.")


def test_new_wording_needs_no_fit(cli, project, no_fit):
    assert cli(*AGAIN, "--title", "First").code == 0
    study = Path("out/study.toml")
    study.write_text(study.read_text().replace("First", "Second"))
    assert cli("analyze", "out").code == 0
    assert 'title = "Second"' in study.read_text()
    assert cli("verify", "out").code == 0


@pytest.mark.parametrize("change", ["seed", "data", "code", "damage", "asked"])
def test_any_other_change_is_fitted_again(cli, project, monkeypatch, change):
    def fit(*_):
        raise RuntimeError("fitting")

    monkeypatch.setattr(workflow, "_fit", fit)
    if change == "code":
        monkeypatch.setattr(provenance, "code_hash", lambda: "corrected")
    if edited := {"data": Path("trials.csv"), "damage": Path("out/means.csv")}.get(change):
        edited.write_text(edited.read_text().replace(",0\n", ",1\n", 1).replace("0.", "1.", 1))
    flags = {"seed": ["--seed", "2"], "asked": ["--refit"]}.get(change, [])
    with pytest.raises(RuntimeError, match="fitting"):
        cli(*AGAIN, *flags)


def test_a_study_folder_writes_to_its_results(cli, project, contents):
    study = Path("study")
    (study / "raw").mkdir(parents=True)
    for (model,), rows in pl.read_csv("trials.csv").group_by("model"):
        rows.drop("model").write_csv(study / f"raw/run_{model}.csv")
    (study / "study.toml").write_text(
        'factors.condition = "bluff"\noutcomes.followed = {}\n'
        '[data]\npath = "raw"\npattern = "run_{model}.csv"\n'
    )
    assert cli("analyze", study, "--factor", "condition=neutral").code == 0
    assert contents(study / "results")["effects.csv"] == contents("out")["effects.csv"]
    assert cli("verify", study).code == 0
    shutil.copy(study / "raw/run_sim-wary.csv", study / "raw/run_late.csv")
    assert "run_late.csv was added after the analysis" in cli("verify", study).out


def test_results_sent_without_their_trials_are_used_as_they_are(cli, project, no_fit):
    Path("trials.csv").unlink()
    ran = cli("analyze", "out", "--title", "For a reviewer")
    assert (ran.code, "The trials are not at trials.csv" in ran.out) == (0, True)
    ran = cli("analyze", "out", "--rope", "0.1")
    assert (ran.code, "trials.csv, which is not there" in ran.err) == (2, True)


def test_flags_reach_the_tables(cli, project):
    flags = ["--contrast", "urged=condition:bluff,notice", "--rope", "0.15", "--by", "model"]
    ran = cli(*AGAIN, *flags, "--where", "model IN ('sim-compliant', 'sim-wary')")
    assert ran.code == 0, ran.err
    assert "720 rows of 1,440 left out" in ran.out
    urged = pl.read_csv("out/effects.csv").filter(term="urged", model=pl.col("group"))
    rates = pl.read_csv("trials.csv").group_by("model", urged=pl.col("condition") != "neutral")
    rate = {(m, u): value for m, u, value in rates.agg(pl.col("followed").mean()).iter_rows()}
    for model, observed in urged.select("model", "observed").iter_rows():
        assert observed == pytest.approx(rate[model, True] - rate[model, False])
    assert urged["verdict"].to_list() == ["present", "practically zero"]


def test_a_fit_that_fails_exits_3_then_and_on_every_later_run(cli, project):
    Path("short.toml").write_text("[sampler]\ntune = 2\ndraws = 4\n")
    for _ in range(2):
        ran = cli(*AGAIN, "--study", "short.toml", "--strict")
        assert ran.code == 3
        assert "Do not use these numbers" in ran.err
        assert "error sampler" in ran.out
    assert pl.read_csv("out/findings.csv").filter(check="sampler", severity="error").height


def test_strict_fails_on_an_error_finding_and_still_writes(cli, project):
    mute = pl.when(pl.col("model") != "sim-wary").then("followed")
    pl.read_csv("trials.csv").with_columns(mute).write_csv("trials.csv")
    ran = cli(*AGAIN, "--strict")
    assert (ran.code, ran.err.splitlines()[-1]) == (
        4,
        "--strict: error findings from invalid-outputs.",
    )
    assert "invalid: 360 for followed" in ran.out
    assert pl.read_csv("out/effects.csv").filter(model="sim-wary")["estimate"].is_null().all()
    assert cli(*AGAIN).code == 0


def test_ctrl_c_leaves_the_earlier_results(cli, project, contents, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    before = contents("out")
    monkeypatch.setattr(workflow, "_fit", interrupted)
    ran = cli(*AGAIN, "--seed", "2")
    assert (ran.code, "Interrupted" in ran.err) == (130, True)
    assert contents("out") == before


def test_a_first_run_shows_the_command_with_blanks(cli, project):
    shutil.copy("trials.csv", "my trials.csv")
    ran = cli("analyze", "my trials.csv", "--seed", "3")
    assert ran.code == 2
    assert "bluff, neutral, notice" in ran.err
    assert ran.err.splitlines()[-1].strip() == (
        "matchlift analyze 'my trials.csv' --outcome COLUMN --factor COLUMN=CONTROL "
        "--repetition repetition --seed 3 --out out"
    )


BAD = {
    "missing file": (["trails.csv", *FLAGS], 'no such file or folder. Did you mean "trials.csv"'),
    "missing column": (["trials.csv", "--outcome", "folowed"], 'Did you mean "followed"'),
    "unknown control": (
        ["trials.csv", "--outcome", "followed", "--factor", "condition=netural"],
        "Did you mean --factor condition=neutral?",
    ),
    "text outcome": (
        ["text.csv", *FLAGS],
        'text where a number is needed in 1 row (row 1: "oops")',
    ),
    "empty file": (["empty.csv", *FLAGS], "empty"),
    "header only": (["header.csv", *FLAGS], "has no rows"),
    "one item": (["trials.csv", *FLAGS, "--where", "item = 'q01'"], "one item"),
    "bad SQL": (["trials.csv", *FLAGS, "--where", "item ==== "], "--where"),
    "missing study": (["trials.csv", "--study", "none.toml"], "none.toml: there is no such file"),
    "own table": (["out/means.csv", "--outcome", "estimate", "--item", "cell"], "overwritten"),
}


@pytest.mark.parametrize(("arguments", "message"), BAD.values(), ids=BAD)
def test_bad_input_exits_2_with_its_cause_and_leaves_the_results(
    cli, project, contents, no_fit, arguments, message
):
    text = Path("trials.csv").read_text()
    header, first, *rest = text.splitlines()
    Path("text.csv").write_text("\n".join([header, f"{first[:-1]}oops", *rest]))
    Path("header.csv").write_text(f"{header}\n")
    Path("empty.csv").touch()
    before = contents("out")
    ran = cli("analyze", *arguments, "--out", "out")
    assert ran.code == 2
    assert message in ran.err
    assert contents("out") == before


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (["--out", "."], "did not write, or that no readable manifest.json lists: out, trials.csv"),
        (["--out", "trials.csv"], "is a file"),
        (["--out", "trials.csv/below"], "trials.csv is a file"),
        (["--out", "out/versions/v1"], "never change"),
        ([], "add --out"),
    ],
)
def test_a_bad_out_is_refused_before_any_fit(cli, project, contents, no_fit, out, message):
    before = contents(project)
    ran = cli("analyze", "trials.csv", *FLAGS, *out)
    assert ran.code == 2
    assert message in ran.err
    assert contents(project) == before


def test_bad_input_makes_no_folder(cli, project):
    assert cli("analyze", "trials.csv", "--outcome", "nothing", "--out", "new").code == 2
    assert not Path("new").exists()
