"""Whether each fit can be trusted."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from matchlift.data.numbers import counted, number, probability
from matchlift.data.results.estimates import FitRow
from matchlift.reports.claims import sentences
from matchlift.reports.document import Block, Findings, Paragraph, Table
from matchlift.reports.sections import Writer
from matchlift.reports.view import View

CHECKS = ("sampler", "predictive-check", "prior-sensitivity")
MOST_FITS = 12


def section(view: View) -> list[Block]:
    """The sampler's checks, the predictive check and the sensitivity to the priors."""
    fits = view.rows(FitRow)
    if not fits:
        return []
    text = sentences(_sampler(fits), _predictive(fits), _sensitivity(fits))
    sampled = [row for row in fits if row.runs]
    # The sentence has said all there is about one fit.
    table = (
        [replace(_table(view, sampled), most=MOST_FITS if sampled[1:] else 0)] if sampled else []
    )
    return [Paragraph(text), Findings(view.findings(*CHECKS)), *table]


def _known(values: Iterable[float | None]) -> list[float]:
    return sorted(value for value in values if value is not None)


def _sampler(fits: Sequence[FitRow]) -> str:
    fits = [row for row in fits if row.runs]
    if not fits:
        return "Nothing was pooled, so nothing was sampled."
    failed = sum(row.passed is False for row in fits)
    longer = sum(row.runs > 1 for row in fits)
    if len(fits) == 1:
        verdict = f"The fit {'failed' if failed else 'passed'} the sampler's checks"
    elif failed:
        verdict = f"Of {len(fits):,} fits, {failed:,} failed the sampler's checks"
    else:
        verdict = (
            f"{'Both' if len(fits) == 2 else f'All {len(fits):,}'} fits passed the sampler's checks"
        )
    rhat, ess = _known(fit.rhat for fit in fits), _known(fit.ess for fit in fits)
    divergences = sum(fit.divergences for fit in fits)
    return sentences(
        "Only the centre and the spread of the models' effects were sampled.",
        f"{verdict}: the largest R-hat is {number(rhat[-1] if rhat else None, 3)}, the least "
        f"effective sample size (ESS) {number(ess[0] if ess else None, 0)}, and "
        f"{counted(divergences, 'draw') if divergences else 'no draw'} diverged.",
        f"{counted(longer, 'fit')} needed a longer run." if longer else "",
    )


def _predictive(fits: Sequence[FitRow]) -> str:
    values = _known(fit.ppc_p for fit in fits)
    if not values:
        return ""
    seen = " to ".join(dict.fromkeys(map(probability, (values[0], values[-1]))))
    return (
        "The posterior predictive check asks how often data simulated from the fit are more "
        f"extreme than the real data; a value near 0 means a poor fit, and here it is {seen}."
    )


def _sensitivity(fits: Sequence[FitRow]) -> str:
    values = _known(fit.prior_shift for fit in fits)
    if not values:
        return ""
    return (
        "Giving the priors twice their weight moves no estimate by more than about "
        f"{number(max(values[-1], 0.01))} posterior standard deviations."
    )


def _table(view: View, fits: Sequence[FitRow]) -> Table:
    if len(fits) > MOST_FITS:
        fits = sorted(fits, key=lambda row: (row.passed is not False, row.ess or 0))
    body = [
        [
            ", ".join(filter(None, (view.outcome(row.outcome), view.group_label(row.group)))),
            number(row.rhat, 3),
            number(row.ess, 0),
            number(row.divergences, 0),
            probability(row.ppc_p),
            number(row.prior_shift),
            "failed" if row.passed is False else "passed",
        ]
        for row in fits
    ]
    header = ["Fit", "R-hat", "ESS", "Divergences", "Predictive p", "Prior shift", "Sampler"]
    caption = "Diagnostics of each fit" + (", least ESS first." if len(fits) > MOST_FITS else ".")
    return Table("diagnostics", caption, header, body)


SECTION = Writer("Diagnostics", appendix=section)
