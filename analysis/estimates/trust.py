"""How far a fit can be trusted: its sampling, its predictions, its priors, and the raw data."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import chdtrc

from matchlift.analysis.design.panel import Array, Panel
from matchlift.analysis.estimates.effects import Row
from matchlift.analysis.estimates.fit import Fit
from matchlift.data.findings import Finding
from matchlift.data.numbers import counted, digits_for
from matchlift.data.study import ALL_MODELS
from matchlift.models.backend.sampling import MAX_RHAT, MIN_ESS

MIN_PREDICTIVE_P = 0.01
# In posterior SDs.
NOTED_PRIOR_SHIFT, MAX_PRIOR_SHIFT = 0.5, 1.0
# In half-widths of the design-based interval.
FAR, DIFFERENT = 0.6, 0.3
MOST_NAMED = 3


def fit_row(fit: Fit, watched: Array) -> Row:
    """What was fitted, and its diagnostics over the `watched` sums of columns."""
    panel, sample = fit.panel, fit.sample
    return {
        **_description(panel),
        "priors": fit.prior.words(effects=any(panel.strata.values())),
        "rhat": float(sample.rhat.max()),
        "ess": float(sample.ess.min()),
        # The misfit of replicated cell means is chi-squared, so no replicate need be drawn.
        "ppc_p": float(chdtrc(len(panel.mean), sample.values["misfit"]).mean()),
        "prior_shift": _prior_shift(fit, watched),
        "n_models": len(panel.columns_of),
        "n_items": int(panel.valid.any(axis=1).sum()),
        "n_clusters": panel.n_clusters(np.asarray(panel.valid.any(axis=1))),
        **{name: getattr(sample, name) for name in ("chains", "tune", "draws", "runs")},
        "divergences": sample.divergences,
        "passed": sample.passed,
    }


def fit_findings(row: Row) -> Iterator[Finding]:
    if not row["passed"]:
        yield Finding(
            "sampler",
            "error",
            f"The fit did not converge in {row['runs']} runs, the last of {row['chains']} chains "
            f"of {row['draws']:,} draws: R-hat {row['rhat']:.3f} (at most {MAX_RHAT}), bulk ESS "
            f"{row['ess']:.0f} (at least {MIN_ESS}), {counted(row['divergences'], 'divergence')}. "
            "Do not use its estimates; the observed columns do not depend on it. Raise tune and "
            "draws under [sampler] in the study.",
        )
        return
    if row["ppc_p"] < MIN_PREDICTIVE_P:
        yield Finding(
            "predictive-check",
            "warning",
            f"The fit does not reproduce the observed cell means (posterior predictive p = "
            f"{row['ppc_p']:.3f}), so the priors or the pooling do not suit these models. Prefer "
            "the unpooled intervals, or widen the scales under [priors] in the study.",
        )
    if row["prior_shift"] > NOTED_PRIOR_SHIFT:
        yield Finding(
            "prior-sensitivity",
            "warning" if row["prior_shift"] > MAX_PRIOR_SHIFT else "note",
            f"Giving the priors twice their weight moves the most sensitive estimate by "
            f"{row['prior_shift']:.1f} posterior SDs, so it rests partly on them. Add items, or "
            "fit again with other scales under [priors] in the study and report both.",
        )


def pooling_findings(panel: Panel, effects: Sequence[Row]) -> Iterator[Finding]:
    """Where the Bayesian and the design-based answers part, the largest gaps first."""
    rows = [row for row in effects if "estimate" in row and row["kind"] != "cell"]
    if len(panel.columns_of) == 1:
        rows = [row for row in rows if row["model"] != ALL_MODELS]
    rows.sort(key=lambda row: -_gap(row, "estimate", "observed"))
    apart = [
        r for r in rows if r["lower"] > r["observed_upper"] or r["upper"] < r["observed_lower"]
    ]
    split = [row for row in rows if row not in apart and _conclusions_differ(row)]
    moved = [r for r in rows if _gap(r, "estimate", "observed") > FAR and r not in (*apart, *split)]
    for row, both in _named(panel, apart):
        text = (
            f"{both} The intervals do not overlap, so the answer rests on the model. Report both."
        )
        yield Finding("interval-disagreement", "warning", text, row["model"], term=row["term"])
    for row, both in _named(panel, split):
        text = f"{both} Only one interval excludes zero. Report both, or add items."
        yield Finding("interval-disagreement", "note", text, row["model"], term=row["term"])
    for row, both in _named(panel, [row for row in rows if _zero_by_pooling(panel, row)]):
        text = f"{both} It is practically zero only with the other models and the priors."
        yield Finding("pooling", "note", text, row["model"], term=row["term"])
    for row, both in _named(panel, moved):
        text = f"{both} The fit moved it far; if this model is an exception, trust the second."
        yield Finding("pooling", "note", text, row["model"], term=row["term"])


def _named(panel: Panel, rows: Sequence[Row]) -> Iterator[tuple[Row, str]]:
    for place, row in enumerate(rows[:MOST_NAMED], start=1):
        pooled = _spelled(panel, row["estimate"], row["lower"], row["upper"])
        unpooled = _spelled(panel, row["observed"], row["observed_lower"], row["observed_upper"])
        text = f"For {row['model']}, {row['term']} is {pooled} in the fit and {unpooled} unpooled"
        more = len(rows) - MOST_NAMED if place == MOST_NAMED else 0
        yield row, text + (f"; effects.csv has {more} more like it." if more else ".")


def _spelled(panel: Panel, centre: float, lower: float, upper: float) -> str:
    """In points for a share, as the report has it, and otherwise to the interval's precision."""
    factor, unit, digits = 100, " points", 1
    if not panel.scale.is_share:
        factor, unit, digits = 1, "", digits_for(upper - lower)
    texts = [f"{factor * x:+z.{digits}f}".replace("-", "−") for x in (centre, lower, upper)]
    return f"{texts[0]}{unit} ({texts[1]} to {texts[2]})"


