"""The codebook's sample, and what follows from the coders' stored answers."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.estimates.path import answer
from matchlift.analysis.trails.arrays import Indices, Reals, numbered, renumber
from matchlift.analysis.trails.ratings import MISSING, alpha, associations, prevalence, vote
from matchlift.analysis.trails.texts import named_trails
from matchlift.data.errors import InputError
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.results import Part
from matchlift.data.results.trails import TRAILS, AgreementRow, CoderRow
from matchlift.data.runs.codes import (
    CODES,
    MODEL_LABELLED,
    Answers,
    Coding,
    Sampled,
    codebook_fingerprint,
    read_coding,
)
from matchlift.data.sheets import short_hash, shuffled
from matchlift.data.study.trails import Codebook
from matchlift.data.trials import Trials, outcome_column

# Krippendorff's least alpha for even tentative conclusions.
TENTATIVE = 0.667
MOST_UNUSABLE = 0.1

_kind = partial(FindingKind, "coders", "qualify")
NOT_APPLIED = _kind(
    "The codebook has not been applied.", remedy="Run `matchlift trails code`.", severity="note"
)
CHANGED = _kind(
    f"The codebook has changed since {CODES} was written, so its codes are not reported.",
    remedy="Restore the definitions, or run `matchlift trails code --anew`.",
)
NO_ANSWER = _kind(
    f"{CODES} holds no valid answer by the study's coders for any of these trails.",
    remedy="Run `matchlift trails code`.",
)
ONLY_TAGGED = _kind(
    "Only trails with the tag {tag} were coded, and a factor may change which trails have it.",
    "An effect on a code compares each cell's tagged trails: it says how their reasoning differs, "
    "and not how often the code occurs in all.",
    severity="note",
)
OTHER_TRAILS = _kind(
    "The coded sample was drawn from {then} trails, and there are now {now}, not all the same.",
    "The codes describe only trails that were there then and now.",
    remedy="Run `matchlift trails code --anew` for a new sample.",
)
UNREAD = _kind(
    "No coder gave a valid answer in some cells of {models:model}, so the codes say nothing of {n} "
    "of {total} trails.",
    remedy="Finish `matchlift trails code`, or add a coder.",
)
FEW_ANSWERS = _kind(
    "The coder {coder} gave a valid answer for {valid} of {asked} trails, and {left} are still to "
    "be asked.",
    "The others' votes decide the rest.",
    remedy="Run `matchlift trails code` to finish, or replace a coder that cannot keep to the "
    "format.",
)
ONE_READER = _kind(
    "No trail was read by two coders, so nothing shows that the codes are reliable.",
    remedy="Add a coder.",
)
DISAGREE = _kind(
    "The coders' agreement (Krippendorff's α) is below {least} for {codes}, at {alphas:.2f}.",
    "Shares and associations of those codes are unreliable.",
    remedy="Sharpen their definitions.",
)
OUTWEIGHS = _kind(
    "{coder} outweighs the other coders together, so wherever it answered the codes are its own.",
    remedy="Add a coder, or even out the weights, for a vote.",
    severity="note",
)
TIED = _kind(
    "{n} of {total} votes were tied.",
    "A tie gives no code, which lowers the shares.",
    remedy="Another coder, or unequal weights, breaks it.",
    severity="note",
)


@dataclass(frozen=True)
class _Question:
    """A code that fits or not, or a group of which one fits at most, with the coders' answers."""

    name: str
    codes: tuple[str, ...]
    ratings: Indices
    voted: Indices
    ties: int


