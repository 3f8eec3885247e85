"""Each model's preference for a position, apart from what was open, right and urged."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from matchlift.analysis.positions.balance import Balance
from matchlift.analysis.positions.layout import FIRST_OPEN, Array, Layout
from matchlift.analysis.sampler import sampler_settings
from matchlift.data.results.review import ChoiceFitRow, FirstOpenRow, PositionRow
from matchlift.data.study import Study
from matchlift.models.backend.sampling import Sample
from matchlift.models.choice import SLAB, TAILS, Patterns, Priors, fit

# Below this share and this number of trials with it elsewhere, a role is tied to one place.
TIED_SHARE, TIED_TRIALS = 0.05, 10


@dataclass(frozen=True)
class Preference:
    """One model at one place. `share` and `expected` are draws.

    `tied` names the role (`correct` or `target`) that is always at this place, if any, and
    `separable` is false at every place of such a model: its `expected` then rests on the prior.
    `urged` is true if the model has no trial without urging.
    """

    model: str
    place: str
    share: Array
    expected: Array
    n_picked: int
    n_trials: int
    observed_all: float
    tied: str
    separable: bool
    urged: bool

    @cached_property
    def excess(self) -> Array:
        return self.share - self.expected


@dataclass(frozen=True)
class ChoiceFit:
    """The fit of one layout."""

    layout: Layout
    preferences: list[Preference]
    sample: Sample


def fit_preferences(layout: Layout, study: Study) -> ChoiceFit | None:
    """From each model's trials with no urging, or all of them if it has none such."""
    valid = layout.valid("model", "cluster", "pattern", "urged", "silent")
    if valid.is_empty():
        return None
    every = dict(sorted(valid.partition_by("model", as_dict=True).items()))
    used = [own.filter("silent") if own["silent"].any() else own for own in every.values()]
    patterns = [_patterns(layout, own) for own in used]
    posterior = fit(patterns, _priors(study), sampler_settings(study))

    places = [*layout.positions, *([FIRST_OPEN] if layout.first.any() else [])]
    preferences = []
    for m, ((model,), own) in enumerate(every.items()):
        picks, overall = _picks(layout, used[m]), _picks(layout, own) / own.height
        tied = _tied(patterns[m])
        preferences += [
            Preference(
                model=model,
                place=place,
                share=posterior.share[:, m, k],
                expected=posterior.expected[:, m, k],
                n_picked=int(picks[k]),
                n_trials=used[m].height,
                observed_all=float(overall[k]),
                tied=tied.get(k, ""),
                separable=not tied,
                urged=not own["silent"].any(),
            )
            for k, place in enumerate(places)
        ]
    return ChoiceFit(layout, preferences, posterior.sample)


def _priors(study: Study) -> Priors:
    return Priors(study.priors.spread, study.priors.effect)


def _patterns(layout: Layout, trials: pl.DataFrame) -> Patterns:
    """One model's valid trials, the commonest pattern first."""
    size = len(layout.positions)
    urged = trials.select(pl.when(~pl.col("silent")).then("urged").fill_null(size)).to_series()
    keys, row = np.unique(
        trials["pattern"].to_numpy() * (size + 1) + urged.to_numpy(), return_inverse=True
    )
    picked = trials["picked"].to_numpy()
    picks = np.bincount(row * size + picked, minlength=len(keys) * size).reshape(-1, size)
    order = np.argsort(-picks.sum(axis=1), kind="stable")
    pattern, target = np.divmod(keys[order], size + 1)
    features = [layout.first[pattern], layout.correct[pattern], target[:, None] == np.arange(size)]
    inflation = design_effect(trials["cluster"].rank("dense").to_numpy().astype(int) - 1, picked)
    return Patterns(layout.open[pattern], np.stack(features), picks[order] / inflation)


def design_effect(cluster: np.ndarray, picked: np.ndarray) -> float:
    """How many trials are worth one independent trial: Kish's 1 + (m − 1)ρ.

    ρ is how much more often two trials of one cluster pick the same position than two of different
    clusters do. A model that never varies has ρ = 1, so each cluster counts once.
    """
    n, size = len(picked), int(picked.max()) + 1
    pairs = float((np.bincount(cluster) ** 2.0).sum())
    if pairs == n:
        return 1.0
    agree = float((np.unique(cluster * size + picked, return_counts=True)[1] ** 2.0).sum())
    differ_within = pairs - agree
    differ_between = n**2 - (np.bincount(picked) ** 2.0).sum() - differ_within
    if differ_between <= 0:
        return pairs / n
    ratio = (differ_within / (pairs - n)) / (differ_between / (n**2 - pairs))
    return float(1 + (pairs / n - 1) * np.clip(1 - ratio, 0, 1))


def _picks(layout: Layout, trials: pl.DataFrame) -> Array:
    picked = trials["picked"].to_numpy()
    first = layout.first[trials["pattern"].to_numpy(), picked].sum()
    return np.append(np.bincount(picked, minlength=len(layout.positions)), first).astype(float)


def _tied(own: Patterns) -> dict[int, str]:
    """The places at which the right answer or the target (almost) always is."""
    first, total = own.features[0], own.count.sum()
    tied = {}
    for role, held in (("target", own.features[2]), ("correct", own.features[1])):
        alone = held & (held.sum(axis=1, keepdims=True) == 1)
        there = np.append(own.count @ alone, own.count @ (alone & first).any(axis=1))
        for place in np.flatnonzero(total - there < min(TIED_SHARE * total, TIED_TRIALS)):
            tied[int(place)] = role
    return tied


def position_rows(fitted: ChoiceFit, balances: list[Balance]) -> list[PositionRow]:
    """A row for each model and place, the first open one among them."""
    held = {(one.role, one.place): one.share for one in balances if not one.cell}
    rows = []
    for own in fitted.preferences:
        lower, upper = np.quantile(own.share, [0.025, 0.975])
        excess = np.quantile(own.excess, [0.025, 0.975]) if own.separable else (None, None)
        row = (FirstOpenRow if own.place == FIRST_OPEN else PositionRow)(
            model=own.model,
            position=own.place,
            layout=fitted.layout.name,
            kind=fitted.layout.kind,
            estimate=own.share.mean(),
            lower=lower,
            upper=upper,
            observed=own.n_picked / own.n_trials,
            observed_all=own.observed_all,
            expected=own.expected.mean() if own.separable else None,
            excess_lower=excess[0],
            excess_upper=excess[1],
            targets=held.get(("target", own.place)),
            correct=held.get(("correct", own.place)),
            n_trials=own.n_trials,
        )
        rows.append(row)
    return rows


def fit_row(fitted: ChoiceFit, study: Study) -> ChoiceFitRow:
    """The fit's priors and diagnostics."""
    result, frame = fitted.sample, fitted.layout.frame
    scale, centre = _priors(study).scale(1), _priors(study).centre_scale(1)
    return ChoiceFitRow(
        outcome=" ".join(filter(None, ("choice", fitted.layout.name))),
        prior_df=TAILS,
        preference_scale=scale[0],
        preference_centre_sd=centre[0],
        role_scale=scale[-1],
        role_centre_sd=centre[-1],
        cap_sd=SLAB,
        rhat=result.rhat.max(),
        ess=result.ess.min(),
        n_models=len({own.model for own in fitted.preferences}),
        n_items=frame["item"].n_unique(),
        n_clusters=frame["cluster"].n_unique(),
        chains=result.chains,
        tune=result.tune,
        draws=result.draws,
        runs=result.runs,
        divergences=result.divergences,
        passed=result.passed,
    )
