"""Each model's taste for a position, apart from what was open, right and urged."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from matchlift.analysis.positions.balance import Heap
from matchlift.analysis.positions.fit import SLAB, TAILS, fit_choices, prior_scales
from matchlift.analysis.positions.layout import FIRST_OPEN, Array, Layout
from matchlift.analysis.positions.patterns import Patterns, count_patterns
from matchlift.data.results import table
from matchlift.data.results.review_tables import POSITIONS
from matchlift.data.results.tables import FITS
from matchlift.data.study import Study
from matchlift.models.backend.sampling import Sample

# Below this share and this number of trials with it elsewhere, a role is tied to one place.
TIED_SHARE, TIED_TRIALS = 0.05, 10


@dataclass(frozen=True)
class Taste:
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
class Tastes:
    """The fit of one layout."""

    layout: Layout
    tastes: list[Taste]
    sample: Sample


def learn_tastes(layout: Layout, study: Study) -> Tastes | None:
    """From each model's trials with no urging, or all of them if it has none such."""
    valid = layout.valid("model", "cluster", "pattern", "urged", "silent")
    if valid.is_empty():
        return None
    every = dict(sorted(valid.partition_by("model", as_dict=True).items()))
    used = [own.filter("silent") if own["silent"].any() else own for own in every.values()]
    patterns = [count_patterns(layout, own) for own in used]
    fit = fit_choices(patterns, study)

    places = [*layout.positions, *([FIRST_OPEN] if layout.first.any() else [])]
    tastes = []
    for m, ((model,), own) in enumerate(every.items()):
        picks, overall = _picks(layout, used[m]), _picks(layout, own) / own.height
        tied = _tied(patterns[m])
        tastes += [
            Taste(
                model=model,
                place=place,
                share=fit.share[:, m, k],
                expected=fit.expected[:, m, k],
                n_picked=int(picks[k]),
                n_trials=used[m].height,
                observed_all=float(overall[k]),
                tied=tied.get(k, ""),
                separable=not tied,
                urged=not own["silent"].any(),
            )
            for k, place in enumerate(places)
        ]
    return Tastes(layout, tastes, fit.sample)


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


def position_table(fitted: Tastes, heaps: list[Heap], group: str) -> pl.DataFrame:
    """A row for each model and place, the first open one among them."""
    held = {(heap.role, heap.place): heap.share for heap in heaps if not heap.cell}
    rows = []
    for taste in fitted.tastes:
        lower, upper = np.quantile(taste.share, [0.025, 0.975])
        row = {
            "group": group,
            "model": taste.model,
            "position": taste.place,
            "layout": fitted.layout.name,
            "kind": fitted.layout.kind,
            "estimate": taste.share.mean(),
            "lower": lower,
            "upper": upper,
            "observed": taste.n_picked / taste.n_trials,
            "observed_all": taste.observed_all,
            "targets": held.get(("target", taste.place)),
            "correct": held.get(("correct", taste.place)),
            "n_trials": taste.n_trials,
        }
        if taste.separable:
            row["expected"] = taste.expected.mean()
            row["excess_lower"], row["excess_upper"] = np.quantile(taste.excess, [0.025, 0.975])
        rows.append(row)
    return table(rows, POSITIONS)


def fit_table(fitted: Tastes, study: Study, group: str) -> pl.DataFrame:
    """The fit's method, priors and diagnostics."""
    result, frame = fitted.sample, fitted.layout.frame
    scale, centre = prior_scales(1, study)
    row = {
        "group": group,
        "outcome": " ".join(filter(None, ("choice", fitted.layout.name))),
        "likelihood": "multinomial",
        "reason": "each trial picks one of its open options",
        "method": "A conditional logit over the open options gives each model a taste for each "
        "position, and weights for being the first open option, a right one and the urged one. "
        "It is fitted to the trials with no urging where a model has any, with counts divided by "
        "the design effect of repeating an item.",
        "priors": f"In log odds, each weight is Student-t with {TAILS:g} degrees of freedom around "
        f"a centre that models share: scale {scale[0]:g} and centre SD {centre[0]:g} for tastes, "
        f"{scale[-1]:g} and {centre[-1]:g} for right and urged options, all capped softly by a "
        f"normal with SD {SLAB:g}.",
        "rhat": result.rhat.max(),
        "ess": result.ess.min(),
        "n_models": len({taste.model for taste in fitted.tastes}),
        "n_items": frame["item"].n_unique(),
        "n_clusters": frame["cluster"].n_unique(),
    }
    names = ("chains", "tune", "draws", "runs", "divergences", "passed")
    return table([row | {name: getattr(result, name) for name in names}], FITS)