def draw_sample(trials: Trials, codebook: Codebook) -> tuple[Coding, dict[str, str]]:
    """Up to `per_stratum` trails of each group, model and cell, and their texts by id."""
    population = _population(named_trails(trials), codebook)
    if population.is_empty():
        what = f'the tag "{codebook.tag}"' if codebook.tag else "reasoning"
        raise InputError(f"No trial has {what}, so there is nothing to code. Check [trails].")
    stratum = renumber(*(numbered(population[name]) for name in ("group", "model", "cell")))
    pool = population.with_columns(stratum=stratum, size=np.bincount(stratum)[stratum])
    drawn = shuffled(pool, str(trials.study.seed), "code")
    drawn = drawn.filter(pl.int_range(pl.len()).over("stratum") < codebook.per_stratum)
    coding = Coding(
        codebook=codebook_fingerprint(codebook),
        population=short_hash(population["id"].sort(), 12),
        sample=tuple(Sampled(**row) for row in drawn["id", "stratum", "size"].to_dicts()),
    )
    return coding, dict(drawn["id", "text"].iter_rows())


def coded(
    trials: Trials, codebook: Codebook, folder: Path, findings: Collection[Finding] = ()
) -> Part:
    """Agreement, each code's weighted share, and its association with each outcome."""
    coding = read_coding(folder)
    if coding is None or coding.codebook != codebook_fingerprint(codebook):
        return Part(findings=((CHANGED if coding else NOT_APPLIED)(outcome=TRAILS),))
    coders = _answers(coding, codebook)
    population = _population(named_trails(trials), codebook)
    sample = _weighted(coding, coders).join(population, on="id").sort("id")
    if sample.is_empty():
        return Part(findings=(NO_ANSWER(outcome=TRAILS),))
    questions = [*_questions(codebook, coders, sample["id"].to_list())]
    marks = _marks(codebook, questions)
    agreement = [*_agreement(questions, numbered(sample["cluster"]))]
    readers = [*_coders(codebook, coding, coders, questions)]
    remarks = [*_gaps(coding, population, sample), *_doubts(readers, agreement, questions)]
    if codebook.outcomes and codebook.tag:
        remarks.append(ONLY_TAGGED(tag=codebook.tag))
    asked = [*prevalence(sample, marks), *associations(trials, sample, marks)]
    own = (replace(finding, outcome=TRAILS) for finding in remarks)
    return answer([*asked, *agreement, *readers, *own], Design(trials), findings)


def voted_codes(trials: Trials, codebook: Codebook, folder: Path) -> pl.DataFrame | None:
    """`row` and a 0 or 1 in `code:NAME`, for the trials that were coded; None if there is none."""
    coding = read_coding(folder)
    if coding is None or coding.codebook != codebook_fingerprint(codebook):
        return None
    coders = _answers(coding, codebook)
    sample = _weighted(coding, coders).join(_population(named_trails(trials), codebook), on="id")
    if sample.is_empty():
        return None
    marks = _marks(codebook, [*_questions(codebook, coders, sample["id"].to_list())])
    return pl.DataFrame({"row": sample["row"]} | {f"code:{code}": marks[code] for code in marks})


def _population(trails: pl.DataFrame, codebook: Codebook) -> pl.DataFrame:
    return trails.filter(pl.col(outcome_column(codebook.tag)) == 1) if codebook.tag else trails


def _weighted(coding: Coding, coders: dict[str, Answers]) -> pl.DataFrame:
    """The trails with an answer. Those of a stratum together stand for all of it."""
    answered = {name for answers in coders.values() for name in answers.codes}
    sample = pl.DataFrame([trail.model_dump() for trail in coding.sample])
    sample = sample.filter(pl.col("id").is_in(answered))
    return sample.select("id", weight=pl.col("size") / pl.len().over("stratum"))


def _answers(coding: Coding, codebook: Codebook) -> dict[str, Answers]:
    coders = [name for name, coder in codebook.coders.items() if not coder.excluded]
    return {name: coding.coders.get(name, Answers()) for name in coders}


def _marks(codebook: Codebook, questions: list[_Question]) -> dict[str, Reals]:
    marks = {
        code: (question.voted == place).astype(np.float64)
        for question in questions
        for place, code in enumerate(question.codes, 1)
    }
    return {code: marks[code] for code in codebook.codes}


