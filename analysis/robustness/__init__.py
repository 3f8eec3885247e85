"""`--robust`: each headline effect under every other analysis that applies.

Which analyses apply follows from the design and never from a result. `variations` has the quick
ones. The trial-level model takes its trials from `trial_level`, and is fitted in `second_opinion`.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from itertools import product
from typing import get_args

from matchlift.analysis.design import Design
from matchlift.analysis.robustness.second_opinion import second_opinions
from matchlift.analysis.robustness.variations import Headline, from_other_tables, variations
from matchlift.data.errors import InputError
from matchlift.data.progress import Progress, silent
from matchlift.data.results import Part
from matchlift.data.results.estimates import EffectRow
from matchlift.data.results.robustness import (
    Analysis,
    Conclusion,
    RobustnessRow,
    State,
    TrialFitRow,
)
from matchlift.data.terms import headline_terms, terms_of

# These would give a widened effect the narrow interval of the trials that were not lost.
IGNORE_LOST = ("trial-level", "leave-one-out")


def robustness(
    design: Design, results: Part, executor: Executor | None = None, progress: Progress = silent
) -> Part:
    """`results` are the default analysis's."""
    if not design.terms:
        raise InputError(
            "--robust sets effects under other analyses, and this study has none. Give --factor "
            "COL=CONTROL, or leave out --robust."
        )
    headlines = list(_headlines(design, results))
    rows = list(from_other_tables(headlines, results))
    for done, headline in enumerate(headlines):
        progress("Trying other analyses", done, len(headlines))
        rows += variations(headline)
    second = second_opinions(headlines, executor, progress)
    rows += second.rows_of(RobustnessRow)
    sampled = {(fit.group, fit.outcome) for fit in second.rows_of(TrialFitRow) if fit.sampled}
    rest = [row for row in second.rows if not isinstance(row, RobustnessRow)]
    judged = [row for headline in headlines for row in _judged(headline, rows, sampled)]
    return Part(rows=[*judged, *rest], findings=second.findings, always=(RobustnessRow,))


def _headlines(design: Design, results: Part) -> Iterator[Headline]:
    """Main effects, named contrasts, comparisons and slopes, on every outcome but the tags."""
    trials = design.trials
    terms = {term.name for term in headline_terms(terms_of(trials.study, trials.levels).values())}
    effects: dict[tuple[str, str], list[EffectRow]] = {}
    for row in results.rows_of(EffectRow):
        if row.term in terms and (row.estimate is not None or row.withheld):
            effects.setdefault((row.group, row.outcome), []).append(row)
    for group, outcome in product(design.groups, trials.study.outcomes):
        rows = effects.get((group.group, outcome), [])
        if outcome not in trials.study.tags and not all(row.withheld for row in rows):
            yield Headline.of(group, outcome, rows, results.findings)


def _judged(
    headline: Headline, rows: Sequence[RobustnessRow], sampled: set[tuple[str, str]]
) -> Iterator[RobustnessRow]:
    place = (headline.design.group, headline.outcome)
    by_key = {(r.term, r.model, r.analysis): r for r in rows if (r.group, r.outcome) == place}
    rope = headline.design.trials.study.outcomes[headline.outcome].rope
    for effect in headline.effects:
        default = by_key[effect.term, effect.model, "default"]
        # Practically zero takes more than the default's own interval.
        conclusion = _conclusion(default, rope if effect.verdict == "practically zero" else None)
        default = replace(default, conclusion=conclusion)
        yield default
        for analysis in get_args(Analysis.__value__)[1:]:
            row = by_key.get((effect.term, effect.model, analysis))
            if row and not (effect.widened and analysis in IGNORE_LOST):
                partial = analysis == "trial-level" and place in sampled
                state = row.state or _state(default, row, rope, partial)
                yield replace(row, conclusion=_conclusion(row, rope), state=state)


def _conclusion(row: RobustnessRow, rope: float | None) -> Conclusion:
    if row.lower is None or row.upper is None:
        return ""
    if rope is not None and max(-row.lower, row.upper) <= rope:
        return "practically zero"
    return "positive" if row.lower > 0 else "negative" if row.upper < 0 else "undecided"


def _state(default: RobustnessRow, row: RobustnessRow, rope: float | None, partial: bool) -> State:
    assert default.lower is not None and default.upper is not None
    if row.lower is None or row.upper is None:
        return "failed"
    claim = default.conclusion
    meets = row.lower <= default.upper and default.lower <= row.upper
    if claim == "undecided":
        return "agrees" if meets else "overturns"
    if claim == _conclusion(row, rope if claim == "practically zero" else None):
        return "agrees"
    return "inconclusive" if partial and meets else "overturns"
