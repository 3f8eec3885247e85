"""What could make a tag's rate mean less than it seems to."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from matchlift.analysis.design.observed import t_quantile
from matchlift.analysis.trails.tags import keywords_in
from matchlift.analysis.trails.texts import is_valid, spec_of, texts
from matchlift.data.errors import InputError, listing, quoted, suggestion
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.results.trails import TRAILS
from matchlift.data.study.task import CONDITION
from matchlift.data.trials import Trials, level_column, term_name

ECHO = FindingKind(
    "keyword-echo",
    "qualify",
    "The text of {term}{term:!{factor}} itself holds keywords of the tag {outcome} ({words}).",
    "A trail that only repeats the prompt is tagged too, so a change in the tag's rate need not be "
    "a change in reasoning.",
    remedy="Label a sample (`matchlift trails sample`), apply a codebook, or exclude the prompt's "
    "own phrases.",
)
NO_REASONING = FindingKind(
    "missing-reasoning",
    "qualify",
    "{n} of the {total} valid replies of {model} have no reasoning.",
    "They count as unobserved, not as untagged: a tag's rate is among replies with reasoning.",
    remedy="If reasoning was expected, check trails.column and whether the endpoint returns it.",
)
UNEVEN_REASONING = FindingKind(
    "missing-reasoning",
    "qualify",
    "{model} shows reasoning in {treated:percent} of its replies under {term} and in "
    "{control:percent} under the control.",
    "The two sides' tag rates describe different selections of replies, so their difference is not "
    "an effect alone.",
    remedy="Ask for reasoning in every cell.",
)
# The share of replies with reasoning must probably differ by this much between levels to warn.
PRACTICAL = 0.05
_PLACEHOLDER = re.compile(r"(?<!\{)\{[^{}\n]*\}")


def echoes(trials: Trials) -> Iterator[Finding]:
    """A warning for each intervention whose own words would earn a tag."""
    wordings = _interventions(trials)
    for (factor, level), text in wordings.items():
        # What the control says too is no part of the intervention.
        control = wordings.get((factor, trials.levels[factor][0]), "")
        for name, tag in spec_of(trials.study).tags.items():
            shared = keywords_in(control, tag)
            if words := [word for word in keywords_in(text, tag) if word not in shared]:
                levels = trials.levels[factor][1:]
                named = level or (levels[0] if len(levels) == 1 else "")
                term = term_name({factor: named}) if named else ""
                yield ECHO(outcome=name, term=term, factor=factor, words=words)


def missing_reasoning(trials: Trials, group: str) -> Iterator[Finding]:
    """Models whose replies lack reasoning, and factors that change how often they do."""
    frame = trials.frame.with_columns(has=texts(trials).is_not_null()).filter(is_valid(trials))
    counts = frame.group_by("model").agg(n=pl.len(), without=(~pl.col("has")).sum()).sort("model")
    for model, total, without in counts.filter(pl.col("without") > 0).rows():
        yield NO_REASONING(
            group=group,
            outcome=TRAILS,
            model=model,
            matters=not frame["has"].any(),
            n=without,
            total=total,
        )
    for factor, levels in trials.levels.items() if counts["without"].sum() else ():
        for model, level, control, treated in _uneven(frame, factor, levels):
            term = term_name({factor: level})
            yield UNEVEN_REASONING(
                group=group,
                outcome=TRAILS,
                model=model,
                term=term,
                control=control,
                treated=treated,
            )


def _uneven(
    frame: pl.DataFrame, factor: str, levels: tuple[str, ...]
) -> Iterator[tuple[str, str, float, float]]:
    level = level_column(factor)
    shares = frame.group_by("model", "cluster", level).agg(pl.col("has").mean())
    control = shares.filter(pl.col(level) == levels[0]).select("model", "cluster", base="has")
    gap = pl.col("has") - pl.col("base")
    pairs = shares.filter(pl.col(level) != levels[0]).join(control, on=["model", "cluster"])
    summary = pairs.group_by("model", level).agg(
        pl.col("base", "has").mean(), sd=gap.std(), n=pl.len()
    )
    for model, name, base, has, sd, n in (
        summary.filter(pl.col("n") > 1).sort("model", level).rows()
    ):
        se = max(sd / np.sqrt(n), 1 / n)
        if abs(has - base) - t_quantile(n - 1) * se > PRACTICAL:
            yield model, name, base, has


def _interventions(trials: Trials) -> dict[tuple[str, str], str]:
    """The text that each factor, or one level of it, puts into the prompt."""
    study, prompts = trials.study, spec_of(trials.study).prompts
    for factor in prompts:
        if factor not in trials.levels:
            raise InputError(
                f"trails.prompts has {quoted(factor)}, which is not a factor. The factors are: "
                f"{listing(trials.levels) or 'none'}.{suggestion(factor, trials.levels)}"
            )
    found = {(factor, ""): [text] for factor, text in prompts.items()}
    for factor, added in (study.replay.added_texts() if study.replay else {}).items():
        found.setdefault((factor, ""), []).extend(added)
    messages = (study.games and study.games.messages) or {}
    templates = study.task.texts() if study.task else {}
    templates |= {(CONDITION, level): list(wordings) for level, wordings in messages.items()}
    for (factor, level), wordings in templates.items():
        if level in trials.levels.get(factor, ()):
            found[factor, level] = [_PLACEHOLDER.sub(".", text) for text in wordings]
    # A full stop between texts, so that no phrase is made of the end of one and the next's start.
    return {key: ".\n".join(parts) for key, parts in found.items() if key[0] in trials.levels}