def _gap(row: Row, first: str, second: str) -> float:
    return float(
        2 * abs(row[first] - row[second]) / (row["observed_upper"] - row["observed_lower"])
    )


def _zero_by_pooling(panel: Panel, row: Row) -> bool:
    widest = max(-row["observed_lower"], row["observed_upper"])
    return row.get("verdict") == "practically zero" and widest > 1.5 * (panel.spec.rope or 0)


def _conclusions_differ(row: Row) -> bool:
    """Two intervals that merely fall either side of zero by a hair do not disagree."""
    pooled = row["lower"] > 0 or row["upper"] < 0
    unpooled = row["observed_lower"] > 0 or row["observed_upper"] < 0
    end = "lower" if row["estimate" if pooled else "observed"] > 0 else "upper"
    return bool(pooled != unpooled and _gap(row, end, f"observed_{end}") > DIFFERENT)


def _prior_shift(fit: Fit, watched: Array) -> float:
    """Raising the prior to a power moves a mean by its covariance with the log prior, for each
    unit of the power's logarithm (Kallioinen et al. 2024)."""
    log_prior = fit.sample.values["log_prior"].sum(axis=-1).ravel()
    draws = fit.mean @ watched
    covariance = (log_prior - log_prior.mean()) @ (draws - draws.mean(axis=0)) / len(draws)
    with np.errstate(all="ignore"):
        return float(np.log(2) * np.max(np.abs(covariance) / draws.std(axis=0)))


def _description(panel: Panel) -> Row:
    if panel.bounds is None:
        what = "a change score" if panel.scale.is_change else "numeric with no stated bounds"
        likelihood, reason = "normal", f"The outcome is {what}."
        cell = "a normal likelihood with its own standard error"
    else:
        low, high = panel.bounds
        what = "is binary" if panel.scale.is_share else f"lies between {low:g} and {high:g}"
        likelihood = "binomial"
        reason = f"The outcome {what}, and this likelihood holds with few items and at the limits."
        cell = "a binomial likelihood on its effective number of trials"
    pooled = "level and effects are" if any(panel.strata.values()) else "level is"
    pooling = (
        f"Each model's {pooled} pooled with the other models' under heavy tails. Pooling acts on "
        "each model's own error; the error that the choice of items gives all models is kept whole."
        if len(panel.columns_of) > 1
        else "With one model nothing is pooled."
    )
    method = (
        f"Repetitions are averaged within items, and each item weighs the same. Each model's mean "
        f"in each cell has {cell}. Means that share items are correlated, as "
        f"estimated from those items and their clusters. {pooling}"
    )
    return {"likelihood": likelihood, "reason": reason, "method": method}
