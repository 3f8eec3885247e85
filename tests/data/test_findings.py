"""Findings as data: what they touch, how they are stored, merged and worded."""

import shlex

import numpy as np
import polars as pl
import pytest

from matchlift.data import upgrade
from matchlift.data.errors import InputError
from matchlift.data.findings import Finding, FindingKind, accepting, refuse_unknown_checks
from matchlift.data.messages import merged, word
from matchlift.data.results.export import from_csv, to_csv

CODE = FindingKind(
    "special-value",
    "withhold",
    "{n:#score} of {model} {n:is/are} {codes}{cells:? in {cells}}.",
    "That is {share:percent} of them.",
    readings={"If it means no score": "--missing {outcome}={codes}"},
)


def code(**given):
    seen = {"model": "a", "outcome": "score", "n": np.int64(1200), "codes": [-1.0], "share": 0.25}
    return CODE(**seen | given)


def test_a_finding_is_worded_from_its_numbers():
    assert code(cells=["c=x"]).message == (
        "1,200 scores of a are -1 in c=x. That is 25% of them. The numbers that this touches are "
        "withheld. If it means no score, give --missing score=-1. To estimate them anyway, give "
        "--accept special-value."
    )
    assert word(code(n=1)).reason == "1 score of a is -1."


def test_users_text_stays_text_in_words_and_in_flags():
    message = word(code(model="{n} $(x)", outcome="it's {n}", codes=[-1, 99]))
    assert message.reason.startswith("1,200 scores of {n} $(x) are")
    flags = shlex.split(message.readings[0][1])
    assert flags == ["--missing", "it's {n}=-1", "--missing", "it's {n}=99"]


def test_a_finding_loads_back_from_its_file_as_it_was():
    findings = [code(cells=["c=x"], keys={"column": "hard"}, group="g"), code(matters=False)]
    findings += accepting([code(model="=b")], ["special-value"])
    stored = from_csv(to_csv(Finding.to_frame(findings)), Finding.columns())
    assert Finding.from_frame(stored) == findings
    assert stored["consequence"].to_list() == ["withhold", "qualify", "withhold"]
    assert [finding.withholds for finding in findings] == [True, False, False]


def test_a_stored_message_with_no_template_is_kept_as_it_is():
    stored = pl.DataFrame({"check": "ceiling", "severity": "note", "message": "No {room}."})
    assert upgrade.tables({"findings": stored})["findings"]["message"].to_list() == ["No {room}."]


def test_a_finding_touches_only_what_it_names():
    finding = code(cells=["c=x"])
    assert finding.touches(outcome="score", models=["a", "b"], cells=["c=0", "c=x"], term="c[x]")
    assert not finding.touches(outcome="score", models=["b"], cells=["c=x"])
    assert not finding.touches(outcome="score", models=["a"], cells=["c=0", "c=y"])
    assert not finding.touches(outcome="length", models=["a"])
    assert not code(term="c[x]").touches(models=["a"], cells=["c=x"])
    assert code(keys={"column": "hard"}).touches(keys={"column": "hard", "level": "1"})
    assert not code(keys={"column": "hard"}).touches(keys={"column": "topic"})


def test_only_findings_with_equal_data_are_merged():
    findings = [code(model=m, group=g) for g in ("g1", "g2") for m in "ab"] + [code(model="c", n=7)]
    together, apart = merged(findings, {"model": str.upper})
    assert together.reason == "In each of g1 and g2: 1,200 scores of A are -1."
    assert together.meaning.endswith("The same holds for B.")
    assert apart.reason == "7 scores of C are -1."


def test_an_unknown_check_cannot_be_accepted():
    refuse_unknown_checks(["special-value"])
    with pytest.raises(InputError, match='Did you mean "special-value"'):
        refuse_unknown_checks(["special-values"])
