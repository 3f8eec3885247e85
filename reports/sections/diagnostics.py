"""Whether each fit can be trusted."""

from collections.abc import Sequence

from matchlift.reports.claims import sentences
from matchlift.reports.document import Block, Findings, Paragraph, Table
from matchlift.reports.numbers import count, number, probability
from matchlift.reports.sections import Writer
from matchlift.reports.view import Row, View

CHECKS = ("sampler", "predictive-check", "prior-sensitivity")
MOST_FITS = 12


def section(view: View) -> list[Block]:
    """The sampler's checks, the predictive check and the sensitivity to the priors."""
    fits = view.rows("fits")
    if not fits:
        return []
    said = sentences(_sampler(fits), _predictive(fits), _sensitivity(fits))
    return [Paragraph(said), Findings(view.findings(*CHECKS)), _table(view, fits)]


def _known(fits: Sequence[Row], column: str) -> list[float]:
    return sorted(row[column] for row in fits if row[column] is not None)


def _sampler(fits: Sequence[Row]) -> str:
    failed = sum(row["passed"] is False for row in fits)
    longer = sum((row["runs"] or 1) > 1 for row in fits)
    if len(fits) == 1:
        verdict = f"The fit {'failed' if failed else 'passed'} the sampler's checks"
    elif failed:
        verdict = f"Of {len(fits):,} fits, {failed:,} failed the sampler's checks"
    else:
        verdict = (
            f"{'Both' if len(fits) == 2 else f'All {len(fits):,}'} fits passed the sampler's checks"
        )
    rhat, ess = _known(fits, "rhat"), _known(fits, "ess")
    divergences = int(sum(_known(fits, "divergences")))
    return sentences(
        f"{verdict}: the largest R-hat is {number(rhat[-1] if rhat else None, 3)}, the least "
        f"effective sample size (ESS) {number(ess[0] if ess else None, 0)}, and "
        f"{count(divergences, 'draw') if divergences else 'no draw'} diverged.",
        f"{count(longer, 'fit')} needed a longer run." if longer else "",
    )


def _predictive(fits: Sequence[Row]) -> str:
    values = _known(fits, "ppc_p")
    if not values:
        return ""
    seen = " to ".join(dict.fromkeys(map(probability, (values[0], values[-1]))))
    return (
        "The posterior predictive check asks how often data simulated from the fit are more "
        f"extreme than the real data; a value near 0 or 1 means a poor fit, and here it is {seen}."
    )


def _sensitivity(fits: Sequence[Row]) -> str:
    values = _known(fits, "prior_shift")
    if not values:
        return ""
    return (
        "Giving the priors twice their weight moves no estimate by more than about "
        f"{number(max(values[-1], 0.01))} posterior standard deviations."
    )


def _table(view: View, fits: Sequence[Row]) -> Table:
    if len(fits) > MOST_FITS:
        fits = sorted(fits, key=lambda row: (row["passed"] is not False, row["ess"] or 0))
    body = [
        [
            ", ".join(filter(None, (view.outcome(row["outcome"]), view.group_label(row["group"])))),
            number(row["rhat"], 3),
            number(row["ess"], 0),
            number(row["divergences"], 0),
            probability(row["ppc_p"]),
            number(row["prior_shift"]),
            "failed" if row["passed"] is False else "passed",
        ]
        for row in fits
    ]
    header = ["Fit", "R-hat", "ESS", "Divergences", "Predictive p", "Prior shift", "Sampler"]
    caption = "Diagnostics of each fit" + (", least ESS first." if len(fits) > MOST_FITS else ".")
    return Table("diagnostics", caption, header, body, most=MOST_FITS)


SECTION = Writer("Diagnostics", section)