def _questions(
    codebook: Codebook, coders: dict[str, Answers], ids: list[str]
) -> Iterator[_Question]:
    weights = np.array([codebook.coders[name].weight for name in coders])
    grouped = {code for codes in codebook.exclusive.values() for code in codes}
    alone = [(code, (code,)) for code in codebook.codes if code not in grouped]
    for name, codes in (*alone, *codebook.exclusive.items()):
        ratings = np.array(
            [[_rating(one.codes.get(trail), codes) for one in coders.values()] for trail in ids]
        )
        voted, tied = vote(ratings, weights)
        yield _Question(name, codes, ratings, voted, int(tied.sum()))


def _rating(given: tuple[str, ...] | None, codes: tuple[str, ...]) -> int:
    if given is None:
        return MISSING
    return next((place for place, code in enumerate(codes, 1) if code in given), 0)


def _agreement(questions: list[_Question], cluster: Indices) -> Iterator[AgreementRow]:
    for question in questions:
        ratings = question.ratings
        asked = [(question.name, "group", ratings)] if len(question.codes) > 1 else []
        asked += [
            (code, "code", np.where(ratings == MISSING, MISSING, ratings == place))
            for place, code in enumerate(question.codes, 1)
        ]
        for name, kind, answers in asked:
            value, spread = alpha(answers, cluster)
            ends = spread.interval if spread else (None, None)
            yield AgreementRow(
                code=name,
                kind=kind,
                labels=MODEL_LABELLED,
                alpha=value,
                lower=ends[0],
                upper=ends[1],
                n_trails=int(((answers != MISSING).sum(axis=1) > 1).sum()),
            )


def _coders(
    codebook: Codebook, coding: Coding, coders: dict[str, Answers], questions: list[_Question]
) -> Iterator[CoderRow]:
    for place, (name, answers) in enumerate(coders.items()):
        own = np.concatenate([question.ratings[:, place] for question in questions])
        same = (own == np.concatenate([question.voted for question in questions]))[own != MISSING]
        yield CoderRow(
            coder=name,
            weight=codebook.coders[name].weight,
            with_vote=float(same.mean()) if len(same) else None,
            cost=answers.cost,
            n_asked=len(coding.sample),
            n_valid=len(answers.codes),
            n_uncollected=len(coding.sample) - len(answers.codes) - len(answers.invalid),
        )


def _gaps(coding: Coding, population: pl.DataFrame, sample: pl.DataFrame) -> Iterator[Finding]:
    unread = population.join(sample, on=["group", "model", "cell"], how="anti")
    if coding.population != short_hash(population["id"].sort(), 12):
        drawn_from = sum({trail.stratum: trail.size for trail in coding.sample}.values())
        yield OTHER_TRAILS(then=drawn_from, now=len(population))
    elif len(unread):
        yield UNREAD(models=set(unread["model"]), n=len(unread), total=len(population))


def _doubts(
    coders: list[CoderRow], agreement: list[AgreementRow], questions: list[_Question]
) -> Iterator[Finding]:
    for row in coders:
        if row.n_valid < (1 - MOST_UNUSABLE) * row.n_asked:
            yield FEW_ANSWERS(
                coder=row.coder, valid=row.n_valid, asked=row.n_asked, left=row.n_uncollected
            )
    if not any(each.n_trails for each in agreement):
        yield ONE_READER()
    if weak := [each for each in agreement if each.alpha is not None and each.alpha < TENTATIVE]:
        codes, alphas = [each.code for each in weak], [each.alpha for each in weak]
        yield DISAGREE(least=TENTATIVE, codes=codes, alphas=alphas)
    weights = {row.coder: row.weight for row in coders if row.n_valid}
    heavy = [name for name, weight in weights.items() if 2 * weight > sum(weights.values())]
    if len(weights) > 1 and heavy:
        yield OUTWEIGHS(coder=heavy[0])
    if ties := sum(question.ties for question in questions):
        yield TIED(n=ties, total=len(questions) * len(questions[0].voted))
